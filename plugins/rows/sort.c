#include "sorter.h"
#include "stages.h"

typedef struct {
    Key key;
    size_t memory;
    Sorter *sorter;
} Sort;

static TrancheResult describe(TrancheContext *context) {
    Sort *sort = NEW(context, Sort, 1);
    *sort = (Sort){key_describe(context, 0, "by", true), memory_of(context)};
    tranche_set_plan(context, sort);
    tranche_keep_columns(context);
    return TRANCHE_FINISHED;
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Cell **work = NEW(context, const Cell *, 2);
    work[0] = keys_make(context, &((Sort *)tranche_plan(context))->key, block);
    work[1] = tranche_pack(context, 0, block);
    tranche_set_work(context, work);
    return TRANCHE_FINISHED;
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Sort *sort = tranche_plan(context);
    const Cell **work = tranche_work(context);
    sort->sorter = sort->sorter ?: sorter_new(sort->memory);
    for (uint32_t row = 0; row < block->rows && sorter_put(sort->sorter, work[0][row], work[1][row]);)
        row++;
    return sorter_result(context, sort->sorter);
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    return sorter_hand_over(context, ((Sort *)tranche_plan(context))->sorter, rows);
}

static void stop(TrancheContext *context) {
    g_clear_pointer(&((Sort *)tranche_plan(context))->sorter, sorter_free);
}

const TrancheStage sort_stage = {
    "sort",
    "1",
    "Sort the rows, keeping the order of equal ones",
    (const TrancheParam[]){
        {"by", .flags = TRANCHE_LIST, .description = "COLUMN, perhaps with desc and nulls first"},
        MEMORY_SETTING,
        {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_HOLDS | TRANCHE_STAGE_NEVER_REJECTS,
    .describe = describe,
    .stop = stop,
    .receive = receive,
    .run = run,
    .prepare = prepare,
    .decode = packed_decode,
};

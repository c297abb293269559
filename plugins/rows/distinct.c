/* Rows pass at once while their keys fit in memory. Those with later keys come at the end, still in order. */
#include "detour.h"
#include "stages.h"
#include "table.h"

typedef struct {
    Key key;
    size_t memory;
    Table seen;
    Detour detour;
} Distinct;

static TrancheResult describe(TrancheContext *context) {
    Distinct *distinct = NEW(context, Distinct, 1);
    *distinct = (Distinct){key_describe(context, 0, "by", false), memory_of(context)};
    Key *key = &distinct->key;
    const TrancheColumn *all = key->count ? NULL : columns_take_all(context, &key->count);
    key->parts = all ? NEW(context, KeyPart, key->count) : key->parts;
    for (uint32_t i = 0; all && i < key->count; i++)
        key->parts[i] = (KeyPart){(int32_t)i, all[i].type};
    tranche_set_plan(context, distinct);
    tranche_keep_columns(context);
    return TRANCHE_FINISHED;
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Keys *keys = NEW(context, Keys, 1);
    *keys =
        keys_hash(context, keys_make(context, &((Distinct *)tranche_plan(context))->key, block), block->rows);
    tranche_set_work(context, keys);
    return TRANCHE_FINISHED;
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Distinct *distinct = tranche_plan(context);
    const Keys *keys = tranche_work(context);
    const Cell *packed = NULL;
    uint32_t *rows = NEW(context, uint32_t, block->rows), count = 0;
    for (uint32_t row = 0; row < block->rows; row++) {
        if (table_find(&distinct->seen, keys, row))
            continue;
        if (!table_is_full(&distinct->seen, distinct->memory / 8 * 5)) {
            table_add(&distinct->seen, keys->keys[row], keys->hashes[row], 0);
            rows[count++] = row;
            continue;
        }
        packed = packed ?: tranche_pack(context, 0, block);
        if (!detour_add(&distinct->detour, distinct->memory / 8 * 3, keys->keys[row], packed[row]))
            break;
    }
    tranche_put_block(context, 0, count == block->rows ? NULL : rows, count, NULL);
    return sorter_result(context, distinct->detour.by_key);
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    Distinct *distinct = tranche_plan(context);
    Detour *detour = &distinct->detour;
    if (detour->by_key && !detour->by_number) {
        g_autoptr(GString) last = g_string_new(NULL);
        Cell key, value;
        table_clear(&distinct->seen);
        detour->by_number = sorter_new(distinct->memory / 8 * 5);
        for (bool first = true; sorter_next(detour->by_key, &key, &value); first = false)
            if (key_is_new(last, key, first) &&
                !sorter_put(detour->by_number, detour_number(value), detour_row(value)))
                break;
    }
    return sorter_result(context, detour->by_key) ?: sorter_hand_over(context, detour->by_number, rows);
}

static void stop(TrancheContext *context) {
    Distinct *distinct = tranche_plan(context);
    table_clear(&distinct->seen);
    detour_clear(&distinct->detour);
}

const TrancheStage distinct_stage = {
    "distinct",
    "1",
    "Keep the first row with each key",
    (const TrancheParam[]){{"by", .flags = TRANCHE_LIST, .description = "The columns of the key, if not all"},
                           MEMORY_SETTING,
                           {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS,
    .describe = describe,
    .stop = stop,
    .receive = receive,
    .run = run,
    .prepare = prepare,
    .decode = packed_decode,
};

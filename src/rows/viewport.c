/* The stage that splits a cell into parts, runs a chain of stages on them, and joins what comes out. Stages
 * that keep state see the parts of one row at a time, and are reset in between. */
#include "rows/pipeline.h"

typedef struct {
    int column, result;
    unsigned width; /* of the outer rows */
    Record separator, joiner;
    Converter to_text;
} Viewport;

static const TrancheParam settings[] = {
    {"column", TRANCHE_STRING, TRANCHE_REQUIRED, "The column to split"},
    {"separator", .description = "Between its parts", .default_value = ","},
    {"result", .description = "The inner column that is put back", .default_value = "part"},
    {"join", .description = "Between the results, if not the separator"},
    {"into", .description = "The column for the results, if not the same"},
    {0},
};

static Record text_of(const char *text) {
    return (Record){text, strlen(text)};
}

static Schema *inner_describe(Stage *stage) {
    Schema *last = NULL;
    POINTERS_FOREACH(Stage, inner, stage->inner) {
        Schema *input = &INLET(inner, 0)->schema;
        schema_copy(input, last ?: &INLET(stage, 0)->schema);
        for (int i = 0; !last && i < 2; i++) {
            const char *name = i ? "part_number" : "part";
            if (schema_find(input, name) >= 0)
                COLUMN(input, schema_find(input, name))->name = i ? "outer_part_number" : "outer_part";
            schema_add(input, name, i ? TRANCHE_INTEGER : TRANCHE_STRING);
        }
        stage_settle_columns(inner);
        last = &inner->output;
    }
    return last;
}

static void inner_settle_wants(Stage *stage, const Viewport *viewport) {
    for (unsigned i = stage->inner->len; i-- > 0;) {
        Stage *inner = stage->inner->pdata[i];
        Schema *before = i ? &((Stage *)stage->inner->pdata[i - 1])->output : &INLET(stage, 0)->schema;
        stage_settle_wants(inner);
        for (unsigned column = 0; column < (i ? before->columns->len : viewport->width); column++)
            WANTED(before, column) |= WANTED(&INLET(inner, 0)->schema, column);
        OUTLET(inner, 0)->wired = true;
    }
}

static TrancheResult describe(TrancheContext *context) {
    Stage *stage = hand_of(context)->stage;
    Viewport *viewport = stage->plan = arena_zeros(hand_of(context)->arena, Viewport, 1);
    const char *name = tranche_get_string(context, "column"),
               *separator = tranche_get_string(context, "separator");
    viewport->column = tranche_column(context, 0, name);
    viewport->width = INLET(stage, 0)->schema.columns->len;
    viewport->separator = text_of(separator);
    viewport->joiner = text_of(tranche_get_string(context, "join") ?: separator);
    TrancheType type =
        viewport->column >= 0 ? COLUMN(&INLET(stage, 0)->schema, viewport->column)->type : TRANCHE_UNKNOWN;
    if (!*separator || (type != TRANCHE_STRING && type != TRANCHE_UNKNOWN))
        tranche_problem(context, "it needs a column of type string, and a separator");
    tranche_keep_columns(context);
    tranche_add_column(context, tranche_get_string(context, "into") ?: name, TRANCHE_STRING);

    Schema *last = inner_describe(stage);
    viewport->result = last ? schema_find(last, tranche_get_string(context, "result")) : -1;
    if (last && viewport->result < 0 && !last->open)
        tranche_problem(context,
                        "its last stage gives no column \"%.80s\"; name the one to put back with result",
                        tranche_get_string(context, "result"));
    if (viewport->result < 0 || stage->pipeline->problems->len > 0 || stage->pipeline->mode == MODE_CHECK)
        return TRANCHE_FINISHED;
    viewport->to_text = (Converter){COLUMN(last, viewport->result)->type, TRANCHE_STRING};
    WANTED(last, viewport->result) = true;
    inner_settle_wants(stage, viewport);
    return TRANCHE_FINISHED;
}

/* Their origins are the outer rows. With no `parts`, it only counts. */
static uint32_t split(const Viewport *viewport, const Cell *cells, uint32_t first, uint32_t end, Cell *parts,
                      Cell *numbers, uint32_t *origins) {
    uint32_t count = 0;
    for (uint32_t row = first; row < end; row++) {
        const char *at = cells[row].size ? cells[row].text : NULL, *stop = at ? at + cells[row].size : NULL;
        for (int64_t number = 1; at; number++, count++) {
            const char *next =
                memmem(at, (size_t)(stop - at), viewport->separator.data, viewport->separator.size);
            if (parts) {
                parts[count] = cell_text(at, (size_t)((next ?: stop) - at));
                numbers[count] = cell_integer(number);
                origins[count] = row;
            }
            at = next ? next + viewport->separator.size : NULL;
        }
    }
    return count;
}

static Block parts_of(Hand *hand, const Viewport *viewport, uint32_t first, uint32_t end) {
    const Cell *cells = hand->input.view.columns[viewport->column];
    uint32_t count = split(viewport, cells, first, end, NULL, NULL, NULL),
             *origins = arena_array(hand->arena, uint32_t, count);
    Cell *parts = arena_array(hand->arena, Cell, count), *numbers = arena_array(hand->arena, Cell, count);
    split(viewport, cells, first, end, parts, numbers, origins);
    const Cell **columns = arena_array(hand->arena, const Cell *, viewport->width + 2);
    const Schema *schema = &INLET((Stage *)hand->stage->inner->pdata[0], 0)->schema;
    for (unsigned i = 0; i < viewport->width; i++)
        columns[i] = WANTED(schema, i) ? hand->input.view.columns[i] : NULL;
    Block outer = block_select(hand->arena, (Block){{0, viewport->width, columns}}, origins, count);
    memcpy(columns, outer.view.columns, viewport->width * sizeof *columns);
    columns[viewport->width] = parts;
    columns[viewport->width + 1] = numbers;
    return (Block){{count, viewport->width + 2, columns}, origins};
}

/* A bad part rejects its outer row. */
static Block inner_collect(Hand *outer, Hand *hand, int64_t row) {
    Block block = hand->given[0];
    ARRAY_FOREACH(Reject, reject, hand->rejects)
        hand_reject(outer, row >= 0 ? (uint32_t)row : reject->origin,
                    arena_printf(hand->arena, "%s: %s", hand->stage->name, reject->reason));
    uint32_t *origins = row >= 0 ? arena_array(hand->arena, uint32_t, block.view.rows) : NULL;
    for (uint32_t i = 0; origins && i < block.view.rows; i++)
        origins[i] = (uint32_t)row;
    return (Block){block.view, origins ?: block.origins};
}

/* What a stage gives may point into memory that its reset frees, so that comes only before its next turn. */
static Block inner_run(Hand *outer, Stage *stage, Block input, int64_t row) {
    Hand *hand = &outer->worker->hands[stage->index];
    hand_begin(hand, outer->copy);
    if ((!stage_has(stage, TRANCHE_STAGE_PARALLEL) && !stage_restart(hand)) ||
        (input.view.rows > 0 && !(hand_prepare(hand, 0, input) && hand_receive(hand))))
        return (Block){0};
    Block output = inner_collect(outer, hand, row);
    while (stage->calls.run) {
        hand_begin(hand, outer->copy);
        if (!hand_run(hand, BLOCK_ROWS_MAX) || hand->took == 0 || !hand_decode(hand))
            break;
        output = block_merge(hand->arena, output, inner_collect(outer, hand, row));
    }
    return output;
}

static void join(Hand *hand, const Viewport *viewport, Block results, Cell *joined) {
    Cell *texts = arena_array(hand->arena, Cell, results.view.rows);
    if (results.view.rows > 0)
        cells_convert(&viewport->to_text, results.view.columns[viewport->result], texts, results.view.rows,
                      hand->arena);
    for (uint32_t first = 0, end = 0; first < results.view.rows; first = end) {
        size_t size = 0;
        for (; end < results.view.rows && results.origins[end] == results.origins[first]; end++)
            size += texts[end].size + viewport->joiner.size;
        char *start = arena_room(hand->arena, size), *at = start;
        for (uint32_t i = first; i < end; i++)
            at = mempcpy(mempcpy(at, viewport->joiner.data, i > first ? viewport->joiner.size : 0),
                         cell_record(texts[i]).data, texts[i].size);
        hand->arena->at = at;
        joined[results.origins[first]] = cell_text(start, (size_t)(at - start));
    }
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Hand *hand = hand_of(context);
    const Viewport *viewport = hand->stage->plan;
    Cell *joined = arena_array(hand->arena, Cell, block->rows);
    bool together = true;
    POINTERS_FOREACH(const Stage, inner, hand->stage->inner)
        together &= stage_has(inner, TRANCHE_STAGE_PARALLEL) && !inner->calls.run;
    for (uint32_t row = 0; row < block->rows; row++)
        joined[row] = (Cell){.mark = block->columns[viewport->column][row].mark};
    for (uint32_t first = 0, end; first < block->rows && !hand->worker->failure.result; first = end) {
        end = together ? block->rows : first + 1;
        Block parts = parts_of(hand, viewport, first, end);
        if (parts.view.rows == 0)
            continue;
        POINTERS_FOREACH(Stage, inner, hand->stage->inner)
            parts = inner_run(hand, inner, parts, together ? -1 : (int64_t)first);
        join(hand, viewport, parts, joined);
    }
    block_put(context, 0, NULL, block->rows, (const Cell *[]){joined});
    return TRANCHE_FINISHED;
}

const TrancheStage viewport_stage = {
    "viewport",
    "1",
    "Split a cell into parts, run stages on them, and put the results back",
    settings,
    TRANCHE_JOB_REPEATABLE | TRANCHE_STAGE_SPARSE,
    .describe = describe,
    .receive = receive,
};

/* Blocks of columns. A column is shared between blocks until rows are picked from it. */
#include "rows/pipeline.h"

const uint32_t *worker_identity(Worker *worker, uint32_t rows) {
    if (rows > worker->identity_size) {
        worker->identity = arena_array(&worker->arena, uint32_t, rows);
        worker->identity_size = rows;
        for (uint32_t i = 0; i < rows; i++)
            worker->identity[i] = i;
    }
    return worker->identity;
}

static const Cell *column_select(Arena *arena, const Cell *cells, const uint32_t *rows, uint32_t count) {
    if (!cells || !rows)
        return cells;
    Cell *picked = arena_array(arena, Cell, count);
    for (uint32_t i = 0; i < count; i++)
        picked[i] = cells[rows[i]];
    return picked;
}

static const uint32_t *indexes_select(Arena *arena, const uint32_t *indexes, const uint32_t *rows,
                                      uint32_t count) {
    if (!indexes || !rows)
        return indexes ?: rows;
    uint32_t *picked = arena_array(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        picked[i] = indexes[rows[i]];
    return picked;
}

Block block_select(Arena *arena, Block block, const uint32_t *rows, uint32_t count) {
    const Cell **columns = arena_array(arena, const Cell *, block.view.width);
    for (uint32_t i = 0; i < block.view.width; i++)
        columns[i] = column_select(arena, block.view.columns[i], rows, count);
    return (Block){{count, block.view.width, columns}, indexes_select(arena, block.origins, rows, count)};
}

Block block_merge(Arena *arena, Block a, Block b) {
    if (!a.view.rows || !b.view.rows)
        return a.view.rows ? a : b;
    uint32_t count = a.view.rows + b.view.rows;
    uint32_t *origins = arena_array(arena, uint32_t, count), *places = arena_array(arena, uint32_t, count);
    for (uint32_t i = 0, j = 0; i + j < count;) {
        bool first = j == b.view.rows || (i < a.view.rows && a.origins[i] <= b.origins[j]);
        origins[i + j] = first ? a.origins[i] : b.origins[j];
        places[first ? i : a.view.rows + j] = i + j;
        i += first;
        j += !first;
    }
    const Cell **columns = arena_array(arena, const Cell *, a.view.width);
    for (uint32_t c = 0; c < a.view.width; c++) {
        Cell *cells = a.view.columns[c] && b.view.columns[c] ? arena_array(arena, Cell, count) : NULL;
        for (uint32_t i = 0; cells && i < count; i++)
            cells[places[i]] = i < a.view.rows ? a.view.columns[c][i] : b.view.columns[c][i - a.view.rows];
        columns[c] = cells;
    }
    return (Block){{count, a.view.width, columns}, origins};
}

void hand_reject(Hand *hand, uint32_t row, const char *reason) {
    if (!hand->sourcing && row >= hand->input.view.rows)
        return;
    Reject reject = {hand->stage, row, hand->sourcing ? row : hand->input.origins[row], reason, hand->input};
    /* Only the first input's columns go to the error port. */
    reject.input.view.width *= hand->port == 0;
    g_array_append_val(hand->rejects, reject);
}

static void reject_bad_cells(Hand *hand, const char *name, const Cell *cells, const uint32_t *rows,
                             uint32_t count) {
    uint32_t marks = 0;
    for (uint32_t i = 0; i < count; i++)
        marks |= cells[i].mark;
    for (uint32_t i = 0; (marks & TRANCHE_BAD) && i < count; i++)
        if (cells[i].mark == TRANCHE_BAD)
            hand_reject(
                hand, rows ? rows[i] : i,
                arena_printf(hand->arena, "%s: %.*s", name, (int)cells[i].size, cell_record(cells[i]).data));
}

/* Which of the rows are not rejected. NULL for all. */
static const uint32_t *survivors(Hand *hand, const uint32_t *rows, uint32_t *count) {
    if (hand->rejects->len == 0)
        return NULL;
    bool *rejected = arena_zeros(hand->arena, bool, hand->input.view.rows);
    uint32_t *good = arena_array(hand->arena, uint32_t, *count), found = 0;
    ARRAY_FOREACH(Reject, reject, hand->rejects)
        if (reject->row < hand->input.view.rows)
            rejected[reject->row] = true;
    for (uint32_t i = 0; i < *count; i++) {
        good[found] = i;
        found += !rejected[rows ? rows[i] : i];
    }
    *count = found;
    return good;
}

static const Cell *nulls(Arena *arena, uint32_t count) {
    Cell *cells = arena_array(arena, Cell, count);
    for (uint32_t i = 0; i < count; i++)
        cells[i] = CELL_NULL;
    return cells;
}

void block_put(TrancheContext *context, uint32_t port, const uint32_t *rows, uint32_t count,
               const Cell *const *added) {
    Hand *hand = hand_of(context);
    const Stage *stage = hand->stage;
    Arena *arena = hand->arena;
    bool fresh = hand->sourcing && !hand->unpacked;
    if (port >= error_outlet(stage)) {
        failure_set(&hand->worker->failure, TRANCHE_TECHNICAL_ERROR, NULL, "%s: it has no output %u",
                    stage->name, port);
        return;
    }
    if (fresh) {
        uint32_t before = hand->input.view.rows;
        hand->input.origins = worker_identity(hand->worker, hand->input.view.rows += count);
        rows = before ? hand->input.origins + before : NULL;
    }
    for (unsigned i = 0; added && i < stage->recipes->len; i++) {
        int index = g_array_index(stage->recipes, Recipe, i).added;
        if (index >= 0 && added[index])
            reject_bad_cells(hand, COLUMN(&stage->output, i)->name, added[index], rows, count);
    }
    const uint32_t *good = survivors(hand, rows, &count);
    if (count == 0 || !OUTLET(stage, port)->wired)
        return;

    rows = indexes_select(arena, rows, good, count);
    const Cell **columns = arena_array(arena, const Cell *, stage->recipes->len);
    for (unsigned i = 0; i < stage->recipes->len; i++) {
        const Recipe *recipe = &g_array_index(stage->recipes, Recipe, i);
        const Cell *cells = !WANTED(&stage->output, i) ? NULL
                            : recipe->added >= 0
                                ? column_select(arena, added ? added[recipe->added] : NULL, good, count)
                            : fresh || hand->port != 0
                                ? NULL
                                : column_select(arena, hand->input.view.columns[recipe->kept], rows, count);
        columns[i] = cells || !WANTED(&stage->output, i) ? cells : nulls(arena, count);
    }
    g_assert(hand->input.origins);
    Block block = {{count, stage->recipes->len, columns},
                   indexes_select(arena, hand->input.origins, rows, count)};
    hand->given[port] = block_merge(arena, hand->given[port], block);
}

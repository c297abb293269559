/* Calls a stage with a block. For a stage that works a row at a time, this is the layer over the block. */
#include "rows/pipeline.h"

int32_t row_get(TrancheContext *context) {
    Hand *hand = hand_of(context);
    hand->row += hand->row < hand->input.view.rows;
    return hand->row < hand->input.view.rows;
}

Cell row_get_cell(TrancheContext *context, int32_t column) {
    const Hand *hand = hand_of(context);
    const TrancheBlock *block = &hand->input.view;
    return (uint32_t)column < block->width && (uint64_t)hand->row < block->rows && block->columns[column]
               ? block->columns[column][hand->row]
               : CELL_NULL;
}

const char *row_get_text(TrancheContext *context, int32_t column) {
    Hand *hand = hand_of(context);
    Cell cell = row_get_cell(context, column);
    if (cell.mark)
        return NULL;
    TrancheType type = COLUMN(&INLET(hand->stage, hand->port)->schema, column)->type;
    if (!type_is_text(type))
        cells_write(&(Converter){type, TRANCHE_STRING}, &cell, &cell, 1, hand->arena);
    return arena_copy(hand->arena, cell.text, cell.size);
}

static void pending_clear(Hand *hand) {
    hand->pending = hand->pending ?: arena_array(hand->arena, Cell, hand->stage->added);
    for (unsigned i = 0; i < hand->stage->added; i++)
        hand->pending[i] = CELL_NULL;
}

static void pending_set(Hand *hand, int32_t added, Cell cell) {
    if (!hand->pending)
        pending_clear(hand);
    if ((uint32_t)added < hand->stage->added)
        hand->pending[added] = cell;
    hand->touched = true;
}

void row_set_cell(TrancheContext *context, int32_t added, Cell cell) {
    if (cell.size)
        cell.text = arena_copy(hand_of(context)->arena, cell.text, cell.size);
    pending_set(hand_of(context), added, cell);
}

void row_set_text(TrancheContext *context, int32_t added, const char *text) {
    Hand *hand = hand_of(context);
    const Stage *stage = hand->stage;
    unsigned i = stage->recipes->len;
    while (i > 0 && g_array_index(stage->recipes, Recipe, i - 1).added != added)
        i--;
    pending_set(hand, added,
                i ? cell_parse(hand->arena, COLUMN(&stage->output, i - 1)->type, text) : CELL_NULL);
}

static void *grown(Arena *arena, const void *old, size_t used, size_t size) {
    void *bigger = arena_alloc(arena, size);
    return used ? memcpy(bigger, old, used) : bigger;
}

static void buffer_grow(Hand *hand, RowBuffer *buffer) {
    buffer->room = MAX(MAX(2 * buffer->room, hand->input.view.rows), 16);
    buffer->rows =
        grown(hand->arena, buffer->rows, buffer->count * sizeof(uint32_t), buffer->room * sizeof(uint32_t));
    buffer->added = buffer->added ?: arena_zeros(hand->arena, Cell *, hand->stage->added);
    for (unsigned i = 0; i < hand->stage->added; i++)
        buffer->added[i] =
            grown(hand->arena, buffer->added[i], buffer->count * sizeof(Cell), buffer->room * sizeof(Cell));
}

void row_put(TrancheContext *context, int32_t port) {
    Hand *hand = hand_of(context);
    unsigned outlets = error_outlet(hand->stage);
    hand->settled = true;
    if (!hand->pending)
        pending_clear(hand);
    if ((uint32_t)port < outlets) {
        hand->buffers = hand->buffers ?: arena_zeros(hand->arena, RowBuffer, outlets);
        RowBuffer *buffer = &hand->buffers[port];
        if (buffer->count == buffer->room)
            buffer_grow(hand, buffer);
        for (unsigned i = 0; i < hand->stage->added; i++)
            buffer->added[i][buffer->count] = hand->pending[i];
        buffer->rows[buffer->count++] =
            (uint32_t)CLAMP(hand->row, 0, MAX((int64_t)hand->input.view.rows - 1, 0));
    }
    pending_clear(hand);
}

static bool finish(Hand *hand, TrancheResult result) {
    for (unsigned i = 0; hand->buffers && i < error_outlet(hand->stage); i++)
        block_put(context_of(hand), i, hand->buffers[i].rows, hand->buffers[i].count,
                  (const Cell *const *)hand->buffers[i].added);
    hand->buffers = NULL;
    return hand_judge(hand, result, &hand->worker->failure) && !hand->worker->failure.result;
}

static bool is_about_rows(const Hand *hand, TrancheResult result) {
    return result == TRANCHE_FUNCTIONAL_ERROR && !streq(hand->code, "transient");
}

static void reject_for_reason(Hand *hand, uint32_t row) {
    g_autofree char *reason = g_steal_pointer(&hand->reason);
    g_clear_pointer(&hand->code, g_free);
    hand_reject(hand, row, cell_string(hand->arena, reason ?: "it gave no reason").text);
}

static TrancheResult receive_by_row(Hand *hand) {
    const TrancheStage *calls = &hand->stage->calls;
    for (hand->row = 0; hand->row < hand->input.view.rows; hand->row++) {
        hand->settled = false;
        TrancheResult result = (calls->process ?: calls->write)(context_of(hand));
        if (G_UNLIKELY(is_about_rows(hand, result)))
            reject_for_reason(hand, (uint32_t)hand->row);
        else if (G_UNLIKELY((uint32_t)result > TRANCHE_FINISHED_WITH_WARNINGS))
            return result;
        if (!hand->settled && calls->process)
            row_put(context_of(hand), 0);
    }
    return TRANCHE_FINISHED;
}

/* Halves a block that fails, until the rows that fail stand alone. */
static TrancheResult receive_by_halves(Hand *hand, Block whole, uint32_t first, uint32_t count) {
    unsigned rejects = hand->rejects->len;
    Block part =
        block_select(hand->arena, whole, worker_identity(hand->worker, whole.view.rows) + first, count);
    hand->input = part;
    hand->row = -1;
    TrancheResult result = hand->stage->calls.receive(context_of(hand), hand->port, &part.view);
    bool failed = is_about_rows(hand, result);
    if (failed)
        g_array_set_size(hand->rejects, rejects);
    else if (!finish(hand, result))
        return result;
    hand->buffers = NULL;
    for (; rejects < hand->rejects->len; rejects++) {
        g_array_index(hand->rejects, Reject, rejects).row += first;
        g_array_index(hand->rejects, Reject, rejects).input = whole;
    }
    hand->input = whole;
    if (failed && count == 1)
        reject_for_reason(hand, first);
    if (!failed || count == 1)
        return TRANCHE_FINISHED;
    return receive_by_halves(hand, whole, first, count / 2)
               ?: receive_by_halves(hand, whole, first + count / 2, count - count / 2);
}

void hand_begin(Hand *hand, unsigned copy) {
    Worker *worker = hand->worker;
    g_array_set_size(hand->rejects, 0);
    *hand = (Hand){hand->host,    hand->stage,
                   worker,        &worker->arena,
                   copy,          .reason = hand->reason,
                   hand->code,    .given = arena_zeros(&worker->arena, Block, hand->stage->outlets->len),
                   hand->rejects, .row = -1};
}

bool hand_prepare(Hand *hand, unsigned port, Block input) {
    hand->port = port;
    hand->input = input;
    hand->row = -1;
    return !hand->stage->calls.prepare ||
           finish(hand, hand->stage->calls.prepare(context_of(hand), port, &input.view));
}

bool hand_receive(Hand *hand) {
    const TrancheStage *calls = &hand->stage->calls;
    Block input = hand->input;
    if (calls->receive && stage_has(hand->stage, TRANCHE_STAGE_ALL_OR_NOTHING) &&
        stage_is_writer(hand->stage))
        return finish(hand, receive_by_halves(hand, input, 0, input.view.rows));
    if (calls->receive)
        return finish(hand, calls->receive(context_of(hand), hand->port, &input.view));
    if (calls->process || calls->write)
        return finish(hand, receive_by_row(hand));
    if (!stage_is_writer(hand->stage))
        block_put(context_of(hand), 0, NULL, input.view.rows, NULL);
    return true;
}

static TrancheResult read_by_row(Hand *hand, uint32_t rows) {
    for (uint32_t count = 0; count < rows; count = hand->buffers ? hand->buffers->count : 0) {
        hand->touched = hand->settled = false;
        TrancheResult result = hand->stage->calls.read(context_of(hand));
        if (is_about_rows(hand, result))
            reject_for_reason(hand, count);
        else if ((uint32_t)result > TRANCHE_FINISHED_WITH_WARNINGS || (!hand->touched && !hand->settled))
            return result;
        if (!hand->settled)
            row_put(context_of(hand), 0);
    }
    return TRANCHE_FINISHED;
}

bool hand_run(Hand *hand, uint32_t rows) {
    const TrancheStage *calls = &hand->stage->calls;
    hand->sourcing = true;
    bool good = finish(hand, calls->run ? calls->run(context_of(hand), rows) : read_by_row(hand, rows));
    if (!calls->decode || !hand->took)
        hand->took = MAX(hand->took, hand->input.view.rows);
    return good;
}

bool hand_decode(Hand *hand) {
    return !hand->stage->calls.decode || hand->input.view.rows > 0 ||
           finish(hand, hand->stage->calls.decode(context_of(hand)));
}

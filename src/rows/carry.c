/* One thread takes one block through all the stages of a phase. Where order matters it waits at a gate for
 * the block before. All threads pass the gates in the same order, so the oldest block never waits. */
#include "rows/pipeline.h"

#include <sched.h>

/* A sleeping thread takes longer to wake than most blocks take to pass. */
#define SPIN_TIME (MSEC / 2)

void gate_wait(Pipeline *pipeline, Gate *gate, uint64_t serial) {
    for (Usec until = 0; atomic_load(&gate->next) != serial; sched_yield()) {
        until = until ?: g_get_monotonic_time() + SPIN_TIME;
        if (g_get_monotonic_time() < until)
            continue;
        g_autoptr(GMutexLocker) held = g_mutex_locker_new(&pipeline->gate_lock);
        pipeline->sleepers++;
        while (atomic_load(&gate->next) != serial)
            g_cond_wait(&pipeline->gate_moved, &pipeline->gate_lock);
        pipeline->sleepers--;
        return;
    }
}

void gate_pass(Pipeline *pipeline, Gate *gate, uint64_t next) {
    atomic_store(&gate->next, next);
    if (pipeline->sleepers > 0) {
        g_autoptr(GMutexLocker) held = g_mutex_locker_new(&pipeline->gate_lock);
        g_cond_broadcast(&pipeline->gate_moved);
    }
}

void worker_begin(Worker *worker, Phase *phase) {
    arena_reset(&worker->arena);
    worker->identity_size = 0;
    worker->phase = phase;
    worker->position = phase->position;
    worker->cut = -1;
    worker->failure.result = TRANCHE_FINISHED;
    memset(worker->places, 0, sizeof worker->places);
    g_array_set_size(worker->rejects, 0);
    g_array_set_size(worker->tallies, 0);
    g_ptr_array_set_size(worker->closers, 0);
}

static void tally(Worker *worker, uint64_t *counter, Block block) {
    if (block.view.rows > 0)
        g_array_append_vals(worker->tallies, &(Tally){counter, block.origins, block.view.rows}, 1);
}

static void tally_given(Hand *hand) {
    Stage *stage = hand->stage;
    for (unsigned i = 0; i < stage->outlets->len; i++)
        tally(hand->worker, &stage->counts[i == error_outlet(stage) ? COUNT_DIVERTED : COUNT_GIVEN],
              hand->given[i]);
}

static Block edge_rows(Worker *worker, const Inlet *inlet, Edge *edge) {
    const Block *given = worker->hands[edge->from->index].given;
    if (!given || given[edge->outlet].view.rows == 0)
        return (Block){0};
    Block block = given[edge->outlet];
    uint32_t width = inlet->schema.columns->len, count = 0;
    const Cell **columns = arena_array(&worker->arena, const Cell *, width);
    for (uint32_t i = 0; i < width; i++)
        columns[i] = WANTED(&inlet->schema, i) ? block.view.columns[edge->map[i]] : NULL;
    block.view = (TrancheBlock){block.view.rows, width, columns};
    tally(worker, &edge->offered, block);
    if (edge->shares == 1)
        return block;
    uint32_t *rows = arena_array(&worker->arena, uint32_t, block.view.rows);
    for (uint32_t row = (edge->share + edge->shares - edge->seen % edge->shares) % edge->shares;
         row < block.view.rows; row += edge->shares)
        rows[count++] = row;
    edge->seen += block.view.rows;
    return block_select(&worker->arena, block, rows, count);
}

static Block inlet_rows(Worker *worker, Stage *stage, const Inlet *inlet) {
    Block all = {0};
    uint64_t passed = 0;
    POINTERS_FOREACH(Edge, edge, inlet->edges) {
        Block block = edge_rows(worker, inlet, edge);
        if (inlet->port->kind != TRANCHE_TABLE)
            tally(worker, &stage->counts[COUNT_ARRIVED], block);
        if (stage->merge == MERGE_PRIORITY && inlet == INLET(stage, 0) && passed > 0)
            block.view.rows = 0;
        tally(worker, &edge->taken, block);
        if (stage->counts_intake)
            passed += edge->passed += block.view.rows;
        all = block_merge(&worker->arena, all, block);
    }
    if (inlet->port->max_rows > 0 && passed > inlet->port->max_rows)
        failure_set(&worker->failure, TRANCHE_FUNCTIONAL_ERROR, "cardinality",
                    "%s: its port %s takes %s %u row%s, and got more", stage->name, inlet->port->name,
                    inlet->port->min_rows == inlet->port->max_rows ? "exactly" : "at most",
                    inlet->port->max_rows, inlet->port->max_rows == 1 ? "" : "s");
    uint64_t before = passed - all.view.rows;
    if (!stage->counts_intake || stage->has <= before)
        return all;
    uint32_t known = (uint32_t)MIN(stage->has - before, all.view.rows);
    return block_select(&worker->arena, all, worker_identity(worker, all.view.rows) + known,
                        all.view.rows - known);
}

/* A writer that cannot take rows back gets none of a block that is sure to fail. */
static bool is_doomed(const Worker *worker, const Stage *stage) {
    return stage_is_writer(stage) && !stage->calls.save && !stage->calls.commit && worker->rejects->len > 0 &&
           worker->closers->len == 0 && !worker->pipeline->replaying &&
           worker->rejects->len > record_number(worker->pipeline->plan, "skip-rows", INT64_MAX);
}

static void stage_carry(Worker *worker, Stage *stage) {
    Pipeline *pipeline = worker->pipeline;
    Hand *hand = &worker->hands[stage->index];
    bool ordered = !stage_has(stage, TRANCHE_STAGE_PARALLEL);
    unsigned copy = ordered ? worker->serial % stage->copy_count : worker->index;
    Gate *gate = &stage->copies[copy].gate;
    Block *inputs = arena_array(&worker->arena, Block, stage->inlets->len);
    hand_begin(hand, copy);
    if (stage->counts_intake)
        gate_wait(pipeline, &stage->intake, worker->serial);
    for (unsigned port = 0; port < stage->inlets->len; port++)
        inputs[port] = inlet_rows(worker, stage, INLET(stage, port));
    if (stage->counts_intake)
        gate_pass(pipeline, &stage->intake, worker->serial + 1);

    bool doomed = is_doomed(worker, stage);
    for (unsigned port = 0; port < stage->inlets->len && !worker->failure.result && !doomed; port++) {
        if (inputs[port].view.rows == 0 || !hand_prepare(hand, port, inputs[port]))
            continue;
        if (ordered)
            gate_wait(pipeline, gate, worker->serial);
        if (worker->serial <= stage->failed_at)
            hand_receive(hand);
        rejects_route(hand);
    }
    if (ordered) {
        gate_wait(pipeline, gate, worker->serial);
        if ((worker->failure.result || doomed) && worker->serial < stage->failed_at)
            stage->failed_at = worker->serial;
        gate_pass(pipeline, gate, worker->serial + stage->copy_count);
    }
    tally_given(hand);
}

void worker_carry(Worker *worker) {
    const Phase *phase = worker->phase;
    Hand *source = &worker->hands[phase->source->index];
    bool replaying = worker->pipeline->replaying, heard = !replaying;
    POINTERS_FOREACH(const Stage, stage, phase->stages)
        heard |= stage->replayed;
    if (heard && !worker->failure.result && hand_decode(source)) {
        tally(worker, &phase->source->counts[COUNT_MADE], source->input);
        rejects_route(source);
        tally_given(source);
    }
    POINTERS_FOREACH(Stage, stage, phase->stages)
        if (!replaying || stage->replayed)
            stage_carry(worker, stage);
}

bool worker_settle(Worker *worker) {
    POINTERS_FOREACH(Stage, stage, worker->closers)
        stage->closed = true;
    bool needed = worker->closers->len == 0 || stage_is_needed(worker->phase->source);
    if (worker->failure.result || worker->pipeline->replaying)
        return needed;
    /* Rows past the last that was needed count as not read, wherever their block happened to end. */
    int64_t cut = needed ? NO_CUT : worker->cut;
    ARRAY_FOREACH(Tally, counted, worker->tallies) {
        while (counted->rows > 0 && counted->origins[counted->rows - 1] > cut)
            counted->rows--;
        *counted->counter += counted->rows;
    }
    if (worker->rejects->len > 0)
        rejects_settle(worker, cut);
    return needed;
}

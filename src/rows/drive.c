/* Runs one phase: threads take blocks from its source in turn, and a checkpoint is taken when none is under
 * way. */
#include "rows/pipeline.h"

#include <sched.h>

#define BLOCK_CELLS_MAX (128 * KIB)
/* Blocks shrink if they take longer, so that checkpoints by time and progress stay timely. */
#define BLOCK_TIME (50 * MSEC)
#define REMOTE_FACTOR 8
#define LOCK_SPINS 500

typedef struct {
    Gate settled;
    Pipeline *pipeline;
    Phase *phase;
    GMutex lock; /* over the source */
    uint64_t serial, chunk_rows;
    Usec chunk_time, due, block_time;
    bool drained;
    atomic_bool over;
    atomic_uint rows, hired;
    uint32_t rows_max;
    GPtrArray *threads;
} Drive;

static inline uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* A sum over the cells, so that it does not depend on where blocks end. */
static uint64_t block_digest(Block block, const Schema *schema, uint64_t position) {
    uint64_t sum = 0;
    for (uint32_t column = 0; column < block.view.width; column++) {
        bool is_text = type_is_text(COLUMN(schema, column)->type);
        for (uint32_t row = 0; block.view.columns[column] && row < block.view.rows; row++) {
            Cell cell = block.view.columns[column][row];
            uint64_t hash = mix((position + block.origins[row]) * COLUMNS_MAX + column,
                                (uint64_t)cell.size << 32 | (uint32_t)cell.scale << 16 | cell.mark);
            for (uint32_t at = 0; at < cell.size; at += sizeof hash) {
                uint64_t word;
                memcpy(&word, cell.text + at, sizeof word);
                hash =
                    mix(hash, GUINT64_FROM_LE(word) << 8 * (sizeof word - MIN(sizeof word, cell.size - at)));
            }
            sum += mix(hash, cell.size || cell.mark || is_text ? 0 : (uint64_t)cell.integer);
        }
    }
    return sum;
}

static bool checkpoint_is_due(const Drive *drive) {
    const Phase *phase = drive->phase;
    return phase->position != phase->done &&
           (drive->chunk_rows ? phase->position % drive->chunk_rows == 0
                              : drive->due && g_get_monotonic_time() >= drive->due);
}

static void drive_checkpoint(Drive *drive) {
    gate_wait(drive->pipeline, &drive->settled, drive->serial);
    if (drive->over)
        return;
    checkpoint_take(drive->pipeline);
    drive->over = drive->pipeline->failure.result != TRANCHE_FINISHED;
    drive->due = g_get_monotonic_time() + drive->chunk_time;
}

static uint32_t rows_wanted(const Drive *drive) {
    const Phase *phase = drive->phase;
    uint64_t left = drive->pipeline->replaying ? phase->done - MIN(phase->position, phase->done)
                    : drive->chunk_rows        ? drive->chunk_rows - phase->position % drive->chunk_rows
                                               : UINT32_MAX;
    return (uint32_t)MIN(left, drive->rows);
}

/* Gives false when there is no block to carry. */
static bool block_take(Drive *drive, Worker *worker) {
    Phase *phase = drive->phase;
    Stage *source = phase->source;
    Hand *hand = &worker->hands[source->index];
    if (!drive->over && !drive->drained && checkpoint_is_due(drive))
        drive_checkpoint(drive);
    uint32_t rows = drive->over || drive->drained ? 0 : rows_wanted(drive);
    for (; rows > 0 && phase->copy < source->copy_count; phase->copy++) {
        worker_begin(worker, phase);
        hand_begin(hand, phase->copy);
        if (tranche_stopping(context_of(hand)))
            failure_set(&worker->failure, TRANCHE_TECHNICAL_ERROR, NULL, "it was told to stop");
        else if (hand_run(hand, rows) && hand->took == 0)
            continue;
        for (unsigned i = 0; phase->verifies && !source->calls.decode && i < error_outlet(source); i++)
            phase->digest += block_digest(hand->given[i], &source->output, phase->position);
        drive->drained = worker->failure.result != TRANCHE_FINISHED;
        worker->serial = drive->serial++;
        phase->position += hand->took;
        return true;
    }
    drive->drained = true;
    return false;
}

static void block_settle(Drive *drive, Worker *worker, uint32_t took) {
    Pipeline *pipeline = drive->pipeline;
    gate_wait(pipeline, &drive->settled, worker->serial);
    if (!drive->over) {
        bool needed = worker_settle(worker);
        if (worker->failure.result)
            pipeline->failure = worker->failure;
        else if (!needed && !pipeline->replaying) {
            drive->phase->cut = true;
            drive->phase->done = worker->position + took;
        } else if (!pipeline->replaying)
            progress_report(pipeline);
        drive->over = !needed || worker->failure.result;
    }
    gate_pass(pipeline, &drive->settled, worker->serial + 1);
}

static void *drive_work(void *data) {
    Drive *drive = data;
    Worker *worker = &drive->pipeline->workers[drive->hired++];
    for (;;) {
        int spins = 0;
        while (!g_mutex_trylock(&drive->lock) && ++spins < LOCK_SPINS)
            sched_yield();
        if (spins == LOCK_SPINS)
            g_mutex_lock(&drive->lock);
        Usec begun = g_get_monotonic_time();
        bool taken = block_take(drive, worker);
        g_mutex_unlock(&drive->lock);
        if (!taken)
            return NULL;
        /* A small input is done before a thread would have started. With fewer threads it is only slower. */
        for (GThread *thread; worker->index == 0 && worker->serial == 1 &&
                              drive->threads->len + 1 < drive->pipeline->threads &&
                              (thread = g_thread_try_new("rows", drive_work, drive, NULL));)
            g_ptr_array_add(drive->threads, thread);

        uint32_t took = worker->hands[drive->phase->source->index].took, rows = drive->rows;
        worker_carry(worker);
        Usec spent = g_get_monotonic_time() - begun;
        if (spent > drive->block_time ||
            (spent < drive->block_time / 4 && took >= rows && rows < drive->rows_max))
            drive->rows = spent > drive->block_time ? MAX(rows / 2, 1) : MIN(2 * rows, drive->rows_max);
        block_settle(drive, worker, took);
    }
}

/* Such a stage may take its time over every row. */
static bool may_be_slow(const Stage *stage) {
    return stage->calls.read || stage->calls.process || stage->calls.write ||
           record_get(stage->fields, "copies") ||
           (!stage_has(stage, TRANCHE_STAGE_SPARSE) && stage->calls.receive);
}

void phase_drive(Pipeline *pipeline, Phase *phase) {
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    Drive drive = {.pipeline = pipeline, phase, .threads = threads};
    bool writes = false, remote = false, slow = may_be_slow(phase->source);
    size_t width = phase->source->recipes->len;
    POINTERS_FOREACH(Stage, stage, phase->stages) {
        writes |= stage_is_writer(stage);
        remote |= stage_has(stage, TRANCHE_STAGE_REMOTE);
        slow |= may_be_slow(stage);
        width = MAX(width, stage->recipes->len);
        stage->intake.next = 0;
        stage->failed_at = UINT64_MAX;
        for (unsigned i = 0; i < stage->copy_count; i++)
            stage->copies[i].gate.next = i;
    }
    for (unsigned i = 0; i < pipeline->threads * pipeline->all->len; i++)
        pipeline->workers[i % pipeline->threads].hands[i / pipeline->threads].given = NULL;
    drive.rows_max =
        (uint32_t)MIN(BLOCK_ROWS_MAX, BLOCK_CELLS_MAX / MAX(width, 1)) * (remote ? REMOTE_FACTOR : 1);
    drive.block_time = BLOCK_TIME * (remote ? REMOTE_FACTOR : 1);
    drive.rows = slow ? 1 : drive.rows_max;
    /* Where nothing is written, there is nothing to keep. */
    if (writes && !pipeline->replaying && pipeline->mode == MODE_RUN) {
        drive.chunk_rows = (uint64_t)record_number(pipeline->plan, "chunk-rows", 0);
        drive.chunk_time = record_number(pipeline->plan, "chunk-time", SECOND);
        drive.due = g_get_monotonic_time() + drive.chunk_time;
    }
    drive_work(&drive);
    POINTERS_FOREACH(GThread, thread, threads)
        g_thread_join(thread);
}

#include "queue/outcome.h"

#include "common/bounds.h"
#include "common/text.h"
#include "common/times.h"
#include "queue/approvals.h"
#include "queue/locks.h"
#include "queue/steps.h"

/* Work that brings its worker or machine down must not do so for ever. */
#define CUT_OFFS_MAX 20
#define LAUNCHES_MAX 4

void outcome_reserve(Queue *queue, Batch *batch, int64_t worker) {
    lock_take(queue, batch);
    batch->gate = GATE_STARTING;
    batch->worker = worker;
}

void outcome_open_attempt(Batch *batch) {
    batch->attempt++;
    batch->last = (Measures){.started = g_get_real_time(), .exit_code = -1};
}

void outcome_start(Queue *queue, Batch *batch) {
    if (!(batch->flags & BATCH_UNWINDING))
        g_clear_pointer(&batch->reason, g_free);
    batch_move(queue, batch, STATUS_RUNNING);
}

void outcome_undo_start(Queue *queue, Batch *batch) {
    batch->attempt -= batch->last.started != 0;
    batch->last.started = 0;
    if (batch->flags & BATCH_ABORTING)
        batch_end(queue, batch, STATUS_ABORTED, "%s", batch->reason);
    else
        batch_move(queue, batch, STATUS_WAITING);
}

void outcome_launch_failed(Queue *queue, Batch *batch, const char *cause) {
    /* With no limits of its own, the fault is the machine's and the batch waits for it to be mended. */
    if (++batch->cut_offs >= LAUNCHES_MAX && record_get(record_of(batch->request), "limit")) {
        batch_end(queue, batch, STATUS_TECHNICAL_ERROR, "cannot start a worker with its limits: %s", cause);
        return;
    }
    batch_set_reason(batch, "cannot start a worker: %s", cause);
    /* At once the first time, so that one mishap does not cost it its place. */
    if (batch->cut_offs > 1)
        batch->not_before = g_get_real_time() + ((50 * MSEC) << MIN(batch->cut_offs, 10));
    batch_move(queue, batch, batch->status);
}

/* A worker belongs to its user, so all that it says is bounded here. */
static Status result_status(Record result) {
    int status = status_from_name(record_get(result, "status"));
    return status >= 0 && status_is_final(status) ? (Status)status : STATUS_TECHNICAL_ERROR;
}

static void take_measures(Batch *batch, Record result) {
    Usec now = g_get_real_time();
    Measures *last = &batch->last;
    last->ended = CLAMP(record_number(result, "ended", now), MIN(last->started, now), now);
    last->cpu = MAX(record_number(result, "cpu", 0), 0);
    last->memory = MAX(record_number(result, "memory", 0), 0);
    last->lines = MAX(record_number(result, "lines", 0), 0);
    last->exit_code = (int)CLAMP(record_number(result, "exit-code", -1), -1, 255);
    last->signal = (int)CLAMP(record_number(result, "signal", 0), 0, 127);
    last->progress = (int)CLAMP(record_number(result, "percent", 0), 0, 100);

    size_t bytes = 0;
    RECORD_FOREACH(pair, result, "output") {
        g_autofree char *name = g_strndup(pair, strcspn(pair, "="));
        bytes += strlen(pair) + 1;
        if (bytes <= OUTPUT_BYTES_MAX && pair[strlen(name)] && text_is_name(name, "-."))
            record_put(batch->outputs, "output", pair);
    }
}

static bool schedule_retry(Batch *batch, Status status) {
    Record request = record_of(batch->request);
    if (batch->failures >= record_number(request, "retry", 0) ||
        (status != STATUS_TECHNICAL_ERROR &&
         streq(record_get(request, "retry-on"), status_name(STATUS_TECHNICAL_ERROR))))
        return false;
    Usec first = value_integer(TRANCHE_DURATION, record_get(request, "retry-delay") ?: "1s");
    batch->not_before = g_get_real_time() + retry_delay(first, batch->failures);
    batch->failures++;
    batch->round = batch->attempt;
    return true;
}

static bool may_repeat(Queue *queue, Batch *batch) {
    /* Before "running", only init has run. */
    bool safe = batch->status == STATUS_WAITING || batch_is_repeatable(batch);
    safe |= (batch->flags & (BATCH_HAS_STEPS | BATCH_NO_RESTART)) == BATCH_HAS_STEPS &&
            !steps_open_with(queue, batch, STEP_UNSAFE);
    if (safe && ++batch->cut_offs >= CUT_OFFS_MAX) {
        batch_set_reason(batch, "%s, and it has now been cut off %d times", batch->reason, CUT_OFFS_MAX);
        return false;
    }
    return safe;
}

static bool park(Queue *queue, Batch *batch, Record result) {
    if (!streq(record_get(result, "status"), status_name(STATUS_AWAITING_APPROVAL)) ||
        batch->status != STATUS_RUNNING ||
        (batch->flags & (BATCH_HAS_STEPS | BATCH_ABORTING | BATCH_UNWINDING)) != BATCH_HAS_STEPS ||
        !approvals_open(queue, batch, result))
        return false;
    batch_set_reason(batch, "%s", record_get(result, "reason") ?: "");
    batch_archive_attempt(queue, batch, STATUS_AWAITING_APPROVAL);
    batch->cut_offs = 0;
    batch_move(queue, batch, STATUS_AWAITING_APPROVAL);
    return true;
}

void outcome_record(Queue *queue, Batch *batch, Record result) {
    Status status = result_status(result);
    bool aborting = batch->flags & (BATCH_ABORTING | BATCH_UNWINDING), again = false;
    take_measures(batch, result);
    if (park(queue, batch, result))
        return;
    if (aborting && (status == STATUS_ABORTED || status == STATUS_INTERRUPTED))
        status = STATUS_ABORTED;
    else if (status == STATUS_FINISHED)
        batch_set_reason(batch, "%s", record_get(result, "reason") ?: "");
    else
        batch_set_reason(batch, "%s", record_get(result, "reason") ?: "the job gave no reason");

    if (status == STATUS_INTERRUPTED)
        again = may_repeat(queue, batch);
    if (!again && !status_may_become(batch->status, status))
        status = STATUS_TECHNICAL_ERROR;
    if (!again && !aborting && (STATUS_BIT(status) & STATUSES_ERROR))
        again = schedule_retry(batch, status);
    if (status_is_success(status))
        batch->last.progress = 100;
    if (again) {
        steps_close(queue, batch, status);
        batch_archive_attempt(queue, batch, status);
    }
    batch_move(queue, batch, again ? STATUS_WAITING : status);
}

void outcome_record_after_submit(Queue *queue, Batch *batch, Record result) {
    Status status = result_status(result);
    batch->last.lines = MAX(record_number(result, "lines", 0), 0);
    if (status_is_success(status))
        batch->flags &= ~(unsigned)BATCH_OWES_AFTER_SUBMIT;
    if (status_is_success(status) || (status == STATUS_INTERRUPTED && ++batch->cut_offs < CUT_OFFS_MAX))
        batch_move(queue, batch, batch->status);
    else
        batch_end(queue, batch, status == STATUS_FUNCTIONAL_ERROR ? status : STATUS_TECHNICAL_ERROR,
                  "after_submit: %s", record_get(result, "reason") ?: "the job gave no reason");
}

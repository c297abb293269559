#include "queue/control.h"

#include "common/bounds.h"
#include "queue/dependencies.h"
#include "queue/steps.h"

#define NOT_STARTED (STATUS_BIT(STATUS_WAITING) | STATUS_BIT(STATUS_HELD))

static int require(const Batch *batch, unsigned statuses, const char *rule, Fault *fault) {
    if (STATUS_BIT(batch->status) & statuses)
        return 0;
    return fault_set(fault, FAULT_WRONG_STATUS, "batch %" PRId64 " is %s, and %s", batch->id,
                     status_name(batch->status), rule);
}

/* A batch whose init is under way gives up that attempt. */
static void leave_start(Queue *queue, Batch *batch) {
    if (batch->gate != GATE_STARTING)
        return;
    batch->last.ended = g_get_real_time();
    batch_archive_attempt(queue, batch, STATUS_ABORTED);
}

int control_abort(Queue *queue, Batch *batch, const Actor *actor, Fault *fault) {
    if (require(batch, STATUSES_OPEN, "has nothing left to abort", fault) < 0)
        return -EINVAL;
    if (batch->status == STATUS_RUNNING && (batch->flags & BATCH_NO_ABORT))
        return fault_set(fault, FAULT_REFUSED_BY_JOB, "job %s cannot be aborted while it runs", batch->job);
    if (batch->flags & BATCH_ABORTING)
        return 0;
    batch_note_action(queue, batch, actor->uid, "abort");
    if (batch->status != STATUS_RUNNING && !(batch->flags & BATCH_UNWINDING) &&
        steps_open_with(queue, batch, STEP_CLEANS)) {
        batch->flags |= BATCH_UNWINDING;
        batch->not_before = 0;
        leave_start(queue, batch);
        batch_set_reason(batch, "aborted by %s", actor->name);
        batch_move(queue, batch, STATUS_WAITING);
        return 0;
    }
    if (batch->status != STATUS_RUNNING) {
        batch_end(queue, batch, STATUS_ABORTED, "aborted by %s", actor->name);
        return 0;
    }
    batch->flags |= BATCH_ABORTING;
    batch_set_reason(batch, "aborted by %s", actor->name);
    batch_save(queue, batch);
    Change change = {batch->id,    batch->attempt,         batch->worker,
                     batch->owner, .from = STATUS_RUNNING, .to = STATUS_RUNNING};
    g_array_append_val(queue->changes, change);
    return 0;
}

int control_restart(Queue *queue, Batch *batch, const Actor *actor, Fault *fault) {
    return control_restart_with(queue, batch, actor, &(Restart){0}, fault);
}

static int check_resumption(Queue *queue, const Batch *batch, const Restart *restart, Fault *fault) {
    if (!(batch->flags & BATCH_HAS_STEPS) || restart->fresh)
        return 0;
    if (status_is_success(batch->status))
        return fault_set(fault, FAULT_WRONG_STATUS,
                         "batch %" PRId64 " has no steps left to run; --fresh runs them all again",
                         batch->id);
    if (restart->params.size > 0 && steps_any_approved(queue, batch))
        return fault_set(fault, FAULT_WRONG_STATUS,
                         "batch %" PRId64 " was approved with other parameters; --fresh asks again",
                         batch->id);
    return 0;
}

int control_restart_with(Queue *queue, Batch *batch, const Actor *actor, const Restart *restart,
                         Fault *fault) {
    if (require(batch, STATUSES_FINAL, "only one that has ended can be restarted", fault) < 0)
        return -EINVAL;
    if ((batch->flags & BATCH_NO_RESTART) && batch->attempt > 0)
        return fault_set(fault, FAULT_REFUSED_BY_JOB, "job %s cannot be restarted", batch->job);
    int64_t failed = dependencies_first_failed(queue, batch->id);
    if (failed)
        return fault_set(fault, FAULT_WRONG_STATUS,
                         "batch %" PRId64 " needs batch %" PRId64 " to succeed: restart that one first",
                         batch->id, failed);
    if (check_resumption(queue, batch, restart, fault) < 0 ||
        queue_check_cap(queue, batch->owner, 1, fault) < 0)
        return -EINVAL;

    g_autofree char *action = g_strconcat("restart", restart->fresh ? " afresh" : "",
                                          restart->params.size ? " with new parameters" : "", NULL);
    batch_note_action(queue, batch, actor->uid, action);
    if (restart->fresh)
        steps_forget(queue, batch);
    if (restart->params.size > 0) {
        record_remove(batch->request, "param");
        record_append(batch->request, restart->params);
        store_run(queue->store, "UPDATE batches SET request = ? WHERE id = ?",
                  BLOB(record_of(batch->request)), INT(batch->id));
    }
    batch->round = batch->attempt;
    batch_archive_attempt(queue, batch, batch->status);
    /* Only an attempt that was made has used up the time that it was to wait for. */
    if (batch->attempt > 0)
        batch->not_before = 0;
    batch->failures = batch->cut_offs = 0;
    batch->flags =
        (batch->flags & ~(unsigned)BATCH_AUTHENTICATED) | (actor->authenticated ? BATCH_AUTHENTICATED : 0);
    g_clear_pointer(&batch->reason, g_free);
    batch_move(queue, batch, STATUS_WAITING);
    return 0;
}

int control_hold(Queue *queue, Batch *batch, const Actor *actor, Fault *fault) {
    if (require(batch, NOT_STARTED, "only a waiting one can be held", fault) < 0)
        return -EINVAL;
    if (batch->status == STATUS_HELD)
        return 0;
    batch_note_action(queue, batch, actor->uid, "hold");
    batch_set_reason(batch, "held by %s", actor->name);
    leave_start(queue, batch);
    batch_move(queue, batch, STATUS_HELD);
    return 0;
}

int control_release(Queue *queue, Batch *batch, const Actor *actor, Fault *fault) {
    if (require(batch, STATUS_BIT(STATUS_HELD), "only a held one can be released", fault) < 0)
        return -EINVAL;
    batch_note_action(queue, batch, actor->uid, "release");
    g_clear_pointer(&batch->reason, g_free);
    batch_move(queue, batch, STATUS_WAITING);
    return 0;
}

int control_remove(Queue *queue, Batch *batch, const Actor *actor, Fault *fault) {
    if (require(batch, NOT_STARTED | STATUSES_FINAL, "must be aborted first", fault) < 0)
        return -EINVAL;
    /* As an abort first, so that its lock, its dependants and those who wait for it all learn of it. */
    if (!status_is_final(batch->status))
        batch_end(queue, batch, STATUS_ABORTED, "removed by %s", actor->name);
    batch_delete(queue, batch);
    return 0;
}

int control_set_priority(Queue *queue, Batch *batch, const Actor *actor, int priority, Fault *fault) {
    if (priority < -PRIORITY_MAX || priority > PRIORITY_MAX)
        return fault_invalid(fault, "a priority is between %d and %d", -PRIORITY_MAX, PRIORITY_MAX);
    if (require(batch, NOT_STARTED, "only a waiting or held one has a place in the order", fault) < 0)
        return -EINVAL;
    g_autofree char *action = g_strdup_printf("set priority %d", priority);
    batch_note_action(queue, batch, actor->uid, action);
    batch->priority = priority;
    if (batch->gate == GATE_STARTING)
        batch_save(queue, batch);
    else
        batch_move(queue, batch, batch->status);
    return 0;
}

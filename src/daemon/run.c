#include "daemon/run.h"

#include "common/text.h"
#include "common/times.h"
#include "daemon/accounts.h"
#include "daemon/catalog.h"
#include "daemon/logs.h"
#include "queue/outcome.h"
#include "queue/steps.h"

/* How long an abort may take in all, with every finally. */
#define EXTENSION_MAX (2 * HOUR)

static bool is_about(const Run *run, Record message) {
    return record_number(message, "batch", 0) == run->batch &&
           record_number(message, "attempt", 0) == run->attempt;
}

static void run_extend(Run *run, Usec span) {
    Usec now = g_get_monotonic_time();
    run->extended_first = run->extended_first ?: now;
    run->extended_until = MIN(now + CLAMP(span, 0, HOUR), run->extended_first + EXTENSION_MAX);
    run->worker->kill_at = 0;
}

static void on_message(void *data, Record message) {
    Run *run = data;
    if (message_is(message, SAY_PROGRESS)) {
        run->percent = (int)CLAMP(record_number(message, "percent", 0), 0, 100);
        return;
    }
    if (message_is(message, SAY_HELLO))
        /* A worker holds an attempt until its result is stored, so one that it does not name never reached
         * it. */
        run->never_began = run->phase == RUN_SENT && !is_about(run, message);
    else if (message_is(message, SAY_READY))
        run->ready = true;
    else if (message_is(message, SAY_ASK) && run->phase == RUN_SENT && !run->ask)
        run->ask = record_copy(message);
    else if (message_is(message, SAY_PLACE) && run->remote) {
        g_free(run->place);
        run->place = text_display(record_get(message, "place") ?: "", 300);
        run->place_is_new = true;
    } else if (message_is(message, SAY_EXTEND))
        run_extend(run, record_number(message, "span", 0));
    else if (message_is(message, SAY_RESULT) && run->phase == RUN_SENT && !run->result &&
             is_about(run, message))
        run->result = record_copy(message);
    else if (message_is(message, SAY_IDLE) && run->result && !run->idle) {
        run->idle = true;
        run->lines = record_number(message, "lines", 0);
    } else
        return;
    run->spent |= record_flag(message, "spent");
    run->due = true;
    daemon_want_turn(run->daemon);
}

static void on_ended(void *data, Record last_word, const char *cause) {
    Run *run = data;
    run->worker = NULL;
    run->due = true;
    if (run->phase == RUN_PREPARING)
        run->launch_failure = g_strdup(cause);
    if (run->phase != RUN_SENT || run->result || run->never_began)
        return;

    if (message_is(last_word, SAY_RESULT) && is_about(run, last_word))
        run->result = record_copy(last_word);
    else if (record_flag(last_word, "left"))
        run->never_began = true;
    else {
        run->result = message_new(SAY_RESULT);
        record_put(run->result, "status", status_name(STATUS_INTERRUPTED));
        record_put(run->result, "reason", "cut off: its worker was killed, or the machine went down");
    }
}

static const WorkerClient client = {on_message, on_ended};

static void run_close(Run *run) {
    if (run->worker)
        worker_give_back(g_steal_pointer(&run->worker), !run->spent);
    run->phase = RUN_OVER;
}

void run_free(Run *run) {
    run_close(run);
    permit_clear(&run->permit);
    record_free(run->result);
    record_free(run->ask);
    g_free(run->launch_failure);
    g_free(run->place);
    g_free(run);
}

static GString *order_build(const Run *run, const Batch *batch, const Descriptor *job) {
    Daemon *daemon = run->daemon;
    GString *order = message_new(SAY_START);
    record_put(order, "call", run->slots ? CALL_RUN : CALL_AFTER_SUBMIT);
    record_put(order, "queue", daemon->name);
    record_put(order, "user-bus", daemon->user_mode ? "true" : NULL);
    record_put_number(order, "batch", run->batch);
    record_put_number(order, "attempt", run->attempt);
    record_put(order, "job", batch->job);
    record_put(order, "plugin", job->plugin);
    record_put_number(order, "grace", daemon->queue->settings.grace_period);
    if (!run->slots)
        record_put(order, "timeout", span_phrase(HOOK_TIMEOUT).text);
    else if (batch->status == STATUS_WAITING)
        record_put(order, "await-go", "true");
    record_put_number(order, "round", batch->round);
    record_put_number(order, "submitted", batch->submitted);
    record_put(order, "steps", job->flags & JOB_HAS_STEPS ? "true" : NULL);
    record_put(order, "unwind", batch->flags & BATCH_UNWINDING ? "true" : NULL);
    if (run->remote) {
        record_put(order, "slurm", "true");
        record_put_number(
            order, "fence",
            store_number(daemon->queue->store, "SELECT fence FROM batches WHERE id = ?", INT(batch->id)));
        record_append(order, record_of(daemon->queue->settings.slurm));
    }
    logs_put_destination(daemon, batch, run->attempt, order);
    record_append(order, record_of(batch->request));
    batch_append_context(daemon->queue, batch, order);
    if (job->flags & JOB_HAS_STEPS) {
        /* What tells this batch's temporary files from those of any other. */
        g_autofree char *name =
            g_strdup_printf("%s %" PRId64 " %" PRId64, daemon->name, run->batch, batch->submitted);
        record_put(order, "resumable", name);
        catalog_put_offers(daemon->catalog, order);
    }
    return order;
}

/* As catalog_find(). A job file's batch has its definition with it, and needs only the step types. */
static int find_job(Daemon *daemon, const Batch *batch, const Descriptor **job, Fault *fault) {
    static const Descriptor own = {KIND_JOB, .flags = JOB_HAS_STEPS};
    if ((batch->flags & BATCH_HAS_STEPS) && !catalog_refresh(daemon->catalog))
        return 0;
    if (record_get(record_of(batch->request), "source")) {
        *job = &own;
        return 1;
    }
    int r = catalog_find(daemon->catalog, KIND_JOB, batch->job, job, fault);
    if (r > 0 &&
        ((*job)->pinned.size || !((*job)->flags & JOB_HAS_STEPS) != !(batch->flags & BATCH_HAS_STEPS)))
        return fault_failed(fault, "the job %s has become another kind of job since this batch was submitted",
                            batch->job);
    return r;
}

/* Gives whether the batch has been saved. */
static bool run_prepare(Run *run, Batch *batch) {
    Daemon *daemon = run->daemon;
    Queue *queue = daemon->queue;
    if (!run->worker || daemon->stopping || (run->slots && queue->paused)) {
        if (run->launch_failure)
            outcome_launch_failed(queue, batch, run->launch_failure);
        else
            batch_move(queue, batch, batch->status);
        run_close(run);
        return true;
    }
    if (!link_is_open(&run->worker->link))
        return false;

    Fault fault;
    const Descriptor *job = NULL;
    int r = permit_check(&run->permit, run->worker, batch->owner, batch->job,
                         batch->flags & BATCH_AUTHENTICATED, &fault);
    if (r > 0)
        r = find_job(daemon, batch, &job, &fault);
    if (r == 0)
        return false;
    if (r < 0) {
        batch_end(queue, batch, STATUS_TECHNICAL_ERROR, "%s", fault.text);
        run_close(run);
        return true;
    }

    if (run->slots) {
        outcome_open_attempt(batch);
        run->attempt = batch->attempt;
        if (run->remote)
            store_run(queue->store, "UPDATE batches SET place = 'it is being handed to Slurm' WHERE id = ?",
                      INT(batch->id));
        /* While Slurm holds it, it is still waiting. */
        if ((job->flags & JOB_HAS_INIT) || run->remote)
            batch_save(queue, batch);
        else
            outcome_start(queue, batch);
    }
    worker_order(run->worker, order_build(run, batch, job));
    run->phase = RUN_SENT;
    run->sent_at = g_get_real_time();
    return true;
}

static void run_record(Run *run, Batch *batch) {
    Queue *queue = run->daemon->queue;
    Record result = record_of(run->result);
    if (batch && run->remote && !record_flag(result, "settled"))
        store_run(queue->store, "UPDATE batches SET fence = ? WHERE id = ?",
                  INT(g_get_real_time() + SECOND +
                      2 * value_integer(TRANCHE_DURATION, record_get_pair(record_of(queue->settings.slurm),
                                                                          "cluster", "Lease"))),
                  INT(batch->id));
    if (batch && run->slots)
        outcome_record(queue, batch, result);
    else if (batch)
        outcome_record_after_submit(queue, batch, result);

    /* By its id: after a failed commit it may be back in the pool, still waiting to hear this. */
    Worker *worker = workers_find(run->daemon->workers, run->worker_id);
    if (worker)
        worker_order(worker, message_new(SAY_STORED));
    if (!run->worker || !(record_flag(result, "busy") || run->spent)) {
        run_close(run);
        return;
    }
    run->phase = RUN_FINISHING;
    worker_set_deadline(run->worker, HOOK_TIMEOUT + queue->settings.grace_period + 10 * SECOND);
}

static void fetch_definition(Daemon *daemon, const Batch *batch, const char *name, GString *reply) {
    const Descriptor *job = catalog_peek(daemon->catalog, KIND_JOB, name);
    /* A call changes no user, so it would run as the wrong one. */
    if (job && job->user && job->uid != batch->user)
        record_put(reply, "refused", "that job runs as another user, and cannot be called from this one");
    else if (job && job->pinned.size)
        record_append(reply, job->pinned);
    else
        record_put(reply, "refused", "that job's file is broken or gone; see \"tranchectl plugins\"");
}

static void run_answer(Run *run, const Batch *batch) {
    Record ask = record_of(run->ask);
    GString *reply = message_new(SAY_REPLY);
    record_put(reply, "serial", record_get(ask, "serial"));
    if ((run->stored_bytes += ask.size) > ATTEMPT_STORED_MAX)
        record_put(reply, "refused", "the attempt has stored more steps and state than a queue allows");
    else if (streq(record_get(ask, "op"), "fetch"))
        fetch_definition(run->daemon, batch, record_get(ask, "job") ?: "", reply);
    else
        steps_answer(run->daemon->queue, batch, ask, reply);
    if (run->worker)
        worker_order(run->worker, reply);
    else
        record_free(reply);
}

static void run_watch(Run *run, Batch *batch) {
    Daemon *daemon = run->daemon;
    if (run->place_is_new && batch)
        store_run(daemon->queue->store, "UPDATE batches SET place = ? WHERE id = ?", TEXT(run->place),
                  INT(batch->id));
    run->place_is_new = false;
    if (run->ask && batch)
        run_answer(run, batch);
    if (run->never_began) {
        if (batch)
            outcome_undo_start(daemon->queue, batch);
        run_close(run);
    } else if (run->result) {
        run_record(run, batch);
    } else if (!batch || (batch->flags & BATCH_ABORTING) || daemon->stopping) {
        worker_order(run->worker, message_new(daemon->stopping ? SAY_CUT_OFF : SAY_ABORT));
        Usec extra = daemon->stopping ? 0 : MAX(run->extended_until - g_get_monotonic_time(), 0);
        worker_set_deadline(run->worker, extra + daemon->queue->settings.grace_period + 10 * SECOND);
    } else if (run->ready && run->slots) {
        if (batch->status == STATUS_WAITING)
            outcome_start(daemon->queue, batch);
        worker_order(run->worker, message_new(SAY_GO));
    }
}

/* Someone may have aborted, held or removed the batch in the meantime. */
static bool is_still_mine(const Run *run, const Batch *batch) {
    if (!run->slots)
        return batch->gate == GATE_AFTER_SUBMIT;
    return batch->worker == run->worker_id && (run->phase == RUN_PREPARING || batch->attempt == run->attempt);
}

void run_advance(Run *run) {
    Queue *queue = run->daemon->queue;
    g_autoptr(Batch) batch = batch_load(queue, run->batch);
    /* Or a batch that cannot be read would look like one that was removed. */
    if (store_has_failed(queue->store))
        return;
    Batch *mine = batch && is_still_mine(run, batch) ? batch : NULL;
    run->due = false;
    if (run->phase == RUN_SENT)
        run_watch(run, mine);
    else if (run->phase == RUN_PREPARING && mine)
        run_prepare(run, mine);
    else if (run->phase == RUN_PREPARING)
        run_close(run);

    if (run->phase == RUN_FINISHING && (!run->worker || (run->idle && !run->spent))) {
        if (batch && batch->attempt == run->attempt && run->lines > batch->last.lines) {
            batch->last.lines = run->lines;
            batch_save(queue, batch);
        }
        run_close(run);
    }
}

static Run *run_alloc(Daemon *daemon, const Batch *batch, int slots) {
    Run *run = g_new(Run, 1);
    *run = (Run){daemon, batch->id, .owner = batch->owner, .slots = slots, .phase = RUN_PREPARING};
    return run;
}

int run_new(Daemon *daemon, Batch *batch, bool after_submit, Run **made, Fault *fault) {
    const Account *account = account_get(daemon->accounts, batch->user);
    Run *run = run_alloc(daemon, batch, after_submit ? 0 : batch->slots);
    run->remote = daemon->queue->settings.on_slurm && !after_submit;
    /* Its limits are then for Slurm. */
    WorkerPlan plan = {batch->user, account->groups, run->remote ? (Record){0} : record_of(batch->request)};
    if (account_check(daemon->accounts, account, fault) < 0 ||
        workers_borrow(daemon->workers, &plan, &client, run, &run->worker, fault) < 0) {
        run_free(run);
        return -EINVAL;
    }
    run->worker_id = run->worker->id;
    if (!after_submit)
        outcome_reserve(daemon->queue, batch, run->worker_id);
    if (!run_prepare(run, batch) && !after_submit)
        batch_save(daemon->queue, batch);
    *made = run;
    return 0;
}

Run *run_adopt(Daemon *daemon, const Batch *batch) {
    Run *run = run_alloc(daemon, batch, batch->slots);
    run->attempt = batch->attempt;
    run->worker_id = batch->worker;
    run->remote = store_number(daemon->queue->store, "SELECT place IS NOT NULL FROM batches WHERE id = ?",
                               INT(batch->id));
    run->phase = run->stored_phase = batch->last.started ? RUN_SENT : RUN_PREPARING;
    run->due = true;
    if (run->phase == RUN_SENT)
        run->worker = workers_adopt(daemon->workers, batch->worker, batch->user, &client, run);
    return run;
}

#include "daemon/daemon.h"

#include "daemon/accounts.h"
#include "daemon/call.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/helpers.h"
#include "daemon/letters.h"
#include "daemon/logs.h"
#include "daemon/runs.h"
#include "daemon/services.h"
#include "daemon/triggers.h"
#include "daemon/workers.h"
#include "queue/approvals.h"
#include "queue/headstart.h"
#include "queue/order.h"
#include "queue/retention.h"

#include <syslog.h>

#define STORE_RETRY SECOND

void timer_arm(Daemon *daemon, sd_event_source **source, Usec delay, sd_event_time_handler_t handler,
               void *data) {
    uint64_t time = (uint64_t)(g_get_monotonic_time() + delay);
    if (!*source && sd_event_add_time(daemon->event, source, CLOCK_MONOTONIC, time, MSEC, handler, data) < 0)
        g_error("cannot add a timer");
    sd_event_source_set_time(*source, time);
    sd_event_source_set_enabled(*source, SD_EVENT_ONESHOT);
}

bool timer_is_armed(sd_event_source *source) {
    return source && sd_event_source_get_enabled(source, NULL) > 0;
}

static int on_turn_time(sd_event_source *source, uint64_t time, void *data) {
    daemon_want_turn(data);
    return 0;
}

void daemon_want_turn_later(Daemon *daemon, Usec delay) {
    if (!timer_is_armed(daemon->retry))
        timer_arm(daemon, &daemon->retry, delay, on_turn_time, daemon);
}

static void clock_arm(Daemon *daemon) {
    Usec next = usec_earliest(daemon->due_at, daemon->retention_at);
    if (!daemon->clock && sd_event_add_time(daemon->event, &daemon->clock, CLOCK_REALTIME, UINT64_MAX, MSEC,
                                            on_turn_time, daemon) < 0)
        g_error("cannot add a timer");
    uint64_t set;
    /* An early turn does no harm, and is cheaper than moving the timer for every batch. */
    if (next && timer_is_armed(daemon->clock) && sd_event_source_get_time(daemon->clock, &set) >= 0 &&
        set <= (uint64_t)next)
        return;
    sd_event_source_set_time(daemon->clock, (uint64_t)next);
    sd_event_source_set_enabled(daemon->clock, next ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static void note_store_health(Daemon *daemon, const Fault *fault) {
    if (fault && !daemon->store_fault)
        events_log(daemon, LOG_ERR, EVENT_STORE_FAILED, "Nothing new can be stored or started: %s",
                   fault->text);
    if (!fault && daemon->store_fault)
        events_log(daemon, LOG_NOTICE, NULL, "The store can be written again.");
    g_free(daemon->store_fault);
    daemon->store_fault = fault ? g_strdup(fault->text) : NULL;
}

static void turn_failed(Daemon *daemon, const Fault *fault) {
    note_store_health(daemon, fault);
    workers_rolled_back(daemon->workers);
    runs_rolled_back(daemon->runs);
    calls_answer_all(daemon->calls, fault);
    triggers_settle(daemon->triggers, false);
    events_commit_notes(daemon, false);
    events_queue_changed(daemon);
    daemon->retention_at = 1;
    daemon->turn_due = false;
    daemon_want_turn_later(daemon, STORE_RETRY);
}

static void turn_committed(Daemon *daemon) {
    Queue *queue = daemon->queue;
    /* Starts first: nothing else is as urgent. */
    workers_committed(daemon->workers);
    bool freed = runs_committed(daemon->runs), ended = false;
    daemon->due_at = usec_earliest(daemon->due_at, triggers_settle(daemon->triggers, true));
    calls_answer_all(daemon->calls, NULL);
    events_commit_notes(daemon, true);
    ARRAY_FOREACH(Change, change, queue->changes) {
        events_batch_changed(daemon, change);
        if (change->to == STATUS_REMOVED)
            logs_remove(daemon, change->batch);
        if (change->to == STATUS_REMOVED || !status_is_final(change->to))
            continue;
        ended = true;
        calls_answer_waits(daemon->calls, change->batch, change->to);
    }
    if (queue->changes_omitted)
        events_batches_omitted(daemon);
    bool changed = freed || queue->changes->len > 0;
    queue_forget_changes(queue);

    if (ended)
        daemon->retention_at =
            usec_earliest(daemon->retention_at, retention_deadline(queue, g_get_real_time()));
    if (ended || freed)
        helpers_batches_ended(daemon->helpers);
    if (changed)
        calls_wake(daemon->calls, PARK_QUEUE);
    services_settle(daemon->services);
    letters_settle(daemon->letters);
    clock_arm(daemon);
}

void daemon_turn(Daemon *daemon) {
    Queue *queue = daemon->queue;
    Usec now = g_get_real_time();
    daemon->turn_due = false;
    /* Only where no caller waits for the commit, since a late sync cannot be taken back. */
    if (headstart_is_on(queue) && !store_is_dirty(queue->store))
        store_sync_late(queue->store);
    if (daemon->retention_at && daemon->retention_at <= now)
        daemon->retention_at = retention_step(queue, now);
    /* Schedules may abort batches, and batches that end may set triggers off. */
    triggers_advance(daemon->triggers);
    runs_advance(daemon->runs);
    Usec timed_at = usec_earliest(approvals_expire(queue, now), order_wake_timed(queue, now));
    runs_dispatch(daemon->runs);
    bool last = daemon->stopping || daemon->leaving;
    daemon->due_at = usec_earliest(timed_at, headstart_expire(queue, last ? INT64_MAX : g_get_real_time()));

    if (queue->notices_added)
        triggers_take_notices(daemon->triggers);
    daemon->due_at = usec_earliest(daemon->due_at, letters_watch(daemon->letters, now));

    Fault fault;
    bool wrote = store_is_dirty(queue->store);
    if (queue_commit(queue, runs_written, daemon->runs, &fault) < 0) {
        turn_failed(daemon, &fault);
        return;
    }
    if (wrote)
        note_store_health(daemon, NULL);
    turn_committed(daemon);
}

int daemon_reload(Daemon *daemon, Fault *fault) {
    catalog_reload(daemon->catalog);
    daemon_want_turn(daemon);
    if (queue_reload(daemon->queue, daemon->settings_path, fault) < 0) {
        events_log(daemon, LOG_ERR, NULL, "The settings stay as they were: %s", fault->text);
        return -EINVAL;
    }
    daemon->retention_at = 1;
    accounts_forget(daemon->accounts);
    services_reload(daemon->services);
    letters_reload(daemon->letters);
    triggers_reload(daemon->triggers);
    events_queue_changed(daemon);
    return 0;
}

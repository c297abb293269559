#include "daemon/runs.h"

#include "daemon/pressure.h"
#include "queue/headstart.h"
#include "queue/order.h"
#include "queue/outcome.h"

#define AFTER_SUBMITS_MAX 4
/* Keeps a turn short when batch after batch fails before its start. */
#define STARTS_PER_TURN_MAX 256
/* The bus allows the daemon 128 pending replies in all. */
#define PREPARING_MAX 32
/* Beside a longer one, the wait for a sync does not matter. */
#define SHORT_BATCH (25 * MSEC)

struct Runs {
    Daemon *daemon;
    GQueue all;
    GHashTable *shares;
    uint64_t starts;
    char *stall; /* why no worker could be had */
};

static void adopt_all(Runs *runs, Rows rows) {
    g_autoptr(GArray) ids = rows_collect(rows);
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Batch) batch = batch_load(runs->daemon->queue, *id);
        if (batch)
            g_queue_push_tail(&runs->all, run_adopt(runs->daemon, batch));
    }
}

Runs *runs_new(Daemon *daemon) {
    Runs *runs = g_new0(Runs, 1);
    runs->daemon = daemon;
    runs->shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    adopt_all(runs, store_query(daemon->queue->store, "SELECT id FROM batches WHERE status = ?",
                                INT(STATUS_RUNNING)));
    adopt_all(runs, store_query(daemon->queue->store, "SELECT id FROM batches WHERE gate > 2 AND gate = ?",
                                INT(GATE_STARTING)));
    return runs;
}

void runs_free(Runs *runs) {
    g_queue_clear_full(&runs->all, (GDestroyNotify)run_free);
    g_hash_table_unref(runs->shares);
    g_free(runs->stall);
    g_free(runs);
}

const Run *runs_find(const Runs *runs, int64_t batch) {
    LIST_FOREACH(Run, run, &runs->all)
        if (run->batch == batch)
            return run;
    return NULL;
}

int runs_slots_used(const Runs *runs) {
    int used = 0;
    LIST_FOREACH(Run, run, &runs->all)
        used += run->phase == RUN_OVER ? 0 : run->slots;
    return used;
}

void runs_advance(Runs *runs) {
    const GArray *changes = runs->daemon->queue->changes;
    /* So far they are all from calls, which may have aborted, held or removed a batch that has a run. */
    bool touched = runs->daemon->stopping;
    ARRAY_FOREACH(Change, change, changes)
        touched |= !change->is_new;
    LIST_FOREACH(Run, run, &runs->all)
        if (touched || run->due || run->phase == RUN_PREPARING)
            run_advance(run);
}

static Share *share_of(Runs *runs, uid_t owner) {
    Share *share = g_hash_table_lookup(runs->shares, GUINT_TO_POINTER(owner));
    if (!share)
        g_hash_table_insert(runs->shares, GUINT_TO_POINTER(owner), share = g_new0(Share, 1));
    return share;
}

static void shares_count(Runs *runs) {
    GHashTableIter iterator;
    Share *share;
    for (g_hash_table_iter_init(&iterator, runs->shares);
         g_hash_table_iter_next(&iterator, NULL, (void **)&share);)
        share->slots = 0;
    LIST_FOREACH(Run, run, &runs->all)
        share_of(runs, run->owner)->slots += run->phase == RUN_OVER ? 0 : run->slots;
}

/* Gives whether to go on with the next batch. */
static bool runs_start(Runs *runs, Batch *batch, bool after_submit) {
    Queue *queue = runs->daemon->queue;
    Fault fault;
    Run *run;
    g_clear_pointer(&runs->stall, g_free);
    if (run_new(runs->daemon, batch, after_submit, &run, &fault) == 0)
        g_queue_push_tail(&runs->all, run);
    else if (fault.kind == FAULT_DENIED)
        batch_end(queue, batch, STATUS_TECHNICAL_ERROR, "%s", fault.text);
    else {
        runs->stall = g_strdup(fault.text);
        daemon_want_turn_later(runs->daemon, SECOND);
    }
    return !runs->stall;
}

static void dispatch_after_submits(Runs *runs) {
    Queue *queue = runs->daemon->queue;
    g_autoptr(GArray) ids = rows_collect(store_query(
        queue->store, "SELECT id FROM batches WHERE gate > 2 AND gate = 5 LIMIT ?", INT(AFTER_SUBMITS_MAX)));
    int busy = 0;
    LIST_FOREACH(Run, run, &runs->all)
        busy += !run->slots && run->phase != RUN_OVER;
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Batch) batch =
            busy < AFTER_SUBMITS_MAX && !runs_find(runs, *id) ? batch_load(queue, *id) : NULL;
        if (!batch || batch->gate != GATE_AFTER_SUBMIT)
            continue;
        if (batch->cut_offs > 1 && batch->not_before > g_get_real_time())
            daemon_want_turn_later(runs->daemon, SECOND);
        else if (!runs_start(runs, batch, true))
            return;
        busy++;
    }
}

static int count_preparing(const Runs *runs) {
    int count = 0;
    LIST_FOREACH(Run, run, &runs->all)
        count += run->phase == RUN_PREPARING;
    return count;
}

static void offer_headstart(Runs *runs) {
    const Run *newest = g_queue_peek_tail(&runs->all);
    Usec now = g_get_real_time();
    if (!newest || newest->stored_phase != RUN_UNSTORED || newest->phase != RUN_SENT)
        return;
    LIST_FOREACH(Run, run, &runs->all) {
        if (run->phase == RUN_OVER && run->result && now - run->sent_at < SHORT_BATCH) {
            headstart_offer(runs->daemon->queue, newest->owner, now);
            return;
        }
    }
}

void runs_dispatch(Runs *runs) {
    Daemon *daemon = runs->daemon;
    Queue *queue = daemon->queue;
    if (daemon->stopping || daemon->leaving)
        return;
    dispatch_after_submits(runs);

    bool again = false;
    for (int started = 0, used; !queue->paused && (used = runs_slots_used(runs)) < queue->settings.slots;
         started++) {
        if ((again = started == STARTS_PER_TURN_MAX) || count_preparing(runs) >= PREPARING_MAX)
            break;
        if (queue->settings.fair)
            shares_count(runs);
        g_autoptr(Batch) batch = order_next(queue, runs->shares, &again);
        /* Nothing overtakes a wide batch, or it might never start. One wider than the queue runs alone. */
        if (!batch || (used > 0 && used + batch->slots > queue->settings.slots))
            break;
        /* Its last attempt's processes must be gone first. */
        const Run *earlier = runs_find(runs, batch->id);
        if (earlier && earlier->phase != RUN_OVER)
            break;
        g_autofree char *pressure = pressure_obstacle(&queue->settings);
        if (pressure)
            daemon_want_turn_later(daemon, SECOND);
        if (pressure || !runs_start(runs, batch, false))
            break;
        share_of(runs, batch->owner)->last_start = ++runs->starts;
    }
    offer_headstart(runs);
    daemon->turn_due |= again;
}

void runs_written(void *data) {
    Runs *runs = data;
    LIST_FOREACH(Run, run, &runs->all)
        if (run->stored_phase == RUN_UNSTORED && run->phase == RUN_SENT && run->slots &&
            headstart_covers(runs->daemon->queue, run->batch))
            worker_send_orders(run->worker);
}

bool runs_committed(Runs *runs) {
    bool ended = false;
    LIST_FOREACH(Run, run, &runs->all) {
        run->stored_phase = run->phase;
        if (!run->due)
            g_clear_pointer(&run->ask, record_free);
        if (run->phase != RUN_OVER)
            continue;
        /* The next after_submit may have been waiting for this one. */
        if (!run->slots)
            daemon_want_turn(runs->daemon);
        g_queue_remove(&runs->all, run);
        run_free(run);
        ended = true;
    }
    return ended;
}

void runs_rolled_back(Runs *runs) {
    LIST_FOREACH(Run, run, &runs->all) {
        run->phase = run->stored_phase;
        run->due = true;
        if (run->phase != RUN_UNSTORED)
            continue;
        g_queue_remove(&runs->all, run);
        run_free(run);
    }
}

char *runs_obstacle(Runs *runs) {
    Daemon *daemon = runs->daemon;
    if (daemon->store_fault || runs->stall)
        return g_strdup(daemon->store_fault ?: runs->stall);
    if (daemon->queue->paused || daemon->stopping)
        return g_strdup(daemon->stopping ? "the queue is stopping" : "the queue is paused");
    return pressure_obstacle(&daemon->queue->settings);
}

char *runs_explain(Runs *runs, const Batch *batch) {
    Queue *queue = runs->daemon->queue;
    const Run *run = batch->gate == GATE_STARTING ? runs_find(runs, batch->id) : NULL;
    if (run && run->place)
        return g_strdup(run->place);
    g_autofree char *obstacle = batch->status == STATUS_WAITING ? runs_obstacle(runs) : NULL;
    int free_slots = queue->settings.slots - runs_slots_used(runs);
    return order_explain(queue, batch,
                         obstacle
                             ?: free_slots <= 0         ? "no slot is free"
                            : free_slots < batch->slots ? "not enough slots are free"
                                                        : "a batch ahead of it starts first");
}

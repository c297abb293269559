#include "queue/order.h"

#include "common/times.h"
#include "queue/dependencies.h"
#include "queue/locks.h"

#define STEP_MAX 500

typedef struct {
    int64_t id, priority;
    Share share;
} Candidate;

static bool goes_before(const Candidate *a, const Candidate *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->share.slots != b->share.slots)
        return a->share.slots < b->share.slots;
    return a->share.last_start != b->share.last_start ? a->share.last_start < b->share.last_start
                                                      : a->id < b->id;
}

/* One index serves both orders: each owner's first is a candidate. */
static int64_t first_ready(Queue *queue, GHashTable *shares) {
    Candidate best = {0};
    for (int64_t owner = -1;;) {
        g_auto(Rows) rows =
            store_query(queue->store,
                        "SELECT owner, id, priority FROM batches INDEXED BY batches_ready"
                        " WHERE gate = 1 AND owner > ? ORDER BY owner, priority DESC, id LIMIT 1",
                        INT(owner));
        if (!rows_next(&rows))
            return best.id;
        owner = rows_int(&rows, 0);
        const Share *share =
            queue->settings.fair ? g_hash_table_lookup(shares, GUINT_TO_POINTER(owner)) : NULL;
        Candidate candidate = {rows_int(&rows, 1), rows_int(&rows, 2), share ? *share : (Share){0}};
        if (!best.id || goes_before(&candidate, &best))
            best = candidate;
    }
}

Batch *order_next(Queue *queue, GHashTable *shares, bool *again) {
    for (int step = 0; step < STEP_MAX; step++) {
        int64_t id = first_ready(queue, shares);
        g_autoptr(Batch) batch = id ? batch_load(queue, id) : NULL;
        if (!batch || !lock_holder(queue, batch))
            return g_steal_pointer(&batch);
        batch->gate = GATE_LOCK;
        batch_save(queue, batch);
    }
    *again = true;
    return NULL;
}

Usec order_wake_timed(Queue *queue, Usec now) {
    for (bool woke = false;; woke = true) {
        Usec next =
            store_number(queue->store, "SELECT min(not_before) FROM batches WHERE gate > 2 AND gate = 3");
        if (!next || next > now || woke)
            return next;
        store_run(
            queue->store,
            "UPDATE batches SET gate = 1 WHERE id IN (SELECT id FROM batches WHERE gate > 2 AND gate = 3"
            " AND not_before <= ? ORDER BY not_before LIMIT 10000)",
            INT(now));
    }
}

static char *explain_gate(Queue *queue, const Batch *batch, const char *obstacle) {
    switch (batch->gate) {
    case GATE_STARTING:
        return g_strdup("it is starting");
    case GATE_AFTER_SUBMIT:
        return g_strdup("the job's after_submit has not run yet");
    case GATE_DEPENDENCY:
        return g_strdup_printf("it starts after batch %" PRId64, dependencies_first_unmet(queue, batch->id));
    case GATE_TIME:
        return g_strdup_printf("%s at %s", batch->failures ? "next retry" : "it starts",
                               time_phrase(batch->not_before).text);
    default:
        break;
    }
    int64_t holder = lock_holder(queue, batch);
    if (holder)
        return g_strdup_printf("batch %" PRId64 " holds the lock \"%s\"", holder, batch->lock);
    if (batch->slots > 1 && !queue->paused)
        return g_strdup_printf("it needs %d slots, and %s", batch->slots, obstacle);
    return g_strdup(obstacle);
}

char *order_explain(Queue *queue, const Batch *batch, const char *obstacle) {
    if (batch->status != STATUS_WAITING)
        return g_strdup(batch->reason ?: batch->status == STATUS_HELD ? "it was submitted as held" : "");
    g_autofree char *gate = explain_gate(queue, batch, obstacle);
    return batch->reason ? g_strdup_printf("%s (last time: %s)", gate, batch->reason)
                         : g_steal_pointer(&gate);
}

#include "queue/dependencies.h"

#include "common/bounds.h"

int dependencies_add(Queue *queue, int64_t id, Record request, bool *doomed, Fault *fault) {
    int count = 0;
    for (int any = 0; any <= 1; any++) {
        const char *option = any ? "after-any" : "after";
        RECORD_FOREACH(text, request, option) {
            int64_t needs = strtoll(text, NULL, 10);
            int status = needs < id ? batch_status(queue, needs) : -ENOENT;
            if (status < 0)
                return fault_set(fault, FAULT_NO_SUCH_BATCH, "option %s: there is no batch %s", option, text);
            if (++count > DEPENDENCIES_MAX)
                return fault_set(fault, FAULT_LIMIT, "a batch can wait for at most %d others",
                                 DEPENDENCIES_MAX);
            bool met = any ? status_is_final(status) : status_is_success(status);
            *doomed |= !met && status_is_final(status);
            store_run(queue->store, "INSERT OR IGNORE INTO dependencies VALUES(?, ?, ?, ?)", INT(id),
                      INT(needs), INT(any), INT(met));
        }
    }
    return 0;
}

int64_t dependencies_first_unmet(Queue *queue, int64_t id) {
    return store_number(queue->store, "SELECT needs FROM dependencies WHERE batch = ? AND NOT met", INT(id));
}

int64_t dependencies_first_failed(Queue *queue, int64_t id) {
    return store_number(queue->store,
                        "SELECT needs FROM dependencies LEFT JOIN batches ON id = needs"
                        " WHERE batch = ? AND NOT met AND NOT any_status AND coalesce(status, 8) > 5",
                        INT(id));
}

static void abort_because(Queue *queue, Batch *batch, int64_t failed) {
    int status = batch_status(queue, failed);
    batch_end(queue, batch, STATUS_ABORTED, "it needs batch %" PRId64 " to succeed, which ended as %s",
              failed, status < 0 ? "removed" : status_name(status));
}

bool dependencies_abort_if_failed(Queue *queue, Batch *batch) {
    int64_t failed = dependencies_first_failed(queue, batch->id);
    if (failed)
        abort_because(queue, batch, failed);
    return failed;
}

static void tell_dependants(Queue *queue, int64_t ended) {
    g_autoptr(GArray) dependants = rows_collect(
        store_query(queue->store, "SELECT batch FROM dependencies WHERE needs = ? AND NOT met", INT(ended)));
    bool success = dependants->len > 0 && status_is_success(batch_status(queue, ended));
    ARRAY_FOREACH(int64_t, id, dependants) {
        bool met =
            store_run(queue->store,
                      "UPDATE dependencies SET met = 1 WHERE batch = ? AND needs = ? AND (any_status OR ?)",
                      INT(*id), INT(ended), INT(success));
        g_autoptr(Batch) batch = batch_load(queue, *id);
        if (!batch || (batch->status != STATUS_WAITING && batch->status != STATUS_HELD))
            continue;
        if (!met)
            abort_because(queue, batch, ended);
        else if (batch->gate == GATE_DEPENDENCY)
            batch_move(queue, batch, batch->status);
    }
}

void dependencies_resolve(Queue *queue, int64_t id) {
    /* A list instead of recursion, since a chain may be as long as the queue. */
    g_array_append_val(queue->ended, id);
    if (queue->ended->len > 1)
        return;
    for (unsigned i = 0; i < queue->ended->len; i++)
        tell_dependants(queue, g_array_index(queue->ended, int64_t, i));
    g_array_set_size(queue->ended, 0);
}

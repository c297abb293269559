#include "queue/counts.h"

/* A search that had to go this far leaves its place for the next. */
#define SEARCH_WORTH_SAVING 1000

void counts_add(Queue *queue, Status status, uid_t owner, const char *job, int64_t batches, int64_t first) {
    if (batches > 0)
        store_run(queue->store,
                  "INSERT INTO counts VALUES(?, ?, ?, ?4, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET batches = "
                  "batches + ?4,"
                  " ever = ever + ?4, last = ?5, first = iif(batches = 0, ?6, min(first, ?6))",
                  INT(status), INT(owner), TEXT(job), INT(batches), INT(g_get_real_time()), INT(first));
    if (batches > 0 && status_is_final(status))
        store_run(queue->store,
                  "INSERT INTO outcomes VALUES(?1 % 168, ?2, ?1, ?3)"
                  " ON CONFLICT DO UPDATE SET batches = iif(hour = ?1, batches, 0) + ?3, hour = ?1",
                  INT(g_get_real_time() / HOUR), INT(status), INT(batches));
    if (batches < 0)
        store_run(queue->store,
                  "UPDATE counts SET batches = batches + ? WHERE status = ? AND owner = ? AND job = ?",
                  INT(batches), INT(status), INT(owner), TEXT(job));
    /* There is no end to the names of submitted files. */
    if (batches < 0 && g_str_has_suffix(job, ".yaml"))
        store_run(queue->store,
                  "DELETE FROM counts WHERE status = ? AND owner = ? AND job = ? AND batches = 0",
                  INT(status), INT(owner), TEXT(job));
}

int64_t queue_count(Queue *queue, unsigned statuses) {
    int64_t count = 0;
    for (Status status = 0; status < STATUS_COUNT; status++)
        if (statuses & STATUS_BIT(status))
            count +=
                store_number(queue->store, "SELECT sum(batches) FROM counts WHERE status = ?", INT(status));
    return count;
}

int queue_check_cap(Queue *queue, uid_t owner, int64_t more, Fault *fault) {
    if (owner == 0)
        return 0;
    int64_t open = store_number(
        queue->store, "SELECT sum(batches) FROM counts WHERE status IN (0, 1) AND owner = ?", INT(owner));
    if (open + more <= queue->settings.max_waiting)
        return 0;
    return fault_set(fault, FAULT_LIMIT,
                     "a user may have %" PRId64 " batches waiting or held (MaxWaiting=), and has %" PRId64,
                     queue->settings.max_waiting, open);
}

Usec counts_oldest_wait(Queue *queue, const char *job, Usec now) {
    Store *store = queue->store;
    int64_t from = store_number(
        store, "SELECT min(first) FROM counts WHERE status = 0 AND job = ? AND batches > 0", TEXT(job));
    int64_t first = from ? store_number(store,
                                        "SELECT id FROM batches INDEXED BY batches_by_status WHERE status = "
                                        "0 AND id >= ? AND job = ? ORDER BY id LIMIT 1",
                                        INT(from), TEXT(job))
                         : 0;
    if (first - from > SEARCH_WORTH_SAVING)
        store_run(store, "UPDATE counts SET first = max(first, ?) WHERE status = 0 AND job = ?", INT(first),
                  TEXT(job));
    return !first ? 0
                  : store_number(
                        store,
                        "SELECT since FROM (SELECT job, max(submitted, coalesce(not_before, 0)) AS since "
                        "FROM batches"
                        " INDEXED BY batches_by_status WHERE status = 0 AND id >= ? ORDER BY id LIMIT 10000)"
                        " WHERE job = ? AND since <= ? LIMIT 1",
                        INT(first), TEXT(job), INT(now));
}

#include "queue/retention.h"

#include "queue/batch.h"

#define STEP_MAX 100
/* Even with KeepFor=0, a client that waited gets to read the result. */
#define KEEP_AT_LEAST (2 * SECOND)

#define UNNEEDED                                                                                             \
    " FROM batches AS old INDEXED BY batches_by_end WHERE status BETWEEN 4 AND 8 AND NOT EXISTS"             \
    " (SELECT 1 FROM dependencies CROSS JOIN batches AS open ON open.id = batch WHERE needs = old.id AND "   \
    "open.status < 4)"

Usec retention_deadline(const Queue *queue, Usec ended) {
    return ended + MAX(queue->settings.keep_for, KEEP_AT_LEAST);
}

Usec retention_step(Queue *queue, Usec now) {
    g_autoptr(GArray) expired =
        rows_collect(store_query(queue->store, "SELECT id" UNNEEDED " AND ended <= ? ORDER BY ended LIMIT ?",
                                 INT(now - retention_deadline(queue, 0)), INT(STEP_MAX)));
    ARRAY_FOREACH(int64_t, id, expired) {
        g_autoptr(Batch) batch = batch_load(queue, *id);
        if (batch)
            batch_delete(queue, batch);
    }
    Usec oldest = store_number(queue->store, "SELECT ended" UNNEEDED " ORDER BY ended LIMIT 1");
    /* After a short step, let more gather than one for each commit. */
    return oldest
               ? MAX(retention_deadline(queue, oldest), now + (expired->len < STEP_MAX ? SECOND : 5 * MSEC))
               : 0;
}

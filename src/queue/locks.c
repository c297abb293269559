#include "queue/locks.h"

int64_t lock_holder(Queue *queue, const Batch *batch) {
    if (!batch->lock)
        return 0;
    return store_number(queue->store, "SELECT batch FROM locks WHERE user = ? AND name = ? AND batch != ?",
                        INT(batch->user), TEXT(batch->lock), INT(batch->id));
}

void lock_take(Queue *queue, const Batch *batch) {
    if (batch->lock)
        store_run(queue->store, "INSERT OR IGNORE INTO locks VALUES(?, ?, ?)", INT(batch->user),
                  TEXT(batch->lock), INT(batch->id));
}

void lock_release(Queue *queue, const Batch *batch) {
    store_run(queue->store, "DELETE FROM locks WHERE user = ? AND name = ? AND batch = ?", INT(batch->user),
              TEXT(batch->lock), INT(batch->id));
}

void lock_wake_next(Queue *queue, const Batch *batch) {
    store_run(queue->store,
              "UPDATE batches SET gate = 1 WHERE id = (SELECT id FROM batches INDEXED BY batches_locked"
              " WHERE gate = 2 AND user = ?1 AND lock = ?2 ORDER BY priority DESC, id LIMIT 1)"
              " AND NOT EXISTS (SELECT 1 FROM locks WHERE user = ?1 AND name = ?2)",
              INT(batch->user), TEXT(batch->lock));
}

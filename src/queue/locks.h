/* A lock belongs to the user that a batch runs as. It is taken at the start and kept until the final
 * status, through retries too. A batch that finds it taken steps aside, behind GATE_LOCK. */
#pragma once

#include "queue/batch.h"

/* The id of another batch that has this one's lock, or 0. */
int64_t lock_holder(Queue *queue, const Batch *batch);
void lock_take(Queue *queue, const Batch *batch);
void lock_release(Queue *queue, const Batch *batch);
/* If the lock is free, makes the first batch that stepped aside for it ready. */
void lock_wake_next(Queue *queue, const Batch *batch);

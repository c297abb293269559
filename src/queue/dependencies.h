/* "after" and "after-any". A batch can only name older ones, so there are no cycles. */
#pragma once

#include "queue/batch.h"

/* Records what a new batch waits for. `doomed` is set if one of those has already failed it. */
int dependencies_add(Queue *queue, int64_t id, Record request, bool *doomed, Fault *fault);
/* The first batch that it still waits for, or 0. */
int64_t dependencies_first_unmet(Queue *queue, int64_t id);
/* The first that ended, or was removed, without the success that it needs, or 0. */
int64_t dependencies_first_failed(Queue *queue, int64_t id);
/* Aborts the batch if there is such a one. */
bool dependencies_abort_if_failed(Queue *queue, Batch *batch);
/* Lets the dependants of a batch that has just ended go on, or aborts them and theirs. */
void dependencies_resolve(Queue *queue, int64_t id);

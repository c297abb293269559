/* Decides what is told by mail. A letter is stored with the change that it tells of, and stays until the mail
 * service has taken it. */
#pragma once

#include "common/notify.h"
#include "queue/batch.h"

/* What can fail, recover and be overdue: an installed job, whoever submits it; or else a trigger; or else one
 * user's job. */
typedef struct {
    uid_t owner;
    const char *job, *trigger;
    bool installed;
} Subject;

/* For a batch that has ended, or awaits approval. */
void alerts_tell(Queue *queue, const Batch *batch);
/* Tells of it if it is overdue. Gives when to look again, or 0. `own` is its option "notify". */
Usec alerts_watch(Queue *queue, Subject subject, const char *own, bool by_queue, Usec now);
/* Forgets those that were not looked at since `now`, so that one which comes back starts anew. */
void alerts_sweep(Queue *queue, Usec now);

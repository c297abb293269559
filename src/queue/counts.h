/* How many batches each user has of each job and status. They are kept, so that nothing has to count a long
 * backlog. */
#pragma once

#include "queue/queue.h"

/* `first` is the lowest id among those that are added. */
void counts_add(Queue *queue, Status status, uid_t owner, const char *job, int64_t batches, int64_t first);
/* How many batches have one of these statuses. */
int64_t queue_count(Queue *queue, unsigned statuses);
/* Refuses if, with `more`, an ordinary user would have more than MaxWaiting= open batches. */
int queue_check_cap(Queue *queue, uid_t owner, int64_t more, Fault *fault);
/* Since when the job's oldest batch that is due has waited, or 0. */
Usec counts_oldest_wait(Queue *queue, const char *job, Usec now);

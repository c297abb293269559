/* The requests of a batch that is awaiting approval. It has no slot and no process meanwhile. A decision is
 * written into its step, where the next attempt finds it. */
#pragma once

#include "queue/control.h"

typedef struct {
    char *key, *step, *message;
    char *group; /* or NULL */
    Usec expires;
} Approval;

/* From a result's "approval" fields. Sets the batch's `not_before` to the first expiry. Gives how many. */
unsigned approvals_open(Queue *queue, Batch *batch, Record result);
/* An array of Approval. */
GArray *approvals_list(Queue *queue, int64_t batch);
void approvals_close(Queue *queue, const Batch *batch);

void approval_decide(Queue *queue, Batch *batch, const Approval *approval, bool approved, const Actor *actor,
                     const char *comment);
/* Lets some batches go on whose requests have expired. Gives the time of the next expiry, or 0. */
Usec approvals_expire(Queue *queue, Usec now);

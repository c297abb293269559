/* The trigger type "batch". A batch's end leaves a notice for each trigger that it matches, in the same
 * transaction, and each notice becomes one batch. */
#pragma once

#include "queue/firing.h"

/* The statuses that a trigger waits for, or 0 if it is of another type. */
unsigned chaining_statuses(const Trigger *trigger);
/* Also tells the trigger that submitted the batch, if it asked for that. */
void chaining_tell(Queue *queue, const Batch *batch);
/* Takes some of a trigger's notices. */
int chaining_advance(Queue *queue, Trigger *trigger, const Descriptor *job, Fault *fault);

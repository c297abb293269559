/* Removes batches that ended more than KeepFor= ago. It keeps those that are interrupted, which wait for a
 * person, and those that an open batch names as a dependency. */
#pragma once

#include "queue/queue.h"

/* The earliest time at which a batch that ends now is removed. */
Usec retention_deadline(const Queue *queue, Usec ended);
/* Takes one small step. Gives the time for the next, or 0 if nothing will expire. */
Usec retention_step(Queue *queue, Usec now);

/* Which batch starts next: the highest priority, then the oldest. With Order=fair, among equal priorities
 * it is that of the owner who uses the fewest slots, and then who has gone longest without a start. */
#pragma once

#include "queue/batch.h"

typedef struct {
    int slots;
    uint64_t last_start; /* any rising number */
} Share;

/* `shares` maps an owner's uid to a Share. Sets `again` if it gave up early, to keep the turn short. */
Batch *order_next(Queue *queue, GHashTable *shares, bool *again);
/* Makes some batches ready whose time has come. Gives the time of the next, or 0. */
Usec order_wake_timed(Queue *queue, Usec now);
/* Why a batch is where it is. `obstacle` is what keeps the ready ones from starting. */
char *order_explain(Queue *queue, const Batch *batch, const char *obstacle);

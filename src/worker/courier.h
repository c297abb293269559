/* Work on a Slurm node. A courier stands in for the work's process: it speaks to its parent as hosted code
 * does, and to "tranche-worker node" through srun's stdin and stdout.
 *
 * The node works only while it holds a lease. It sends beats with its own clock's time, and each that comes
 * back extends the lease from that time. So once the courier has returned none for a lease, nothing runs
 * there. */
#pragma once

#include "common/protocol.h"
#include "common/value.h"

#define BEATS_PER_LEASE 8

static inline bool order_is_for_node(Record order) {
    return record_get(order, "slurm");
}

static inline Usec order_lease(Record order) {
    return value_integer(TRANCHE_DURATION, record_get_pair(order, "cluster", "Lease"));
}

/* In a fork whose uplink is open. `own` is the worker's environment. SIGINT aborts, and SIGTERM cuts off. */
void courier_run(Record order, char **own);
/* The other end. */
int node_run(int signal_fd);

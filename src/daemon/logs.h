/* Where a batch's output is kept. On a system queue that is the journal. A user's own queue cannot lift the
 * journal's rate limit, and may not be able to read it, so there it is also in a file; and without systemd,
 * only there. */
#pragma once

#include "daemon/daemon.h"
#include "queue/batch.h"

int logs_prepare(Daemon *daemon, Fault *fault);
/* For a worker's "start". */
void logs_put_destination(Daemon *daemon, const Batch *batch, int64_t attempt, GString *order);
/* For tranche-logs. */
void logs_put_source(Daemon *daemon, const Batch *batch, GString *order);
void logs_remove(Daemon *daemon, int64_t batch);

/* Slurm ends a job by signalling all its processes at once: SIGCONT, and then SIGTERM or SIGKILL. So a
 * process may see its child end, even with status 0, a moment before it learns why. */
#pragma once

#include "common/base.h"

/* On a node, for this process and its forks. */
void eviction_watch(void);
/* After a child's end. If that may be Slurm's doing, waits for the caller's own signal and gives true. */
bool eviction_await(bool signalled);

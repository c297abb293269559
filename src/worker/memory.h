/* Tells a kill for lack of memory from any other SIGKILL, by the count that the worker's cgroup keeps. */
#pragma once

#include "common/base.h"

/* Whether the count has risen since the last call. */
bool memory_kill_happened(void);
/* Asks the kernel to kill this process before the worker, which must live to report it. */
void memory_prefer_victim(pid_t pid);

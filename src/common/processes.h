/* Finding processes through /proc, where there is no cgroup to ask. */
#pragma once

#include "common/base.h"

/* Signals every descendant of `root`. */
void processes_signal_tree(pid_t root, int signal);
/* Signals every process that started with this variable in its environment, and returns how many. */
unsigned processes_signal_marked(const char *name, const char *value, int signal);

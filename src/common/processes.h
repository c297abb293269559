/* Finding processes through /proc, where there is no cgroup to ask. */
#pragma once

#include "common/base.h"

/* Signals every descendant of `root`. */
void processes_signal_tree(pid_t root, int signal);
/* Signals every process that started with this variable in its environment, and returns how many. */
unsigned processes_signal_marked(const char *name, const char *value, int signal);

/* A process and its descendants as they are now, held by descriptors so that no later process is mistaken for
 * one. */
GArray *processes_pin_tree(pid_t root);
/* Gives how many of them have not ended. */
unsigned processes_signal_pinned(const GArray *pinned, int signal);
/* It takes NULL. */
void processes_unpin(GArray *pinned);

/* A descriptor that becomes readable when a child has ended, or -1. */
int process_watch(pid_t child);

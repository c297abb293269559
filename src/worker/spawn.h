/* Starts a batch's process clean: stdin from /dev/null, default signals, no other descriptor, a process
 * group of its own, and the directory, mask and environment of its request. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

typedef struct {
    Record order;     /* the "start" message */
    int out, err;     /* become stdout and stderr */
    char *const *env; /* from spawn_environment() */
} Spawn;

/* Once, at a worker's start. Gives a signalfd for SIGCHLD and the signals that ask it to stop. */
int spawn_prepare_process(Fault *fault);
/* The request's environment or a plain one, its parameters if it is a command, and Tranche's variables. */
GPtrArray *spawn_environment(Record order, const char *output_path);

/* Runs the request's argv. Gives the pid. */
pid_t spawn_command(const Spawn *spawn, Fault *fault);

#define SPAWN_KEPT_FD 3
/* For the child of a fork(). `keep` becomes SPAWN_KEPT_FD, even on failure. */
int spawn_enter_child(const Spawn *spawn, pid_t parent, int keep, Fault *fault);

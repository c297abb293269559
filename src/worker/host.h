/* The process in which plugin code runs. It is forked for one "start" message and ends with it. */
#pragma once

#include "worker/spawn.h"

#include <sys/resource.h>

static inline Usec usage_cpu(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND + usage->ru_utime.tv_usec +
           usage->ru_stime.tv_usec;
}

/* Gives the pid, and in `fd` the worker's end of the link to it. */
pid_t host_start(const Spawn *spawn, int *fd, Fault *fault);

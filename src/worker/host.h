/* Starts the process for a "start" message: its command, or a fork in which plugin code or the engine runs.
 */
#pragma once

#include "worker/context.h"
#include "worker/output.h"
#include "worker/outputs.h"

#include <sys/resource.h>

/* Of a context in such a fork. */
extern const ContextRole job_role;

static inline Usec usage_cpu(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND + usage->ru_utime.tv_usec +
           usage->ru_stime.tv_usec;
}

/* Opens the streams, and either the file or the link. Gives the pid. */
pid_t work_start(Record order, Stream *out, Stream *err, OutputsFile *file, Link *link, Fault *fault);

/* How a worker's process comes to exist. */
#pragma once

#include "daemon/workers.h"

struct Launcher {
    const char *name;
    /* `argv` runs with the spool as its stdin. A later failure is reported with worker_ended(). */
    int (*launch)(Worker *worker, const WorkerPlan *plan, char **argv, int spool_fd, Fault *fault);
    /* Calls worker_ended(), now or later, if the worker and all that it started are gone. */
    void (*probe)(Worker *worker);
    void (*kill)(Worker *worker);
};

/* A transient service, as the batch's user and with its limits. */
extern const Launcher systemd_launcher;
/* A child of the daemon, as the daemon's own user. */
extern const Launcher direct_launcher;

/* Whether systemd is stopping this daemon's unit for good, and not restarting it. */
bool systemd_is_stopping_us(Daemon *daemon);

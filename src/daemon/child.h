/* Starts one of Tranche's own programs as a child of the daemon. */
#pragma once

#include "daemon/daemon.h"

typedef struct {
    char **argv, **env;
    int in, out; /* become its stdin and stdout */
} ChildPlan;

/* With no `source`, the event source is floating. */
int child_start(Daemon *daemon, const ChildPlan *plan, sd_event_source **source,
                sd_event_child_handler_t on_exit, void *data, Fault *fault);

/* Whether an owner still has the right to submit. It is asked again before each start. */
#pragma once

#include "daemon/workers.h"

typedef struct {
    sd_bus_slot *slot;
    Daemon *daemon;
    char *key;
    int answer; /* as permit_check() gives it */
} Permit;

/* 1 for yes, or an error. 0 while polkit is asked about the worker, a process of that user with no
 * session; a turn follows its answer. `authenticated` is BATCH_AUTHENTICATED. */
int permit_check(Permit *permit, const Worker *worker, uid_t owner, const char *job, bool authenticated,
                 Fault *fault);
void permit_clear(Permit *permit);

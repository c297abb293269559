/* The host's side of the plugin interface: what a TrancheContext is, and the calls on it. */
#pragma once

#include "common/descriptor.h"
#include "common/protocol.h"
#include "common/status.h"

#include <signal.h>

struct TrancheContext {
    const TrancheHost *host;
    Link *link; /* to the supervising process; it blocks */
    const Descriptor *descriptor;
    int64_t id, attempt;
    GString *params;     /* "NAME=VALUE", checked */
    GHashTable *secrets; /* by file name */
    GString *outputs;    /* "output=NAME=VALUE" */
    char *reason;
    int percent;
    void *data;
};

extern volatile sig_atomic_t context_stop_requested;

/* Checks the order's parameters again, since the plugin may have been replaced since they were given. */
int context_init(TrancheContext *context, Link *link, const Descriptor *descriptor, Record order,
                 Fault *fault);
/* Sends at once, and ends the process if nobody listens. */
void context_send(Link *link, GString *message);
/* Reports a technical error and ends the process. */
G_NORETURN void context_die(Link *link, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Sets one "output=NAME=VALUE" in `outputs`. */
int outputs_set(GString *outputs, const char *name, const char *value, Fault *fault);

/* The host's side of the plugin interface: what a TrancheContext is, and the calls on it. */
#pragma once

#include "common/descriptor.h"
#include "common/protocol.h"

#include <signal.h>

/* What differs between the kinds of extension. A call whose entry is NULL is not allowed in that kind. */
typedef struct {
    void (*log)(TrancheContext *context, TrancheLevel level, const char *text);
    void (*progress)(TrancheContext *context, int percent);
    void (*die)(TrancheContext *context, const char *reason); /* the process ends after it */
    void (*state_set)(TrancheContext *context, const char *key, const char *value);
    void (*submit)(TrancheContext *context, const char *const *values, const char *tag, const char *file);
    void (*watch)(TrancheContext *context, int fd);
    void (*wake)(TrancheContext *context, int64_t delay);
    void (*trouble)(TrancheContext *context, const char *reason);
    Record (*ask)(const char *op, Record fields); /* where the state is not held in the context */
    /* For a service. */
    void (*output)(TrancheContext *context, const char *name, const char *value);
    const char *(*fact)(TrancheContext *context, const char *name);
    const struct TrancheServiceHost *services;
} ContextRole;

struct TrancheContext {
    const TrancheHost *host;
    const ContextRole *role;
    const Descriptor *descriptor;
    int64_t id, attempt;
    GString *params;     /* "NAME=VALUE", checked */
    GHashTable *secrets; /* by file name */
    GHashTable *state;
    GString *outputs; /* "output=NAME=VALUE" */
    GString *notes;   /* more fields for its result */
    Record order;     /* its "start" */
    char *reason;
    void *data;
};

extern volatile sig_atomic_t context_stop_requested;

void context_init(TrancheContext *context, const ContextRole *role, int64_t id, int64_t attempt);
void context_clear(TrancheContext *context);
/* Checks a message's "param" fields again, since the plugin may have been replaced since they were given. */
int context_take_params(TrancheContext *context, const Descriptor *descriptor, Record message, Fault *fault);
/* From a message's "put" and "to" fields. */
void context_load_state(TrancheContext *context, Record message);
/* Reports a technical error and ends the process. */
G_NORETURN void context_die(TrancheContext *context, const char *format, ...) G_GNUC_PRINTF(2, 3);

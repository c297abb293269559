/* Calls to the queue. One that did not arrive because the daemon is restarting is made again. */
#pragma once

#include "ctl/ctl.h"

typedef struct {
    const char *path, *interface, *member;
    /* Appends the arguments. It may be called more than once. */
    void (*append)(sd_bus_message *message, const void *data);
    const void *data;
    /* It does no harm twice, so it is also repeated if the daemon went away without answering. */
    bool repeatable;
    bool no_password;
    /* If set, it is called a few times a second until the answer comes. */
    void (*on_tick)(Ctl *ctl, const void *data);
} Question;

#define ASK_QUEUE(...) (&(Question){QUEUE_PATH, QUEUE_INTERFACE, __VA_ARGS__})
#define ASK_BATCH(id, ...) (&(Question){object_path(BATCH_PATH, id).text, BATCH_INTERFACE, __VA_ARGS__})

int client_connect(Ctl *ctl);
/* `reply` may be NULL. */
int client_call(Ctl *ctl, const Question *question, sd_bus_message **reply);
bool client_failed_with(const Ctl *ctl, FaultKind kind);

/* An `append` for one Arguments. */
void append_arguments(sd_bus_message *message, const void *arguments);

/* Calls a method on each batch that the words from `first` on name, and goes on after an error. Gives the
 * exit status. */
int control_by_id(Ctl *ctl, unsigned first, Question question);

/* A trigger in the store: its row, its saved state, its history, and the notices that it has yet to take.
 * Every change of a row is noted in the queue's `triggers_changed`. */
#pragma once

#include "queue/batch.h"

/* Stored. How its owner came to be allowed to submit, if not as a member of SubmitGroup=. */
enum {
    TRIGGER_BY_POLKIT = 1 << 0,
    TRIGGER_BY_PASSWORD = 1 << 1,
    TRIGGER_FROM_FILE = 1 << 2, /* an installed job declares it */
};

#define HISTORY_MAX 100

typedef struct {
    int64_t id;
    char *name, *type, *job; /* the job is "" if it has none */
    uid_t owner;
    bool enabled;
    unsigned flags;
    Usec created, last_fired;
    Usec cursor;       /* of a schedule: all slots up to here are dealt with */
    int64_t entries;   /* in its history, ever */
    GString *settings; /* checked "NAME=VALUE" */
    GString *options;  /* checked submit options */
    GString *params;   /* "param=NAME=VALUE", as they were given */
} Trigger;

Trigger *trigger_new(uid_t owner);
/* Sets its id. */
int trigger_add(Queue *queue, Trigger *trigger, Fault *fault);
/* NULL if there is none. */
Trigger *trigger_load(Queue *queue, int64_t id);
void trigger_free(Trigger *trigger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trigger, trigger_free)
/* Gives it the job, settings, options and parameters of another, and a new time of creation. */
void trigger_redefine(Queue *queue, Trigger *trigger, const Trigger *other, const char *by);
void trigger_set_enabled(Queue *queue, Trigger *trigger, bool enabled);
void trigger_set_cursor(Queue *queue, Trigger *trigger, Usec cursor);
void trigger_remove(Queue *queue, const Trigger *trigger);

/* `batch` is 0 for an entry that says why there is none. */
void trigger_note(Queue *queue, Trigger *trigger, int64_t batch, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Applies a message's "put" fields, each followed by a "to" unless it removes the key. */
int trigger_save_state(Queue *queue, const Trigger *trigger, Record changes, Fault *fault);

/* A notice tells a trigger that a batch has reached a status. It is kept until the trigger has acted on it.
 */
void notice_add(Queue *queue, int64_t trigger, const Batch *batch, const char *text);
void notice_drop(Queue *queue, int64_t trigger, int64_t notice);

/* A batch, read from the store for as long as one change takes. batch_move() is the only place where a
 * status changes, and what follows from a final one follows there. */
#pragma once

#include "queue/counts.h"

/* What a batch that has not started is waiting for. Only the ready ones are looked at when a slot is free,
 * so a backlog of others costs nothing. The numbers are stored, and named in SQL. */
typedef enum {
    GATE_NONE,
    GATE_READY,
    GATE_LOCK,
    GATE_TIME,
    GATE_DEPENDENCY,
    GATE_AFTER_SUBMIT,
    GATE_STARTING, /* it has a slot and a worker */
    GATE_EXPIRY,   /* of an approval that it awaits */
} Gate;

/* Stored. */
enum {
    BATCH_NO_RESTART = 1 << 0,
    BATCH_NO_ABORT = 1 << 1,
    BATCH_REPEATABLE = 1 << 2,
    BATCH_OWES_AFTER_SUBMIT = 1 << 3,
    BATCH_HAS_DEPENDENCIES = 1 << 4,
    BATCH_ABORTING = 1 << 5,
    BATCH_AUTHENTICATED = 1 << 6, /* allowed by a password, which cannot be asked for again at its start */
    BATCH_HAS_STEPS = 1 << 7,
    BATCH_UNWINDING = 1 << 8, /* aborted while it was not running: it runs once more, for its finally */
};

typedef struct {
    Usec started, ended, cpu;
    int64_t memory, lines;
    int exit_code; /* -1 for none */
    int signal, progress;
} Measures;

typedef struct {
    int64_t id, token, context, trigger;
    char *job, *lock, *unique_key, *reason;
    uid_t owner, user;
    Status status;
    Gate gate;
    int priority, slots;
    unsigned flags;
    Usec submitted, not_before;
    int64_t attempt, failures, cut_offs;
    int64_t round; /* the attempt after which it was last restarted or retried */
    int64_t worker;
    Measures last;
    GString *request; /* its checked options, and "param=NAME=VALUE" fields */
    GString *outputs; /* "output=NAME=VALUE" fields */
} Batch;

static inline bool batch_is_repeatable(const Batch *batch) {
    return (batch->flags & (BATCH_REPEATABLE | BATCH_NO_RESTART)) == BATCH_REPEATABLE;
}

/* NULL if there is none. */
Batch *batch_load(Queue *queue, int64_t id);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
/* A Status, or -ENOENT. */
int batch_status(Queue *queue, int64_t id);

/* Writes the fields that can change, the status apart. */
void batch_save(Queue *queue, const Batch *batch);
/* Saves it under another status. A waiting or held batch gets the gate that is due. */
void batch_move(Queue *queue, Batch *batch, Status status);
/* Gives it a final status now. */
void batch_end(Queue *queue, Batch *batch, Status status, const char *format, ...) G_GNUC_PRINTF(4, 5);
void batch_set_reason(Batch *batch, const char *format, ...) G_GNUC_PRINTF(2, 3);
Gate batch_due_gate(Queue *queue, const Batch *batch, Usec now);

/* Files the current attempt under the past ones, and clears it. */
void batch_archive_attempt(Queue *queue, Batch *batch, Status outcome);
void batch_note_action(Queue *queue, const Batch *batch, uid_t uid, const char *action);
void batch_delete(Queue *queue, const Batch *batch);

/* Its directory and environment. */
void batch_append_context(Queue *queue, const Batch *batch, GString *out);
/* The command line, or the parameters, for a table. */
char *request_summary(Record request);

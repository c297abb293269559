/* One batch on one worker, from its slot to the end of its last process.
 *
 * Messages only leave notes on the run. run_advance() turns them into changes of the store, and can do so
 * again if the commit fails: the notes are kept until one succeeds. */
#pragma once

#include "daemon/permit.h"
#include "queue/batch.h"

typedef enum {
    RUN_UNSTORED,  /* only as `stored_phase` */
    RUN_PREPARING, /* waiting for the worker, the permit or the catalog */
    RUN_SENT,
    RUN_FINISHING, /* the result is recorded, and a process is still there */
    RUN_OVER,
} RunPhase;

typedef struct {
    Daemon *daemon;
    int64_t batch, attempt, worker_id;
    uid_t owner;
    int slots;      /* 0 for after_submit */
    Worker *worker; /* NULL once it is given back, or has ended */
    RunPhase phase, stored_phase;
    Permit permit;
    Usec sent_at;

    bool due; /* there is news */
    bool ready, idle, spent, never_began;
    GString *result, *ask;
    size_t stored_bytes;
    Usec extended_until, extended_first; /* monotonic: see SAY_EXTEND */
    char *launch_failure, *place;
    bool remote, place_is_new;
    int64_t lines;
    int percent;
} Run;

/* Borrows a worker for the batch, and starts it if that can be done at once. */
int run_new(Daemon *daemon, Batch *batch, bool after_submit, Run **run, Fault *fault);
/* For a batch that an earlier daemon gave to a worker. */
Run *run_adopt(Daemon *daemon, const Batch *batch);
void run_free(Run *run);
void run_advance(Run *run);

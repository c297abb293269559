/* What the parts of the engine share. */
#pragma once

#include "common/status.h"
#include "flow/flow.h"
#include "flow/formula.h"

/* From the mildest: where several steps have ended, the last of these counts. */
typedef enum {
    END_OK,
    END_WARNED,
    END_PARKED,
    END_EXITED,
    END_FAILED,
    END_STOPPED,
} End;

typedef struct {
    End end;
    Status status; /* of a failure, or of an exit */
    char code[72], step[160], message[768];
} Outcome;

typedef struct {
    const FlowHost *host;
    const GArray *offers;
    Record order;
    Ledger *ledger;
    int64_t round;      /* it rises with each restart; a failure is replayed only within its round */
    GString *approvals; /* "approval" fields, each with fields of its own */
    Usec extended_until;
    GQueue residents; /* the processes of pipelines, between their runs */
} Flow;

/* One run of a job: the batch's own, or one that a step calls. */
typedef struct {
    const Job *job;
    Record params;
    const char *key, *scope; /* the scope is NULL for the batch's own job */
    int depth;
    bool exiting;
    Outcome exit;
} Invocation;

/* A step, or one turn of a loop, while it runs. What is not said to be its own is inherited. */
struct Frame {
    const Frame *outer;
    Flow *flow;
    Invocation *invocation;
    const Step *step;
    const char *key, *turns; /* "[2][0]", for labels */
    int depth;
    bool is_turn;    /* its own */
    bool resumed;    /* its own: it had begun in an earlier attempt, and had not ended */
    bool had_failed; /* its own: it is run again after a failure or an abort */
    const char *item;
    int64_t index;
    const char *directory;
    Record env;
    bool repeatable, retrying;
    Usec deadline;               /* monotonic, or 0 */
    Usec shield, shielded_since; /* in a finally or a rollback, how long it may go on after an abort */
    const Outcome *error;
    GHashTable *state_read; /* while set-state works out its values */
};

Outcome outcome_fail(const Frame *frame, Status status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* A failure to work out a value, or to store the steps. */
Outcome outcome_from_fault(const Frame *frame, const Fault *fault);
void outcome_merge(Outcome *worst, const Outcome *other);
/* Whether a list names its code or its status. */
bool outcome_has_code(const Outcome *outcome, const Node *codes);

Status outcome_status(const Outcome *outcome);
/* Adds the end of a rollback to the failure that led to it. Gives whether the step is undone. */
bool outcome_merge_undo(const Frame *frame, Outcome *outcome, const Outcome *undone);

static inline bool outcome_calls_for_undo(const Outcome *outcome) {
    return outcome->end == END_FAILED || (outcome->end == END_STOPPED && outcome->status == STATUS_ABORTED);
}

static inline bool outcome_goes_on(const Outcome *outcome) {
    return outcome->end <= END_WARNED;
}

/* Of a spread step that was cut off, and is safe to run again. */
#define CODE_NODE_LOST "node-lost"

/* step.c */
char *step_key(const char *outer, const Step *step);
char *turn_key(const char *loop, int64_t index);
Outcome step_run(const Frame *outer, const Step *step);
/* For a finally or a rollback, which an abort, an exit or a timeout does not keep from running. */
Frame frame_shield(const Frame *outer, const Outcome *error);
void step_announce(const Frame *outer, const Step *step);
void step_skip(const Frame *outer, const Step *step);
/* Notes a step's end in the ledger. */
void step_record(const Frame *frame, const Outcome *outcome);

/* For a step of the job itself: this much of it is done. */
void frame_progress(const Frame *frame, double fraction);

/* waiting.c */
void flow_enter(void);
void flow_leave(void);
/* Whether nothing new may start here, and if so why. */
bool frame_is_halted(Frame *frame, Outcome *outcome);
void frame_sleep(Frame *frame, Usec span);
/* Calls `work` in so many threads, this one included. */
void crew_run(unsigned size, void (*work)(void *data), void *data);
void crew_wait(GCond *news);

/* values.c. A key that is not there gives 0 and leaves the value as it is. */
int value_text(const Frame *frame, const Node *node, const char *escape, GString *out, Fault *fault);
int value_number(const Frame *frame, const Node *map, const Key *keys, const char *name, int64_t *number,
                 Fault *fault);
/* 1 if true. Null is not. */
int value_test(const Frame *frame, const Node *node, Fault *fault);
/* Adds "key=NAME=VALUE" for each entry of a map, and each item of its lists, but not for nulls. */
int value_pairs(const Frame *frame, const Node *map, const char *key, GString *out, Fault *fault);
/* Gives the frame a directory and an environment of its own, which `storage` then holds. */
int frame_settle_in(Frame *frame, const Node *map, GString *storage, Fault *fault);

/* containers.c and loops.c */
Outcome run_sequence(Frame *frame);
Outcome run_parallel(Frame *frame);
Outcome run_choose(Frame *frame);
Outcome run_try(Frame *frame);
Outcome run_for_each(Frame *frame);
Outcome run_loop(Frame *frame);
/* tasks.c */
Outcome run_process(Frame *frame);
/* A task, or a plugin's job. With no offer, the step's command. */
Outcome run_plugin(Frame *frame, const Descriptor *offer);
Outcome run_approve(Frame *frame);
Outcome run_exit(Frame *frame);
Outcome run_set_state(Frame *frame);
/* Keeps `outputs` ("output" fields) as the step's, checked against those that it declares. */
int step_keep_outputs(const Frame *frame, Record outputs, Fault *fault);
/* A "start" with the frame's directory and variables. */
GString *order_new(const Frame *frame, const char *call);
/* Stores the step's start, and runs the order. `safe` says that it may go on unasked after a cut-off. */
Outcome order_perform(Frame *frame, const GString *order, bool safe, bool cleans, Process **kept);
/* pipelines.c */
Outcome run_pipeline(Frame *frame);
/* At the end of any step, for the pipelines within it. */
void pipelines_settle(Frame *frame, const Outcome *outcome);
/* Takes the counts and the progress from a pipeline's "ask". */
void pipeline_note(Frame *frame, Record ask);
/* flow.c */
Outcome run_job(Frame *frame);

/* Runs a job's tree of steps, and goes on from wherever an earlier attempt stopped.
 *
 * Every attempt walks the tree from its root, and passes over what the ledger shows as done. A step's start
 * is stored before its process begins, together with the end of the step before it.
 *
 * Steps that run side by side are threads, but only one thread runs at a time: a lock is let go only while
 * waiting. So nothing else needs locking, and a fork sees no half-made change. */
#pragma once

#include "common/stop.h"
#include "flow/job.h"
#include "flow/ledger.h"

#include <poll.h>

typedef struct Frame Frame;
typedef struct Process Process;

typedef struct {
    Asker *ask;
    /* Runs a "start" message to its end, asking frame_must_stop() as it waits, and gives its "result".
     * With `kept`, it goes to that process if there is one; and a process that stays is left there. */
    GString *(*perform)(Record order, const char *step, Frame *frame, Process **kept);
    /* The steps of a plugin's job. `params` is "param" fields. */
    Node *(*build)(const Descriptor *job, Record params, Fault *fault);
    void (*log)(const char *step, TrancheLevel level, const char *text);
    void (*progress)(int percent);
    /* After an abort: the work needs this much longer. */
    void (*extend)(Usec span);
} FlowHost;

/* `order` is the batch's "start", and `params` its checked "NAME=VALUE" fields. Appends to a "result". */
void flow_run(const FlowHost *host, const Job *job, const GArray *offers, Record order, Record params,
              GString *result);

/* For a signal handler. */
void flow_request_stop(Stop stop);

/* The rest is for perform(). Whether its work must end now. */
Stop frame_must_stop(Frame *frame);
/* Waits for the descriptors, a deadline of its own (0 for none) or news of a stop. `fds` has room for one
 * more. */
void frame_wait(Frame *frame, struct pollfd *fds, unsigned count, Usec deadline);
/* Whether its work goes to a node of its own. */
bool frame_spreads(const Frame *frame);
/* Answers an "ask" from a step's plugin. */
Record frame_answer(Frame *frame, Record ask);

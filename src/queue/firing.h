/* A trigger submits its batch. The batch, the history and the trigger's own state change together or not
 * at all. */
#pragma once

#include "common/builtin.h"
#include "queue/trigger.h"

typedef struct {
    const Descriptor *type, *job;
    const Arguments *values; /* what the trigger passes */
    Record extra;            /* more fields for the batch's request */
    Record state;            /* as for trigger_save_state() */
    const char *by;          /* who fired it by hand, if anyone */
    bool keep_failure;       /* a value that the job refuses gives a failed batch, and no error */
} Firing;

/* Whether a trigger that is about to be added could fire. */
int firing_check(Queue *queue, const Trigger *trigger, const Descriptor *type, const Descriptor *job,
                 Fault *fault);
int firing_submit(Queue *queue, Trigger *trigger, const Firing *firing, int64_t *batch, Fault *fault);

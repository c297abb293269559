/* What people do to a batch. Each act is noted with who did it and when. */
#pragma once

#include "queue/batch.h"

typedef struct {
    uid_t uid;
    const char *name;
    bool authenticated; /* see BATCH_AUTHENTICATED */
} Actor;

typedef int Control(Queue *queue, Batch *batch, const Actor *actor, Fault *fault);

/* A running batch is only marked; it is aborted when its processes are gone. */
Control control_abort;
Control control_restart;
Control control_hold;
Control control_release;
Control control_remove;

typedef struct {
    bool fresh;    /* forget what its steps have done */
    Record params; /* all of its "param" fields, checked; empty to keep them */
} Restart;

int control_restart_with(Queue *queue, Batch *batch, const Actor *actor, const Restart *restart,
                         Fault *fault);
int control_set_priority(Queue *queue, Batch *batch, const Actor *actor, int priority, Fault *fault);

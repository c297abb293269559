/* The steps of a batch, and the state that all runs of a job share. The queue keeps them for the worker, and
 * reads only their statuses and traits. See common/steps.h. */
#pragma once

#include "common/steps.h"
#include "queue/batch.h"

/* Answers a save, a load, a get or a list. For a service, the batch has only its user and its job. */
void steps_answer(Queue *queue, const Batch *batch, Record ask, GString *reply);
/* Whether a step that has begun and not ended has this trait. */
bool steps_open_with(Queue *queue, const Batch *batch, unsigned trait);
/* Gives the steps that were running the status of an attempt that has ended. */
void steps_close(Queue *queue, const Batch *batch, Status status);
bool steps_any_approved(Queue *queue, const Batch *batch);
void steps_forget(Queue *queue, const Batch *batch);

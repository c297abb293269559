/* A batch from the moment that it gets a slot: its start, and what its result leads to. */
#pragma once

#include "queue/batch.h"

/* It has a slot, its lock and a worker, and is still waiting. The caller saves it or goes on to start it. */
void outcome_reserve(Queue *queue, Batch *batch, int64_t worker);
/* Its next attempt is about to be sent to the worker. */
void outcome_open_attempt(Batch *batch);
void outcome_start(Queue *queue, Batch *batch);
/* The worker never began that attempt, so the batch goes back to its place. */
void outcome_undo_start(Queue *queue, Batch *batch);
/* Its worker ended before it could be given the batch. */
void outcome_launch_failed(Queue *queue, Batch *batch, const char *cause);
/* Takes a worker's "result". A result of "interrupted" means that the work was cut off. */
void outcome_record(Queue *queue, Batch *batch, Record result);
void outcome_record_after_submit(Queue *queue, Batch *batch, Record result);

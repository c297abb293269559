/* The slots: which batches are on workers, and which get there next. */
#pragma once

#include "daemon/run.h"

/* Adopts the work that the store says is under way. */
Runs *runs_new(Daemon *daemon);
void runs_free(Runs *runs);

/* The two halves of a turn before its commit: take in what has happened, then fill the free slots. */
void runs_advance(Runs *runs);
void runs_dispatch(Runs *runs);
/* Between a commit's write and its sync: sends the starts that have a head start. */
StoreWritten runs_written;
/* Gives whether a run has ended. */
bool runs_committed(Runs *runs);
void runs_rolled_back(Runs *runs);

int runs_slots_used(const Runs *runs);
const Run *runs_find(const Runs *runs, int64_t batch);
/* Why a batch waits, or why it failed. */
char *runs_explain(Runs *runs, const Batch *batch);
/* What keeps any batch from starting, or NULL. */
char *runs_obstacle(Runs *runs);

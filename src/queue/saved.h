/* The repository: each owner's job definitions, with their versions. */
#pragma once

#include "queue/queue.h"

/* `pinned` has the fields "definition" and "declared", as a batch of a job file keeps them. It gives the new
 * version, or the last if nothing has changed. The owner's triggers for the job follow it. */
int64_t saved_add(Queue *queue, uid_t owner, const char *name, Record pinned, const char *comment,
                  Fault *fault);
/* The options with which a version is submitted, or NULL. The version 0 is the last. */
GString *saved_load(Queue *queue, uid_t owner, const char *name, int64_t version);
int saved_remove(Queue *queue, uid_t owner, const char *name, Fault *fault);
int saved_refuse_unknown(const char *name, Fault *fault);

/* If `job` is one that the owner has saved, adds it to the checked options and gives the name of its batches.
 * Otherwise it gives a copy of `job`. */
char *saved_resolve(Queue *queue, uid_t owner, const char *job, GString *options);

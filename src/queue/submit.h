/* Accepts batches. A submission holds any number of them, and is kept whole or not at all. */
#pragma once

#include "common/builtin.h"
#include "queue/batch.h"

typedef struct Submission Submission;

typedef struct {
    const Descriptor *job;
    const Arguments *params;
    Record options;            /* checked; they override the submission's common ones */
    const char *item;          /* if set, it replaces "{}" */
    const char *item_variable; /* and is also this parameter, if the job takes it */
    const Arguments *offered;  /* more such parameters */
    int64_t trigger;
    bool from_job_file; /* so its options are the administrator's */
} Request;

/* `common` is checked options, and must outlast the submission. `flags` are BATCH_ flags for all. */
Submission *submission_begin(Queue *queue, uid_t owner, unsigned flags, Record common);
/* Gives the id of the new batch, or of the one that already has its unique key. */
int submission_add(Submission *submission, const Request *request, int64_t *id, Fault *fault);
/* Keeps it. Gives the number of new batches, whose ids run up from `first`. */
int64_t submission_keep(Submission *submission, int64_t *first, Fault *fault);
/* Undoes it, unless it was kept. */
void submission_free(Submission *submission);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Submission, submission_free)

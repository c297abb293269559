/* What `tranchectl run` keeps in place of a queue's store: the steps, the job's state and a few facts. With a
 * folder it is also a log there, to which each change is appended and synced. */
#pragma once

#include "common/fault.h"
#include "common/steps.h"

typedef struct Notebook Notebook;

/* `folder` may be NULL. */
int notebook_open(const char *folder, Notebook **notebook, Fault *fault);
void notebook_close(Notebook *notebook);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notebook, notebook_close)

/* Answers a save, a load or a get. */
void notebook_answer(Notebook *notebook, Record ask, GString *reply);
/* The fields of a step, or of anything else that was saved as one. */
Record notebook_get(const Notebook *notebook, const char *key);
int notebook_save(Notebook *notebook, Record changes, Fault *fault);

/* What needs a job file or a plugin to be read is left to a tranche-worker on this terminal. */
#pragma once

#include "common/protocol.h"
#include "ctl/ctl.h"

bool is_job_file(const char *word);
/* A question about a job, by its name or its file. */
int local_question(Ctl *ctl, const char *call, const char *job, GString **question);
/* Gives the answer. A job file's problems are printed, and are an error unless `problems` is set to their
 * number. */
int local_ask(Ctl *ctl, const GString *question, GString **answer, unsigned *problems);

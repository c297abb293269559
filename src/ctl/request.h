/* What "submit", "trigger add" and "run" have in common: the job, its parameters and its surroundings. */
#pragma once

#include "ctl/ctl.h"

#define PARAMS_FLAG                                                                                          \
    { "params", TRANCHE_PATH, .description = "Read KEY=VALUE lines from this file" }

/* From the words at `first`: JOB [KEY=VALUE...], or [KEY=VALUE...] before a command. The command line wins
 * over --params. */
int request_read(Ctl *ctl, unsigned first, const char **job, Arguments *params);
/* Adds to the passed options: for a command its argv, directory, mask and environment; for a job, where
 * relative paths start; for a job file both, and the file itself, whose batches' name `job` then is. */
int request_add_surroundings(Ctl *ctl, const char **job);

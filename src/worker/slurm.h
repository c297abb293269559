/* Slurm's commands. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

/* Keeps an environment for them, without what would tie them to another Slurm job. */
void slurm_prepare(char **environment);
/* Asks for a node that runs "tranche-worker node", with `channel` as its stdin and stdout. Gives srun's pid.
 */
pid_t slurm_start(Record order, int channel, int *messages, Fault *fault);
/* Why a job has not started, or NULL. */
char *slurm_reason(const char *job);
/* It does not wait. */
void slurm_cancel(const char *job);

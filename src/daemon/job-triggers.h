/* Keeps the triggers that installed job files declare in step with those files. */
#pragma once

#include "daemon/daemon.h"

/* Once every file is described. A trigger that stays keeps its state, its history and whether it is enabled.
 */
void job_triggers_sync(Daemon *daemon);

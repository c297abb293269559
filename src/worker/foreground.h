/* `tranchectl run`: a job on the terminal, with no queue. This process plays the daemon's part. */
#pragma once

#include "common/base.h"

/* stdin is a spool that holds the request, and gets the result. Gives the exit status. */
int foreground_run(int signal_fd);

/* A worker under a queue. It does what the daemon sends, one piece at a time, and holds each result until
 * the daemon has stored it. While the daemon is away the work goes on, and the result goes to the spool. */
#pragma once

#include "common/base.h"

/* The spool is stdin. Gives the exit status. */
int serve(const char *socket_path, const char *name, int signal_fd);

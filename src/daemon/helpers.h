/* Bulk reading, done by child processes so that it never holds up the queue: logs and backups. */
#pragma once

#include "daemon/call.h"

Helpers *helpers_new(Daemon *daemon);
void helpers_free(Helpers *helpers);
/* Lets the followers of batches that are over come to an end. */
void helpers_batches_ended(Helpers *helpers);

/* Starts a child that writes the last lines of a batch's log to `fd`, as plain text. */
int helpers_read_tail(Helpers *helpers, const Batch *batch, int fd, sd_event_source **child,
                      sd_event_child_handler_t on_exit, void *data);

Handler method_open_log;
Handler method_backup;

/* Bulk reading, done by child processes so that it never holds up the queue: logs and backups. */
#pragma once

#include "daemon/call.h"

Helpers *helpers_new(Daemon *daemon);
void helpers_free(Helpers *helpers);
/* Lets the followers of batches that are over come to an end. */
void helpers_batches_ended(Helpers *helpers);

Handler method_open_log;
Handler method_backup;

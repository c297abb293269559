/* Turns what is known about an attempt's end into its status and reason. */
#pragma once

#include "common/record.h"
#include "common/status.h"
#include "common/stop.h"

typedef struct {
    Record order;
    const char *failure; /* why it could not start, or why its outputs are wrong */
    bool superseded;     /* that failure is no error: another batch does the work */
    Record said;         /* the plugin's own result, if it gave one */
    bool exited;
    int wait_status;
    Stop stop;
    const char *cut_off_by;
    Usec timeout;
} Evidence;

/* Appends status, reason, exit-code and signal to a result. */
Status verdict_write(GString *result, const Evidence *evidence);

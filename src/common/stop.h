#pragma once

/* Why work is ended from outside, if it is. */
typedef enum {
    STOP_NONE,
    STOP_ABORT,
    STOP_TIMEOUT,
    STOP_CUT_OFF,
} Stop;

/* The fixed limits, as docs/limits.md states them. */
#pragma once

#include "common/base.h"

#define NAME_BYTES_MAX 64           /* of a job, parameter, output or trigger */
#define KEY_BYTES_MAX 1024          /* of a lock or a unique key */
#define VALUE_BYTES_MAX (127 * KIB) /* with its name, it must fit execve's 128 KiB */
#define REQUEST_BYTES_MAX (1 * MIB) /* one batch: arguments, parameters and options */
#define CALL_BATCHES_MAX 1000000    /* in one call */
#define CALL_BYTES_MAX (24 * MIB)   /* as sent; the system bus drops a client at 32 MiB */
#define CALL_STORED_MAX (512 * MIB) /* as stored, once {} is filled in */
#define DEPENDENCIES_MAX 10000
#define OUTPUT_BYTES_MAX (64 * KIB) /* all outputs of a batch */
#define REASON_BYTES_MAX (2 * KIB)
#define LOG_LINE_BYTES_MAX (48 * KIB)    /* a longer line is logged in parts */
#define STATE_BYTES_MAX (512 * MIB)      /* saved by one trigger */
#define STATE_ENTRY_BYTES_MAX (64 * KIB) /* one key with its value */
#define BACKFILL_MAX 10000               /* slots in one call */
#define DEFINITION_BYTES_MAX (512 * KIB) /* of a job file */
#define DEFINITION_NODES_MAX 300000
#define DEFINITION_DEPTH_MAX 64
#define STEPS_MAX 20000                 /* in a job's definition */
#define TURNS_MAX 2000000               /* of one loop */
#define BRANCHES_MAX 128                /* running side by side in one container */
#define ATTEMPT_STORED_MAX (2048 * MIB) /* of steps and state, written by one attempt */
#define SLOTS_MAX 1024
#define PRIORITY_MAX 1000
#define PARAMS_MAX 256 /* declared by one job */

#define DESCRIBE_TIMEOUT (5 * SECOND) /* to load a plugin and list its contents */
#define HOOK_TIMEOUT MINUTE           /* for after_submit, and for finish */

/* Copies and moves files so that the destination never shows a part of one, and is synced before the source
 * is given up. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <tranche/plugin.h>

typedef enum {
    EXISTING_KEEP_BOTH, /* the new one becomes NAME.1.EXT, and so on */
    EXISTING_REPLACE,
    EXISTING_FAIL,
} Existing;

typedef struct {
    TrancheContext *context; /* for progress, and to learn of a stop */
    const char *source, *folder, *name;
    Existing existing;
    bool move;
    bool resumed; /* an earlier try may have got as far as placing the copy */
} Transfer;

/* Creates the folder if need be. Gives the new path, or NULL with errno set. */
char *transfer_run(const Transfer *transfer);

/* Text files that people write: lists of items and KEY=VALUE files. A BOM, any line end and blank lines
 * make no difference. */
#pragma once

#include "common/params.h"

typedef struct {
    const char *name; /* for errors */
    GString *bytes;
    size_t at;
    unsigned number; /* of the line last given */
    bool nul_separated;
} Lines;

/* "-" is stdin. */
int lines_open(Lines *lines, const char *path, size_t size_max, bool nul_separated, Fault *fault);
void lines_close(Lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_close)
/* The next line that is not blank, or NULL. */
char *lines_next(Lines *lines);
/* The remaining lines as KEY=VALUE, with # comments, an optional "export" and optional quotes. */
int lines_read_assignments(Lines *lines, Arguments *arguments, Fault *fault);

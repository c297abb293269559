/* The named outputs of a batch or a step, as "output=NAME=VALUE" fields. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

int outputs_set(GString *outputs, const char *name, const char *value, Fault *fault);

/* A command's $TRANCHE_OUTPUT. It is opened through /proc, so the command inherits no descriptor. */
typedef struct {
    int fd;
    char path[48];
} OutputsFile;

#define OUTPUTS_FILE_CLOSED                                                                                  \
    { .fd = -1 }

/* Gives its path. One that was left empty is used again. */
const char *outputs_file_open(OutputsFile *file);
/* Takes its KEY=VALUE lines; KEY+=VALUE adds a line to a value. */
int outputs_file_read(OutputsFile *file, GString *outputs, Fault *fault);

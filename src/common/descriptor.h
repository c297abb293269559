/* What a plugin file offers, as plain data. A worker loads the file and writes this as a record; the
 * daemon reads it back, and trusts none of it. */
#pragma once

#include "common/params.h"

/* Beside the TRANCHE_JOB_ flags: which optional calls the job has. */
#define JOB_HAS_AFTER_SUBMIT (1U << 16)
#define JOB_HAS_INIT (1U << 17)

typedef enum {
    KIND_JOB,
    KIND_TRIGGER,
    KIND_COUNT,
} Kind;

typedef struct {
    Kind kind;
    const char *name, *version, *description;
    uint32_t flags;
    const TrancheParam *params; /* NULL for the job "command", which takes any */
    const char *plugin;         /* the file; NULL if it is built in */
    const char *passes;         /* of a trigger */
} Descriptor;

extern const Descriptor command_job;

const char *kind_name(Kind kind);

/* `param_size` is the plugin's own sizeof(TrancheParam). */
void descriptor_write(GString *out, const Descriptor *descriptor, size_t param_size);
/* An array of Descriptor that points into `record` and `plugin`. */
int descriptors_read(Record record, const char *plugin, GArray **descriptors, Fault *fault);

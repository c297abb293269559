/* What a plugin file offers, as plain data. A worker loads the file and writes this as a record; the
 * daemon reads it back, and trusts none of it. */
#pragma once

#include "common/params.h"

/* Beside the TRANCHE_JOB_ flags: which optional calls the job has. */
#define JOB_HAS_AFTER_SUBMIT (1U << 16)
#define JOB_HAS_INIT (1U << 17)
#define JOB_HAS_STEPS (1U << 18)
#define TASK_HAS_ROLLBACK (1U << 19)

typedef enum {
    KIND_JOB,
    KIND_TRIGGER,
    KIND_TASK,
    KIND_STAGE,
    KIND_SERVICE,
    KIND_METHOD, /* named SERVICE.METHOD, with its role as its flags and its results in `passes` */
    KIND_COUNT,
} Kind;

typedef struct {
    Kind kind;
    const char *name, *version, *description;
    uint32_t flags;
    const TrancheParam *params; /* NULL for the job "command", which takes any */
    const char *plugin;         /* the file; NULL if it is built in, or a job file */
    const char
        *passes; /* a trigger's values, as "A|B"; a task's outputs or a stage's ports, as "A:KIND|B:KIND" */

    /* Of a job file. */
    const char *user; /* whom it runs as, or NULL */
    uid_t uid;
    Record fields; /* all of its record, which also has "option", "outline" and "trigger" fields */
    Record pinned; /* what its batches keep of it */
} Descriptor;

const char *kind_name(Kind kind);

/* `param_size` is the plugin's own sizeof(TrancheParam). */
void descriptor_write(GString *out, const Descriptor *descriptor, size_t param_size);
const Descriptor *descriptors_find(const GArray *descriptors, Kind kind, const char *name);
/* An array of Descriptor that points into `record` and `plugin`. With no `plugin`, each names its own. */
int descriptors_read(Record record, const char *plugin, GArray **descriptors, Fault *fault);

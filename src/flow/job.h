/* A checked job: its parameters and its tree of steps. Each step keeps the part of the definition that it
 * came from, in which every expression is compiled and every constant has its canonical spelling. */
#pragma once

#include "expr/expr.h"
#include "flow/grammar.h"
#include "rows/rows.h"

typedef struct Step Step;
struct Step {
    StepKind kind;
    char *name;       /* given, or made up */
    const char *role; /* of a sequence that its parent stands for: "try", "catch", "when", "rollback", ... */
    Node *node;       /* the step's map, or for such a sequence the map that has its "when" or "on" */
    Node *own;        /* the value of the key that gives its kind */
    const Descriptor *task;
    Step *parent, *rollback;
    unsigned index; /* within its parent */
    GPtrArray *children;
    GPtrArray *needs;  /* siblings */
    GPtrArray *stages; /* of a pipeline: StageEntry */
    Node *bound;       /* the job's values that its expressions or its SQL read */
};

typedef struct {
    Node *definition;
    GArray *params; /* TrancheParam, ending in a NULL name */
    GPtrArray *texts;
    Step *root;
    GHashTable *named;
    GString *options;  /* checked submit options */
    GString *triggers; /* as descriptor.h has them */
    char *source;
} Job;

typedef struct {
    const GArray *offers;       /* Descriptor: the step types, trigger types and jobs that there are */
    bool installed;             /* it may have "user" and "triggers" */
    const TrancheParam *params; /* of a plugin's job, which declares them itself */
    const char *name;           /* if it has one that a step could call */
    const RowsHost *rows;       /* to check the columns of pipelines, which loads their plugins */
    Record given;               /* for that: "NAME=VALUE", not checked */
} JobSetting;

/* Takes the definition. NULL if there is any problem. */
Job *job_compile(Node *definition, const JobSetting *setting, Problems *problems);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* "NAME=VALUE" for each parameter that is given rightly or has a default. */
GString *job_known_params(const Job *job, Record given);

static inline const TrancheParam *job_params(const Job *job) {
    return (const TrancheParam *)(void *)job->params->data;
}

static inline bool step_is_loop(const Step *step) {
    return step->kind == STEP_FOR_EACH || step->kind == STEP_WHILE || step->kind == STEP_UNTIL;
}

static inline bool step_flag(const Step *step, const char *key) {
    return !step->role && streq(node_text(step->node, key), "true");
}

/* "run", "parallel", a task's type and so on. */
const char *step_kind_name(const Step *step);

/* The job as a descriptor, with its options, its triggers and the outline of its steps. */
void job_describe(const Job *job, const char *name, GString *out);
void job_write_outline(const Job *job, GString *out);
void job_write_graph(const Job *job, const char *name, GString *out);

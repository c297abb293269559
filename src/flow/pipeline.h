/* The stages of a pipeline step as its job has them, and the plan that the engine for rows is given. */
#pragma once

#include "flow/formula.h"
#include "rows/rows.h"

typedef struct StageEntry StageEntry;

typedef struct {
    char *input, *port;
    StageEntry *from;
} Wire;

struct StageEntry {
    Node *node, *own;       /* its map, and the settings under its type */
    const Descriptor *type; /* NULL if it is unknown */
    char *name;
    unsigned number; /* in the plan */
    StageEntry *viewport;
    GStrv inputs, outputs; /* the names of its ports, without that for errors */
    GArray *wires;
    Node *placeholders; /* the values of its SQL */
    bool broken;        /* something is wrong with it, so it cannot be described */
    GString *columns;   /* what a check has found: "column" fields, and perhaps "open" */
};

const Descriptor *viewport_type(void);
void stage_entry_free(StageEntry *stage);
/* Of the flags of its stages. */
bool pipeline_all_have(const Step *step, uint32_t flag);
bool pipeline_any_has(const Step *step, uint32_t flag);

#define PIPELINE_OUTPUTS "read:integer|written:integer|rejected:integer|filtered:integer"

/* As formula_evaluate(); or VALUE_UNKNOWN. */
typedef int ValueSource(void *data, const Node *node, const char *escape, GString *out, Fault *fault);
#define VALUE_UNKNOWN 2

/* plan.c. The step's own fields are added to `head`, and its stages to `body`. */
int plan_write(const Job *job, const Step *step, ValueSource *value, void *data, GString *head, GString *body,
               Fault *fault);
/* "chunk" or "skip-limit", as fields of a plan. */
int plan_put_limit(const char *key, const char *text, GString *out, Fault *fault);

/* inspect.c. `given` has "NAME=VALUE" for the parameters that are known. */
void pipelines_check_columns(const Job *job, const RowsHost *host, Record given, Problems *problems);
/* `wanted` is NULL, STAGE or STAGE.PORT, and `within` NULL or a step's name. */
int pipeline_preview(const Job *job, const RowsHost *host, Record given, const char *within,
                     const char *wanted, unsigned rows, Problems *problems, GString *out, Fault *fault);

/* A value in a job: text with ${...} in it, or a bare expression. Its names are resolved when it is compiled,
 * and what it gives is never read again as anything but a value. */
#pragma once

#include "flow/job.h"

typedef enum {
    FROM_PARAM,
    FROM_STEP,
    FROM_STATE,
    FROM_ITEM,
    FROM_INDEX,
    FROM_ERROR,
    FROM_BATCH,
} Source;

typedef struct {
    Source source;
    const Step *step;
    char *field;
    Binding binding;
} Reference;

typedef struct Formula Formula;

/* Where a formula stands. */
typedef struct {
    const Job *job;
    const Step *step;
    bool after_children; /* it is worked out once the step's own steps have run */
} Place;

int formula_compile(const Node *node, Shape shape, const Place *place, Formula **formula, Fault *fault);
void formula_free(Formula *formula);
/* The text, if there is nothing to fill in. */
const char *formula_constant(const Formula *formula);

/* Whether it is one expression, with no text around it. */
bool formula_is_alone(const Formula *formula);
/* The type of a bare expression. */
Binding formula_binding(const Formula *formula);

/* Its name, or "" if the value has none of its own. */
const char *formula_type_name(const Formula *formula);

/* Gives the text of a value, or NULL for null. */
typedef const char *FormulaReader(void *data, const Reference *reference);
/* Gives 1 with a value in `out`, or 0 for null. `escape` is characters to put a backslash before in what is
 * filled in; it may be NULL. */
int formula_evaluate(const Formula *formula, FormulaReader *read, void *data, const char *escape,
                     GString *out, Fault *fault);

/* What every step has besides its outputs. */
#define STEP_FACTS "status|error|reason|exit_code|approver|comment|turns"

/* reference.c */
int reference_resolve(const Place *place, const char *name, Reference *reference, Fault *fault);

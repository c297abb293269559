/* Checks named values against a table of TrancheParam. Job parameters, submit options, filters and
 * settings all go through here, so they share their spellings and their errors. */
#pragma once

#include "common/value.h"

/* How a value arrived. Text suits every type; a D-Bus number or boolean only its own. */
typedef enum {
    GIVEN_TEXT,
    GIVEN_NUMBER,
    GIVEN_BOOLEAN,
} GivenAs;

typedef struct {
    const char *name;
    const char *value; /* NULL stands for an empty list */
    GivenAs as;
} Given;

typedef struct {
    GArray *given;
    GStringChunk *text;
    size_t bytes;
} Arguments;

Arguments *arguments_new(void);
void arguments_free(Arguments *arguments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arguments, arguments_free)
void arguments_clear(Arguments *arguments);
void arguments_add(Arguments *arguments, const char *name, const char *value, GivenAs as);
/* From "NAME=VALUE". */
int arguments_add_assignment(Arguments *arguments, const char *assignment, Fault *fault);
/* From the "key=NAME=VALUE" fields of a record. */
void arguments_add_pairs(Arguments *arguments, Record record, const char *key);
/* The same, but for the names that are there already. */
void arguments_add_missing(Arguments *arguments, Record record, const char *key);

typedef struct {
    const TrancheParam *params; /* NULL takes any variable name with any value */
    const char *noun;           /* what one is called in errors */
    const char *key;            /* fields are "key=NAME=VALUE", or "NAME=VALUE" without it */
    const char *base;           /* for relative paths */
} ParamRules;

/* Letter case, "-" and "_" matter only where they tell two names apart. */
const TrancheParam *param_find(const TrancheParam *params, const char *name);
/* Appends the checked values to a record, and then the defaults of those not given. */
int params_check(const ParamRules *rules, const Arguments *arguments, GString *out, Fault *fault);

/* The value of the placeholder $index, among the fields "sql-type" and "sql-value". */
bool bound_find(Record fields, uint32_t index, TrancheType *type, const char **value);

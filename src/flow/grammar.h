/* The keys of a job file. These tables drive its checking and its JSON Schema. */
#pragma once

#include "common/descriptor.h"
#include "flow/node.h"

typedef enum {
    SHAPE_TEXT,  /* a constant of the key's type */
    SHAPE_VALUE, /* the same, or with ${...} in it */
    SHAPE_CONDITION,
    SHAPE_EXPRESSION,
    SHAPE_STEPS,
    SHAPE_MAP, /* with the keys of `within` */
    SHAPE_OWN, /* checked by code of its own */
} Shape;

typedef enum {
    ONE,
    LIST,  /* of that shape; for texts and values, one may stand alone */
    NAMED, /* a map from names to that shape */
} Many;

typedef enum {
    STEP_NONE,
    STEP_RUN,
    STEP_SHELL,
    STEP_SEQUENCE,
    STEP_PARALLEL,
    STEP_CHOOSE,
    STEP_FOR_EACH,
    STEP_WHILE,
    STEP_UNTIL,
    STEP_TRY,
    STEP_APPROVE,
    STEP_EXIT,
    STEP_JOB,
    STEP_SET_STATE,
    STEP_PIPELINE,
    STEP_TASK,
} StepKind;

typedef struct Key Key;
struct Key {
    TrancheParam param;
    Shape shape;
    Many many;
    const Key *within; /* its first key may be written as the bare value */
    StepKind makes;    /* the kind of step that has this key */
    unsigned only_for; /* bits of the kinds that may have it; 0 for any */
};

extern const Key job_keys[], step_keys[], stage_keys[], catch_keys[], param_keys[];

const Key *key_find(const Key *keys, const char *name);
/* A submit option that a job file, or one of its triggers, may set. */
const TrancheParam *file_option_find(const char *name);

/* `offers` are Descriptor: their step types, stage types and trigger types are included. */
void schema_write(GString *out, const GArray *offers);

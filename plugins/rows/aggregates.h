/* Takes the aggregates out of a group's expressions. Each becomes a cell of the group's state, and what is
 * left is an expression over those cells. */
#pragma once

#include "keys.h"

typedef enum {
    FOLD_KEY, /* the value of the group's first row, even a null */
    FOLD_COUNT,
    FOLD_SUM,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_FIRST,
    FOLD_LAST,
    FOLD_DISTINCT,
} FoldKind;

typedef struct {
    FoldKind kind;
    TrancheType type;
    TrancheExpression *argument; /* NULL for a key, and for count(*) */
    const char *text;
} Fold;

typedef struct {
    Key key;
    Fold *folds; /* the key's columns come first */
    uint32_t count;
    TrancheExpression **results;
    uint32_t result_count;
} Aggregates;

/* Declares the stage's columns. */
Aggregates aggregates_describe(TrancheContext *context);

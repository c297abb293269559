/* A map of COLUMN: EXPRESSION, in which each may read those before it. */
#pragma once

#include "../stock.h"

typedef struct {
    TrancheExpression **expressions;
    uint32_t count;
} Formulas;

/* `given` is what the expressions read; a NULL name stands for the input's columns. Adds a column for each.
 */
Formulas formulas_describe(TrancheContext *context, const char *setting, TrancheColumn given);
/* Gives the block's columns, and after them the new ones. */
const Cell **formulas_evaluate(TrancheContext *context, const Formulas *formulas, const TrancheBlock *block);

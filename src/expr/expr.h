/* One small typed language, a subset of SQL's. See tranche-expressions(7).
 *
 * Names are bound and types are settled when an expression is compiled. It is then evaluated a column at a
 * time, over any number of rows and in any number of threads; a step's condition is the case of one row. An
 * error is a mark on its own row, and counts only if that value is used, so CASE and AND need no separate
 * path. */
#pragma once

#include "expr/cell.h"

typedef struct {
    TrancheType type;
    bool loose;           /* text of no declared type, which becomes what its use needs */
    unsigned slot;        /* the index of its input column */
    const Cell *constant; /* instead of a slot; it must outlast the expression */
} Binding;

/* `name` has its dots: "steps.load.rows". A "${...}" within the expression is a name too. */
typedef int ExprBinder(void *data, const char *name, Binding *binding, Fault *fault);

typedef struct TrancheExpression Expr;

/* With `end`, the expression stops at a "}", and `end` is set to it. */
int expr_compile(const char *text, const char **end, ExprBinder *bind, void *data, Expr **expr, Fault *fault);
/* Makes it give a boolean, or refuses. */
int expr_make_condition(Expr *expr, Fault *fault);
void expr_free(Expr *expr);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Expr, expr_free)

/* The next name in an expression, without compiling it, or NULL. Moves `at` past it. A "${" that stands
 * within quotes is given as "'${". */
char *expr_next_name(const char **at);

/* What now() gives in this process; 0 for the real time. */
void expr_set_clock(Usec time);

Binding expr_binding(const Expr *expr);
const Cell *expr_evaluate(const Expr *expr, const Cell *const *inputs, size_t rows, Arena *arena);

/* The type that an expression gives a parameter's value. */
Binding binding_for(TrancheType declared);

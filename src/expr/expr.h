/* One small typed language, a subset of SQL's. See tranche-expressions(7).
 *
 * Names are bound and types are settled when an expression is compiled. It is then evaluated a column at a
 * time, over any number of rows; a step's condition is the case of one row. An error is a mark on its own
 * row, and counts only if that value is used, so CASE and AND need no separate path. */
#pragma once

#include "common/record.h"
#include "common/value.h"
#include "expr/decimal.h"

/* Expressions have the types string, integer, decimal, float, boolean, date and timestamp; and this one. */
#define TYPE_NULL TYPE_COUNT

typedef union {
    int64_t integer; /* also a boolean, a date as days since 1970, and a timestamp */
    double real;
    Decimal decimal;
    Record text; /* with no NUL at its end. Also an error's message, which has one */
} Cell;

typedef enum {
    MARK_VALUE,
    MARK_NULL,
    MARK_ERROR,
} Mark;

typedef struct {
    Cell *cells;
    uint8_t *marks;
} Column;

typedef struct {
    TrancheType type;
    bool loose;    /* text of no declared type, which becomes what its use needs */
    unsigned slot; /* the index of its input column */
} Binding;

/* `name` has its dots: "steps.load.rows". */
typedef int ExprBinder(void *data, const char *name, Binding *binding, Fault *fault);

typedef struct Expr Expr;

/* With `end`, the expression stops at a "}", and `end` is set to it. */
int expr_compile(const char *text, const char **end, ExprBinder *bind, void *data, Expr **expr, Fault *fault);
/* Makes it give a boolean, or refuses. */
int expr_make_condition(Expr *expr, Fault *fault);
void expr_free(Expr *expr);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Expr, expr_free)

/* Holds the results of evaluations. */
typedef GPtrArray Arena;
#define arena_new() g_ptr_array_new_with_free_func(g_free)

TrancheType expr_type(const Expr *expr);
Column expr_evaluate(const Expr *expr, const Column *inputs, size_t rows, Arena *arena);

/* The type that an expression gives a parameter's value. */
Binding binding_for(TrancheType declared);
bool cell_parse(TrancheType type, Record text, Cell *cell);
void cell_append(GString *out, TrancheType type, const Cell *cell);

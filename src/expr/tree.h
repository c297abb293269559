/* The inside of an expression, shared by its parser, its evaluator and its functions. */
#pragma once

#include "expr/expr.h"

typedef struct Term Term;

/* One row of one call. */
typedef struct {
    const Term *term;
    const Cell *in;
    const uint8_t *marks; /* of `in`; all MARK_VALUE unless the function is lenient */
    unsigned count;
    Cell *out;
    Arena *arena;
    GRegex *regex; /* the last pattern, kept from row to row */
} Call;

typedef Mark Kernel(Call *call);

typedef struct {
    const char *name;
    /* A letter for each argument, ">" and the result: s, i, d (decimal), f, b, D (date), T; "a" for anything
     * as text; "x" for one common type. "*" repeats the letter before it. */
    const char *signature;
    Kernel *kernel;
    int variant;  /* for kernels that serve several functions */
    bool lenient; /* it sees nulls and errors; others just pass them on */
} Function;

/* Each list ends in a NULL name. Overloads stand in the order of preference. */
extern const Function logic_functions[], number_functions[], text_functions[], time_functions[];
extern const Function cast_function, case_function;

struct Term {
    TrancheType type;
    bool loose;
    const Function *function; /* NULL for a constant or an input */
    GPtrArray *arguments;
    int slot; /* of an input; or -1 */
    Cell constant;
};

struct Expr {
    Term *root;
    GPtrArray *terms;
    Arena *arena;
};

Term *term_new(Expr *expr, TrancheType type);
/* Chooses the overload, and converts the arguments to it. NULL on an error. */
Term *term_call(Expr *expr, const char *name, Term *const *arguments, unsigned count, Fault *fault);
Term *term_cast(Expr *expr, Term *term, TrancheType type, Fault *fault);
/* Conditions and results in turn, and last the ELSE. */
Term *term_case(Expr *expr, GPtrArray *parts, Fault *fault);

static inline TrancheType call_type(const Call *call, unsigned index) {
    return ((const Term *)call->term->arguments->pdata[index])->type;
}

Mark call_fail(Call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Takes the text. */
Mark call_give_text(Call *call, char *text);
Mark call_give_integer(Call *call, int64_t number);
/* An argument as a C string that lasts as long as the arena. */
const char *call_string(Call *call, unsigned index);
int cell_compare(TrancheType type, const Cell *a, const Cell *b);
/* Checks what a constant pattern can be checked for. */
int regex_check(const Term *call, Fault *fault);

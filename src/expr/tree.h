/* The inside of an expression, shared by its parser, its evaluator and its functions. */
#pragma once

#include "expr/expr.h"

#define TEXT_BYTES_MAX (16 * MIB)

typedef struct Term Term;

/* A column; or, with a mask of 0, one cell that stands for every row. */
typedef struct {
    const Cell *cells;
    size_t mask;
} Operand;

/* One call of a function, at one row. */
typedef struct {
    const Term *term;
    Operand first[3];
    const Operand *all;
    unsigned count;
    int variant;
    TrancheType type; /* of the first argument */
    size_t row;
    Arena *arena;
} Call;

typedef void Kernel(const Call *call, size_t rows, Cell *out);

typedef struct {
    const char *name;
    /* A letter for each argument, ">" and the result: s, i, d (decimal), f, b, D (date), T; "a" for anything
     * as text; "x" for one common type. "*" repeats the letter before it. */
    const char *signature;
    Kernel *kernel;
    int variant; /* for kernels that serve several functions */
} Function;

/* Each list ends in a NULL name. Overloads stand in the order of preference. */
extern const Function logic_functions[], number_functions[], text_functions[], pattern_functions[],
    time_functions[];
extern const Function cast_function, case_function;

struct Term {
    TrancheType type;
    bool loose;
    const Function *function; /* NULL for a constant or an input */
    GPtrArray *arguments;
    int slot; /* of an input; or -1 */
    unsigned index;
    Cell constant;
    Converter converter;
    void *pattern;
};

struct TrancheExpression {
    Term *root;
    GPtrArray *terms;
    Arena arena;
};

Term *term_new(Expr *expr, TrancheType type);
/* Chooses the overload, and converts the arguments to it. NULL on an error. */
Term *term_call(Expr *expr, const char *name, Term *const *arguments, unsigned count, Fault *fault);
Term *term_cast(Expr *expr, Term *term, TrancheType type, Fault *fault);
/* Conditions and results in turn, and last the ELSE. */
Term *term_case(Expr *expr, GPtrArray *parts, Fault *fault);

/* patterns.c: compiles a regular expression that is a constant. */
int pattern_prepare(Term *call, Fault *fault);
void pattern_free(void *pattern);

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE Cell call_argument(const Call *call, unsigned index) {
    Operand operand = __builtin_constant_p(index) && index < 3 ? call->first[index] : call->all[index];
    return operand.cells[call->row & operand.mask];
}

#define ARG(index) call_argument(call, index)
#define TEXT(index) cell_record(ARG(index))

/* How many arguments a kernel has, of which a null or an error is the result. Or one of these. */
#define LENIENT 0 /* it sees nulls and errors */
#define VARIADIC (-1)

static ALWAYS_INLINE void call_over_rows(Call call, int arity, Cell (*kernel)(const Call *), size_t rows,
                                         Cell *out) {
    unsigned strict = arity == VARIADIC ? call.count : (unsigned)arity;
    for (size_t row = 0; row < rows; row++) {
        unsigned marks = 0, worst = 0;
        call.row = row;
#pragma GCC unroll 3
        for (unsigned i = 0; i < strict; i++)
            marks |= call_argument(&call, i).mark;
        if (G_LIKELY(!marks)) {
            out[row] = kernel(&call);
            continue;
        }
        for (unsigned i = 1; i < strict; i++)
            worst = call_argument(&call, i).mark > call_argument(&call, worst).mark ? i : worst;
        out[row] = call_argument(&call, worst);
    }
}

/* A kernel is written for one row, and compiled into a loop of its own. */
#define KERNEL(name, arity)                                                                                  \
    static ALWAYS_INLINE Cell name##_at(const Call *call);                                                   \
    static void name(const Call *call, size_t rows, Cell *out) {                                             \
        call_over_rows(*call, arity, name##_at, rows, out);                                                  \
    }                                                                                                        \
    static ALWAYS_INLINE Cell name##_at(const Call *call)

/* An argument as a C string that lasts as long as the arena. */
#define STRING(index) arena_copy(call->arena, TEXT(index).data, TEXT(index).size)

static inline Cell text_too_long(Arena *arena) {
    return cell_bad(arena, "the text is longer than %zu MiB", TEXT_BYTES_MAX / MIB);
}

/* Takes text from g_malloc(). */
static inline Cell text_taken(Arena *arena, char *text) {
    g_autofree char *own = text;
    return strlen(own) > TEXT_BYTES_MAX ? text_too_long(arena) : cell_string(arena, own);
}

/* Positions count characters; a stray byte is one. */
static inline size_t next_character(Record text, size_t at) {
    for (at++; at < text.size && (text.data[at] & 0xc0) == 0x80;)
        at++;
    return at;
}

/* texts.c */
Cell text_change_case(Arena *arena, Record text, bool upper);
const char *text_find(Record text, Record part);

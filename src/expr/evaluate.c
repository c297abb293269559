#include "expr/tree.h"

typedef struct {
    const Cell *const *inputs;
    size_t rows;
    Arena *arena;
    Operand *done; /* a term may be shared, as the subject of a CASE is */
} Evaluation;

static Operand term_evaluate(const Evaluation *evaluation, const Term *term) {
    if (!term->function)
        return term->slot >= 0 ? (Operand){evaluation->inputs[term->slot], SIZE_MAX}
                               : (Operand){&term->constant, 0};
    Operand *result = &evaluation->done[term->index];
    if (result->cells)
        return *result;

    unsigned count = term->arguments->len;
    Operand *operands = arena_array(evaluation->arena, Operand, count);
    Call call = {term, .all = operands, count, term->function->variant, .arena = evaluation->arena};
    for (unsigned i = count; i-- > 0;) {
        const Term *argument = term->arguments->pdata[i];
        operands[i] = term_evaluate(evaluation, argument);
        result->mask |= operands[i].mask;
        call.type = argument->type == TYPE_NULL ? call.type : argument->type;
        if (i < G_N_ELEMENTS(call.first))
            call.first[i] = operands[i];
    }
    size_t rows = result->mask ? evaluation->rows : 1;
    Cell *cells = arena_array(evaluation->arena, Cell, rows);
    term->function->kernel(&call, rows, cells);
    result->cells = cells;
    return *result;
}

const Cell *expr_evaluate(const Expr *expr, const Cell *const *inputs, size_t rows, Arena *arena) {
    Operand result = term_evaluate(
        &(Evaluation){inputs, rows, arena, arena_zeros(arena, Operand, expr->terms->len)}, expr->root);
    if (result.mask)
        return result.cells;
    Cell *cells = arena_array(arena, Cell, rows);
    for (size_t row = 0; row < rows; row++)
        cells[row] = *result.cells;
    return cells;
}

static void cast(const Call *call, size_t rows, Cell *out) {
    cells_convert(&call->term->converter, call->first->cells, out, rows, call->arena);
}

const Function cast_function = {"cast", .kernel = cast};

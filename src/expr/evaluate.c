#include "expr/tree.h"

#define TEXT_BYTES_MAX (16 * MIB)

static void *arena_alloc(Arena *arena, size_t size) {
    void *memory = g_malloc(size);
    g_ptr_array_add(arena, memory);
    return memory;
}

Mark call_give_text(Call *call, char *text) {
    g_ptr_array_add(call->arena, text);
    call->out->text = (Record){text, strlen(text)};
    return call->out->text.size > TEXT_BYTES_MAX
               ? call_fail(call, "the text is longer than %zu MiB", TEXT_BYTES_MAX / MIB)
               : MARK_VALUE;
}

Mark call_fail(Call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    call_give_text(call, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return MARK_ERROR;
}

Mark call_give_integer(Call *call, int64_t number) {
    call->out->integer = number;
    return MARK_VALUE;
}

const char *call_string(Call *call, unsigned index) {
    char *text = g_strndup(call->in[index].text.data ?: "", call->in[index].text.size);
    g_ptr_array_add(call->arena, text);
    return text;
}

typedef struct {
    const Column *inputs;
    size_t rows;
    Arena *arena;
    GHashTable *done; /* a term may be shared, as the subject of a CASE is */
} Evaluation;

static Column term_evaluate(Evaluation *evaluation, const Term *term);

static void call_over_rows(Evaluation *evaluation, const Term *term, Column result) {
    unsigned count = term->arguments->len;
    g_autofree Column *columns = g_new(Column, count);
    g_autofree Cell *in = g_new(Cell, count);
    g_autofree uint8_t *marks = g_new(uint8_t, count);
    for (unsigned i = 0; i < count; i++)
        columns[i] = term_evaluate(evaluation, term->arguments->pdata[i]);

    Call call = {term, in, marks, count, .arena = evaluation->arena};
    for (size_t row = 0; row < evaluation->rows; row++) {
        Mark worst = MARK_VALUE;
        call.out = &result.cells[row];
        for (unsigned i = 0; i < count; i++) {
            in[i] = columns[i].cells[row];
            marks[i] = columns[i].marks[row];
            if (marks[i] > worst) {
                worst = marks[i];
                *call.out = in[i];
            }
        }
        result.marks[row] =
            worst == MARK_VALUE || term->function->lenient ? term->function->kernel(&call) : worst;
    }
    g_clear_pointer(&call.regex, g_regex_unref);
}

static Column term_evaluate(Evaluation *evaluation, const Term *term) {
    if (term->slot >= 0)
        return evaluation->inputs[term->slot];
    const Column *known = g_hash_table_lookup(evaluation->done, term);
    if (known)
        return *known;
    Column result = {arena_alloc(evaluation->arena, evaluation->rows * sizeof(Cell)),
                     arena_alloc(evaluation->arena, evaluation->rows)};
    if (term->function)
        call_over_rows(evaluation, term, result);
    for (size_t row = 0; !term->function && row < evaluation->rows; row++) {
        result.cells[row] = term->constant;
        result.marks[row] = term->type == TYPE_NULL ? MARK_NULL : MARK_VALUE;
    }
    g_hash_table_insert(evaluation->done, (void *)term, g_memdup2(&result, sizeof result));
    return result;
}

Column expr_evaluate(const Expr *expr, const Column *inputs, size_t rows, Arena *arena) {
    g_autoptr(GHashTable) done = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return term_evaluate(&(Evaluation){inputs, rows, arena, done}, expr->root);
}

#include "flow/formula.h"

typedef struct {
    char *before; /* the text up to the expression */
    Expr *expr;   /* NULL in the last part of a text */
    char *written;
} Part;

struct Formula {
    const Place *place; /* while it is compiled */
    bool bare;
    GArray *parts, *references;
};

void formula_free(Formula *formula) {
    if (!formula)
        return;
    ARRAY_FOREACH(Part, part, formula->parts) {
        g_free(part->before);
        g_free(part->written);
        expr_free(part->expr);
    }
    ARRAY_FOREACH(Reference, reference, formula->references)
        g_free(reference->field);
    g_array_unref(formula->parts);
    g_array_unref(formula->references);
    g_free(formula);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Formula, formula_free)

static int bind(void *data, const char *name, Binding *binding, Fault *fault) {
    Formula *formula = data;
    Reference reference = {0};
    if (reference_resolve(formula->place, name, &reference, fault) < 0)
        return -EINVAL;
    reference.binding.slot = formula->references->len;
    *binding = reference.binding;
    g_array_append_val(formula->references, reference);
    return 0;
}

static int compile_text(Formula *formula, const char *text, Fault *fault) {
    g_autoptr(GString) before = g_string_new(NULL);
    for (const char *mark, *end; (mark = strstr(text, "${"));) {
        g_string_append_len(before, text, mark - text);
        /* "$${" stands for "${". */
        if (mark > text && mark[-1] == '$') {
            g_string_append_c(before, '{');
            text = mark + 2;
            continue;
        }
        Part part = {0};
        if (expr_compile(mark + 2, &end, bind, formula, &part.expr, fault) < 0)
            return -EINVAL;
        part.before = g_strdup(before->str);
        part.written = g_strndup(mark, (size_t)(end + 1 - mark));
        g_array_append_val(formula->parts, part);
        g_string_truncate(before, 0);
        text = end + 1;
    }
    g_array_append_vals(formula->parts, &(Part){.before = g_strconcat(before->str, text, NULL)}, 1);
    return 0;
}

/* The two ways in which YAML changes an expression behind its writer's back. */
static const char *yaml_hint(const Node *node, const Fault *fault) {
    if (node->quoted && strstr(fault->text, "there is no parameter") && !strpbrk(node->text, "'=<>("))
        return "; if this is text, YAML has taken its quotes: write \"'TEXT'\"";
    if (!node->quoted && strchr(node->text, '(') && !strchr(node->text, ')'))
        return "; within {...} or [...] YAML splits at a comma: use block style, or quotes";
    return "";
}

static int compile_bare(Formula *formula, const Node *node, Shape shape, Fault *fault) {
    Part part = {.before = g_strdup(""), .written = g_strdup(node->text)};
    /* People also write a whole expression as ${...}. */
    const char *end = NULL;
    bool wrapped = g_str_has_prefix(node->text, "${") && g_str_has_suffix(node->text, "}") &&
                   !strstr(node->text + 2, "${");
    int r =
        expr_compile(node->text + (wrapped ? 2 : 0), wrapped ? &end : NULL, bind, formula, &part.expr, fault);
    g_array_append_val(formula->parts, part);
    if (r < 0)
        g_strlcat(fault->text, yaml_hint(node, fault), sizeof fault->text);
    return r < 0 || shape != SHAPE_CONDITION ? r : expr_make_condition(part.expr, fault);
}

int formula_compile(const Node *node, Shape shape, const Place *place, Formula **compiled, Fault *fault) {
    g_autoptr(Formula) formula = g_new(Formula, 1);
    *formula = (Formula){place, shape != SHAPE_VALUE, g_array_new(false, false, sizeof(Part)),
                         g_array_new(false, false, sizeof(Reference))};
    if (node->literal && (shape == SHAPE_VALUE || shape == SHAPE_EXPRESSION))
        g_array_append_vals(formula->parts, &(Part){.before = g_strdup(node->text)}, 1);
    else if ((formula->bare ? compile_bare(formula, node, shape, fault)
                            : compile_text(formula, node->text, fault)) < 0)
        return -EINVAL;
    formula->place = NULL;
    *compiled = g_steal_pointer(&formula);
    return 0;
}

const char *formula_constant(const Formula *formula) {
    const Part *first = &g_array_index(formula->parts, Part, 0);
    return first->expr ? NULL : first->before;
}

bool formula_is_alone(const Formula *formula) {
    const Part *first = &g_array_index(formula->parts, Part, 0);
    return formula->bare || (formula->parts->len == 2 && !*first->before && !*first[1].before);
}

Binding formula_binding(const Formula *formula) {
    const Expr *expr = g_array_index(formula->parts, Part, 0).expr;
    return expr ? expr_binding(expr) : binding_for(TRANCHE_STRING);
}

const char *formula_type_name(const Formula *formula) {
    Binding binding = formula ? formula_binding(formula) : (Binding){.loose = true};
    return binding.loose || binding.type == TYPE_NULL ? "" : type_name(binding.type);
}

static const Cell **inputs_read(const Formula *formula, FormulaReader *read, void *data, Arena *arena) {
    unsigned count = formula->references->len;
    const Cell **inputs = arena_array(arena, const Cell *, count);
    Cell *cells = arena_array(arena, Cell, count);
    for (unsigned i = 0; i < count; i++) {
        const Reference *reference = &g_array_index(formula->references, Reference, i);
        cells[i] = cell_parse(arena, reference->binding.type, read(data, reference));
        inputs[i] = &cells[i];
    }
    return inputs;
}

int formula_evaluate(const Formula *formula, FormulaReader *read, void *data, const char *escape,
                     GString *out, Fault *fault) {
    g_auto(Arena) arena = {0};
    const Cell **inputs = formula->references->len ? inputs_read(formula, read, data, &arena) : NULL;
    ARRAY_FOREACH(Part, part, formula->parts) {
        size_t start = g_string_append(out, part->before)->len;
        if (!part->expr)
            continue;
        Cell value = *expr_evaluate(part->expr, inputs, 1, &arena);
        if (value.mark == TRANCHE_BAD)
            return fault_invalid(fault, "%.200s: %s", part->written, value.text);
        /* Within a longer text, a missing value would make "rm -r /srv/${DIR}" of it. */
        if (value.mark == TRANCHE_NULL)
            return formula_is_alone(formula)
                       ? 0
                       : fault_invalid(fault, "%.200s has no value; coalesce() can give it one",
                                       part->written);
        cell_append(out, expr_binding(part->expr).type, value);
        for (size_t at = start; escape && at < out->len; at++)
            if (strchr(escape, out->str[at]))
                g_string_insert_c(out, (gssize)at++, '\\');
    }
    return 1;
}

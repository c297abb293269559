/* Settles the types of an expression: which overload a call means, and which conversions that takes. */
#include "expr/tree.h"

#include "common/text.h"

#define IMPOSSIBLE 1000

static const Function *const function_lists[] = {logic_functions, number_functions, text_functions,
                                                 pattern_functions, time_functions};

Term *term_new(Expr *expr, TrancheType type) {
    Term *term = g_new(Term, 1);
    *term = (Term){.type = type,
                   .slot = -1,
                   .index = expr->terms->len,
                   .constant.mark = type == TYPE_NULL ? TRANCHE_NULL : TRANCHE_VALUE};
    g_ptr_array_add(expr->terms, term);
    return term;
}

static Term *term_apply(Expr *expr, const Function *function, TrancheType type) {
    Term *term = term_new(expr, type);
    term->function = function;
    term->arguments = g_ptr_array_new();
    return term;
}

static bool is_constant(const Term *term) {
    return !term->function && term->slot < 0;
}

static const char *name_of(TrancheType type) {
    return type == TYPE_NULL ? "null" : type_name(type);
}

Term *term_cast(Expr *expr, Term *term, TrancheType type, Fault *fault) {
    TrancheType from = term->type;
    if (from == TYPE_NULL || (from == type && !term->loose))
        return term;
    Term *cast = term_apply(expr, &cast_function, type);
    g_ptr_array_add(cast->arguments, term);
    if (converter_init(&cast->converter, from, type, NULL, &expr->arena, fault) < 0)
        return NULL;
    cast->converter.in_expression = true;
    if (!is_constant(term))
        return cast;
    /* Now, so that a wrong date is found before anything runs. */
    cells_convert(&cast->converter, &term->constant, &cast->constant, 1, &expr->arena);
    if (cast->constant.mark == TRANCHE_BAD) {
        fault_write(fault, FAULT_INVALID, "%s", cast->constant.text);
        return NULL;
    }
    cast->function = NULL;
    return cast;
}

/* Of a conversion that needs no CAST. Loose text prefers decimal to integer, since it may have a point. */
static int cost_of(const Term *term, TrancheType type) {
    if (term->type == type || term->type == TYPE_NULL)
        return 0;
    if (term->loose)
        return type == TRANCHE_DECIMAL ? 3 : type == TRANCHE_INTEGER ? 5 : 6;
    bool widens = term->type < type && ((type_is_number(term->type) && type_is_number(type)) ||
                                        (type_is_time(term->type) && type_is_time(type)));
    return widens ? (int)(type - term->type) : IMPOSSIBLE;
}

static TrancheType letter_type(char letter, TrancheType common) {
    static const char letters[] = "sidfbDT";
    return letter == 'x'   ? common
           : letter == 'a' ? TRANCHE_STRING
                           : (TrancheType)(strchr(letters, letter) - letters);
}

/* The cheapest type that all of them can become. */
static TrancheType common_type(Term *const *terms, unsigned count) {
    TrancheType best = TRANCHE_STRING;
    int least = INT_MAX;
    for (TrancheType type = TRANCHE_STRING; type <= TRANCHE_TIMESTAMP; type++) {
        int cost = 0;
        for (unsigned i = 0; i < count; i++)
            cost = MAX(cost, cost_of(terms[i], type));
        if (cost < least) {
            least = cost;
            best = type;
        }
    }
    return best;
}

/* '>' past the last argument. */
static char letter_at(const char *signature, unsigned index) {
    size_t fixed = strcspn(signature, "*>");
    return (char)(index < fixed ? signature[index] : signature[fixed] == '*' ? signature[fixed - 1] : '>');
}

static int call_cost(const Function *function, Term *const *arguments, unsigned count, TrancheType common) {
    if (count < strcspn(function->signature, "*>") ||
        (count > 0 && letter_at(function->signature, count - 1) == '>'))
        return IMPOSSIBLE;
    int cost = 0;
    for (unsigned i = 0; i < count; i++) {
        char letter = letter_at(function->signature, i);
        int own = letter == 'a' ? 0 : cost_of(arguments[i], letter_type(letter, common));
        cost = own == IMPOSSIBLE || cost == IMPOSSIBLE ? IMPOSSIBLE : MIN(cost + own, IMPOSSIBLE - 1);
    }
    return cost;
}

static Term *refuse_call(const char *name, bool known, Term *const *arguments, unsigned count, Fault *fault) {
    g_autoptr(GString) types = g_string_new(NULL);
    Suggestion suggestion = {name};
    for (unsigned i = 0; i < MIN(count, 8); i++)
        g_string_append_printf(types, "%s%s", i ? ", " : "", name_of(arguments[i]->type));
    for (size_t i = 0; i < G_N_ELEMENTS(function_lists); i++)
        for (const Function *function = function_lists[i]; function->name; function++)
            suggestion_offer(&suggestion, function->name);
    if (known)
        fault_write(fault, FAULT_INVALID, "%s does not take (%s)%s", name, types->str,
                    strstr(types->str, "string")
                        ? "; a string stays one until it is declared or CAST as another type"
                        : "");
    else
        fault_write(fault, FAULT_INVALID, "there is no function %.80s%s", name, suggestion.text);
    return NULL;
}

/* Text that all of a result's sources leave loose stays loose. */
static bool all_loose(Term *const *terms, unsigned count) {
    bool loose = true, any_input = false;
    for (unsigned i = 0; i < count; i++) {
        loose &= terms[i]->loose || terms[i]->type == TYPE_NULL;
        any_input |= !is_constant(terms[i]);
    }
    return loose && any_input;
}

static Term *convert(Expr *expr, Term *term, TrancheType type, Fault *fault) {
    return term->type == type ? term : term_cast(expr, term, type, fault);
}

Term *term_call(Expr *expr, const char *name, Term *const *arguments, unsigned count, Fault *fault) {
    TrancheType common = common_type(arguments, count);
    const Function *best = NULL;
    bool known = false;
    int least = IMPOSSIBLE;
    for (size_t i = 0; i < G_N_ELEMENTS(function_lists); i++) {
        for (const Function *function = function_lists[i]; function->name; function++) {
            int cost =
                streq(function->name, name) ? call_cost(function, arguments, count, common) : IMPOSSIBLE;
            known |= streq(function->name, name);
            best = cost < least ? function : best;
            least = MIN(cost, least);
        }
    }
    if (!best)
        return refuse_call(name, known, arguments, count, fault);

    char result = strchr(best->signature, '>')[1];
    Term *term = term_apply(expr, best, letter_type(result, common));
    term->loose = result == 'x' && all_loose(arguments, count);
    for (unsigned i = 0; i < count; i++) {
        Term *argument =
            convert(expr, arguments[i], letter_type(letter_at(best->signature, i), common), fault);
        if (!argument)
            return NULL;
        g_ptr_array_add(term->arguments, argument);
    }
    /* Nothing is known of what comes from a column of unknown type. */
    for (unsigned i = 0; i < count; i++)
        term->type = arguments[i]->type == TYPE_NULL && !is_constant(arguments[i]) ? TYPE_NULL : term->type;
    if (strchr(best->signature, 'T') || strchr(best->signature, 'D'))
        term->converter.zone = zone_get(NULL);
    return pattern_prepare(term, fault) < 0 ? NULL : term;
}

Term *term_case(Expr *expr, GPtrArray *parts, Fault *fault) {
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    for (unsigned i = 0; i < parts->len; i++)
        if (i % 2 || i == parts->len - 1)
            g_ptr_array_add(results, parts->pdata[i]);
    Term *term = term_apply(expr, &case_function, common_type((Term **)results->pdata, results->len));
    term->loose = all_loose((Term **)results->pdata, results->len);
    for (unsigned i = 0; i < parts->len; i++) {
        Term *part = parts->pdata[i];
        TrancheType type = i % 2 || i == parts->len - 1 ? term->type : TRANCHE_BOOLEAN;
        if (cost_of(part, type) == IMPOSSIBLE) {
            fault_write(fault, FAULT_INVALID, "CASE has a %s where it needs a %s", name_of(part->type),
                        name_of(type));
            return NULL;
        }
        if (!(part = convert(expr, part, type, fault)))
            return NULL;
        g_ptr_array_add(term->arguments, part);
    }
    return term;
}

int expr_make_condition(Expr *expr, Fault *fault) {
    if (cost_of(expr->root, TRANCHE_BOOLEAN) == IMPOSSIBLE)
        return fault_invalid(fault, "it gives a %s, and a condition must be true or false",
                             name_of(expr->root->type));
    Term *root = convert(expr, expr->root, TRANCHE_BOOLEAN, fault);
    expr->root = root ?: expr->root;
    return root ? 0 : -EINVAL;
}

Binding expr_binding(const Expr *expr) {
    return (Binding){expr->root->type, expr->root->loose};
}

Binding binding_for(TrancheType declared) {
    return declared <= TRANCHE_TIMESTAMP ? (Binding){.type = declared}
                                         : (Binding){TRANCHE_STRING, .loose = declared == TRANCHE_CHOICE};
}

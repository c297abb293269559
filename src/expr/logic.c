/* Comparisons, three-valued logic, and the functions that choose among their arguments. */
#include "expr/tree.h"

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
};

static const Term *argument(const Call *call, unsigned index) {
    return call->term->arguments->pdata[index];
}

static bool is_loose_input(const Term *term) {
    return term->loose && (term->function || term->slot >= 0);
}

static int order_of(const Call *call, unsigned a, unsigned b) {
    const Cell *x = &call->in[a], *y = &call->in[b];
    Decimal first, second;
    /* Two outputs that are both numbers: "10" is more than "9". */
    if (is_loose_input(argument(call, a)) && is_loose_input(argument(call, b)) &&
        decimal_parse(x->text.data, x->text.size, &first) &&
        decimal_parse(y->text.data, y->text.size, &second) && call->term->function->variant != EQUAL &&
        call->term->function->variant != (LESS | GREATER))
        return decimal_compare(first, second);
    return cell_compare(call_type(call, a), x, y);
}

static Mark pick(Call *call, unsigned index) {
    *call->out = call->in[index];
    return call->marks[index];
}

static Mark compare(Call *call) {
    int order = order_of(call, 0, 1);
    return call_give_integer(call, (call->term->function->variant & (order < 0   ? LESS
                                                                     : order > 0 ? GREATER
                                                                                 : EQUAL)) != 0);
}

static Mark between(Call *call) {
    return call_give_integer(call, order_of(call, 0, 1) >= 0 && order_of(call, 0, 2) <= 0);
}

static Mark in_list(Call *call) {
    Mark otherwise = MARK_VALUE;
    for (unsigned i = 0; i < call->count; i++) {
        if (call->marks[i] == MARK_ERROR || (i == 0 && call->marks[0] == MARK_NULL))
            return pick(call, i);
        if (call->marks[i] == MARK_NULL)
            otherwise = MARK_NULL;
        else if (i > 0 && order_of(call, 0, i) == 0)
            return call_give_integer(call, true);
    }
    call->out->integer = false;
    return otherwise;
}

/* The variant is the value that decides: true for OR. The left side is asked first. */
static Mark connect(Call *call) {
    for (unsigned i = 0; i < 2; i++)
        if (call->marks[i] == MARK_ERROR ||
            (call->marks[i] == MARK_VALUE && call->in[i].integer == call->term->function->variant))
            return pick(call, i);
    return pick(call, call->marks[0] == MARK_NULL ? 0 : 1);
}

static Mark negate(Call *call) {
    return call_give_integer(call, !call->in[0].integer);
}

static Mark is_null(Call *call) {
    return call->marks[0] == MARK_ERROR ? pick(call, 0)
                                        : call_give_integer(call, call->marks[0] == MARK_NULL);
}

static Mark coalesce(Call *call) {
    unsigned i = 0;
    while (i < call->count - 1 && call->marks[i] == MARK_NULL)
        i++;
    return pick(call, i);
}

static Mark null_if(Call *call) {
    if (call->marks[0] != MARK_VALUE || call->marks[1] != MARK_VALUE)
        return pick(call, call->marks[0] == MARK_VALUE && call->marks[1] == MARK_ERROR);
    return order_of(call, 0, 1) == 0 ? MARK_NULL : pick(call, 0);
}

static Mark extreme(Call *call) {
    unsigned best = 0;
    for (unsigned i = 1; i < call->count; i++)
        if (call->term->function->variant == LESS ? order_of(call, i, best) < 0 : order_of(call, i, best) > 0)
            best = i;
    return pick(call, best);
}

static Mark choose(Call *call) {
    for (unsigned i = 0; i + 1 < call->count; i += 2)
        if (call->marks[i] == MARK_ERROR || (call->marks[i] == MARK_VALUE && call->in[i].integer))
            return pick(call, call->marks[i] == MARK_ERROR ? i : i + 1);
    return pick(call, call->count - 1);
}

const Function case_function = {"case", .kernel = choose, .lenient = true};

const Function logic_functions[] = {
    {"=", "xx>b", compare, EQUAL},
    {"<>", "xx>b", compare, LESS | GREATER},
    {"<", "xx>b", compare, LESS},
    {"<=", "xx>b", compare, LESS | EQUAL},
    {">", "xx>b", compare, GREATER},
    {">=", "xx>b", compare, GREATER | EQUAL},
    {"between", "xxx>b", between},
    {"in", "xx*>b", in_list, EQUAL, .lenient = true},
    {"and", "bb>b", connect, false, .lenient = true},
    {"or", "bb>b", connect, true, .lenient = true},
    {"not", "b>b", negate},
    {"is null", "x>b", is_null, .lenient = true},
    {"coalesce", "xx*>x", coalesce, .lenient = true},
    {"nullif", "xx>x", null_if, EQUAL, .lenient = true},
    {"least", "xx*>x", extreme, LESS},
    {"greatest", "xx*>x", extreme, GREATER},
    {0},
};

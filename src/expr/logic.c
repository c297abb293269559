/* Comparisons, three-valued logic, and the functions that choose among their arguments. */
#include "expr/tree.h"

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
};

static bool is_loose_input(const Term *call, unsigned index) {
    const Term *term = call->arguments->pdata[index];
    return term->loose && (term->function || term->slot >= 0);
}

/* Two outputs that are both numbers: "10" is more than "9". */
static int order_of_texts(const Term *call, unsigned a, unsigned b, Cell x, Cell y) {
    Decimal first, second;
    return is_loose_input(call, a) && is_loose_input(call, b) && decimal_parse(x.text, x.size, &first) &&
                   decimal_parse(y.text, y.size, &second)
               ? decimal_compare(first, second)
               : cell_compare(TRANCHE_STRING, x, y);
}

static ALWAYS_INLINE int order_of(const Call *call, unsigned a, unsigned b) {
    return call->type == TRANCHE_STRING ? order_of_texts(call->term, a, b, ARG(a), ARG(b))
                                        : cell_compare(call->type, ARG(a), ARG(b));
}

static ALWAYS_INLINE bool same_text(Cell a, Cell b) {
    uint64_t x, y;
    if (a.size != b.size || a.size == 0)
        return a.size == b.size;
    if (a.size > sizeof x)
        return memcmp(a.text, b.text, a.size) == 0;
    memcpy(&x, a.text, sizeof x);
    memcpy(&y, b.text, sizeof y);
    return GUINT64_FROM_LE(x ^ y) << 8 * (sizeof x - a.size) == 0;
}

static ALWAYS_INLINE bool same(TrancheType type, Cell a, Cell b) {
    return type == TRANCHE_STRING ? same_text(a, b) : cell_compare(type, a, b) == 0;
}

KERNEL(equal, 2) {
    return cell_integer(same(call->type, ARG(0), ARG(1)) == call->variant);
}

KERNEL(compare, 2) {
    int order = order_of(call, 0, 1);
    return cell_integer(call->variant >> ((order >= 0) + (order > 0)) & 1);
}

KERNEL(between, 3) {
    bool above = order_of(call, 0, 1) >= 0, below = order_of(call, 0, 2) <= 0;
    return cell_integer(above & below);
}

KERNEL(in_list, 1) {
    Cell subject = ARG(0), otherwise = cell_integer(false);
    bool found = false;
    for (unsigned i = 1; i < call->count; i++) {
        Cell item = ARG(i);
        if (G_LIKELY(!item.mark))
            found |= same(call->type, subject, item);
        else if (!found && item.mark == TRANCHE_BAD)
            return item;
        else
            otherwise = CELL_NULL;
    }
    return otherwise.mark && !found ? otherwise : cell_integer(found);
}

/* The variant is the value that decides: true for OR. The left side is asked first. */
KERNEL(connect, LENIENT) {
    Cell left = ARG(0), right = ARG(1);
    if (G_LIKELY(!(left.mark | right.mark)))
        return cell_integer(call->variant ? left.integer | right.integer : left.integer & right.integer);
    if (left.mark == TRANCHE_BAD || (!left.mark && left.integer == call->variant))
        return left;
    return right.mark == TRANCHE_BAD || (!right.mark && right.integer == call->variant) ? right : CELL_NULL;
}

KERNEL(negate, 1) {
    return cell_integer(!ARG(0).integer);
}

KERNEL(is_null, LENIENT) {
    return ARG(0).mark == TRANCHE_BAD ? ARG(0) : cell_integer(ARG(0).mark == TRANCHE_NULL);
}

KERNEL(coalesce, LENIENT) {
    unsigned i = 0;
    while (i < call->count - 1 && ARG(i).mark == TRANCHE_NULL)
        i++;
    return ARG(i);
}

KERNEL(null_if, 1) {
    return ARG(1).mark == TRANCHE_BAD                         ? ARG(1)
           : !ARG(1).mark && same(call->type, ARG(0), ARG(1)) ? CELL_NULL
                                                              : ARG(0);
}

KERNEL(extreme, VARIADIC) {
    unsigned best = 0;
    for (unsigned i = 1; i < call->count; i++)
        if (call->variant == LESS ? order_of(call, i, best) < 0 : order_of(call, i, best) > 0)
            best = i;
    return ARG(best);
}

KERNEL(choose, LENIENT) {
    for (unsigned i = 0; i + 1 < call->count; i += 2)
        if (ARG(i).mark == TRANCHE_BAD || (!ARG(i).mark && ARG(i).integer))
            return ARG(ARG(i).mark ? i : i + 1);
    return ARG(call->count - 1);
}

const Function case_function = {"case", .kernel = choose};

const Function logic_functions[] = {
    {"=", "xx>b", equal, true},
    {"<>", "xx>b", equal, false},
    {"<", "xx>b", compare, LESS},
    {"<=", "xx>b", compare, LESS | EQUAL},
    {">", "xx>b", compare, GREATER},
    {">=", "xx>b", compare, GREATER | EQUAL},
    {"between", "xxx>b", between},
    {"in", "xx*>b", in_list},
    {"and", "bb>b", connect, false},
    {"or", "bb>b", connect, true},
    {"not", "b>b", negate},
    {"is null", "x>b", is_null},
    {"coalesce", "xx*>x", coalesce},
    {"nullif", "xx>x", null_if},
    {"least", "xx*>x", extreme, LESS},
    {"greatest", "xx*>x", extreme, GREATER},
    {0},
};

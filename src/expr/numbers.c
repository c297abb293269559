/* Arithmetic. Decimals that fit 64 bits are worked on as they are, and all others by decimal.c. */
#include "expr/tree.h"

#include <math.h>

static Cell too_large(Arena *arena, const Term *term) {
    return cell_bad(arena, "the result of %s is too large", term->function->name);
}

static Cell by_zero(Arena *arena) {
    return cell_bad(arena, "division by zero");
}

static ALWAYS_INLINE bool overflows(int sign, int64_t a, int64_t b, int64_t *out) {
    return sign == '+'   ? __builtin_add_overflow(a, b, out)
           : sign == '-' ? __builtin_sub_overflow(a, b, out)
                         : __builtin_mul_overflow(a, b, out);
}

static ALWAYS_INLINE Cell integer_result(const Call *call, int sign, int64_t a, int64_t b) {
    int64_t result;
    if (sign == '%')
        return b == 0 ? by_zero(call->arena) : cell_integer(b == -1 ? 0 : a % b);
    return overflows(sign, a, b, &result) ? too_large(call->arena, call->term) : cell_integer(result);
}

static Cell wide_result(Arena *arena, const Term *term, int sign, Cell left, Cell right) {
    Decimal a = cell_decimal(left), b = cell_decimal(right), result;
    if ((sign == '/' || sign == '%') && b.units == 0)
        return by_zero(arena);
    b.units = sign == '-' ? -b.units : b.units;
    bool good = (sign == '/'   ? decimal_divide
                 : sign == '%' ? decimal_remainder
                 : sign == '*' ? decimal_multiply
                               : decimal_add)(a, b, &result);
    return good ? cell_of_decimal(arena, result) : too_large(arena, term);
}

static ALWAYS_INLINE bool widens(Cell cell, unsigned scale, int64_t *units) {
    return scale - cell.scale <= 18 &&
           !__builtin_mul_overflow(cell.integer, powers_of_ten[scale - cell.scale], units);
}

static ALWAYS_INLINE Cell decimal_result(const Call *call, int sign, Cell a, Cell b) {
    unsigned scale = sign == '*' ? a.scale + b.scale : MAX(a.scale, b.scale);
    int64_t x = a.integer, y = b.integer, units;
    if (G_LIKELY(sign != '/' && sign != '%' && !(a.size | b.size) && scale <= DECIMAL_SCALE_MAX &&
                 (sign == '*' || (widens(a, scale, &x) && widens(b, scale, &y))) &&
                 !overflows(sign, x, y, &units)))
        return (Cell){.integer = units, .scale = (uint16_t)scale};
    return wide_result(call->arena, call->term, sign, a, b);
}

static ALWAYS_INLINE Cell float_result(const Call *call, double real) {
    return isfinite(real) ? (Cell){.real = real} : too_large(call->arena, call->term);
}

KERNEL(integer_arithmetic, 2) {
    return integer_result(call, call->variant, ARG(0).integer, ARG(1).integer);
}

KERNEL(decimal_arithmetic, 2) {
    return decimal_result(call, call->variant, ARG(0), ARG(1));
}

KERNEL(float_arithmetic, 2) {
    double a = ARG(0).real, b = ARG(1).real;
    int sign = call->variant;
    return sign == '/' && b == 0 ? by_zero(call->arena)
                                 : float_result(call, sign == '+'   ? a + b
                                                      : sign == '-' ? a - b
                                                      : sign == '*' ? a * b
                                                                    : a / b);
}

/* The variant is true for abs. */
KERNEL(change_sign, 1) {
    Cell number = ARG(0);
    if (call->type == TRANCHE_FLOAT)
        return (Cell){.real = call->variant ? fabs(number.real) : 0 - number.real};
    if (call->variant && (number.size ? *number.text != '-' : number.integer >= 0))
        return number;
    return call->type == TRANCHE_INTEGER ? integer_result(call, '-', 0, number.integer)
                                         : decimal_result(call, '-', cell_integer(0), number);
}

static Cell round_wide(Arena *arena, const Term *term, Cell number, int64_t places) {
    Decimal rounded;
    if (places < -DECIMAL_SCALE_MAX || places > DECIMAL_SCALE_MAX ||
        !decimal_round(cell_decimal(number), (int)places, (Rounding)term->function->variant, &rounded) ||
        (term->type == TRANCHE_INTEGER && rounded.units != (int64_t)rounded.units))
        return too_large(arena, term);
    return cell_of_decimal(arena, rounded);
}

static ALWAYS_INLINE Cell round_to(const Call *call, Cell number, int64_t places) {
    if (number.scale == places)
        return number.size ? round_wide(call->arena, call->term, number, places) : number;
    if (number.size || places < 0 || places > number.scale || number.scale - places > 18)
        return round_wide(call->arena, call->term, number, places);
    int64_t unit = powers_of_ten[number.scale - places], rest = number.integer % unit;
    return (Cell){.integer = number.integer / unit + rounding_step((Rounding)call->variant, rest, unit),
                  .scale = (uint16_t)places};
}

KERNEL(round_whole, 1) {
    return round_to(call, ARG(0), 0);
}

KERNEL(round_decimal, 2) {
    return round_to(call, ARG(0), ARG(1).integer);
}

KERNEL(round_float, VARIADIC) {
    int64_t places = call->count > 1 ? ARG(1).integer : 0;
    double unit = places >= 0 && places <= 18 ? (double)powers_of_ten[places] : pow(10, (double)places),
           scaled = ARG(0).real * unit;
    return float_result(call, (call->variant == ROUND_NEAREST ? round(scaled)
                               : call->variant == ROUND_UP    ? ceil(scaled)
                                                              : floor(scaled)) /
                                  unit);
}

#define ARITHMETIC(name, sign)                                                                               \
    {name, "ii>i", integer_arithmetic, sign}, {name, "dd>d", decimal_arithmetic, sign}, {                    \
        name, "ff>f", float_arithmetic, sign                                                                 \
    }

const Function number_functions[] = {
    ARITHMETIC("+", '+'),
    ARITHMETIC("-", '-'),
    ARITHMETIC("*", '*'),
    /* Also for integers, so that 1 / 100 is not 0. */
    {"/", "dd>d", decimal_arithmetic, '/'},
    {"/", "ff>f", float_arithmetic, '/'},
    {"%", "ii>i", integer_arithmetic, '%'},
    {"%", "dd>d", decimal_arithmetic, '%'},
    {"-", "i>i", change_sign},
    {"-", "d>d", change_sign},
    {"-", "f>f", change_sign},
    {"abs", "i>i", change_sign, true},
    {"abs", "d>d", change_sign, true},
    {"abs", "f>f", change_sign, true},
    {"round", "d>i", round_whole, ROUND_NEAREST},
    {"round", "di>d", round_decimal, ROUND_NEAREST},
    {"round", "f>f", round_float, ROUND_NEAREST},
    {"round", "fi>f", round_float, ROUND_NEAREST},
    {"floor", "d>i", round_whole, ROUND_DOWN},
    {"floor", "f>f", round_float, ROUND_DOWN},
    {"ceil", "d>i", round_whole, ROUND_UP},
    {"ceil", "f>f", round_float, ROUND_UP},
    {0},
};

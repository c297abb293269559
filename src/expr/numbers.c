#include "expr/tree.h"

#include <math.h>

#define VARIANT (call->term->function->variant)

static Mark overflow_unless(Call *call, bool good) {
    return good ? MARK_VALUE : call_fail(call, "the result of %s is too large", call->term->function->name);
}

static Mark by_zero(Call *call) {
    return call_fail(call, "division by zero");
}

/* With one argument, "-" takes it from zero. */
static Mark integer_arithmetic(Call *call) {
    int64_t a = call->count > 1 ? call->in[0].integer : 0, b = call->in[call->count - 1].integer,
            *out = &call->out->integer;
    if (VARIANT == '%')
        return b == 0 ? by_zero(call) : call_give_integer(call, b == -1 ? 0 : a % b);
    return overflow_unless(call, !(VARIANT == '+'   ? __builtin_add_overflow(a, b, out)
                                   : VARIANT == '-' ? __builtin_sub_overflow(a, b, out)
                                                    : __builtin_mul_overflow(a, b, out)));
}

static Mark decimal_arithmetic(Call *call) {
    Decimal a = call->count > 1 ? call->in[0].decimal : (Decimal){0}, b = call->in[call->count - 1].decimal,
            *out = &call->out->decimal;
    if (VARIANT == '/' || VARIANT == '%')
        return b.units == 0
                   ? by_zero(call)
                   : overflow_unless(call, (VARIANT == '/' ? decimal_divide : decimal_remainder)(a, b, out));
    b.units = VARIANT == '-' ? -b.units : b.units;
    return overflow_unless(call, (VARIANT == '*' ? decimal_multiply : decimal_add)(a, b, out));
}

static Mark float_arithmetic(Call *call) {
    double a = call->count > 1 ? call->in[0].real : 0, b = call->in[call->count - 1].real;
    if (VARIANT == '/' && b == 0)
        return by_zero(call);
    call->out->real = VARIANT == '+' ? a + b : VARIANT == '-' ? a - b : VARIANT == '*' ? a * b : a / b;
    return overflow_unless(call, isfinite(call->out->real));
}

static Mark absolute(Call *call) {
    const Cell *in = call->in;
    if (call->term->type == TRANCHE_DECIMAL)
        call->out->decimal =
            (Decimal){in->decimal.units < 0 ? -in->decimal.units : in->decimal.units, in->decimal.scale};
    else if (call->term->type == TRANCHE_FLOAT)
        call->out->real = fabs(in->real);
    else
        return overflow_unless(
            call, !__builtin_mul_overflow(in->integer, in->integer < 0 ? -1 : 1, &call->out->integer));
    return MARK_VALUE;
}

static Mark round_decimal(Call *call) {
    int64_t places = call->count > 1 ? call->in[1].integer : 0;
    Decimal rounded;
    if (places < -DECIMAL_SCALE_MAX || places > DECIMAL_SCALE_MAX ||
        !decimal_round(call->in->decimal, (int)places, (Rounding)VARIANT, &rounded))
        return overflow_unless(call, false);
    if (call->term->type == TRANCHE_DECIMAL) {
        call->out->decimal = rounded;
        return MARK_VALUE;
    }
    call->out->integer = (int64_t)rounded.units;
    return overflow_unless(call, call->out->integer == rounded.units);
}

static Mark round_float(Call *call) {
    double unit = call->count > 1 ? pow(10, (double)call->in[1].integer) : 1, scaled = call->in->real * unit;
    call->out->real = (VARIANT == ROUND_NEAREST ? round(scaled)
                       : VARIANT == ROUND_UP    ? ceil(scaled)
                                                : floor(scaled)) /
                      unit;
    return overflow_unless(call, isfinite(call->out->real));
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
    {"-", "i>i", integer_arithmetic, '-'},
    {"-", "d>d", decimal_arithmetic, '-'},
    {"-", "f>f", float_arithmetic, '-'},
    {"abs", "i>i", absolute},
    {"abs", "d>d", absolute},
    {"abs", "f>f", absolute},
    {"round", "d>i", round_decimal, ROUND_NEAREST},
    {"round", "di>d", round_decimal, ROUND_NEAREST},
    {"round", "f>f", round_float, ROUND_NEAREST},
    {"round", "fi>f", round_float, ROUND_NEAREST},
    {"floor", "d>i", round_decimal, ROUND_DOWN},
    {"floor", "f>f", round_float, ROUND_DOWN},
    {"ceil", "d>i", round_decimal, ROUND_UP},
    {"ceil", "f>f", round_float, ROUND_UP},
    {0},
};

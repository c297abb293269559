#include "expr/decimal.h"

#define EXTRA_PLACES 12

const int64_t powers_of_ten[19] = {1,
                                   10,
                                   100,
                                   1000,
                                   10000,
                                   100000,
                                   1000000,
                                   10000000,
                                   100000000,
                                   1000000000,
                                   10000000000,
                                   100000000000,
                                   1000000000000,
                                   10000000000000,
                                   100000000000000,
                                   1000000000000000,
                                   10000000000000000,
                                   100000000000000000,
                                   1000000000000000000};

static __int128 power_of_ten(int exponent) {
    return exponent <= 18 ? powers_of_ten[exponent] : powers_of_ten[18] * power_of_ten(exponent - 18);
}

static __int128 magnitude(__int128 units) {
    return units < 0 ? -units : units;
}

static bool fits(__int128 units) {
    const __int128 limit = (__int128)10000000000000000000U * 10000000000000000000U;
    return units < limit && units > -limit;
}

static bool widen(Decimal *number, int scale) {
    if (scale > DECIMAL_SCALE_MAX ||
        __builtin_mul_overflow(number->units, power_of_ten(scale - number->scale), &number->units))
        return false;
    number->scale = scale;
    return fits(number->units);
}

static bool align(Decimal *a, Decimal *b) {
    return a->scale < b->scale ? widen(a, b->scale) : widen(b, a->scale);
}

bool decimal_parse(const char *text, size_t size, Decimal *number) {
    bool point = false, digits = false;
    *number = (Decimal){0};
    for (size_t i = size > 0 && (*text == '-' || *text == '+'); i < size; i++) {
        if (text[i] == '.' && !point) {
            point = true;
            continue;
        }
        if (!g_ascii_isdigit(text[i]) || __builtin_mul_overflow(number->units, 10, &number->units) ||
            !fits(number->units))
            return false;
        number->units += text[i] - '0';
        number->scale += point;
        digits = true;
    }
    if (digits && *text == '-')
        number->units = -number->units;
    return digits && number->scale <= DECIMAL_SCALE_MAX;
}

char *decimal_write(char *out, Decimal number) {
    char text[48], *at = text + sizeof text;
    __int128 rest = magnitude(number.units);
    for (int place = 0; rest > 0 || place <= number.scale; place++, rest /= 10) {
        if (place == number.scale && place > 0)
            *--at = '.';
        *--at = (char)('0' + (int)(rest % 10));
    }
    if (number.units < 0)
        *--at = '-';
    return mempcpy(out, at, (size_t)(text + sizeof text - at));
}

int decimal_compare(Decimal a, Decimal b) {
    Decimal x = a, y = b;
    if (align(&x, &y))
        return (x.units > y.units) - (x.units < y.units);
    /* The one that cannot be widened is the larger by far. */
    return a.scale < b.scale ? (a.units > 0 ? 1 : -1) : (b.units > 0 ? -1 : 1);
}

bool decimal_add(Decimal a, Decimal b, Decimal *sum) {
    if (!align(&a, &b))
        return false;
    sum->scale = a.scale;
    return !__builtin_add_overflow(a.units, b.units, &sum->units) && fits(sum->units);
}

bool decimal_multiply(Decimal a, Decimal b, Decimal *product) {
    product->scale = a.scale + b.scale;
    return !__builtin_mul_overflow(a.units, b.units, &product->units) && fits(product->units) &&
           product->scale <= DECIMAL_SCALE_MAX;
}

bool decimal_divide(Decimal a, Decimal b, Decimal *quotient) {
    int least = a.scale, most = MIN(a.scale + EXTRA_PLACES, DECIMAL_SCALE_MAX);
    __int128 divisor = magnitude(b.units), rest = magnitude(a.units) % divisor;
    Decimal result = {magnitude(a.units) / divisor, a.scale - b.scale};
    /* Long division, which goes on while there is a remainder and room. Most of it can be one step. */
    int stride = most - result.scale;
    if (stride <= 18 && magnitude(a.units) <= INT64_MAX) {
        __int128 shifted = magnitude(a.units) * powers_of_ten[stride], units = shifted / divisor;
        if (units * divisor != shifted) {
            result = (Decimal){units, most};
            rest = shifted - units * divisor;
        }
    }
    for (__int128 next, wider; result.scale < least || (rest && result.scale < most); result.scale++) {
        if (__builtin_mul_overflow(rest, 10, &next) || __builtin_mul_overflow(result.units, 10, &wider) ||
            !fits(wider)) {
            if (result.scale < least)
                return false;
            break;
        }
        result.units = wider + next / divisor;
        rest = next % divisor;
    }
    result.units += rest >= divisor - rest;
    *quotient = (Decimal){(a.units < 0) != (b.units < 0) ? -result.units : result.units, result.scale};
    return fits(result.units);
}

bool decimal_remainder(Decimal a, Decimal b, Decimal *remainder) {
    if (!align(&a, &b))
        return false;
    *remainder = (Decimal){a.units % b.units, a.scale};
    return true;
}

bool decimal_round(Decimal number, int places, Rounding rounding, Decimal *rounded) {
    *rounded = number;
    if (places >= number.scale)
        return widen(rounded, places);
    if (number.scale - places > DECIMAL_SCALE_MAX)
        return false;
    __int128 unit = power_of_ten(number.scale - places), rest = number.units % unit;
    *rounded = (Decimal){number.units / unit + rounding_step(rounding, rest, unit), places};
    return widen(rounded, MAX(places, 0));
}

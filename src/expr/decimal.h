/* Exact decimal numbers of up to 38 digits. Functions give false on overflow. */
#pragma once

#include "common/base.h"

#define DECIMAL_SCALE_MAX 38

/* units / 10^scale. The scale is kept, so 125.00 stays 125.00. */
typedef struct {
    __int128 units;
    int scale;
} Decimal;

typedef enum {
    ROUND_NEAREST, /* halves away from zero */
    ROUND_DOWN,
    ROUND_UP,
} Rounding;

extern const int64_t powers_of_ten[19];

/* What to add to a quotient that was cut towards zero. */
static inline int rounding_step(Rounding rounding, __int128 rest, __int128 unit) {
    __int128 size = rest < 0 ? -rest : rest;
    bool moves = rounding == ROUND_NEAREST ? size >= unit - size : rounding == ROUND_UP ? rest > 0 : rest < 0;
    return rest < 0 ? -moves : moves;
}

bool decimal_parse(const char *text, size_t size, Decimal *number);
/* Gives the end of the text, which takes at most 41 bytes. */
char *decimal_write(char *out, Decimal number);
int decimal_compare(Decimal a, Decimal b);

bool decimal_add(Decimal a, Decimal b, Decimal *sum);
bool decimal_multiply(Decimal a, Decimal b, Decimal *product);
/* Exact if that takes at most 12 more places than the dividend has. The divisor must not be 0. */
bool decimal_divide(Decimal a, Decimal b, Decimal *quotient);
bool decimal_remainder(Decimal a, Decimal b, Decimal *remainder);
/* Places below 0 round to tens, hundreds and so on. */
bool decimal_round(Decimal number, int places, Rounding rounding, Decimal *rounded);

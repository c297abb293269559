/* Days, civil dates and time zones, fast enough for every row. */
#pragma once

#include "common/base.h"

/* 0001-01-01 and 9999-12-31, as days since 1970. */
#define DAY_FIRST (-719162)
#define DAY_LAST 2932896

typedef struct {
    int year, month, day;
} Civil;

static inline int64_t floor_divide(int64_t number, int64_t unit) {
    return number / unit - (number % unit < 0);
}

static inline int month_days(int year, int month) {
    return month != 2 ? 30 + ((month + month / 8) & 1)
                      : 28 + (year % 4 == 0 && (year % 100 || year % 400 == 0));
}

static inline bool civil_is_valid(Civil date) {
    return date.year >= 1 && date.year <= 9999 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= month_days(date.year, date.month);
}

/* Both count years from March, which puts the leap day last. */
static inline int64_t civil_to_days(Civil date) {
    unsigned year = (unsigned)date.year - (date.month <= 2), month = (unsigned)(date.month + 9) % 12;
    return (int64_t)(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5) + date.day -
           719469;
}

static inline Civil civil_of_days(int64_t days) {
    unsigned quarters = 4 * (unsigned)(CLAMP(days, DAY_FIRST - 1, DAY_LAST + 1) + 719468) + 3;
    unsigned in_century = quarters % 146097 | 3, in_year = in_century % 1461 / 4,
             month = (5 * in_year + 2) / 153;
    return (Civil){(int)(quarters / 146097 * 100 + in_century / 1461 + (month >= 10)),
                   (int)(month + 2) % 12 + 1, (int)(in_year - (153 * month + 2) / 5 + 1)};
}

typedef struct Zone Zone;

/* NULL names the local one. Gives NULL if there is none of that name. It lasts as long as the process. */
Zone *zone_get(const char *name);
const char *zone_abbreviation(const Zone *zone, Usec time);
/* A local time is counted as if its zone were UTC. */
Usec zone_to_local(Zone *zone, Usec time);
Usec zone_to_utc(Zone *zone, Usec local);

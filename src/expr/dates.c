/* Functions on dates and timestamps. The parts of a timestamp are those of the local zone. */
#include "expr/tree.h"

#include <time.h>

#define VARIANT (call->term->function->variant)
/* 0001-01-01 and 9999-12-31. */
#define DAY_FIRST (-719162)
#define DAY_LAST 2932896

static Mark give_date(Call *call, __int128 days) {
    return days < DAY_FIRST || days > DAY_LAST ? call_fail(call, "the date is not in the years 1 to 9999")
                                               : call_give_integer(call, (int64_t)days);
}

static struct tm parts_at(TrancheType type, int64_t value) {
    struct tm parts = {0};
    if (type == TRANCHE_DATE)
        gmtime_r(&(time_t){value * 86400}, &parts);
    else
        localtime_r(&(time_t){value / SECOND - (value % SECOND < 0)}, &parts);
    return parts;
}

static struct tm parts_of(const Call *call) {
    return parts_at(call_type(call, 0), call->in->integer);
}

static Mark give_day(Call *call, struct tm parts) {
    return give_date(call, timegm(&(struct tm){
                               .tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday}) /
                               86400);
}

static Mark now(Call *call) {
    return VARIANT ? give_day(call, parts_at(TRANCHE_TIMESTAMP, g_get_real_time()))
                   : call_give_integer(call, g_get_real_time() / SECOND * SECOND);
}

static Mark date_of(Call *call) {
    return give_day(call, parts_of(call));
}

static Mark part(Call *call) {
    struct tm parts = parts_of(call);
    const int values[] = {parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                          parts.tm_wday ?: 7,   parts.tm_hour,    parts.tm_min};
    return call_give_integer(call, values[VARIANT]);
}

static Mark add_days(Call *call) {
    return give_date(call, call->in[0].integer + (__int128)VARIANT * call->in[1].integer);
}

/* In days, or in seconds. */
static Mark difference(Call *call) {
    return call_give_integer(call, (call->in[0].integer - call->in[1].integer) / VARIANT);
}

static Mark add_seconds(Call *call) {
    __int128 time = call->in[0].integer + (__int128)SECOND * call->in[1].integer;
    return give_date(call, time / DAY) ?: call_give_integer(call, (int64_t)time);
}

enum {
    MONTH_SAME_DAY,
    MONTH_START,
    MONTH_END,
};

/* A day that the month lacks becomes its last. */
static Mark move_in_month(Call *call) {
    struct tm parts = parts_of(call);
    parts.tm_mon += call->count > 1 ? (int)CLAMP(call->in[1].integer, -1000000, 1000000) : 0;
    struct tm last = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon + 1, .tm_mday = 0};
    timegm(&last);
    parts.tm_mday = VARIANT == MONTH_START ? 1
                    : VARIANT == MONTH_END ? last.tm_mday
                                           : MIN(parts.tm_mday, last.tm_mday);
    return give_day(call, parts);
}

static Mark format(Call *call) {
    struct tm parts = parts_of(call);
    char text[256] = "";
    if (call->in[1].text.size > 0 && strftime(text, sizeof text, call_string(call, 1), &parts) == 0)
        return call_fail(call, "strftime gives nothing, or more than %zu bytes", sizeof text - 1);
    return call_give_text(call, g_strdup(text));
}

/* The timestamp first, so that loose text with a time of day is taken too. */
#define EITHER(name, rest, kernel, variant)                                                                  \
    {name, "T" rest, kernel, variant}, {                                                                     \
        name, "D" rest, kernel, variant                                                                      \
    }

const Function time_functions[] = {
    {"now", ">T", now},
    {"today", ">D", now, true},
    {"+", "Di>D", add_days, 1},
    {"-", "Di>D", add_days, -1},
    {"-", "DD>i", difference, 1},
    {"-", "TT>i", difference, SECOND},
    {"add_days", "Di>D", add_days, 1},
    {"add_seconds", "Ti>T", add_seconds},
    EITHER("add_months", "i>D", move_in_month, MONTH_SAME_DAY),
    EITHER("month_start", ">D", move_in_month, MONTH_START),
    EITHER("month_end", ">D", move_in_month, MONTH_END),
    EITHER("date", ">D", date_of, 0),
    EITHER("year", ">i", part, 0),
    EITHER("month", ">i", part, 1),
    EITHER("day", ">i", part, 2),
    EITHER("weekday", ">i", part, 3),
    EITHER("hour", ">i", part, 4),
    EITHER("minute", ">i", part, 5),
    EITHER("strftime", "s>s", format, 0),
    {0},
};

/* Functions on dates and timestamps. The parts of a timestamp are those of the local zone. */
#include "expr/tree.h"

static Usec clock_set;

void expr_set_clock(Usec time) {
    clock_set = time;
}

static Cell give_date(Arena *arena, __int128 days) {
    return days < DAY_FIRST || days > DAY_LAST ? cell_bad(arena, "the date is not in the years 1 to 9999")
                                               : cell_integer((int64_t)days);
}

static ALWAYS_INLINE Usec local_time(const Call *call) {
    return call->type == TRANCHE_DATE ? ARG(0).integer * DAY
                                      : zone_to_local(call->term->converter.zone, ARG(0).integer);
}

static ALWAYS_INLINE int64_t local_day(const Call *call) {
    return call->type == TRANCHE_DATE ? ARG(0).integer : floor_divide(local_time(call), DAY);
}

KERNEL(now, LENIENT) {
    Usec time = (clock_set ?: g_get_real_time()) / SECOND * SECOND;
    return cell_integer(call->variant ? zone_to_local(call->term->converter.zone, time) / DAY : time);
}

KERNEL(date_of, 1) {
    return give_date(call->arena, local_day(call));
}

KERNEL(date_part, 1) {
    int64_t day = local_day(call);
    Civil date = civil_of_days(day);
    const int64_t values[] = {date.year, date.month, date.day, (day % 7 + 10) % 7 + 1};
    return cell_integer(values[call->variant]);
}

/* The variant is the part's length in minutes. */
KERNEL(clock_part, 1) {
    int64_t minute = (local_time(call) % DAY + DAY) % DAY / MINUTE;
    return cell_integer(call->variant == 1 ? minute % 60 : minute / 60);
}

KERNEL(add_days, 2) {
    return give_date(call->arena, ARG(0).integer + (__int128)call->variant * ARG(1).integer);
}

/* In days, or in seconds. */
KERNEL(difference, 2) {
    return cell_integer((ARG(0).integer - ARG(1).integer) / call->variant);
}

KERNEL(add_seconds, 2) {
    __int128 time = ARG(0).integer + (__int128)SECOND * ARG(1).integer;
    return time >= DAY_FIRST * DAY && time < (DAY_LAST + 1) * DAY ? cell_integer((int64_t)time)
                                                                  : give_date(call->arena, INT64_MAX);
}

enum {
    MONTH_SAME_DAY,
    MONTH_START,
    MONTH_END,
};

/* A day that the month lacks becomes its last. */
KERNEL(move_in_month, VARIADIC) {
    Civil date = civil_of_days(local_day(call));
    int months = date.year * 12 + date.month - 1 +
                 (call->count > 1 ? (int)CLAMP(ARG(1).integer, -1000000, 1000000) : 0);
    int last = month_days(months / 12, months % 12 + 1);
    date = (Civil){months / 12, months % 12 + 1,
                   call->variant == MONTH_START ? 1
                   : call->variant == MONTH_END ? last
                                                : MIN(date.day, last)};
    return give_date(call->arena, civil_is_valid(date) ? civil_to_days(date) : INT64_MAX);
}

KERNEL(format, 2) {
    Converter converter = {call->type, TRANCHE_STRING, .date_format = STRING(1),
                           .zone = call->term->converter.zone};
    Cell text = ARG(0);
    cells_write(&converter, &text, &text, 1, call->arena);
    return text.size || !ARG(1).size
               ? text
               : cell_bad(call->arena, "strftime gives nothing, or more than 255 bytes");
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
    EITHER("year", ">i", date_part, 0),
    EITHER("month", ">i", date_part, 1),
    EITHER("day", ">i", date_part, 2),
    EITHER("weekday", ">i", date_part, 3),
    EITHER("hour", ">i", clock_part, 60),
    EITHER("minute", ">i", clock_part, 1),
    EITHER("strftime", "s>s", format, 0),
    {0},
};

/* The slots of a schedule, from OnCalendar or cron syntax.
 *
 * A slot in the hour that daylight saving skips falls on the moment of the change. One in the hour that is
 * repeated comes once, unless the schedule runs in the hours before and after too: then its pace is kept. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

#define YEAR_FIRST 1970
#define YEAR_LAST 2199

typedef enum {
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_WEEKDAY, /* Monday is 1, and Sunday 7 */
    FIELD_HOUR,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_COUNT,
} Field;

typedef struct {
    const char *name;
    int least, most;
} FieldRange;

extern const FieldRange field_ranges[FIELD_COUNT];

typedef struct {
    uint64_t allowed[FIELD_COUNT][4]; /* a bit for each value, from the field's least */
    bool days_from_end;               /* day 1 is the month's last */
    bool day_or_weekday;              /* either is enough, as in cron */
    GTimeZone *zone;
} Calendar;

/* `zone` may be NULL for the machine's. */
int calendar_from_systemd(const char *text, const char *zone, Calendar *calendar, Fault *fault);
int calendar_from_cron(const char *text, const char *zone, Calendar *calendar, Fault *fault);
/* From a schedule's checked settings. */
int calendar_from_settings(Record given, Calendar *calendar, Fault *fault);
/* Also refuses one that never fires, or will not again. */
int calendar_check_settings(Record given, bool from_now, Fault *fault);
void calendar_clear(Calendar *calendar);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Calendar, calendar_clear)

/* The first slot after a time, or 0. */
Usec calendar_next(const Calendar *calendar, Usec after);
/* The last slot in (after, until], or 0. */
Usec calendar_last(const Calendar *calendar, Usec after, Usec until);

/* For the two parsers. */
int calendar_allow(Calendar *calendar, Field field, int from, int to, int step, Fault *fault);
int calendar_set_zone(Calendar *calendar, const char *name, Fault *fault);
/* Reads a number, or a month's or weekday's name, and moves on. Gives -1 if there is none. */
int calendar_take_value(const char **at, Field field);

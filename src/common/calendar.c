#include "common/calendar.h"

#include <time.h>

const FieldRange field_ranges[FIELD_COUNT] = {
    {"year", YEAR_FIRST, YEAR_LAST},
    {"month", 1, 12},
    {"day", 1, 31},
    {"weekday", 1, 7},
    {"hour", 0, 23},
    {"minute", 0, 59},
    {"second", 0, 59},
};

int calendar_allow(Calendar *calendar, Field field, int from, int to, int step, Fault *fault) {
    const FieldRange *range = &field_ranges[field];
    if (from < range->least || from > range->most || to < range->least || to > range->most)
        return fault_invalid(fault, "the %s must be from %d to %d", range->name, range->least, range->most);
    if (to < from || step < 1)
        return fault_invalid(fault,
                             step < 1 ? "the step of the %s must be a number above 0"
                                      : "the range of the %s runs backwards",
                             range->name);
    for (int bit = from - range->least; bit <= to - range->least; bit += step)
        calendar->allowed[field][bit / 64] |= UINT64_C(1) << bit % 64;
    return 0;
}

static bool allows(const Calendar *calendar, Field field, int value) {
    int bit = value - field_ranges[field].least;
    return calendar->allowed[field][bit / 64] >> bit % 64 & 1;
}

int calendar_take_value(const char **at, Field field) {
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    size_t length = strspn(*at, "0123456789");
    if (length > 0) {
        int value = length > 6 ? 999999 : (int)strtol(*at, NULL, 10);
        *at += length;
        return value;
    }
    while (g_ascii_isalpha((*at)[length]))
        length++;
    const char *const *names = field == FIELD_MONTH ? months : field == FIELD_WEEKDAY ? weekdays : NULL;
    for (int i = 0; names && names[i]; i++) {
        if ((length == 3 || length == strlen(names[i])) && g_ascii_strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return -1;
}

int calendar_set_zone(Calendar *calendar, const char *name, Fault *fault) {
    /* Only names from the zone database: GLib would also read any file, or take "CET-1" as a rule. */
    g_autofree char *path = name ? g_build_filename("/usr/share/zoneinfo", name, NULL) : NULL;
    if (!name)
        calendar->zone = g_time_zone_new_local();
    else if (g_ascii_strcasecmp(name, "UTC") == 0)
        calendar->zone = g_time_zone_new_utc();
    else if (g_ascii_isalpha(*name) && !strchr(name, '.') && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        calendar->zone = g_time_zone_new_identifier(path);
    return calendar->zone
               ? 0
               : fault_invalid(fault, "\"%.80s\" is not a time zone such as Europe/Berlin or UTC", name);
}

void calendar_clear(Calendar *calendar) {
    g_clear_pointer(&calendar->zone, g_time_zone_unref);
}

static bool allows_day(const Calendar *calendar, const struct tm *day) {
    int last = g_date_get_days_in_month(day->tm_mon + 1, (GDateYear)(day->tm_year + 1900));
    bool by_date =
        allows(calendar, FIELD_DAY, calendar->days_from_end ? last + 1 - day->tm_mday : day->tm_mday);
    bool by_weekday = allows(calendar, FIELD_WEEKDAY, day->tm_wday ?: 7);
    return calendar->day_or_weekday ? by_date || by_weekday : by_date && by_weekday;
}

/* The first match at or after a reading of the wall clock, in seconds as if it were UTC. 0 for none. */
static int64_t next_on_wall(const Calendar *calendar, int64_t wall) {
    struct tm at;
    for (wall = MAX(wall, 1); gmtime_r(&(time_t){wall}, &at) && at.tm_year + 1900 <= YEAR_LAST;) {
        if (!allows(calendar, FIELD_YEAR, at.tm_year + 1900) || !allows(calendar, FIELD_MONTH, at.tm_mon + 1))
            wall = timegm(&(struct tm){.tm_year = at.tm_year, .tm_mon = at.tm_mon + 1, .tm_mday = 1});
        else if (!allows_day(calendar, &at))
            wall += 86400 - wall % 86400;
        else if (!allows(calendar, FIELD_HOUR, at.tm_hour))
            wall += 3600 - wall % 3600;
        else if (!allows(calendar, FIELD_MINUTE, at.tm_min))
            wall += 60 - wall % 60;
        else if (!allows(calendar, FIELD_SECOND, at.tm_sec))
            wall++;
        else
            return wall;
    }
    return 0;
}

/* A period is a stretch of time with one offset from UTC. */
static int period_at(const Calendar *calendar, int64_t time) {
    return g_time_zone_find_interval(calendar->zone, G_TIME_TYPE_UNIVERSAL, time);
}

/* The first second after `period`, which `inside` is not past and `beyond` is. */
static int64_t period_end(const Calendar *calendar, int period, int64_t inside, int64_t beyond) {
    while (beyond - inside > 1) {
        int64_t middle = inside + (beyond - inside) / 2;
        *(period_at(calendar, middle) <= period ? &inside : &beyond) = middle;
    }
    return beyond;
}

static bool is_unwanted_repeat(const Calendar *calendar, int period, int64_t time, int64_t wall) {
    int set_back = period > 0 ? g_time_zone_get_offset(calendar->zone, period - 1) -
                                    g_time_zone_get_offset(calendar->zone, period)
                              : 0;
    int hour = (int)(wall % 86400 / 3600);
    bool keeps_pace =
        allows(calendar, FIELD_HOUR, (hour + 23) % 24) && allows(calendar, FIELD_HOUR, (hour + 1) % 24);
    return set_back > 0 && period_at(calendar, time - set_back) < period && !keeps_pace;
}

Usec calendar_next(const Calendar *calendar, Usec after) {
    int64_t from = after / SECOND + 1;
    for (int period = period_at(calendar, from - 1);;) {
        int offset = g_time_zone_get_offset(calendar->zone, period);
        int64_t wall = next_on_wall(calendar, from + offset), time = wall - offset;
        if (!wall)
            return 0;
        if (period_at(calendar, time) == period) {
            if (!is_unwanted_repeat(calendar, period, time, wall))
                return time * SECOND;
            from = time + 1;
            continue;
        }
        from = period_end(calendar, period, from - 1, time);
        period = period_at(calendar, from);
        if (wall < from + g_time_zone_get_offset(calendar->zone, period))
            return from * SECOND;
    }
}

Usec calendar_last(const Calendar *calendar, Usec after, Usec until) {
    /* By halving, since a long outage may have missed millions. */
    Usec last = calendar_next(calendar, after);
    if (!last || last > until)
        return 0;
    while (until - last >= SECOND) {
        Usec middle = last + (until - last) / SECOND / 2 * SECOND, next = calendar_next(calendar, middle);
        if (next && next <= until)
            last = next;
        else
            until = middle;
    }
    return last;
}

int calendar_from_settings(Record given, Calendar *calendar, Fault *fault) {
    const char *systemd = record_get(given, "calendar"), *cron = record_get(given, "cron"),
               *zone = record_get(given, "timezone");
    if (!systemd == !cron)
        return fault_invalid(fault, "a schedule takes either the setting calendar or the setting cron");
    if ((systemd ? calendar_from_systemd(systemd, zone, calendar, fault)
                 : calendar_from_cron(cron, zone, calendar, fault)) < 0)
        return fault_at(fault, "%s \"%.80s\"", systemd ? "calendar" : "cron", systemd ?: cron);
    return 0;
}

int calendar_check_settings(Record given, bool from_now, Fault *fault) {
    g_auto(Calendar) calendar = {0};
    if (calendar_from_settings(given, &calendar, fault) < 0)
        return -EINVAL;
    if (calendar_next(&calendar, from_now ? g_get_real_time() : 0))
        return 0;
    return fault_invalid(fault, "the schedule never fires: %s",
                         calendar_next(&calendar, 0) ? "all its times are past" : "there is no such date");
}

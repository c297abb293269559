#include "common/times.h"

#include "common/text.h"

#include <time.h>

#define SPAN_MAX (36500 * DAY)
#define YEAR_10000 INT64_C(253402300800)

static const struct {
    const char *names;
    Usec size;
} units[] = {
    {"y|year|years", 365 * DAY + 6 * HOUR},
    {"month|months", 30 * DAY + 10 * HOUR + 30 * MINUTE},
    {"w|week|weeks", 7 * DAY},
    {"d|day|days", DAY},
    {"h|hr|hour|hours", HOUR},
    {"min|m|mins|minute|minutes", MINUTE},
    {"s|sec|secs|second|seconds", SECOND},
    {"ms|msec", MSEC},
    {"us|usec", 1},
};

static Usec unit_size(const char *text, size_t length) {
    /* systemd reads "M" as months and many people mean minutes, so it is neither. */
    if (length == 1 && *text == 'M')
        return 0;
    g_autofree char *name = g_ascii_strdown(text, (gssize)length);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (text_in_list(name, units[i].names))
            return units[i].size;
    return 0;
}

int span_parse(const char *text, Usec *span) {
    double total = 0;
    const char *at = text;
    do {
        const char *start = at;
        char *end;
        double number = g_ascii_strtod(at, &end);
        if (end == at || end != at + strspn(at, "0123456789."))
            return -EINVAL;
        at = end + strspn(end, " ");
        size_t length = 0;
        while (g_ascii_isalpha(at[length]))
            length++;
        Usec size = length > 0 ? unit_size(at, length) : start == text && !*at ? SECOND : 0;
        if (size == 0)
            return -EINVAL;
        total += number * (double)size;
        at += length + strspn(at + length, " ");
    } while (*at);
    if (total > (double)SPAN_MAX)
        return -ERANGE;
    *span = (Usec)(total + 0.5); /* NOLINT(bugprone-incorrect-roundings): never negative */
    return 0;
}

/* Reads `least` to `most` digits and moves on, or gives -1. */
static int take_digits(const char **at, int least, int most) {
    int value = 0, count = 0;
    for (; count < most && g_ascii_isdigit((*at)[count]); count++)
        value = value * 10 + (*at)[count] - '0';
    *at += count;
    return count >= least ? value : -1;
}

static bool take(const char **at, char c) {
    bool found = **at == c;
    *at += found;
    return found;
}

const char *date_parse(const char *text, GDate *date) {
    size_t lead = strspn(text, "0123456789");
    char separator = text[lead];
    int year, month, day;
    if (lead == 8) {
        year = take_digits(&text, 4, 4);
        month = take_digits(&text, 2, 2);
        day = take_digits(&text, 2, 2);
    } else if (lead == 4 ? separator && strchr("-/.", separator) : separator == '.') {
        /* With the year last, only dots say that the day comes first. */
        int first = take_digits(&text, 1, 4);
        month = take(&text, separator) ? take_digits(&text, 1, 2) : -1;
        int last = !take(&text, separator) ? -1
                   : lead == 4             ? take_digits(&text, 1, 2)
                                           : take_digits(&text, 4, 4);
        year = lead == 4 ? first : last;
        day = lead == 4 ? last : first;
    } else
        return NULL;
    if (year < 1 || month < 1 || day < 1 || day > 31 ||
        !g_date_valid_dmy((GDateDay)day, month, (GDateYear)year))
        return NULL;
    g_date_clear(date, 1);
    g_date_set_dmy(date, (GDateDay)day, month, (GDateYear)year);
    return text;
}

/* "HH:MM[:SS[.FRACTION]]" as a span since midnight, or -1. */
static Usec take_clock(const char **at) {
    int hour = take_digits(at, 1, 2);
    int minute = take(at, ':') ? take_digits(at, 2, 2) : -1;
    int second = take(at, ':') ? take_digits(at, 2, 2) : 0;
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59)
        return -1;
    Usec clock = hour * HOUR + minute * MINUTE + second * SECOND;
    if (take(at, '.'))
        for (Usec digit = SECOND / 10; g_ascii_isdigit(**at); digit /= 10)
            clock += digit * take_digits(at, 1, 1);
    return clock;
}

static Usec time_from(const GDate *date, Usec clock, GTimeZone *zone) {
    g_autoptr(GDateTime) time =
        g_date_time_new(zone, g_date_get_year(date), g_date_get_month(date), g_date_get_day(date),
                        (int)(clock / HOUR), (int)(clock % HOUR / MINUTE), 0);
    return time ? g_date_time_to_unix(time) * SECOND + clock % MINUTE : 0;
}

static int calendar_time_parse(const char *text, Usec now, Usec *time) {
    bool today = g_ascii_strncasecmp(text, "today", 5) == 0,
         tomorrow = g_ascii_strncasecmp(text, "tomorrow", 8) == 0;
    GDate date;
    const char *rest = date_parse(text, &date);
    bool dated = rest;
    if (!dated)
        rest = text + (today ? 5 : tomorrow ? 8 : 0);
    bool only_clock = rest == text;

    rest += dated && *rest == 'T' ? 1 : strspn(rest, " ");
    Usec clock = only_clock || g_ascii_isdigit(*rest) ? take_clock(&rest) : 0;
    rest += strspn(rest, " ");
    if (clock < 0 || *rest == '/' || strchr(rest, '.'))
        return -EINVAL;
    g_autoptr(GTimeZone) zone = *rest ? g_time_zone_new_identifier(rest) : g_time_zone_new_local();
    if (!zone)
        return -EINVAL;

    if (!dated) {
        g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now / SECOND);
        g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
        g_date_clear(&date, 1);
        g_date_set_dmy(&date, (GDateDay)g_date_time_get_day_of_month(local), g_date_time_get_month(local),
                       (GDateYear)g_date_time_get_year(local));
        if (tomorrow || (only_clock && time_from(&date, clock, zone) < now))
            g_date_add_days(&date, 1);
    }
    *time = time_from(&date, clock, zone);
    return 0;
}

int time_parse(const char *text, Usec now, Usec *time) {
    Usec span = 0;
    gint64 seconds;
    if (g_ascii_strcasecmp(text, "now") == 0 || (*text == '+' && span_parse(text + 1, &span) == 0))
        *time = now + span;
    else if (*text == '@' && g_ascii_string_to_signed(text + 1, 10, 0, YEAR_10000 - 1, &seconds, NULL))
        *time = seconds * SECOND;
    else
        return calendar_time_parse(text, now, time);
    return 0;
}

Usec retry_delay(Usec first, int64_t retries) {
    Usec delay = first;
    for (int64_t i = 0; i < retries && delay > 0 && delay < HOUR; i++)
        delay *= 2;
    return MAX(first, MIN(delay, HOUR));
}

Phrase span_phrase(Usec span) {
    Phrase phrase;
    if (span < SECOND)
        snprintf(phrase.text, sizeof phrase.text, "%" PRId64 "ms", span / MSEC);
    else if (span < MINUTE)
        snprintf(phrase.text, sizeof phrase.text, "%.3gs", (double)span / SECOND);
    else {
        Usec large = span < HOUR ? MINUTE : span < DAY ? HOUR : DAY;
        Usec small = span < HOUR ? SECOND : span < DAY ? MINUTE : HOUR;
        const char *const names[] = {"d", "h", "min", "s"}, *const *name =
                                                                names + (span < DAY) + (span < HOUR);
        int length = snprintf(phrase.text, sizeof phrase.text, "%d%s", (int)(span / large), name[0]);
        if (span % large >= small)
            snprintf(phrase.text + length, sizeof phrase.text - (size_t)length, " %d%s",
                     (int)(span % large / small), name[1]);
    }
    return phrase;
}

Phrase time_phrase(Usec time) {
    Phrase phrase = {""};
    struct tm parts;
    if (localtime_r(&(time_t){time / SECOND}, &parts))
        strftime(phrase.text, sizeof phrase.text, "%F %T %Z", &parts);
    return phrase;
}

Phrase time_iso(Usec time) {
    Phrase phrase = {""};
    struct tm parts;
    Usec fraction = (time % SECOND + SECOND) % SECOND;
    if (gmtime_r(&(time_t){(time - fraction) / SECOND}, &parts)) {
        size_t length = strftime(phrase.text, sizeof phrase.text, "%FT%T", &parts);
        snprintf(phrase.text + length, sizeof phrase.text - length, fraction ? ".%06dZ" : "Z", (int)fraction);
    }
    return phrase;
}

char *progress_text(int64_t rows, int64_t rate, Usec left) {
    return g_strdup_printf(left < 0 ? "%" PRId64 " rows read, %" PRId64 " rows/s"
                                    : "%" PRId64 " rows read, %" PRId64 " rows/s, about %s left",
                           rows, rate, span_phrase((left + SECOND) / SECOND * SECOND).text);
}

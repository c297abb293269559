/* OnCalendar syntax, as in systemd.time(7), to the whole second. */
#include "common/calendar.h"

#include "common/text.h"

#include <time.h>

static const char *const shorthands[][2] = {
    {"minutely", "*:*:00"},
    {"hourly", "*:00:00"},
    {"daily", "00:00:00"},
    {"weekly", "Mon 00:00:00"},
    {"monthly", "*-*-01"},
    {"quarterly", "*-01,04,07,10-01"},
    {"semiannually|semi-annually|biannually|bi-annually", "*-01,07-01"},
    {"yearly|annually", "*-01-01"},
};

static int take_number(const char **at, Field field) {
    int value = g_ascii_isdigit(**at) ? calendar_take_value(at, field) : -1;
    return field == FIELD_YEAR && value >= 0 && value < 100 ? value + (value < 70 ? 2000 : 1900) : value;
}

/* "*", or a list of VALUE[..VALUE][/STEP]. */
static int field_parse(Calendar *calendar, Field field, const char *text, Fault *fault) {
    const FieldRange *range = &field_ranges[field];
    if (strcmp(text, "*") == 0)
        return calendar_allow(calendar, field, range->least, range->most, 1, fault);
    for (const char *at = text;; at++) {
        int from = take_number(&at, field), to = from, step = 1;
        bool ranged = at[0] == '.' && at[1] == '.';
        at += ranged ? 2 : 0;
        if (ranged)
            to = take_number(&at, field);
        if (*at == '/') {
            at++;
            step = calendar_take_value(&at, FIELD_SECOND);
            to = ranged ? to : range->most;
            /* Counted from the end, a repetition runs towards that end. */
            if (field == FIELD_DAY && calendar->days_from_end && !ranged && step > 0 && from > 0) {
                to = from;
                from = (from - 1) % step + 1;
            }
        }
        if (from < 0 || to < 0 || (*at && *at != ','))
            return fault_invalid(fault, "cannot read the %s \"%.40s\"%s", range->name, text,
                                 g_str_has_prefix(text, "*/") ? ": a repetition needs its start, as in 0/15"
                                                              : "");
        if (calendar_allow(calendar, field, from, to, step, fault) < 0)
            return -EINVAL;
        if (!*at)
            return 0;
    }
}

static int weekdays_parse(Calendar *calendar, const char *text, Fault *fault) {
    for (const char *at = text; *at; at += *at == ',') {
        int from = g_ascii_isalpha(*at) ? calendar_take_value(&at, FIELD_WEEKDAY) : -1, to = from;
        if (*at == '-' || g_str_has_prefix(at, "..")) {
            at += *at == '-' ? 1 : 2;
            to = g_ascii_isalpha(*at) ? calendar_take_value(&at, FIELD_WEEKDAY) : -1;
        }
        if (from < 0 || to < 0 || (*at && *at != ','))
            return fault_invalid(
                fault, "\"%.40s\" is neither a weekday such as Mon..Fri nor a word such as daily", text);
        if (calendar_allow(calendar, FIELD_WEEKDAY, from, to, 1, fault) < 0)
            return -EINVAL;
    }
    return 0;
}

static int date_part_parse(Calendar *calendar, const char *text, Fault *fault) {
    g_auto(GStrv) parts = g_strsplit_set(text, "-~", -1);
    unsigned count = g_strv_length(parts);
    const char *tilde = strchr(text, '~');
    if (count < 2 || count > 3 || (tilde && strpbrk(tilde + 1, "-~")))
        return fault_invalid(fault, "\"%.40s\" is neither a date such as *-*-01 nor a time such as 02:30",
                             text);
    calendar->days_from_end = tilde;
    return field_parse(calendar, FIELD_YEAR, count == 3 ? parts[0] : "*", fault) ?: field_parse(calendar, FIELD_MONTH, parts[count - 2], fault)
           ?: field_parse(calendar, FIELD_DAY, parts[count - 1], fault);
}

static int time_part_parse(Calendar *calendar, const char *text, Fault *fault) {
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);
    return field_parse(calendar, FIELD_HOUR, parts[0], fault) ?: field_parse(calendar, FIELD_MINUTE, parts[1], fault)
           ?: field_parse(calendar, FIELD_SECOND, parts[2] ?: "0", fault);
}

/* Replaces a leading shorthand or "@SECONDS". */
static char *expand(const char *text) {
    g_autofree char *first = g_ascii_strdown(text, (gssize)strcspn(text, " \t"));
    const char *rest = text + strlen(first);
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++)
        if (text_in_list(first, shorthands[i][0]))
            return g_strconcat(shorthands[i][1], rest, NULL);
    gint64 seconds;
    struct tm parts;
    char spelt[48];
    if (*text == '@' && g_ascii_string_to_signed(text + 1, 10, 0, INT64_C(1) << 36, &seconds, NULL) &&
        gmtime_r(&(time_t){seconds}, &parts) && strftime(spelt, sizeof spelt, "%F %T UTC", &parts))
        return g_strdup(spelt);
    return g_strdup(text);
}

int calendar_from_systemd(const char *text, const char *zone, Calendar *calendar, Fault *fault) {
    g_autofree char *expanded = expand(text + strspn(text, " \t"));
    char *rest = NULL, *word = strtok_r(expanded, " \t", &rest);
    *calendar = (Calendar){0};
    if (!word)
        return fault_invalid(fault, "it is empty");

    const char *parts[] = {"Mon..Sun", "*-*-*", "00:00"};
    for (size_t i = 0; word && i < G_N_ELEMENTS(parts); i++) {
        bool letter = g_ascii_isalpha(*word), clock = strchr(word, ':');
        if (i == 0 ? letter : !letter && clock == (i == 2)) {
            parts[i] = word;
            word = strtok_r(NULL, " \t", &rest);
        }
    }
    if (weekdays_parse(calendar, parts[0], fault) < 0 || date_part_parse(calendar, parts[1], fault) < 0 ||
        time_part_parse(calendar, parts[2], fault) < 0)
        return -EINVAL;
    if (word && (!g_ascii_isalpha(*word) || strtok_r(NULL, " \t", &rest)))
        return fault_invalid(fault, "\"%.40s\" is out of place: the order is weekdays, date, time, zone",
                             word);
    if (word && zone && !streq(word, zone))
        return fault_invalid(fault, "it names the zone %.40s, and the setting timezone another", word);
    return calendar_set_zone(calendar, word ?: zone, fault);
}

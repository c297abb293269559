/* cron syntax, as in crontab(5), with an optional sixth field for the year. */
#include "common/calendar.h"

#include "common/text.h"

static const char *const shorthands[][2] = {
    {"@yearly|@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
    {"@daily|@midnight", "0 0 * * *"},  {"@hourly", "0 * * * *"},
};

static const Field order[] = {FIELD_MINUTE, FIELD_HOUR, FIELD_DAY, FIELD_MONTH, FIELD_WEEKDAY, FIELD_YEAR};

/* Sunday is both 0 and 7 here. */
static int allow_weekdays(Calendar *calendar, int from, int to, int step, Fault *fault) {
    to = to == 0 && from > 0 ? 7 : to;
    from = from == 7 && to < 7 ? 0 : from;
    if (from > 0 || step < 1)
        return calendar_allow(calendar, FIELD_WEEKDAY, from ?: 1, to, step, fault);
    return calendar_allow(calendar, FIELD_WEEKDAY, 7, 7, 1, fault)
               ?: step > to ? 0
                            : calendar_allow(calendar, FIELD_WEEKDAY, step, to, step, fault);
}

/* A list of "*" or VALUE[-VALUE], each with an optional /STEP. */
static int field_parse(Calendar *calendar, Field field, const char *text, Fault *fault) {
    const FieldRange *range = &field_ranges[field];
    for (const char *at = text;; at++) {
        bool every = *at == '*' && ++at;
        int from = !every                   ? calendar_take_value(&at, field)
                   : field == FIELD_WEEKDAY ? 0
                                            : range->least,
            step = 1;
        int to = every || *at == '/'  ? range->most
                 : *at == '-' && ++at ? calendar_take_value(&at, field)
                                      : from;
        if (*at == '/' && ++at)
            step = calendar_take_value(&at, FIELD_SECOND);
        if (from < 0 || to < 0 || (*at && *at != ','))
            return fault_invalid(fault, "cannot read the %s \"%.40s\"", range->name, text);
        if ((field == FIELD_WEEKDAY ? allow_weekdays(calendar, from, to, step, fault)
                                    : calendar_allow(calendar, field, from, to, step, fault)) < 0)
            return -EINVAL;
        if (!*at)
            return 0;
    }
}

int calendar_from_cron(const char *text, const char *zone, Calendar *calendar, Fault *fault) {
    g_autofree char *line = g_strstrip(g_ascii_strdown(text, -1));
    *calendar = (Calendar){0};
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++)
        if (text_in_list(line, shorthands[i][0]))
            return calendar_from_cron(shorthands[i][1], zone, calendar, fault);

    const char *fields[G_N_ELEMENTS(order)] = {[5] = "*"};
    size_t count = 0;
    for (char *rest = NULL, *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        if (count++ < G_N_ELEMENTS(fields))
            fields[count - 1] = word;
    if (count < 5 || count > 6)
        return fault_invalid(fault, "expected minute, hour, day, month, weekday and perhaps year; or one of "
                                    "@hourly, @daily, @weekly, @monthly and @yearly");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (field_parse(calendar, order[i], fields[i], fault) < 0)
            return -EINVAL;
    calendar->day_or_weekday = *fields[2] != '*' && *fields[4] != '*';
    return calendar_allow(calendar, FIELD_SECOND, 0, 0, 1, fault) ?: calendar_set_zone(calendar, zone, fault);
}

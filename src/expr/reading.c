/* Values from text, as people and programs spell them. A spelling that could mean two things is an error that
 * names the setting which decides it. Each type has a quick path for its plain spelling. */
#include "expr/cell.h"

#include "common/text.h"
#include "common/times.h"

#include <math.h>
#include <time.h>

#define SPELLING_MAX 400

static Cell refuse(const Converter *converter, const char *text, const char *why, const char *setting,
                   Arena *arena) {
    g_autofree char *shown = text_display(text, 80);
    bool advises = setting && !converter->in_expression;
    return cell_bad(arena, "\"%s\" is not a valid %s%s%s%s%s", shown, type_name(converter->to),
                    why ? ": " : "", why ?: "", advises ? "; set " : "", advises ? setting : "");
}

/* A sign, at most 18 digits, and perhaps a point among them. */
static inline bool read_plain_number(Cell text, char point, Cell *number) {
    const char *at = text.text, *end = at + text.size, *fraction = NULL;
    bool negative = *at == '-';
    uint64_t units = 0;
    if (text.size > 18 || (at += negative) == end)
        return false;
    for (const char *first = at; at < end; at++) {
        unsigned digit = (unsigned)(guchar)*at - '0';
        if (G_LIKELY(digit < 10))
            units = units * 10 + digit;
        else if (!point || *at != point || fraction || at == first)
            return false;
        else
            fraction = at + 1;
    }
    *number = (Cell){.integer = negative ? -(int64_t)units : (int64_t)units,
                     .scale = (uint16_t)(fraction ? end - fraction : 0)};
    return true;
}

/* The size of a separator of thousands, if one stands here. */
static size_t group_mark(const char *at, char point) {
    static const char *const marks[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    size_t size = *at == (point == ',' ? '.' : ',');
    for (size_t i = 0; !size && i < G_N_ELEMENTS(marks); i++)
        size = g_str_has_prefix(at, marks[i]) ? strlen(marks[i]) : 0;
    return size && strspn(at + size, "0123456789") == 3 ? size : 0;
}

/* Writes the number with a point and without groups. Gives false if the text is none. */
static bool number_tidy(const char *at, char point, char *out) {
    bool dash = g_str_has_prefix(at, "\xe2\x88\x92");
    if (dash || *at == '-')
        *out++ = '-';
    at += dash ? 3 : *at == '-' || *at == '+';
    size_t digits = strspn(at, "0123456789");
    bool may_group = digits >= 1 && digits <= 3 && *at != '0';
    out = mempcpy(out, at, digits);
    at += digits;
    for (size_t mark; may_group && (mark = group_mark(at, point)); at += mark + 3)
        out = mempcpy(out, at + mark, 3);
    if (*at == point) {
        size_t places = strspn(++at, "0123456789");
        *out++ = '.';
        out = mempcpy(out, at, places);
        at += places;
        digits += places;
    }
    size_t lead = g_ascii_tolower(*at) == 'e' ? 1 + (at[1] == '-' || at[1] == '+') : 0,
           exponent = lead ? strspn(at + lead, "0123456789") : 0;
    g_strlcpy(out, at, lead + exponent + 1);
    return digits > 0 && !at[exponent ? lead + exponent : 0];
}

static bool decimal_of_tidy(const char *tidy, Decimal *number) {
    size_t size = strcspn(tidy, "eE");
    long exponent = tidy[size] ? CLAMP(strtol(tidy + size + 1, NULL, 10), -1000, 1000) : 0;
    if (!decimal_parse(tidy, size, number))
        return false;
    for (number->scale -= (int)exponent; number->scale < 0; number->scale++)
        if (!decimal_multiply((Decimal){number->units}, (Decimal){10}, &(Decimal){0}))
            return false;
        else
            number->units *= 10;
    return number->scale <= DECIMAL_SCALE_MAX;
}

static Cell read_number(const Converter *converter, const char *text, Arena *arena) {
    static const char choice[] = "decimal to \".\" or \",\"";
    char tidy[SPELLING_MAX + 2], other[SPELLING_MAX + 2];
    bool good = number_tidy(text, converter->decimal ?: '.', tidy),
         good_otherwise =
             strpbrk(text, ".,") && number_tidy(text, converter->decimal == ',' ? '.' : ',', other);
    bool doubtful =
        good_otherwise && !converter->decimal && (converter->to == TRANCHE_INTEGER || strchr(text, ','));
    if (good && doubtful)
        return refuse(converter, text, "its mark could stand before a fraction or between thousands", choice,
                      arena);
    if (!good && good_otherwise && (converter->to != TRANCHE_INTEGER || !strchr(other, '.')))
        return refuse(converter, text,
                      converter->decimal == ',' ? "it has a decimal point" : "it has a decimal comma",
                      converter->decimal == ',' ? "decimal to \".\"" : "decimal to \",\"", arena);
    if (!good)
        return refuse(converter, text, NULL, NULL, arena);

    Decimal number, whole;
    if (converter->to == TRANCHE_FLOAT) {
        double real = g_ascii_strtod(tidy, NULL);
        return isfinite(real) ? (Cell){.real = real}
                              : refuse(converter, text, "it is too large", NULL, arena);
    }
    if (!decimal_of_tidy(tidy, &number))
        return refuse(converter, text, "it has more than 38 digits", NULL, arena);
    if (converter->to == TRANCHE_DECIMAL)
        return cell_of_decimal(arena, number);
    /* A spreadsheet writes a long id as 1.23457E+15, and its digits are gone. */
    if (strpbrk(tidy, "eE") || !decimal_round(number, 0, ROUND_DOWN, &whole) ||
        decimal_compare(number, whole) != 0)
        return refuse(converter, text, NULL, NULL, arena);
    return whole.units == (int64_t)whole.units
               ? cell_integer((int64_t)whole.units)
               : refuse(converter, text, "it has more than 64 bits", NULL, arena);
}

/* Below 0 unless both are digits. */
static inline int two_digits(const char *at) {
    unsigned tens = (unsigned)(guchar)at[0] - '0', ones = (unsigned)(guchar)at[1] - '0';
    return tens < 10 && ones < 10 ? (int)(tens * 10 + ones) : -10000;
}

static inline bool read_plain_date(const char *at, int64_t *days) {
    Civil date = {two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5), two_digits(at + 8)};
    if (at[4] != '-' || at[7] != '-' || !civil_is_valid(date))
        return false;
    *days = civil_to_days(date);
    return true;
}

/* What follows a date: perhaps a time of day, and perhaps a zone. */
static bool read_clock(const char *at, const char *end, Zone *zone, int64_t days, Usec *time) {
    Usec clock = 0;
    if (end - at >= 5 && strchr("Tt ", *at)) {
        bool narrow = at[2] == ':';
        int hour = narrow ? two_digits((char[]){'0', at[1]}) : two_digits(at + 1), second = 0;
        at += 3 - narrow;
        int minute = end - at >= 3 && *at == ':' ? two_digits(at + 1) : -1;
        if (minute >= 0 && end - (at += 3) >= 3 && *at == ':') {
            second = two_digits(at + 1);
            at += 3;
        }
        if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59)
            return false;
        if (end - at >= 2 && (*at == '.' || *at == ','))
            for (Usec digit = SECOND / 10; ++at < end && g_ascii_isdigit(*at); digit /= 10)
                clock += digit * (*at - '0');
        const char *word = at + (at < end && *at == ' ');
        if (end - word >= 2 && hour <= 12 && strchr("AaPp", *word) && g_ascii_tolower(word[1]) == 'm') {
            hour = hour % 12 + (g_ascii_tolower(*word) == 'p' ? 12 : 0);
            at = word + 2;
        }
        clock += hour * HOUR + minute * MINUTE + second * SECOND;
    }
    at += at < end && *at == ' ';
    *time = days * DAY + clock;
    ptrdiff_t left = end - at;
    if (left == 0)
        *time = zone ? zone_to_utc(zone, *time) : *time;
    if (left == 0 || (left == 1 && g_ascii_tolower(*at) == 'z') ||
        (left == 3 && (memcmp(at, "UTC", 3) == 0 || memcmp(at, "GMT", 3) == 0)))
        return true;
    if ((*at != '+' && *at != '-') || (left != 3 && left != 5 && (left != 6 || at[3] != ':')))
        return false;
    int hours = two_digits(at + 1), minutes = left > 3 ? two_digits(end - 2) : 0;
    *time -= (*at == '-' ? -1 : 1) * (hours * HOUR + minutes * MINUTE);
    return hours >= 0 && hours <= 23 && minutes >= 0 && minutes <= 59;
}

/* Gives what follows the date, or NULL. `parts` gets any time of day that the format has. */
static const char *read_date_as(const char *text, const char *format, struct tm *parts, int64_t *days) {
    *parts = (struct tm){0};
    const char *rest = strptime(text, format, parts);
    Civil date = {parts->tm_year + 1900, parts->tm_mon + 1, parts->tm_mday};
    if (!rest || !civil_is_valid(date) || date.year < 1000)
        return NULL;
    *days = civil_to_days(date);
    return rest;
}

/* Gives what follows the date, or NULL with perhaps a cause. */
static const char *read_any_date(const char *text, int64_t *days, const char **why) {
    static const char *const formats[] = {"%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",  "%m-%d-%Y",
                                          "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"};
    GDate date;
    struct tm parts;
    const char *rest = date_parse(text, &date);
    if (rest) {
        *days = date_to_days(&date);
        return rest;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        int64_t reading;
        const char *after = read_date_as(text, formats[i], &parts, &reading);
        if (after && rest && reading != *days) {
            *why = "its day and its month could each be the other";
            return NULL;
        }
        *days = after ? reading : *days;
        rest = after ?: rest;
    }
    return rest;
}

static Cell read_time(const Converter *converter, const char *text, Arena *arena) {
    const char *why = NULL, *format = converter->date_format;
    struct tm parts = {0};
    int64_t days = 0;
    Usec time;
    const char *rest = format ? read_date_as(text, format, &parts, &days) : NULL;
    /* A file may have dates in its own format, and timestamps as a machine wrote them. */
    if (format && !rest && strlen(text) >= 10 && read_plain_date(text, &days)) {
        parts = (struct tm){0};
        rest = text + 10;
    }
    if (!format)
        rest = read_any_date(text, &days, &why);
    if (!rest)
        return refuse(converter, text, format ? "it does not fit date-format" : why,
                      format                                 ? NULL
                      : why                                  ? "date-format to DD/MM/YYYY or MM/DD/YYYY"
                      : strlen(text) >= 10 && text[4] == '-' ? NULL
                                                             : "date-format if it is spelt otherwise",
                      arena);
    Usec clock = parts.tm_hour * HOUR + parts.tm_min * MINUTE + parts.tm_sec * SECOND;
    bool zoned = format && strstr(format, "%z"), is_date = converter->to == TRANCHE_DATE;
    if (!*rest && (clock || zoned))
        time = is_date ? days * DAY + clock
               : zoned ? days * DAY + clock - parts.tm_gmtoff * SECOND
                       : zone_to_utc(converter->zone, days * DAY + clock);
    else if (clock ||
             (!read_clock(rest, rest + strlen(rest), is_date ? NULL : converter->zone, days, &time) &&
              (is_date || format || time_parse(text, 0, &time) < 0)))
        return refuse(converter, text, NULL, NULL, arena);
    if (is_date && time != days * DAY)
        return refuse(converter, text, "it has a time of day, as a timestamp has", NULL, arena);
    return cell_integer(is_date ? days : time);
}

static Cell read_boolean(const Converter *converter, char *text, Arena *arena) {
    char word[8] = "";
    for (size_t i = 0; i < sizeof word - 1 && text[i]; i++)
        word[i] = g_ascii_tolower(text[i]);
    bool yes = text_in_list(word, "true|1|t|yes|y|on");
    return yes || text_in_list(word, "false|0|f|no|n|off") ? cell_integer(yes)
                                                           : refuse(converter, text, NULL, NULL, arena);
}

static G_GNUC_NO_INLINE Cell read_slowly(const Converter *converter, Cell given, Arena *arena) {
    char buffer[SPELLING_MAX + 1];
    size_t size = MIN(given.size, SPELLING_MAX);
    *(char *)mempcpy(buffer, given.text, size) = '\0';
    if (strlen(buffer) != given.size)
        return refuse(converter, buffer, NULL, NULL, arena);
    char *text = g_strstrip(buffer);
    return !*text                             ? CELL_NULL
           : converter->to == TRANCHE_BOOLEAN ? read_boolean(converter, text, arena)
           : type_is_time(converter->to)      ? read_time(converter, text, arena)
                                              : read_number(converter, text, arena);
}

static inline __attribute__((always_inline)) bool read_quickly(const Converter *converter, TrancheType type,
                                                               Cell text, Cell *value) {
    int64_t days;
    *value = (Cell){0};
    switch (type) {
    case TRANCHE_INTEGER:
        return read_plain_number(text, 0, value);
    case TRANCHE_DECIMAL:
        return read_plain_number(text, converter->decimal ?: '.', value);
    case TRANCHE_FLOAT:
        /* Both numbers are exact as doubles, so their quotient is rightly rounded. */
        if (!read_plain_number(text, converter->decimal ?: '.', value) || llabs(value->integer) >= INT64_C(1)
                                                                                                       << 53)
            return false;
        *value = (Cell){.real = (double)value->integer / (double)powers_of_ten[value->scale]};
        return true;
    case TRANCHE_DATE:
        return text.size == 10 && !converter->date_format && read_plain_date(text.text, &value->integer);
    case TRANCHE_TIMESTAMP:
        return text.size >= 10 && !converter->date_format && read_plain_date(text.text, &days) &&
               read_clock(text.text + 10, text.text + text.size, converter->zone, days, &value->integer);
    default:
        value->integer =
            (text.size == 4 && memcmp(text.text, "true", 4) == 0) || (text.size == 1 && *text.text == '1');
        return value->integer || (text.size == 5 && memcmp(text.text, "false", 5) == 0) ||
               (text.size == 1 && *text.text == '0');
    }
}

static inline __attribute__((always_inline)) void read_all(const Converter *converter, TrancheType type,
                                                           const Cell *in, Cell *out, size_t count,
                                                           Arena *arena) {
    for (size_t row = 0; row < count; row++) {
        Cell text = in[row], value;
        if (G_UNLIKELY(text.mark || !text.size))
            out[row] = text.mark ? text : CELL_NULL;
        else
            out[row] =
                read_quickly(converter, type, text, &value) ? value : read_slowly(converter, text, arena);
    }
}

void cells_read(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena) {
    if (converter->to == TRANCHE_INTEGER)
        read_all(converter, TRANCHE_INTEGER, in, out, count, arena);
    else if (converter->to == TRANCHE_DECIMAL)
        read_all(converter, TRANCHE_DECIMAL, in, out, count, arena);
    else
        read_all(converter, converter->to, in, out, count, arena);
}

Cell cell_parse(Arena *arena, TrancheType type, const char *text) {
    Cell cell = cell_string(arena, text);
    Converter converter = {TRANCHE_STRING, type, .zone = type_is_time(type) ? zone_get(NULL) : NULL,
                           .in_expression = true};
    if (!text || type_is_text(type))
        return cell;
    cells_read(&converter, &cell, &cell, 1, arena);
    return cell.mark == TRANCHE_NULL ? refuse(&converter, text, NULL, NULL, arena) : cell;
}

#include "common/value.h"

#include "common/bounds.h"
#include "common/text.h"
#include "common/times.h"

#include <math.h>

static const struct {
    const char *name, *expected;
} types[TYPE_COUNT] = {
    [TRANCHE_STRING] = {"string", "UTF-8 text"},
    [TRANCHE_INTEGER] = {"integer", "an integer such as 42"},
    [TRANCHE_DECIMAL] = {"decimal", "a decimal number such as 1234.50, with a point and no other separator"},
    [TRANCHE_FLOAT] = {"float", "a number such as 0.5 or 1e-3, with a point and no other separator"},
    [TRANCHE_BOOLEAN] = {"boolean", "yes or no"},
    [TRANCHE_DATE] = {"date", "a date in the form YYYY-MM-DD"},
    [TRANCHE_TIMESTAMP] = {"timestamp", "a time such as \"2027-01-31 22:00\", \"22:00\" or \"+10min\""},
    [TRANCHE_BYTES] = {"bytes", "bytes"},
    [TRANCHE_PATH] = {"path", "a path"},
    [TRANCHE_DURATION] = {"duration", "a time span such as 30s, 5min or \"1h 30min\""},
    [TRANCHE_CHOICE] = {"choice", "one of "},
    [TRANCHE_SECRET] = {"secret", "the path of a file that holds the secret"},
    [TRANCHE_SIZE] = {"size", "a size such as 4096, 512K or 1.5G"},
};

const char *type_name(TrancheType type) {
    return types[type].name;
}

int type_from_name(const char *name) {
    for (int type = 0; type < TYPE_COUNT; type++)
        if (streq(types[type].name, name))
            return type;
    return -EINVAL;
}

char *secret_read(const char *path, Fault *fault) {
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *secret = g_malloc(VALUE_BYTES_MAX + 1);
    size_t size = file ? fread(secret, 1, VALUE_BYTES_MAX + 1, file) : 0;
    if (!file || ferror(file) || (size > VALUE_BYTES_MAX && (errno = EFBIG))) {
        fault_write(fault, FAULT_FAILED, "cannot read %s: %m", path);
        return NULL;
    }
    while (size > 0 && (secret[size - 1] == '\n' || secret[size - 1] == '\r'))
        size--;
    return g_strndup(secret, size);
}

/* Past [+-]DIGITS[.DIGITS], or NULL. */
static const char *skip_decimal(const char *text) {
    text += *text == '-' || *text == '+';
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    return whole + fraction > 0 ? text + whole + (fraction ? fraction + 1 : 0) : NULL;
}

static bool size_parse(const char *text, int64_t *size) {
    static const char letters[] = "kmgtp";
    const char *end = g_ascii_isdigit(*text) ? skip_decimal(text) : NULL;
    if (!end)
        return false;
    g_autofree char *unit = g_ascii_strdown(end + strspn(end, " "), -1);
    const char *letter = *unit ? strchr(letters, *unit) : NULL;
    const char *rest = letter ? unit + 1 : unit;
    double bytes =
        g_ascii_strtod(text, NULL) * (double)(letter ? INT64_C(1024) << (10 * (letter - letters)) : 1);
    if ((*rest && !text_in_list(rest, letter ? "b|ib" : "b")) || bytes >= 0x1p63)
        return false;
    *size = (int64_t)bytes;
    return true;
}

static bool integer_parse(TrancheType type, const char *text, int64_t *number) {
    switch (type) {
    case TRANCHE_INTEGER:
        return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, number, NULL);
    case TRANCHE_BOOLEAN: {
        g_autofree char *word = g_ascii_strdown(text, -1);
        *number = text_in_list(word, "true|yes|on|y|1");
        return *number || text_in_list(word, "false|no|off|n|0");
    }
    case TRANCHE_TIMESTAMP:
        return time_parse(text, g_get_real_time(), number) == 0;
    case TRANCHE_DURATION:
        return span_parse(text, number) == 0;
    case TRANCHE_SIZE:
        return size_parse(text, number);
    default:
        return false;
    }
}

int64_t value_integer(TrancheType type, const char *text) {
    int64_t number = 0;
    return text && integer_parse(type, text, &number) ? number : 0;
}

static bool append_choice(const char *choices, const char *text, GString *out) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    const char *found = text_in_list(text, choices) ? text : NULL;
    for (char **word = words; !found && *word; word++)
        if (g_ascii_strcasecmp(*word, text) == 0)
            found = *word;
    if (found)
        g_string_append(out, found);
    return found;
}

static bool append_date(const char *text, GString *out) {
    GDate date;
    if (!streq(date_parse(text, &date), ""))
        return false;
    g_string_append_printf(out, "%04d-%02d-%02d", g_date_get_year(&date), g_date_get_month(&date),
                           g_date_get_day(&date));
    return true;
}

/* For the types in which space around the value means nothing. */
static bool append_trimmed(const TrancheParam *param, const char *given, GString *out, int64_t *number) {
    g_autofree char *text = g_strstrip(g_strdup(given));
    char *end;
    switch (param->type) {
    case TRANCHE_CHOICE:
        return append_choice(param->choices, text, out);
    case TRANCHE_DATE:
        return append_date(text, out);
    case TRANCHE_DECIMAL:
        g_string_append(out, text + (*text == '+'));
        return streq(skip_decimal(text), "");
    case TRANCHE_FLOAT:
        g_string_append(out, text);
        return isfinite(g_ascii_strtod(text, &end)) && end != text && !*end;
    default:
        break;
    }
    if (!integer_parse(param->type, text, number))
        return false;
    if (param->type == TRANCHE_INTEGER)
        g_string_append_printf(out, "%" PRId64, *number);
    else if (param->type == TRANCHE_BOOLEAN)
        g_string_append(out, *number ? "true" : "false");
    else
        g_string_append(out, param->type == TRANCHE_TIMESTAMP ? time_iso(*number).text : text);
    return true;
}

static int check_range(const TrancheParam *param, const char *text, int64_t number, Fault *fault) {
    if ((!param->min && !param->max) || (number >= param->min && number <= param->max))
        return 0;
    const char *side = number < param->min ? "least" : "most";
    int64_t bound = number < param->min ? param->min : param->max;
    if (param->type == TRANCHE_DURATION)
        return fault_invalid(fault, "%.80s is out of range: it must be at %s %s", text, side,
                             span_phrase(bound).text);
    return fault_invalid(fault, "%.80s is out of range: it must be at %s %" PRId64, text, side, bound);
}

int value_check(const TrancheParam *param, const char *text, const char *base, GString *out, Fault *fault) {
    if (strlen(text) > VALUE_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "the value is longer than %zu KiB", VALUE_BYTES_MAX / KIB);

    int64_t number = 0;
    bool good;
    switch (param->type) {
    case TRANCHE_STRING:
    case TRANCHE_BYTES:
        good = param->type == TRANCHE_BYTES || text_is_valid(text);
        g_string_append(out, text);
        break;
    case TRANCHE_PATH:
    case TRANCHE_SECRET:
        good = *text;
        if (*text != '/' && base)
            g_string_append_printf(out, "%s%s", base, g_str_has_suffix(base, "/") ? "" : "/");
        g_string_append(out, text);
        break;
    default:
        good = append_trimmed(param, text, out, &number);
    }
    if (!good)
        return fault_invalid(fault, "\"%.80s\" is not %s%s", text, types[param->type].expected,
                             param->type == TRANCHE_CHOICE ? param->choices : "");
    return check_range(param, text, number, fault);
}

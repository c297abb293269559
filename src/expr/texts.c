/* Functions on text and on paths. Positions count characters from 1; a stray byte is one character. */
#include "expr/tree.h"

#include "common/bounds.h"

#include <sys/stat.h>

#define VARIANT (call->term->function->variant)

enum {
    LEFT = 1,
    RIGHT = 2,
};

static size_t next_character(Record text, size_t at) {
    for (at++; at < text.size && (text.data[at] & 0xc0) == 0x80;)
        at++;
    return at;
}

static int64_t characters(Record text) {
    int64_t count = 0;
    for (size_t at = 0; at < text.size; at = next_character(text, at))
        count++;
    return count;
}

/* The characters from `first` up to `end`, counted from 0. */
static Record slice(Record text, int64_t first, int64_t end) {
    size_t from = 0, to = 0;
    for (int64_t i = 0; i < end && to < text.size; i++) {
        to = next_character(text, to);
        from = i < first ? to : from;
    }
    return (Record){text.data + from, to - from};
}

static Mark give(Call *call, Record text) {
    call->out->text = text;
    return MARK_VALUE;
}

static const char *find(Record text, Record part) {
    return part.size == 0   ? text.data
           : text.size == 0 ? NULL
                            : memmem(text.data, text.size, part.data, part.size);
}

static int64_t small(const Call *call, unsigned index) {
    return CLAMP(call->in[index].integer, INT32_MIN, INT32_MAX);
}

static Mark length(Call *call) {
    return call_give_integer(call, characters(call->in->text));
}

static Mark change_case(Call *call) {
    const char *text = call_string(call, 0);
    bool valid = g_utf8_validate(text, -1, NULL);
    return call_give_text(call, (VARIANT ? (valid ? g_utf8_strup : g_ascii_strup)
                                         : (valid ? g_utf8_strdown : g_ascii_strdown))(text, -1));
}

static Mark trim(Call *call) {
    Record text = call->in->text;
    while ((VARIANT & LEFT) && text.size > 0 && g_ascii_isspace(*text.data))
        text = (Record){text.data + 1, text.size - 1};
    while ((VARIANT & RIGHT) && text.size > 0 && g_ascii_isspace(text.data[text.size - 1]))
        text.size--;
    return give(call, text);
}

static Mark substring(Call *call) {
    int64_t first = small(call, 1) < 0 ? characters(call->in->text) + small(call, 1) : small(call, 1) - 1;
    return give(call, slice(call->in->text, first, call->count > 2 ? first + small(call, 2) : INT64_MAX));
}

static Mark side(Call *call) {
    Record text = call->in->text;
    return give(call, VARIANT == LEFT ? slice(text, 0, small(call, 1))
                                      : slice(text, characters(text) - small(call, 1), INT64_MAX));
}

static Mark concatenate(Call *call) {
    GString *joined = g_string_new(NULL);
    for (unsigned i = 0; i < call->count; i++) {
        if (call->marks[i] == MARK_ERROR) {
            record_free(joined);
            *call->out = call->in[i];
            return MARK_ERROR;
        }
        if (call->marks[i] == MARK_VALUE)
            record_append(joined, call->in[i].text);
    }
    return call_give_text(call, g_string_free(joined, false));
}

static Mark replace(Call *call) {
    Record rest = call->in[0].text, old = call->in[1].text;
    GString *result = g_string_new(NULL);
    for (const char *at; old.size > 0 && result->len < 64 * MIB && (at = find(rest, old));) {
        record_append(result, (Record){rest.data, (size_t)(at - rest.data)});
        record_append(result, call->in[2].text);
        rest = (Record){at + old.size, rest.size - (size_t)(at - rest.data) - old.size};
    }
    record_append(result, rest);
    return call_give_text(call, g_string_free(result, false));
}

static Mark position(Call *call) {
    Record text = call->in[0].text;
    const char *at = find(text, call->in[1].text);
    return call_give_integer(call, !at       ? 0
                                   : VARIANT ? 1
                                             : 1 + characters((Record){text.data, (size_t)(at - text.data)}));
}

static Mark has_affix(Call *call) {
    Record text = call->in[0].text, part = call->in[1].text;
    return call_give_integer(
        call,
        part.size <= text.size &&
            find((Record){text.data + (VARIANT == RIGHT ? text.size - part.size : 0), part.size}, part));
}

static Mark split_part(Call *call) {
    Record rest = call->in[0].text, separator = call->in[1].text;
    if (call->in[2].integer < 1 || separator.size == 0)
        return call_fail(call, "split_part needs a separator, and a part from 1 on");
    for (int64_t part = 1;; part++) {
        const char *at = find(rest, separator);
        size_t size = at ? (size_t)(at - rest.data) : rest.size;
        if (part == call->in[2].integer || !at)
            return give(call, (Record){rest.data, part == call->in[2].integer ? size : 0});
        rest = (Record){at + separator.size, rest.size - size - separator.size};
    }
}

/* Text that is already longer is kept whole: cutting an id would give a wrong one. */
static Mark pad(Call *call) {
    Record text = call->in[0].text, filler = call->count > 2 ? call->in[2].text : (Record){" ", 1};
    if (characters(filler) != 1 || small(call, 1) > (int64_t)VALUE_BYTES_MAX)
        return call_fail(call, "%s needs one character to fill with, and a length of at most %zu",
                         call->term->function->name, VALUE_BYTES_MAX);
    GString *result = g_string_new(NULL);
    record_append(result, VARIANT == RIGHT ? text : (Record){0});
    for (int64_t count = characters(text); count < small(call, 1); count++)
        record_append(result, filler);
    record_append(result, VARIANT == LEFT ? text : (Record){0});
    return call_give_text(call, g_string_free(result, false));
}

/* Going back only to the last "%" is enough, so no pattern takes exponential time. */
static bool like_matches(Record text, const char *pattern) {
    const char *after_any = NULL;
    size_t at = 0, resume = 0;
    while (at < text.size) {
        bool escaped = *pattern == '\\' && pattern[1];
        if (*pattern == '%') {
            after_any = ++pattern;
            resume = at;
        } else if (*pattern == '_' || (*pattern && pattern[escaped] == text.data[at])) {
            at = *pattern == '_' ? next_character(text, at) : at + 1;
            pattern += 1 + escaped;
        } else if (after_any) {
            pattern = after_any;
            at = resume = next_character(text, resume);
        } else
            return false;
    }
    return !pattern[strspn(pattern, "%")];
}

static Mark like(Call *call) {
    if (!VARIANT)
        return call_give_integer(call, like_matches(call->in[0].text, call_string(call, 1)));
    g_autofree char *valid_text = g_utf8_make_valid(call_string(call, 0), -1),
                    *valid_pattern = g_utf8_make_valid(call_string(call, 1), -1);
    g_autofree char *text = g_utf8_strdown(valid_text, -1), *pattern = g_utf8_strdown(valid_pattern, -1);
    return call_give_integer(call, like_matches((Record){text, strlen(text)}, pattern));
}

enum {
    REGEX_TEST,
    REGEX_EXTRACT,
    REGEX_REPLACE,
};

static Mark regex(Call *call) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GMatchInfo) match = NULL;
    const char *text = call_string(call, 0), *pattern = call_string(call, 1);
    if (!g_utf8_validate(text, -1, NULL) || !g_utf8_validate(pattern, -1, NULL))
        return call_fail(call, "a regular expression needs UTF-8 text");
    if (!call->regex || !streq(g_regex_get_pattern(call->regex), pattern)) {
        g_clear_pointer(&call->regex, g_regex_unref);
        if (!(call->regex = g_regex_new(pattern, 0, 0, &error)))
            return call_fail(call, "%s", error->message);
    }
    char *replaced = VARIANT == REGEX_REPLACE
                         ? g_regex_replace(call->regex, text, -1, 0, call_string(call, 2), 0, &error)
                         : NULL;
    bool found = VARIANT != REGEX_REPLACE && g_regex_match_full(call->regex, text, -1, 0, 0, &match, &error);
    if (error || replaced)
        return error ? call_fail(call, "%s", error->message) : call_give_text(call, replaced);
    if (VARIANT == REGEX_TEST)
        return call_give_integer(call, found);
    char *group = found ? g_match_info_fetch(match, call->count > 2 ? (int)MAX(small(call, 2), 0) : 0) : NULL;
    return group ? call_give_text(call, group) : MARK_NULL;
}

int regex_check(const Term *call, Fault *fault) {
    const Term *pattern = call->function->kernel == regex ? call->arguments->pdata[1] : NULL;
    if (!pattern || pattern->function || pattern->slot >= 0 || pattern->type != TRANCHE_STRING)
        return 0;
    g_autoptr(GError) error = NULL;
    g_autofree char *text =
        g_utf8_make_valid(pattern->constant.text.data, (gssize)pattern->constant.text.size);
    g_autoptr(GRegex) compiled = g_regex_new(text, 0, 0, &error);
    return compiled ? 0 : fault_invalid(fault, "%s", error->message);
}

enum {
    PATH_FOLDER,
    PATH_BASE,
    PATH_STEM,
    PATH_EXTENSION,
};

static Mark path_part(Call *call) {
    if (VARIANT == PATH_FOLDER)
        return call_give_text(call, g_path_get_dirname(call_string(call, 0)));
    g_autofree char *base = call->in->text.size ? g_path_get_basename(call_string(call, 0)) : g_strdup("");
    const char *dot = *base ? strrchr(base + 1, '.') : NULL;
    if (VARIANT == PATH_EXTENSION)
        return call_give_text(call, g_strdup(dot ? dot + 1 : ""));
    return call_give_text(call,
                          g_strndup(base, VARIANT == PATH_STEM && dot ? (size_t)(dot - base) : strlen(base)));
}

static Mark file_fact(Call *call) {
    struct stat status;
    const char *path = call_string(call, 0);
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return call_fail(call, "cannot look at %.300s: %s", path, g_strerror(errno));
    return !VARIANT ? call_give_integer(call, exists)
           : exists ? call_give_integer(call, status.st_size)
                    : MARK_NULL;
}

const Function text_functions[] = {
    {"||", "aa>s", concatenate},
    {"concat", "a*>s", concatenate, .lenient = true},
    {"length", "s>i", length},
    {"lower", "s>s", change_case, false},
    {"upper", "s>s", change_case, true},
    {"trim", "s>s", trim, LEFT | RIGHT},
    {"ltrim", "s>s", trim, LEFT},
    {"rtrim", "s>s", trim, RIGHT},
    {"substr", "si>s", substring},
    {"substr", "sii>s", substring},
    {"left", "si>s", side, LEFT},
    {"right", "si>s", side, RIGHT},
    {"replace", "sss>s", replace},
    {"strpos", "ss>i", position},
    {"contains", "ss>b", position, true},
    {"starts_with", "ss>b", has_affix, LEFT},
    {"ends_with", "ss>b", has_affix, RIGHT},
    {"split_part", "ssi>s", split_part},
    {"lpad", "ai>s", pad, LEFT},
    {"lpad", "ais>s", pad, LEFT},
    {"rpad", "ai>s", pad, RIGHT},
    {"rpad", "ais>s", pad, RIGHT},
    {"like", "ss>b", like},
    {"ilike", "ss>b", like, true},
    {"regexp", "ss>b", regex, REGEX_TEST},
    {"regexp_matches", "ss>b", regex, REGEX_TEST},
    {"regexp_extract", "ss>s", regex, REGEX_EXTRACT},
    {"regexp_extract", "ssi>s", regex, REGEX_EXTRACT},
    {"regexp_replace", "sss>s", regex, REGEX_REPLACE},
    {"dirname", "s>s", path_part, PATH_FOLDER},
    {"basename", "s>s", path_part, PATH_BASE},
    {"stem", "s>s", path_part, PATH_STEM},
    {"extension", "s>s", path_part, PATH_EXTENSION},
    {"file_exists", "s>b", file_fact},
    {"file_size", "s>i", file_fact, true},
    {0},
};

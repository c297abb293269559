/* LIKE, and regular expressions on PCRE2. */
#include "expr/tree.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Going back only to the last "%" is enough, so no pattern takes exponential time. */
static bool like_matches(Record text, Record whole) {
    const char *pattern = whole.data, *end = pattern + whole.size, *after_any = NULL;
    size_t at = 0, resume = 0;
    while (at < text.size) {
        bool more = pattern<end, escaped = end - pattern> 1 && *pattern == '\\';
        if (more && *pattern == '%') {
            after_any = ++pattern;
            resume = at;
        } else if (more && (*pattern == '_' || pattern[escaped] == text.data[at])) {
            at = *pattern == '_' ? next_character(text, at) : at + 1;
            pattern += 1 + escaped;
        } else if (after_any == end)
            return true;
        else if (after_any) {
            pattern = after_any;
            resume = next_character(text, resume);
            const char *next = strchr("%_\\", *pattern)
                                   ? text.data + resume
                                   : memchr(text.data + resume, *pattern, text.size - resume);
            at = resume = next ? (size_t)(next - text.data) : text.size;
        } else
            return false;
    }
    while (pattern < end && *pattern == '%')
        pattern++;
    return pattern == end;
}

KERNEL(like, 2) {
    return cell_integer(call->variant
                            ? like_matches(cell_record(text_change_case(call->arena, TEXT(0), false)),
                                           cell_record(text_change_case(call->arena, TEXT(1), false)))
                            : like_matches(TEXT(0), TEXT(1)));
}

enum {
    REGEX_TEST,
    REGEX_EXTRACT,
    REGEX_REPLACE,
};

static Cell regex_error(Arena *arena, int code) {
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(code, message, sizeof message);
    return cell_bad(arena, "in the regular expression: %s", message);
}

static pcre2_code *regex_compile(Record pattern, int *error) {
    return pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size,
                         PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, error, &(PCRE2_SIZE){0}, NULL);
}

void pattern_free(void *pattern) {
    pcre2_code_free(pattern);
}

static int regex_match(const pcre2_code *code, Record text, size_t from, uint32_t options,
                       pcre2_match_data *match) {
    int r = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, from, options, match, NULL);
    return r == PCRE2_ERROR_JIT_STACKLIMIT ? pcre2_match(code, (PCRE2_SPTR)text.data, text.size, from,
                                                         options | PCRE2_NO_JIT, match, NULL)
                                           : r;
}

static Cell regex_group(Record text, pcre2_match_data *match, int groups, int64_t group) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match);
    return group < groups && ends[2 * group] != PCRE2_UNSET && ends[2 * group] <= ends[2 * group + 1]
               ? cell_text(text.data + ends[2 * group], ends[2 * group + 1] - ends[2 * group])
               : CELL_NULL;
}

/* In the replacement, \0 to \9 are the match and its groups. */
static Cell regex_replace(const pcre2_code *code, Record text, Record replacement, pcre2_match_data *match,
                          GString *out, Arena *arena) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match);
    size_t done = 0;
    int groups;
    g_string_truncate(out, 0);
    for (uint32_t options = 0; (groups = regex_match(code, text, done, options, match)) > 0; done = ends[1]) {
        record_append(out, (Record){text.data + done, ends[0] - done});
        for (const char *at = replacement.data, *end = at + replacement.size; at < end; at++) {
            bool escaped = *at == '\\' && at + 1 < end;
            at += escaped;
            if (escaped && g_ascii_isdigit(*at))
                record_append(out, cell_record(regex_group(text, match, groups, *at - '0')));
            else
                g_string_append_c(out, escaped && *at == 'n' ? '\n' : escaped && *at == 't' ? '\t' : *at);
        }
        if (out->len > TEXT_BYTES_MAX)
            return text_too_long(arena);
        options = ends[0] == ends[1] ? PCRE2_NOTEMPTY_ATSTART : 0;
    }
    record_append(out, (Record){text.data + done, text.size - done});
    return groups == PCRE2_ERROR_NOMATCH ? cell_copy_text(arena, out->str, out->len)
                                         : regex_error(arena, groups);
}

/* What the rows of one call share. */
static _Thread_local struct {
    pcre2_match_data *match;
    pcre2_code *code;
    Cell pattern;
    GString *text;
} scratch;

KERNEL(regex_rows, VARIADIC) {
    int r = 0;
    if (!call->term->pattern &&
        (!scratch.code || cell_compare(TRANCHE_STRING, scratch.pattern, ARG(1)) != 0)) {
        pcre2_code_free(scratch.code);
        scratch.pattern = ARG(1);
        if (!(scratch.code = regex_compile(TEXT(1), &r)))
            return regex_error(call->arena, r);
    }
    const pcre2_code *code = call->term->pattern ?: scratch.code;
    if (call->variant == REGEX_REPLACE)
        return regex_replace(code, TEXT(0), TEXT(2), scratch.match, scratch.text, call->arena);
    r = regex_match(code, TEXT(0), 0, 0, scratch.match);
    if (r < 0 && r != PCRE2_ERROR_NOMATCH)
        return regex_error(call->arena, r);
    return call->variant == REGEX_TEST
               ? cell_integer(r >= 0)
               : regex_group(TEXT(0), scratch.match, r, call->count > 2 ? MAX(ARG(2).integer, 0) : 0);
}

static void regex(const Call *call, size_t rows, Cell *out) {
    g_autoptr(GString) text = scratch.text = g_string_new(NULL);
    scratch.match = pcre2_match_data_create(256, NULL);
    regex_rows(call, rows, out);
    pcre2_match_data_free(scratch.match);
    g_clear_pointer(&scratch.code, pcre2_code_free);
}

int pattern_prepare(Term *call, Fault *fault) {
    const Term *pattern = call->function->kernel == regex ? call->arguments->pdata[1] : NULL;
    g_auto(Arena) arena = {0};
    int error;
    if (!pattern || pattern->function || pattern->slot >= 0 || pattern->constant.mark)
        return 0;
    if (!(call->pattern = regex_compile(cell_record(pattern->constant), &error)))
        return fault_invalid(fault, "%s", regex_error(&arena, error).text);
    pcre2_jit_compile(call->pattern, PCRE2_JIT_COMPLETE);
    return 0;
}

const Function pattern_functions[] = {
    {"like", "ss>b", like},
    {"ilike", "ss>b", like, true},
    {"regexp", "ss>b", regex, REGEX_TEST},
    {"regexp_matches", "ss>b", regex, REGEX_TEST},
    {"regexp_extract", "ss>s", regex, REGEX_EXTRACT},
    {"regexp_extract", "ssi>s", regex, REGEX_EXTRACT},
    {"regexp_replace", "sss>s", regex, REGEX_REPLACE},
    {0},
};

/* Functions on text and on paths. Positions count characters from 1. */
#include "expr/tree.h"

#include "common/bounds.h"

#include <sys/stat.h>

#define HIGH_BITS UINT64_C(0x8080808080808080)
#define SMALL(index) CLAMP(ARG(index).integer, INT32_MIN, INT32_MAX)

enum {
    LEFT = 1,
    RIGHT = 2,
};

static inline bool is_ascii(Record text) {
    uint64_t all = 0;
    for (size_t at = 0; at < text.size; at += sizeof all) {
        uint64_t word;
        memcpy(&word, text.data + at, sizeof word);
        all |=
            GUINT64_FROM_LE(word) << (text.size - at < sizeof word ? 8 * (sizeof word - text.size + at) : 0);
    }
    return !(all & HIGH_BITS);
}

static inline int64_t characters(Record text) {
    if (is_ascii(text))
        return (int64_t)text.size;
    int64_t count = 1;
    for (size_t at = 1; at < text.size; at++)
        count += (text.data[at] & 0xc0) != 0x80;
    return count;
}

/* The characters from `first` up to `end`, counted from 0. */
static inline Cell slice(Record text, int64_t first, int64_t end) {
    size_t to = (size_t)CLAMP(end, 0, (int64_t)text.size), from = (size_t)CLAMP(first, 0, (int64_t)to);
    if (is_ascii((Record){text.data, to}))
        return cell_text(text.data + from, to - from);
    from = to = 0;
    for (int64_t i = 0; i < end && to < text.size; i++) {
        to = next_character(text, to);
        from = i < first ? to : from;
    }
    return cell_text(text.data + from, to - from);
}

const char *text_find(Record text, Record part) {
    if (part.size == 0 || part.size > text.size)
        return part.size ? NULL : text.data;
    /* memmem() needs some time to get going. */
    if (text.size > 256 && part.size > 1)
        return memmem(text.data, text.size, part.data, part.size);
    const char *last = text.data + text.size - part.size;
    for (const char *at = text.data; at <= last && (at = memchr(at, *part.data, (size_t)(last + 1 - at)));
         at++)
        if (part.size == 1 || memcmp(at, part.data, part.size) == 0)
            return at;
    return NULL;
}

KERNEL(length, 1) {
    return cell_integer(characters(TEXT(0)));
}

/* A character at a time, so that no language's rules come into it. */
Cell text_change_case(Arena *arena, Record text, bool upper) {
    char *start = arena_room(arena, 2 * text.size), *out = start;
    unsigned first = upper ? 'a' : 'A';
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        gunichar c = (guchar)*at < 0x80 ? 0 : g_utf8_get_char_validated(at, end - at);
        if (G_LIKELY(c == 0 || c > 0x10ffff)) {
            *out++ = (char)(*at ^ ((guchar)*at - first < 26) << 5);
            at++;
            continue;
        }
        out += g_unichar_to_utf8(upper ? g_unichar_toupper(c) : g_unichar_tolower(c), out);
        at = g_utf8_next_char(at);
    }
    arena->at = out;
    return cell_text(start, (size_t)(out - start));
}

KERNEL(change_case, 1) {
    return text_change_case(call->arena, TEXT(0), call->variant);
}

KERNEL(trim, 1) {
    Record text = TEXT(0);
    while ((call->variant & LEFT) && text.size > 0 && g_ascii_isspace(*text.data))
        text = (Record){text.data + 1, text.size - 1};
    while ((call->variant & RIGHT) && text.size > 0 && g_ascii_isspace(text.data[text.size - 1]))
        text.size--;
    return cell_text(text.data, text.size);
}

KERNEL(substring, VARIADIC) {
    int64_t first = SMALL(1) < 0 ? characters(TEXT(0)) + SMALL(1) : SMALL(1) - 1;
    return slice(TEXT(0), first, call->count > 2 ? first + SMALL(2) : INT64_MAX);
}

KERNEL(side, 2) {
    return call->variant == LEFT ? slice(TEXT(0), 0, SMALL(1))
                                 : slice(TEXT(0), characters(TEXT(0)) - SMALL(1), INT64_MAX);
}

/* May write 16 bytes too many, as the arena allows. */
static inline char *put(char *out, Record text) {
    if (text.size > 0 && text.size <= 16)
        memmove(out, text.data, 16);
    else
        memcpy(out, text.data, text.size);
    return out + text.size;
}

/* With the variant, a null is passed over. */
KERNEL(concatenate, LENIENT) {
    size_t size = 0;
    bool null = false;
    for (unsigned i = 0; i < call->count; i++) {
        if (ARG(i).mark == TRANCHE_BAD)
            return ARG(i);
        null |= ARG(i).mark;
        size += ARG(i).size;
    }
    if ((null && !call->variant) || size > TEXT_BYTES_MAX)
        return size > TEXT_BYTES_MAX ? text_too_long(call->arena) : CELL_NULL;
    char *start = arena_room(call->arena, size), *out = start;
    for (unsigned i = 0; i < call->count; i++)
        out = put(out, TEXT(i));
    call->arena->at = out;
    return cell_text(start, size);
}

static inline Record after(Record text, const char *found, size_t size) {
    return (Record){found + size, text.size - (size_t)(found - text.data) - size};
}

KERNEL(replace, 3) {
    Record text = TEXT(0), old = TEXT(1), rest = text;
    size_t count = 0;
    for (const char *at; old.size > 0 && (at = text_find(rest, old)); count++)
        rest = after(rest, at, old.size);
    size_t size = text.size - count * old.size + count * TEXT(2).size;
    if (count == 0 || size > TEXT_BYTES_MAX)
        return count ? text_too_long(call->arena) : cell_text(text.data, text.size);
    char *start = arena_room(call->arena, size), *out = start;
    for (rest = text; count > 0; count--) {
        const char *at = text_find(rest, old);
        out = put(put(out, (Record){rest.data, (size_t)(at - rest.data)}), TEXT(2));
        rest = after(rest, at, old.size);
    }
    call->arena->at = put(out, rest);
    return cell_text(start, size);
}

KERNEL(position, 2) {
    Record text = TEXT(0);
    const char *at = text_find(text, TEXT(1));
    return cell_integer(!at || call->variant ? at != NULL
                                             : 1 + characters((Record){text.data, (size_t)(at - text.data)}));
}

KERNEL(has_affix, 2) {
    Record text = TEXT(0), part = TEXT(1);
    return cell_integer(
        part.size <= text.size &&
        memcmp(text.data + (call->variant == RIGHT ? text.size - part.size : 0), part.data, part.size) == 0);
}

KERNEL(split_part, 3) {
    Record rest = TEXT(0), separator = TEXT(1);
    if (ARG(2).integer < 1 || separator.size == 0)
        return cell_bad(call->arena, "split_part needs a separator, and a part from 1 on");
    for (int64_t part = 1;; part++) {
        const char *at = text_find(rest, separator);
        if (part == ARG(2).integer || !at)
            return cell_text(rest.data, part != ARG(2).integer ? 0
                                        : at                   ? (size_t)(at - rest.data)
                                                               : rest.size);
        rest = after(rest, at, separator.size);
    }
}

/* Text that is already longer is kept whole: cutting an id would give a wrong one. */
KERNEL(pad, VARIADIC) {
    static const char blank[TRANCHE_PADDING] = " ";
    Record text = TEXT(0), filler = call->count > 2 ? TEXT(2) : (Record){blank, 1};
    if (characters(filler) != 1 || filler.size > 4 || SMALL(1) > (int64_t)VALUE_BYTES_MAX)
        return cell_bad(call->arena, "%s needs one character to fill with, and a length of at most %zu",
                        call->term->function->name, VALUE_BYTES_MAX);
    size_t missing = (size_t)MAX(SMALL(1) - characters(text), 0);
    char *start = arena_room(call->arena, text.size + missing * filler.size);
    char *out = call->variant == RIGHT ? put(start, text) : start;
    while (missing-- > 0)
        out = put(out, filler);
    call->arena->at = call->variant == LEFT ? put(out, text) : out;
    return cell_text(start, (size_t)(call->arena->at - start));
}

enum {
    PATH_FOLDER,
    PATH_BASE,
    PATH_STEM,
    PATH_EXTENSION,
};

KERNEL(path_part, 1) {
    if (call->variant == PATH_FOLDER)
        return text_taken(call->arena, g_path_get_dirname(STRING(0)));
    Cell base = ARG(0).size ? text_taken(call->arena, g_path_get_basename(STRING(0))) : ARG(0);
    const char *dot = base.size && !base.mark ? strrchr(base.text + 1, '.') : NULL;
    if (call->variant == PATH_EXTENSION)
        return dot ? cell_text(dot + 1, strlen(dot + 1)) : cell_text(NULL, 0);
    return call->variant == PATH_STEM && dot ? cell_text(base.text, (size_t)(dot - base.text)) : base;
}

KERNEL(file_fact, 1) {
    struct stat status;
    const char *path = STRING(0);
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return cell_bad(call->arena, "cannot look at %.300s: %s", path, g_strerror(errno));
    return !call->variant ? cell_integer(exists) : exists ? cell_integer(status.st_size) : CELL_NULL;
}

const Function text_functions[] = {
    {"||", "aa>s", concatenate},
    {"concat", "a*>s", concatenate, true},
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
    {"dirname", "s>s", path_part, PATH_FOLDER},
    {"basename", "s>s", path_part, PATH_BASE},
    {"stem", "s>s", path_part, PATH_STEM},
    {"extension", "s>s", path_part, PATH_EXTENSION},
    {"file_exists", "s>b", file_fact},
    {"file_size", "s>i", file_fact, true},
    {0},
};

#include "json.h"

#define DEPTH_MAX 200

static const char *read_value(JsonLine *line, const JsonPath *path, const char *at);

static __attribute__((cold)) const char *refuse(JsonLine *line, const char *at, const char *why) {
    line->error_at = line->error ? line->error_at : at;
    line->error = line->error ?: why;
    return NULL;
}

static ALWAYS_INLINE const char *skip_space(const char *at) {
    while (G_UNLIKELY(*at == ' ' || *at == '\t'))
        at++;
    return at;
}

static ALWAYS_INLINE const char *next_special(const char *at) {
    for (;; at += sizeof(Bytes)) {
        Bytes bytes = bytes_at(at);
        unsigned found = MASK((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (G_LIKELY(found))
            return at + __builtin_ctz(found);
    }
}

static int hex_unit(const char *at) {
    int unit = *at == '\\' && at[1] == 'u' ? 0 : -1;
    for (int i = 2; i < 6 && unit >= 0; i++)
        unit = g_ascii_isxdigit(at[i]) ? unit * 16 + g_ascii_xdigit_value(at[i]) : -1;
    return unit;
}

static const char *read_escape(JsonLine *line, const char *at, char **out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
    if (letter) {
        *(*out)++ = meanings[letter - letters];
        return at + 2;
    }
    int unit = hex_unit(at), low = unit >> 10 == 0xd800 >> 10 ? hex_unit(at + 6) : -1;
    if (unit < 0 || (unit >> 11 == 0xd800 >> 11 && low >> 10 != 0xdc00 >> 10))
        return refuse(line, at, "a string has a wrong escape");
    *out +=
        g_unichar_to_utf8((gunichar)(low < 0 ? unit : 0x10000 + (unit - 0xd800) * 1024 + low - 0xdc00), *out);
    return at + (low < 0 ? 6 : 12);
}

static G_GNUC_NO_INLINE const char *read_escaped(JsonLine *line, const char *at, Cell *cell) {
    const char *end = next_special(at);
    while (*end == '\\' && (guchar)end[1] >= ' ')
        end = next_special(end + 2);
    if (*end != '"')
        return refuse(line, end, "a string is not closed, or has a control character in it");
    char *start = tranche_alloc(line->context, (size_t)(end - at)), *out = start;
    while (at && at < end) {
        const char *stop = next_special(at);
        out = mempcpy(out, at, (size_t)(stop - at));
        at = stop < end ? read_escape(line, stop, &out) : end;
    }
    *cell = cell_text(start, (size_t)(out - start));
    return at ? end + 1 : NULL;
}

/* After the opening quote. */
static ALWAYS_INLINE const char *read_string(JsonLine *line, const char *at, Cell *cell) {
    const char *end = next_special(at);
    *cell = cell_text(at, (size_t)(end - at));
    return G_LIKELY(*end == '"') ? end + 1 : read_escaped(line, at, cell);
}

static ALWAYS_INLINE const char *skip_digits(const char *at) {
    for (;; at += sizeof(Bytes)) {
        unsigned others = MASK((Bytes)(bytes_at(at) - '0') > 9);
        if (G_LIKELY(others))
            return at + __builtin_ctz(others);
    }
}

static ALWAYS_INLINE const char *read_number(JsonLine *line, const char *start) {
    const char *digits = start + (*start == '-'), *at = skip_digits(digits);
    bool good = at > digits && (*digits != '0' || at == digits + 1);
    if (*at == '.') {
        digits = at + 1;
        good &= (at = skip_digits(digits)) > digits;
    }
    if (G_UNLIKELY((*at | 0x20) == 'e')) {
        digits = at + 1 + (at[1] == '-' || at[1] == '+');
        good &= (at = skip_digits(digits)) > digits;
    }
    return G_LIKELY(good) ? at : refuse(line, start, "a value is expected");
}

static ALWAYS_INLINE const char *read_member(JsonLine *line, const JsonPath *path, const char *at) {
    Cell cell;
    const char *end = *at == '"'                         ? read_string(line, at + 1, &cell)
                      : (guchar)(*at - '-') <= '9' - '-' ? read_number(line, at)
                                                         : read_value(line, path, at);
    if (end && path && path->column >= 0 && line->columns[path->column])
        line->columns[path->column][line->row] = *at == '"' ? cell
                                                 : *at == 'n'
                                                     ? CELL_NULL
                                                     : (Cell){.text = at, (uint32_t)(end - at), TRANCHE_JSON};
    return end;
}

static const JsonPath *child_for(TrancheContext *context, const JsonPath *parent, Cell key) {
    for (const JsonPath *child = parent->first; child; child = child->next)
        if (child->index < 0 && child->key.size == key.size &&
            memcmp(child->key.text, key.text, key.size) == 0)
            return child;
    const char *name = parent->first ? text_copy(context, key.text, key.size) : NULL;
    for (const JsonPath *child = parent->first; child; child = child->next)
        if (child->index < 0 && child->declared && tranche_same_name(context, child->key.text, name))
            return child;
    return NULL;
}

/* Members mostly come in the order of the line before, so the next one is tried first. */
static ALWAYS_INLINE bool is_at_key(const char *at, const JsonPath *path) {
    size_t size = path->plain_size;
    unsigned differs = size == 0;
    for (size_t done = 0; done < size && !differs; done += sizeof(Bytes))
        differs = MASK(bytes_at(at + done) != bytes_at(path->plain + done)) & mask_within(size - done);
    return !differs;
}

static const char *read_object(JsonLine *line, const JsonPath *path, const char *at) {
    const JsonPath *likely = path ? path->first : NULL;
    if (*(at = skip_space(at + 1)) == '}')
        return at + 1;
    for (;; at = skip_space(at + 1)) {
        const JsonPath *child = likely;
        Cell key;
        if (G_LIKELY(child && is_at_key(at, child)))
            at += child->plain_size;
        else {
            if (*at != '"' || !(at = read_string(line, at + 1, &key)))
                return refuse(line, at, "a name in double quotes is expected");
            if (*(at = skip_space(at)) != ':')
                return refuse(line, at, "a colon is expected");
            child = path ? child_for(line->context, path, key) : NULL;
            if (!child && line->depth == 1 && line->on_unknown)
                child = line->on_unknown(line, key);
            at++;
        }
        likely = child ? child->next : likely;
        if (!(at = read_member(line, child, skip_space(at))))
            return NULL;
        if (*(at = skip_space(at)) != ',')
            return *at == '}' ? at + 1 : refuse(line, at, "a comma or a } is expected");
    }
}

static const char *read_array(JsonLine *line, const JsonPath *path, const char *at) {
    if (*(at = skip_space(at + 1)) == ']')
        return at + 1;
    for (int64_t index = 0;; index++, at = skip_space(at + 1)) {
        const JsonPath *child = path ? path->first : NULL;
        while (child && child->index != index)
            child = child->next;
        if (!(at = read_member(line, child, at)))
            return NULL;
        if (*(at = skip_space(at)) != ',')
            return *at == ']' ? at + 1 : refuse(line, at, "a comma or a ] is expected");
    }
}

/* Anything but a string or a number. */
static const char *read_value(JsonLine *line, const JsonPath *path, const char *at) {
    if (*at != '{' && *at != '[')
        return memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0 ? at + 4
               : memcmp(at, "false", 5) == 0                            ? at + 5
                                             : refuse(line, at, "a value is expected");
    if (++line->depth > DEPTH_MAX)
        return refuse(line, at, "it is nested more than " G_STRINGIFY(DEPTH_MAX) " deep");
    at = (*at == '{' ? read_object : read_array)(line, path, at);
    line->depth--;
    return at;
}

bool json_read(JsonLine *line, const JsonPath *root, const char *at) {
    line->error = NULL;
    line->depth = 0;
    at = skip_space(at);
    at = *at == '{' ? read_value(line, root, at)
                    : refuse(line, at,
                             *at == '[' ? "each line must be one object, and this starts an array"
                                        : "each line must be one object");
    if (at && *(at = skip_space(at)) != '\n' && *at != '\r')
        refuse(line, at, "more follows the object");
    return !line->error;
}

JsonPath *json_path_add(TrancheContext *context, JsonPath *parent, const char *key, size_t size,
                        int64_t index) {
    JsonPath **link = &parent->first;
    while (*link && ((*link)->index != index || (*link)->key.size != size ||
                     memcmp((*link)->key.text, key, size) != 0))
        link = &(*link)->next;
    if (*link)
        return *link;
    const char *name = text_copy(context, key, size),
               *plain = string_taken(context, g_strdup_printf("\"%s\":", name));
    *link = NEW(context, JsonPath, 1);
    **link = (JsonPath){cell_text(name, size), index, -1, .plain = plain,
                        index < 0 && next_special(name) == name + size ? size + 3 : 0};
    return *link;
}

JsonPath *json_path_parse(TrancheContext *context, JsonPath *path, const char *at) {
    at += g_str_has_prefix(at, "$.") ? 2 : 0;
    for (bool first = true; first || *at; first = false) {
        char *end;
        size_t size = strcspn(at += !first && *at == '.', ".[");
        int64_t index = size == 0 && *at == '[' && g_ascii_isdigit(at[1]) ? strtoll(at + 1, &end, 10) : -1;
        if (size == 0 && (index < 0 || *end != ']' || first))
            return NULL;
        path = json_path_add(context, path, at, size, index);
        path->declared = true;
        at = size ? at + size : end + 1;
    }
    return path;
}

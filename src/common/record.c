#include "common/record.h"

GString *record_copy(Record record) {
    GString *buffer = g_string_sized_new(record.size);
    record_append(buffer, record);
    return buffer;
}

void record_free(GString *buffer) {
    if (buffer)
        g_string_free(buffer, true);
}

void record_put_field(GString *buffer, const char *field) {
    g_string_append_len(buffer, field, (gssize)strlen(field) + 1);
}

static void put_key(GString *buffer, const char *key) {
    g_string_append(buffer, key);
    g_string_append_c(buffer, '=');
}

void record_put(GString *buffer, const char *key, const char *value) {
    if (!value)
        return;
    put_key(buffer, key);
    record_put_field(buffer, value);
}

void record_put_number(GString *buffer, const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    record_put(buffer, key, text);
}

void record_put_pair(GString *buffer, const char *key, const char *name, const char *value) {
    put_key(buffer, key);
    record_put(buffer, name, value);
}

const char *record_next_field(Record record, const char *previous) {
    if (record.size == 0)
        return NULL;
    const char *field = previous ? previous + strlen(previous) + 1 : record.data;
    return field < record.data + record.size ? field : NULL;
}

const char *field_value(const char *field, const char *key) {
    while (*key && *field == *key)
        field++, key++;
    return !*key && *field == '=' ? field + 1 : NULL;
}

const char *record_next(Record record, const char *key, const char *previous) {
    while ((previous = record_next_field(record, previous))) {
        const char *value = field_value(previous, key);
        if (value)
            return value;
    }
    return NULL;
}

const char *record_get(Record record, const char *key) {
    return record_next(record, key, NULL);
}

const char *record_get_pair(Record record, const char *key, const char *name) {
    RECORD_FOREACH(pair, record, key) {
        const char *value = field_value(pair, name);
        if (value)
            return value;
    }
    return NULL;
}

int64_t record_number(Record record, const char *key, int64_t otherwise) {
    const char *text = record_get(record, key);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

bool record_flag(Record record, const char *key) {
    return streq(record_get(record, key), "true");
}

GPtrArray *record_values(Record record, const char *key) {
    GPtrArray *values = g_ptr_array_new_null_terminated(8, NULL, true);
    RECORD_FOREACH(value, record, key)
        g_ptr_array_add(values, (char *)value);
    return values;
}

Record record_section(Record record, const char *key, const char *value) {
    const char *next = record_next(record, key, value);
    const char *start = value - strlen(key) - 1;
    return (Record){start, (size_t)((next ? next - strlen(key) - 1 : record.data + record.size) - start)};
}

char *record_join(Record record, const char *key) {
    GString *joined = g_string_new(NULL);
    RECORD_FOREACH(part, record, key)
        g_string_append(joined, part);
    return g_string_free(joined, false);
}

void record_remove(GString *buffer, const char *key) {
    size_t kept = 0;
    for (size_t at = 0, size; at < buffer->len; at += size) {
        size = strlen(buffer->str + at) + 1;
        if (field_value(buffer->str + at, key))
            continue;
        if (kept < at)
            memmove(buffer->str + kept, buffer->str + at, size);
        kept += size;
    }
    g_string_truncate(buffer, kept);
}

void record_nest(GString *out, const char *key, Record inner) {
    for (const char *field = NULL; (field = record_next_field(inner, field));)
        record_put(out, key, field);
}

void record_unnest(GString *out, const char *key, Record outer) {
    RECORD_FOREACH(field, outer, key)
        record_put_field(out, field);
}

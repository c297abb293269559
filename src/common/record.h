/* A record is a run of NUL-terminated "key=value" fields, in which a key may repeat. It is the form of
 * both worker messages and stored requests, so a stored request is sent as it is, and argv and the
 * environment point straight into the message. Readers ignore keys that they do not know. */
#pragma once

#include "common/base.h"

/* A view. It is empty or ends in NUL. */
typedef struct {
    const char *data;
    size_t size;
} Record;

static inline Record record_of(const GString *buffer) {
    return buffer ? (Record){buffer->str, buffer->len} : (Record){0};
}

#define RECORD_LITERAL(fields) ((Record){fields, sizeof(fields)})

static inline bool record_is_whole(Record record) {
    return record.size == 0 || record.data[record.size - 1] == '\0';
}

static inline void record_append(GString *buffer, Record record) {
    if (record.size > 0)
        g_string_append_len(buffer, record.data, (gssize)record.size);
}

GString *record_copy(Record record);
void record_free(GString *buffer);

/* A NULL value adds nothing. */
void record_put(GString *buffer, const char *key, const char *value);
void record_put_number(GString *buffer, const char *key, int64_t value);
/* Adds "key=name=value". */
void record_put_pair(GString *buffer, const char *key, const char *name, const char *value);
/* Adds a whole "key=value". */
void record_put_field(GString *buffer, const char *field);

/* Every field with this key. */
void record_remove(GString *buffer, const char *key);

/* The whole field after `previous`, or the first. */
const char *record_next_field(Record record, const char *previous);
/* The value of a field, if it has this key. */
const char *field_value(const char *field, const char *key);
/* The next value of a key after `previous`, or the first. */
const char *record_next(Record record, const char *key, const char *previous);

const char *record_get(Record record, const char *key);
const char *record_get_pair(Record record, const char *key, const char *name);
int64_t record_number(Record record, const char *key, int64_t otherwise);
bool record_flag(Record record, const char *key);
/* The values of a key, run together. */
char *record_join(Record record, const char *key);
/* Carries each field of a record as a value under `key`, and gets them back. */
void record_nest(GString *out, const char *key, Record inner);
void record_unnest(GString *out, const char *key, Record outer);
/* The part from the field that holds `value` up to the next field with that key. */
Record record_section(Record record, const char *key, const char *value);
/* The values of a key, NULL-terminated, pointing into the record. */
GPtrArray *record_values(Record record, const char *key);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable */
#define RECORD_FOREACH(value, record, key)                                                                   \
    for (const char *value = NULL; (value = record_next(record, key, value));)
/* NOLINTEND(bugprone-macro-parentheses) */

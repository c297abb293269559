/* Replies as JSON, which is also what the tables are made from. */
#pragma once

#include "client/values.h"
#include "ctl/client.h"

/* Makes the call, and converts the first value of its reply. */
int json_call(Ctl *ctl, const Question *question, json_t **value);
/* Turns an array into an object with these keys. */
json_t *json_name_items(const json_t *array, const char *const *keys);
/* Rewrites every "..._at" from microseconds to RFC 3339, or null. */
void json_spell_times(json_t *value);
void json_print(json_t *value);

static inline const char *json_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

static inline int64_t json_int(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

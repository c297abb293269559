#include "ctl/json.h"

#include "common/text.h"
#include "common/times.h"

static json_t *from_bytes(sd_bus_message *message) {
    const void *bytes = NULL;
    size_t size = 0;
    sd_bus_message_read_array(message, 'y', &bytes, &size);
    g_autofree char *text = g_strndup(size ? bytes : "", size), *shown = text_display(text, SIZE_MAX);
    return json_string(text_is_valid(text) ? text : shown);
}

static json_t *from_container(sd_bus_message *message, char type, const char *contents) {
    bool mapping = type == 'a' && *contents == '{';
    json_t *value = type == 'v' ? NULL : mapping ? json_object() : json_array();
    sd_bus_message_enter_container(message, type, contents);
    for (json_t *item; (item = json_from_message(message));) {
        if (mapping) {
            json_object_set(value, json_string_value(json_array_get(item, 0)), json_array_get(item, 1));
            json_decref(item);
        } else if (value)
            json_array_append_new(value, item);
        else
            value = item;
    }
    sd_bus_message_exit_container(message);
    return value;
}

json_t *json_from_message(sd_bus_message *message) {
    char type;
    const char *contents;
    if (sd_bus_message_peek_type(message, &type, &contents) <= 0)
        return NULL;
    if (type == 'a' && streq(contents, "y"))
        return from_bytes(message);
    if (strchr("avre", type))
        return from_container(message, type, contents);

    union {
        const char *s;
        int32_t i;
        uint32_t u;
        int64_t x;
        double d;
    } value = {.x = 0};
    if (sd_bus_message_read_basic(message, type, &value) <= 0)
        return NULL;
    if (strchr("sog", type))
        return json_string(value.s);
    if (type == 'b' || type == 'd')
        return type == 'b' ? json_boolean(value.i) : json_real(value.d);
    return json_integer(type == 'i' ? value.i : type == 'u' ? (int64_t)value.u : value.x);
}

int json_call(Ctl *ctl, const Question *question, json_t **value) {
    g_autoptr(sd_bus_message) reply = NULL;
    if (client_call(ctl, question, &reply) < 0)
        return -EINVAL;
    *value = json_from_message(reply);
    return 0;
}

json_t *json_name_items(const json_t *array, const char *const *keys) {
    json_t *object = json_object();
    for (size_t i = 0; keys[i]; i++)
        json_object_set(object, keys[i], json_array_get(array, i));
    return object;
}

void json_spell_times(json_t *value) {
    const char *key;
    size_t index;
    json_t *item;
    json_array_foreach(value, index, item)
        json_spell_times(item);
    json_object_foreach(value, key, item) {
        Usec time = json_integer_value(item);
        if (json_is_integer(item) && g_str_has_suffix(key, "_at"))
            json_object_set_new(value, key, time ? json_string(time_iso(time).text) : json_null());
        else if (!streq(key, "params") && !streq(key, "outputs"))
            json_spell_times(item);
    }
}

void json_print(json_t *value) {
    json_spell_times(value);
    json_dumpf(value, stdout, isatty(STDOUT_FILENO) ? JSON_INDENT(2) : JSON_COMPACT);
    putchar('\n');
}

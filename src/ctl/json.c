#include "ctl/json.h"

#include "common/times.h"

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

#include "client/values.h"

#include "common/text.h"

#include <math.h>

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
        return type == 'b' ? json_boolean(value.i) : isfinite(value.d) ? json_real(value.d) : json_null();
    return json_integer(type == 'i' ? value.i : type == 'u' ? (int64_t)value.u : value.x);
}

/* The length of the first whole type. */
static size_t type_length(const char *signature) {
    size_t length = strspn(signature, "a");
    int depth = 0;
    do
        depth += (signature[length] == '(' || signature[length] == '{') -
                 (signature[length] == ')' || signature[length] == '}');
    while (signature[length] && signature[++length] && depth > 0);
    return length;
}

static const char *kind_of(const json_t *value) {
    return json_is_object(value)    ? "an object"
           : json_is_array(value)   ? "an array"
           : json_is_string(value)  ? "a string"
           : json_is_integer(value) ? "an integer"
           : json_is_real(value)    ? "a number with a fraction"
           : json_is_null(value)    ? "null"
                                    : "a boolean";
}

static int refuse(const json_t *value, const char *expected, Fault *fault) {
    return fault_invalid(fault, "it must be %s, and is %s", expected, kind_of(value));
}

static bool is_bus_text(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) && text_is_valid(text);
}

/* What a variant holds. The items of an array must be alike. */
static const char *signature_for(const json_t *value) {
    const json_t *first = json_is_array(value) ? json_array_get(value, 0) : value, *item;
    bool real = json_is_real(first);
    size_t index;
    json_array_foreach(value, index, item)
        real |= json_is_number(first) && json_is_real(item);
    const char *list = real ? "ad" : json_is_integer(first) ? "ax" : json_is_boolean(first) ? "ab" : "as";
    return list + !json_is_array(value);
}

static int append_integer(sd_bus_message *message, char type, const json_t *value, Fault *fault) {
    int64_t number = json_integer_value(value),
            least = type == 'x'   ? INT64_MIN
                    : type == 'i' ? INT32_MIN
                                  : 0,
            most = type == 'i'   ? INT32_MAX
                   : type == 'u' ? UINT32_MAX
                                 : INT64_MAX;
    if (!json_is_integer(value))
        return refuse(value, "an integer", fault);
    if (number < least || number > most)
        return fault_invalid(fault, "it must be from %" PRId64 " to %" PRId64, least, most);
    return sd_bus_message_append_basic(message, type,
                                       strchr("xt", type) ? (void *)&number : &(uint32_t){(uint32_t)number});
}

/* A member that is null counts as not given. */
static int append_members(sd_bus_message *message, const char *entry, const json_t *value, Fault *fault) {
    g_autofree char *inner = g_strndup(entry + 1, strlen(entry) - 2);
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member) {
        if (json_is_null(member))
            continue;
        if (sd_bus_message_open_container(message, 'e', inner) < 0 ||
            sd_bus_message_append(message, "s", key) < 0)
            return fault_invalid(fault, "a name is not valid text");
        if (json_to_message(message, inner + 1, member, fault) < 0)
            return fault_at(fault, "%.80s", key);
        bus_close(message);
    }
    return 0;
}

static int append_container(sd_bus_message *message, const char *signature, const json_t *value,
                            Fault *fault) {
    bool is_struct = *signature == '(', is_map = signature[1] == '{' && !is_struct;
    g_autofree char *contents = g_strndup(signature + 1, type_length(signature) - 1 - is_struct);
    if (value && (is_map ? !json_is_object(value) : !json_is_array(value)))
        return refuse(value, is_map ? "an object" : "an array", fault);
    bus_open(message, is_struct ? 'r' : 'a', contents);
    if (is_map && append_members(message, contents, value, fault) < 0)
        return -EINVAL;
    const char *type = contents;
    size_t index = 0;
    for (; index < json_array_size(value) && *type; index++, type += is_struct ? type_length(type) : 0)
        if (json_to_message(message, type, json_array_get(value, index), fault) < 0)
            return fault_at(fault, "item %zu", index + 1);
    if (is_struct && (*type || index < json_array_size(value)))
        return fault_invalid(fault, "it must have one item for each type in (%s)", contents);
    return sd_bus_message_close_container(message);
}

int json_to_message(sd_bus_message *message, const char *signature, const json_t *value, Fault *fault) {
    if (g_str_has_prefix(signature, "ay"))
        return json_is_string(value) ? sd_bus_message_append_array(message, 'y', json_string_value(value),
                                                                   json_string_length(value))
                                     : refuse(value, "a string", fault);
    switch (*signature) {
    case 'a':
    case '(':
        return append_container(message, signature, value, fault);
    case 'v':
        if (json_is_object(value))
            return refuse(value, "a string, a number, a boolean or an array of those", fault);
        bus_open(message, 'v', signature_for(value));
        return json_to_message(message, signature_for(value), value, fault) < 0
                   ? -EINVAL
                   : sd_bus_message_close_container(message);
    case 's':
        return is_bus_text(value) ? sd_bus_message_append_basic(message, *signature, json_string_value(value))
               : json_is_string(value) ? fault_invalid(fault, "it holds a NUL or a noncharacter")
                                       : refuse(value, "a string", fault);
    case 'b':
        return json_is_boolean(value) ? sd_bus_message_append(message, "b", json_is_true(value))
                                      : refuse(value, "true or false", fault);
    case 'd':
        return json_is_number(value) ? sd_bus_message_append(message, "d", json_number_value(value))
                                     : refuse(value, "a number", fault);
    default:
        return strchr("iuxt", *signature) ? append_integer(message, *signature, value, fault)
                                          : fault_invalid(fault, "JSON has no value of its type");
    }
}

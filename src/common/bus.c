#include "common/bus.h"

#include "common/bounds.h"
#include "common/text.h"

ObjectPath object_path(const char *collection, int64_t id) {
    ObjectPath path;
    snprintf(path.text, sizeof path.text, "%s/%" PRId64, collection, id);
    return path;
}

int64_t object_path_id(const char *collection, const char *path) {
    const char *digits = g_str_has_prefix(path, collection) ? path + strlen(collection) : "";
    gint64 id;
    return *digits == '/' && digits[1] != '0' &&
                   g_ascii_string_to_signed(digits + 1, 10, 1, INT64_MAX, &id, NULL)
               ? id
               : 0;
}

static int read_text(sd_bus_message *message, char type, GString *text, Fault *fault) {
    const void *bytes;
    size_t size;
    if (type == 's' && sd_bus_message_read_basic(message, 's', &bytes) > 0)
        size = strlen(bytes);
    else if (sd_bus_message_read_array(message, 'y', &bytes, &size) <= 0)
        return fault_invalid(fault, "expected valid text, bytes, a number, a boolean or a list of those");
    /* GLib's byte strings end in a NUL. */
    size -= size > 0 && ((const char *)bytes)[size - 1] == '\0';
    if (size > VALUE_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "the value is longer than %zu KiB", VALUE_BYTES_MAX / KIB);
    if (size > 0 && memchr(bytes, '\0', size))
        return fault_invalid(fault, "the value holds a NUL byte");
    record_append(g_string_truncate(text, 0), (Record){bytes, size});
    return 1;
}

static int read_scalar(sd_bus_message *message, char type, GString *text, GivenAs *as, Fault *fault) {
    union {
        uint8_t y;
        int16_t n;
        uint16_t q;
        int32_t i;
        uint32_t u;
        int64_t x;
        uint64_t t;
        double d;
    } value = {.t = 0};
    *as = type == 'b' ? GIVEN_BOOLEAN : strchr("ynqiuxtd", type) ? GIVEN_NUMBER : GIVEN_TEXT;
    if (*as == GIVEN_TEXT)
        return read_text(message, type, text, fault);
    if (sd_bus_message_read_basic(message, type, &value) <= 0)
        return fault_invalid(fault, "the message is malformed");
    if (type == 'b')
        g_string_assign(text, value.i ? "true" : "false");
    else if (type == 'd') {
        g_string_printf(text, "%.15g", value.d);
        if (strtod(text->str, NULL) != value.d)
            g_string_printf(text, "%.17g", value.d);
    } else if (type == 't')
        g_string_printf(text, "%" PRIu64, value.t);
    else
        g_string_printf(text, "%" PRId64,
                        type == 'y'   ? value.y
                        : type == 'n' ? value.n
                        : type == 'q' ? value.q
                        : type == 'i' ? value.i
                        : type == 'u' ? (int64_t)value.u
                                      : value.x);
    return 1;
}

/* Up to the end of the container. */
static int read_values(sd_bus_message *message, char type, const char *name, Arguments *arguments,
                       Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (sd_bus_message_at_end(message, false))
        arguments_add(arguments, name, NULL, GIVEN_TEXT);
    while (!sd_bus_message_at_end(message, false)) {
        GivenAs as;
        if (read_scalar(message, type, text, &as, fault) < 0)
            return -EINVAL;
        arguments_add(arguments, name, text->str, as);
        if (arguments->bytes > REQUEST_BYTES_MAX)
            break;
    }
    if (arguments->bytes > REQUEST_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "the request is larger than %zu MiB", REQUEST_BYTES_MAX / MIB);
    sd_bus_message_exit_container(message);
    return 0;
}

int bus_read_value(sd_bus_message *message, const char *name, Arguments *arguments, Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    char type = 's';
    GivenAs as;
    sd_bus_message_peek_type(message, &type, NULL);
    if (read_scalar(message, type, text, &as, fault) < 0)
        return -EINVAL;
    arguments_add(arguments, name, text->str, as);
    return 0;
}

int bus_read_list(sd_bus_message *message, const char *name, Arguments *arguments, Fault *fault) {
    const char *signature;
    if (sd_bus_message_peek_type(message, NULL, &signature) <= 0)
        return fault_invalid(fault, "the message is malformed");
    char type = *signature;
    sd_bus_message_enter_container(message, 'a', signature);
    return read_values(message, type, name, arguments, fault);
}

static int read_variant(sd_bus_message *message, const char *name, Arguments *arguments, Fault *fault) {
    const char *signature;
    if (sd_bus_message_peek_type(message, NULL, &signature) <= 0)
        return fault_invalid(fault, "the message is malformed");
    sd_bus_message_enter_container(message, 'v', signature);
    if (signature[0] != 'a' || signature[1] == 'y')
        return read_values(message, *signature, name, arguments, fault);
    if (bus_read_list(message, name, arguments, fault) < 0)
        return -EINVAL;
    sd_bus_message_exit_container(message);
    return 0;
}

int bus_read_arguments(sd_bus_message *message, Arguments *arguments, Fault *fault) {
    const char *name;
    sd_bus_message_enter_container(message, 'a', "{sv}");
    while (sd_bus_message_enter_container(message, 'e', "sv") > 0) {
        if (sd_bus_message_read_basic(message, 's', &name) <= 0)
            return fault_invalid(fault, "a name is not valid text");
        if (strlen(name) > NAME_BYTES_MAX)
            return fault_set(fault, FAULT_LIMIT, "the name \"%.40s...\" is longer than %d bytes", name,
                             NAME_BYTES_MAX);
        if (read_variant(message, name, arguments, fault) < 0)
            return fault_at(fault, "%s", name);
        sd_bus_message_exit_container(message);
    }
    return sd_bus_message_exit_container(message) < 0 ? fault_invalid(fault, "the message is malformed") : 0;
}

int bus_read_checked(sd_bus_message *message, const ParamRules *rules, GString *out, Fault *fault) {
    g_autoptr(Arguments) given = arguments_new();
    return bus_read_arguments(message, given, fault) ?: params_check(rules, given, out, fault);
}

void bus_append_display(sd_bus_message *message, const char *text, size_t max) {
    g_autofree char *shown = text_display(text, max);
    bus_must(sd_bus_message_append_basic(message, 's', shown));
}

static void append_text(sd_bus_message *message, const char *text, bool valid) {
    bus_must(valid ? sd_bus_message_append_basic(message, 's', text)
                   : sd_bus_message_append_array(message, 'y', text, strlen(text)));
}

void bus_append_exact(sd_bus_message *message, const char *text) {
    bool valid = text_is_valid(text);
    bus_open(message, 'v', valid ? "s" : "ay");
    append_text(message, text, valid);
    bus_close(message);
}

void bus_append_exact_list(sd_bus_message *message, const char *const *texts) {
    bool valid = true;
    for (const char *const *text = texts; *text; text++)
        valid = valid && text_is_valid(*text);
    bus_open(message, 'v', valid ? "as" : "aay");
    bus_open(message, 'a', valid ? "s" : "ay");
    for (; *texts; texts++)
        append_text(message, *texts, valid);
    bus_close(message);
    bus_close(message);
}

void bus_append_arguments(sd_bus_message *message, const Arguments *arguments) {
    g_autoptr(GHashTable) lists =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    ARRAY_FOREACH(Given, given, arguments->given) {
        GPtrArray *values = g_hash_table_lookup(lists, given->name);
        if (!values) {
            values = g_ptr_array_new_null_terminated(1, NULL, true);
            g_hash_table_insert(lists, (char *)given->name, values);
            g_ptr_array_add(names, (char *)given->name);
        }
        g_ptr_array_add(values, (char *)given->value);
    }

    bus_open(message, 'a', "{sv}");
    POINTERS_FOREACH(const char, name, names) {
        GPtrArray *values = g_hash_table_lookup(lists, name);
        bus_open(message, 'e', "sv");
        bus_append_display(message, name, 2 * (size_t)NAME_BYTES_MAX);
        if (values->len == 1)
            bus_append_exact(message, values->pdata[0]);
        else
            bus_append_exact_list(message, (const char *const *)values->pdata);
        bus_close(message);
    }
    bus_close(message);
}

void bus_entry_open(sd_bus_message *message, const char *name, const char *signature) {
    bus_open(message, 'e', "sv");
    bus_append(message, "s", name);
    bus_open(message, 'v', signature);
}

void bus_entry_close(sd_bus_message *message) {
    bus_close(message);
    bus_close(message);
}

void bus_entry_display(sd_bus_message *message, const char *name, const char *text) {
    bus_entry_open(message, name, "s");
    bus_append_display(message, text, 4 * REASON_BYTES_MAX);
    bus_entry_close(message);
}

void bus_entry_arguments(sd_bus_message *message, const char *name, const Arguments *arguments) {
    bus_entry_open(message, name, "a{sv}");
    bus_append_arguments(message, arguments);
    bus_entry_close(message);
}

/* The verb for services. */
#include "client/methods.h"
#include "common/bounds.h"
#include "common/text.h"
#include "ctl/print.h"
#include "ctl/table.h"

#include <sys/stat.h>

static int services_list(Ctl *ctl) {
    g_autoptr(json_t) services = NULL;
    static const char *const keys[] = {"name", "version", "state", "user", "detail", NULL};
    int r = list_named(ctl, "ListServices", keys, &services);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE("SERVICE", "VERSION", "STATE", "USER", "DETAIL");
    size_t index;
    json_t *service;
    json_array_foreach(services, index, service)
        for (const char *const *key = keys; *key; key++)
            table_cell(table, "%s", json_text(service, *key));
    table_print(table);
    return 0;
}

static int methods_list(Ctl *ctl, const Methods *methods) {
    g_autoptr(Table) table = TABLE("METHOD", "ROLE", "ARGUMENTS", "~DESCRIPTION");
    g_autoptr(json_t) list = json_array();
    ARRAY_FOREACH(Method, method, methods->list) {
        g_autoptr(GString) usage = g_string_new(NULL);
        for (unsigned i = 0; i < method->in->len - (method->options->len > 0); i++)
            g_string_append_printf(usage, "%s ", g_array_index(method->in, Argument, i).name);
        ARRAY_FOREACH(Argument, option, method->options)
            g_string_append_printf(usage, "[%s] ", option->name);
        const char *const cells[] = {method->name, method->role, g_strchomp(usage->str), method->description};
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
            table_cell(table, "%s", cells[i]);
        json_array_append_new(list, json_pack("{ssssssss}", "name", cells[0], "role", cells[1], "arguments",
                                              cells[2], "description", cells[3]));
    }
    if (ctl->json)
        json_print(list);
    else
        table_print(table);
    return 0;
}

/* It is read here, with the caller's own rights. */
static json_t *file_value(const char *path, Fault *fault) {
    g_autoptr(GError) error = NULL;
    g_autofree char *content = NULL, *name = g_path_get_basename(path), *valid = g_utf8_make_valid(name, -1);
    struct stat status;
    size_t size;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || (size_t)status.st_size > CALL_BYTES_MAX / 4 * 3)) {
        fault_write(fault, FAULT_INVALID, "%s is not a regular file of at most %zu MiB", path,
                    CALL_BYTES_MAX / 4 * 3 / MIB);
        return NULL;
    }
    if (!g_file_get_contents(path, &content, &size, &error)) {
        fault_write(fault, FAULT_INVALID, "%s", error->message);
        return NULL;
    }
    g_autofree char *encoded = g_base64_encode((const guchar *)content, size);
    return json_pack("[ss]", valid, encoded);
}

static json_t *typed_value(const char *signature, const char *text, Fault *fault) {
    TrancheType type = *signature == 'x'   ? TRANCHE_INTEGER
                       : *signature == 'd' ? TRANCHE_FLOAT
                       : *signature == 'b' ? TRANCHE_BOOLEAN
                       : *signature == 'a' ? TRANCHE_BYTES
                                           : TRANCHE_STRING;
    g_autoptr(GString) checked = g_string_new(NULL);
    if (streq(signature, FILE_SIGNATURE))
        return file_value(text, fault);
    if (value_check(&(TrancheParam){.type = type}, text, NULL, checked, fault) < 0)
        return NULL;
    return type == TRANCHE_INTEGER   ? json_integer(value_integer(type, checked->str))
           : type == TRANCHE_BOOLEAN ? json_boolean(value_integer(type, checked->str))
           : type == TRANCHE_FLOAT   ? json_real(g_ascii_strtod(checked->str, NULL))
                                     : json_string_nocheck(checked->str);
}

static int params_read(Ctl *ctl, const Method *method, json_t *params) {
    g_autoptr(Arguments) given = arguments_new();
    for (unsigned i = 2; ctl_word(ctl, i); i++)
        if (arguments_add_assignment(given, ctl_word(ctl, i), &ctl->fault) < 0)
            return -EINVAL;
    ARRAY_FOREACH(Given, pair, given->given) {
        const Argument *argument =
            argument_find(method->options, pair->name) ?: argument_find(method->in, pair->name);
        const char *name = argument ? argument->name : pair->name;
        bool list = argument && argument_is_optional(argument);
        json_t *value = typed_value(argument ? argument->signature + list : "s", pair->value, &ctl->fault);
        if (!value)
            return fault_at(&ctl->fault, "argument %s", name);
        if (list && !json_object_get(params, name))
            json_object_set_new(params, name, json_array());
        bool twice = !list && json_object_get(params, name);
        if ((list ? json_array_append_new(json_object_get(params, name), value)
                  : json_object_set_new(params, name, value)) < 0 ||
            twice)
            return fault_invalid(&ctl->fault, "argument %.80s takes exactly one value", name);
    }
    return 0;
}

static void append_copy(sd_bus_message *message, const void *data) {
    sd_bus_message *arguments = (sd_bus_message *)data;
    bus_must(sd_bus_message_rewind(arguments, true));
    bus_must(sd_bus_message_copy(message, arguments, true));
}

static void value_print(const char *name, json_t *value) {
    size_t index;
    json_t *item;
    json_array_foreach(value, index, item)
        value_print(name, item);
    g_autofree char *text = json_is_string(value) ? text_display(json_string_value(value), SIZE_MAX)
                                                  : json_dumps(value, JSON_ENCODE_ANY);
    if (!json_is_array(value))
        printf("%s%s%s\n", name ?: "", name ? "=" : "", text);
}

static int method_call(Ctl *ctl, const char *path, const Methods *methods, const Method *method) {
    g_autoptr(json_t) params = json_object();
    g_autoptr(sd_bus_message) arguments = NULL, reply = NULL;
    bus_must(sd_bus_message_new_method_call(ctl->bus, &arguments, NULL, path, NULL, method->name));
    if (params_read(ctl, method, params) < 0 ||
        method_append(methods, method, params, arguments, &ctl->fault) < 0)
        return -EINVAL;
    size_t bytes = json_dumpb(params, NULL, 0, JSON_COMPACT);
    if (bytes > CALL_BYTES_MAX)
        return fault_invalid(&ctl->fault, "the files of one call may have %zu MiB in all",
                             CALL_BYTES_MAX / 4 * 3 / MIB);
    bus_must(sd_bus_message_seal(arguments, 1, 0));
    if (client_call(ctl, &(Question){path, method->interface, method->name, append_copy, arguments}, &reply) <
        0)
        return -EINVAL;
    g_autoptr(json_t) result = method_result(method, reply);
    const char *name;
    json_t *value;
    if (ctl->json) {
        json_dumpf(result, stdout, JSON_ENCODE_ANY | JSON_COMPACT);
        putchar('\n');
    } else if (method->out->len == 1)
        value_print(NULL, result);
    else
        json_object_foreach(result, name, value)
            value_print(name, value);
    return 0;
}

static int verb_call(Ctl *ctl) {
    if (!ctl_word(ctl, 0))
        return services_list(ctl);
    g_autofree char *path = service_path(ctl_word(ctl, 0));
    g_autoptr(json_t) xml = NULL;
    if (json_call(ctl, &(Question){path, INTROSPECTABLE, "Introspect", .repeatable = true}, &xml) < 0)
        return -EINVAL;
    g_autoptr(Methods) methods = methods_parse(json_string_value(xml));
    if (!ctl_word(ctl, 1))
        return methods_list(ctl, methods);
    const Method *found = methods_find(methods, ctl_word(ctl, 1));
    Suggestion suggestion = {ctl_word(ctl, 1)};
    ARRAY_FOREACH(Method, method, methods->list) {
        found = found ?: text_same_name(method->name, ctl_word(ctl, 1)) ? method : NULL;
        suggestion_offer(&suggestion, method->name);
    }
    return found ? method_call(ctl, path, methods, found)
                 : fault_invalid(&ctl->fault, "the service %s has no method \"%.80s\"%s", ctl_word(ctl, 0),
                                 ctl_word(ctl, 1), suggestion.text);
}

const Verb call_verbs[] = {
    {"call", "[SERVICE [METHOD [KEY=VALUE...]]]",
     "Call a service's method, or list the services or their methods", verb_call, 0, ANY_NUMBER},
    {0},
};

/* Service objects. Their methods come from plugins, so they have no vtable: a filter takes their messages. */
#include "common/text.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/objects.h"
#include "daemon/services.h"

#define WAITING_BYTES_MAX (4 * CALL_BYTES_MAX)

/* A call that the service has been asked. */
typedef struct {
    Call *call;
    ServiceRequest *request;
    TrancheParam *results;
    GString *result;
    size_t bytes;
} Pending;

static size_t waiting_bytes;

static void pending_free(void *data) {
    Pending *pending = data;
    if (pending->request)
        service_request_cancel(pending->request);
    waiting_bytes -= pending->bytes;
    record_free(pending->result);
    g_free(pending->results);
    g_free(pending);
}

static void on_result(void *data, Record result) {
    Pending *pending = data;
    pending->request = NULL;
    pending->result = record_copy(result);
    call_resume(pending->call);
}

static char *method_signature(const Descriptor *method) {
    GString *signature = g_string_new(NULL);
    bool options = false;
    for (const TrancheParam *param = method->params; param->name; param++) {
        options |= !argument_is_positional(param);
        g_string_append(signature, argument_is_positional(param) ? param_signature(param) : "");
    }
    return g_string_free(g_string_append(signature, options ? "a{sv}" : ""), false);
}

static bool is_base64(const char *text) {
    size_t size = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/"),
           padding = strspn(text + size, "=");
    return !text[size + padding] && padding < 3 && (size + padding) % 4 == 0;
}

static int files_read(Call *call, const TrancheParam *param, Arguments *given, GString *order) {
    const char *name, *content;
    bool list = param->flags & TRANCHE_LIST;
    if (list)
        sd_bus_message_enter_container(call->message, 'a', FILE_SIGNATURE);
    for (bool more = true; more && sd_bus_message_read(call->message, FILE_SIGNATURE, &name, &content) > 0;
         more = list) {
        g_autofree char *shown = text_display(name, 255);
        if (!list && !*name && !*content)
            continue;
        if (!*name || strchr(name, '/') || !streq(shown, name) || strlen(name) > 255 ||
            text_in_list(name, ".|.."))
            return fault_invalid(&call->fault,
                                 "argument %s: \"%.80s\" is not a file's name without its folder",
                                 param->name, name);
        if (!is_base64(content))
            return fault_invalid(&call->fault, "argument %s: the content of %s is not Base64", param->name,
                                 name);
        arguments_add(given, param->name, name, GIVEN_TEXT);
        record_put(order, "file", param->name);
        record_put(order, "content", content);
    }
    return list && sd_bus_message_exit_container(call->message) < 0
               ? fault_invalid(&call->fault, "a file's name is not valid text")
               : 0;
}

static int arguments_read(Call *call, const Descriptor *method, GString *order) {
    g_autofree char *signature = method_signature(method);
    g_autoptr(Arguments) given = arguments_new();
    Fault *fault = &call->fault;
    if (!sd_bus_message_has_signature(call->message, signature))
        return fault_invalid(fault, "%s takes the signature \"%s\"", method->name, signature);
    for (const TrancheParam *param = method->params; param->name; param++) {
        if (param->flags & TRANCHE_FILE) {
            if (files_read(call, param, given, order) < 0)
                return -EINVAL;
        } else if (argument_is_positional(param) &&
                   (param->flags & TRANCHE_LIST ? bus_read_list : bus_read_value)(call->message, param->name,
                                                                                  given, fault) < 0)
            return fault_at(fault, "argument %s", param->name);
    }
    unsigned positional = given->given->len;
    if (g_str_has_suffix(signature, "a{sv}") && bus_read_arguments(call->message, given, fault) < 0)
        return fault_at(fault, "option");
    for (unsigned i = positional; i < given->given->len; i++) {
        const TrancheParam *param = param_find(method->params, g_array_index(given->given, Given, i).name);
        if (param && argument_is_positional(param))
            return fault_invalid(fault, "%s is an argument, and no option", param->name);
    }
    if (given->bytes > REQUEST_BYTES_MAX || order->len > CALL_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT,
                         "a call may have %zu MiB of files in Base64, and %zu MiB besides",
                         CALL_BYTES_MAX / MIB, REQUEST_BYTES_MAX / MIB);
    return params_check(&(ParamRules){method->params, "argument", "param"}, given, order, fault);
}

/* A worker can say anything, so each value is made to fit. */
static void value_append(sd_bus_message *reply, const char *signature, const char *text) {
    if (*signature == 'x')
        bus_append(reply, "x", (int64_t)strtoll(text, NULL, 10));
    else if (*signature == 'b')
        bus_append(reply, "b", streq(text, "true"));
    else if (*signature == 'd')
        bus_append(reply, "d", g_ascii_strtod(text, NULL));
    else if (*signature == 'a')
        bus_must(sd_bus_message_append_array(reply, 'y', text, strlen(text)));
    else if (text_is_valid(text))
        bus_append(reply, "s", text);
    else
        bus_append_display(reply, text, SIZE_MAX);
}

static int answer(Call *call, const Pending *pending) {
    Record result = record_of(pending->result);
    int status = status_from_name(record_get(result, "status"));
    if (status < 0 || !status_is_success((Status)status))
        return fault_set(&call->fault,
                         streq(record_get(result, "code"), "denied") ? FAULT_DENIED
                         : status == STATUS_FUNCTIONAL_ERROR         ? FAULT_INVALID
                                                                     : FAULT_FAILED,
                         "%s", record_get(result, "reason") ?: "the service gave no reason");
    for (const TrancheParam *param = pending->results; param->name; param++) {
        const char *signature = param_signature(param);
        if (!(param->flags & TRANCHE_LIST)) {
            value_append(call_reply(call), signature, record_get_pair(result, "output", param->name) ?: "");
            continue;
        }
        bus_open(call_reply(call), 'a', signature + 1);
        RECORD_FOREACH(pair, result, "output")
            if (field_value(pair, param->name))
                value_append(call->reply, signature + 1, field_value(pair, param->name));
        bus_close(call->reply);
    }
    return CALL_ANSWERED;
}

static void put_xml(GString *xml, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void put_xml(GString *xml, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(xml, text);
}

static void method_introspect(GString *xml, const Descriptor *method) {
    static const char argument[] = "   <arg type=\"%s\" name=\"%s\" direction=\"%s\"/>\n",
                      annotation[] = "   <annotation name=\"%s%s\" value=\"%s\"/>\n";
    g_autofree TrancheParam *results = results_read(method->passes ?: "");
    g_autofree char *signature = method_signature(method);
    put_xml(xml, "  <method name=\"%s\">\n", strchr(method->name, '.') + 1);
    for (const TrancheParam *param = method->params; param->name; param++)
        if (argument_is_positional(param))
            put_xml(xml, argument, param_signature(param), param->name, "in");
    if (g_str_has_suffix(signature, "a{sv}"))
        put_xml(xml, argument, "a{sv}", OPTIONS_ARGUMENT, "in");
    for (const TrancheParam *param = results; param->name; param++)
        put_xml(xml, argument, param_signature(param), param->name, "out");
    put_xml(xml, annotation, ANNOTATION_ABOUT, "", method->description);
    put_xml(xml, annotation, ANNOTATION_ROLE, "", role_name(method->flags));
    for (const TrancheParam *param = method->params; param->name; param++)
        if (!argument_is_positional(param))
            put_xml(xml, annotation, ANNOTATION_OPTION, param->name, param_signature(param));
    g_string_append(xml, "  </method>\n");
}

static int introspect(Call *call, const Descriptor *service) {
    g_autoptr(GString) xml = g_string_new("<node>\n");
    g_autoptr(GPtrArray) methods = catalog_methods(call->daemon->catalog, service);
    g_autofree char *interface = service_interface(service->name);
    put_xml(xml, " <interface name=\"%s\">\n", interface);
    POINTERS_FOREACH(const Descriptor, method, methods)
        method_introspect(xml, method);
    bus_append(call_reply(call), "s", g_string_append(xml, " </interface>\n</node>\n")->str);
    return CALL_ANSWERED;
}

static int method_any(Call *call) {
    if (call->data)
        return answer(call, call->data);
    Daemon *daemon = call->daemon;
    const char *member = sd_bus_message_get_member(call->message),
               *given = sd_bus_message_get_interface(call->message);
    const Descriptor *service;
    g_autofree char *name = NULL;
    sd_bus_path_decode(sd_bus_message_get_path(call->message), SERVICE_PATH, &name);
    int r = service_find(daemon, name ?: "", &service, &call->fault);
    if (r <= 0)
        return r ?: call_park(call, PARK_CATALOG);
    if (sd_bus_message_is_method_call(call->message, "org.freedesktop.DBus.Introspectable", "Introspect"))
        return introspect(call, service);

    g_autofree char *interface = service_interface(name);
    const Descriptor *method =
        !given || streq(given, interface) ? catalog_method(daemon->catalog, service, member) : NULL;
    TrancheRole role;
    if (!method)
        return fault_set(&call->fault, FAULT_NO_SUCH_METHOD, "the service %s has no method %.80s in %.200s",
                         name, member, given ?: interface);
    if ((r = authorize_role(call, name, CLAMP(method->flags, TRANCHE_MONITOR, TRANCHE_ADMIN), &role)) != 0)
        return r;
    g_autoptr(GString) order = service_message(daemon, method, call->uid, role);
    if (arguments_read(call, method, order) < 0)
        return -EINVAL;
    if (order->len > 64 * KIB && waiting_bytes + order->len > WAITING_BYTES_MAX)
        return fault_set(&call->fault, FAULT_LIMIT,
                         "too many large calls are waiting for services; try again");

    Pending *pending = call->data = g_new(Pending, 1);
    *pending = (Pending){call, .results = results_read(method->passes ?: ""), .bytes = order->len};
    call->data_free = pending_free;
    waiting_bytes += order->len;
    pending->request =
        service_request(daemon->services, service, g_steal_pointer(&order), on_result, pending);
    if ((r = call_park(call, PARK_OWN)) < 0)
        call_clear_data(call);
    return r;
}

int method_list_services(Call *call) {
    Daemon *daemon = call->daemon;
    if (!catalog_refresh(daemon->catalog))
        return call_park(call, PARK_CATALOG);
    g_autoptr(GPtrArray) offered = catalog_list(daemon->catalog, KIND_SERVICE),
                         names = record_values(record_of(daemon->queue->settings.services), "service");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)names->pdata);
    POINTERS_FOREACH(const Descriptor, service, offered)
        if (!settings_service(&daemon->queue->settings, service->name).size)
            g_strv_builder_add(builder, service->name);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    bus_open(call_reply(call), 'a', "(ssssso)");
    for (char **name = all; *name; name++) {
        Record settings = settings_service(&daemon->queue->settings, *name);
        const Descriptor *service;
        Fault fault;
        bool broken = settings.size && service_find(daemon, *name, &service, &fault) < 0;
        g_autofree char *path = service_path(*name);
        service = catalog_peek(daemon->catalog, KIND_SERVICE, *name);
        bus_open(call->reply, 'r', "ssssso");
        bus_append(call->reply, "sss", *name, service ? service->version : "",
                   !settings.size                                 ? "disabled"
                   : broken                                       ? "broken"
                   : services_is_running(daemon->services, *name) ? "running"
                                                                  : "enabled");
        bus_append_display(call->reply, record_get(settings, "User"), KIB);
        bus_append_display(call->reply, broken ? fault.text : service ? service->description : "", 4 * KIB);
        bus_append(call->reply, "o", path);
        bus_close(call->reply);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

static int on_any_message(sd_bus_message *message, void *data, sd_bus_error *error) {
    bool mine = sd_bus_message_is_method_call(message, NULL, NULL) > 0 &&
                g_str_has_prefix(sd_bus_message_get_path(message), SERVICE_PATH "/") &&
                !streq(sd_bus_message_get_interface(message), "org.freedesktop.DBus.Peer");
    return mine ? call_on_method(message, (void *)method_any, error) : 0;
}

static int list_services(sd_bus *bus, const char *prefix, void *data, char ***paths, sd_bus_error *error) {
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    RECORD_FOREACH(name, record_of(((Daemon *)data)->queue->settings.services), "service") {
        g_autofree char *path = service_path(name);
        g_strv_builder_add(list, path);
    }
    *paths = g_strv_builder_end(list);
    return 0;
}

int service_objects_add(Daemon *daemon) {
    int r = sd_bus_add_filter(daemon->bus, NULL, on_any_message, daemon);
    return r < 0 ? r : sd_bus_add_node_enumerator(daemon->bus, NULL, SERVICE_PATH, list_services, daemon);
}

#include "client/methods.h"

#include "common/text.h"

typedef struct {
    Methods *methods;
    const char *interface; /* that is being read, if it counts */
    Method *method;
} Reading;

static const char *attribute(Reading *reading, const char **names, const char **values, const char *name) {
    for (; *names; names++, values++)
        if (streq(*names, name))
            return g_string_chunk_insert_const(reading->methods->texts, *values);
    return "";
}

static GArray *arguments_made(void) {
    return g_array_new(false, false, sizeof(Argument));
}

static void on_start(GMarkupParseContext *context, const char *element, const char **names,
                     const char **values, void *data, GError **error) {
    Reading *reading = data;
    Method *method = reading->method;
    const char *name = attribute(reading, names, values, "name"),
               *value = attribute(reading, names, values, "value");
    bool own = reading->interface && !streq(reading->interface, PROPERTIES);
    if (streq(element, "interface")) {
        reading->interface = g_str_has_prefix(name, "io.tranche.") || streq(name, PROPERTIES) ? name : NULL;
        reading->methods->interface =
            g_str_has_prefix(name, "io.tranche.") ? name : reading->methods->interface;
    } else if (streq(element, "method") && (own || (reading->interface && g_str_has_prefix(name, "Get")))) {
        GArray *list = reading->methods->list;
        g_array_append_vals(
            list,
            &(Method){reading->interface, name, .in = arguments_made(), arguments_made(), arguments_made()},
            1);
        reading->method = &g_array_index(list, Method, list->len - 1);
    } else if (method && streq(element, "arg"))
        g_array_append_vals(streq(attribute(reading, names, values, "direction"), "out") ? method->out
                                                                                         : method->in,
                            &(Argument){name, attribute(reading, names, values, "type")}, 1);
    else if (method && g_str_has_prefix(name, ANNOTATION_OPTION))
        g_array_append_vals(method->options, &(Argument){name + strlen(ANNOTATION_OPTION), value}, 1);
    else if (method && text_in_list(name, ANNOTATION_ABOUT "|" ANNOTATION_ROLE))
        *(streq(name, ANNOTATION_ROLE) ? &method->role : &method->description) = value;
}

static void on_end(GMarkupParseContext *context, const char *element, void *data, GError **error) {
    if (streq(element, "method"))
        ((Reading *)data)->method = NULL;
}

static void method_clear(void *data) {
    Method *method = data;
    g_array_unref(method->in);
    g_array_unref(method->out);
    g_array_unref(method->options);
}

Methods *methods_parse(const char *xml) {
    static const GMarkupParser parser = {on_start, on_end};
    Methods *methods = g_memdup2(
        &(Methods){g_array_new(false, false, sizeof(Method)), g_string_chunk_new(KIB)}, sizeof *methods);
    Reading reading = {methods};
    g_array_set_clear_func(methods->list, method_clear);
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &reading, NULL);
    g_markup_parse_context_parse(context, xml, -1, NULL);
    /* They always read the object's own interface. */
    ARRAY_FOREACH(Method, method, methods->list)
        if (streq(method->interface, PROPERTIES) && method->in->len > 0)
            g_array_remove_index(method->in, 0);
    return methods;
}

void methods_free(Methods *methods) {
    if (!methods)
        return;
    g_array_unref(methods->list);
    g_string_chunk_free(methods->texts);
    g_free(methods);
}

const Method *methods_find(const Methods *methods, const char *name) {
    ARRAY_FOREACH(Method, method, methods->list)
        if (streq(method->name, name))
            return method;
    return NULL;
}

const Argument *argument_find(const GArray *arguments, const char *name) {
    for (int exactly = 1; exactly >= 0; exactly--)
        ARRAY_FOREACH(Argument, argument, arguments)
            if (exactly ? streq(argument->name, name) : text_same_name(argument->name, name))
                return argument;
    return NULL;
}

static int refuse_unknown(const Method *method, const char *name, Fault *fault) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (int i = 0; i < 2; i++)
        ARRAY_FOREACH(Argument, argument, i ? method->options : method->in)
            g_string_append_printf(known, "%s%s", known->len ? ", " : "", argument->name);
    return fault_invalid(fault, "%s has no argument \"%.80s\" (known: %s)", method->name, name,
                         known->len ? known->str : "none");
}

static int values_by_name(const Method *method, const json_t *params, json_t *values, Fault *fault) {
    g_autoptr(json_t) options = json_object();
    const char *name;
    json_t *value;
    for (unsigned i = 0; i < method->in->len; i++)
        json_array_append_new(values, json_null());
    json_object_foreach((json_t *)params, name, value) {
        const Argument *argument = argument_find(method->in, name);
        if (argument)
            json_array_set(values, (size_t)(argument - (const Argument *)(void *)method->in->data), value);
        else if (argument_find(method->options, name))
            json_object_set(options, name, value);
        else
            return refuse_unknown(method, name, fault);
    }
    json_t *last = json_array_get(values, method->in->len - 1);
    if (json_object_size(options) > 0 && (json_is_null(last) || json_object_update(options, last) == 0))
        json_array_set(values, method->in->len - 1, options);
    return 0;
}

int method_append(const Methods *methods, const Method *method, const json_t *params, sd_bus_message *message,
                  Fault *fault) {
    g_autoptr(json_t) values = json_is_array(params) ? json_incref((json_t *)params) : json_array();
    if (json_is_object(params) && values_by_name(method, params, values, fault) < 0)
        return -EINVAL;
    if (json_array_size(values) > method->in->len)
        return fault_invalid(fault, "%s takes %u arguments, and was given %zu", method->name, method->in->len,
                             json_array_size(values));
    if (streq(method->interface, PROPERTIES))
        bus_append(message, "s", methods->interface);
    for (unsigned i = 0; i < method->in->len; i++) {
        const Argument *argument = &g_array_index(method->in, Argument, i);
        const json_t *value = json_is_null(json_array_get(values, i)) ? NULL : json_array_get(values, i);
        if (!value && !argument_is_optional(argument))
            return fault_invalid(fault, "%s needs the argument %s", method->name, argument->name);
        if (json_to_message(message, argument->signature, value, fault) < 0)
            return fault_at(fault, "argument %s", argument->name);
    }
    return 0;
}

json_t *method_result(const Method *method, sd_bus_message *reply) {
    if (method->out->len <= 1)
        return json_from_message(reply) ?: json_null();
    json_t *result = json_object();
    ARRAY_FOREACH(Argument, argument, method->out)
        json_object_set_new(result, argument->name, json_from_message(reply));
    return result;
}

/* An object's methods as an OpenRPC document. */
#include "gateway/gateway.h"

#include "config.h"

/* Moves past the type. */
static json_t *schema_next(const char **signature) {
    char type = *(*signature)++;
    if (type == 'a' && **signature == '{') {
        *signature += 2;
        json_t *values = schema_next(signature);
        (*signature)++;
        return json_pack("{ssso}", "type", "object", "additionalProperties", values);
    }
    if (type == 'a' && **signature != 'y')
        return json_pack("{ssso}", "type", "array", "items", schema_next(signature));
    if (type == '(') {
        json_t *items = json_array();
        while (**signature != ')')
            json_array_append_new(items, schema_next(signature));
        (*signature)++;
        return json_pack("{sssosI}", "type", "array", "items", items, "minItems",
                         (json_int_t)json_array_size(items));
    }
    *signature += type == 'a';
    const char *name = type == 'v'           ? NULL
                       : type == 'h'         ? "object"
                       : type == 'b'         ? "boolean"
                       : type == 'd'         ? "number"
                       : strchr("aso", type) ? "string"
                                             : "integer";
    return json_pack("{ss*}", "type", name);
}

static json_t *schema_of(const char *signature) {
    return schema_next(&signature);
}

static json_t *object_schema(const GArray *arguments) {
    json_t *properties = json_object();
    ARRAY_FOREACH(Argument, argument, arguments)
        json_object_set_new(properties, argument->name, schema_of(argument->signature));
    return json_pack("{ssso}", "type", "object", "properties", properties);
}

static json_t *method_describe(const Method *method) {
    json_t *params = json_array();
    unsigned required = 0;
    /* OpenRPC wants every optional one after the last that is required. */
    for (unsigned i = 0; i < method->in->len; i++)
        required = argument_is_optional(&g_array_index(method->in, Argument, i)) ? required : i + 1;
    for (unsigned i = 0; i < method->in->len; i++) {
        const Argument *argument = &g_array_index(method->in, Argument, i);
        bool options = method->options->len > 0 && i + 1 == method->in->len;
        json_array_append_new(
            params, json_pack("{sssbso}", "name", argument->name, "required", i < required, "schema",
                              options ? object_schema(method->options) : schema_of(argument->signature)));
    }
    const Argument *only = method->out->len == 1 ? &g_array_index(method->out, Argument, 0) : NULL;
    json_t *result = only               ? schema_of(only->signature)
                     : method->out->len ? object_schema(method->out)
                                        : json_pack("{ss}", "type", "null");
    return json_pack("{ssss*ss*sos{ssso}}", "name", method->name, "summary", method->description, "x-role",
                     method->role, "params", params, "result", "name", only ? only->name : "result", "schema",
                     result);
}

json_t *discover(const Methods *methods) {
    json_t *list = json_array();
    ARRAY_FOREACH(Method, method, methods->list)
        if (method_is_offered(method))
            json_array_append_new(list, method_describe(method));
    return json_pack("{sss{ssss}so}", "openrpc", "1.2.6", "info", "title", methods->interface, "version",
                     TRANCHE_VERSION, "methods", list);
}

/* JSON-RPC 2.0: requests, batches of them, and their errors. */
#include "gateway/gateway.h"

#include "common/logline.h"
#include "common/text.h"

#include <malloc.h>

#define BATCH_REQUESTS_MAX 10000
#define ANSWER_BYTES_MAX (64 * MIB)
#define LOG_BYTES_MAX (4 * MIB)
/* Parsed JSON can take twenty times the room of its text. */
#define PARSED_BYTES_MAX (128 * MIB)

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    INTERNAL_ERROR = -32603,
    REFUSED = -32000,
    ACCESS_DENIED = -32001,
};

static size_t parsed_bytes;

static void *parser_alloc(size_t size) {
    void *memory = parsed_bytes + size > PARSED_BYTES_MAX ? NULL : malloc(size);
    parsed_bytes += memory ? malloc_usable_size(memory) + sizeof(size_t) : size;
    return memory;
}

static void parser_free(void *memory) {
    if (memory && parsed_bytes <= PARSED_BYTES_MAX)
        parsed_bytes -= malloc_usable_size(memory) + sizeof(size_t);
    free(memory);
}

static json_t *error_new(int code, const char *name, const char *text) {
    static const struct {
        int code;
        const char *message;
    } standard[] = {{PARSE_ERROR, "Parse error"},
                    {INVALID_REQUEST, "Invalid Request"},
                    {METHOD_NOT_FOUND, "Method not found"},
                    {INVALID_PARAMS, "Invalid params"},
                    {INTERNAL_ERROR, "Internal error"}};
    g_autofree char *shown = text_display(text, 4 * KIB);
    const char *message = shown;
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++)
        message = standard[i].code == code ? standard[i].message : message;
    return json_pack("{sisss{ss*ss}}", "code", code, "message", message, "data", "name", name, "detail",
                     shown);
}

static json_t *error_from_bus(const sd_bus_error *error) {
    int code = sd_bus_error_has_names(error, fault_bus_name(FAULT_INVALID), SD_BUS_ERROR_INVALID_ARGS,
                                      SD_BUS_ERROR_UNKNOWN_PROPERTY)
                   ? INVALID_PARAMS
               : sd_bus_error_has_name(error, SD_BUS_ERROR_UNKNOWN_METHOD) ? METHOD_NOT_FOUND
               : sd_bus_error_has_names(error, fault_bus_name(FAULT_DENIED),
                                        fault_bus_name(FAULT_NEEDS_PASSWORD), fault_bus_name(FAULT_BAD_TOKEN))
                   ? ACCESS_DENIED
               : sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_NO_SERVER) ? INTERNAL_ERROR
                                                                                              : REFUSED;
    return error_new(code, error->name, error->message ?: error->name);
}

/* A descriptor cannot travel, so the lines of a log do. */
static json_t *log_read(sd_bus_message *reply) {
    json_t *lines = json_array();
    int fd = -1;
    g_autoptr(FILE) stream = sd_bus_message_read(reply, "h", &fd) > 0 ? fdopen(dup(fd), "r") : NULL;
    g_autofree char *text = NULL;
    size_t room = 0, bytes = 0;
    LogLine line;
    ssize_t size = 0;
    for (; stream && bytes < LOG_BYTES_MAX && (size = getline(&text, &room, stream)) > 0 &&
           log_line_read(text, (size_t)size, &line);
         bytes += (size_t)size + 100) {
        g_autofree char *valid = g_utf8_make_valid(line.text, (gssize)line.size);
        json_array_append_new(lines, json_pack("{sIsIsIsssssbss}", "time", (json_int_t)line.time, "attempt",
                                               (json_int_t)line.attempt, "line", (json_int_t)line.number,
                                               "stream", line.stream, "step", line.step, "partial",
                                               line.partial, "text", valid));
    }
    return json_pack("{sosb}", "lines", lines, "more", size <= 0 || !g_str_has_prefix(text, LOG_END));
}

static bool gives_descriptor(const Method *method) {
    return method->out->len == 1 && streq(g_array_index(method->out, Argument, 0).signature, "h");
}

static json_t *invoke(Gateway *gateway, const Target *target, const char *name, const json_t *params,
                      sd_bus_error *error) {
    g_autoptr(sd_bus_message) message = NULL, reply = NULL;
    const Methods *methods;
    Fault fault;
    if (gateway_methods(gateway, target, &methods, error) < 0)
        return NULL;
    if (streq(name, "rpc.discover"))
        return discover(methods);
    const Method *method = methods_find(methods, name);
    if (!method || !method_is_offered(method)) {
        sd_bus_error_setf(error, SD_BUS_ERROR_UNKNOWN_METHOD,
                          "there is no method \"%.80s\" here; rpc.discover lists them", name);
        return NULL;
    }
    if (gateway_message(gateway, target, method->interface, name, &message, error) < 0)
        return NULL;
    if (method_append(methods, method, params, message, &fault) < 0) {
        sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, fault.text);
        return NULL;
    }
    if (gateway_call(gateway, message, &reply, error) < 0)
        return NULL;
    return gives_descriptor(method) ? log_read(reply) : method_result(method, reply);
}

static int on_text(const char *text, size_t size, void *out) {
    g_string_append_len(out, text, (gssize)size);
    return 0;
}

/* Takes the value. */
static void response_write(const char *key, json_t *value, const json_t *id, GString *out) {
    g_string_append(g_string_append(g_string_append(out, "{\"jsonrpc\":\"2.0\",\""), key), "\":");
    json_dump_callback(value, on_text, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_dump_callback(id ?: json_null(), on_text, g_string_append(out, ",\"id\":"), JSON_ENCODE_ANY);
    g_string_append_c(out, '}');
    json_decref(value);
}

static const char *request_fault(const json_t *request) {
    const json_t *id = json_object_get(request, "id"), *params = json_object_get(request, "params"),
                 *method = json_object_get(request, "method");
    return !json_is_object(request)                                                ? "a request is an object"
           : !streq(json_string_value(json_object_get(request, "jsonrpc")), "2.0") ? "jsonrpc must be \"2.0\""
           : !json_is_string(method) || strlen(json_string_value(method)) != json_string_length(method)
               ? "method must be a string"
           : params && !json_is_array(params) && !json_is_object(params)
               ? "params must be an array or an object"
           : id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id)
               ? "id must be a string, a number or null"
               : NULL;
}

static void request_answer(Gateway *gateway, const Target *target, const json_t *request, GString *out) {
    const json_t *id = json_object_get(request, "id"), *params = json_object_get(request, "params");
    const char *wrong = request_fault(request), *name = json_string_value(json_object_get(request, "method"));
    if (wrong) {
        response_write("error", error_new(INVALID_REQUEST, NULL, wrong),
                       json_is_string(id) || json_is_number(id) ? id : NULL, out);
        return;
    }
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    json_t *result = NULL;
    if (out->len > ANSWER_BYTES_MAX)
        sd_bus_error_set(&error, fault_bus_name(FAULT_LIMIT),
                         "the answers so far are too large, so this request was not carried out");
    /* A daemon that has just been replaced has had nothing, and its successor is shown the token. */
    for (int tries = 0;
         !result && tries < 2 && (!error.name || sd_bus_error_has_name(&error, SD_BUS_ERROR_SERVICE_UNKNOWN));
         tries++) {
        sd_bus_error_free(&error);
        result = invoke(gateway, target, name, params, &error);
    }
    if (id)
        response_write(result ? "result" : "error", result ?: error_from_bus(&error), id, out);
    else
        json_decref(result);
}

void rpc_refuse(const char *text, GString *out) {
    response_write("error", error_new(REFUSED, NULL, text), NULL, out);
    g_string_append_c(out, '\n');
}

void rpc_answer(Gateway *gateway, const Target *target, Record body, GString *out) {
    json_error_t error;
    parsed_bytes = 0;
    json_set_alloc_funcs(parser_alloc, parser_free);
    g_autoptr(json_t) all =
        json_loadb(body.data, body.size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    json_set_alloc_funcs(malloc, free);
    size_t count = json_array_size(all);
    if (parsed_bytes > PARSED_BYTES_MAX)
        response_write("error", error_new(INVALID_REQUEST, NULL, "it has too many values for one request"),
                       NULL, out);
    else if (!all) {
        g_autofree char *text =
            g_strdup_printf("line %d, column %d: %s", error.line, error.column, error.text);
        response_write("error", error_new(PARSE_ERROR, NULL, text), NULL, out);
    } else if (json_is_array(all) && (count == 0 || count > BATCH_REQUESTS_MAX))
        response_write(
            "error",
            error_new(INVALID_REQUEST, NULL, "a batch has 1 to " G_STRINGIFY(BATCH_REQUESTS_MAX) " requests"),
            NULL, out);
    else if (!json_is_array(all))
        request_answer(gateway, target, all, out);
    else {
        for (size_t i = 0; i < count; i++) {
            size_t before = out->len;
            request_answer(gateway, target, json_array_get(all, i),
                           g_string_append_c(out, before ? ',' : '['));
            g_string_truncate(out, out->len == before + 1 ? before : out->len);
        }
        g_string_append(out, out->len ? "]" : "");
    }
    g_string_append(out, out->len ? "\n" : "");
}

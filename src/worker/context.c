#include "worker/context.h"

#include "common/text.h"

volatile sig_atomic_t context_stop_requested;

void context_send(Link *link, GString *message) {
    link_put(link, record_of(message));
    record_free(message);
    if (link_flush(link) < 0)
        _exit(EXIT_FAILURE);
}

void context_die(Link *link, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GString *message = message_new(SAY_RESULT);
    record_put(message, "status", status_name(STATUS_TECHNICAL_ERROR));
    record_put(message, "reason", reason);
    fflush(NULL);
    context_send(link, message);
    _exit(EXIT_FAILURE);
}

static const TrancheParam *declared(TrancheContext *context, const char *name) {
    const TrancheParam *param = param_find(context->descriptor->params, name);
    if (!param)
        context_die(context->link, "the plugin asked for the parameter %.80s, which it does not declare",
                    name);
    return param;
}

static const char *secret_read(TrancheContext *context, const TrancheParam *param, const char *path) {
    context->secrets = context->secrets ?: g_hash_table_new(g_str_hash, g_str_equal);
    char *secret = g_hash_table_lookup(context->secrets, path);
    if (secret)
        return secret;
    g_autoptr(GError) error = NULL;
    size_t size;
    if (!g_file_get_contents(path, &secret, &size, &error))
        context_die(context->link, "parameter %s: %s", param->name, error->message);
    while (size > 0 && (secret[size - 1] == '\n' || secret[size - 1] == '\r'))
        secret[--size] = '\0';
    g_hash_table_insert(context->secrets, (char *)path, secret);
    return secret;
}

static const char *get_item(TrancheContext *context, const char *name, uint32_t index) {
    const TrancheParam *param = declared(context, name);
    RECORD_FOREACH(value, record_of(context->params), param->name)
        if (index-- == 0)
            return param->type == TRANCHE_SECRET ? secret_read(context, param, value) : value;
    return NULL;
}

static int64_t get_integer(TrancheContext *context, const char *name) {
    return value_integer(declared(context, name)->type, get_item(context, name, 0));
}

static double get_float(TrancheContext *context, const char *name) {
    return g_ascii_strtod(get_item(context, name, 0) ?: "0", NULL);
}

static void log_line(TrancheContext *context, TrancheLevel level, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    text[strnlen(text, FRAME_FROM_WORKER_MAX / 2)] = '\0';
    GString *message = message_new(SAY_LOG);
    record_put_number(message, "level", level);
    record_put(message, "text", text);
    context_send(context->link, message);
}

static void explain(TrancheContext *context, const char *format, va_list arguments) {
    char *reason = g_strdup_vprintf(format, arguments);
    reason[strnlen(reason, REASON_BYTES_MAX + 8)] = '\0';
    g_free(context->reason);
    context->reason = reason;
}

int outputs_set(GString *outputs, const char *name, const char *value, Fault *fault) {
    if (!text_is_name(name, "-."))
        return fault_invalid(fault, "\"%.80s\" is not a name for an output: use letters, digits, _, - and .",
                             name);
    const char *old = record_get_pair(record_of(outputs), "output", name);
    if (old) {
        size_t before = strlen("output=") + strlen(name) + 1;
        g_string_erase(outputs, old - before - outputs->str, (gssize)(before + strlen(old) + 1));
    }
    record_put_pair(outputs, "output", name, value);
    if (outputs->len > OUTPUT_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "with %s, the outputs are larger than %zu KiB", name,
                         OUTPUT_BYTES_MAX / KIB);
    return 0;
}

static void output(TrancheContext *context, const char *name, const char *format, va_list arguments) {
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    Fault fault;
    if (outputs_set(context->outputs, name, value, &fault) < 0)
        context_die(context->link, "%s", fault.text);
}

static void progress(TrancheContext *context, uint64_t done, uint64_t total) {
    int percent = total == 0 ? 0 : (int)(100.0 * (double)MIN(done, total) / (double)total);
    if (percent == context->percent)
        return;
    context->percent = percent;
    GString *message = message_new(SAY_PROGRESS);
    record_put_number(message, "percent", percent);
    context_send(context->link, message);
}

static int32_t stopping(TrancheContext *context) {
    return context_stop_requested;
}

static uint64_t id(TrancheContext *context) {
    return (uint64_t)context->id;
}

static uint32_t attempt(TrancheContext *context) {
    return (uint32_t)context->attempt;
}

static void **data(TrancheContext *context) {
    return &context->data;
}

static const TrancheHost host = {
    sizeof host, get_item, get_integer, get_float, log_line, explain,
    output,      progress, stopping,    id,        attempt,  data,
};

int context_init(TrancheContext *context, Link *link, const Descriptor *descriptor, Record order,
                 Fault *fault) {
    *context = (TrancheContext){
        .host = &host,
        .link = link,
        .descriptor = descriptor,
        .id = record_number(order, "batch", 0),
        .attempt = record_number(order, "attempt", 0),
        .params = g_string_new(NULL),
        .outputs = g_string_new(NULL),
    };
    g_autoptr(Arguments) given = arguments_new();
    arguments_add_pairs(given, order, "param");
    return params_check(
        &(ParamRules){descriptor->params, "parameter", .base = record_get(order, "relative-to")}, given,
        context->params, fault);
}

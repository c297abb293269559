#include "worker/context.h"

#include "common/steps.h"
#include "common/text.h"
#include "flow/node.h"
#include "worker/outputs.h"

volatile sig_atomic_t context_stop_requested;

void context_die(TrancheContext *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fflush(NULL);
    context->role->die(context, reason);
    _exit(EXIT_FAILURE);
}

static const TrancheParam *declared(TrancheContext *context, const char *name) {
    const TrancheParam *param = param_find(context->descriptor->params, name);
    if (!param)
        context_die(context, "the plugin asked for the parameter %.80s, which it does not declare", name);
    return param;
}

static const char *secret_get(TrancheContext *context, const TrancheParam *param, const char *path) {
    context->secrets = context->secrets ?: g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    char *secret = g_hash_table_lookup(context->secrets, path);
    if (secret)
        return secret;
    Fault fault;
    if (!(secret = secret_read(path, &fault)))
        context_die(context, "parameter %s: %s", param->name, fault.text);
    g_hash_table_insert(context->secrets, (char *)path, secret);
    return secret;
}

static const char *get_item(TrancheContext *context, const char *name, uint32_t index) {
    const TrancheParam *param = declared(context, name);
    RECORD_FOREACH(value, record_of(context->params), param->name)
        if (index-- == 0)
            return param->type == TRANCHE_SECRET ? secret_get(context, param, value) : value;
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
    context->role->log(context, level, text);
}

static void explain(TrancheContext *context, const char *format, va_list arguments) {
    char *reason = g_strdup_vprintf(format, arguments);
    reason[strnlen(reason, REASON_BYTES_MAX + 8)] = '\0';
    g_free(context->reason);
    context->reason = reason;
}

static void output(TrancheContext *context, const char *name, const char *format, va_list arguments) {
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    Fault fault;
    if (context->role->output)
        context->role->output(context, name, value);
    else if (outputs_set(context->outputs, name, value, &fault) < 0)
        context_die(context, "%s", fault.text);
}

static void progress(TrancheContext *context, uint64_t done, uint64_t total) {
    context->role->progress(context,
                            total == 0 ? 0 : (int)(100.0 * (double)MIN(done, total) / (double)total));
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

static void require(TrancheContext *context, bool allowed, const char *function) {
    if (!allowed)
        context_die(context, "the plugin called %s(), which a %s cannot", function,
                    kind_name(context->descriptor->kind));
}

static GHashTable *state_of(TrancheContext *context) {
    return context->state = context->state ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* The value lies behind its key, in one allocation. */
static void state_put(TrancheContext *context, const char *key, const char *value) {
    if (!value) {
        g_hash_table_remove(state_of(context), key);
        return;
    }
    size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1;
    char *entry = memcpy(g_malloc(key_size + value_size), key, key_size);
    g_hash_table_replace(state_of(context), entry, memcpy(entry + key_size, value, value_size));
}

void context_load_state(TrancheContext *context, Record message) {
    RECORD_FOREACH(key, message, "put")
        state_put(context, key, field_value(record_next_field(message, key) ?: "", "to"));
}

static const char *state_get(TrancheContext *context, const char *key) {
    if (context->role->ask) {
        g_autoptr(GString) fields = g_string_new(NULL);
        record_put(fields, "key", key);
        state_put(context, key, record_get(context->role->ask("get", record_of(fields)), "value"));
    }
    return g_hash_table_lookup(state_of(context), key);
}

static void check_size(TrancheContext *context, const char *key, const char *value) {
    if (strlen(key) + strlen(value ?: "") > STATE_ENTRY_BYTES_MAX)
        context_die(context, "the plugin saved more than %zu KiB under \"%.80s\"",
                    STATE_ENTRY_BYTES_MAX / KIB, key);
}

/* Gives whether there was no conflict. */
static bool ask_to_store(TrancheContext *context, const char *op, const GString *fields) {
    Record reply = context->role->ask(op, record_of(fields));
    if (record_get(reply, "refused"))
        context_die(context, "%s", record_get(reply, "refused"));
    return !record_flag(reply, "conflict");
}

static bool state_store(TrancheContext *context, const char *key, bool expects, const char *expected,
                        const char *value) {
    g_autoptr(GString) fields = g_string_new(NULL);
    check_size(context, key, value);
    record_put(fields, "expect", expects ? key : NULL);
    record_put(fields, "was", expected);
    record_put(fields, "put", key);
    record_put(fields, "to", value);
    return ask_to_store(context, "save", fields);
}

static int32_t state_swap(TrancheContext *context, const char *key, const char *expected, const char *value) {
    require(context, context->role->ask, "tranche_state_swap");
    return state_store(context, key, true, expected, value);
}

static void state_set(TrancheContext *context, const char *key, const char *value) {
    if (context->role->ask)
        state_store(context, key, false, NULL, value);
    else if (!streq(state_get(context, key), value)) {
        check_size(context, key, value);
        context->role->state_set(context, key, value);
        state_put(context, key, value);
    }
}

static void checkpoint(TrancheContext *context, const char *text) {
    g_autoptr(GString) fields = g_string_new(NULL);
    require(context, context->descriptor->kind == KIND_TASK, "tranche_checkpoint");
    check_size(context, "checkpoint", text);
    record_put(fields, "data", text);
    ask_to_store(context, "checkpoint", fields);
}

static const char *fact(TrancheContext *context, const char *name) {
    if (context->role->fact)
        return context->role->fact(context, name);
    return text_in_list(name, "checkpoint|approver|comment") ? record_get(context->order, name) : NULL;
}

static void note(TrancheContext *context, const char *name, const char *value) {
    g_autofree char *cut = value ? g_strndup(value, strnlen(value, REASON_BYTES_MAX)) : NULL;
    record_remove(context->notes, name);
    record_put(context->notes, name, cut);
}

static void ask_approval(TrancheContext *context, const char *message, const char *group, int64_t expires) {
    require(context, context->descriptor->kind == KIND_TASK, "tranche_ask_approval");
    note(context, "approval", message ?: "");
    note(context, "group", group);
    record_put_number(context->notes, "expires", MAX(expires, 0));
}

static TrancheNode *node_add(TrancheNode *parent, const char *key, char kind, const char *text) {
    NodeKind own = kind == 'm' ? NODE_MAP : kind == 'l' ? NODE_LIST : NODE_TEXT;
    Node *node =
        node_new(own, parent->kind == NODE_MAP ? key ?: "" : NULL, own == NODE_TEXT ? text ?: "" : NULL, 0);
    node->literal = kind == 't';
    g_ptr_array_add(parent->children, node);
    return node;
}

static void state_each(TrancheContext *context, TrancheVisitor *visit, void *visitor_data) {
    GHashTableIter iterator;
    void *key, *value;
    g_autoptr(GString) after = g_string_new(NULL);
    while (context->role->ask) {
        /* A copy, since the visitor may ask for something else. */
        g_autoptr(GString) page = record_copy(context->role->ask("list", record_of(after)));
        RECORD_FOREACH(name, record_of(page), "put") {
            visit(visitor_data, name, field_after(record_of(page), name, "to"));
            record_put(g_string_truncate(after, 0), "after", name);
        }
        if (!record_flag(record_of(page), "more"))
            return;
    }
    for (g_hash_table_iter_init(&iterator, state_of(context));
         g_hash_table_iter_next(&iterator, &key, &value);)
        visit(visitor_data, key, value);
}

static void submit(TrancheContext *context, const char *const *values, const char *tag, const char *file) {
    require(context, context->role->submit, "tranche_submit");
    context->role->submit(context, values, tag, file);
}

static void watch(TrancheContext *context, int32_t fd) {
    require(context, context->role->watch, "tranche_watch");
    context->role->watch(context, fd);
}

static void wake(TrancheContext *context, int64_t delay) {
    require(context, context->role->wake, "tranche_wake");
    context->role->wake(context, delay);
}

static void trouble(TrancheContext *context, const char *reason) {
    require(context, context->role->trouble, "tranche_trouble");
    context->role->trouble(context, reason);
}

static int32_t bound_text(TrancheContext *context, uint32_t index, TrancheType *type, const char **value) {
    return bound_find(context->order, index, type, value);
}

static TrancheHost host = {
    sizeof host, get_item,
    get_integer, get_float,
    log_line,    explain,
    output,      progress,
    stopping,    id,
    attempt,     data,
    state_get,   state_set,
    state_each,  submit,
    watch,       wake,
    trouble,     state_swap,
    checkpoint,  fact,
    note,        ask_approval,
    node_add,    .bound_text = bound_text,
};

void context_init(TrancheContext *context, const ContextRole *role, int64_t own_id, int64_t own_attempt) {
    host.services = role->services;
    *context = (TrancheContext){&host,
                                role,
                                .id = own_id,
                                .attempt = own_attempt,
                                .params = g_string_new(NULL),
                                .outputs = g_string_new(NULL),
                                .notes = g_string_new(NULL)};
}

void context_clear(TrancheContext *context) {
    g_clear_pointer(&context->secrets, g_hash_table_unref);
    g_clear_pointer(&context->state, g_hash_table_unref);
    record_free(context->params);
    record_free(context->outputs);
    record_free(context->notes);
    g_free(context->reason);
}

int context_take_params(TrancheContext *context, const Descriptor *descriptor, Record message, Fault *fault) {
    g_autoptr(Arguments) given = arguments_new();
    arguments_add_pairs(given, message, "param");
    context->descriptor = descriptor;
    ParamRules rules = {descriptor->params,
                        descriptor->kind == KIND_JOB      ? "parameter"
                        : descriptor->kind == KIND_TASK   ? "input"
                        : descriptor->kind == KIND_METHOD ? "argument"
                                                          : "setting",
                        .base = record_get(message, "relative-to")};
    return params_check(&rules, given, context->params, fault);
}

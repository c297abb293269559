/* The loop that calls a service's methods. */
#include "worker/service.h"

#include "common/status.h"
#include "common/steps.h"
#include "worker/output.h"
#include "worker/plugin.h"
#include "worker/resident.h"

#define RESULTS_BYTES_MAX (FRAME_FROM_WORKER_MAX - 16 * KIB)

static struct {
    Link *link;
    Activity *activity;
    Plugin plugin;
    TrancheService calls;
    TrancheContext own; /* for start and stop */
    Output output;
    GPtrArray *kept;
    /* Of the call that is under way. */
    Record call;
    const TrancheParam *results;
} service;

void *service_keep(void *memory) {
    if (memory)
        g_ptr_array_add(service.kept, memory);
    return memory;
}

static void tell(GString *message) {
    link_put(service.link, record_of(message));
    record_free(message);
    if (link_flush(service.link) < 0)
        _exit(EXIT_SUCCESS);
}

static void on_log(TrancheContext *context, TrancheLevel level, const char *text) {
    output_log(&service.output, level, text);
}

static void on_progress(TrancheContext *context, int percent) {
    service.activity->since = g_get_monotonic_time();
}

static void on_death(TrancheContext *context, const char *reason) {
    g_strlcpy(service.activity->reason, reason, sizeof service.activity->reason);
}

static Record on_ask(const char *op, Record fields) {
    GString *message = message_new(SAY_ASK);
    Record reply;
    record_put(message, "op", op);
    record_append(message, fields);
    tell(message);
    if (link_receive(service.link, &reply) < 0 || !message_is(reply, SAY_REPLY))
        _exit(EXIT_SUCCESS);
    return reply;
}

static void on_output(TrancheContext *context, const char *name, const char *value) {
    const TrancheParam *result = service.results ? param_find(service.results, name) : NULL;
    g_autoptr(GString) checked = g_string_new(NULL);
    Fault fault = {.text = "it is not declared"};
    if (!result || value_check(result, value, NULL, checked, &fault) < 0)
        context_die(context, "the plugin gave the result %.80s: %s", name, fault.text);
    if (!(result->flags & TRANCHE_LIST))
        record_remove(context->outputs, result->name);
    record_put(context->outputs, result->name, checked->str);
    if (context->outputs->len > RESULTS_BYTES_MAX / 2)
        context_die(context, "the plugin gave more than %zu KiB of results", RESULTS_BYTES_MAX / 2 / KIB);
}

static const char *on_fact(TrancheContext *context, const char *name) {
    return streq(name, "caller")   ? record_get(service.call, name)
           : streq(name, "folder") ? record_get(service.own.order, name)
                                   : NULL;
}

static TrancheRole caller_role(TrancheContext *context) {
    return (TrancheRole)record_number(service.call, "role", 0);
}

static const void *content(TrancheContext *context, const char *name, uint32_t index, size_t *size) {
    const TrancheParam *param = param_find(context->descriptor->params, name);
    *size = 0;
    RECORD_FOREACH(file, service.call, "file")
        if (param && streq(file, param->name) && index-- == 0)
            return service_keep(g_base64_decode(field_after(service.call, file, "content"), size));
    return NULL;
}

static const TrancheServiceHost service_host = {
    sizeof service_host, caller_role, content, batches_submit, batches_get, batches_control, batches_list,
};

static const ContextRole role = {on_log,    on_progress, on_death,     .ask = on_ask,
                                 on_output, on_fact,     &service_host};

static void method_call(Record message) {
    g_autoptr(GString) own = record_copy(message);
    g_autofree TrancheParam *results = NULL;
    TrancheContext context;
    TrancheMethod method;
    const Descriptor *descriptor;
    Fault fault;
    context_init(&context, &role, 0, 0);
    context.data = service.own.data;
    context.order = service.own.order;
    service.call = record_of(own);

    TrancheResult result;
    if (plugin_find_method(&service.plugin, record_get(service.call, "method"), &method, &descriptor,
                           &fault) < 0 ||
        context_take_params(&context, descriptor, service.call, &fault) < 0)
        result = tranche_result(&context, TRANCHE_FUNCTIONAL_ERROR, "%s", fault.text);
    else {
        service.results = results = results_read(descriptor->passes);
        result = method.call(&context);
    }

    GString *answer = message_new(SAY_RESULT);
    record_put(answer, "status",
               status_name(STATUS_FINISHED + MIN((uint32_t)result, TRANCHE_TECHNICAL_ERROR)));
    record_put(answer, "reason", context.reason);
    record_put(answer, "code", record_get(record_of(context.notes), "code"));
    for (const char *field = NULL; (field = record_next_field(record_of(context.outputs), field));)
        record_put(answer, "output", field);
    tell(answer);
    service.own.data = context.data;
    service.call = (Record){0};
    service.results = NULL;
    context_clear(&context);
    g_ptr_array_set_size(service.kept, 0);
}

static void service_start(Record order) {
    TrancheContext *context = &service.own;
    const Descriptor *descriptor;
    Fault fault;
    context_init(context, &role, 0, 0);
    context->order = order;
    if (g_mkdir_with_parents(record_get(order, "folder"), 0700) < 0)
        context_die(context, "cannot create %s: %s", record_get(order, "folder"), g_strerror(errno));
    if (plugin_load(record_get(order, "plugin"), &service.plugin, &fault) < 0 ||
        plugin_find(&service.plugin, KIND_SERVICE, record_get(order, "service"), &service.calls, &descriptor,
                    &fault) < 0 ||
        context_take_params(context, descriptor, order, &fault) < 0)
        context_die(context, "%s", fault.text);
    if (service.calls.start && (uint32_t)service.calls.start(context) > TRANCHE_FINISHED_WITH_WARNINGS)
        context_die(context, "it did not start: %s", context->reason ?: "the plugin gave no reason");
}

void service_serve(Link *link, Record order, Activity *activity) {
    service.link = link;
    service.activity = activity;
    service.kept = g_ptr_array_new_with_free_func(g_free);
    order = record_of(record_copy(order));
    link->frame_max = FRAME_TO_SERVICE_MAX;
    setvbuf(stdout, NULL, _IOLBF, 0);
    output_open(&service.output, order, true);
    activity->since = g_get_monotonic_time();
    service_start(order);
    tell(message_new(SAY_READY));

    for (Record message;;) {
        activity->since = 0;
        bool more = link_receive(link, &message) >= 0 && !message_is(message, SAY_DISMISS);
        activity->since = g_get_monotonic_time();
        if (!more)
            break;
        if (message_is(message, SAY_CALL))
            method_call(message);
    }
    if (service.calls.stop)
        service.calls.stop(&service.own);
    activity->since = 0;
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

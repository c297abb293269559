/* How a service submits and manages its batches. */
#include "worker/service.h"

#include "common/text.h"

static sd_bus_message *message_for(TrancheContext *context, uint64_t batch, const char *member) {
    static sd_bus *bus;
    sd_bus_message *message = NULL;
    g_autofree char *name = g_strconcat(BUS_NAME ".", record_get(context->order, "queue"), NULL);
    int r = bus                                       ? 0
            : record_flag(context->order, "user-bus") ? sd_bus_open_user(&bus)
                                                      : sd_bus_open_system(&bus);
    if (r < 0 || (r = sd_bus_message_new_method_call(
                      bus, &message, name, batch ? object_path(BATCH_PATH, (int64_t)batch).text : QUEUE_PATH,
                      batch ? BATCH_INTERFACE : QUEUE_INTERFACE, member)) < 0)
        context_die(context, "cannot call the queue: %s", g_strerror(-r));
    return message;
}

/* Takes the message. */
static TrancheResult send_off(TrancheContext *context, sd_bus_message *made, sd_bus_message **reply) {
    g_autoptr(sd_bus_message) message = made;
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    if (sd_bus_call(NULL, message, UINT64_MAX, &error, reply) >= 0)
        return TRANCHE_FINISHED;
    bool wrong =
        sd_bus_error_has_names(&error, fault_bus_name(FAULT_INVALID), fault_bus_name(FAULT_WRONG_STATUS),
                               fault_bus_name(FAULT_NO_SUCH_BATCH));
    return tranche_result(context, wrong ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR, "%s",
                          error.message ?: error.name);
}

static void append_pairs(sd_bus_message *message, const char *const *pairs) {
    g_autoptr(Arguments) arguments = arguments_new();
    for (; pairs && *pairs; pairs += 2)
        if (pairs[1])
            arguments_add(arguments, pairs[0], pairs[1], GIVEN_TEXT);
    bus_append_arguments(message, arguments);
}

uint64_t batches_submit(TrancheContext *context, const char *job, const char *const *params,
                        const char *const *options) {
    sd_bus_message *message = message_for(context, 0, "Submit");
    g_autoptr(sd_bus_message) reply = NULL;
    uint64_t id = 0;
    bus_append_display(message, job, KIB);
    append_pairs(message, params);
    append_pairs(message, options);
    if (send_off(context, message, &reply) == TRANCHE_FINISHED)
        sd_bus_message_read(reply, "t", &id);
    return id;
}

/* Moves into the value of an entry of the "a{sv}" that comes next. */
static bool entry_enter(sd_bus_message *message, const char *key, size_t size) {
    const char *name;
    sd_bus_message_enter_container(message, 'a', "{sv}");
    while (sd_bus_message_enter_container(message, 'e', "sv") > 0 &&
           sd_bus_message_read(message, "s", &name) > 0) {
        if (strlen(name) == size && memcmp(name, key, size) == 0)
            return sd_bus_message_enter_container(message, 'v', NULL) > 0;
        sd_bus_message_skip(message, "v");
        sd_bus_message_exit_container(message);
    }
    return false;
}

static TrancheResult refuse_id(TrancheContext *context, uint64_t id) {
    return id > 0 && id <= INT64_MAX
               ? TRANCHE_FINISHED
               : tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "there is no batch %" PRId64, (int64_t)id);
}

const char *batches_get(TrancheContext *context, uint64_t id, const char *name) {
    g_autoptr(sd_bus_message) reply = NULL;
    g_autoptr(Arguments) value = arguments_new();
    const char *dot = strchr(name, '.');
    if (refuse_id(context, id) || send_off(context, message_for(context, id, "Describe"), &reply) ||
        !entry_enter(reply, name, strcspn(name, ".")) ||
        (dot && !entry_enter(reply, dot + 1, strlen(dot + 1))))
        return NULL;
    sd_bus_message_enter_container(reply, 'a', "s");
    return bus_read_value(reply, name, value, &(Fault){0}) < 0
               ? NULL
               : service_keep(g_strdup(g_array_index(value->given, Given, 0).value));
}

TrancheResult batches_control(TrancheContext *context, uint64_t id, const char *method) {
    if (!text_in_list(method, "Abort|Restart|Hold|Release|Remove"))
        context_die(context, "the plugin asked to %.80s a batch, which is no such method", method);
    return refuse_id(context, id) ?: send_off(context, message_for(context, id, method), NULL);
}

const uint64_t *batches_list(TrancheContext *context, const char *job, const char *status, size_t *count) {
    g_autoptr(GArray) ids = g_array_sized_new(true, false, sizeof(uint64_t), 1);
    g_autofree char *owner = g_strdup_printf("%u", getuid());
    uint64_t after = 0, id;
    *count = 0;
    do {
        sd_bus_message *message = message_for(context, 0, "ListBatches");
        g_autoptr(sd_bus_message) reply = NULL;
        append_pairs(message, (const char *[]){"job", job, "status", status, "owner", owner, NULL});
        bus_append(message, "tu", after, 0);
        if (send_off(context, message, &reply))
            return NULL;
        sd_bus_message_enter_container(reply, 'a', "(tsssitttss)");
        while (sd_bus_message_read(reply, "(tsssitttss)", &id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                   NULL) > 0)
            g_array_append_val(ids, id);
        sd_bus_message_exit_container(reply);
        after = sd_bus_message_read(reply, "t", &after) > 0 ? after : 0;
    } while (after);
    *count = ids->len;
    return service_keep(g_array_free(g_steal_pointer(&ids), false));
}

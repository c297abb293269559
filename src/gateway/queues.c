/* The gateway's calls to the queues. */
#include "gateway/gateway.h"

#include "common/paths.h"
#include "common/text.h"

#include <poll.h>

/* A daemon checks the token at every method. This bounds how long a revoked one still reads properties. */
#define TOKEN_FRESH_FOR SECOND
/* A service's plugin may be replaced. */
#define OBJECTS_FRESH_FOR SECOND

bool target_parse(const char *url, Target *target) {
    g_auto(GStrv) parts = g_strsplit(url + (*url == '/'), "/", 5);
    unsigned count = g_strv_length(parts);
    count -= count > 1 && !*parts[count - 1];
    gint64 id;
    if (count < 1 || count > 3 || !queue_name_is_valid(parts[0]))
        return false;
    target->queue = g_strdup(parts[0]);
    if (count == 1)
        target->path = g_strdup(QUEUE_PATH);
    else if ((count == 2 || streq(parts[1], "service")) && text_is_name(parts[count - 1], "-"))
        target->path = service_path(parts[count - 1]);
    else if (count == 3 && streq(parts[1], "job") && text_is_name(parts[2], "-."))
        sd_bus_path_encode(JOB_PATH, parts[2], &target->path);
    else if (count == 3 && text_in_list(parts[1], "batch|trigger") &&
             g_ascii_string_to_signed(parts[2], 10, 1, INT64_MAX, &id, NULL))
        target->path = g_strdup(object_path(streq(parts[1], "batch") ? BATCH_PATH : TRIGGER_PATH, id).text);
    return target->path;
}

int gateway_connect(Gateway *gateway, sd_bus_error *error) {
    if (gateway->bus && sd_bus_is_open(gateway->bus) > 0)
        return 0;
    g_clear_pointer(&gateway->bus, sd_bus_close_unref);
    gateway->shown_at = 0;
    int r = gateway->user_bus ? sd_bus_open_user(&gateway->bus) : sd_bus_open_system(&gateway->bus);
    return r < 0 ? sd_bus_error_setf(error, SD_BUS_ERROR_NO_SERVER, "cannot connect to the bus: %s",
                                     g_strerror(-r))
                 : 0;
}

static int on_reply(sd_bus_message *message, void *data, sd_bus_error *error) {
    *(sd_bus_message **)data = sd_bus_message_ref(message);
    return 0;
}

int gateway_call(Gateway *gateway, sd_bus_message *message, sd_bus_message **answer, sd_bus_error *error) {
    g_autoptr(sd_bus_message) reply = NULL;
    sd_bus_slot *slot = NULL;
    int r = sd_bus_call_async(gateway->bus, &slot, message, on_reply, &reply, UINT64_MAX);
    while (r >= 0 && !reply)
        if ((r = sd_bus_wait(gateway->bus, SECOND)) >= 0) {
            /* Over TCP, a client that has left looks like one that has only finished sending. */
            if (r == 0 &&
                poll(&(struct pollfd){gateway->socket, gateway->needs_token ? POLLRDHUP : 0, 0}, 1, 0) > 0)
                _exit(EXIT_SUCCESS);
            r = sd_bus_process(gateway->bus, NULL);
        }
    sd_bus_slot_unref(slot);
    if (!reply)
        return sd_bus_error_setf(error, SD_BUS_ERROR_NO_REPLY,
                                 "the bus is gone, so the call may or may not have taken effect");
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    bool absent =
        sd_bus_error_has_names(failure, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER);
    if (absent || sd_bus_error_has_name(failure, fault_bus_name(FAULT_BAD_TOKEN)))
        gateway->shown_at = 0;
    if (failure)
        return absent ? sd_bus_error_set(error, SD_BUS_ERROR_SERVICE_UNKNOWN, "no such queue is running")
                      : sd_bus_error_copy(error, failure);
    *answer = g_steal_pointer(&reply);
    return 0;
}

static int message_new(Gateway *gateway, const char *name, const Target *target, const char *interface,
                       const char *member, sd_bus_message **message, sd_bus_error *error) {
    g_autofree char *known = name ? NULL : g_strconcat(BUS_NAME ".", target->queue, NULL);
    int r =
        sd_bus_message_new_method_call(gateway->bus, message, name ?: known, target->path, interface, member);
    return r < 0 ? sd_bus_error_set_errno(error, r) : 0;
}

int gateway_admit(Gateway *gateway, const char *queue, sd_bus_error *error) {
    g_autoptr(sd_bus_message) message = NULL, reply = NULL;
    Usec now = g_get_monotonic_time();
    int r = gateway_connect(gateway, error);
    if (r < 0 || !gateway->needs_token ||
        (gateway->shown_at && now - gateway->shown_at < TOKEN_FRESH_FOR &&
         streq(queue, gateway->shown_queue) && streq(gateway->token, gateway->shown_token)))
        return r;
    gateway->shown_at = 0;
    if ((r = message_new(gateway, NULL, &(Target){(char *)queue, QUEUE_PATH}, QUEUE_INTERFACE, "Authenticate",
                         &message, error)) < 0)
        return r;
    bus_append_display(message, gateway->token, KIB);
    if ((r = gateway_call(gateway, message, &reply, error)) < 0)
        return r;
    g_free(gateway->shown_queue);
    g_free(gateway->shown_token);
    g_free(gateway->shown_to);
    gateway->shown_queue = g_strdup(queue);
    gateway->shown_token = g_strdup(gateway->token);
    gateway->shown_to = g_strdup(sd_bus_message_get_sender(reply));
    gateway->shown_at = now;
    return 0;
}

/* With a token it goes to the very daemon that has seen that, and never to its successor. */
int gateway_message(Gateway *gateway, const Target *target, const char *interface, const char *member,
                    sd_bus_message **message, sd_bus_error *error) {
    return gateway_admit(gateway, target->queue, error)
               ?: message_new(gateway, gateway->needs_token ? gateway->shown_to : NULL, target, interface,
                              member, message, error);
}

int gateway_methods(Gateway *gateway, const Target *target, const Methods **methods, sd_bus_error *error) {
    Usec now = g_get_monotonic_time();
    bool numbered = object_path_id(BATCH_PATH, target->path) || object_path_id(TRIGGER_PATH, target->path);
    g_autofree char *key =
        g_strdup_printf("%s%.*s", target->queue, numbered ? (int)strlen(BATCH_PATH) : INT_MAX, target->path);
    gateway->objects =
        gateway->objects
            ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)methods_free);
    if (now - gateway->objects_at > OBJECTS_FRESH_FOR) {
        g_hash_table_remove_all(gateway->objects);
        gateway->objects_at = now;
    }
    if ((*methods = g_hash_table_lookup(gateway->objects, key)))
        return 0;

    g_autoptr(sd_bus_message) message = NULL, reply = NULL;
    const char *xml = "";
    int r = gateway_message(gateway, target, INTROSPECTABLE, "Introspect", &message, error)
                ?: gateway_call(gateway, message, &reply, error);
    if (r < 0)
        return r;
    sd_bus_message_read(reply, "s", &xml);
    g_autoptr(Methods) found = methods_parse(xml);
    if (!found->interface)
        return sd_bus_error_set(error, SD_BUS_ERROR_UNKNOWN_OBJECT, "there is nothing at this path");
    *methods = found;
    g_hash_table_insert(gateway->objects, g_steal_pointer(&key), g_steal_pointer(&found));
    return 0;
}

void gateway_clear(Gateway *gateway) {
    sd_bus_flush_close_unref(gateway->bus);
    g_clear_pointer(&gateway->objects, g_hash_table_unref);
    g_free(gateway->shown_queue);
    g_free(gateway->shown_token);
    g_free(gateway->shown_to);
}

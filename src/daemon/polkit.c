#include "daemon/polkit.h"

int polkit_ask(Daemon *daemon, const PolkitQuestion *question, sd_bus_slot **slot,
               sd_bus_message_handler_t on_reply, void *data) {
    g_autoptr(sd_bus_message) message = NULL;
    int r = sd_bus_message_new_method_call(daemon->bus, &message, "org.freedesktop.PolicyKit1",
                                           "/org/freedesktop/PolicyKit1/Authority",
                                           "org.freedesktop.PolicyKit1.Authority", "CheckAuthorization");
    if (r < 0)
        return r;
    if (question->bus_name)
        bus_append(message, "(sa{sv})", "system-bus-name", 1, "name", "s", question->bus_name);
    else
        bus_append(message, "(sa{sv})", "unix-process", 3, "pid", "u", question->pid, "start-time", "t",
                   UINT64_C(0), "uid", "i", question->uid);
    bus_append(message, "sa{ss}", question->action, question->role ? 4 : 2, "queue", daemon->name, "job",
               question->job, "service", question->job, "role", question->role);
    bus_append(message, "us", (uint32_t)question->interactive, "");
    return sd_bus_call_async(daemon->bus, slot, message, on_reply, data,
                             question->interactive ? 5 * MINUTE : 0);
}

PolkitAnswer polkit_read_answer(sd_bus_message *reply) {
    int authorized, challenge;
    if (sd_bus_message_is_method_error(reply, NULL) ||
        sd_bus_message_enter_container(reply, 'r', "bba{ss}") <= 0 ||
        sd_bus_message_read(reply, "bb", &authorized, &challenge) <= 0)
        return POLKIT_NO;
    if (!authorized)
        return challenge ? POLKIT_NEEDS_PASSWORD : POLKIT_NO;

    const char *key;
    sd_bus_message_enter_container(reply, 'a', "{ss}");
    while (sd_bus_message_read(reply, "{ss}", &key, NULL) > 0)
        if (streq(key, "polkit.temporary_authorization_id"))
            return POLKIT_YES_BY_PASSWORD;
    return POLKIT_YES;
}

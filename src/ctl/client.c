#include "ctl/client.h"

#define RETRY_DELAY (20 * MSEC)
#define TICK (200 * MSEC)
/* How long a queue that was there may be away. */
#define PATIENCE (2 * MINUTE)

/* A queue that has been reached is not started again by a client that only waits for it. */
static bool reached;

void append_arguments(sd_bus_message *message, const void *arguments) {
    bus_append_arguments(message, arguments);
}

int client_connect(Ctl *ctl) {
    if (!ctl->bus_name)
        ctl->bus_name = g_strconcat(BUS_NAME ".", ctl->queue, NULL);
    if (ctl->bus && sd_bus_is_open(ctl->bus) > 0)
        return 0;
    g_clear_pointer(&ctl->bus, sd_bus_close_unref);
    int r = ctl->user ? sd_bus_open_user(&ctl->bus) : sd_bus_open_system(&ctl->bus);
    if (r < 0)
        return fault_failed(&ctl->fault, "cannot connect to the %s bus: %s", ctl->user ? "user" : "system",
                            r == -ENOMEDIUM ? "$XDG_RUNTIME_DIR is not set, as happens under su and sudo"
                                            : g_strerror(-r));
    return 0;
}

static int on_reply(sd_bus_message *message, void *data, sd_bus_error *error) {
    *(sd_bus_message **)data = sd_bus_message_ref(message);
    return 0;
}

/* Gives the reply, which may be an error; or NULL if the connection broke. */
static sd_bus_message *exchange(Ctl *ctl, const Question *question) {
    g_autoptr(sd_bus_message) message = NULL;
    sd_bus_message *reply = NULL;
    sd_bus_slot *slot = NULL;
    if (sd_bus_message_new_method_call(ctl->bus, &message, ctl->bus_name, question->path, question->interface,
                                       question->member) < 0)
        return NULL;
    sd_bus_message_set_auto_start(message, !reached);
    sd_bus_message_set_allow_interactive_authorization(message, !question->no_password);
    if (question->append)
        question->append(message, question->data);

    int r = sd_bus_call_async(ctl->bus, &slot, message, on_reply, &reply, UINT64_MAX);
    while (r >= 0 && !reply)
        if ((r = sd_bus_process(ctl->bus, NULL)) == 0 &&
            (r = sd_bus_wait(ctl->bus, question->on_tick ? TICK : UINT64_MAX)) == 0 && question->on_tick)
            question->on_tick(ctl, question->data);
    sd_bus_slot_unref(slot);
    return reply;
}

static bool unit_is_coming(Ctl *ctl) {
    g_autofree char *unit = g_strdup_printf("tranche@%s.service", ctl->queue), *path = NULL;
    g_autoptr(sd_bus_message) question = NULL, reply = NULL;
    const char *value;
    if (sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path) < 0 ||
        sd_bus_message_new_method_call(ctl->bus, &question, SYSTEMD_NAME, path,
                                       "org.freedesktop.DBus.Properties", "Get") < 0)
        return false;
    sd_bus_message_set_auto_start(question, false);
    bus_append(question, "ss", SYSTEMD_NAME ".Unit", "ActiveState");
    return sd_bus_call(ctl->bus, question, 0, NULL, &reply) >= 0 &&
           sd_bus_message_read(reply, "v", "s", &value) > 0 && !streq(value, "inactive") &&
           !streq(value, "failed");
}

static int explain_absence(Ctl *ctl, bool undelivered) {
    const char *user = ctl->user ? " --user" : "";
    if (!undelivered)
        return fault_failed(
            &ctl->fault,
            "the queue %s went away before it answered, so the call may or may not have taken effect",
            ctl->queue);
    return fault_failed(&ctl->fault,
                        "the queue %s is not running; see \"systemctl%s status tranche@%s\", or make it with "
                        "\"systemctl%s enable --now tranche@%s\"",
                        ctl->queue, user, ctl->queue, user, ctl->queue);
}

int client_call(Ctl *ctl, const Question *question, sd_bus_message **answer) {
    for (Usec since = 0;; g_usleep(RETRY_DELAY)) {
        if (client_connect(ctl) < 0)
            return -EINVAL;
        Usec asked = g_get_monotonic_time();
        g_autoptr(sd_bus_message) reply = exchange(ctl, question);
        const sd_bus_error *error =
            reply ? sd_bus_message_get_error(reply) : &SD_BUS_ERROR_MAKE_CONST(SD_BUS_ERROR_NO_REPLY, "");
        g_free(ctl->error_name);
        ctl->error_name = error ? g_strdup(error->name) : NULL;
        bool undelivered =
            sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER);
        bool unanswered = sd_bus_error_has_name(error, SD_BUS_ERROR_NO_REPLY);
        reached |= !undelivered;
        if (!error && answer)
            *answer = g_steal_pointer(&reply);
        if (!undelivered && !unanswered)
            return error ? fault_failed(&ctl->fault, "%s", error->message ?: error->name) : 0;

        Usec now = g_get_monotonic_time();
        since = !since || now - asked > SECOND ? now : since;
        bool again =
            question->repeatable ? reached || unit_is_coming(ctl) : undelivered && unit_is_coming(ctl);
        if (!again || now - since > PATIENCE)
            return explain_absence(ctl, undelivered);
    }
}

bool client_failed_with(const Ctl *ctl, FaultKind kind) {
    return streq(ctl->error_name, fault_bus_name(kind));
}

int control_by_id(Ctl *ctl, unsigned first, Question question) {
    g_autoptr(GArray) ids = NULL;
    if (ctl_ids(ctl, first, &ids) < 0)
        return -EINVAL;
    int status = EXIT_SUCCESS;
    ARRAY_FOREACH(int64_t, id, ids) {
        if (client_call(ctl, ASK_BATCH(*id, question.member, question.append, question.data), NULL) < 0) {
            ctl_complain(ctl);
            status = EXIT_CALL_FAILED;
        }
    }
    return status;
}

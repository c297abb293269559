/* A queued message is a batch of the job, as the service's user, so that senders never see the password. */
#include "mail.h"

#include <inttypes.h>

/* In the saved state, before a user's name. */
#define SENDER_KEY "sender "
#define BLOCKED "blocked"
#define OUTBOX_MAX 500

const TrancheParam service_settings[] = {
    SERVER_PARAMS,
    {"password-file", TRANCHE_PATH, .description = "The file with the password"},
    {"retries", TRANCHE_INTEGER, 0, "After a temporary error", "30", .max = 1000},
    {"retry-delay", TRANCHE_DURATION, .description = "Before the first; it doubles up to an hour",
     .default_value = "30s"},
    {0},
};

static struct {
    const char *from, *server, *tls, *ca_file, *username, *password_file, *retries, *retry_delay;
} settings;

TrancheResult service_start(TrancheContext *context) {
    settings.from = tranche_get_string(context, "from");
    settings.server = tranche_get_string(context, "server");
    settings.tls = tranche_get_string(context, "tls");
    settings.ca_file = tranche_get_string(context, "ca-file");
    settings.username = tranche_get_string(context, "username");
    settings.password_file = tranche_get_string(context, "password-file");
    settings.retries = tranche_get_string(context, "retries");
    settings.retry_delay = tranche_get_string(context, "retry-delay");
    return address_check(context, "from");
}

static void pair_add(GPtrArray *pairs, const char *name, const char *value) {
    g_ptr_array_add(pairs, (char *)name);
    g_ptr_array_add(pairs, (char *)value);
}

static uint64_t message_submit(TrancheContext *context, const char *from, const GPtrArray *files,
                               const char *id) {
    static const TrancheParam message[] = {MESSAGE_PARAMS};
    g_autoptr(GPtrArray) params = g_ptr_array_new_null_terminated(32, NULL, true);
    const char *value, *given = tranche_get_string(context, "unique");
    g_autofree char *key = given ? g_strconcat(tranche_caller(context), " ", given, NULL) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(message); i++)
        for (uint32_t j = 0; (value = tranche_get_item(context, message[i].name, j)); j++)
            pair_add(params, message[i].name, value);
    for (unsigned i = 0; i < files->len; i++)
        pair_add(params, "attach", files->pdata[i]);
    const char *const rest[] = {"from",       from,
                                "server",     settings.server,
                                "tls",        settings.tls,
                                "ca-file",    settings.ca_file,
                                "username",   settings.username,
                                "password",   settings.password_file,
                                "message-id", id,
                                "sender",     tranche_caller(context),
                                "discard",    "yes"};
    for (size_t i = 0; i < G_N_ELEMENTS(rest); i += 2)
        pair_add(params, rest[i], rest[i + 1]);
    return tranche_submit_job(context, NAME, (const char *const *)params->pdata,
                              (const char *[]){"retry", settings.retries, "retry-delay", settings.retry_delay,
                                               "retry-on", "technical-error", "at",
                                               tranche_get_string(context, "not-before"), "unique", key,
                                               NULL});
}

static TrancheResult send_message(TrancheContext *context) {
    g_autofree char *key = g_strconcat(SENDER_KEY, tranche_caller(context), NULL),
                    *id = g_uuid_string_random();
    const char *own = tranche_state_get(context, key);
    if (streq(own, BLOCKED)) {
        tranche_error_code(context, "denied");
        return REFUSE(context, "%s is blocked from sending mail", tranche_caller(context));
    }
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    spool_sweep(context);
    TrancheResult r = message_check(context) ?: spool_store(context, files);
    uint64_t batch = r ? 0 : message_submit(context, own ?: settings.from, files, id);
    /* With a unique key, the batch may be an earlier one that has its own files. */
    const char *known = batch && files->len ? tranche_batch_get(context, batch, "params.message-id") : NULL;
    spool_assign(files, known && !streq(known, id) ? 0 : batch);
    tranche_output(context, "id", "%" PRIu64, batch);
    return r ?: batch ? TRANCHE_FINISHED : TRANCHE_TECHNICAL_ERROR;
}

static TrancheResult message_find(TrancheContext *context, uint64_t *id) {
    *id = (uint64_t)tranche_get_integer(context, "id");
    const char *sender = streq(tranche_batch_get(context, *id, "job"), NAME)
                             ? tranche_batch_get(context, *id, "params.sender")
                             : NULL;
    return sender && (streq(sender, tranche_caller(context)) || tranche_caller_role(context) == TRANCHE_ADMIN)
               ? TRANCHE_FINISHED
               : REFUSE(context, "you have no message %" PRIu64, *id);
}

static TrancheResult status(TrancheContext *context) {
    uint64_t id;
    TrancheResult r = message_find(context, &id);
    for (const char *const *name = (const char *[]){"status", "reason", NULL}; !r && *name; name++)
        tranche_output(context, *name, "%s", tranche_batch_get(context, id, *name) ?: "");
    return r;
}

static TrancheResult cancel(TrancheContext *context) {
    uint64_t id;
    return message_find(context, &id) ?: tranche_batch_control(context, id, "Abort");
}

static TrancheResult resend(TrancheContext *context) {
    uint64_t id;
    return message_find(context, &id) ?: tranche_batch_control(context, id, "Restart");
}

static TrancheResult outbox(TrancheContext *context) {
    static const char *const facts[][2] = {
        {"statuses", "status"}, {"senders", "params.sender"}, {"subjects", "params.subject"}};
    size_t count;
    const uint64_t *ids = tranche_batch_list(context, NAME, tranche_get_string(context, "status"), &count);
    for (size_t i = count - MIN(count, OUTBOX_MAX); i < count; i++) {
        tranche_output(context, "ids", "%" PRIu64, ids[i]);
        for (size_t j = 0; j < G_N_ELEMENTS(facts); j++) {
            g_autofree char *cut =
                                g_utf8_make_valid(tranche_batch_get(context, ids[i], facts[j][1]) ?: "", -1),
                            *shown = g_utf8_substring(cut, 0, MIN(g_utf8_strlen(cut, -1), 60));
            tranche_output(context, facts[j][0], "%s", shown);
        }
    }
    return ids ? TRANCHE_FINISHED : TRANCHE_TECHNICAL_ERROR;
}

static TrancheResult counts(TrancheContext *context) {
    static const char *const sets[][2] = {{"queued", "open"}, {"sent", "succeeded"}, {"failed", "failed"}};
    for (size_t i = 0, count; i < G_N_ELEMENTS(sets); i++) {
        if (!tranche_batch_list(context, NAME, sets[i][1], &count))
            return TRANCHE_TECHNICAL_ERROR;
        tranche_output(context, sets[i][0], "%zu", count);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult sender_store(TrancheContext *context, const char *value) {
    g_autofree char *key = g_strconcat(SENDER_KEY, tranche_get_string(context, "user"), NULL);
    tranche_state_set(context, key, value);
    return TRANCHE_FINISHED;
}

static TrancheResult set_sender(TrancheContext *context) {
    return address_check(context, "address") ?: sender_store(context, tranche_get_string(context, "address"));
}

static TrancheResult block_sender(TrancheContext *context) {
    return sender_store(context, BLOCKED);
}

static TrancheResult remove_sender(TrancheContext *context) {
    return sender_store(context, NULL);
}

static void on_sender(void *context, const char *key, const char *value) {
    if (!g_str_has_prefix(key, SENDER_KEY))
        return;
    tranche_output(context, "users", "%s", key + strlen(SENDER_KEY));
    tranche_output(context, "addresses", "%s", value);
}

static TrancheResult list_senders(TrancheContext *context) {
    tranche_state_each(context, on_sender, context);
    return TRANCHE_FINISHED;
}

#define LIST(...)                                                                                            \
    (const TrancheParam[]) {                                                                                 \
        __VA_ARGS__, {                                                                                       \
            0                                                                                                \
        }                                                                                                    \
    }
#define ID                                                                                                   \
    { "id", TRANCHE_INTEGER, TRANCHE_REQUIRED, "As Send gave it" }
#define USER                                                                                                 \
    { "user", TRANCHE_STRING, TRANCHE_REQUIRED, "The name of an account" }

const TrancheMethod service_methods[] = {
    {"Send", "Queue a message", TRANCHE_SENDER,
     LIST(MESSAGE_PARAMS, {"attach", TRANCHE_STRING, TRANCHE_FILE | TRANCHE_LIST, .description = "Files"},
          NOT_BEFORE_PARAM, {"unique", .description = "Queue nothing if you have a message with this key"}),
     LIST(ID), send_message},
    {"Status", "Say how far one of your messages is", TRANCHE_SENDER, LIST(ID), LIST({"status"}, {"reason"}),
     status},
    {"Cancel", "Take one of your messages back", TRANCHE_SENDER, LIST(ID), NULL, cancel},
    {"Counts", "Count the messages that are stored", TRANCHE_MONITOR, NULL,
     LIST({"queued", TRANCHE_INTEGER}, {"sent", TRANCHE_INTEGER}, {"failed", TRANCHE_INTEGER}), counts},
    {"Outbox", "List the latest messages", TRANCHE_ADMIN,
     LIST({"status", TRANCHE_CHOICE, 0, "Which", "open", .choices = "open|failed|succeeded"}),
     LIST({"ids", TRANCHE_INTEGER, TRANCHE_LIST}, {"statuses", .flags = TRANCHE_LIST},
          {"senders", .flags = TRANCHE_LIST}, {"subjects", .flags = TRANCHE_LIST}),
     outbox},
    {"Resend", "Try a message that has failed again", TRANCHE_ADMIN, LIST(ID), NULL, resend},
    {"SetSender", "Give a user an address of their own", TRANCHE_ADMIN,
     LIST(USER, {"address", TRANCHE_STRING, TRANCHE_REQUIRED, "For From"}), NULL, set_sender},
    {"BlockSender", "Refuse a user's messages", TRANCHE_ADMIN, LIST(USER), NULL, block_sender},
    {"RemoveSender", "Undo SetSender or BlockSender", TRANCHE_ADMIN, LIST(USER), NULL, remove_sender},
    {"ListSenders", "List the users with an address or a block", TRANCHE_ADMIN, NULL,
     LIST({"users", .flags = TRANCHE_LIST}, {"addresses", .flags = TRANCHE_LIST}), list_senders},
    {0},
};

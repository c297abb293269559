/* The step runs as its batch's user, so it is that user who reads the files and calls the service. */
#include "mail.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <systemd/sd-bus.h>

#define FILES_BYTES_MAX (17 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus, sd_bus_flush_close_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sd_bus_error, sd_bus_error_free)

const TrancheParam step_inputs[] = {
    MESSAGE_PARAMS,
    {"attach", TRANCHE_PATH, TRANCHE_LIST, .description = "Files"},
    NOT_BEFORE_PARAM,
    {"unique", .description = "Queue nothing if you have a message with this key"},
    {"queue", .description = "Whose service sends it, if not this queue's"},
    {0},
};

static void list_append(TrancheContext *context, sd_bus_message *message, const char *name) {
    const char *value;
    sd_bus_message_open_container(message, 'a', "s");
    for (uint32_t i = 0; (value = tranche_get_item(context, name, i)); i++)
        sd_bus_message_append(message, "s", value);
    sd_bus_message_close_container(message);
}

static TrancheResult files_append(TrancheContext *context, sd_bus_message *message) {
    const char *path;
    off_t bytes = 0;
    sd_bus_message_open_container(message, 'a', "(ss)");
    for (uint32_t i = 0; (path = tranche_get_item(context, "attach", i)); i++) {
        g_autofree char *content = NULL, *base = g_path_get_basename(path),
                        *name = g_utf8_make_valid(base, -1);
        struct stat status;
        gsize size;
        if (stat(path, &status) == 0 &&
            (!S_ISREG(status.st_mode) || (bytes += status.st_size) > FILES_BYTES_MAX))
            return REFUSE(context, "cannot attach %s: they must be regular files, of %d MiB in all", path,
                          FILES_BYTES_MAX >> 20);
        g_autoptr(GError) error = NULL;
        if (!g_file_get_contents(path, &content, &size, &error))
            return REFUSE(context, "%s", error->message);
        g_autofree char *encoded = g_base64_encode((const guchar *)content, size);
        if (sd_bus_message_append(message, "(ss)", name, encoded) < 0)
            return REFUSE(context, "cannot attach %s under its name", path);
    }
    sd_bus_message_close_container(message);
    return TRANCHE_FINISHED;
}

static void options_append(TrancheContext *context, sd_bus_message *message) {
    sd_bus_message_open_container(message, 'a', "{sv}");
    for (const char *const *name =
             (const char *[]){"text", "html", "cc", "bcc", "reply-to", "not-before", "unique", NULL};
         *name; name++) {
        if (!tranche_get_string(context, *name))
            continue;
        sd_bus_message_open_container(message, 'e', "sv");
        sd_bus_message_append(message, "s", *name);
        sd_bus_message_open_container(message, 'v', "as");
        list_append(context, message, *name);
        sd_bus_message_close_container(message);
        sd_bus_message_close_container(message);
    }
    sd_bus_message_close_container(message);
}

TrancheResult step_run(TrancheContext *context) {
    g_autoptr(sd_bus) bus = NULL;
    g_autoptr(sd_bus_message) message = NULL, reply = NULL;
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    const char *queue = tranche_get_string(context, "queue") ?: g_getenv("TRANCHE_QUEUE") ?: "default";
    g_autofree char *name = g_strconcat("io.tranche.Queue1.", queue, NULL);
    int r = streq(g_getenv("TRANCHE_BUS"), "user") ? sd_bus_open_user(&bus) : sd_bus_open_system(&bus);
    if (r < 0 || (r = sd_bus_message_new_method_call(bus, &message, name, "/io/tranche/Queue1/service/" NAME,
                                                     "io.tranche.Service1." NAME, "Send")) < 0)
        return FAIL(context, "cannot call the queue %s: %s", queue, g_strerror(-r));
    list_append(context, message, "to");
    sd_bus_message_append(message, "s", tranche_get_string(context, "subject"));
    if (files_append(context, message))
        return TRANCHE_FUNCTIONAL_ERROR;
    options_append(context, message);
    int64_t id = 0;
    if (sd_bus_call(bus, message, UINT64_MAX, &error, &reply) < 0)
        return tranche_result(context,
                              sd_bus_error_has_name(&error, "io.tranche.Error.InvalidArgument")
                                  ? TRANCHE_FUNCTIONAL_ERROR
                                  : TRANCHE_TECHNICAL_ERROR,
                              "%s", error.message ?: error.name);
    sd_bus_message_read(reply, "x", &id);
    tranche_output(context, "id", "%" PRId64, id);
    return TRANCHE_FINISHED;
}

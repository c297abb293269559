/* The names on the bus, and values in and out of messages. */
#pragma once

#include "common/params.h"

#include <systemd/sd-bus.h>

#define QUEUE_INTERFACE "io.tranche.Queue1"
#define BATCH_INTERFACE "io.tranche.Batch1"
#define JOB_INTERFACE "io.tranche.Job1"
#define TRIGGER_INTERFACE "io.tranche.Trigger1"
#define QUEUE_PATH "/io/tranche/Queue1"
#define BATCH_PATH QUEUE_PATH "/batch"
#define JOB_PATH QUEUE_PATH "/job"
#define TRIGGER_PATH QUEUE_PATH "/trigger"
/* A queue's name is this, a dot and its own. */
#define BUS_NAME "io.tranche.Queue1"

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_NAME, SYSTEMD_PATH, "org.freedesktop.systemd1.Manager"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_creds, sd_bus_creds_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sd_bus_error, sd_bus_error_free)

typedef struct {
    char text[64];
} ObjectPath;

ObjectPath object_path(const char *collection, int64_t id);
/* The id in such a path, or 0. */
int64_t object_path_id(const char *collection, const char *path);

/* Reads text, bytes, a number or a boolean. */
int bus_read_value(sd_bus_message *message, const char *name, Arguments *arguments, Fault *fault);
/* Reads an array as the values of one name. */
int bus_read_list(sd_bus_message *message, const char *name, Arguments *arguments, Fault *fault);
/* Reads an "a{sv}" whose values are text, bytes, numbers, booleans or arrays of those. */
int bus_read_arguments(sd_bus_message *message, Arguments *arguments, Fault *fault);
/* The same, checked into a record. */
int bus_read_checked(sd_bus_message *message, const ParamRules *rules, GString *out, Fault *fault);

/* Appending fails only for want of memory or for a wrong type, so these treat failure as a bug. */
#define bus_must(call)                                                                                       \
    G_STMT_START {                                                                                           \
        if ((call) < 0)                                                                                      \
            g_error("cannot build a message: %s", #call);                                                    \
    }                                                                                                        \
    G_STMT_END
#define bus_append(...) bus_must(sd_bus_message_append(__VA_ARGS__))
#define bus_open(...) bus_must(sd_bus_message_open_container(__VA_ARGS__))
#define bus_close(message) bus_must(sd_bus_message_close_container(message))

/* An "s" for people, from any bytes. */
void bus_append_display(sd_bus_message *message, const char *text, size_t max);
/* A "v" that holds the exact bytes: as "s" if they are valid text, or else "ay". */
void bus_append_exact(sd_bus_message *message, const char *text);
/* The same for a NULL-terminated list: "as" or "aay". */
void bus_append_exact_list(sd_bus_message *message, const char *const *texts);
/* An "a{sv}", in which the values of one name form a list. */
void bus_append_arguments(sd_bus_message *message, const Arguments *arguments);

/* Entries of an open "a{sv}". */
void bus_entry_open(sd_bus_message *message, const char *name, const char *signature);
void bus_entry_close(sd_bus_message *message);
void bus_entry_display(sd_bus_message *message, const char *name, const char *text);
void bus_entry_arguments(sd_bus_message *message, const char *name, const Arguments *arguments);
#define bus_entry(message, name, ...) bus_append(message, "{sv}", name, __VA_ARGS__)

#include "config.h"
#include "daemon/accounts.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/helpers.h"
#include "daemon/launcher.h"
#include "daemon/objects.h"
#include "daemon/runs.h"
#include "daemon/triggers.h"

#include <syslog.h>

static void announce(Call *call, const char *what) {
    Daemon *daemon = call->daemon;
    events_log(daemon, LOG_NOTICE, EVENT_QUEUE_CHANGED, "%s by %s", what,
               account_get(daemon->accounts, call->uid)->name);
    events_queue_changed(daemon);
    daemon_want_turn(daemon);
}

static int set_paused(Call *call, bool paused) {
    if (call->daemon->queue->paused != paused) {
        queue_set_paused(call->daemon->queue, paused);
        announce(call, paused ? "Paused" : "Resumed");
    }
    return CALL_ANSWERED;
}

static int method_pause(Call *call) {
    return set_paused(call, true);
}

static int method_resume(Call *call) {
    set_paused(call, false);
    calls_wake(call->daemon->calls, PARK_QUEUE);
    return CALL_ANSWERED;
}

static int method_drain(Call *call) {
    if (call->parked_on != PARK_QUEUE)
        set_paused(call, true);
    if (!call->daemon->queue->paused)
        return fault_set(&call->fault, FAULT_WRONG_STATUS, "the queue was resumed before it had drained");
    return runs_slots_used(call->daemon->runs) > 0 ? call_park(call, PARK_QUEUE) : CALL_ANSWERED;
}

static int method_wait_idle(Call *call) {
    Daemon *daemon = call->daemon;
    bool busy = runs_slots_used(daemon->runs) > 0 ||
                queue_count(daemon->queue, STATUS_BIT(STATUS_WAITING) | STATUS_BIT(STATUS_RUNNING)) > 0;
    return busy ? call_park(call, PARK_QUEUE) : CALL_ANSWERED;
}

static int method_set(Call *call) {
    Queue *queue = call->daemon->queue;
    g_autoptr(Arguments) settings = arguments_new();
    if (bus_read_arguments(call->message, settings, &call->fault) < 0 ||
        settings_override(&queue->settings, queue->store, settings, &call->fault) < 0)
        return -EINVAL;
    ARRAY_FOREACH(Given, given, settings->given) {
        g_autofree char *what =
            g_strdup_printf("%s=%s set", param_find(queue_settings, given->name)->name, given->value);
        announce(call, what);
    }
    call->daemon->retention_at = 1;
    return CALL_ANSWERED;
}

static int method_reload(Call *call) {
    if (call->parked_on != PARK_CATALOG && daemon_reload(call->daemon, &call->fault) < 0)
        return -EINVAL;
    if (!catalog_refresh(call->daemon->catalog))
        return call_park(call, PARK_CATALOG);
    bus_open(call_reply(call), 'a', "s");
    POINTERS_FOREACH(CatalogFile, file, catalog_files(call->daemon->catalog)) {
        g_autofree char *line = file->problem ? g_strconcat(file->path, ": ", file->problem, NULL) : NULL;
        if (line)
            bus_append_display(call->reply,
                               g_str_has_prefix(file->problem, file->path) ? file->problem : line, 4 * KIB);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

static int method_tick(Call *call) {
    triggers_recheck(call->daemon->triggers);
    return CALL_ANSWERED;
}

static int method_describe(Call *call) {
    Daemon *daemon = call->daemon;
    Queue *queue = daemon->queue;
    sd_bus_message *reply = call_reply(call);
    g_autofree char *obstacle = runs_obstacle(daemon->runs);
    bus_open(reply, 'a', "{sv}");
    bus_entry(reply, "name", "s", daemon->name);
    bus_entry(reply, "version", "s", TRANCHE_VERSION);
    bus_entry(reply, "launcher", "s", daemon->launcher->name);
    bus_entry(reply, "paused", "b", queue->paused);
    bus_entry_display(reply, "obstacle", obstacle);
    bus_entry(reply, "slots", "u", queue->settings.slots);
    bus_entry(reply, "slots_used", "u", runs_slots_used(daemon->runs));

    bus_entry_open(reply, "counts", "a{sv}");
    bus_open(reply, 'a', "{sv}");
    for (Status status = 0; status < STATUS_COUNT; status++)
        bus_entry(reply, status_name(status), "t", queue_count(queue, STATUS_BIT(status)));
    bus_close(reply);
    bus_entry_close(reply);

    g_autoptr(Arguments) settings = arguments_new();
    for (const TrancheParam *setting = queue_settings; setting->name; setting++)
        arguments_add(settings, setting->name,
                      record_get(record_of(queue->settings.effective), setting->name), GIVEN_TEXT);
    bus_entry_arguments(reply, "settings", settings);
    bus_close(reply);
    return CALL_ANSWERED;
}

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *data, sd_bus_error *error) {
    Daemon *daemon = data;
    if (streq(name, "Name") || streq(name, "Version"))
        return sd_bus_message_append(reply, "s", streq(name, "Name") ? daemon->name : TRANCHE_VERSION);
    if (streq(name, "Paused"))
        return sd_bus_message_append(reply, "b", daemon->queue->paused);
    if (streq(name, "Slots"))
        return sd_bus_message_append(reply, "u", daemon->queue->settings.slots);
    return sd_bus_message_append(
        reply, "t",
        queue_count(daemon->queue, STATUS_BIT(streq(name, "Running") ? STATUS_RUNNING : STATUS_WAITING)));
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY("Name", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Version", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Paused", "b", get_property, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Slots", "u", get_property, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Running", "t", get_property, 0, 0),
    SD_BUS_PROPERTY("Waiting", "t", get_property, 0, 0),
    METHOD("Submit", ("s", job, "a{sv}", params, "a{sv}", options), ("t", id, "o", batch), method_submit),
    METHOD("SubmitCommand", ("as", argv, "a{sv}", options), ("t", id, "o", batch), method_submit_command),
    METHOD("SubmitMany", ("a(sa{sv}a{sv})", batches, "a{sv}", common_options), ("at", ids),
           method_submit_many),
    METHOD("SubmitEach", ("s", job, "a{sv}", params, "a{sv}", options, "ay", items), ("at", ids),
           method_submit_each),
    METHOD("ListBatches", ("a{sv}", filter, "t", after, "u", limit), ("a(tsssitttss)", batches, "t", next),
           method_list_batches),
    METHOD("ControlBatches", ("s", action, "a{sv}", filter, "t", after), ("u", done, "u", skipped, "t", next),
           method_control_batches),
    METHOD("ListApprovals", ("t", batch), ("a(tssssst)", approvals), method_list_approvals),
    METHOD("ListJobs", (NULL), ("a(ssso)", jobs), method_list_jobs),
    METHOD("ListPlugins", (NULL), ("a(sssas)", plugins), method_list_plugins),
    METHOD("AddTrigger",
           ("s", name, "s", type, "a{sv}", settings, "s", job, "a{sv}", params, "a{sv}", options),
           ("t", id, "o", trigger), method_add_trigger),
    METHOD("ListTriggers", (NULL), ("a(tssssstts)", triggers), method_list_triggers),
    METHOD("FindTrigger", ("s", name), ("t", id, "o", trigger), method_find_trigger),
    METHOD("ListTriggerTypes", (NULL), ("a(sssasaa{sv})", types), method_list_trigger_types),
    METHOD("ListServices", (NULL), ("a(ssssso)", services), method_list_services),
    METHOD("ListStatistics", (NULL), ("a(ssttt)", counts, "a{st}", waiting_since), method_list_statistics),
    METHOD("ListOutcomes", (NULL), ("a(tst)", hours), method_list_outcomes),
    METHOD("ListSlots", ("a{sv}", settings), ("aa{sv}", slots), method_list_slots),
    METHOD("SaveJob", ("s", name, "s", definition, "s", comment), ("u", version), method_save_job),
    METHOD("ListSavedJobs", (NULL), ("a(suts)", jobs), method_list_saved_jobs),
    METHOD("ListJobVersions", ("s", name), ("a(suts)", versions), method_list_job_versions),
    METHOD("ExportJob", ("s", name, "u", version), ("s", definition, "aa{sv}", parameters),
           method_export_job),
    METHOD("RemoveJob", ("s", name), (NULL), method_remove_job),
    METHOD("CreateToken", ("s", name, "a{sv}", options), ("t", id, "s", token), method_create_token),
    METHOD("ListTokens", (NULL), ("a(tssstt)", tokens), method_list_tokens),
    METHOD("RevokeToken", ("s", name), (NULL), method_revoke_token),
    METHOD("Authenticate", ("s", token), ("s", user, "s", role), method_authenticate),
    METHOD("Tick", (NULL), (NULL), method_tick),
    METHOD("Describe", (NULL), ("a{sv}", queue), method_describe),
    METHOD("WaitIdle", (NULL), (NULL), method_wait_idle),
    METHOD("Pause", (NULL), (NULL), method_pause),
    METHOD("Resume", (NULL), (NULL), method_resume),
    METHOD("Drain", (NULL), (NULL), method_drain),
    METHOD("Set", ("a{sv}", settings), (NULL), method_set),
    METHOD("Reload", (NULL), ("as", problems), method_reload),
    METHOD("Backup", (NULL), ("h", copy), method_backup),
    SD_BUS_SIGNAL_WITH_ARGS("BatchesChanged", SD_BUS_ARGS("a(ts)", batches), 0),
    SD_BUS_SIGNAL("TriggersChanged", "", 0),
    SD_BUS_VTABLE_END,
};

/* Properties are answered at once, and must not show what may yet be rolled back. */
static int on_any_message(sd_bus_message *message, void *data, sd_bus_error *error) {
    Daemon *daemon = data;
    if (store_is_dirty(daemon->queue->store) &&
        sd_bus_message_is_method_call(message, "org.freedesktop.DBus.Properties", NULL))
        daemon_turn(daemon);
    return 0;
}

int queue_object_add(Daemon *daemon) {
    int r = sd_bus_add_filter(daemon->bus, NULL, on_any_message, daemon);
    return r < 0 ? r
                 : sd_bus_add_object_vtable(daemon->bus, NULL, QUEUE_PATH, QUEUE_INTERFACE, vtable, daemon);
}

/* Trigger objects, and the queue's methods about triggers. */
#include "common/text.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/objects.h"
#include "daemon/trigger-hosts.h"
#include "queue/chaining.h"
#include "queue/saved.h"
#include "queue/schedule.h"

#define NEXT_SHOWN 5

/* As a handler's result: 0 if it was found. */
static int find(Call *call, Kind kind, const char *name, const Descriptor **descriptor) {
    int r = catalog_find(call->daemon->catalog, kind, name, descriptor, &call->fault);
    return r > 0 ? 0 : r ?: call_park(call, PARK_CATALOG);
}

static int find_job(Call *call, const Trigger *trigger, const Descriptor **job) {
    int r =
        catalog_find_job(call->daemon->catalog, trigger->job, record_of(trigger->options), job, &call->fault);
    return r > 0 ? 0 : r ?: call_park(call, PARK_CATALOG);
}

static int allow_job(Call *call, const Trigger *trigger, int64_t priority) {
    const Descriptor *job = NULL;
    return (*trigger->job ? find_job(call, trigger, &job) : 0)
               ?: authorize_submit(call, trigger->job, job_user(job, call->uid), priority) ?: authorize_notify(call, job, record_of(trigger->options));
}

static int request_read(Call *call, Trigger *trigger) {
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    if (call_read_params(call, params) < 0 || call_read_options(call, options, trigger->options) < 0)
        return -EINVAL;
    ARRAY_FOREACH(Given, given, params->given)
        if (given->value)
            record_put_pair(trigger->params, "param", given->name, given->value);
    return 0;
}

static int trigger_read(Call *call, Trigger *trigger, Arguments *settings) {
    const char *name = "", *type = "", *job = "";
    sd_bus_message_read(call->message, "ss", &name, &type);
    if (bus_read_arguments(call->message, settings, &call->fault) < 0)
        return fault_at(&call->fault, "setting");
    sd_bus_message_read(call->message, "s", &job);
    if (request_read(call, trigger) < 0)
        return -EINVAL;
    if (!text_is_name(name, "-."))
        return fault_invalid(
            &call->fault,
            "\"%.80s\" is not a name for a trigger: use a letter, then letters, digits, _, - and .", name);
    if (*job && !text_is_name(job, "-."))
        return fault_set(&call->fault, FAULT_NO_SUCH_JOB, "there is no job \"%.80s\"", job);
    trigger->name = g_strdup(name);
    trigger->type = g_strdup(type);
    trigger->job = saved_resolve(call->daemon->queue, call->uid, job, trigger->options);
    return 0;
}

static int trigger_check(Call *call, Trigger *trigger, const Arguments *settings) {
    const Descriptor *type, *job = NULL, *watched;
    int r = find(call, KIND_TRIGGER, trigger->type, &type);
    if (r != 0)
        return r;
    Record options = record_of(trigger->options);
    ParamRules rules = {type->params, "setting",
                        .base = record_get(options, "relative-to") ?: record_get(options, "directory")};
    if (params_check(&rules, settings, trigger->settings, &call->fault) < 0 ||
        (type == &schedule_type &&
         calendar_check_settings(record_of(trigger->settings), true, &call->fault) < 0))
        return -EINVAL;
    if (!*trigger->job)
        return type->flags & TRANCHE_TRIGGER_NEEDS_NO_JOB
                   ? 0
                   : fault_invalid(&call->fault, "a %s trigger needs a job or a command", type->name);

    const char *watched_name =
        type == &chaining_type ? record_get(record_of(trigger->settings), "job") : NULL;
    if ((watched_name && (r = find(call, KIND_JOB, watched_name, &watched)) != 0) ||
        (r = find_job(call, trigger, &job)) != 0)
        return r;
    /* Looked up again, since a lookup may replace what an earlier one gave. */
    type = catalog_peek(call->daemon->catalog, KIND_TRIGGER, trigger->type);
    return type ? firing_check(call->daemon->queue, trigger, type, job, &call->fault)
                : call_park(call, PARK_CATALOG);
}

int method_add_trigger(Call *call) {
    Daemon *daemon = call->daemon;
    g_autoptr(Arguments) settings = arguments_new();
    g_autoptr(Trigger) trigger = trigger_new(call->uid);
    int r = trigger_read(call, trigger, settings) ?: allow_job(call, trigger, record_number(record_of(trigger->options), "priority", 0))
            ?: trigger_check(call, trigger, settings);
    if (r != 0)
        return r;
    if (call->authenticated || !account_get(daemon->accounts, call->uid)->may_submit)
        trigger->flags = call->authenticated ? TRIGGER_BY_PASSWORD : TRIGGER_BY_POLKIT;
    if (trigger_add(daemon->queue, trigger, &call->fault) < 0)
        return -EINVAL;
    trigger_note(daemon->queue, trigger, 0, "added by %s", account_get(daemon->accounts, call->uid)->name);
    bus_append(call_reply(call), "to", trigger->id, object_path(TRIGGER_PATH, trigger->id).text);
    return CALL_ANSWERED;
}

/* Only its owner, as whom it runs. It keeps its state, so nothing that has fired does so again. */
static int method_change(Call *call) {
    Trigger *stored = call->trigger;
    g_autoptr(Arguments) settings = arguments_new();
    g_autoptr(Trigger) trigger = trigger_new(call->uid);
    if (stored->owner != call->uid)
        return fault_set(&call->fault, FAULT_DENIED, "only its owner may change a trigger");
    if (stored->flags & TRIGGER_FROM_FILE)
        return fault_invalid(&call->fault, "the job file of %s declares this trigger: change it there",
                             stored->job);
    if (bus_read_arguments(call->message, settings, &call->fault) < 0)
        return fault_at(&call->fault, "setting");
    if (request_read(call, trigger) < 0)
        return -EINVAL;
    g_autoptr(GString) given = record_copy(record_of(trigger->options));
    for (const char *field = NULL; (field = record_next_field(record_of(stored->options), field));) {
        g_autofree char *key = g_strndup(field, strcspn(field, "="));
        if (!record_get(record_of(given), key))
            record_put_field(trigger->options, field);
    }
    trigger->id = stored->id;
    trigger->name = g_strdup(stored->name);
    trigger->type = g_strdup(stored->type);
    trigger->job = g_strdup(stored->job);
    int r = allow_job(call, trigger, record_number(record_of(trigger->options), "priority", 0))
                ?: trigger_check(call, trigger, settings);
    if (r == 0)
        trigger_redefine(call->daemon->queue, stored, trigger,
                         account_get(call->daemon->accounts, call->uid)->name);
    return r;
}

int method_list_triggers(Call *call) {
    Daemon *daemon = call->daemon;
    g_auto(Rows) rows = store_query(daemon->queue->store, "SELECT id, job, last_fired FROM triggers");
    bus_open(call_reply(call), 'a', "(tssssstts)");
    while (rows_next(&rows)) {
        const LiveTrigger *live = triggers_find(daemon->triggers, rows_int(&rows, 0));
        if (!live)
            continue;
        bus_open(call->reply, 'r', "tssssstts");
        bus_append(call->reply, "ts", live->id, live->name);
        bus_append_display(call->reply, account_get(daemon->accounts, live->owner)->name, KIB);
        bus_append(call->reply, "ssstt", live->type, rows_text(&rows, 1), trigger_state_name(live->state),
                   rows_int(&rows, 2), live->next_slot);
        bus_append_display(
            call->reply,
            live->owner == call->uid || authorize_is_master(daemon, call->uid) ? live->reason : NULL, 300);
        bus_close(call->reply);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

int method_find_trigger(Call *call) {
    Store *store = call->daemon->queue->store;
    const char *given = "";
    sd_bus_message_read_basic(call->message, 's', &given);
    const char *slash = strchr(given, '/'), *name = slash ? slash + 1 : given;
    g_autofree char *user = slash ? g_strndup(given, (size_t)(slash - given)) : NULL;
    uid_t owner = call->uid;
    if (user && account_parse(user, &owner, &call->fault) < 0)
        return -EINVAL;
    int64_t id = store_number(store, "SELECT id FROM triggers WHERE (owner = ?1 AND name = ?2) OR id = ?2",
                              INT(owner), TEXT(name));
    /* Root means another user's, if only one has that name. */
    if (!id && !user && call->uid == 0)
        id = store_number(
            store, "SELECT CASE count(*) WHEN 1 THEN id ELSE -count(*) END FROM triggers WHERE name = ?",
            TEXT(name));
    if (id <= 0)
        return fault_set(&call->fault, FAULT_NO_SUCH_TRIGGER,
                         id ? "several users have a trigger %.80s: name it as USER/NAME"
                            : "there is no trigger \"%.80s\"",
                         given);
    bus_append(call_reply(call), "to", id, object_path(TRIGGER_PATH, id).text);
    return CALL_ANSWERED;
}

static void append_slots(sd_bus_message *reply, const Calendar *calendar, Usec slot) {
    bus_open(reply, 'a', "a{sv}");
    for (int i = 0; slot && i < NEXT_SHOWN; i++, slot = calendar_next(calendar, slot)) {
        g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(slot / SECOND),
                             local = g_date_time_to_timezone(utc, calendar->zone);
        g_autofree char *text = g_date_time_format(local, "%a %F %T %Z");
        bus_append(reply, "a{sv}", 2, "fires_at", "t", slot, "local", "s", text);
    }
    bus_close(reply);
}

int method_list_slots(Call *call) {
    g_autoptr(GString) settings = g_string_new(NULL);
    g_auto(Calendar) calendar = {0};
    if (bus_read_checked(call->message, &(ParamRules){schedule_type.params, .noun = "setting"}, settings,
                         &call->fault) < 0 ||
        calendar_check_settings(record_of(settings), true, &call->fault) < 0 ||
        calendar_from_settings(record_of(settings), &calendar, &call->fault) < 0)
        return -EINVAL;
    append_slots(call_reply(call), &calendar, calendar_next(&calendar, g_get_real_time()));
    return CALL_ANSWERED;
}

static void append_history(Call *call) {
    g_auto(Rows) rows = store_query(call->daemon->queue->store,
                                    "SELECT time, batch, text, coalesce(status, -1) FROM trigger_history AS "
                                    "own LEFT JOIN batches ON id = batch"
                                    " WHERE own.trigger = ? ORDER BY number",
                                    INT(call->trigger->id));
    bus_entry_open(call->reply, "history", "aa{sv}");
    bus_open(call->reply, 'a', "a{sv}");
    while (rows_next(&rows))
        bus_append(call->reply, "a{sv}", 4, "done_at", "t", rows_int(&rows, 0), "batch", "t",
                   rows_int(&rows, 1), "status", "s",
                   rows_int(&rows, 3) < 0 ? "" : status_name((Status)rows_int(&rows, 3)), "text", "s",
                   rows_text(&rows, 2));
    bus_close(call->reply);
    bus_entry_close(call->reply);
}

static int method_describe(Call *call) {
    const Trigger *trigger = call->trigger;
    const LiveTrigger *live = triggers_find(call->daemon->triggers, trigger->id);
    sd_bus_message *reply = call_reply(call);
    bus_open(reply, 'a', "{sv}");
    bus_entry(reply, "id", "t", trigger->id);
    bus_entry(reply, "name", "s", trigger->name);
    bus_entry_display(reply, "owner", account_get(call->daemon->accounts, trigger->owner)->name);
    bus_entry(reply, "type", "s", trigger->type);
    bus_entry(reply, "job", "s", trigger->job);
    bus_entry(reply, "state", "s", trigger_state_name(live->state));
    bus_entry_display(reply, "reason", live->reason);
    bus_entry(reply, "created_at", "t", trigger->created);
    bus_entry(reply, "last_fired_at", "t", trigger->last_fired);
    bus_entry(reply, "next_fire_at", "t", live->next_slot);
    bus_entry_open(reply, "next", "aa{sv}");
    append_slots(reply, &live->calendar, live->next_slot);
    bus_entry_close(reply);

    g_autoptr(Arguments) settings = arguments_new();
    for (const char *field = NULL; (field = record_next_field(record_of(trigger->settings), field));)
        arguments_add_assignment(settings, field, &call->fault);
    bus_entry_arguments(reply, "settings", settings);
    g_autoptr(GString) request = record_copy(record_of(trigger->options));
    record_append(request, record_of(trigger->params));
    bus_entries_for_request(reply, record_of(request));
    append_history(call);
    bus_close(reply);
    return CALL_ANSWERED;
}

static int method_explain(Call *call) {
    LiveTrigger *live = triggers_find(call->daemon->triggers, call->trigger->id);
    Record bytes = {0};
    sd_bus_message_read_array(call->message, 'y', (const void **)&bytes.data, &bytes.size);
    if (live->built_in)
        return fault_invalid(&call->fault, "a %s trigger has nothing to explain beyond its history",
                             live->type);
    g_autofree char *subject = g_strndup(bytes.size ? bytes.data : "", MIN(bytes.size, 8 * KIB));
    return trigger_hosts_explain(call, live, subject);
}

/* Its owner may use a trigger only while allowed to submit. */
static int allow_use(Call *call) {
    return call->trigger->owner == call->uid ? allow_job(call, call->trigger, 0) : 0;
}

static int set_enabled(Call *call, bool enabled) {
    if (call->trigger->enabled != enabled) {
        trigger_set_enabled(call->daemon->queue, call->trigger, enabled);
        trigger_note(call->daemon->queue, call->trigger, 0, "%s by %s", enabled ? "enabled" : "disabled",
                     account_get(call->daemon->accounts, call->uid)->name);
        triggers_recheck(call->daemon->triggers);
    }
    return CALL_ANSWERED;
}

static int method_enable(Call *call) {
    return allow_use(call) ?: set_enabled(call, true);
}

static int method_disable(Call *call) {
    return set_enabled(call, false);
}

static int method_remove(Call *call) {
    if (call->trigger->flags & TRIGGER_FROM_FILE)
        return fault_invalid(
            &call->fault,
            "the job file of %s declares this trigger: disable it, or change that file and reload",
            call->trigger->job);
    trigger_remove(call->daemon->queue, call->trigger);
    return CALL_ANSWERED;
}

static int prepare_by_hand(Call *call, const Descriptor **job, char **by) {
    int r = allow_use(call);
    if (r != 0)
        return r;
    r = trigger_prepare_firing(call->daemon, call->trigger, job, &call->fault);
    *by = g_strdup(account_get(call->daemon->accounts, call->uid)->name);
    return r > 0 ? 0 : r ?: call_park(call, PARK_CATALOG);
}

static int fire(Call *call, const Arguments *given) {
    Queue *queue = call->daemon->queue;
    const Descriptor *job = NULL, *type = NULL;
    g_autofree char *by = NULL;
    int r = find(call, KIND_TRIGGER, call->trigger->type, &type) ?: prepare_by_hand(call, &job, &by);
    if (r != 0 || !(type = catalog_peek(call->daemon->catalog, KIND_TRIGGER, call->trigger->type)))
        return r ?: call_park(call, PARK_CATALOG);
    /* Or a manager could hand any value to a command that runs as its owner. */
    if (given->given->len > 0 && call->uid != call->trigger->owner && call->uid != 0)
        return fault_set(&call->fault, FAULT_DENIED, "only its owner may fire a trigger with values");
    ARRAY_FOREACH(Given, value, given->given)
        if (!value->value || !text_in_list(value->name, type->passes ?: ""))
            return fault_invalid(&call->fault, "a %s trigger does not pass \"%.80s\" (it passes %s)",
                                 type->name, value->name, type->passes ?: "nothing");

    int64_t batch;
    r = type == &schedule_type && given->given->len == 0
            ? schedule_submit(queue, call->trigger, job, g_get_real_time(), by, &batch, &call->fault)
            : firing_submit(queue, call->trigger, &(Firing){type, job, given, .by = by}, &batch,
                            &call->fault);
    if (r == 0)
        bus_append(call_reply(call), "to", batch, object_path(BATCH_PATH, batch).text);
    return r;
}

static int method_fire(Call *call) {
    g_autoptr(Arguments) none = arguments_new();
    return fire(call, none);
}

static int method_fire_with(Call *call) {
    g_autoptr(Arguments) values = arguments_new();
    return bus_read_arguments(call->message, values, &call->fault) ?: fire(call, values);
}

static int method_backfill(Call *call) {
    const Descriptor *job = NULL;
    g_autofree char *by = NULL;
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    uint64_t from = 0, to = 0;
    sd_bus_message_read(call->message, "tt", &from, &to);
    if (!streq(call->trigger->type, schedule_type.name))
        return fault_invalid(&call->fault, "only a schedule has slots to fill");
    int r =
        prepare_by_hand(call, &job, &by)
            ?: schedule_backfill(call->daemon->queue, call->trigger, job, (Usec)CLAMP(from, 1, INT64_MAX / 2),
                                 (Usec)MIN(to, INT64_MAX / 2), by, ids, &call->fault);
    if (r == 0)
        bus_must(sd_bus_message_append_array(call_reply(call), 't', ids->data, ids->len * sizeof(int64_t)));
    return r;
}

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *data, sd_bus_error *error) {
    Daemon *daemon = data;
    const LiveTrigger *live = triggers_find(daemon->triggers, object_path_id(TRIGGER_PATH, path));
    if (streq(name, "Owner")) {
        bus_append_display(reply, account_get(daemon->accounts, live->owner)->name, KIB);
        return 0;
    }
    if (streq(name, "LastFired"))
        return sd_bus_message_append(reply, "t",
                                     store_number(daemon->queue->store,
                                                  "SELECT last_fired FROM triggers WHERE id = ?",
                                                  INT(live->id)));
    if (streq(name, "Id") || streq(name, "NextFire"))
        return sd_bus_message_append(reply, "t", streq(name, "Id") ? live->id : live->next_slot);
    return sd_bus_message_append(reply, "s",
                                 streq(name, "Name")   ? live->name
                                 : streq(name, "Type") ? live->type
                                                       : trigger_state_name(live->state));
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY("Id", "t", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Name", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Owner", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Type", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("State", "s", get_property, 0, 0),
    SD_BUS_PROPERTY("LastFired", "t", get_property, 0, 0),
    SD_BUS_PROPERTY("NextFire", "t", get_property, 0, 0),
    METHOD("Describe", (NULL), ("a{sv}", trigger), method_describe),
    METHOD("Explain", ("ay", subject), ("s", explanation), method_explain),
    METHOD("Change", ("a{sv}", settings, "a{sv}", params, "a{sv}", options), (NULL), method_change),
    METHOD("Enable", (NULL), (NULL), method_enable),
    METHOD("Disable", (NULL), (NULL), method_disable),
    METHOD("Fire", (NULL), ("t", id, "o", batch), method_fire),
    METHOD("FireWith", ("a{sv}", values), ("t", id, "o", batch), method_fire_with),
    METHOD("Backfill", ("t", from, "t", to), ("at", ids), method_backfill),
    METHOD("Remove", (NULL), (NULL), method_remove),
    SD_BUS_VTABLE_END,
};

static int find_trigger(sd_bus *bus, const char *path, const char *interface, void *data, void **found,
                        sd_bus_error *error) {
    Daemon *daemon = *found = data;
    int64_t id = object_path_id(TRIGGER_PATH, path);
    if (id && !triggers_find(daemon->triggers, id))
        return sd_bus_error_setf(error, fault_bus_name(FAULT_NO_SUCH_TRIGGER), "there is no trigger %" PRId64,
                                 id);
    return id != 0;
}

static int list_triggers(sd_bus *bus, const char *prefix, void *data, char ***paths, sd_bus_error *error) {
    /* sd-bus also asks for the children of each single trigger. */
    g_autoptr(GPtrArray) all =
        object_path_id(TRIGGER_PATH, prefix) ? g_ptr_array_new() : triggers_list(((Daemon *)data)->triggers);
    *paths = g_new0(char *, all->len + 1);
    for (unsigned i = 0; i < all->len; i++)
        (*paths)[i] = g_strdup(object_path(TRIGGER_PATH, ((LiveTrigger *)all->pdata[i])->id).text);
    return 0;
}

int trigger_objects_add(Daemon *daemon) {
    int r = sd_bus_add_fallback_vtable(daemon->bus, NULL, TRIGGER_PATH, TRIGGER_INTERFACE, vtable,
                                       find_trigger, daemon);
    return r < 0 ? r : sd_bus_add_node_enumerator(daemon->bus, NULL, TRIGGER_PATH, list_triggers, daemon);
}

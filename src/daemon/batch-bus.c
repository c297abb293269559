#include "common/options.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/helpers.h"
#include "daemon/objects.h"
#include "daemon/runs.h"
#include "queue/listing.h"

/* Introspection lists this many open batches. The others are there all the same. */
#define LISTED_MAX 100
#define ATTEMPTS_SHOWN_MAX 100

static int progress_of(Daemon *daemon, const Batch *batch) {
    const Run *run = batch->status == STATUS_RUNNING ? runs_find(daemon->runs, batch->id) : NULL;
    return run ? run->percent : batch->last.progress;
}

static void append_pairs(sd_bus_message *reply, const char *name, Record record, const char *key) {
    g_autoptr(Arguments) pairs = arguments_new();
    arguments_add_pairs(pairs, record, key);
    bus_entry_arguments(reply, name, pairs);
}

void bus_entries_for_request(sd_bus_message *reply, Record request) {
    append_pairs(reply, "params", request, "param");

    g_autoptr(GPtrArray) argv = record_values(request, "argv");
    if (argv->len > 0) {
        bus_open(reply, 'e', "sv");
        bus_append(reply, "s", "argv");
        bus_append_exact_list(reply, (const char *const *)argv->pdata);
        bus_close(reply);
    }
    g_autoptr(Arguments) options = arguments_new();
    for (const TrancheParam *option = submit_options; option->name; option++)
        RECORD_FOREACH(value, request, option->name)
            if (!(option->flags & OPTION_INTERNAL))
                arguments_add(options, option->name, value, GIVEN_TEXT);
    bus_entry_arguments(reply, "options", options);
}

static void append_measures(sd_bus_message *reply, const Measures *measures) {
    bus_entry(reply, "started_at", "t", measures->started);
    bus_entry(reply, "ended_at", "t", measures->ended);
    if (measures->exit_code >= 0)
        bus_entry(reply, "exit_code", "i", measures->exit_code);
    bus_entry(reply, "cpu_usec", "t", measures->cpu);
    bus_entry(reply, "peak_memory_bytes", "t", measures->memory);
}

static void append_attempt(sd_bus_message *reply, int64_t number, Status status, const char *reason,
                           const Measures *measures) {
    bus_open(reply, 'a', "{sv}");
    bus_entry(reply, "attempt", "t", number);
    bus_entry(reply, "status", "s", status_name(status));
    bus_entry_display(reply, "reason", reason);
    append_measures(reply, measures);
    bus_close(reply);
}

static void append_attempts(Call *call) {
    const Batch *batch = call->batch;
    g_auto(Rows) rows =
        store_query(call->daemon->queue->store,
                    "SELECT attempt, status, reason, started, ended, cpu, memory, coalesce(exit_code, -1)"
                    " FROM attempts WHERE batch = ? AND attempt > ? ORDER BY attempt",
                    INT(batch->id), INT(batch->attempt - ATTEMPTS_SHOWN_MAX));
    bus_entry_open(call->reply, "attempts", "aa{sv}");
    bus_open(call->reply, 'a', "a{sv}");
    while (rows_next(&rows))
        append_attempt(call->reply, rows_int(&rows, 0), (Status)rows_int(&rows, 1), rows_text(&rows, 2),
                       &(Measures){rows_int(&rows, 3), rows_int(&rows, 4), rows_int(&rows, 5),
                                   rows_int(&rows, 6), .exit_code = (int)rows_int(&rows, 7)});
    if (batch->last.started)
        append_attempt(call->reply, batch->attempt, batch->status, batch->reason, &batch->last);
    bus_close(call->reply);
    bus_entry_close(call->reply);
}

static void append_action(Call *call, Usec time, uid_t uid, const char *action) {
    bus_open(call->reply, 'a', "{sv}");
    bus_entry(call->reply, "done_at", "t", time);
    bus_entry_display(call->reply, "user", account_get(call->daemon->accounts, uid)->name);
    bus_entry_display(call->reply, "action", action);
    bus_close(call->reply);
}

static void append_history(Call *call) {
    g_auto(Rows) rows = store_query(call->daemon->queue->store,
                                    "SELECT time, uid, action FROM actions WHERE batch = ? ORDER BY rowid",
                                    INT(call->batch->id));
    bus_entry_open(call->reply, "history", "aa{sv}");
    bus_open(call->reply, 'a', "a{sv}");
    append_action(call, call->batch->submitted, call->batch->owner, "submit");
    while (rows_next(&rows))
        append_action(call, rows_int(&rows, 0), (uid_t)rows_int(&rows, 1), rows_text(&rows, 2));
    bus_close(call->reply);
    bus_entry_close(call->reply);
}

static int method_describe(Call *call) {
    Daemon *daemon = call->daemon;
    const Batch *batch = call->batch;
    sd_bus_message *reply = call_reply(call);
    g_autofree char *reason = runs_explain(daemon->runs, batch);
    bus_open(reply, 'a', "{sv}");
    bus_entry(reply, "id", "t", batch->id);
    bus_entry(reply, "job", "s", batch->job);
    bus_entry_display(reply, "owner", account_get(daemon->accounts, batch->owner)->name);
    bus_entry_display(reply, "user", account_get(daemon->accounts, batch->user)->name);
    bus_entry(reply, "status", "s", status_name(batch->status));
    bus_entry_display(reply, "reason", reason);
    bus_entry(reply, "priority", "i", batch->priority);
    bus_entry(reply, "progress", "u", progress_of(daemon, batch));
    bus_entry(reply, "attempt", "t", batch->attempt);
    bus_entry(reply, "has_steps", "b", (batch->flags & BATCH_HAS_STEPS) != 0);
    bus_entry(reply, "submitted_at", "t", batch->submitted);
    append_measures(reply, &batch->last);
    if (batch->last.signal)
        bus_entry(reply, "signal", "i", batch->last.signal);
    g_autoptr(GString) request = record_copy(record_of(batch->request));
    batch_append_context(daemon->queue, batch, request);
    bus_entries_for_request(reply, record_of(request));
    g_auto(Rows) placed =
        store_query(daemon->queue->store,
                    "SELECT place FROM batches WHERE id = ? AND place LIKE 'Slurm job %'", INT(batch->id));
    if (rows_next(&placed))
        bus_entry_display(reply, "place", rows_text(&placed, 0));
    if (batch->trigger)
        bus_entry_display(reply, "trigger", record_get(record_of(request), "trigger"));
    append_pairs(reply, "outputs", record_of(batch->outputs), "output");
    append_attempts(call);
    append_history(call);
    bus_close(reply);
    return CALL_ANSWERED;
}

static int method_wait(Call *call) {
    if (!status_is_final(call->batch->status))
        return call_park(call, call->batch->id);
    bus_append(call_reply(call), "s", status_name(call->batch->status));
    return CALL_ANSWERED;
}

static Actor call_actor(Call *call) {
    return (Actor){call->uid, account_get(call->daemon->accounts, call->uid)->name, call->authenticated};
}

int call_control(Call *call, Batch *batch, Control *control) {
    Actor actor = call_actor(call);
    return control(call->daemon->queue, batch, &actor, &call->fault);
}

static int method_abort(Call *call) {
    return call_control(call, call->batch, control_abort);
}

/* For its owner, a restart is a submission. */
static int allow_restart(Call *call) {
    return call->batch->owner == call->uid ? authorize_submit(call, call->batch->job, call->batch->user, 0)
                                           : 0;
}

static int method_restart(Call *call) {
    return allow_restart(call) ?: call_control(call, call->batch, control_restart);
}

/* Checks the given parameters together with those that they do not replace. */
static int params_merge(Call *call, Arguments *given, const char *base, GString *params) {
    const Batch *batch = call->batch;
    /* Or a manager could make a batch do anything, as its user. */
    if (call->uid != batch->owner && call->uid != 0)
        return fault_set(&call->fault, FAULT_DENIED, "only its owner may change a batch's parameters");
    g_autoptr(GString) request = record_copy(record_of(batch->request));
    batch_append_context(call->daemon->queue, batch, request);
    const Descriptor *job = NULL;
    int r = catalog_find_job(call->daemon->catalog, batch->job, record_of(request), &job, &call->fault);
    if (r <= 0)
        return r ?: call_park(call, PARK_CATALOG);
    arguments_add_missing(given, record_of(batch->request), "param");
    return params_check(&(ParamRules){job->params, "parameter", "param", base}, given, params, &call->fault);
}

static int method_restart_with(Call *call) {
    static const TrancheParam known[] = {
        {"fresh", .type = TRANCHE_BOOLEAN}, {"relative-to", .type = TRANCHE_PATH}, {0}};
    g_autoptr(Arguments) given = arguments_new();
    g_autoptr(GString) options = g_string_new(NULL), params = g_string_new(NULL);
    int r = allow_restart(call) ?: call_read_params(call, given) ?: bus_read_checked(call->message, &(ParamRules){known, .noun = "option"}, options, &call->fault);
    if (r != 0 ||
        (given->given->len > 0 &&
         (r = params_merge(call, given, record_get(record_of(options), "relative-to"), params)) != 0))
        return r;
    Actor actor = call_actor(call);
    return control_restart_with(call->daemon->queue, call->batch, &actor,
                                &(Restart){record_flag(record_of(options), "fresh"), record_of(params)},
                                &call->fault);
}

static int method_hold(Call *call) {
    return call_control(call, call->batch, control_hold);
}

static int method_release(Call *call) {
    return call_control(call, call->batch, control_release);
}

static int method_remove(Call *call) {
    return call_control(call, call->batch, control_remove);
}

static int method_set_priority(Call *call) {
    int32_t priority = 0;
    sd_bus_message_read_basic(call->message, 'i', &priority);
    int r = priority > MAX(call->batch->priority, 0)
                ? authorize_action(call, ACTION_MANAGE_BATCHES, call->batch->job)
                : 0;
    if (r != 0)
        return r;
    Actor actor = call_actor(call);
    return control_set_priority(call->daemon->queue, call->batch, &actor, priority, &call->fault);
}

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *data, sd_bus_error *error) {
    Daemon *daemon = data;
    g_autoptr(Batch) batch = batch_load(daemon->queue, object_path_id(BATCH_PATH, path));
    if (!batch)
        return -ENOENT;
    if (streq(name, "Owner")) {
        bus_append_display(reply, account_get(daemon->accounts, batch->owner)->name, KIB);
        return 0;
    }
    if (streq(name, "Job") || streq(name, "Status"))
        return sd_bus_message_append(reply, "s",
                                     streq(name, "Job") ? batch->job : status_name(batch->status));
    if (streq(name, "Priority"))
        return sd_bus_message_append(reply, "i", batch->priority);
    if (streq(name, "OwnerUid") || streq(name, "Progress"))
        return sd_bus_message_append(
            reply, "u", streq(name, "OwnerUid") ? batch->owner : (uint32_t)progress_of(daemon, batch));
    return sd_bus_message_append(reply, "t",
                                 streq(name, "Id")            ? batch->id
                                 : streq(name, "SubmittedAt") ? batch->submitted
                                 : streq(name, "StartedAt")   ? batch->last.started
                                                              : batch->last.ended);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY("Id", "t", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Job", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Owner", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("OwnerUid", "u", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Status", "s", get_property, 0, 0),
    SD_BUS_PROPERTY("Priority", "i", get_property, 0, 0),
    SD_BUS_PROPERTY("Progress", "u", get_property, 0, 0),
    SD_BUS_PROPERTY("SubmittedAt", "t", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("StartedAt", "t", get_property, 0, 0),
    SD_BUS_PROPERTY("EndedAt", "t", get_property, 0, 0),
    METHOD("Wait", (NULL), ("s", status), method_wait),
    METHOD("Describe", (NULL), ("a{sv}", batch), method_describe),
    METHOD("OpenLog", ("a{sv}", options), ("h", lines), method_open_log),
    METHOD("Abort", (NULL), (NULL), method_abort),
    METHOD("Restart", (NULL), (NULL), method_restart),
    METHOD("RestartWith", ("a{sv}", params, "a{sv}", options), (NULL), method_restart_with),
    METHOD("ListSteps", (NULL), ("aa{sv}", steps, "s", next), method_list_steps),
    METHOD("ListStepsAfter", ("s", after), ("aa{sv}", steps, "s", next), method_list_steps_after),
    METHOD("Approve", ("s", step, "s", comment), (NULL), method_approve),
    METHOD("Reject", ("s", step, "s", comment), (NULL), method_reject),
    METHOD("Hold", (NULL), (NULL), method_hold),
    METHOD("Release", (NULL), (NULL), method_release),
    METHOD("Remove", (NULL), (NULL), method_remove),
    METHOD("SetPriority", ("i", priority), (NULL), method_set_priority),
    SD_BUS_VTABLE_END,
};

static int find_batch(sd_bus *bus, const char *path, const char *interface, void *data, void **found,
                      sd_bus_error *error) {
    Daemon *daemon = *found = data;
    int64_t id = object_path_id(BATCH_PATH, path);
    /* If the store cannot be read, the call goes on to fail for that reason. */
    if (id && batch_status(daemon->queue, id) < 0 && !store_has_failed(daemon->queue->store))
        return sd_bus_error_setf(error, fault_bus_name(FAULT_NO_SUCH_BATCH), "there is no batch %" PRId64,
                                 id);
    return id != 0;
}

static int list_batches(sd_bus *bus, const char *prefix, void *data, char ***paths, sd_bus_error *error) {
    Daemon *daemon = data;
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    /* sd-bus also asks for the children of each single batch. */
    if (!object_path_id(BATCH_PATH, prefix)) {
        g_autoptr(GArray) ids =
            listing_page(daemon->queue, &(Filter){STATUSES_OPEN, .owner = -1}, 0, LISTED_MAX, &(int64_t){0});
        ARRAY_FOREACH(int64_t, id, ids)
            g_strv_builder_add(list, object_path(BATCH_PATH, *id).text);
    }
    *paths = g_strv_builder_end(list);
    return 0;
}

int batch_objects_add(Daemon *daemon) {
    int r = sd_bus_add_fallback_vtable(daemon->bus, NULL, BATCH_PATH, BATCH_INTERFACE, vtable, find_batch,
                                       daemon);
    return r < 0 ? r : sd_bus_add_node_enumerator(daemon->bus, NULL, BATCH_PATH, list_batches, daemon);
}

/* The methods that go over many batches, a page at a time. */
#include "common/options.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/objects.h"
#include "daemon/runs.h"
#include "queue/listing.h"

#define CELL_BYTES_MAX 300

/* `checked` holds the filter's strings. */
static int filter_read(Call *call, GString *checked, Filter *filter, int64_t *after) {
    if (bus_read_checked(call->message, &(ParamRules){filter_options, .noun = "filter"}, checked,
                         &call->fault) < 0)
        return -EINVAL;
    Record given = record_of(checked);
    *filter = (Filter){
        .job = record_get(given, "job"),
        .owner = -1,
        .before = value_integer(TRANCHE_TIMESTAMP, record_get(given, "before")),
        .newest_first = record_flag(given, "newest-first"),
    };
    RECORD_FOREACH(name, given, "status")
        filter->statuses |= status_set_from_name(name);
    filter->statuses = filter->statuses ?: STATUSES_ALL;

    uid_t owner;
    if (record_get(given, "owner")) {
        if (account_parse(record_get(given, "owner"), &owner, &call->fault) < 0)
            return -EINVAL;
        filter->owner = owner;
    }
    sd_bus_message_read_basic(call->message, 't', after);
    *after = *after < 0 ? INT64_MAX : *after;
    return 0;
}

static void append_row(Call *call, const Batch *batch, const char *owner) {
    sd_bus_message *reply = call->reply;
    bool readable = batch->owner == call->uid || authorize_is_master(call->daemon, call->uid);
    g_autofree char *reason = readable ? runs_explain(call->daemon->runs, batch) : NULL;
    g_autofree char *summary = readable ? request_summary(record_of(batch->request)) : NULL;
    bus_open(reply, 'r', "tsssitttss");
    bus_append(reply, "ts", batch->id, batch->job);
    bus_append_display(reply, owner, CELL_BYTES_MAX);
    bus_append(reply, "sittt", status_name(batch->status), batch->priority, batch->submitted,
               batch->last.started, batch->last.ended);
    bus_append_display(reply, reason, CELL_BYTES_MAX);
    bus_append_display(reply, summary, CELL_BYTES_MAX);
    bus_close(reply);
}

int method_list_batches(Call *call) {
    Daemon *daemon = call->daemon;
    g_autoptr(GString) checked = g_string_new(NULL);
    Filter filter;
    int64_t after, next;
    uint32_t limit = 0;
    if (filter_read(call, checked, &filter, &after) < 0)
        return -EINVAL;
    sd_bus_message_read_basic(call->message, 'u', &limit);

    g_autoptr(GArray) ids =
        listing_page(daemon->queue, &filter, after, MIN(limit ?: PAGE_MAX, PAGE_MAX), &next);
    const Account *owner = NULL;
    bus_open(call_reply(call), 'a', "(tsssitttss)");
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Batch) batch = batch_load(daemon->queue, *id);
        if (!batch)
            continue;
        if (!owner || owner->uid != batch->owner)
            owner = account_get(daemon->accounts, batch->owner);
        append_row(call, batch, owner->name);
    }
    bus_close(call->reply);
    bus_append(call->reply, "t", next);
    return CALL_ANSWERED;
}

static Control *control_named(const char *name) {
    static const struct {
        const char *name;
        Control *control;
    } controls[] = {
        {"abort", control_abort},     {"restart", control_restart}, {"hold", control_hold},
        {"release", control_release}, {"remove", control_remove},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(controls); i++)
        if (streq(controls[i].name, name))
            return controls[i].control;
    return NULL;
}

int method_control_batches(Call *call) {
    Queue *queue = call->daemon->queue;
    g_autoptr(GString) checked = g_string_new(NULL);
    const char *action = "";
    Filter filter;
    int64_t after, next;
    sd_bus_message_read_basic(call->message, 's', &action);
    Control *control = control_named(action);
    if (!control)
        return fault_invalid(
            &call->fault, "unknown action \"%.80s\" (known: abort, restart, hold, release, remove)", action);
    if (filter_read(call, checked, &filter, &after) < 0)
        return -EINVAL;
    /* Work that succeeded runs again, and work that waits is dropped, only where that is asked for. */
    if (!record_get(record_of(checked), "status"))
        filter.statuses = status_set_from_name(control == control_restart  ? "failed"
                                               : control == control_remove ? "final"
                                                                           : "open");
    if (filter.owner < 0 && !authorize_is_master(call->daemon, call->uid))
        filter.owner = call->uid;
    int r = filter.owner != call->uid    ? authorize_action(call, ACTION_MANAGE_BATCHES, "")
            : control == control_restart ? authorize_submit(call, "", call->uid, 0)
                                         : 0;
    if (r != 0)
        return r;

    /* Stopping from the front would only let the batches behind start. */
    filter.newest_first = control != control_restart && control != control_release;
    g_autoptr(GArray) ids = listing_page(queue, &filter, after, PAGE_MAX, &next);
    uint32_t done = 0;
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Batch) batch = batch_load(queue, *id);
        /* One that runs as another user takes a right of its own, which is asked for by id. */
        bool allowed = batch && (control != control_restart || batch->user == batch->owner ||
                                 batch->owner != call->uid || call->uid == 0);
        done += allowed && call_control(call, batch, control) == 0;
    }
    bus_append(call_reply(call), "uut", done, ids->len - done, next);
    return CALL_ANSWERED;
}

/* The methods about a batch's steps and its approvals. */
#include "common/bounds.h"
#include "common/steps.h"
#include "common/text.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/objects.h"
#include "queue/approvals.h"

#define PAGE_STEPS_MAX 1000
#define PAGE_BYTES_MAX (4 * MIB)
#define LISTED_MAX 1000

static void append_step(sd_bus_message *reply, const char *key, const char *status, Record fields) {
    static const char *const texts[][2] = {
        {"name", ".name"},   {"kind", ".kind"},         {"turn", ".turn"},         {"reason", ".reason"},
        {"error", ".error"}, {"decision", ".decision"}, {"approver", ".approver"}, {"comment", ".comment"},
    };
    static const char *const numbers[][2] = {
        {"depth", ".depth"},        {"started_at", ".started"},   {"ended_at", ".ended"},
        {"decided_at", ".decided"}, {"exit_code", ".exit_code"},  {"retries", ".tries"},
        {"rows", ".rows"},          {"rows_per_second", ".rate"}, {"left_usec", ".left"},
    };
    bus_open(reply, 'a', "{sv}");
    bus_entry_display(reply, "key", key);
    bus_entry_display(reply, "status", status);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        bus_entry_display(reply, texts[i][0], record_get(fields, texts[i][1]) ?: "");
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (record_get(fields, numbers[i][1]))
            bus_entry(reply, numbers[i][0], "x", record_number(fields, numbers[i][1], 0));
    g_autoptr(Arguments) outputs = arguments_new();
    arguments_add_pairs(outputs, fields, ".output");
    bus_entry_arguments(reply, "outputs", outputs);
    bus_close(reply);
}

static int list_steps(Call *call, const char *after) {
    g_auto(Rows) rows =
        store_query(call->daemon->queue->store,
                    "SELECT key, status, fields FROM steps WHERE batch = ? AND key > ? ORDER BY key",
                    INT(call->batch->id), TEXT(after));
    g_autoptr(GString) last = g_string_new(NULL);
    size_t count = 0, bytes = 0;
    bool more;
    bus_open(call_reply(call), 'a', "a{sv}");
    while ((more = rows_next(&rows)) && count++ < PAGE_STEPS_MAX && bytes < PAGE_BYTES_MAX) {
        Record fields = rows_record(&rows, 2);
        /* A request lapses when another branch ends the batch, and is made again after a restart. */
        bool lapsed = status_is_final(call->batch->status) &&
                      streq(rows_text(&rows, 1), status_name(STATUS_AWAITING_APPROVAL));
        /* The engine keeps other things here too. */
        if (record_get(fields, ".name"))
            append_step(call->reply, rows_text(&rows, 0),
                        lapsed ? status_name(STATUS_WAITING) : rows_text(&rows, 1), fields);
        g_string_assign(last, rows_text(&rows, 0));
        bytes += fields.size + last->len;
    }
    bus_close(call->reply);
    bus_append_display(call->reply, more ? last->str : "", 64 * KIB);
    return CALL_ANSWERED;
}

int method_list_steps(Call *call) {
    return list_steps(call, "");
}

int method_list_steps_after(Call *call) {
    const char *after = "";
    sd_bus_message_read_basic(call->message, 's', &after);
    return list_steps(call, after);
}

/* Without asking polkit. */
static bool may_decide(Call *call, const Batch *batch, const Approval *approval) {
    if (approval->group && call->uid == batch->owner)
        return false;
    return authorize_is_master(call->daemon, call->uid) ||
           (approval->group ? account_is_in(call->daemon->accounts,
                                            account_get(call->daemon->accounts, call->uid), approval->group)
                            : call->uid == batch->owner);
}

int method_list_approvals(Call *call) {
    Daemon *daemon = call->daemon;
    int64_t only = 0;
    sd_bus_message_read_basic(call->message, 't', &only);
    g_autoptr(GArray) ids = rows_collect(store_query(
        daemon->queue->store, "SELECT DISTINCT batch FROM approvals WHERE ? IN (0, batch)", INT(only)));
    g_autoptr(Batch) single = only ? batch_load(daemon->queue, only) : NULL;
    g_autoptr(GArray) own = approvals_list(daemon->queue, only);
    /* For one batch, someone whom only polkit allows to approve can read the message too. */
    bool plainly = !single || single->owner == call->uid || own->len == 0;
    ARRAY_FOREACH(Approval, approval, own)
        plainly = plainly || may_decide(call, single, approval);
    int r = plainly ? 0 : authorize_action(call, ACTION_APPROVE, single->job);
    if (r != 0)
        return r;

    unsigned count = 0;
    bus_open(call_reply(call), 'a', "(tssssst)");
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Batch) batch = batch_load(daemon->queue, *id);
        g_autoptr(GArray) approvals = approvals_list(daemon->queue, *id);
        ARRAY_FOREACH(Approval, approval, approvals) {
            if (!batch || (plainly && batch->owner != call->uid && !may_decide(call, batch, approval)) ||
                count++ >= LISTED_MAX)
                continue;
            g_autofree char *owner = text_display(account_get(daemon->accounts, batch->owner)->name, KIB);
            bus_append(call->reply, "(tssssst)", *id, batch->job, owner, approval->step, approval->message,
                       approval->group ?: "", approval->expires);
        }
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

static int decide(Call *call, bool approved) {
    Daemon *daemon = call->daemon;
    Batch *batch = call->batch;
    const char *step = "", *comment = "";
    sd_bus_message_read(call->message, "ss", &step, &comment);
    g_autoptr(GArray) approvals = approvals_list(daemon->queue, batch->id);
    const Approval *chosen = NULL;
    unsigned matches = 0;
    ARRAY_FOREACH(Approval, approval, approvals) {
        if (!*step || streq(step, approval->step)) {
            chosen = chosen ?: approval;
            matches++;
        }
    }
    if (approvals->len == 0)
        return fault_set(&call->fault, FAULT_WRONG_STATUS, "batch %" PRId64 " is %s, and awaits no approval",
                         batch->id, status_name(batch->status));
    if (!chosen || (matches > 1 && !*step))
        return fault_invalid(
            &call->fault, "name one of the steps that \"tranchectl approvals %" PRId64 "\" lists", batch->id);
    if (strlen(comment) > REASON_BYTES_MAX)
        return fault_set(&call->fault, FAULT_LIMIT, "a comment may have %zu bytes", REASON_BYTES_MAX);
    if (chosen->group && call->uid == batch->owner)
        return fault_set(
            &call->fault, FAULT_DENIED,
            "step %s is for another member of the group %s to decide, and never for the submitter",
            chosen->step, chosen->group);
    const Account *account = account_get(daemon->accounts, call->uid);
    int r = account_check(daemon->accounts, account, &call->fault)
                ?: may_decide(call, batch, chosen) ? 0
                                                   : authorize_action(call, ACTION_APPROVE, batch->job);
    if (r != 0)
        return r;
    approval_decide(daemon->queue, batch, chosen, approved,
                    &(Actor){call->uid, .name = account_get(daemon->accounts, call->uid)->name}, comment);
    return CALL_ANSWERED;
}

int method_approve(Call *call) {
    return decide(call, true);
}

int method_reject(Call *call) {
    return decide(call, false);
}

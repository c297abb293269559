/* A batch's tree of steps, and the verbs about approvals. */
#include "ctl/steps.h"

#include "common/times.h"
#include "ctl/table.h"

/* Of a longer tree, the steps that went well are left out. */
#define TREE_ROWS_MAX 300

static void append_text(sd_bus_message *message, const void *text) {
    bus_append(message, "s", text);
}

int steps_fetch(Ctl *ctl, int64_t id, json_t **steps) {
    *steps = json_array();
    for (g_autoptr(GString) after = g_string_new(NULL);;) {
        g_autoptr(sd_bus_message) reply = NULL;
        if (client_call(ctl, ASK_BATCH(id, "ListStepsAfter", append_text, after->str, .repeatable = true),
                        &reply) < 0)
            return -EINVAL;
        g_autoptr(json_t) page = json_from_message(reply), next = json_from_message(reply);
        json_array_extend(*steps, page);
        if (g_string_assign(after, json_string_value(next) ?: "")->len == 0)
            return 0;
    }
}

static char *step_detail(json_t *step) {
    GString *detail = g_string_new(json_text(step, "reason"));
    const char *key, *comment = json_text(step, "comment");
    json_t *value;
    if (streq(json_text(step, "decision"), "approved"))
        g_string_append_printf(detail, "%sapproved by %s%s%s", detail->len ? "; " : "",
                               json_text(step, "approver"), *comment ? ": " : "", comment);
    if (streq(json_text(step, "status"), "running") && json_object_get(step, "rows")) {
        g_string_free(detail, true);
        return progress_text(json_int(step, "rows"), json_int(step, "rows_per_second"),
                             json_object_get(step, "left_usec") ? json_int(step, "left_usec") : -1);
    }
    json_object_foreach(json_object_get(step, "outputs"), key, value)
        g_string_append_printf(detail, "%s%s=%.200s", detail->len ? " " : "", key,
                               json_string_value(value) ?: "");
    return g_string_free(detail, false);
}

void steps_print(json_t *steps) {
    g_autoptr(Table) table = TABLE("STEP", "KIND", "STATUS", ">TOOK", "~DETAIL");
    size_t index, shown = 0;
    json_t *step;
    json_array_foreach(steps, index, step) {
        const char *status = json_text(step, "status");
        if (shown >= 2 * TREE_ROWS_MAX ||
            (index >= TREE_ROWS_MAX &&
             (streq(status, "finished") || streq(status, "skipped") || streq(status, "waiting"))))
            continue;
        Usec started = json_int(step, "started_at"), ended = json_int(step, "ended_at");
        g_autofree char *detail = step_detail(step);
        table_cell(table, "%*s%s%s", 2 * (int)CLAMP(json_int(step, "depth"), 0, 40), "",
                   json_text(step, "name"), json_text(step, "turn"));
        table_cell(table, "%s", json_text(step, "kind"));
        table_state(table, status);
        table_cell(table, "%s",
                   started && (ended || streq(status, "running"))
                       ? span_phrase(MAX((ended ?: g_get_real_time()) - started, 0)).text
                       : "-");
        table_cell(table, "%s", detail);
        shown++;
    }
    if (shown > 0)
        putchar('\n');
    table_print(table);
    if (shown < json_array_size(steps))
        printf("%zu more steps; --json has them all.\n", json_array_size(steps) - shown);
}

static void append_id(sd_bus_message *message, const void *id) {
    bus_append(message, "t", *(const int64_t *)id);
}

int approvals_fetch(Ctl *ctl, int64_t id, json_t **approvals) {
    g_autoptr(json_t) rows = NULL;
    size_t index;
    json_t *row;
    if (json_call(ctl, ASK_QUEUE("ListApprovals", append_id, &id, .repeatable = true), &rows) < 0)
        return -EINVAL;
    *approvals = json_array();
    json_array_foreach(rows, index, row)
        json_array_append_new(*approvals,
                              json_name_items(row, (const char *[]){"id", "job", "owner", "step", "message",
                                                                    "group", "expires_at", NULL}));
    return 0;
}

void approvals_print(json_t *approvals) {
    g_autoptr(Table) table = TABLE(">ID", "JOB", "OWNER", "STEP", "GROUP", "EXPIRES", "MESSAGE");
    size_t index;
    json_t *approval;
    json_array_foreach(approvals, index, approval) {
        table_cell(table, "%" PRId64, json_int(approval, "id"));
        for (const char *const *key = (const char *[]){"job", "owner", "step", "group", NULL}; *key; key++)
            table_cell(table, "%s", *json_text(approval, *key) ? json_text(approval, *key) : "-");
        table_cell(table, "%s",
                   json_int(approval, "expires_at") ? time_phrase(json_int(approval, "expires_at")).text
                                                    : "-");
        table_cell(table, "%s", json_text(approval, "message"));
    }
    table_print(table);
}

static int verb_approvals(Ctl *ctl) {
    g_autoptr(GArray) ids = NULL;
    g_autoptr(json_t) approvals = NULL;
    if (ctl_ids(ctl, 0, &ids) < 0 ||
        approvals_fetch(ctl, ids->len ? g_array_index(ids, int64_t, 0) : 0, &approvals) < 0)
        return -EINVAL;
    if (ctl->json)
        json_print(approvals);
    else if (json_array_size(approvals) == 0)
        fputs("Nothing awaits your approval.\n", stderr);
    else
        approvals_print(approvals);
    return 0;
}

static void append_decision(sd_bus_message *message, const void *ctl) {
    bus_append(message, "ss", ctl_value(ctl, "step") ?: "", ctl_value(ctl, "comment") ?: "");
}

static int verb_approve(Ctl *ctl) {
    return control_by_id(ctl, 0, (Question){.member = "Approve", append_decision, ctl});
}

static int verb_reject(Ctl *ctl) {
    return control_by_id(ctl, 0, (Question){.member = "Reject", append_decision, ctl});
}

static const TrancheParam decision_flags[] = {
    {"comment", TRANCHE_STRING, .description = "Why"},
    {"step", TRANCHE_STRING, .description = "Which request, if the batch has several"},
    {0},
};

const Verb approval_verbs[] = {
    {"approvals", "[ID]", "List what awaits approval", verb_approvals, 0, 1},
    {"approve", "ID...", "Let batches that await approval go on", verb_approve, 1, ANY_NUMBER,
     .flags = decision_flags},
    {"reject", "ID...", "Fail the steps that await approval", verb_reject, 1, ANY_NUMBER,
     .flags = decision_flags},
    {0},
};

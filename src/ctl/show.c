#include "common/times.h"
#include "ctl/print.h"
#include "ctl/steps.h"
#include "ctl/table.h"

static void print_attempts(json_t *attempts) {
    size_t index;
    json_t *attempt;
    json_array_foreach(attempts, index, attempt) {
        Usec started = json_int(attempt, "started_at"), ended = json_int(attempt, "ended_at");
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "%" PRId64 ". %s, %s %s", json_int(attempt, "attempt"),
                        time_phrase(started).text, ended ? "took" : "for",
                        span_phrase(MAX((ended ?: g_get_real_time()) - started, 0)).text);
        if (json_int(attempt, "peak_memory_bytes")) {
            g_autofree char *memory =
                g_strdup_printf("%.1f", (double)json_int(attempt, "peak_memory_bytes") / MIB);
            g_string_append_printf(line, ", CPU %s, peak memory %s MiB",
                                   span_phrase(json_int(attempt, "cpu_usec")).text, memory);
        }
        const char *reason = json_text(attempt, "reason");
        print_field(index ? "" : "Attempts", "%s: %s%s%s", line->str, json_text(attempt, "status"),
                    *reason ? ", " : "", reason);
    }
}

static void batch_print(json_t *batch) {
    const char *status = json_text(batch, "status");
    print_title(status, "Batch %" PRId64 " - %s", json_int(batch, "id"), json_text(batch, "job"));
    print_state("Status", status, json_text(batch, "reason"));
    if (streq(status, "running") && json_int(batch, "progress"))
        print_field("Progress", "%" PRId64 "%%", json_int(batch, "progress"));
    bool same = streq(json_text(batch, "owner"), json_text(batch, "user"));
    print_field("Owner", "%s%s%s", json_text(batch, "owner"), same ? "" : ", run as ",
                same ? "" : json_text(batch, "user"));
    if (json_int(batch, "priority"))
        print_field("Priority", "%" PRId64, json_int(batch, "priority"));
    if (json_object_get(batch, "trigger"))
        print_field("Trigger", "%s", json_text(batch, "trigger"));
    if (json_object_get(batch, "place"))
        print_field("Place", "%s", json_text(batch, "place"));
    print_request(batch);
    print_pairs("Outputs", json_object_get(batch, "outputs"));
    print_attempts(json_object_get(batch, "attempts"));

    size_t index;
    json_t *act;
    json_array_foreach(json_object_get(batch, "history"), index, act)
        print_field(index ? "" : "History", "%s %s by %s", time_phrase(json_int(act, "done_at")).text,
                    json_text(act, "action"), json_text(act, "user"));
}

/* An approver who may read nothing else of a batch still sees what it asks. */
static int show_to_approver(Ctl *ctl, int64_t id) {
    Fault refusal = ctl->fault;
    g_autoptr(json_t) approvals = NULL;
    bool denied = client_failed_with(ctl, FAULT_DENIED) || client_failed_with(ctl, FAULT_NEEDS_PASSWORD);
    if (!denied || approvals_fetch(ctl, id, &approvals) < 0 || json_array_size(approvals) == 0) {
        ctl->fault = refusal;
        return -EINVAL;
    }
    const json_t *first = json_array_get(approvals, 0);
    g_autoptr(json_t) batch =
        json_pack("{sIsssssssssO}", "id", (json_int_t)id, "job", json_text(first, "job"), "owner",
                  json_text(first, "owner"), "status", "awaiting-approval", "reason",
                  json_text(first, "message"), "approvals", approvals);
    if (ctl->json)
        json_print(batch);
    else
        approvals_print(approvals);
    return 0;
}

static int verb_show(Ctl *ctl) {
    g_autoptr(GArray) ids = NULL;
    g_autoptr(json_t) batch = NULL, steps = NULL;
    if (ctl_ids(ctl, 0, &ids) < 0)
        return -EINVAL;
    int64_t id = g_array_index(ids, int64_t, 0);
    if (json_call(ctl, ASK_BATCH(id, "Describe", .repeatable = true), &batch) < 0)
        return show_to_approver(ctl, id);
    if (json_is_true(json_object_get(batch, "has_steps")) && steps_fetch(ctl, id, &steps) < 0)
        return -EINVAL;
    if (!ctl->json) {
        batch_print(batch);
        steps_print(steps);
        return 0;
    }
    /* D-Bus has no null. */
    json_object_update_missing_new(
        batch, json_pack("{snso}", "exit_code", "steps", steps ? json_incref(steps) : json_array()));
    json_print(batch);
    return 0;
}

const Verb show_verbs[] = {
    {"show", "ID", "Show all about a batch", verb_show, 1, 1},
    {0},
};

#include "common/times.h"
#include "ctl/print.h"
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
    print_request(batch);
    print_pairs("Outputs", json_object_get(batch, "outputs"));
    print_attempts(json_object_get(batch, "attempts"));

    size_t index;
    json_t *act;
    json_array_foreach(json_object_get(batch, "history"), index, act)
        print_field(index ? "" : "History", "%s %s by %s", time_phrase(json_int(act, "done_at")).text,
                    json_text(act, "action"), json_text(act, "user"));
}

static int verb_show(Ctl *ctl) {
    g_autoptr(GArray) ids = NULL;
    g_autoptr(json_t) batch = NULL;
    if (ctl_ids(ctl, 0, &ids) < 0 ||
        json_call(ctl, ASK_BATCH(g_array_index(ids, int64_t, 0), "Describe", .repeatable = true), &batch) < 0)
        return -EINVAL;
    if (!ctl->json) {
        batch_print(batch);
        return 0;
    }
    /* D-Bus has no null. */
    json_object_update_missing_new(batch, json_pack("{sns[]}", "exit_code", "steps"));
    json_print(batch);
    return 0;
}

const Verb show_verbs[] = {
    {"show", "ID", "Show all about a batch", verb_show, 1, 1},
    {0},
};

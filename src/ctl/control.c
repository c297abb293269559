/* The verbs that act on batches, by id or by filter. */
#include "common/options.h"
#include "ctl/json.h"

typedef struct {
    const char *action;
    const Arguments *filter;
    uint64_t after;
} Sweep;

static void append_sweep(sd_bus_message *message, const void *data) {
    const Sweep *sweep = data;
    bus_append(message, "s", sweep->action);
    bus_append_arguments(message, sweep->filter);
    bus_append(message, "t", sweep->after);
}

static int control_by_filter(Ctl *ctl, const char *member) {
    g_autofree char *action = g_ascii_strdown(member, -1);
    Sweep sweep = {action, ctl->passed, 0};
    json_int_t done = 0, skipped = 0;
    do {
        g_autoptr(sd_bus_message) reply = NULL;
        uint32_t page_done, page_skipped;
        if (client_call(ctl, ASK_QUEUE("ControlBatches", append_sweep, &sweep), &reply) < 0)
            return -EINVAL;
        if (sd_bus_message_read(reply, "uut", &page_done, &page_skipped, &sweep.after) <= 0)
            return fault_failed(&ctl->fault, "the queue's answer is malformed");
        done += page_done;
        skipped += page_skipped;
    } while (sweep.after);

    g_autoptr(json_t) summary = json_pack("{sIsI}", "done", done, "skipped", skipped);
    if (ctl->json)
        json_print(summary);
    else
        printf(skipped ? "%s: %lld done, %lld skipped because their status or job does not allow it.\n"
                       : "%s: %lld done.\n",
               member, done, skipped);
    return 0;
}

static int control(Ctl *ctl, const char *member) {
    bool filtered = ctl_flag(ctl, "all") || ctl->passed->given->len > 0;
    if (filtered == (ctl->words->len > 0))
        return fault_invalid(&ctl->fault,
                             "give either batch ids, or a filter such as --status, --job or --all");
    return filtered ? control_by_filter(ctl, member) : control_by_id(ctl, 0, (Question){.member = member});
}

static int verb_abort(Ctl *ctl) {
    return control(ctl, "Abort");
}

static void append_changes(sd_bus_message *message, const void *changes) {
    for (int i = 0; i < 2; i++)
        bus_append_arguments(message, ((Arguments *const *)changes)[i]);
}

static int verb_restart(Ctl *ctl) {
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    for (unsigned i = 0; i < ctl->words->len;) {
        if (!strchr(ctl_word(ctl, i), '='))
            i++;
        else if (arguments_add_assignment(params, g_ptr_array_remove_index(ctl->words, i), &ctl->fault) < 0)
            return -EINVAL;
    }
    if (params->given->len == 0 && !ctl_flag(ctl, "fresh"))
        return control(ctl, "Restart");
    if (ctl->words->len == 0 || ctl_flag(ctl, "all") || ctl->passed->given->len > 0)
        return fault_invalid(&ctl->fault, "--fresh and new parameters go with batch ids, not with a filter");
    g_autofree char *here = g_get_current_dir();
    arguments_add(options, "relative-to", here, GIVEN_TEXT);
    arguments_add(options, "fresh", ctl_value(ctl, "fresh") ?: "false", GIVEN_TEXT);
    return control_by_id(
        ctl, 0, (Question){.member = "RestartWith", append_changes, (Arguments *[]){params, options}});
}

static int verb_hold(Ctl *ctl) {
    return control(ctl, "Hold");
}

static int verb_release(Ctl *ctl) {
    return control(ctl, "Release");
}

static int verb_remove(Ctl *ctl) {
    return control(ctl, "Remove");
}

static void append_priority(sd_bus_message *message, const void *priority) {
    bus_append(message, "i", (int32_t) * (const gint64 *)priority);
}

static int verb_priority(Ctl *ctl) {
    gint64 priority;
    if (!g_ascii_string_to_signed(ctl_word(ctl, 0), 10, INT32_MIN, INT32_MAX, &priority, NULL))
        return fault_invalid(&ctl->fault, "\"%.80s\" is not a priority", ctl_word(ctl, 0));
    return control_by_id(ctl, 1, (Question){.member = "SetPriority", append_priority, &priority});
}

static const TrancheParam control_flags[] = {
    {"all", TRANCHE_BOOLEAN, .description = "All of yours that the verb suits; for root, everyone's"},
    {0},
};

static const TrancheParam restart_flags[] = {
    {"all", TRANCHE_BOOLEAN, .description = "All of yours that have failed; for root, everyone's"},
    {"fresh", TRANCHE_BOOLEAN, .description = "Also redo the steps that have finished"},
    {0},
};

#define CONTROL(name, summary, action)                                                                       \
    { name, "ID... | FILTER", summary, action, 0, ANY_NUMBER, control_flags, filter_options }

const Verb control_verbs[] = {
    CONTROL("abort", "End batches, with all their processes", verb_abort),
    {"restart", "ID... [KEY=VALUE...] | FILTER", "Queue batches that have ended again", verb_restart, 0,
     ANY_NUMBER, restart_flags, filter_options},
    CONTROL("hold", "Keep waiting batches from starting", verb_hold),
    CONTROL("release", "Let held batches start", verb_release),
    CONTROL("remove", "Forget batches that are not running", verb_remove),
    {"priority", "N ID...", "Change the priority of waiting batches", verb_priority, 2, ANY_NUMBER},
    {0},
};

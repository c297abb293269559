/* The verbs about triggers. */
#include "common/options.h"
#include "common/times.h"
#include "ctl/print.h"
#include "ctl/request.h"
#include "ctl/table.h"

/* How long "add" and "enable" wait to see a trigger start. */
#define START_PATIENCE (5 * SECOND)
#define HISTORY_SHOWN 15

#define ASK_TRIGGER(id, ...) (&(Question){object_path(TRIGGER_PATH, id).text, TRIGGER_INTERFACE, __VA_ARGS__})

static void append_name(sd_bus_message *message, const void *name) {
    bus_append_display(message, name, KIB);
}

static int call_for_id(Ctl *ctl, const Question *question, int64_t *id) {
    g_autoptr(json_t) number = NULL;
    int r = json_call(ctl, question, &number);
    *id = json_integer_value(number);
    return r;
}

static int trigger_find(Ctl *ctl, const char *name, int64_t *id) {
    return call_for_id(ctl, ASK_QUEUE("FindTrigger", append_name, name, .repeatable = true), id);
}

/* So that a file dropped right afterwards is seen to arrive, and a wrong folder is told at once. */
static int describe_when_started(Ctl *ctl, int64_t id, json_t **trigger) {
    for (Usec until = g_get_monotonic_time() + START_PATIENCE;; g_usleep(2 * MSEC)) {
        if (json_call(ctl, ASK_TRIGGER(id, "Describe", .repeatable = true, .no_password = true), trigger) < 0)
            return -EINVAL;
        if (!streq(json_text(*trigger, "state"), "starting") || g_get_monotonic_time() > until)
            return 0;
        json_decref(*trigger);
        *trigger = NULL;
    }
}

static void print_next(json_t *trigger) {
    size_t index;
    json_t *slot;
    json_array_foreach(json_object_get(trigger, "next"), index, slot)
        print_field(index ? "" : "Next", "%s (in %s)", json_text(slot, "local"),
                    span_phrase(MAX(json_int(slot, "fires_at") - g_get_real_time(), 0)).text);
}

typedef struct {
    const Ctl *ctl;
    const char *job;
    const Arguments *settings, *params;
} Addition;

static void append_addition(sd_bus_message *message, const void *data) {
    const Addition *addition = data;
    append_name(message, ctl_word(addition->ctl, 0));
    append_name(message, ctl_word(addition->ctl, 1));
    bus_append_arguments(message, addition->settings);
    bus_append(message, "s", addition->job);
    bus_append_arguments(message, addition->params);
    bus_append_arguments(message, addition->ctl->passed);
}

static int verb_add(Ctl *ctl) {
    g_autoptr(Arguments) settings = arguments_new(), params = arguments_new();
    Addition addition = {ctl, "", settings, params};
    RECORD_FOREACH(setting, record_of(ctl->flags), "option")
        if (arguments_add_assignment(settings, setting, &ctl->fault) < 0)
            return fault_at(&ctl->fault, "-o");
    int64_t id;
    g_autoptr(json_t) trigger = NULL;
    if (((ctl_word(ctl, 2) || ctl->command) && request_read(ctl, 2, &addition.job, params) < 0) ||
        request_add_surroundings(ctl, &addition.job) < 0 ||
        call_for_id(ctl, ASK_QUEUE("AddTrigger", append_addition, &addition), &id) < 0 ||
        describe_when_started(ctl, id, &trigger) < 0)
        return -EINVAL;
    if (ctl->json) {
        json_print(trigger);
        return 0;
    }
    print_title(json_text(trigger, "state"), "Trigger %s - %s", json_text(trigger, "name"),
                json_text(trigger, "type"));
    print_state("State", json_text(trigger, "state"), json_text(trigger, "reason"));
    print_next(trigger);
    return 0;
}

static int verb_list(Ctl *ctl) {
    static const char *const keys[] = {"id",    "name",          "owner",        "type",   "job",
                                       "state", "last_fired_at", "next_fire_at", "reason", NULL};
    g_autoptr(json_t) triggers = NULL;
    int r = list_named(ctl, "ListTriggers", keys, &triggers);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE("NAME", "OWNER", "TYPE", "JOB", "STATE", "LAST", "NEXT", "~REASON");
    size_t index;
    json_t *trigger;
    json_array_foreach(triggers, index, trigger) {
        for (const char *const *key = keys + 1; !streq(*key, "state"); key++)
            table_cell(table, "%s", json_text(trigger, *key));
        table_state(table, json_text(trigger, "state"));
        for (const char *const *key = (const char *[]){"last_fired_at", "next_fire_at", NULL}; *key; key++)
            table_cell(table, "%s",
                       json_int(trigger, *key) ? time_phrase(json_int(trigger, *key)).text : "-");
        table_cell(table, "%s", json_text(trigger, "reason"));
    }
    if (json_array_size(triggers) == 0)
        fputs("No triggers.\n", stderr);
    table_print(table);
    return 0;
}

static void trigger_print(json_t *trigger) {
    print_title(json_text(trigger, "state"), "Trigger %s - %s", json_text(trigger, "name"),
                json_text(trigger, "type"));
    print_state("State", json_text(trigger, "state"), json_text(trigger, "reason"));
    print_field("Owner", "%s", json_text(trigger, "owner"));
    print_pairs("Settings", json_object_get(trigger, "settings"));
    if (*json_text(trigger, "job") && !json_object_get(trigger, "argv"))
        print_field("Job", "%s", json_text(trigger, "job"));
    print_request(trigger);
    print_next(trigger);

    json_t *history = json_object_get(trigger, "history");
    size_t count = json_array_size(history), first = count - MIN(count, HISTORY_SHOWN);
    for (size_t i = first; i < count; i++) {
        const json_t *entry = json_array_get(history, i);
        const char *status = json_text(entry, "status");
        g_autofree char *batch = g_strdup_printf("batch %" PRId64 " (%s) ", json_int(entry, "batch"),
                                                 *status ? status : "removed");
        print_field(i > first ? "" : "History", "%s %s%s", time_phrase(json_int(entry, "done_at")).text,
                    json_int(entry, "batch") ? batch : "", json_text(entry, "text"));
    }
}

static void append_bytes(sd_bus_message *message, const void *text) {
    bus_must(sd_bus_message_append_array(message, 'y', text, strlen(text)));
}

static int verb_show(Ctl *ctl) {
    int64_t id;
    g_autoptr(json_t) trigger = NULL, explanation = NULL;
    const char *file = ctl_word(ctl, 1);
    /* A name that is not a file here is one in the trigger's folder. */
    g_autofree char *subject =
        file && access(file, F_OK) == 0 ? g_canonicalize_filename(file, NULL) : g_strdup(file);
    if (trigger_find(ctl, ctl_word(ctl, 0), &id) < 0 ||
        (file && json_call(ctl, ASK_TRIGGER(id, "Explain", append_bytes, subject, .repeatable = true),
                           &explanation) < 0) ||
        json_call(ctl, ASK_TRIGGER(id, "Describe", .repeatable = true), &trigger) < 0)
        return -EINVAL;
    if (explanation)
        json_object_set(trigger, "explanation", explanation);
    if (ctl->json)
        json_print(trigger);
    else if (explanation)
        print_field("File", "%s: %s", file, json_string_value(explanation));
    else
        trigger_print(trigger);
    return 0;
}

static int for_each_named(Ctl *ctl, const char *member) {
    int status = EXIT_SUCCESS;
    POINTERS_FOREACH(const char, name, ctl->words) {
        int64_t id;
        g_autoptr(json_t) trigger = NULL;
        if (trigger_find(ctl, name, &id) < 0 ||
            client_call(ctl, ASK_TRIGGER(id, .member = member), NULL) < 0) {
            ctl_complain(ctl);
            status = EXIT_CALL_FAILED;
        } else if (streq(member, "Enable"))
            describe_when_started(ctl, id, &trigger);
    }
    return status;
}

static int verb_enable(Ctl *ctl) {
    return for_each_named(ctl, "Enable");
}

static int verb_disable(Ctl *ctl) {
    return for_each_named(ctl, "Disable");
}

static int verb_remove(Ctl *ctl) {
    return for_each_named(ctl, "Remove");
}

static int verb_fire(Ctl *ctl) {
    for (unsigned i = 1; ctl_word(ctl, i); i++) {
        const char *file = field_value(ctl_word(ctl, i), "FILE");
        g_autofree char *absolute = file ? g_canonicalize_filename(file, NULL) : NULL;
        if (file)
            arguments_add(ctl->passed, "FILE", absolute, GIVEN_TEXT);
        else if (arguments_add_assignment(ctl->passed, ctl_word(ctl, i), &ctl->fault) < 0)
            return -EINVAL;
    }
    int64_t id, batch;
    if (trigger_find(ctl, ctl_word(ctl, 0), &id) < 0 ||
        call_for_id(ctl, ASK_TRIGGER(id, "FireWith", append_arguments, ctl->passed), &batch) < 0)
        return -EINVAL;
    printf("%" PRId64 "\n", batch);
    return 0;
}

static void append_range(sd_bus_message *message, const void *range) {
    bus_append(message, "tt", ((const Usec *)range)[0], ((const Usec *)range)[1]);
}

static int verb_backfill(Ctl *ctl) {
    Usec range[2];
    for (unsigned i = 0; i < 2; i++) {
        const char *word = ctl_word(ctl, i + 1);
        g_autoptr(GString) checked = g_string_new(NULL);
        /* A date as the end means all of that day. */
        g_autofree char *text =
            g_strconcat(word, i && streq(date_parse(word, &(GDate){0}), "") ? " 23:59:59" : "", NULL);
        if (value_check(&(TrancheParam){.type = TRANCHE_TIMESTAMP}, text, NULL, checked, &ctl->fault) < 0)
            return -EINVAL;
        range[i] = MAX(value_integer(TRANCHE_TIMESTAMP, checked->str), 0);
    }
    int64_t id;
    g_autoptr(json_t) batches = NULL;
    if (trigger_find(ctl, ctl_word(ctl, 0), &id) < 0 ||
        json_call(ctl, ASK_TRIGGER(id, "Backfill", append_range, range), &batches) < 0)
        return -EINVAL;
    if (ctl->json)
        json_print(batches);
    for (size_t i = 0; !ctl->json && i < json_array_size(batches); i++)
        printf("%lld\n", json_integer_value(json_array_get(batches, i)));
    return 0;
}

static int verb_types(Ctl *ctl) {
    g_autoptr(json_t) types = NULL;
    int r =
        list_named(ctl, "ListTriggerTypes",
                   (const char *[]){"name", "version", "description", "passes", "settings", NULL}, &types);
    if (r < 0 || ctl->json)
        return r;
    size_t index;
    json_t *type;
    json_array_foreach(types, index, type) {
        g_autofree char *passes = json_join(json_object_get(type, "passes"), ", ");
        fputs(index ? "\n" : "", stdout);
        print_title("active", "%s - %s%s%s", json_text(type, "name"), json_text(type, "description"),
                    *passes ? "; passes " : "", passes);
        print_declared("SETTING", json_object_get(type, "settings"));
    }
    return 0;
}

static const TrancheParam add_flags[] = {
    {"option", TRANCHE_BYTES, TRANCHE_LIST, .description = "A SETTING=VALUE of the trigger"},
    PARAMS_FLAG,
    {0},
};

const Verb trigger_verbs[] = {
    {"trigger add", "NAME TYPE [-o SETTING=VALUE]... [OPTIONS] JOB [KEY=VALUE...] | -- COMMAND [ARG...]",
     "Add a trigger", verb_add, 2, ANY_NUMBER, add_flags, submit_options, .takes_command = true},
    {"trigger list", "", "List the triggers", verb_list},
    {"trigger show", "NAME [FILE]", "Show a trigger, or why a file has not fired", verb_show, 1, 2},
    {"trigger enable", "NAME...", "Let triggers fire", verb_enable, 1, ANY_NUMBER},
    {"trigger disable", "NAME...", "Keep triggers from firing", verb_disable, 1, ANY_NUMBER},
    {"trigger fire", "NAME [KEY=VALUE...]", "Fire a trigger now", verb_fire, 1, ANY_NUMBER},
    {"trigger backfill", "NAME FROM TO", "Queue a schedule's past slots", verb_backfill, 3, 3},
    {"trigger remove", "NAME...", "Remove triggers; their batches stay", verb_remove, 1, ANY_NUMBER},
    {"trigger types", "", "List the types of trigger with their settings", verb_types},
    {0},
};

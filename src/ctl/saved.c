/* The verbs about the queue's repository of jobs. */
#include "common/paths.h"
#include "common/text.h"
#include "common/times.h"
#include "ctl/local.h"
#include "ctl/print.h"
#include "ctl/table.h"

typedef struct {
    const char *name, *text, *comment;
    uint32_t version;
} Saved;

static void append_name(sd_bus_message *message, const void *saved) {
    bus_append_display(message, ((const Saved *)saved)->name, KIB);
}

static void append_saving(sd_bus_message *message, const void *data) {
    const Saved *saved = data;
    append_name(message, saved);
    bus_append(message, "ss", saved->text, saved->comment ?: "");
}

static void append_version(sd_bus_message *message, const void *saved) {
    append_name(message, saved);
    bus_append(message, "u", ((const Saved *)saved)->version);
}

static int verb_save(Ctl *ctl) {
    g_autoptr(GString) question = NULL, answer = NULL;
    g_autoptr(sd_bus_message) reply = NULL;
    const char *path = ctl_word(ctl, 0);
    if (!is_job_file(path))
        return fault_invalid(&ctl->fault, "%.200s is not a job file: its name must end in .yaml", path);
    if (local_question(ctl, "check", path, &question) < 0)
        return -EINVAL;
    /* The queue checks it too, but tells only the first problem. */
    record_put(question, "personal", ctl->user ? "true" : NULL);
    if (local_ask(ctl, question, &answer, NULL) < 0)
        return -EINVAL;
    g_autofree char *text = record_join(record_of(question), "definition"), *base = g_path_get_basename(path);
    *strrchr(base, '.') = '\0';
    Saved saved = {ctl_word(ctl, 1) ?: base, text, ctl_value(ctl, "comment")};
    if (!text_is_valid(text))
        return fault_invalid(&ctl->fault, "%.200s is not UTF-8", path);
    if (client_call(ctl, ASK_QUEUE("SaveJob", append_saving, &saved, .repeatable = true), &reply) < 0)
        return -EINVAL;
    sd_bus_message_read(reply, "u", &saved.version);
    printf("%u\n", saved.version);
    return 0;
}

static int verb_export(Ctl *ctl) {
    g_autoptr(sd_bus_message) reply = NULL;
    guint64 version = 0;
    const char *text = "";
    if (ctl_word(ctl, 1) && !g_ascii_string_to_unsigned(ctl_word(ctl, 1), 10, 1, UINT32_MAX, &version, NULL))
        return fault_invalid(&ctl->fault, "\"%.80s\" is not a version", ctl_word(ctl, 1));
    Saved saved = {ctl_word(ctl, 0), .version = (uint32_t)version};
    if (client_call(ctl, ASK_QUEUE("ExportJob", append_version, &saved, .repeatable = true), &reply) < 0)
        return -EINVAL;
    sd_bus_message_read(reply, "s", &text);
    fputs(text, stdout);
    return 0;
}

static int versions_print(Ctl *ctl, const Question *question) {
    g_autoptr(json_t) versions = NULL;
    int r = list_asked(ctl, question, (const char *[]){"name", "version", "saved_at", "comment", NULL},
                       &versions);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE("JOB", ">VERSION", "SAVED", "~COMMENT");
    size_t index;
    json_t *version;
    json_array_foreach(versions, index, version) {
        table_cell(table, "%s", json_text(version, "name"));
        table_cell(table, "%" PRId64, json_int(version, "version"));
        table_cell(table, "%s", time_phrase(json_int(version, "saved_at")).text);
        table_cell(table, "%s", json_text(version, "comment"));
    }
    table_print(table);
    return 0;
}

static int verb_list(Ctl *ctl) {
    return versions_print(ctl, ASK_QUEUE("ListSavedJobs", .repeatable = true));
}

static int verb_history(Ctl *ctl) {
    return versions_print(
        ctl, ASK_QUEUE("ListJobVersions", append_name, &(Saved){ctl_word(ctl, 0)}, .repeatable = true));
}

static int verb_remove(Ctl *ctl) {
    return client_call(ctl, ASK_QUEUE("RemoveJob", append_name, &(Saved){ctl_word(ctl, 0)}), NULL);
}

static const TrancheParam save_flags[] = {
    {"comment", TRANCHE_STRING, .description = "What has changed"},
    {0},
};

const Verb saved_verbs[] = {
    {"job save", "FILE.yaml [NAME]", "Keep a job in the queue, to submit by name", verb_save, 1, 2,
     save_flags},
    {"job list", "", "List your saved jobs", verb_list},
    {"job export", "NAME [VERSION]", "Print a saved job", verb_export, 1, 2},
    {"job history", "NAME", "List the versions of a saved job", verb_history, 1, 1},
    {"job remove", "NAME", "Remove a saved job with all its versions", verb_remove, 1, 1},
    {0},
};

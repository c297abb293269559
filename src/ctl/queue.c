/* The verbs about a queue as a whole. */
#include "common/status.h"
#include "ctl/json.h"
#include "ctl/table.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

static const char *state_of(const json_t *queue) {
    return json_is_true(json_object_get(queue, "paused")) ? "paused" : "active";
}

static int verb_status(Ctl *ctl) {
    g_autoptr(json_t) queue = NULL;
    if (json_call(ctl, ASK_QUEUE("Describe", .repeatable = true), &queue) < 0)
        return -EINVAL;
    if (ctl->json) {
        json_print(queue);
        return 0;
    }
    print_title(state_of(queue), "Queue %s", ctl->queue);
    print_state("State", state_of(queue),
                streq(json_text(queue, "obstacle"), "the queue is paused") ? ""
                                                                           : json_text(queue, "obstacle"));
    print_field("Slots", "%" PRId64 " of %" PRId64 " in use", json_int(queue, "slots_used"),
                json_int(queue, "slots"));
    const char *label = "Batches", *key;
    json_t *value;
    json_object_foreach(json_object_get(queue, "counts"), key, value) {
        if (json_integer_value(value) > 0 || streq(key, "waiting")) {
            print_field(label, "%lld %s", json_integer_value(value), key);
            label = "";
        }
    }
    label = "Settings";
    json_object_foreach(json_object_get(queue, "settings"), key, value) {
        print_field(label, "%s=%s", key, json_string_value(value));
        label = "";
    }
    print_field("Daemon", "tranched %s, %s launcher", json_text(queue, "version"),
                json_text(queue, "launcher"));
    return 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int verb_queues(Ctl *ctl) {
    g_auto(GStrv) names = NULL;
    if (client_connect(ctl) < 0)
        return -EINVAL;
    int r = sd_bus_list_names(ctl->bus, &names, NULL);
    if (r < 0)
        return fault_failed(&ctl->fault, "cannot list the names on the bus: %s", g_strerror(-r));
    qsort(names, g_strv_length(names), sizeof *names, compare_names);

    g_autoptr(json_t) queues = json_array();
    g_autoptr(Table) table = TABLE("QUEUE", "STATE", ">SLOTS", ">RUNNING", ">WAITING", ">HELD", ">FAILED");
    for (char **name = names; *name; name++) {
        g_autoptr(sd_bus_message) reply = NULL;
        if (!g_str_has_prefix(*name, BUS_NAME ".") ||
            sd_bus_call_method(ctl->bus, *name, QUEUE_PATH, QUEUE_INTERFACE, "Describe", NULL, &reply, "") <
                0)
            continue;
        json_t *queue = json_from_message(reply), *counts = json_object_get(queue, "counts");
        json_array_append_new(queues, queue);
        table_cell(table, "%s", json_text(queue, "name"));
        table_state(table, state_of(queue));
        table_cell(table, "%" PRId64, json_int(queue, "slots"));
        for (const char *const *set = (const char *[]){"running", "waiting", "held", "failed", NULL}; *set;
             set++) {
            int64_t count = 0;
            for (Status status = 0; status < STATUS_COUNT; status++)
                count += status_set_from_name(*set) & STATUS_BIT(status)
                             ? json_int(counts, status_name(status))
                             : 0;
            table_cell(table, "%" PRId64, count);
        }
    }
    if (ctl->json)
        json_print(queues);
    else if (json_array_size(queues) == 0)
        fputs("No queue is running.\n", stderr);
    else
        table_print(table);
    return 0;
}

static int verb_pause(Ctl *ctl) {
    return client_call(ctl, ASK_QUEUE("Pause", .repeatable = true), NULL);
}

static int verb_resume(Ctl *ctl) {
    return client_call(ctl, ASK_QUEUE("Resume", .repeatable = true), NULL);
}

static int verb_drain(Ctl *ctl) {
    return client_call(ctl, ASK_QUEUE("Drain", .repeatable = true), NULL);
}

static int verb_reload(Ctl *ctl) {
    g_autoptr(json_t) problems = NULL;
    int r = json_call(ctl, ASK_QUEUE("Reload", .repeatable = true), &problems);
    for (size_t i = 0; i < json_array_size(problems); i++)
        fprintf(stderr, "%s\n", json_string_value(json_array_get(problems, i)));
    return r;
}

static int verb_set(Ctl *ctl) {
    POINTERS_FOREACH(const char, word, ctl->words)
        if (arguments_add_assignment(ctl->passed, word, &ctl->fault) < 0)
            return -EINVAL;
    return client_call(ctl, ASK_QUEUE("Set", append_arguments, ctl->passed, .repeatable = true), NULL);
}

static int copy_and_sync(int from, int to) {
    ssize_t n;
    while ((n = sendfile(to, from, NULL, 64 * MIB)) > 0)
        ;
    return n < 0 ? -1 : fsync(to);
}

static int verb_backup(Ctl *ctl) {
    const char *path = ctl_word(ctl, 0);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fault_invalid(&ctl->fault, "%s exists and is not a regular file", path);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    if (access(log, F_OK) == 0)
        return fault_invalid(&ctl->fault, "%s is a database in use, as %s shows", path, log);

    g_autoptr(sd_bus_message) reply = NULL;
    int copy;
    if (client_call(ctl, ASK_QUEUE("Backup", .repeatable = true), &reply) < 0)
        return -EINVAL;
    /* An earlier backup stays whole until this one is. */
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL), *parent = g_path_get_dirname(path);
    CLEANUP(fd_close)
    int file = mkostemp(temporary, O_CLOEXEC), folder = file < 0 ? -1 : open(parent, O_RDONLY | O_CLOEXEC);
    if (folder >= 0 && sd_bus_message_read_basic(reply, 'h', &copy) > 0 && copy_and_sync(copy, file) == 0 &&
        rename(temporary, path) == 0 && fsync(folder) == 0)
        return 0;
    int r = fault_failed(&ctl->fault, "cannot write %s: %m", path);
    if (file >= 0)
        unlink(temporary);
    return r;
}

const Verb queue_verbs[] = {
    {"status", "", "Show the queue's state, counts and settings", verb_status},
    {"queues", "", "List the running queues", verb_queues},
    {"pause", "", "Start no more batches", verb_pause},
    {"resume", "", "Start batches again", verb_resume},
    {"drain", "", "Pause, and wait until the running batches have ended", verb_drain},
    {"set", "SETTING=VALUE...", "Change settings of the queue, such as slots=4", verb_set, 1, ANY_NUMBER},
    {"reload", "", "Read the settings, the job files and the plugins again", verb_reload},
    {"backup", "FILE", "Write a consistent copy of the queue's store", verb_backup, 1, 1},
    {0},
};

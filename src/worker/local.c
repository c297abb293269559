#include "worker/local.h"

#include "common/builtin.h"
#include "common/paths.h"
#include "common/protocol.h"
#include "worker/attempt.h"

static void keep_result(Record message, void *result) {
    if (message_is(message, SAY_RESULT))
        record_append(result, message);
}

static void offer(GHashTable *seen, const Descriptor *descriptor, GString *out) {
    if (g_hash_table_add(seen, g_strdup_printf("%d %s", descriptor->kind, descriptor->name)))
        descriptor_write(out, descriptor, sizeof(TrancheParam));
}

static void offer_plugin(GHashTable *seen, const char *path, int signal_fd, GString *out) {
    g_autoptr(GString) question = message_new(SAY_START), answer = g_string_new(NULL);
    order_put_describe(question);
    record_put(question, "plugin", path);
    g_autoptr(Attempt) attempt = attempt_start(record_of(question), keep_result, answer);
    while (!attempt_is_over(attempt))
        if (attempt_wait(attempt, signal_fd, NULL, 0))
            exit(EXIT_FAILURE);

    g_autoptr(GArray) offers = NULL;
    Fault fault;
    if (descriptors_read(record_of(answer), path, &offers, &fault) < 0) {
        fprintf(stderr, "Skipping %s: %s\n", path, record_get(record_of(answer), "reason") ?: fault.text);
        return;
    }
    ARRAY_FOREACH(Descriptor, descriptor, offers)
        offer(seen, descriptor, out);
}

void local_offers(bool personal, int signal_fd, GString *out) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) for_plugins = plugin_folders(personal), for_jobs = job_folders(personal);
    g_autoptr(GPtrArray) plugins = folders_list(for_plugins), jobs = folders_list(for_jobs);
    offer(seen, &schedule_type, out);
    offer(seen, &chaining_type, out);
    POINTERS_FOREACH(const char, path, plugins)
        if (g_str_has_suffix(path, PLUGIN_SUFFIX))
            offer_plugin(seen, path, signal_fd, out);
    POINTERS_FOREACH(const char, path, jobs) {
        g_autofree char *name = job_name_of_file(path);
        if (name)
            offer(seen, &(Descriptor){KIND_JOB, name, .flags = JOB_HAS_STEPS}, out);
    }
}

int local_put_job_file(const char *name, bool personal, GString *out, Fault *fault) {
    g_auto(GStrv) folders = job_folders(personal);
    g_autoptr(GPtrArray) paths = folders_list(folders);
    POINTERS_FOREACH(const char, path, paths) {
        g_autofree char *own = job_name_of_file(path);
        if (!streq(own, name))
            continue;
        record_put(out, "installed", "true");
        return definition_read(path, out, fault);
    }
    return fault_set(fault, FAULT_NO_SUCH_JOB, "there is no job \"%.80s\"", name);
}

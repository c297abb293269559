#include "worker/local.h"

#include "common/builtin.h"
#include "common/paths.h"
#include "common/protocol.h"
#include "common/spool.h"
#include "worker/attempt.h"

#include <fcntl.h>
#include <sys/stat.h>

static void keep_result(Record message, void *result) {
    if (message_is(message, SAY_RESULT))
        record_append(result, message);
}

static void offer(GHashTable *seen, const Descriptor *descriptor, GString *out) {
    if (g_hash_table_add(seen, g_strdup_printf("%d %s", descriptor->kind, descriptor->name)))
        descriptor_write(out, descriptor, sizeof(TrancheParam));
}

static void plugin_describe(const char *path, int signal_fd, GString *answer) {
    g_autoptr(GString) question = message_new(SAY_START);
    order_put_describe(question);
    record_put(question, "plugin", path);
    g_autoptr(Attempt) attempt = attempt_start(record_of(question), keep_result, answer);
    while (!attempt_is_over(attempt))
        if (attempt_wait(attempt, signal_fd, NULL, 0))
            exit(EXIT_FAILURE);
}

/* It changes with the plugin's file, and with this program's. */
static char *plugin_stamp(const char *path) {
    GString *stamp = g_string_new(NULL);
    for (const char *const *file = (const char *[]){path, "/proc/self/exe", NULL}; *file; file++) {
        struct stat status = {0};
        stat(*file, &status);
        g_string_append_printf(stamp, "%ju %jd %jd.%ld ", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                               (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    return g_string_free(g_string_append(stamp, path), false);
}

/* Describing the plugins would take as long as all the rest of a small job, so the answers are cached. */
static void offer_plugin(GHashTable *seen, const char *path, int signal_fd, Record cached, GString *cache,
                         GString *out) {
    g_autoptr(GString) answer = g_string_new(NULL);
    g_autofree char *stamp = plugin_stamp(path);
    RECORD_FOREACH(known, cached, "stamp")
        for (const char *field = streq(known, stamp) ? known : NULL;
             field && (field = record_next_field(cached, field)) && !field_value(field, "stamp");)
            record_put_field(answer, field);
    if (answer->len == 0)
        plugin_describe(path, signal_fd, answer);

    g_autoptr(GArray) offers = NULL;
    Fault fault;
    if (descriptors_read(record_of(answer), path, &offers, &fault) < 0) {
        fprintf(stderr, "Skipping %s: %s\n", path, record_get(record_of(answer), "reason") ?: fault.text);
        return;
    }
    record_put(cache, "stamp", stamp);
    record_append(cache, record_of(answer));
    ARRAY_FOREACH(Descriptor, descriptor, offers)
        if (descriptor->kind < KIND_SERVICE)
            offer(seen, descriptor, out);
}

static void offer_plugins(GHashTable *seen, const GPtrArray *paths, bool personal, int signal_fd,
                          GString *out) {
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "tranche", NULL),
                    *path = g_build_filename(folder, personal ? "own-plugins" : "plugins", NULL),
                    *home = g_path_get_dirname(g_get_user_cache_dir());
    /* Under sudo, the home may be another user's. */
    struct stat status;
    bool own = (stat(g_get_user_cache_dir(), &status) == 0 || stat(home, &status) == 0) &&
               status.st_uid == geteuid();
    CLEANUP(fd_close) int fd = own ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    g_autoptr(GString) cached = spool_read(fd), cache = g_string_new(NULL);
    POINTERS_FOREACH(const char, plugin, paths)
        if (g_str_has_suffix(plugin, PLUGIN_SUFFIX))
            offer_plugin(seen, plugin, signal_fd, record_of(cached), cache, out);
    if (!own || (cached && g_string_equal(cached, cache)) || g_mkdir_with_parents(folder, 0700) < 0)
        return;
    /* A torn write fails the spool's digest, and only costs the next run its time. */
    fd_close(&fd);
    if ((fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) >= 0)
        spool_write(fd, record_of(cache));
}

static GPtrArray *plugins_list(Record question, char **installed) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    RECORD_FOREACH(path, question, "own-plugin") {
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_extend_and_steal(paths, folders_list((char *[]){(char *)path, NULL}));
        else
            g_ptr_array_add(paths, g_strdup(path));
    }
    g_ptr_array_extend_and_steal(paths, folders_list(installed));
    return paths;
}

void local_offers(Record question, int signal_fd, GString *out) {
    bool personal = record_flag(question, "personal");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) for_plugins = plugin_folders(personal), for_jobs = job_folders(personal);
    g_autoptr(GPtrArray) plugins = plugins_list(question, for_plugins), jobs = folders_list(for_jobs);
    offer(seen, &schedule_type, out);
    offer(seen, &chaining_type, out);
    offer_plugins(seen, plugins, personal, signal_fd, out);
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

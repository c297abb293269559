#include "daemon/catalog.h"

#include "common/paths.h"
#include "config.h"
#include "daemon/accounts.h"
#include "daemon/call.h"
#include "daemon/events.h"
#include "daemon/triggers.h"
#include "queue/chaining.h"
#include "queue/schedule.h"

#include <sys/stat.h>
#include <syslog.h>

#define CATALOG_USER "tranche-catalog"
#define DESCRIBING_MAX 8
#define TRIES_MAX 3

struct Catalog {
    Daemon *daemon;
    GStrv folders;
    char *folders_stamp;
    GPtrArray *files;
};

static void stamp_append(GString *stamp, const char *path, struct stat *status) {
    if (stat(path, status) < 0)
        *status = (struct stat){0};
    g_string_append_printf(stamp, " %ju:%jd:%jd.%ld", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                           (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

/* It names the version too, since a newer one may understand more of the same file. */
static char *file_stamp(const char *path, struct stat *status) {
    GString *stamp = g_string_new(TRANCHE_VERSION);
    stamp_append(stamp, path, status);
    return g_string_free(stamp, false);
}

char *catalog_file_stamp(const char *path) {
    return file_stamp(path, &(struct stat){0});
}

static char *folders_stamp(const Catalog *catalog) {
    GString *stamp = g_string_new(NULL);
    for (char **folder = catalog->folders; *folder; folder++)
        stamp_append(stamp, *folder, &(struct stat){0});
    return g_string_free(stamp, false);
}

static bool file_is_pending(const PluginFile *file) {
    return !file->descriptors && !file->problem;
}

static void file_free(void *data) {
    PluginFile *file = data;
    if (file->worker)
        worker_give_back(file->worker, false);
    g_clear_pointer(&file->descriptors, g_array_unref);
    record_free(file->offers);
    g_free(file->problem);
    g_free(file->stamp);
    g_free(file->path);
    g_free(file);
}

static void file_refuse(PluginFile *file, const char *problem) {
    file->problem = g_strdup(problem);
    events_log(file->catalog->daemon, LOG_WARNING, EVENT_PLUGIN_SKIPPED, "Skipping the plugin %s: %s",
               file->path, problem);
}

static int file_take_offers(PluginFile *file, Record offers, Fault *fault) {
    record_free(file->offers);
    file->offers = record_copy(offers);
    return descriptors_read(record_of(file->offers), file->path, &file->descriptors, fault);
}

static void catalog_describe_pending(Catalog *catalog);

static void file_settled(PluginFile *file) {
    Catalog *catalog = file->catalog;
    file->worker = NULL;
    catalog_describe_pending(catalog);
    triggers_recheck(catalog->daemon->triggers);
    calls_wake(catalog->daemon->calls, PARK_CATALOG);
}

static void on_message(void *data, Record message) {
    PluginFile *file = data;
    Fault fault;
    if (message_is(message, SAY_HELLO)) {
        g_autoptr(GString) order = message_new(SAY_START);
        order_put_describe(order, file->path);
        worker_send(file->worker, record_of(order));
        worker_set_deadline(file->worker, 3 * DESCRIBE_TIMEOUT);
    }
    if (!message_is(message, SAY_RESULT))
        return;
    bool cut_off = streq(record_get(message, "status"), status_name(STATUS_INTERRUPTED));
    if (file_take_offers(file, message, &fault) == 0)
        store_run(file->catalog->daemon->queue->store, "REPLACE INTO plugins VALUES(?, ?, ?)",
                  TEXT(file->path), TEXT(file->stamp), BLOB(message));
    else if (!cut_off || file->tries >= TRIES_MAX)
        file_refuse(file, record_get(message, "reason") ?: fault.text);
    worker_give_back(file->worker, false);
    file_settled(file);
}

static void on_ended(void *data, Record last_word, const char *cause) {
    PluginFile *file = data;
    g_autofree char *problem = g_strdup_printf("the worker that was to load it ended: %s", cause);
    if (file->tries >= TRIES_MAX)
        file_refuse(file, problem);
    file_settled(file);
}

static int file_describe(PluginFile *file, Fault *fault) {
    static const WorkerClient client = {on_message, on_ended};
    Daemon *daemon = file->catalog->daemon;
    WorkerPlan plan = {.uid = getuid(), .confined = true};
    if (daemon->under_systemd && !daemon->user_mode && account_parse(CATALOG_USER, &plan.uid, fault) < 0)
        return fault_at(fault, "run systemd-sysusers, then reload");
    file->tries++;
    return workers_borrow(daemon->workers, &plan, &client, file, &file->worker, fault);
}

static void catalog_describe_pending(Catalog *catalog) {
    int busy = 0;
    POINTERS_FOREACH(PluginFile, file, catalog->files)
        busy += file->worker != NULL;
    POINTERS_FOREACH(PluginFile, file, catalog->files) {
        Fault fault;
        if (busy >= DESCRIBING_MAX || !file_is_pending(file) || file->worker || catalog->daemon->stopping)
            continue;
        if (file_describe(file, &fault) == 0) {
            busy++;
            continue;
        }
        file_refuse(file, fault.text);
        /* No fault of the file, so the next lookup tries again. */
        g_clear_pointer(&file->stamp, g_free);
    }
}

static const char *reason_to_skip(const Daemon *daemon, const char *path, const struct stat *status) {
    if (!g_str_has_suffix(path, PLUGIN_SUFFIX))
        return "its name does not end in " PLUGIN_SUFFIX;
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    /* Whoever can change it could run code as every user of the queue. */
    if (!daemon->user_mode && (status->st_uid != 0 || (status->st_mode & S_IWOTH) ||
                               ((status->st_mode & S_IWGRP) && status->st_gid != 0)))
        return "a user other than root can change it";
    return NULL;
}

static PluginFile *file_new(Catalog *catalog, const char *path, char *stamp, const struct stat *status) {
    PluginFile *file = g_new(PluginFile, 1);
    *file = (PluginFile){catalog, g_strdup(path), stamp};
    const char *reason = reason_to_skip(catalog->daemon, path, status);
    if ((file->skipped = reason)) {
        file_refuse(file, reason);
        return file;
    }
    g_auto(Rows) rows =
        store_query(catalog->daemon->queue->store, "SELECT offers FROM plugins WHERE path = ? AND stamp = ?",
                    TEXT(path), TEXT(stamp));
    if (rows_next(&rows))
        file_take_offers(file, rows_record(&rows, 0), &(Fault){0});
    return file;
}

static PluginFile *take_if_unchanged(GPtrArray *files, const char *path, const char *stamp) {
    for (unsigned i = 0; i < files->len; i++) {
        PluginFile *file = files->pdata[i];
        if (streq(file->path, path) && streq(file->stamp, stamp))
            return g_ptr_array_steal_index(files, i);
    }
    return NULL;
}

bool catalog_refresh(Catalog *catalog) {
    g_free(catalog->folders_stamp);
    catalog->folders_stamp = folders_stamp(catalog);
    g_autoptr(GPtrArray) paths = plugin_folders_list(catalog->folders);
    GPtrArray *files = g_ptr_array_new_with_free_func(file_free);
    POINTERS_FOREACH(const char, path, paths) {
        struct stat status;
        g_autofree char *stamp = file_stamp(path, &status);
        g_ptr_array_add(files, take_if_unchanged(catalog->files, path, stamp)
                                   ?: file_new(catalog, path, g_steal_pointer(&stamp), &status));
    }
    g_ptr_array_unref(catalog->files);
    catalog->files = files;
    catalog_describe_pending(catalog);

    POINTERS_FOREACH(PluginFile, file, catalog->files)
        if (file_is_pending(file))
            return false;
    return true;
}

void catalog_reload(Catalog *catalog) {
    POINTERS_FOREACH(PluginFile, file, catalog->files)
        if (file->problem)
            g_clear_pointer(&file->stamp, g_free);
    catalog_refresh(catalog);
}

static const Descriptor *const built_in[] = {&command_job, &schedule_type, &chaining_type};

const Descriptor *catalog_built_in(Kind kind, const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (built_in[i]->kind == kind && streq(built_in[i]->name, name))
            return built_in[i];
    return NULL;
}

static const Descriptor *find_with_file(const Catalog *catalog, Kind kind, const char *name,
                                        const PluginFile **holder) {
    *holder = NULL;
    if (catalog_built_in(kind, name))
        return catalog_built_in(kind, name);
    POINTERS_FOREACH(PluginFile, file, catalog->files) {
        if (!file->descriptors)
            continue;
        ARRAY_FOREACH(Descriptor, descriptor, file->descriptors) {
            if (descriptor->kind != kind || strcmp(descriptor->name, name) != 0)
                continue;
            *holder = file;
            return descriptor;
        }
    }
    return NULL;
}

const Descriptor *catalog_peek(const Catalog *catalog, Kind kind, const char *name) {
    return find_with_file(catalog, kind, name, &(const PluginFile *){NULL});
}

static bool is_current(const Catalog *catalog, const PluginFile *file) {
    g_autofree char *folders = folders_stamp(catalog), *own = catalog_file_stamp(file->path);
    return streq(folders, catalog->folders_stamp) && streq(own, file->stamp);
}

/* Only a file of the same name is waited for, or one plugin that hangs would hold up all the others. */
static bool may_be_overridden(const Catalog *catalog, const PluginFile *holder) {
    POINTERS_FOREACH(PluginFile, file, catalog->files) {
        if (file == holder)
            break;
        if (file_is_pending(file) && streq(strrchr(file->path, '/'), strrchr(holder->path, '/')))
            return true;
    }
    return false;
}

int catalog_find(Catalog *catalog, Kind kind, const char *name, const Descriptor **descriptor, Fault *fault) {
    const PluginFile *holder;
    const Descriptor *found = find_with_file(catalog, kind, name, &holder);
    bool settled = true;
    if (!found || (holder && !is_current(catalog, holder))) {
        settled = catalog_refresh(catalog);
        found = find_with_file(catalog, kind, name, &holder);
    }
    if (found ? holder && may_be_overridden(catalog, holder) : !settled)
        return 0;
    if (!found)
        return fault_set(
            fault, kind == KIND_JOB ? FAULT_NO_SUCH_JOB : FAULT_INVALID,
            "there is no %s \"%.80s\"; \"tranchectl plugins\" shows what is installed and what is broken",
            kind_name(kind), name);
    *descriptor = found;
    return 1;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const Descriptor *const *)a)->name, (*(const Descriptor *const *)b)->name);
}

GPtrArray *catalog_list(const Catalog *catalog, Kind kind) {
    GPtrArray *list = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (built_in[i]->kind == kind)
            g_ptr_array_add(list, (void *)built_in[i]);
    POINTERS_FOREACH(PluginFile, file, catalog->files) {
        if (!file->descriptors)
            continue;
        ARRAY_FOREACH(Descriptor, descriptor, file->descriptors)
            if (catalog_peek(catalog, kind, descriptor->name) == descriptor)
                g_ptr_array_add(list, descriptor);
    }
    g_ptr_array_sort(list, compare_names);
    return list;
}

const GPtrArray *catalog_files(const Catalog *catalog) {
    return catalog->files;
}

Catalog *catalog_new(Daemon *daemon) {
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->daemon = daemon;
    catalog->folders = plugin_folders(daemon->user_mode);
    catalog->files = g_ptr_array_new_with_free_func(file_free);
    return catalog;
}

void catalog_free(Catalog *catalog) {
    g_ptr_array_unref(catalog->files);
    g_strfreev(catalog->folders);
    g_free(catalog->folders_stamp);
    g_free(catalog);
}

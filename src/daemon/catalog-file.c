#include "daemon/catalog-file.h"

#include "common/paths.h"
#include "config.h"
#include "daemon/accounts.h"
#include "daemon/catalog.h"
#include "daemon/events.h"

#include <sys/stat.h>
#include <syslog.h>

#define CATALOG_USER "tranche-catalog"
#define TRIES_MAX 3

/* It names the version too, since a newer one may understand more of the same file. */
char *catalog_file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return g_strdup("none");
    return g_strdup_printf(TRANCHE_VERSION " %ju:%jd:%jd.%ld", (uintmax_t)status.st_ino,
                           (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void catalog_file_free(void *data) {
    CatalogFile *file = data;
    if (file->worker)
        worker_give_back(file->worker, false);
    g_clear_pointer(&file->descriptors, g_array_unref);
    record_free(file->offers);
    record_free(file->pinned);
    record_free(file->text);
    g_free(file->problem);
    g_free(file->stamp);
    g_free(file->path);
    g_free(file->job);
    g_free(file);
}

static void file_refuse(CatalogFile *file, const char *problem) {
    file->problem =
        g_strconcat(problem, file->descriptors ? "; its last good version stays in force" : "", NULL);
    file->pending = false;
    events_log(file->daemon, LOG_WARNING, EVENT_PLUGIN_SKIPPED, "Skipping %s: %s", file->path, file->problem);
}

/* A job file gives one job. Its batches keep its definition and what it declares. */
static int job_complete(CatalogFile *file, Record offers, Descriptor *job, GString *pinned, Fault *fault) {
    if (job->kind != KIND_JOB || !streq(job->name, file->job) ||
        (job->user && account_parse(job->user, &job->uid, fault) < 0))
        return fault_invalid(fault, job->user ? "there is no user \"%.80s\"" : "it was described wrongly",
                             job->user);
    if (job->user && job->uid != getuid() && (file->daemon->user_mode || !file->daemon->under_systemd))
        return fault_invalid(fault, "it runs as %.80s, and this queue cannot change the user", job->user);
    record_put(pinned, "installed", "true");
    record_put(pinned, "source", file->path);
    RECORD_FOREACH(part, offers, "definition")
        record_put(pinned, "definition", part);
    g_autoptr(GString) declared = g_string_new(NULL);
    descriptor_write(declared, job, sizeof(TrancheParam));
    record_nest(pinned, "declared", record_of(declared));
    job->pinned = record_of(pinned);
    return 0;
}

static int file_take_offers(CatalogFile *file, Record said, Fault *fault) {
    g_autoptr(GString) offers = record_copy(said), pinned = g_string_new(NULL);
    g_autoptr(GArray) descriptors = NULL;
    if (descriptors_read(record_of(offers), file->path, &descriptors, fault) < 0)
        return -EINVAL;
    g_array_set_size(descriptors, file->job ? 1 : descriptors->len);
    ARRAY_FOREACH(Descriptor, descriptor, descriptors) {
        descriptor->plugin = file->job ? NULL : descriptor->plugin;
        descriptor->user = file->job ? descriptor->user : NULL;
    }
    if (file->job &&
        job_complete(file, record_of(offers), &g_array_index(descriptors, Descriptor, 0), pinned, fault) < 0)
        return -EINVAL;
    g_clear_pointer(&file->descriptors, g_array_unref);
    record_free(file->offers);
    record_free(file->pinned);
    file->offers = g_steal_pointer(&offers);
    file->pinned = g_steal_pointer(&pinned);
    file->descriptors = g_steal_pointer(&descriptors);
    return 0;
}

static void send_order(CatalogFile *file) {
    g_autoptr(GString) order = message_new(SAY_START);
    order_put_describe(order);
    record_put(order, file->job ? "job" : "plugin", file->job ?: file->path);
    record_put(order, "installed", "true");
    record_append(order, record_of(file->text));
    if (file->job)
        catalog_put_offers(file->daemon->catalog, order);
    worker_send(file->worker, record_of(order));
    worker_set_deadline(file->worker, 3 * DESCRIBE_TIMEOUT);
}

static void on_message(void *data, Record message) {
    CatalogFile *file = data;
    if (message_is(message, SAY_HELLO))
        send_order(file);
    if (!message_is(message, SAY_RESULT))
        return;
    /* The definition that counts is the one that the daemon read. */
    g_autoptr(GString) said = record_copy(record_of(file->text));
    for (const char *field = NULL; (field = record_next_field(message, field));)
        if (!field_value(field, "definition"))
            record_put_field(said, field);
    Fault fault;
    if (file_take_offers(file, record_of(said), &fault) == 0) {
        store_run(file->daemon->queue->store, "REPLACE INTO plugins VALUES(?, ?, ?)", TEXT(file->path),
                  TEXT(file->stamp), BLOB(record_of(said)));
        file->pending = false;
    } else if (!streq(record_get(message, "status"), status_name(STATUS_INTERRUPTED)) ||
               file->tries >= TRIES_MAX)
        file_refuse(file, record_get(message, "reason") ?: fault.text);
    worker_give_back(g_steal_pointer(&file->worker), false);
    catalog_file_settled(file->daemon->catalog);
}

static void on_ended(void *data, Record last_word, const char *cause) {
    CatalogFile *file = data;
    g_autofree char *problem = g_strdup_printf("the worker that was to load it ended: %s", cause);
    file->worker = NULL;
    if (file->tries >= TRIES_MAX)
        file_refuse(file, problem);
    catalog_file_settled(file->daemon->catalog);
}

int describer_borrow(Daemon *daemon, const WorkerClient *client, void *data, Worker **worker, Fault *fault) {
    WorkerPlan plan = {.uid = getuid(), .confined = true};
    if (daemon->under_systemd && !daemon->user_mode && account_parse(CATALOG_USER, &plan.uid, fault) < 0)
        return fault_at(fault, "run systemd-sysusers");
    return workers_borrow(daemon->workers, &plan, client, data, worker, fault);
}

void catalog_file_describe(CatalogFile *file) {
    static const WorkerClient client = {on_message, on_ended};
    Fault fault;
    file->tries++;
    if (describer_borrow(file->daemon, &client, file, &file->worker, &fault) == 0)
        return;

    file_refuse(file, fault.text);
    /* No fault of the file, so it is tried again. */
    g_clear_pointer(&file->stamp, g_free);
}

static const char *reason_to_skip(const CatalogFile *file, bool is_job) {
    struct stat status;
    if (is_job ? !file->job : !g_str_has_suffix(file->path, PLUGIN_SUFFIX))
        return is_job ? "its name is not a job's name and then .yaml"
                      : "its name does not end in " PLUGIN_SUFFIX;
    if (stat(file->path, &status) < 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    /* Whoever can change it could run code as every user of the queue. */
    if (!file->daemon->user_mode && (status.st_uid != 0 || (status.st_mode & S_IWOTH) ||
                                     ((status.st_mode & S_IWGRP) && status.st_gid != 0)))
        return "a user other than root can change it";
    return NULL;
}

CatalogFile *catalog_file_new(Daemon *daemon, const char *path, bool is_job, const char *salt) {
    CatalogFile *file = g_new(CatalogFile, 1);
    g_autofree char *stamp = catalog_file_stamp(path);
    *file = (CatalogFile){daemon, g_strdup(path), g_strconcat(stamp, salt, NULL),
                          is_job ? job_name_of_file(path) : NULL, .pending = true};
    g_auto(Rows) rows =
        store_query(daemon->queue->store, "SELECT offers, stamp = ? FROM plugins WHERE path = ?",
                    TEXT(file->stamp), TEXT(path));
    Fault fault;
    if (rows_next(&rows) && (file->job || rows_int(&rows, 1)) &&
        file_take_offers(file, rows_record(&rows, 0), &fault) == 0)
        file->pending = !rows_int(&rows, 1);

    const char *reason = file->pending ? reason_to_skip(file, is_job) : NULL;
    file->skipped = reason;
    if (reason ||
        (file->pending && file->job && definition_read(path, file->text = g_string_new(NULL), &fault) < 0))
        file_refuse(file, reason ?: fault.text);
    return file;
}

#include "daemon/logs.h"

static bool uses_files(const Daemon *daemon) {
    return daemon->user_mode || !daemon->under_systemd;
}

static char *file_path(const Daemon *daemon, int64_t batch) {
    return g_strdup_printf("%s/logs/%" PRId64, daemon->state_folder, batch);
}

int logs_prepare(Daemon *daemon, Fault *fault) {
    g_autofree char *folder = g_build_filename(daemon->state_folder, "logs", NULL);
    return uses_files(daemon) && g_mkdir_with_parents(folder, 0700) < 0
               ? fault_failed(fault, "cannot create %s: %m", folder)
               : 0;
}

static void put_journal_number(GString *order, const char *name, int64_t value) {
    g_string_append(order, "journal=");
    record_put_number(order, name, value);
}

static void put_file(Daemon *daemon, const Batch *batch, GString *order) {
    g_autofree char *path = uses_files(daemon) ? file_path(daemon, batch->id) : NULL;
    record_put(order, "log-file", path);
}

/* Anyone can write these fields. The token is known only to the batch's own user. */
static void put_identity(Daemon *daemon, const Batch *batch, GString *order) {
    record_put_pair(order, "journal", "TRANCHE_QUEUE", daemon->name);
    put_journal_number(order, "TRANCHE_BATCH", batch->id);
    put_journal_number(order, "TRANCHE_TOKEN", batch->token & INT64_MAX);
}

void logs_put_destination(Daemon *daemon, const Batch *batch, int64_t attempt, GString *order) {
    put_file(daemon, batch, order);
    if (!daemon->under_systemd)
        return;
    put_identity(daemon, batch, order);
    put_journal_number(order, "TRANCHE_ATTEMPT", attempt);
    record_put_pair(order, "journal", "TRANCHE_JOB", batch->job);
    record_put_pair(order, "journal", "SYSLOG_IDENTIFIER", batch->job);
}

void logs_put_source(Daemon *daemon, const Batch *batch, GString *order) {
    put_file(daemon, batch, order);
    put_identity(daemon, batch, order);
    put_journal_number(order, "_UID", batch->user);
}

void logs_remove(Daemon *daemon, int64_t batch) {
    g_autofree char *path = uses_files(daemon) ? file_path(daemon, batch) : NULL;
    if (path)
        unlink(path);
}

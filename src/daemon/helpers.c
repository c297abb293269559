#include "daemon/helpers.h"

#include "common/paths.h"
#include "daemon/child.h"
#include "daemon/logs.h"
#include "daemon/runs.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* One that follows the journal takes an inotify instance, of which all root's processes share 128. */
#define READERS_PER_USER_MAX 32
/* How long journald may take over lines that were sent to it. */
#define JOURNAL_LAG (10 * SECOND)

struct Helpers {
    Daemon *daemon;
    char *logs_program, *backup_program;
    GQueue readers;
};

typedef struct {
    Helpers *helpers;
    uid_t uid;
    int64_t batch;
    Link link; /* open until it has been told where the log ends */
    sd_event_source *child;
} Reader;

static void reader_free(Reader *reader) {
    g_queue_remove(&reader->helpers->readers, reader);
    source_clear(&reader->child);
    link_close(&reader->link);
    g_free(reader);
}

Helpers *helpers_new(Daemon *daemon) {
    Helpers *helpers = g_new(Helpers, 1);
    *helpers = (Helpers){daemon, path_beside_program("tranche-logs"), path_beside_program("tranche-backup"),
                         G_QUEUE_INIT};
    return helpers;
}

void helpers_free(Helpers *helpers) {
    LIST_FOREACH(Reader, reader, &helpers->readers)
        reader_free(reader);
    g_free(helpers->logs_program);
    g_free(helpers->backup_program);
    g_free(helpers);
}

static int on_reader_exited(sd_event_source *source, const siginfo_t *info, void *data) {
    reader_free(data);
    return 0;
}

/* `batch` is NULL if it has been removed. */
static void reader_finish(Reader *reader, const Batch *batch) {
    g_autoptr(GString) end = g_string_new(NULL);
    record_put_number(end, "attempt", batch ? batch->attempt : 0);
    record_put_number(end, "lines", batch ? batch->last.lines : 0);
    record_put_number(end, "patience",
                      batch && g_get_real_time() - batch->last.ended < JOURNAL_LAG ? JOURNAL_LAG : 0);
    link_put(&reader->link, record_of(end));
    link_flush(&reader->link);
    link_close(&reader->link);
}

int helpers_read_tail(Helpers *helpers, const Batch *batch, int fd, sd_event_source **child,
                      sd_event_child_handler_t on_exit, void *data) {
    g_autoptr(GString) order = g_string_new(NULL);
    Reader reader = {0};
    int control[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        return -errno;
    CLEANUP(fd_close) int in = control[1];
    link_open(&reader.link, control[0], KIB);
    record_put(order, "tail", "true");
    logs_put_source(helpers->daemon, batch, order);
    link_put(&reader.link, record_of(order));
    reader_finish(&reader, batch);
    return child_start(helpers->daemon,
                       &(ChildPlan){(char *[]){helpers->logs_program, NULL}, environ, in, fd}, child, on_exit,
                       data, &(Fault){0});
}

static bool is_over(Daemon *daemon, const Batch *batch) {
    return !batch || (status_is_final(batch->status) && !runs_find(daemon->runs, batch->id));
}

void helpers_batches_ended(Helpers *helpers) {
    LIST_FOREACH(Reader, reader, &helpers->readers) {
        if (!link_is_open(&reader->link))
            continue;
        g_autoptr(Batch) batch = batch_load(helpers->daemon->queue, reader->batch);
        if (is_over(helpers->daemon, batch))
            reader_finish(reader, batch);
    }
}

static int reader_start(Call *call, Reader *reader) {
    int control[2], stream[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        return fault_failed(&call->fault, "cannot start a reader: %m");
    link_open(&reader->link, control[0], KIB);
    CLEANUP(fd_close) int in = control[1];
    if (pipe2(stream, O_CLOEXEC) < 0)
        return fault_failed(&call->fault, "cannot start a reader: %m");
    CLEANUP(fd_close) int ours = stream[0], theirs = stream[1];
    if (sd_bus_message_append(call_reply(call), "h", ours) < 0)
        return fault_failed(&call->fault, "cannot pass a descriptor on this connection");
    ChildPlan plan = {(char *[]){reader->helpers->logs_program, NULL}, environ, in, theirs};
    return child_start(call->daemon, &plan, &reader->child, on_reader_exited, reader, &call->fault);
}

int method_open_log(Call *call) {
    static const TrancheParam options[] = {
        {"follow", .type = TRANCHE_BOOLEAN},
        {"after-attempt", TRANCHE_INTEGER, .max = INT64_MAX},
        {"after-line", TRANCHE_INTEGER, .max = INT64_MAX},
        {0},
    };
    Helpers *helpers = call->daemon->helpers;
    g_autoptr(GString) order = g_string_new(NULL);
    if (bus_read_checked(call->message, &(ParamRules){options, .noun = "option"}, order, &call->fault) < 0)
        return -EINVAL;
    unsigned own = 0;
    LIST_FOREACH(Reader, other, &helpers->readers)
        own += other->uid == call->uid;
    if (own >= READERS_PER_USER_MAX)
        return fault_set(&call->fault, FAULT_LIMIT, "a user may read %d logs at once", READERS_PER_USER_MAX);

    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){helpers, call->uid, call->batch->id, .link = LINK_CLOSED};
    g_queue_push_tail(&helpers->readers, reader);
    if (reader_start(call, reader) < 0) {
        reader_free(reader);
        return -EINVAL;
    }
    logs_put_source(call->daemon, call->batch, order);
    link_put(&reader->link, record_of(order));
    link_flush(&reader->link);
    if (!record_flag(record_of(order), "follow") || is_over(call->daemon, call->batch))
        reader_finish(reader, call->batch);
    return CALL_ANSWERED;
}

typedef struct {
    Call *call;
    char *path;
    int errors; /* what the helper had to say */
    sd_event_source *child;
    bool good;
} Backup;

static void backup_free(void *data) {
    Backup *backup = data;
    source_clear(&backup->child);
    unlink(backup->path);
    fd_close(&backup->errors);
    g_free(backup->path);
    g_free(backup);
}

static int on_backup_exited(sd_event_source *source, const siginfo_t *info, void *data) {
    Backup *backup = data;
    backup->good = info->si_code == CLD_EXITED && info->si_status == 0;
    call_resume(backup->call);
    return 0;
}

static int backup_answer(Call *call, const Backup *backup) {
    char cause[256] = "it was killed";
    ssize_t n = read(backup->errors, cause, sizeof cause - 1);
    if (n > 0)
        cause[n] = '\0';
    CLEANUP(fd_close) int fd = backup->good ? open(backup->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || sd_bus_message_append(call_reply(call), "h", fd) < 0)
        return fault_set(&call->fault, FAULT_STORE, "cannot copy the store within %s: %s",
                         call->daemon->state_folder, cause);
    return CALL_ANSWERED;
}

int method_backup(Call *call) {
    if (call->data)
        return backup_answer(call, call->data);

    static unsigned serial;
    Daemon *daemon = call->daemon;
    int errors[2];
    if (pipe2(errors, O_CLOEXEC) < 0)
        return fault_failed(&call->fault, "cannot start the copy: %m");
    CLEANUP(fd_close) int theirs = errors[1];
    Backup *backup = call->data = g_new(Backup, 1);
    /* Among the spools, so that one left by a crash is cleared away at the next start. */
    *backup = (Backup){call, g_strdup_printf("%s/spool/_backup-%u", daemon->state_folder, serial++),
                       .errors = errors[0]};
    call->data_free = backup_free;
    g_autofree char *store = g_build_filename(daemon->state_folder, "queue.db", NULL);
    ChildPlan plan = {(char *[]){daemon->helpers->backup_program, store, backup->path, NULL}, environ,
                      STDIN_FILENO, theirs};
    if (child_start(daemon, &plan, &backup->child, on_backup_exited, backup, &call->fault) < 0)
        return -EINVAL;
    sd_event_source_set_child_process_own(backup->child, true);
    return call_park(call, PARK_OWN);
}

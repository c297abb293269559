#include "worker/host.h"

#include "common/status.h"
#include "worker/context.h"
#include "worker/plugin.h"

#include <fcntl.h>
#include <sys/socket.h>

/* To the worker. It blocks. */
static Link worker;

static void tell(GString *message) {
    link_put(&worker, record_of(message));
    record_free(message);
    if (link_flush(&worker) < 0)
        _exit(EXIT_FAILURE);
}

static void on_log(TrancheContext *context, TrancheLevel level, const char *text) {
    GString *message = message_new(SAY_LOG);
    record_put_number(message, "level", level);
    record_put(message, "text", text);
    tell(message);
}

static void on_progress(TrancheContext *context, int percent) {
    static int told;
    if (percent == told)
        return;
    GString *message = message_new(SAY_PROGRESS);
    record_put_number(message, "percent", told = percent);
    tell(message);
}

static void on_death(TrancheContext *context, const char *reason) {
    GString *message = message_new(SAY_RESULT);
    record_put(message, "status", status_name(STATUS_TECHNICAL_ERROR));
    record_put(message, "reason", reason);
    tell(message);
}

static const ContextRole job_role = {on_log, on_progress, .die = on_death};

static void on_term(int number) {
    context_stop_requested = 1;
}

static void await(const char *kind) {
    Record message;
    do {
        if (link_receive(&worker, &message) < 0)
            _exit(EXIT_FAILURE);
    } while (!message_is(message, kind));
}

static TrancheResult call(TrancheContext *context, TrancheResult (*function)(TrancheContext *)) {
    TrancheResult result = function ? function(context) : TRANCHE_FINISHED;
    if (result < TRANCHE_FINISHED || result > TRANCHE_TECHNICAL_ERROR)
        return tranche_result(context, TRANCHE_TECHNICAL_ERROR,
                              "the plugin returned %d, which is not a result", result);
    return result;
}

/* The worker learns these only at the process's end, which comes after the result is stored. */
static void put_usage(GString *message) {
    struct rusage own, children;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    record_put(message, "busy", "true");
    record_put_number(message, "cpu", usage_cpu(&own) + usage_cpu(&children));
    record_put_number(message, "memory", MAX(own.ru_maxrss, children.ru_maxrss) * (int64_t)KIB);
}

static void report(TrancheContext *context, TrancheResult result, bool will_finish) {
    GString *message = message_new(SAY_RESULT);
    record_put(message, "status", status_name(STATUS_FINISHED + result));
    record_put(message, "reason", context->reason);
    if (will_finish)
        put_usage(message);
    record_append(message, record_of(context->outputs));
    fflush(NULL);
    tell(message);
}

static void job_run(TrancheContext *context, const TrancheJob *job, Record order) {
    if (streq(record_get(order, "call"), CALL_AFTER_SUBMIT)) {
        report(context, call(context, job->after_submit), false);
        return;
    }
    if (job->flags & TRANCHE_JOB_POLLS_STOP)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);

    TrancheResult result = call(context, job->init);
    if (result <= TRANCHE_FINISHED_WITH_WARNINGS) {
        if (record_flag(order, "await-go")) {
            tell(message_new(SAY_READY));
            await(SAY_GO);
        }
        /* A warning from init stands unless execute has worse. */
        TrancheResult executed = call(context, job->execute);
        result = MAX(result, executed);
    }
    report(context, result, job->finish);
    if (job->finish) {
        await(SAY_STORED);
        job->finish(context, result);
    }
}

G_NORETURN static void host_main(const Spawn *spawn, pid_t parent, int fd) {
    TrancheContext context;
    Fault fault;
    Plugin plugin;
    const char *path = record_get(spawn->order, "plugin");
    context_init(&context, &job_role, record_number(spawn->order, "batch", 0),
                 record_number(spawn->order, "attempt", 0));
    link_open(&worker, SPAWN_KEPT_FD, FRAME_TO_WORKER_MAX);
    if (spawn_enter_child(spawn, parent, fd, &fault) < 0)
        context_die(&context, "%s", fault.text);
    setvbuf(stdout, NULL, _IOLBF, 0);

    int r = plugin_load(path, &plugin, &fault);
    if (streq(record_get(spawn->order, "call"), CALL_DESCRIBE)) {
        if (r < 0 || plugin.offers->len > FRAME_FROM_WORKER_MAX / 2)
            context_die(&context, "%s", r < 0 ? fault.text : "its descriptions are too large");
        GString *message = message_new(SAY_RESULT);
        record_put(message, "status", status_name(STATUS_FINISHED));
        record_append(message, record_of(plugin.offers));
        tell(message);
        _exit(EXIT_SUCCESS);
    }

    TrancheJob job;
    const Descriptor *descriptor;
    if (r < 0 ||
        plugin_find(&plugin, KIND_JOB, record_get(spawn->order, "job"), &job, &descriptor, &fault) < 0)
        context_die(&context, "plugin %s: %s", path, fault.text);
    if (context_take_params(&context, descriptor, spawn->order, &fault) < 0)
        context_die(&context, "job %s: %s", job.name, fault.text);
    job_run(&context, &job, spawn->order);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

pid_t host_start(const Spawn *spawn, int *fd, Fault *fault) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fault_failed(fault, "cannot start a process: %m");
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        host_main(spawn, parent, ends[1]);
    if (pid < 0) {
        pid = fault_failed(fault, "cannot start a process: %m");
        fd_close(&ends[0]);
    } else {
        /* Here too, so that a signal to the group cannot come too early. */
        setpgid(pid, pid);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    }
    close(ends[1]);
    *fd = ends[0];
    return pid;
}

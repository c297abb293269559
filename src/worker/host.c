#include "worker/host.h"

#include "common/status.h"
#include "worker/courier.h"
#include "worker/pipeline.h"
#include "worker/plugin.h"
#include "worker/spawn.h"
#include "worker/stepper.h"
#include "worker/uplink.h"

#include <fcntl.h>
#include <sys/socket.h>

static void on_log(TrancheContext *context, TrancheLevel level, const char *text) {
    GString *message = message_new(SAY_LOG);
    record_put_number(message, "level", level);
    record_put(message, "text", text);
    uplink_tell(message);
}

static void on_progress(TrancheContext *context, int percent) {
    uplink_progress(percent);
}

static void on_death(TrancheContext *context, const char *reason) {
    uplink_fail(status_name(STATUS_TECHNICAL_ERROR), reason);
}

const ContextRole job_role = {on_log, on_progress, on_death, .ask = uplink_ask};

static void on_term(int number) {
    context_stop_requested = 1;
}

static TrancheResult checked(TrancheContext *context, TrancheResult result) {
    if (result < TRANCHE_FINISHED || result > TRANCHE_TECHNICAL_ERROR)
        return tranche_result(context, TRANCHE_TECHNICAL_ERROR,
                              "the plugin returned %d, which is not a result", result);
    return result;
}

static TrancheResult call(TrancheContext *context, TrancheResult (*function)(TrancheContext *)) {
    return function ? checked(context, function(context)) : TRANCHE_FINISHED;
}

static GString *result_of(TrancheContext *context, TrancheResult result) {
    GString *message = message_new(SAY_RESULT);
    record_put(message, "status", status_name(STATUS_FINISHED + result));
    record_put(message, "reason", context->reason);
    return message;
}

static void report(TrancheContext *context, GString *message, bool will_finish) {
    struct rusage own, children;
    /* The worker learns these only at the process's end, which then comes after the result is stored. */
    if (will_finish && getrusage(RUSAGE_SELF, &own) == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0) {
        record_put(message, "busy", "true");
        record_put_number(message, "cpu", usage_cpu(&own) + usage_cpu(&children));
        record_put_number(message, "memory", MAX(own.ru_maxrss, children.ru_maxrss) * (int64_t)KIB);
    }
    record_append(message, record_of(context->outputs));
    record_append(message, record_of(context->notes));
    fflush(NULL);
    uplink_tell(message);
}

static GString *run_built(TrancheContext *context, const TrancheJob *job) {
    TrancheResult result;
    Fault fault;
    Node *definition = stepper_build(context, job, &result);
    if (!definition)
        return result_of(context, MAX(checked(context, result), TRANCHE_FUNCTIONAL_ERROR));
    GArray *offers = stepper_offers(context->order);
    Problems problems = problems_new(job->name);
    const Job *built = job_compile(
        definition, &(JobSetting){offers, .params = context->descriptor->params, .name = job->name},
        &problems);
    if (problems_fault(&problems, &fault) < 0)
        context_die(context, "the plugin built wrong steps: %s", fault.text);
    GString *message = message_new(SAY_RESULT);
    stepper_run(built, offers, context->order, record_of(context->params), message);
    return message;
}

static void job_run(TrancheContext *context, const TrancheJob *job) {
    if (streq(record_get(context->order, "call"), CALL_AFTER_SUBMIT)) {
        report(context, result_of(context, call(context, job->after_submit)), false);
        return;
    }
    TrancheResult result = call(context, job->init);
    if (result <= TRANCHE_FINISHED_WITH_WARNINGS && record_flag(context->order, "await-go")) {
        uplink_tell(message_new(SAY_READY));
        uplink_await(SAY_GO);
    }
    /* A warning from init stands unless execute has worse. */
    if (result <= TRANCHE_FINISHED_WITH_WARNINGS && job->execute) {
        TrancheResult executed = call(context, job->execute);
        result = MAX(result, executed);
    }
    GString *message = result <= TRANCHE_FINISHED_WITH_WARNINGS && !job->execute ? run_built(context, job)
                                                                                 : result_of(context, result);

    Status status = status_from_name(record_get(record_of(message), "status"));
    bool finishes = job->finish && status != STATUS_AWAITING_APPROVAL;
    report(context, message, finishes);
    if (finishes) {
        uplink_await(SAY_STORED);
        job->finish(context, (TrancheResult)MIN(status - STATUS_FINISHED, TRANCHE_TECHNICAL_ERROR));
    }
}

static void plugin_main(TrancheContext *context) {
    Record order = context->order;
    const char *path = record_get(order, "plugin"), *what = record_get(order, "call");
    Plugin plugin;
    Fault fault;
    int r = plugin_load(path, &plugin, &fault);
    if (streq(what, CALL_DESCRIBE)) {
        if (r < 0 || plugin.offers->len > FRAME_FROM_WORKER_MAX / 2)
            context_die(context, "%s", r < 0 ? fault.text : "its descriptions are too large");
        record_append(context->notes, record_of(plugin.offers));
        report(context, result_of(context, TRANCHE_FINISHED), false);
        return;
    }

    union {
        TrancheJob job;
        TrancheTask task;
    } entry;
    const Descriptor *descriptor;
    bool task = streq(what, CALL_TASK) || streq(what, CALL_ROLLBACK);
    if (r < 0 || plugin_find(&plugin, task ? KIND_TASK : KIND_JOB, record_get(order, "job"), &entry,
                             &descriptor, &fault) < 0)
        context_die(context, "plugin %s: %s", path, fault.text);
    if (context_take_params(context, descriptor, order, &fault) < 0) {
        uplink_fail(status_name(STATUS_FUNCTIONAL_ERROR), fault.text);
        return;
    }
    if (descriptor->flags & TRANCHE_JOB_POLLS_STOP)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
    if (task)
        report(
            context,
            result_of(context, call(context, streq(what, CALL_TASK) ? entry.task.run : entry.task.rollback)),
            false);
    else
        job_run(context, &entry.job);
}

static void job_file_main(TrancheContext *context) {
    Record order = context->order;
    GArray *offers = stepper_offers(order);
    Problems problems = problems_new(record_get(order, "source") ?: record_get(order, "job"));
    const Job *job = stepper_compile(order, offers, NULL, (Record){0}, &problems);
    Fault fault;
    bool describing = streq(record_get(order, "call"), CALL_DESCRIBE);
    if (problems_fault(&problems, &fault) < 0 ||
        (!describing &&
         context_take_params(context, &(Descriptor){.params = job_params(job)}, order, &fault) < 0)) {
        /* It was checked when it was submitted, so a plugin has gone since. */
        uplink_fail(status_name(problems.lacks_type ? STATUS_TECHNICAL_ERROR : STATUS_FUNCTIONAL_ERROR),
                    fault.text);
        return;
    }
    GString *message = describing ? result_of(context, TRANCHE_FINISHED) : message_new(SAY_RESULT);
    if (describing)
        job_describe(job, record_get(order, "job"), message);
    else
        stepper_run(job, offers, order, record_of(context->params), message);
    report(context, message, false);
}

/* What it allocates is given back by its exit. */
G_NORETURN static void host_main(const Spawn *spawn, pid_t parent, int fd) {
    TrancheContext context;
    Fault fault;
    context_init(&context, &job_role, record_number(spawn->order, "batch", 0),
                 record_number(spawn->order, "attempt", 0));
    context.order = spawn->order;
    uplink_open(SPAWN_KEPT_FD);
    char **own = environ;
    /* A courier stays out of the work's directory, which need only exist on the node. */
    Spawn here = {order_is_for_node(spawn->order) ? (Record){0} : spawn->order, spawn->out, spawn->err,
                  spawn->env};
    if (spawn_enter_child(&here, parent, fd, &fault) < 0)
        context_die(&context, "%s", fault.text);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (order_is_for_node(spawn->order))
        courier_run(spawn->order, own);
    else if (streq(record_get(spawn->order, "call"), CALL_PIPELINE)) {
        static const Descriptor stage = {KIND_STAGE};
        context.descriptor = &stage;
        pipeline_serve(&context, stepper_known_offers(spawn->order));
    } else if (record_get(spawn->order, "plugin"))
        plugin_main(&context);
    else
        job_file_main(&context);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

static pid_t host_start(const Spawn *spawn, Link *link, Fault *fault) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fault_failed(fault, "cannot start a process: %m");
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        host_main(spawn, parent, ends[1]);
    if (pid < 0) {
        pid = fault_failed(fault, "cannot start a process: %m");
        close(ends[0]);
    } else {
        /* Here too, so that a signal to the group cannot come too early. */
        setpgid(pid, pid);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        link_open(link, ends[0], FRAME_FROM_WORKER_MAX - 16 * KIB);
    }
    close(ends[1]);
    return pid;
}

pid_t work_start(Record order, Stream *out, Stream *err, OutputsFile *file, Link *link, Fault *fault) {
    if (stream_open(out, "stdout") < 0 || stream_open(err, "stderr") < 0)
        return fault_failed(fault, "cannot make a pipe: %m");
    bool command = record_get(order, "argv") && !order_is_for_node(order);
    g_autoptr(GPtrArray) env = spawn_environment(order, command ? outputs_file_open(file) : NULL);
    Spawn spawn = {order, out->write_fd, err->write_fd, (char *const *)env->pdata};
    return command ? spawn_command(&spawn, fault) : host_start(&spawn, link, fault);
}

#include "worker/stepper.h"

#include "common/processes.h"
#include "common/status.h"
#include "worker/courier.h"
#include "worker/eviction.h"
#include "worker/host.h"
#include "worker/output.h"
#include "worker/outputs.h"
#include "worker/plugin.h"
#include "worker/uplink.h"
#include "worker/verdict.h"

#include <poll.h>
#include <sys/wait.h>

static struct {
    Output output;
    GString *inherited; /* what every step's "start" takes from the batch's */
    Usec grace;
    const GArray *offers;
} stepper;

struct Process {
    Frame *frame;
    const char *name;
    pid_t pid;
    int pidfd;
    Stream out, err;
    Link link;
    GString *said;
    Evidence evidence;
    GArray *doomed; /* the tree, as it was when it got SIGTERM */
    Usec kill_at;
};

static void log_line(const char *step, TrancheLevel level, const char *text) {
    stepper.output.step = step;
    output_log(&stepper.output, level, text);
}

static void child_reply(Process *child, const char *kind, Record fields) {
    g_autoptr(GString) reply = message_new(kind);
    record_append(reply, fields);
    link_put(&child->link, record_of(reply));
    link_flush(&child->link);
}

/* Returns whether there may be more to read. */
static bool child_read(Process *child) {
    int filled = link_is_open(&child->link) ? link_fill(&child->link) : 0, r;
    Record message;
    while ((r = link_take(&child->link, &message)) > 0) {
        if (message_is(message, SAY_LOG)) {
            stream_relay(&child->out, &stepper.output);
            log_line(child->name, (int)record_number(message, "level", TRANCHE_INFO),
                     record_get(message, "text") ?: "");
        } else if (message_is(message, SAY_ASK))
            child_reply(child, SAY_REPLY, frame_answer(child->frame, message));
        else if (message_is(message, SAY_RESULT) && !child->said) {
            child->said = record_copy(message);
            child_reply(child, SAY_STORED, (Record){0});
        }
    }
    if (filled < 0 || r < 0)
        link_close(&child->link);
    return filled > 0;
}

static void child_mind_stop(Process *child) {
    Usec now = g_get_monotonic_time();
    if (!child->kill_at && (child->evidence.stop = frame_must_stop(child->frame))) {
        child->doomed = processes_pin_tree(child->pid);
        child->kill_at = now + stepper.grace;
        /* A courier passes it on, and needs its srun for that. */
        if (order_is_for_node(child->evidence.order)) {
            kill(child->pid, SIGTERM);
            child->kill_at += 2 * SECOND;
            return;
        }
        processes_signal_pinned(child->doomed, SIGTERM);
        processes_signal_pinned(child->doomed, SIGCONT);
    }
    if (child->kill_at && now >= child->kill_at) {
        processes_signal_tree(child->pid, SIGKILL);
        processes_signal_pinned(child->doomed, SIGKILL);
        kill(-child->pid, SIGKILL);
    }
}

/* A step that is stopped has ended when all its processes have, so that a retry does not run beside them. */
static void child_watch(Process *child) {
    for (bool exited = false; !exited || (child->doomed && processes_signal_pinned(child->doomed, 0) > 0 &&
                                          g_get_monotonic_time() < child->kill_at + SECOND);) {
        struct pollfd fds[5] = {
            {exited ? -1 : child->pidfd, POLLIN, 0},
            {child->out.read_fd, POLLIN, 0},
            {child->err.read_fd, POLLIN, 0},
            {child->link.fd, POLLIN | (link_unsent(&child->link) ? POLLOUT : 0), 0},
        };
        frame_wait(child->frame, fds, 4, child->kill_at ? g_get_monotonic_time() + 10 * MSEC : 0);
        stepper.output.step = child->name;
        if (fds[1].revents)
            stream_relay(&child->out, &stepper.output);
        if (fds[2].revents)
            stream_relay(&child->err, &stepper.output);
        if (fds[3].revents && link_flush(&child->link) <= 0)
            child_read(child);
        exited |= fds[0].revents != 0;
        if (!exited || child->kill_at)
            child_mind_stop(child);
        if (!exited && !child->kill_at && record_flag(child->evidence.order, "kept") &&
            record_flag(record_of(child->said), "kept")) {
            stream_relay(&child->out, &stepper.output);
            stream_relay(&child->err, &stepper.output);
            return;
        }
    }
    /* Before it is reaped, while its number cannot be another group's. */
    kill(-child->pid, SIGTERM);
    child->evidence.exited = waitpid(child->pid, &child->evidence.wait_status, 0) > 0;
    if (!child->evidence.stop && eviction_await(WIFSIGNALED(child->evidence.wait_status)) &&
        frame_must_stop(child->frame) == STOP_CUT_OFF)
        child->evidence.stop = STOP_CUT_OFF;
    while (child_read(child))
        ;
    stream_drain(&child->out, &stepper.output);
    stream_drain(&child->err, &stepper.output);
}

static int child_start(Process *child, OutputsFile *file, Fault *fault) {
    Record order = child->evidence.order;
    child->pid = work_start(order, &child->out, &child->err, file, &child->link, fault);
    if (child->pid < 0 || (child->pidfd = process_watch(child->pid)) >= 0)
        return MIN(child->pid, 0);
    int r = fault_failed(fault, "cannot watch a process: %m");
    kill(-child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    return r;
}

static void child_free(Process *child) {
    processes_unpin(child->doomed);
    link_close(&child->link);
    stream_close(&child->out);
    stream_close(&child->err);
    fd_close(&child->pidfd);
    g_free(child);
}

static void order_spread(GString *order) {
    g_autoptr(GString) offers = g_string_new(NULL);
    g_autofree char *directory =
        g_canonicalize_filename(record_get(record_of(order), "directory") ?: ".", NULL);
    record_remove(order, "directory");
    record_put(order, "directory", directory);
    record_put(order, "slurm", "true");
    record_put_number(order, "grace", stepper.grace);
    ARRAY_FOREACH(Descriptor, offer, stepper.offers)
        if (offer->kind == KIND_STAGE && streq(record_get(record_of(order), "call"), CALL_PIPELINE))
            descriptor_write(offers, offer, sizeof(TrancheParam));
    record_nest(order, "offer", record_of(offers));
}

static GString *perform(Record own, const char *step, Frame *frame, Process **kept) {
    g_autoptr(GString) order = record_copy(own), outputs = g_string_new(NULL);
    record_append(order, record_of(stepper.inherited));
    if (frame_spreads(frame))
        order_spread(order);
    Process *child = kept ? g_steal_pointer(kept) : NULL,
            fresh = {.pidfd = -1, .out = STREAM_CLOSED, .err = STREAM_CLOSED, .link = LINK_CLOSED};
    child = child ?: g_memdup2(&fresh, sizeof fresh);
    child->frame = frame;
    child->name = step;
    child->evidence = (Evidence){record_of(order)};
    OutputsFile file = OUTPUTS_FILE_CLOSED;
    Fault fault;
    if (child->pid) {
        link_put(&child->link, own);
        link_flush(&child->link);
    }
    int r = child->pid ? 0 : child_start(child, &file, &fault);
    if (r == 0)
        child_watch(child);
    if (r < 0 || outputs_file_read(&file, outputs, &fault) < 0)
        child->evidence.failure = fault.text;

    GString *result = message_new(SAY_RESULT);
    g_autoptr(GString) said = g_steal_pointer(&child->said);
    child->evidence.said = record_of(said);
    child->evidence.cut_off_by = "";
    record_put(result, "stopped",
               status_is_success(verdict_write(result, &child->evidence)) || !child->evidence.stop ? NULL
                                                                                                   : "true");
    record_append(result, record_of(outputs));
    record_append(result, child->evidence.said);
    fd_close(&file.fd);
    if (kept && r == 0 && !child->evidence.exited)
        *kept = child;
    else
        child_free(child);
    return result;
}

Node *stepper_build(TrancheContext *context, const TrancheJob *job, TrancheResult *result) {
    g_autoptr(Node) definition = node_new(NODE_MAP, NULL, NULL, 0);
    Node *steps = node_new(NODE_LIST, "steps", NULL, 0);
    g_ptr_array_add(definition->children, steps);
    *result = job->build(context, steps);
    return *result == TRANCHE_FINISHED ? g_steal_pointer(&definition) : NULL;
}

static Node *build_callee(const Descriptor *offer, Record params, Fault *fault) {
    Plugin plugin;
    TrancheJob job;
    TrancheContext context;
    TrancheResult result = TRANCHE_FINISHED;
    const Descriptor *descriptor;
    context_init(&context, &job_role, 0, 0);
    bool ready = plugin_load(offer->plugin, &plugin, fault) == 0 &&
                 plugin_find(&plugin, KIND_JOB, offer->name, &job, &descriptor, fault) == 0 &&
                 context_take_params(&context, descriptor, params, fault) == 0;
    Node *definition = ready && job.build ? stepper_build(&context, &job, &result) : NULL;
    if (ready && !definition)
        fault_write(fault, result == TRANCHE_FUNCTIONAL_ERROR ? FAULT_INVALID : FAULT_FAILED, "%s",
                    context.reason ?: "the job built no steps");
    context_clear(&context);
    return definition;
}

static void extend(Usec span) {
    GString *message = message_new(SAY_EXTEND);
    record_put_number(message, "span", span);
    uplink_tell(message);
}

static void on_signal(int number) {
    flow_request_stop(number == SIGINT ? STOP_ABORT : STOP_CUT_OFF);
}

void stepper_run(const Job *job, const GArray *offers, Record order, Record params, GString *result) {
    static const FlowHost host = {uplink_ask, perform, build_callee, log_line, uplink_progress, extend};
    output_open(&stepper.output, order, true);
    stepper.offers = offers;
    stepper.grace = record_number(order, "grace", 5 * SECOND);
    stepper.inherited = g_string_new(NULL);
    for (const char *const *key = (const char *[]){"queue", "user-bus", "batch", "attempt", "umask",
                                                   "environment", "limit", "cluster", "slots", NULL};
         *key; key++)
        RECORD_FOREACH(value, order, *key)
            record_put(stepper.inherited, *key, value);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    flow_run(&host, job, offers, order, params, result);
}

const GArray *stepper_known_offers(Record order) {
    if (stepper.offers)
        return stepper.offers;
    /* A step on a node of its own has no engine before it. */
    GString *fields = g_string_new(NULL);
    record_unnest(fields, "offer", order);
    return stepper_offers(record_of(fields));
}

GArray *stepper_offers(Record order) {
    GArray *offers;
    return descriptors_read(order, NULL, &offers, &(Fault){0}) == 0
               ? offers
               : g_array_new(false, false, sizeof(Descriptor));
}

Job *stepper_compile(Record order, const GArray *offers, const RowsHost *rows, Record given,
                     Problems *problems) {
    g_autofree char *text = record_join(order, "definition");
    JobSetting setting = {offers, record_flag(order, "installed"), .name = record_get(order, "job"), rows,
                          given};
    return job_compile(node_from_yaml(text, problems), &setting, problems);
}

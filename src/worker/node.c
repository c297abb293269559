/* The far end of a courier: runs one attempt on a Slurm node, for as long as it holds the lease. */
#include "worker/courier.h"

#include "common/logline.h"
#include "common/processes.h"
#include "config.h"
#include "flow/pipeline.h"
#include "worker/attempt.h"
#include "worker/eviction.h"
#include "worker/slurm.h"
#include "worker/stepper.h"

#include <fcntl.h>
#include <signal.h>

static struct {
    Link in;
    GMutex lock; /* over stdout and the log's pipe */
    int log[2];
    Usec lease;
    _Atomic Usec lease_end;
    bool answered; /* a beat has come back, so the courier knows of the lease */
    GString *result;
} node;

static void send_locked(const GString *message) {
    uint32_t size = GUINT32_TO_LE((uint32_t)message->len);
    fwrite(&size, sizeof size, 1, stdout);
    fwrite(message->str, 1, message->len, stdout);
}

/* With what has been logged before it. `message` may be NULL. */
static void send_up(const GString *message) {
    static char text[64 * KIB];
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&node.lock);
    ssize_t size = read(node.log[0], text, sizeof text);
    if (size > 0) {
        g_autoptr(GString) lines = message_new(SAY_LINES);
        nuls_escape(g_string_append(lines, "text="), (Record){text, (size_t)size});
        send_locked(g_string_append_c(lines, '\0'));
    }
    if (message)
        send_locked(message);
    fflush(stdout);
}

static void beat_send(bool ready) {
    g_autoptr(GString) beat = message_new(SAY_BEAT);
    record_put_number(beat, "sent", g_get_monotonic_time());
    record_put(beat, "job", getenv("SLURM_JOB_ID"));
    record_put(beat, "node", getenv("SLURMD_NODENAME"));
    record_put(beat, "ready", ready ? "true" : NULL);
    send_up(beat);
}

static void *log_relay(void *unused) {
    for (struct pollfd log = {node.log[0], POLLIN, 0};; send_up(NULL))
        poll(&log, 1, -1);
    return NULL;
}

/* A thread of its own, since the others may be stuck in a write. */
static void *lease_mind(void *unused) {
    for (Usec left; (left = node.lease_end - g_get_monotonic_time()) > 0;)
        g_usleep((gulong)MIN(left, node.lease / BEATS_PER_LEASE));
    /* Stopped first, so that no parent sees a child end and takes its next step. */
    for (const int *signal = (const int[]){SIGSTOP, SIGKILL, SIGKILL, 0}; *signal; signal++)
        processes_signal_tree(getpid(), *signal);
    slurm_prepare(environ);
    slurm_cancel(getenv("SLURM_JOB_ID") ?: "");
    _exit(EXIT_FAILURE);
}

static int plugin_check(const char *path, Fault *fault) {
    return path && access(path, R_OK) < 0 ? fault_failed(fault, "lacks the plugin %s", path) : 0;
}

static int step_check(const Step *step, const GArray *offers, Fault *fault) {
    const Descriptor *callee =
        step->kind == STEP_JOB ? descriptors_find(offers, KIND_JOB, step->own->text) : step->task;
    int r = plugin_check(callee ? callee->plugin : NULL, fault)
                ?: step->rollback ? step_check(step->rollback, offers, fault)
                                  : 0;
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        r = r ?: plugin_check(stage->type->plugin, fault);
    POINTERS_FOREACH(const Step, child, step->children)
        r = r ?: step_check(child, offers, fault);
    return r;
}

static int order_check(Record order, Fault *fault) {
    if (!streq(record_get(order, "queue-version"), TRANCHE_VERSION))
        return fault_failed(fault, "has Tranche " TRANCHE_VERSION ", and the queue has %s",
                            record_get(order, "queue-version"));
    for (const char *const *key = (const char *[]){"directory", "guard-file", "needs", NULL}; *key; key++)
        RECORD_FOREACH(path, order, *key)
            if (access(path, F_OK) < 0)
                return fault_failed(fault, "cannot reach %.500s: %m", path);
    if (!record_get(order, "definition"))
        return plugin_check(record_get(order, "plugin"), fault);
    g_autoptr(GArray) offers = stepper_offers(order);
    g_auto(Problems) problems = problems_new("");
    g_autoptr(Job) job = stepper_compile(order, offers, NULL, (Record){0}, &problems);
    return job ? step_check(job->root, offers, fault) : 0;
}

static void result_send(Status status, const char *reason, Record rest) {
    g_autoptr(GString) result = message_new(SAY_RESULT);
    record_put(result, "status", reason ? status_name(status) : NULL);
    record_put(result, "reason", reason);
    record_put(result, "settled", "true");
    record_append(result, rest);
    send_up(result);
}

static void on_attempt_message(Record message, void *unused) {
    g_autoptr(GString) copy = record_copy(message);
    if (message_is(message, SAY_RESULT))
        node.result = g_steal_pointer(&copy);
    else
        send_up(copy);
}

/* A plugin that says it has done its work is believed, as it is anywhere. */
static void result_pass_on(bool evicted) {
    g_autoptr(GString) held = g_steal_pointer(&node.result);
    Record result = record_of(held);
    sigset_t pending;
    if (eviction_await(record_get(result, "signal")) && sigpending(&pending) == 0)
        evicted |= sigismember(&pending, SIGTERM);
    bool said =
        status_is_success(status_from_name(record_get(result, "status"))) && !record_get(result, "exit-code");
    result_send(STATUS_INTERRUPTED,
                evicted && !said ? "cut off: its Slurm job was cancelled or pre-empted" : NULL, result);
}

/* Gives the next message that is not a beat, if one has come. */
static bool message_next(Record *message) {
    while (link_take(&node.in, message) > 0) {
        if (!message_is(*message, SAY_BEAT))
            return true;
        node.answered = true;
        node.lease_end = record_number(*message, "sent", 0) + node.lease;
    }
    return false;
}

static void work(Record order, int signal_fd) {
    /* A plugin's job says "ready" itself, after its init. */
    bool waits =
             record_flag(order, "await-go") && (record_get(order, "argv") || record_get(order, "definition")),
         evicted = false, stopped = false;
    g_autoptr(Attempt) attempt = NULL;
    node.lease_end = g_get_monotonic_time() + node.lease;
    g_thread_unref(g_thread_new("lease", lease_mind, NULL));
    beat_send(waits);
    for (Usec beat_at = g_get_monotonic_time() + node.lease / BEATS_PER_LEASE;;) {
        for (Record message; message_next(&message);) {
            Stop stop = message_is(message, SAY_ABORT)     ? STOP_ABORT
                        : message_is(message, SAY_CUT_OFF) ? STOP_CUT_OFF
                                                           : STOP_NONE;
            stopped |= stop != STOP_NONE;
            waits &= !message_is(message, SAY_GO);
            if (attempt && stop)
                attempt_stop(attempt, stop, "the queue was stopped");
            else if (attempt)
                attempt_tell(attempt, message);
        }
        if (!attempt && (stopped || evicted)) {
            result_send(STATUS_INTERRUPTED, "cut off before it began", (Record){0});
            return;
        }
        if (!attempt && !waits && node.answered && node.lease_end > g_get_monotonic_time()) {
            attempt = attempt_start(order, on_attempt_message, NULL);
            g_thread_unref(g_thread_new("log", log_relay, NULL));
        }
        if (node.result)
            result_pass_on(evicted);
        if (attempt ? attempt_is_over(attempt) : !link_is_open(&node.in))
            return;

        struct pollfd courier = {node.in.fd, POLLIN, 0};
        if (attempt_wait(attempt, signal_fd, &courier, beat_at) && (evicted = true) && attempt)
            attempt_stop(attempt, STOP_CUT_OFF, "Slurm ended its job");
        if (courier.revents && link_fill(&node.in) < 0) {
            link_close(&node.in);
            node.lease_end = 0;
        }
        if (g_get_monotonic_time() >= beat_at) {
            beat_send(false);
            beat_at = g_get_monotonic_time() + node.lease / BEATS_PER_LEASE;
        }
    }
}

int node_run(int signal_fd) {
    Record given;
    Fault fault;
    link_open(&node.in, STDIN_FILENO, FRAME_TO_WORKER_MAX);
    if (pipe2(node.log, O_CLOEXEC) < 0 || fcntl(node.log[0], F_SETFL, O_NONBLOCK) < 0 ||
        link_receive(&node.in, &given) < 0 || (chdir(g_get_home_dir()) < 0 && chdir("/") < 0))
        return EXIT_FAILURE;
    g_autoptr(GString) order = message_new(SAY_START);
    /* The engine closes the descriptors that it inherits. */
    g_autofree char *log = g_strdup_printf("/proc/%d/fd/%d", getpid(), node.log[1]);
    record_put(order, "log-file", log);
    record_append(order, given);
    node.lease = order_lease(given);
    eviction_watch();
    if (order_check(given, &fault) < 0) {
        g_autofree char *reason = g_strdup_printf("the node %s %s", getenv("SLURMD_NODENAME"), fault.text);
        result_send(STATUS_TECHNICAL_ERROR, reason, (Record){0});
    } else
        work(record_of(order), signal_fd);
    /* The threads are still there. */
    _exit(EXIT_SUCCESS);
}

#include "worker/attempt.h"

#include "common/processes.h"
#include "worker/context.h"
#include "worker/courier.h"
#include "worker/guard.h"
#include "worker/host.h"
#include "worker/memory.h"
#include "worker/output.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

/* For the engine to store what it has stopped. */
#define ENGINE_MARGIN (3 * SECOND)
#define KILL_INTERVAL (50 * MSEC)
/* Then what is left is not ours to kill, or is stuck in the kernel. */
#define KILL_PATIENCE (5 * SECOND)

struct Attempt {
    GString *order;
    AttemptListener *listener;
    void *data;
    Output output;
    Stream out, err;
    Link host;
    pid_t pid;
    Evidence evidence;
    Fault failure;
    GString *said;
    int percent;
    Usec cpu;
    int64_t memory;
    /* Monotonic, and 0 when not set. */
    Usec time_out_at, kill_at, give_up_at;
    bool terminated, reported, over;
};

static OutputsFile outputs_file = OUTPUTS_FILE_CLOSED;

static void attempt_report(Attempt *attempt, bool busy, bool spent) {
    Record order = record_of(attempt->order), said = record_of(attempt->said);
    g_autoptr(GString) result = message_new(SAY_RESULT);
    g_autoptr(GString) outputs = g_string_new(NULL);
    if (outputs_file_read(&outputs_file, outputs, &attempt->failure) < 0)
        attempt->evidence.failure = attempt->failure.text;
    attempt->evidence.said = said;

    record_put(result, "batch", record_get(order, "batch"));
    record_put(result, "attempt", record_get(order, "attempt"));
    verdict_write(result, &attempt->evidence);
    record_put_number(result, "ended", g_get_real_time());
    bool remote = order_is_for_node(order);
    record_put_number(result, "cpu", remote ? record_number(said, "cpu", 0) : attempt->cpu);
    record_put_number(result, "memory", remote ? record_number(said, "memory", 0) : attempt->memory);
    record_put_number(result, "lines", *attempt->output.lines);
    record_put_number(result, "percent", attempt->percent);
    record_put(result, "busy", busy ? "true" : NULL);
    record_put(result, "spent", spent ? "true" : NULL);
    record_append(result, record_of(outputs));
    /* The plugin's outputs or offers. The fields above come first, so they are the ones that count. */
    for (const char *field = record_next_field(said, said.data); field;
         field = record_next_field(said, field))
        if (!field_value(field, "busy"))
            record_put_field(result, field);
    attempt->reported = true;
    attempt->listener(record_of(result), attempt->data);
}

static void streams_drain(Attempt *attempt) {
    stream_drain(&attempt->out, &attempt->output);
    stream_drain(&attempt->err, &attempt->output);
}

/* After this and the grace period. */
static void attempt_kill_after(Attempt *attempt, Usec span) {
    attempt->time_out_at = 0;
    attempt->kill_at =
        g_get_monotonic_time() + span + record_number(record_of(attempt->order), "grace", 5 * SECOND);
    attempt->give_up_at = attempt->kill_at + KILL_PATIENCE;
}

static void on_host_message(Attempt *attempt, Record message) {
    if (message_is(message, SAY_LOG)) {
        /* What it printed before is in the pipes by now, so this keeps the order. */
        stream_relay(&attempt->out, &attempt->output);
        output_log(&attempt->output, (int)record_number(message, "level", TRANCHE_INFO),
                   record_get(message, "text") ?: "");
    } else if (message_is(message, SAY_RESULT) && !attempt->said) {
        attempt->said = record_copy(message);
        if (!record_flag(message, "busy"))
            return;
        streams_drain(attempt);
        attempt->cpu = record_number(message, "cpu", 0);
        attempt->memory = record_number(message, "memory", 0);
        attempt->time_out_at = 0;
        attempt_report(attempt, true, false);
    } else if (message_is(message, SAY_EXTEND)) {
        if (attempt->evidence.stop != STOP_CUT_OFF && !attempt->terminated)
            attempt_kill_after(attempt, CLAMP(record_number(message, "span", 0), 0, HOUR) + ENGINE_MARGIN);
        attempt->listener(message, attempt->data);
    } else if (message_is(message, SAY_PROGRESS) || message_is(message, SAY_READY) ||
               message_is(message, SAY_PLACE) || message_is(message, SAY_ASK)) {
        attempt->percent = (int)record_number(message, "percent", attempt->percent);
        attempt->listener(message, attempt->data);
    }
}

/* Returns whether there may be more to read. */
static bool host_read(Attempt *attempt) {
    int filled = link_is_open(&attempt->host) ? link_fill(&attempt->host) : 0, r;
    Record message;
    while ((r = link_take(&attempt->host, &message)) > 0)
        on_host_message(attempt, message);
    if (filled < 0 || r < 0)
        link_close(&attempt->host);
    return filled > 0;
}

/* `spent` says that processes are left, so that this worker must not be used again. */
static void attempt_conclude(Attempt *attempt, bool spent) {
    while (host_read(attempt) && !spent)
        ;
    streams_drain(attempt);
    attempt->over = true;
    if (!attempt->reported) {
        attempt_report(attempt, false, spent);
        return;
    }
    if (attempt->evidence.wait_status != 0)
        output_log(&attempt->output, TRANCHE_WARNING, "The job's finish call did not return.");
    g_autoptr(GString) message = message_new(SAY_IDLE);
    record_put_number(message, "lines", *attempt->output.lines);
    record_put(message, "spent", spent ? "true" : NULL);
    attempt->listener(record_of(message), attempt->data);
}

static void tree_terminate(Attempt *attempt) {
    if (attempt->terminated)
        return;
    attempt->terminated = true;
    processes_signal_tree(getpid(), SIGTERM);
    processes_signal_tree(getpid(), SIGCONT);
    attempt_kill_after(attempt, 0);
}

static void attempt_reap(Attempt *attempt) {
    struct rusage usage;
    int status;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
        attempt->cpu += usage_cpu(&usage);
        attempt->memory = MAX(attempt->memory, usage.ru_maxrss * (int64_t)KIB);
        if (pid == attempt->pid && !attempt->evidence.exited) {
            attempt->evidence.exited = true;
            attempt->evidence.wait_status = status;
        }
    }
    /* As the subreaper, this process has a child for as long as it has any descendant. */
    if (pid < 0)
        attempt_conclude(attempt, false);
    else if (attempt->evidence.exited)
        tree_terminate(attempt);
}

void attempt_stop(Attempt *attempt, Stop stop, const char *cause) {
    /* Work that has ended by itself keeps its own outcome. */
    if (!attempt->over)
        attempt_reap(attempt);
    if (attempt->over || attempt->terminated || attempt->evidence.stop == STOP_CUT_OFF ||
        (attempt->evidence.stop && stop != STOP_CUT_OFF))
        return;
    attempt->evidence.stop = stop;
    attempt->evidence.cut_off_by = cause;
    Record order = record_of(attempt->order);
    if ((!record_flag(order, "steps") && !order_is_for_node(order)) || attempt->reported) {
        tree_terminate(attempt);
        return;
    }
    /* The engine ends its own steps, and after an abort runs their finally. */
    kill(attempt->pid, stop == STOP_CUT_OFF ? SIGTERM : SIGINT);
    attempt_kill_after(attempt, order_is_for_node(order) ? 2 * ENGINE_MARGIN : ENGINE_MARGIN);
}

void attempt_tell(Attempt *attempt, Record message) {
    if (message_is(message, SAY_STORED) && !attempt->kill_at)
        attempt->time_out_at = g_get_monotonic_time() + HOOK_TIMEOUT;
    link_put(&attempt->host, message);
    link_flush(&attempt->host);
}

Attempt *attempt_start(Record order, AttemptListener *listener, void *data) {
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){record_copy(order),   listener,           data, .out = STREAM_CLOSED,
                         .err = STREAM_CLOSED, .host = LINK_CLOSED};
    attempt->evidence.order = order = record_of(attempt->order);
    output_open(&attempt->output, order, false);
    /* A kill that an earlier batch survived must not be blamed on this one. */
    bool here = !order_is_for_node(order), limited = here && record_get_pair(order, "limit", "MemoryMax");
    if (limited)
        memory_kill_happened();

    attempt->pid = (here ? guard_check(order, &attempt->failure) : 0)
                       ?: work_start(order, &attempt->out, &attempt->err, &outputs_file, &attempt->host,
                                     &attempt->failure);
    if (attempt->pid < 0) {
        attempt->evidence.failure = attempt->failure.text;
        attempt->evidence.superseded = attempt->failure.kind == FAULT_WRONG_STATUS;
        attempt_conclude(attempt, false);
        return attempt;
    }
    if (limited)
        memory_prefer_victim(attempt->pid);
    attempt->evidence.timeout = value_integer(TRANCHE_DURATION, record_get(order, "timeout"));
    if (attempt->evidence.timeout && here)
        attempt->time_out_at = g_get_monotonic_time() + attempt->evidence.timeout;
    return attempt;
}

void attempt_free(Attempt *attempt) {
    if (!attempt)
        return;
    stream_close(&attempt->out);
    stream_close(&attempt->err);
    link_close(&attempt->host);
    output_close(&attempt->output);
    record_free(attempt->said);
    record_free(attempt->order);
    g_free(attempt);
}

bool attempt_is_over(const Attempt *attempt) {
    return attempt->over;
}

static void attempt_mind_clock(Attempt *attempt) {
    Usec now = g_get_monotonic_time();
    if (attempt->time_out_at && now >= attempt->time_out_at)
        attempt_stop(attempt, STOP_TIMEOUT, NULL);
    if (attempt->over || !attempt->kill_at || now < attempt->kill_at)
        return;
    if (now >= attempt->give_up_at) {
        attempt_conclude(attempt, true);
        return;
    }
    /* Again and again, since the tree may grow while it is read. */
    processes_signal_tree(getpid(), SIGKILL);
    attempt->kill_at = now + KILL_INTERVAL;
}

int attempt_wait(Attempt *attempt, int signal_fd, struct pollfd *other, Usec deadline) {
    bool live = attempt && !attempt->over;
    struct pollfd fds[] = {
        {signal_fd, POLLIN, 0},
        other ? *other : (struct pollfd){.fd = -1},
        {live ? attempt->out.read_fd : -1, POLLIN, 0},
        {live ? attempt->err.read_fd : -1, POLLIN, 0},
        {live ? attempt->host.fd : -1, POLLIN | (live && link_unsent(&attempt->host) ? POLLOUT : 0), 0},
    };
    Usec own = !live ? 0 : attempt->kill_at ?: attempt->time_out_at;
    deadline = usec_earliest(own, deadline);
    Usec left = deadline ? MAX(deadline - g_get_monotonic_time(), 0) : 0;
    ppoll(fds, G_N_ELEMENTS(fds), deadline ? &(struct timespec){left / SECOND, left % SECOND * 1000} : NULL,
          NULL);
    if (other)
        other->revents = fds[1].revents;

    struct signalfd_siginfo signals[8];
    ssize_t size = fds[0].revents ? read(signal_fd, signals, sizeof signals) : 0;
    int stop = 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++)
        stop = signals[i].ssi_signo == SIGCHLD ? stop : (int)signals[i].ssi_signo;
    if (!live)
        return stop;

    if (fds[2].revents)
        stream_relay(&attempt->out, &attempt->output);
    if (fds[3].revents)
        stream_relay(&attempt->err, &attempt->output);
    if (fds[4].revents && link_flush(&attempt->host) <= 0)
        host_read(attempt);
    if (size > 0)
        attempt_reap(attempt);
    if (!attempt->over && own)
        attempt_mind_clock(attempt);
    return stop;
}

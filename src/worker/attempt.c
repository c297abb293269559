#include "worker/attempt.h"

#include "common/lines.h"
#include "common/processes.h"
#include "worker/context.h"
#include "worker/guard.h"
#include "worker/host.h"
#include "worker/memory.h"
#include "worker/output.h"

#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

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
    bool reported, over;
};

/* A command's $TRANCHE_OUTPUT. It is opened through /proc, so the command inherits no descriptor. */
static int outputs_fd = -1;
static char outputs_path[48];

static const char *outputs_file_prepare(void) {
    if (outputs_fd < 0) {
        outputs_fd = memfd_create("outputs", MFD_CLOEXEC);
        snprintf(outputs_path, sizeof outputs_path, "/proc/%d/fd/%d", getpid(), outputs_fd);
    }
    return outputs_path;
}

static int outputs_file_read(GString *outputs, Fault *fault) {
    struct stat status;
    if (outputs_fd < 0 || fstat(outputs_fd, &status) < 0 || status.st_size == 0)
        return 0;
    g_auto(Lines) lines = {0};
    int r = (size_t)status.st_size > OUTPUT_BYTES_MAX
                ? fault_set(fault, FAULT_LIMIT, "it is larger than %zu KiB", OUTPUT_BYTES_MAX / KIB)
                : lines_open(&lines, outputs_path, MIB, false, fault);
    fd_close(&outputs_fd);
    for (char *line; r >= 0 && (line = lines_next(&lines));) {
        char *equals = strchr(line, '=');
        if (equals)
            *equals = '\0';
        r = equals ? outputs_set(outputs, line, equals + 1, fault)
                   : fault_invalid(fault, "line %u is not KEY=VALUE", lines.number);
    }
    return r < 0 ? fault_at(fault, "$TRANCHE_OUTPUT") : 0;
}

static void attempt_report(Attempt *attempt, bool busy, bool spent) {
    Record order = record_of(attempt->order), said = record_of(attempt->said);
    g_autoptr(GString) result = message_new(SAY_RESULT);
    g_autoptr(GString) outputs = g_string_new(NULL);
    if (outputs_file_read(outputs, &attempt->failure) < 0)
        attempt->evidence.failure = attempt->failure.text;
    attempt->evidence.said = said;

    record_put(result, "batch", record_get(order, "batch"));
    record_put(result, "attempt", record_get(order, "attempt"));
    verdict_write(result, &attempt->evidence);
    record_put_number(result, "ended", g_get_real_time());
    record_put_number(result, "cpu", attempt->cpu);
    record_put_number(result, "memory", attempt->memory);
    record_put_number(result, "lines", attempt->output.lines);
    record_put_number(result, "percent", attempt->percent);
    record_put(result, "busy", busy ? "true" : NULL);
    record_put(result, "spent", spent ? "true" : NULL);
    if (!attempt->evidence.failure)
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
    } else if (message_is(message, SAY_PROGRESS) || message_is(message, SAY_READY)) {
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
    record_put_number(message, "lines", attempt->output.lines);
    record_put(message, "spent", spent ? "true" : NULL);
    attempt->listener(record_of(message), attempt->data);
}

static void tree_terminate(Attempt *attempt) {
    if (attempt->kill_at)
        return;
    processes_signal_tree(getpid(), SIGTERM);
    processes_signal_tree(getpid(), SIGCONT);
    attempt->time_out_at = 0;
    attempt->kill_at = g_get_monotonic_time() + record_number(record_of(attempt->order), "grace", 5 * SECOND);
    attempt->give_up_at = attempt->kill_at + KILL_PATIENCE;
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
    if (attempt->over || attempt->kill_at)
        return;
    attempt->evidence.stop = stop;
    attempt->evidence.cut_off_by = cause;
    tree_terminate(attempt);
}

void attempt_tell(Attempt *attempt, const char *kind) {
    if (streq(kind, SAY_STORED) && !attempt->kill_at)
        attempt->time_out_at = g_get_monotonic_time() + HOOK_TIMEOUT;
    link_say(&attempt->host, kind);
    link_flush(&attempt->host);
}

static pid_t attempt_spawn(Attempt *attempt) {
    Record order = record_of(attempt->order);
    if (guard_check(order, &attempt->failure) < 0)
        return -EINVAL;
    if (stream_open(&attempt->out, "stdout") < 0 || stream_open(&attempt->err, "stderr") < 0)
        return fault_failed(&attempt->failure, "cannot make a pipe: %m");
    bool plugin = record_get(order, "plugin");
    g_autoptr(GPtrArray) env = spawn_environment(order, plugin ? NULL : outputs_file_prepare());
    Spawn spawn = {order, attempt->out.write_fd, attempt->err.write_fd, (char *const *)env->pdata};
    if (!plugin)
        return spawn_command(&spawn, &attempt->failure);
    int fd;
    pid_t pid = host_start(&spawn, &fd, &attempt->failure);
    if (pid > 0)
        link_open(&attempt->host, fd, FRAME_FROM_WORKER_MAX - 16 * KIB);
    return pid;
}

Attempt *attempt_start(Record order, AttemptListener *listener, void *data) {
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){record_copy(order),   listener,           data, .out = STREAM_CLOSED,
                         .err = STREAM_CLOSED, .host = LINK_CLOSED};
    attempt->evidence.order = order = record_of(attempt->order);
    output_open(&attempt->output, order);
    /* A kill that an earlier batch survived must not be blamed on this one. */
    bool limited = record_get_pair(order, "limit", "MemoryMax");
    if (limited)
        memory_kill_happened();

    attempt->pid = attempt_spawn(attempt);
    if (attempt->pid < 0) {
        attempt->evidence.failure = attempt->failure.text;
        attempt->evidence.superseded = attempt->failure.kind == FAULT_WRONG_STATUS;
        attempt_conclude(attempt, false);
        return attempt;
    }
    if (limited)
        memory_prefer_victim(attempt->pid);
    attempt->evidence.timeout = value_integer(TRANCHE_DURATION, record_get(order, "timeout"));
    if (attempt->evidence.timeout)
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
        {live ? attempt->host.fd : -1, POLLIN, 0},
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
    if (fds[4].revents)
        host_read(attempt);
    if (size > 0)
        attempt_reap(attempt);
    if (!attempt->over && own)
        attempt_mind_clock(attempt);
    return stop;
}

#include "worker/courier.h"

#include "common/logline.h"
#include "common/status.h"
#include "common/text.h"
#include "common/times.h"
#include "config.h"
#include "worker/output.h"
#include "worker/slurm.h"
#include "worker/spawn.h"
#include "worker/uplink.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define REASON_EVERY_MAX (30 * SECOND)
/* For srun to leave, and for a node to kill its work. */
#define MARGIN SECOND

typedef struct {
    Record order;
    Link parent, node;
    Output output;
    pid_t srun;
    int signal_fd, srun_fd;
    char job[24];
    GString *said, *lines; /* by srun; of the log, up to the end of a line */
    /* Monotonic, and 0 when not set. */
    Usec answered_at, ask_at, ask_delay;
    bool stopped, reported, over, corked;
} Courier;

static void tell_place(const char *format, ...) G_GNUC_PRINTF(1, 2);
static void tell_place(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GString *message = message_new(SAY_PLACE);
    record_put(message, "place", text);
    uplink_tell(message);
}

static void report(Courier *courier, Status status, const char *reason) {
    GString *result = message_new(SAY_RESULT);
    record_put(result, "status", status_name(status));
    record_put(result, "reason", reason);
    record_put(result, "settled", "true");
    if (!courier->reported)
        uplink_tell(g_steal_pointer(&result));
    record_free(result);
}

static void send_order(Courier *courier) {
    g_autoptr(GString) order = message_new(SAY_START);
    record_put(order, "queue-version", TRANCHE_VERSION);
    RECORD_FOREACH(pair, courier->order, "param") {
        const char *value = strchr(pair, '=');
        record_put(order, "needs",
                   value && value[1] == '/' && access(value + 1, F_OK) == 0 ? value + 1 : NULL);
    }
    record_append(order, courier->order);
    for (const char *const *key = (const char *[]){"slurm", "journal", "log-file", NULL}; *key; key++)
        record_remove(order, *key);
    link_put(&courier->node, record_of(order));
}

static void lines_pass_on(Courier *courier, const char *text) {
    GString *lines = g_string_append(courier->lines, text);
    const char *at = lines->str;
    for (const char *end; (end = strchr(at, '\n')); at = end + 1) {
        LogLine line;
        g_autofree char *own = g_strndup(at, (size_t)(end + 1 - at));
        if (log_line_read(own, nuls_restore(own, strlen(own)), &line))
            output_repeat(&courier->output, &line);
    }
    output_flush(&courier->output);
    g_string_erase(lines, 0, at - lines->str);
}

static void on_node_message(Courier *courier, Record message) {
    if (message_is(message, SAY_BEAT)) {
        if (!courier->answered_at) {
            g_strlcpy(courier->job, record_get(message, "job") ?: "", sizeof courier->job);
            tell_place("Slurm job %s on %.80s", courier->job, record_get(message, "node") ?: "");
        }
        courier->answered_at = g_get_monotonic_time();
        courier->ask_at = 0;
        link_put(&courier->node, message);
        /* Slurm holds a second write for 40 ms unless the first was answered, so this one waits for the "go".
         */
        if ((courier->corked = record_flag(message, "ready")))
            uplink_tell(message_new(SAY_READY));
    } else if (message_is(message, SAY_LINES))
        lines_pass_on(courier, record_get(message, "text") ?: "");
    else if (!message_is(message, SAY_IDLE)) {
        GString *copy = record_copy(message);
        /* So a result is stored while srun is still leaving. */
        record_put(copy, "busy", message_is(message, SAY_RESULT) ? "true" : NULL);
        uplink_tell(copy);
    }
    courier->reported |= message_is(message, SAY_RESULT);
    courier->over |=
        message_is(message, SAY_IDLE) || (message_is(message, SAY_RESULT) && !record_flag(message, "busy"));
}

/* Gives whether srun's stderr is still open. */
static bool srun_read(Courier *courier) {
    char text[KIB];
    ssize_t size = read(courier->srun_fd, text, sizeof text);
    if (size <= 0)
        fd_close(&courier->srun_fd);
    else if (courier->said->len < 4 * KIB)
        g_string_append_len(courier->said, text, size);
    const char *queued = strstr(courier->said->str, "srun: job ");
    if (queued && !*courier->job && sscanf(queued, "srun: job %20[0-9] queued", courier->job) == 1)
        courier->ask_at = g_get_monotonic_time();
    return size > 0;
}

static void reason_ask(Courier *courier) {
    g_autofree char *reason = slurm_reason(courier->job);
    tell_place("Slurm job %s is pending%s%.200s", courier->job, reason ? ": " : "", reason ?: "");
    courier->ask_delay = CLAMP(2 * courier->ask_delay, SECOND / 2, REASON_EVERY_MAX);
    courier->ask_at = g_get_monotonic_time() + courier->ask_delay;
}

/* Gives false if there is no work yet, to pass a stop on to. */
static bool signals_read(Courier *courier) {
    struct signalfd_siginfo signal;
    if (read(courier->signal_fd, &signal, sizeof signal) != sizeof signal)
        return true;
    courier->stopped = true;
    link_say(&courier->node, signal.ssi_signo == SIGINT ? SAY_ABORT : SAY_CUT_OFF);
    return courier->answered_at;
}

/* Until the node is done, gone or silent. */
static void courier_relay(Courier *courier) {
    while (!courier->over) {
        if (!courier->corked)
            link_flush(&courier->node);
        Usec silent_at = courier->answered_at ? courier->answered_at + order_lease(courier->order) : 0,
             deadline = usec_earliest(silent_at, courier->ask_at);
        struct pollfd fds[] = {
            {courier->node.fd, POLLIN | (link_unsent(&courier->node) && !courier->corked ? POLLOUT : 0), 0},
            {courier->parent.fd, POLLIN, 0},
            {courier->srun_fd, POLLIN, 0},
            {courier->signal_fd, POLLIN, 0},
        };
        poll(fds, G_N_ELEMENTS(fds),
             deadline ? (int)(MAX(deadline - g_get_monotonic_time(), 0) / MSEC + 1) : -1);
        Record message;
        int r = fds[0].revents ? link_fill(&courier->node) : 0, taken;
        while ((taken = link_take(&courier->node, &message)) > 0)
            on_node_message(courier, message);
        if (fds[1].revents && link_fill(&courier->parent) < 0)
            return;
        while (link_take(&courier->parent, &message) > 0)
            link_put(&courier->node, message);
        courier->corked &= !fds[1].revents && !fds[3].revents;
        if (fds[2].revents)
            srun_read(courier);
        Usec now = g_get_monotonic_time();
        if (r < 0 || taken < 0 || (fds[3].revents && !signals_read(courier)) ||
            (courier->answered_at && now > courier->answered_at + order_lease(courier->order)))
            return;
        if (courier->ask_at && now >= courier->ask_at)
            reason_ask(courier);
    }
}

/* Gives whether it has left by itself. Its status says nothing: it is 0 even after a node has failed. */
static bool srun_await(Courier *courier, Usec span) {
    struct pollfd said = {courier->srun_fd, POLLIN, 0};
    for (Usec until = g_get_monotonic_time() + span, left;
         courier->srun_fd >= 0 && (left = until - g_get_monotonic_time()) > 0;)
        if (poll(&said, 1, (int)(left / MSEC + 1)) > 0)
            srun_read(courier);
    return courier->srun_fd < 0;
}

static void srun_end(Courier *courier) {
    link_close(&courier->node);
    if (!courier->over || !srun_await(courier, 5 * MARGIN)) {
        if (*courier->job)
            slurm_cancel(courier->job);
        kill(courier->srun, SIGTERM);
        srun_await(courier, MARGIN);
        kill(courier->srun, SIGKILL);
    }
    waitpid(courier->srun, NULL, 0);
}

static void report_loss(Courier *courier) {
    g_autofree char *said = text_display(g_strstrip(g_strdelimit(courier->said->str, "\n", ' ')), 500);
    bool began = courier->answered_at,
         passes = began || courier->stopped || !*said ||
                  g_regex_match_simple(
                      "revoked|CANCELLED|Force Terminated|Unable to contact|Node failure|queued.*resources$",
                      said, 0, 0);
    g_autofree char *reason =
        passes ? g_strdup_printf("cut off: Slurm job %s was cancelled, or its node or its srun was lost%s%s",
                                 courier->job, *said ? ": " : "", said)
               : g_strconcat("Slurm could not start it: ", said, NULL);
    /* The nodes of its own spread steps hold leases from it in turn. */
    Usec leases = order_lease(courier->order) * (record_flag(courier->order, "steps") ? 2 : 1);
    if (began && !courier->reported)
        g_usleep((gulong)MAX(courier->answered_at + leases + MARGIN - g_get_monotonic_time(), 0));
    report(courier, passes ? STATUS_INTERRUPTED : STATUS_TECHNICAL_ERROR, reason);
}

/* After an attempt that nobody saw end. Gives false if it is stopped meanwhile. */
static bool fence_await(Courier *courier) {
    Usec left = record_number(courier->order, "fence", 0) - g_get_real_time();
    if (left <= 0)
        return true;
    tell_place("an earlier attempt may run on its node for %s more", span_phrase(left).text);
    return poll(&(struct pollfd){courier->signal_fd, POLLIN, 0}, 1, (int)(left / MSEC + 1)) == 0;
}

void courier_run(Record order, char **own) {
    Courier courier = {order, .said = g_string_new(NULL), g_string_new(NULL)};
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    courier.signal_fd = signalfd(-1, &stops, SFD_CLOEXEC);
    output_open(&courier.output, order, true);
    link_open(&courier.parent, SPAWN_KEPT_FD, FRAME_TO_WORKER_MAX);
    slurm_prepare(own);
    if (!fence_await(&courier)) {
        uplink_fail(status_name(STATUS_INTERRUPTED), "cut off before it began");
        return;
    }

    int ends[2];
    Fault fault;
    courier.srun = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
                       ? fault_failed(&fault, "cannot start srun: %m")
                       : slurm_start(order, ends[1], &courier.srun_fd, &fault);
    if (courier.srun < 0) {
        report(&courier, STATUS_TECHNICAL_ERROR, fault.text);
        return;
    }
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    link_open(&courier.node, ends[0], FRAME_FROM_WORKER_MAX);
    /* At once: later, more than a kilobyte would wait 40 ms within Slurm. */
    send_order(&courier);
    courier_relay(&courier);
    srun_end(&courier);
    if (!courier.over)
        report_loss(&courier);
}

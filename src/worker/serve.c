#include "worker/serve.h"

#include "common/protocol.h"
#include "common/spool.h"
#include "common/text.h"
#include "worker/attempt.h"
#include "worker/resident.h"

#include <sys/socket.h>
#include <sys/un.h>

/* How long a result may wait for the daemon before it goes to the spool as well. */
#define SPOOL_AFTER (250 * MSEC)
#define RECONNECT_MIN (5 * MSEC)
#define RECONNECT_MAX (200 * MSEC)
/* How long a worker with no process waits for the daemon to come back. */
#define ORPHAN_PATIENCE MINUTE

typedef struct {
    const char *socket_path, *name;
    Link link;
    int signal_fd;
    GString *last_word; /* of a host of triggers or of a service */
    Attempt *attempt;
    int64_t batch, number; /* the attempt that is running or whose result is held; 0 for none */
    GString *held;         /* "ready", "ask" or "result", until it is answered */
    GString *place;        /* the last that it told */
    bool leaving;
    /* Monotonic, and 0 when not set. */
    Usec spool_at, connect_at, connect_delay, orphaned_at;
} Service;

static bool holds_result(const Service *service) {
    return message_is(record_of(service->held), SAY_RESULT);
}

static void spool_now(Service *service) {
    int r = service->spool_at ? spool_write(STDIN_FILENO, record_of(service->held)) : 0;
    if (r < 0)
        fprintf(stderr, "Cannot spool the result of batch %" PRId64 ": %s\n", service->batch, g_strerror(-r));
    service->spool_at = r < 0 ? g_get_monotonic_time() + 5 * SECOND : 0;
}

static void on_attempt_message(Record message, void *data) {
    Service *service = data;
    bool result = message_is(message, SAY_RESULT);
    if (result || message_is(message, SAY_READY) || message_is(message, SAY_ASK)) {
        record_free(service->held);
        service->held = record_copy(message);
    }
    if (message_is(message, SAY_PLACE)) {
        record_free(service->place);
        service->place = record_copy(message);
    }
    if (result)
        service->spool_at = g_get_monotonic_time() + (link_is_open(&service->link) ? SPOOL_AFTER : 0);
    service->leaving |= record_flag(message, "spent");
    /* Progress is only a hint, and must not pile up behind a daemon that does not read. */
    if (!message_is(message, SAY_PROGRESS) || link_unsent(&service->link) == 0)
        link_put(&service->link, message);
    link_flush(&service->link);
}

static void forget_result(Service *service) {
    if (service->attempt && holds_result(service))
        attempt_tell(service->attempt, RECORD_LITERAL("say=" SAY_STORED));
    g_clear_pointer(&service->held, record_free);
    g_clear_pointer(&service->place, record_free);
    service->spool_at = service->batch = 0;
}

static bool answers_held(const Service *service, Record message) {
    Record held = record_of(service->held);
    if (message_is(held, SAY_ASK))
        return message_is(message, SAY_REPLY) &&
               streq(record_get(message, "serial"), record_get(held, "serial"));
    return message_is(held, SAY_READY) && message_is(message, SAY_GO);
}

static void on_order(Service *service, Record message) {
    Attempt *attempt = service->attempt && !attempt_is_over(service->attempt) ? service->attempt : NULL;
    if (service->last_word)
        return;
    if (message_is(message, SAY_START) &&
        text_in_list(record_get(message, "call") ?: "", CALL_TRIGGERS "|" CALL_SERVICE)) {
        service->last_word = resident_supervise(&service->link, message, service->signal_fd);
        service->leaving = true;
    } else if (message_is(message, SAY_START) && !attempt && !service->leaving) {
        g_clear_pointer(&service->attempt, attempt_free);
        forget_result(service);
        service->batch = record_number(message, "batch", 0);
        service->number = record_number(message, "attempt", 0);
        service->attempt = attempt_start(message, on_attempt_message, service);
    } else if (message_is(message, SAY_STORED) && holds_result(service)) {
        forget_result(service);
    } else if (attempt && answers_held(service, message)) {
        g_clear_pointer(&service->held, record_free);
        attempt_tell(attempt, message);
    } else if (message_is(message, SAY_ABORT) && attempt) {
        attempt_stop(attempt, STOP_ABORT, NULL);
    } else if (message_is(message, SAY_CUT_OFF) && attempt) {
        attempt_stop(attempt, STOP_CUT_OFF, "the queue was stopped");
    } else if (message_is(message, SAY_DISMISS)) {
        service->leaving = true;
        if (holds_result(service))
            forget_result(service);
        else if (attempt && service->batch)
            attempt_stop(attempt, STOP_CUT_OFF, "the queue no longer knows it");
    }
}

static void service_disconnect(Service *service) {
    link_close(&service->link);
    service->orphaned_at = g_get_monotonic_time();
    service->connect_delay = RECONNECT_MIN;
    service->connect_at = service->orphaned_at + RECONNECT_MIN;
    service->spool_at = service->spool_at ? service->orphaned_at : 0;
}

static void service_connect(Service *service) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, service->socket_path, sizeof address.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        fd_close(&fd);
        service->connect_delay = CLAMP(2 * service->connect_delay, RECONNECT_MIN, RECONNECT_MAX);
        service->connect_at = g_get_monotonic_time() + service->connect_delay;
        return;
    }
    link_open(&service->link, fd, FRAME_TO_WORKER_MAX);
    service->connect_at = service->orphaned_at = 0;

    g_autoptr(GString) hello = message_new(SAY_HELLO);
    record_put(hello, "worker", service->name);
    record_put_number(hello, "batch", service->batch);
    record_put_number(hello, "attempt", service->number);
    link_put(&service->link, record_of(hello));
    if (service->place)
        link_put(&service->link, record_of(service->place));
    if (service->held)
        link_put(&service->link, record_of(service->held));
    if (holds_result(service) && record_flag(record_of(service->held), "busy") &&
        attempt_is_over(service->attempt))
        link_say(&service->link, SAY_IDLE);
    link_flush(&service->link);
}

static void service_exchange(Service *service) {
    int filled = link_fill(&service->link), r;
    Record message;
    while ((r = link_take(&service->link, &message)) > 0)
        on_order(service, message);
    /* A failed write is not the end: what the daemon sent before it went is still to be read. */
    if (filled < 0 || r < 0)
        service_disconnect(service);
    else
        link_flush(&service->link);
}

static bool service_is_done(Service *service, Usec now) {
    if (service->attempt && !attempt_is_over(service->attempt))
        return false;
    /* A result that could not be spooled exists nowhere else. */
    return service->leaving ||
           (service->orphaned_at && !service->spool_at && now > service->orphaned_at + ORPHAN_PATIENCE);
}

int serve(const char *socket_path, const char *name, int signal_fd) {
    Service service = {socket_path, name, LINK_CLOSED, signal_fd, .orphaned_at = g_get_monotonic_time()};
    /* Batches without a directory of their own run here. */
    if (chdir(g_get_home_dir()) < 0 && chdir("/") < 0)
        return EXIT_FAILURE;

    for (Usec now; !service_is_done(&service, now = g_get_monotonic_time());) {
        if (!link_is_open(&service.link) && now >= service.connect_at)
            service_connect(&service);
        if (service.spool_at && now >= service.spool_at)
            spool_now(&service);

        struct pollfd daemon = {service.link.fd, POLLIN | (link_unsent(&service.link) ? POLLOUT : 0), 0};
        if (attempt_wait(service.attempt, signal_fd, &daemon,
                         usec_earliest(service.spool_at, service.connect_at))) {
            service.leaving = true;
            if (service.attempt)
                attempt_stop(service.attempt, STOP_CUT_OFF, "its worker was stopped");
        }
        if (daemon.revents)
            service_exchange(&service);
    }

    /* Without a last word, the daemon must assume that a start it sent was begun. */
    g_autoptr(GString) last_word = service.last_word
                                       ?: holds_result(&service) ? record_copy(record_of(service.held))
                                                                 : message_new(SAY_NOTHING);
    record_put(last_word, "left", "true");
    spool_write(STDIN_FILENO, record_of(last_word));
    link_close(&service.link);
    attempt_free(service.attempt);
    record_free(service.held);
    record_free(service.place);
    return EXIT_SUCCESS;
}

/* One connection, from its first byte to its end. */
#include "gateway/gateway.h"

#include "common/bounds.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#define IDLE_FOR MINUTE
/* A request has this long, and more for each byte of its body. */
#define REQUEST_WITHIN (5 * SECOND)
#define TIME_PER_BYTE (SECOND / 100000)

typedef struct {
    Gateway *gateway;
    Target target;
    GString *body;
    Usec deadline;
    bool begun, answered, too_large, over;
} Session;

/* Takes the text. */
static enum MHD_Result respond(Session *session, struct MHD_Connection *connection, unsigned status,
                               const char *type, GString *text) {
    size_t size = text->len;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, g_string_free(text, false), MHD_RESPMEM_MUST_FREE);
    if (size > 0)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_POST);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    session->answered = true;
    session->deadline = g_get_monotonic_time() + IDLE_FOR + (Usec)size * TIME_PER_BYTE;
    return result;
}

static enum MHD_Result refuse(Session *session, struct MHD_Connection *connection, unsigned status,
                              const char *text) {
    GString *out = g_string_new(NULL);
    rpc_refuse(text, out);
    return respond(session, connection, status, "application/json", out);
}

/* Without a good token, nobody learns which queues there are. */
static enum MHD_Result refuse_for(Session *session, struct MHD_Connection *connection,
                                  const sd_bus_error *error) {
    bool known = sd_bus_error_has_name(error, fault_bus_name(FAULT_BAD_TOKEN));
    if (known || (session->gateway->needs_token &&
                  (!error->name || sd_bus_error_has_name(error, SD_BUS_ERROR_SERVICE_UNKNOWN))))
        return refuse(session, connection, MHD_HTTP_UNAUTHORIZED,
                      known ? error->message : "the token is not that of a running queue of this name");
    return refuse(session, connection, MHD_HTTP_SERVICE_UNAVAILABLE, error->message ?: error->name);
}

static enum MHD_Result metrics_respond(Session *session, struct MHD_Connection *connection) {
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    int count = metrics_write(session->gateway, out, &error);
    if (count < 0 || (count == 0 && session->gateway->needs_token))
        return refuse_for(session, connection, &error);
    return respond(session, connection, MHD_HTTP_OK, "text/plain; version=0.0.4", g_steal_pointer(&out));
}

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result refuse_size(Session *session, struct MHD_Connection *connection) {
    g_autofree char *text = g_strdup_printf("a request may have %zu MiB", CALL_BYTES_MAX / MIB);
    return refuse(session, connection, MHD_HTTP_CONTENT_TOO_LARGE, text);
}

static bool asks_for_metrics(const char *url, const char *method) {
    return streq(url, "/metrics") &&
           (streq(method, MHD_HTTP_METHOD_GET) || streq(method, MHD_HTTP_METHOD_HEAD));
}

/* All that can be refused is, before any of the body is kept. */
static enum MHD_Result request_begin(Session *session, struct MHD_Connection *connection, const char *url,
                                     const char *method) {
    Gateway *gateway = session->gateway;
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    const char *credentials = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    gateway->token = credentials && g_ascii_strncasecmp(credentials, "Bearer ", 7) == 0
                         ? credentials + 7 + strspn(credentials + 7, " ")
                         : NULL;
    if (gateway->needs_token && !gateway->token)
        return refuse(session, connection, MHD_HTTP_UNAUTHORIZED,
                      "it needs the header \"Authorization: Bearer TOKEN\"; see \"tranchectl token create\"");
    if (g_ascii_strtoull(header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "", NULL, 10) > CALL_BYTES_MAX)
        return refuse_size(session, connection);
    if (asks_for_metrics(url, method))
        return MHD_YES;
    if (!target_parse(url, &session->target))
        return refuse(
            session, connection, MHD_HTTP_NOT_FOUND,
            "the paths are /QUEUE, /QUEUE/SERVICE, /QUEUE/batch/ID, /QUEUE/job/NAME and /QUEUE/trigger/ID");
    if (!streq(method, MHD_HTTP_METHOD_POST))
        return refuse(session, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "JSON-RPC is sent by POST");
    return gateway_admit(gateway, session->target.queue, &error) < 0 ? refuse_for(session, connection, &error)
                                                                     : MHD_YES;
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *part, size_t *size,
                                  void **state) {
    Session *session = data;
    if (!*state) {
        *state = session;
        return request_begin(session, connection, url, method);
    }
    if (*size > 0) {
        /* A body in chunks has no size to refuse it by, and cannot be answered before its end. */
        session->too_large |= session->body->len + *size > CALL_BYTES_MAX;
        if (!session->too_large) {
            g_string_append_len(session->body, part, (gssize)*size);
            session->deadline += (Usec)*size * TIME_PER_BYTE;
        }
        *size = 0;
        return MHD_YES;
    }
    if (session->too_large)
        return refuse_size(session, connection);
    if (asks_for_metrics(url, method))
        return metrics_respond(session, connection);
    GString *out = g_string_new(NULL);
    rpc_answer(session->gateway, &session->target, record_of(session->body), out);
    /* Notifications get 200 too: client libraries take any other status as a failure. */
    return respond(session, connection, MHD_HTTP_OK, "application/json", out);
}

static void on_completed(void *data, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code) {
    Session *session = data;
    target_clear(&session->target);
    record_free(session->body);
    *session = (Session){session->gateway, .body = g_string_new(NULL), g_get_monotonic_time() + IDLE_FOR,
                         .over = session->over};
}

static void on_connection(void *data, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code) {
    ((Session *)data)->over |= code == MHD_CONNECTION_NOTIFY_CLOSED;
}

static void refuse_slow(int fd) {
    g_autoptr(GString) body = g_string_new(NULL);
    rpc_refuse("the request did not arrive in time", body);
    g_autofree char *text =
        g_strdup_printf("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: "
                        "application/json\r\nContent-Length: %zu\r\n\r\n%s",
                        body->len, body->str);
    send(fd, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void http_serve(Gateway *gateway) {
    Session session = {gateway, .body = g_string_new(NULL), g_get_monotonic_time() + REQUEST_WITHIN,
                       .begun = true};
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL, NULL, on_request, &session,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, &session, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
        &session, MHD_OPTION_CONNECTION_MEMORY_LIMIT, 32 * KIB, MHD_OPTION_END);
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getpeername(gateway->socket, (struct sockaddr *)&address, &size);
    session.over =
        !daemon || MHD_add_connection(daemon, gateway->socket, (struct sockaddr *)&address, size) != MHD_YES;

    for (Usec left; !session.over && (left = session.deadline - g_get_monotonic_time()) > 0;) {
        fd_set readable, writable, faulty;
        MHD_UNSIGNED_LONG_LONG due;
        int highest = -1;
        FD_ZERO(&readable);
        FD_ZERO(&writable);
        FD_ZERO(&faulty);
        MHD_get_fdset(daemon, &readable, &writable, &faulty, &highest);
        left = highest < 0 || MHD_get_timeout(daemon, &due) == MHD_YES ? 0 : left;
        if (select(highest + 1, &readable, &writable, &faulty,
                   &(struct timeval){left / SECOND, left % SECOND}) < 0)
            continue;
        if (FD_ISSET(gateway->socket, &readable) && !session.begun) {
            session.begun = true;
            session.deadline = g_get_monotonic_time() + REQUEST_WITHIN;
        }
        MHD_run_from_select(daemon, &readable, &writable, &faulty);
    }
    if (!session.over && session.begun && !session.answered)
        refuse_slow(gateway->socket);
    if (daemon)
        MHD_stop_daemon(daemon);
    target_clear(&session.target);
    record_free(session.body);
}

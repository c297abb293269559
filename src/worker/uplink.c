#include "worker/uplink.h"

static Link supervisor;
static int told_percent;

void uplink_open(int fd) {
    link_open(&supervisor, fd, FRAME_TO_WORKER_MAX);
    told_percent = 0;
}

void uplink_tell(GString *message) {
    link_put(&supervisor, record_of(message));
    record_free(message);
    if (link_flush(&supervisor) < 0)
        _exit(EXIT_FAILURE);
}

Record uplink_await(const char *kind) {
    Record message;
    do {
        if (link_receive(&supervisor, &message) < 0)
            _exit(EXIT_FAILURE);
    } while (!message_is(message, kind));
    return message;
}

Record uplink_ask(const char *op, Record fields) {
    static int64_t serial;
    GString *message = message_new(SAY_ASK);
    record_put_number(message, "serial", ++serial);
    record_put(message, "op", op);
    record_append(message, fields);
    uplink_tell(message);
    return uplink_await(SAY_REPLY);
}

void uplink_progress(int percent) {
    if (percent == told_percent)
        return;
    GString *message = message_new(SAY_PROGRESS);
    record_put_number(message, "percent", told_percent = percent);
    uplink_tell(message);
}

void uplink_fail(const char *status, const char *reason) {
    GString *message = message_new(SAY_RESULT);
    record_put(message, "status", status);
    record_put(message, "reason", reason);
    uplink_tell(message);
}

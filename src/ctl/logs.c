#include "ctl/logs.h"

#include "common/logline.h"
#include "ctl/json.h"

/* Streams in a row that break off with no line, before this is taken for more than a restart. */
#define BREAKS_MAX 50

typedef struct {
    bool follow;
    int64_t attempt, number; /* the last line printed */
} Position;

static void append_position(sd_bus_message *message, const void *data) {
    const Position *position = data;
    bus_append(message, "a{sv}", 3, "follow", "b", position->follow, "after-attempt", "x", position->attempt,
               "after-line", "x", position->number);
}

static void note_gap(const Position *position, int64_t attempt, int64_t number) {
    int64_t missing = number - 1 - (attempt == position->attempt ? position->number : 0);
    if (missing <= 0)
        return;
    fflush(stdout);
    fprintf(stderr, "tranchectl: %" PRId64 " lines are no longer in the log\n", missing);
}

static void line_print(const Ctl *ctl, const LogLine *line) {
    if (!streq(ctl_value(ctl, "stream") ?: line->stream, line->stream) ||
        !streq(ctl_value(ctl, "step") ?: line->step, line->step))
        return;
    if (!ctl->json) {
        fwrite(line->text, 1, line->size, stdout);
        fputs(line->partial ? "" : "\n", stdout);
        return;
    }
    g_autofree char *text = g_utf8_make_valid(line->text, (gssize)line->size);
    g_autoptr(json_t) object =
        json_pack("{sIsIsssisssb}", "logged_at", (json_int_t)line->time, "attempt", (json_int_t)line->attempt,
                  "stream", line->stream, "priority", line->priority, "text", text, "partial", line->partial);
    json_object_set_new(object, "step", json_string(line->step));
    json_spell_times(object);
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
}

/* Gives whether the stream came to its proper end. */
static bool stream_print(const Ctl *ctl, int fd, Position *position) {
    g_autoptr(GString) held = g_string_new(NULL);
    char chunk[64 * KIB];
    for (ssize_t n; (n = read(fd, chunk, sizeof chunk)) > 0; fflush(stdout)) {
        const char *at = g_string_append_len(held, chunk, n)->str;
        for (const char *end; (end = memchr(at, '\n', (size_t)(held->str + held->len - at))); at = end + 1) {
            LogLine line;
            if (strncmp(at, LOG_END, strlen(LOG_END)) == 0) {
                char *rest;
                int64_t attempt = strtoll(at + strlen(LOG_END), &rest, 10);
                note_gap(position, attempt, strtoll(rest, NULL, 10) + 1);
                return true;
            }
            if (!log_line_read(at, (size_t)(end + 1 - at), &line))
                continue;
            note_gap(position, line.attempt, line.number);
            line_print(ctl, &line);
            position->attempt = line.attempt;
            position->number = line.number;
        }
        g_string_erase(held, 0, at - held->str);
    }
    return false;
}

int logs_print(Ctl *ctl, int64_t id, bool follow) {
    Position position = {.follow = follow};
    for (int breaks = 0; breaks < BREAKS_MAX; g_usleep(100 * MSEC)) {
        g_autoptr(sd_bus_message) reply = NULL;
        int fd;
        if (client_call(ctl, ASK_BATCH(id, "OpenLog", append_position, &position, .repeatable = true),
                        &reply) < 0) {
            /* Too many readers: one of them will end. */
            if (client_failed_with(ctl, FAULT_LIMIT))
                continue;
            return -EINVAL;
        }
        Usec opened = g_get_monotonic_time();
        if (sd_bus_message_read_basic(reply, 'h', &fd) > 0 && stream_print(ctl, fd, &position))
            return 0;
        breaks = g_get_monotonic_time() - opened > 100 * MSEC ? 0 : breaks + 1;
    }
    return fault_failed(&ctl->fault,
                        "the log of batch %" PRId64 " cannot be read; the queue's own journal says why", id);
}

static int verb_logs(Ctl *ctl) {
    g_autoptr(GArray) ids = NULL;
    return ctl_ids(ctl, 0, &ids) ?: logs_print(ctl, g_array_index(ids, int64_t, 0), ctl_flag(ctl, "follow"));
}

static const TrancheParam logs_flags[] = {
    {"follow", TRANCHE_BOOLEAN, .description = "Go on until the batch has ended"},
    {"step", TRANCHE_STRING, .description = "Only the lines of this step"},
    {"stream", TRANCHE_CHOICE, .description = "Only stdout, stderr or log", .choices = "stdout|stderr|log"},
    {0},
};

const Verb logs_verbs[] = {
    {"logs", "[-f] ID", "Print a batch's output", verb_logs, 1, 1, .flags = logs_flags},
    {0},
};

#include "worker/output.h"

#include "common/bounds.h"
#include "common/journal.h"
#include "common/logline.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <syslog.h>

void output_open(Output *output, Record order, bool sharing) {
    static _Atomic int64_t *lines, spare;
    if (!lines && (lines = mmap(NULL, sizeof *lines, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
                                0)) == MAP_FAILED)
        lines = &spare;
    if (!sharing)
        *lines = 0;
    *output = (Output){.path = g_strdup(record_get(order, "log-file")),
                       .file = -1,
                       .attempt = record_number(order, "attempt", 0)};
    output->lines = lines;
    RECORD_FOREACH(field, order, "journal") {
        output->fields = output->fields ?: g_string_new(NULL);
        record_put_field(output->fields, field);
    }
}

void output_flush(Output *output) {
    if (!output->path && !output->fields)
        fflush(stdout);
    if (!output->path || !output->unwritten || output->unwritten->len == 0)
        return;
    if (output->file < 0)
        output->file = open(output->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    /* A full disk must not fail the batch. The reader reports the gap in the numbers. */
    ssize_t written = write(output->file, output->unwritten->str, output->unwritten->len);
    if (written > 0 && (size_t)written < output->unwritten->len &&
        ftruncate(output->file, lseek(output->file, 0, SEEK_CUR) - written) < 0)
        fd_close(&output->file);
    g_string_truncate(output->unwritten, 0);
}

void output_close(Output *output) {
    fd_close(&output->file);
    g_clear_pointer(&output->fields, record_free);
    g_clear_pointer(&output->unwritten, record_free);
    g_clear_pointer(&output->path, g_free);
}

static void to_journal(GString *fields, const LogLine *line) {
    size_t common = fields->len;
    record_put(fields, "TRANCHE_STREAM", line->stream);
    record_put_number(fields, "TRANCHE_LINE", line->number);
    record_put_number(fields, "PRIORITY", line->priority);
    record_put(fields, "TRANCHE_STEP", *line->step ? line->step : NULL);
    record_put(fields, "TRANCHE_PARTIAL", line->partial ? "1" : NULL);
    journal_send(record_of(fields), line->text, line->size);
    g_string_truncate(fields, common);
}

static void output_line(Output *output, const char *stream, int priority, const char *text, size_t size,
                        bool partial) {
    LogLine line = {
        g_get_real_time(), output->attempt, ++*output->lines, "", priority, partial, "", text, size};
    g_strlcpy(line.step, output->step ?: "", sizeof line.step);
    g_strlcpy(line.stream, stream, sizeof line.stream);
    if (output->fields)
        to_journal(output->fields, &line);
    if (output->path)
        log_line_write(output->unwritten = output->unwritten ?: g_string_new(NULL), &line);
    if (!output->fields && !output->path) {
        FILE *file = streq(stream, "stdout") ? stdout : stderr;
        fwrite(text, 1, size, file);
        fputs(partial ? "" : "\n", file);
    }
}

/* Gives the number of bytes passed on. */
static size_t output_text(Output *output, const char *stream, int priority, Record text, bool to_the_end) {
    size_t done = 0;
    while (done < text.size) {
        const char *start = text.data + done;
        size_t left = text.size - done, size = MIN(left, LOG_LINE_BYTES_MAX);
        const char *end = memchr(start, '\n', MIN(left, size + 1));
        bool partial = !end && size < left;
        if (!end && !partial && !to_the_end)
            break;
        /* Split between characters, or the journal shows both parts as binary. */
        for (int back = 0; partial && back < 3 && (start[size] & 0xc0) == 0x80; back++)
            size--;
        size = end ? (size_t)(end - start) : size;
        output_line(output, stream, priority, start, size, partial);
        done += size + (end != NULL);
    }
    output_flush(output);
    return done;
}

void output_repeat(Output *output, const LogLine *line) {
    output->step = line->step;
    output_line(output, line->stream, line->priority, line->text, line->size, line->partial);
    output->step = NULL;
}

void output_log(Output *output, int priority, const char *text) {
    /* Graver priorities make journald sync, and write to every terminal. */
    output_text(output, "log", CLAMP(priority, LOG_ERR, LOG_DEBUG), (Record){text, strlen(text)}, true);
}

int stream_open(Stream *stream, const char *name) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    /* The write end stays open here too, so that the batch's exit is one wake-up and not three. */
    *stream = (Stream){name, ends[0], ends[1], NULL};
    return 0;
}

static size_t stream_waiting(const Stream *stream) {
    int bytes = 0;
    return stream->read_fd >= 0 && ioctl(stream->read_fd, FIONREAD, &bytes) == 0 ? (size_t)bytes : 0;
}

static void stream_pass_on(Stream *stream, Output *output, bool to_the_end) {
    size_t waiting = stream_waiting(stream);
    if (waiting == 0 && !stream->partial)
        return;
    GString *buffer = stream->partial = stream->partial ?: g_string_new(NULL);
    size_t held = buffer->len;
    ssize_t n =
        waiting ? read(stream->read_fd, g_string_set_size(buffer, held + waiting)->str + held, waiting) : 0;
    g_string_truncate(buffer, held + (size_t)MAX(n, 0));
    g_string_erase(buffer, 0,
                   (gssize)output_text(output, stream->name, LOG_INFO, record_of(buffer), to_the_end));
}

void stream_relay(Stream *stream, Output *output) {
    stream_pass_on(stream, output, false);
}

void stream_drain(Stream *stream, Output *output) {
    stream_pass_on(stream, output, true);
}

void stream_close(Stream *stream) {
    fd_close(&stream->read_fd);
    fd_close(&stream->write_fd);
    g_clear_pointer(&stream->partial, record_free);
}

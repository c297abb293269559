/* Streams one batch's output to stdout, from the journal or its log file. On stdin the daemon sends what to
 * read, and later how many lines there are in all. If it goes away before that, the stream breaks off. */
#include "common/link.h"
#include "common/logline.h"
#include "common/text.h"

#include <poll.h>
#include <systemd/sd-journal.h>

#define FILE_POLL_MSEC 50
#define TAIL_LINES 30

typedef struct {
    const char *path;
    FILE *file;
    sd_journal *journal;
    int64_t attempt, number; /* the furthest line so far, or the one to start after */
    bool caught_up;
    GString *out;
    GQueue *tail; /* if only the last lines are wanted, for people */
} Source;

static bool has_reached(const Source *source, int64_t attempt, int64_t number) {
    return source->attempt > attempt || (source->attempt == attempt && source->number >= number);
}

static void pass_on(Source *source, const LogLine *line) {
    bool seen = has_reached(source, line->attempt, line->number);
    if (seen && !source->caught_up)
        return;
    source->caught_up = true;
    if (!seen) {
        source->attempt = line->attempt;
        source->number = line->number;
    }
    if (source->tail) {
        g_queue_push_tail(source->tail, g_strndup(line->text, MIN(line->size, KIB)));
        g_free(source->tail->length > TAIL_LINES ? g_queue_pop_head(source->tail) : NULL);
        return;
    }
    log_line_write(g_string_truncate(source->out, 0), line);
    fwrite(source->out->str, 1, source->out->len, stdout);
}

static bool file_read(Source *source) {
    source->file = source->file ?: fopen(source->path, "re");
    g_autofree char *text = NULL;
    size_t room = 0;
    bool any = false;
    LogLine line;
    for (ssize_t size; source->file && (size = getline(&text, &room, source->file)) > 0; any = true) {
        if (text[size - 1] != '\n') {
            fseek(source->file, -size, SEEK_CUR);
            break;
        }
        if (log_line_read(text, (size_t)size, &line))
            pass_on(source, &line);
    }
    if (source->file)
        clearerr(source->file);
    return any;
}

/* One pass over the fields, since each lookup by name would be a pass of its own. */
static void entry_read(sd_journal *journal, LogLine *line, GString *text) {
    const void *data;
    size_t size;
    uint64_t time = 0;
    sd_journal_get_realtime_usec(journal, &time);
    *line = (LogLine){.time = (Usec)time};
    g_string_truncate(text, 0);
    SD_JOURNAL_FOREACH_DATA(journal, data, size) {
        char field[96] = "";
        const char *value;
        if (*(const char *)data == '_')
            continue;
        memcpy(field, data, MIN(size, sizeof field - 1));
        if ((value = field_value(field, "MESSAGE")))
            record_append(text,
                          (Record){(const char *)data + (value - field), size - (size_t)(value - field)});
        else if ((value = field_value(field, "TRANCHE_LINE")))
            line->number = strtoll(value, NULL, 10);
        else if ((value = field_value(field, "TRANCHE_ATTEMPT")))
            line->attempt = strtoll(value, NULL, 10);
        else if ((value = field_value(field, "PRIORITY")))
            line->priority = (int)strtol(value, NULL, 10);
        else if ((value = field_value(field, "TRANCHE_STREAM")))
            g_strlcpy(line->stream, value, MIN(strcspn(value, "\t\n") + 1, sizeof line->stream));
        else if ((value = field_value(field, "TRANCHE_STEP")))
            g_strlcpy(line->step, value, MIN(strcspn(value, "\t\n") + 1, sizeof line->step));
        else if (field_value(field, "TRANCHE_PARTIAL"))
            line->partial = true;
    }
    const char *end = memchr(text->str, '\n', text->len);
    line->text = text->str;
    line->size = end ? (size_t)(end - text->str) : text->len;
}

static bool journal_read(Source *source) {
    g_autoptr(GString) text = g_string_new(NULL);
    bool any = false;
    LogLine line;
    for (; sd_journal_next(source->journal) > 0; any = true) {
        entry_read(source->journal, &line, text);
        pass_on(source, &line);
    }
    return any;
}

static int journal_open(Source *source, Record order) {
    int r = sd_journal_open(&source->journal, SD_JOURNAL_LOCAL_ONLY);
    if (r >= 0)
        r = sd_journal_set_data_threshold(source->journal, 0);
    RECORD_FOREACH(match, order, "journal")
        if (r >= 0)
            r = sd_journal_add_match(source->journal, match, 0);
    return r;
}

/* Waits for news. Gives whether stdin has any. */
static bool source_wait(Source *source, int control) {
    int journal = source->journal ? sd_journal_get_fd(source->journal) : -1;
    /* Errors on stdout mean that nobody reads it any more. */
    struct pollfd fds[] = {
        {control, POLLIN, 0}, {STDOUT_FILENO, 0, 0}, {journal < 0 ? -1 : journal, POLLIN, 0}};
    poll(fds, G_N_ELEMENTS(fds), journal < 0 ? FILE_POLL_MSEC : 1000);
    if (fds[1].revents)
        _exit(EXIT_SUCCESS);
    if (journal >= 0)
        sd_journal_process(source->journal);
    return fds[0].revents;
}

static int stream(Source *source, Link *control, bool follow) {
    Record end = {0};
    /* Before the first read, or a file that journald starts in between would be missed. */
    if (source->journal && follow)
        sd_journal_get_fd(source->journal);
    for (bool news = !follow || link_take(control, &end) > 0;; news = source_wait(source, control->fd)) {
        if (news && end.size == 0 && link_receive(control, &end) < 0)
            return EXIT_FAILURE;
        if (news)
            break;
        source->path ? file_read(source) : journal_read(source);
        fflush(stdout);
    }

    int64_t attempt = record_number(end, "attempt", 0), lines = record_number(end, "lines", 0);
    Usec patience = source->path ? 0 : record_number(end, "patience", 0);
    if (patience && lines)
        sd_journal_get_fd(source->journal);
    for (Usec quiet_since = g_get_monotonic_time();; source_wait(source, -1)) {
        if (source->path ? file_read(source) : journal_read(source))
            quiet_since = g_get_monotonic_time();
        if (lines == 0 || has_reached(source, attempt, lines) ||
            g_get_monotonic_time() - quiet_since >= patience)
            break;
        fflush(stdout);
    }
    for (char *text; source->tail && (text = g_queue_pop_head(source->tail)); g_free(text)) {
        g_autofree char *shown = text_display(g_strdelimit(text, "\t", ' '), 500);
        puts(shown);
    }
    if (!source->tail)
        printf(LOG_END "%" PRId64 "\t%" PRId64 "\n", attempt, lines);
    return EXIT_SUCCESS;
}

int main(void) {
    Link control;
    Record message;
    link_open(&control, STDIN_FILENO, 16 * KIB);
    if (isatty(STDIN_FILENO) || link_receive(&control, &message) < 0) {
        fputs("tranche-logs is started by tranched. Use \"tranchectl logs ID\".\n", stderr);
        link_close(&control);
        return 2;
    }
    g_autoptr(GString) copy = record_copy(message);
    g_autoptr(GString) out = g_string_new(NULL);
    Record order = record_of(copy);
    Source source = {record_get(order, "log-file"), .attempt = record_number(order, "after-attempt", 0),
                     .number = record_number(order, "after-line", 0), .out = out,
                     record_flag(order, "tail") ? &(GQueue){0} : NULL};
    int r = source.path ? 0 : journal_open(&source, order);
    if (r < 0)
        fprintf(stderr, "Cannot open the journal: %s\n", g_strerror(-r));
    int status = r < 0 ? EXIT_FAILURE : stream(&source, &control, record_flag(order, "follow"));
    sd_journal_close(source.journal);
    g_clear_pointer(&source.file, fclose);
    link_close(&control);
    return status;
}

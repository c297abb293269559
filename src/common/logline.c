#include "common/logline.h"

void log_line_write(GString *out, const LogLine *line) {
    char head[256];
    int length = snprintf(head, sizeof head, "%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\t%d\t%c\t%s\t",
                          line->time, line->attempt, line->number, line->stream, line->priority,
                          line->partial ? '+' : '.', line->step);
    g_string_append_len(out, head, length);
    record_append(out, (Record){line->text, line->size});
    g_string_append_c(out, '\n');
}

bool log_line_read(const char *text, size_t size, LogLine *line) {
    const char *fields[8] = {text};
    if (size == 0 || text[size - 1] != '\n')
        return false;
    for (size_t i = 1; i < G_N_ELEMENTS(fields); i++) {
        const char *tab = memchr(fields[i - 1], '\t', (size_t)(text + size - fields[i - 1]));
        if (!tab)
            return false;
        fields[i] = tab + 1;
    }
    *line = (LogLine){
        .time = strtoll(fields[0], NULL, 10),
        .attempt = strtoll(fields[1], NULL, 10),
        .number = strtoll(fields[2], NULL, 10),
        .priority = (int)strtol(fields[4], NULL, 10),
        .partial = *fields[5] == '+',
        .text = fields[7],
        .size = (size_t)(text + size - 1 - fields[7]),
    };
    memcpy(line->stream, fields[3], MIN((size_t)(fields[4] - fields[3] - 1), sizeof line->stream - 1));
    memcpy(line->step, fields[6], MIN((size_t)(fields[7] - fields[6] - 1), sizeof line->step - 1));
    return true;
}

void nuls_escape(GString *out, Record bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        if ((guchar)bytes.data[i] <= 1)
            g_string_append_c(out, 1);
        g_string_append_c(out, bytes.data[i] ?: 2);
    }
}

size_t nuls_restore(char *text, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        text[kept++] = text[i] == 1 && i + 1 < size && text[++i] == 2 ? '\0' : text[i];
    return kept;
}

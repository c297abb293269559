#include "common/lines.h"

#include "common/text.h"

#include <fcntl.h>

int lines_open(Lines *lines, const char *path, size_t size_max, bool nul_separated, Fault *fault) {
    bool piped = streq(path, "-");
    *lines =
        (Lines){.name = piped ? "stdin" : path, .bytes = g_string_new(NULL), .nul_separated = nul_separated};
    CLEANUP(fd_close) int fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    char chunk[64 * KIB];
    ssize_t n = -1;
    while (fd >= 0 && (n = read(fd, chunk, sizeof chunk)) > 0)
        if (g_string_append_len(lines->bytes, chunk, n)->len > size_max)
            return fault_set(fault, FAULT_LIMIT, "%s is larger than %g MiB", lines->name,
                             (double)size_max / MIB);
    if (n < 0)
        return fault_failed(fault, "cannot read %s: %m", lines->name);
    if (nul_separated)
        return 0;
    if (memchr(lines->bytes->str, '\0', lines->bytes->len))
        return fault_invalid(fault, "%s holds NUL bytes, as UTF-16 text does: save it as UTF-8", lines->name);
    lines->at = g_str_has_prefix(lines->bytes->str, "\xef\xbb\xbf") ? 3 : 0;
    return 0;
}

void lines_close(Lines *lines) {
    g_clear_pointer(&lines->bytes, record_free);
}

char *lines_next(Lines *lines) {
    while (lines->at < lines->bytes->len) {
        char *line = lines->bytes->str + lines->at;
        size_t length = strcspn(line, lines->nul_separated ? "" : "\r\n");
        lines->at += length + 1 + (line[length] == '\r' && line[length + 1] == '\n');
        lines->number++;
        line[length] = '\0';
        if (strspn(line, lines->nul_separated ? "" : " \t") < length)
            return line;
    }
    return NULL;
}

int lines_read_assignments(Lines *lines, Arguments *arguments, Fault *fault) {
    for (char *line; (line = lines_next(lines));) {
        if (strchr("#;", *g_strstrip(line)))
            continue;
        char *equals = strchr(line, '=');
        if (!equals)
            return fault_invalid(fault, "%s:%u: \"%.80s\" is not of the form KEY=VALUE", lines->name,
                                 lines->number, line);
        *equals = '\0';
        char *name = g_strstrip(line + (g_str_has_prefix(line, "export ") ? 7 : 0)),
             *value = g_strstrip(equals + 1);
        if (!text_is_name(name, "-"))
            return fault_invalid(fault, "%s:%u: \"%.80s\" is not a name", lines->name, lines->number, name);
        char *closing = *value && strchr("\"'", *value) ? strchr(value + 1, *value) : NULL;
        if (closing && strchr("#", closing[1 + strspn(closing + 1, " \t")])) {
            *closing = '\0';
            value++;
        } else if (strstr(value, " #") || strstr(value, "\t#"))
            return fault_invalid(fault,
                                 "%s:%u: the # may start a comment or belong to %s: put the value in quotes",
                                 lines->name, lines->number, name);
        arguments_add(arguments, name, value, GIVEN_TEXT);
    }
    return 0;
}

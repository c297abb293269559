/* Feeds a file of rejects in again: its raw texts are read as if they stood under their headers. */
#include "records.h"

#include <fcntl.h>
#include <unistd.h>

#define REJECTS_BYTES_MAX (1024 * MIB)

enum {
    RAW = 2,
    HEADER = 5,
    WIDTH,
};

/* A spreadsheet may have saved it with another separator, quotes or a byte order mark. */
static char separator_of(const char *text, size_t size, size_t *skip) {
    *skip = g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
    for (const char *separator = ",;\t";
         *separator && g_str_has_prefix(text + *skip + (text[*skip] == '"'), "line"); separator++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(WIDTH, g_free, true);
        g_autofree char *joined = fields_read(text + *skip, text + size, *separator, names)
                                      ? g_strjoinv(",", (char **)names->pdata)
                                      : NULL;
        if (names->len == WIDTH && streq(joined, "line,reason,raw,stage,file,header"))
            return *separator;
    }
    return 0;
}

/* The apostrophe that keeps a spreadsheet from taking it for a formula. */
static const char *unguarded(const char *text) {
    return text + (text[0] == '\'' && text[1] && strchr("=+-@\t\r'", text[1]));
}

static void section_end(TrancheContext *context, const Source *file, GString *text, GArray *sources) {
    if (text->len > 0)
        g_array_append_vals(sources,
                            &(Source){file->path, text->len, text_copy(context, text->str, text->len)}, 1);
    g_string_truncate(text, 0);
}

bool rejects_expand(TrancheContext *context, const Source *file, bool with_header, GArray *sources) {
    char head[64] = "";
    size_t skip, size;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, head, sizeof head - 1);
    if (fd >= 0)
        close(fd);
    char separator = got > 0 ? separator_of(head, (size_t)got, &skip) : 0;
    g_autofree char *all = NULL, *header = NULL;
    if (!separator || file->size > REJECTS_BYTES_MAX || !g_file_get_contents(file->path, &all, &size, NULL))
        return false;

    g_autoptr(GString) text = g_string_new(NULL);
    unsigned before = sources->len;
    for (const char *at = all + skip, *end = all + size; at < end; at++) {
        g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);
        const char *start = at;
        at = fields_read(at, end, separator, fields);
        if (!at || (at > start && fields->len != WIDTH)) {
            tranche_problem(
                context,
                "%s is a file of rejects, and its entry that starts with \"%.12s\" has lost its %d fields; "
                "within raw, a quote is written twice",
                file->path, start, WIDTH);
            break;
        }
        if (start == all + skip || at == start || !*(const char *)fields->pdata[RAW])
            continue;
        if (!streq(header, fields->pdata[HEADER]) || text->len == 0) {
            section_end(context, file, text, sources);
            g_free(header);
            header = g_strdup(fields->pdata[HEADER]);
            if (with_header && *header)
                g_string_append_printf(text, "%s\n", unguarded(header));
        }
        g_string_append_printf(text, "%s\n", unguarded(fields->pdata[RAW]));
    }
    section_end(context, file, text, sources);
    if (sources->len == before)
        tranche_problem(context, "%s is a file of rejects, and has no row to read", file->path);
    return true;
}

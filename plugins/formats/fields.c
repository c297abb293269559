/* CSV a character at a time, for headers and for files of rejects. It reads quotes as scan.c does. */
#include "records.h"

const char *fields_read(const char *at, const char *end, char separator, GPtrArray *fields) {
    g_autoptr(GString) field = g_string_new(NULL);
    for (bool quoted = false, first = true;; at++) {
        if (quoted && at == end)
            return NULL;
        if (!quoted && (at == end || *at == separator || *at == '\n' || *at == '\r')) {
            g_ptr_array_add(fields, g_strndup(field->str, field->len));
            g_string_truncate(field, 0);
            if (at == end || *at != separator)
                return at;
            first = true;
            continue;
        }
        bool doubled = quoted && *at == '"' && at + 1 < end && at[1] == '"';
        if (*at == '"' && !doubled && (quoted || first))
            quoted = !quoted;
        else
            g_string_append_c(field, *at);
        at += doubled;
        first = false;
    }
}

TrancheResult separator_given(TrancheContext *context, char *separator) {
    const char *text = tranche_get_string(context, "separator");
    *separator = !text ? 0 : g_ascii_strcasecmp(text, "tab") == 0 || streq(text, "\\t") ? '\t' : *text;
    return text && ((text[1] && *separator != '\t') || !*text || strchr("\"\r\n", *text) ||
                    (guchar)*text > 127)
               ? REFUSE(context, "the separator must be one ASCII character, or the word tab")
               : TRANCHE_FINISHED;
}

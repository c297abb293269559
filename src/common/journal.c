#include "common/journal.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

void journal_send(Record fields, const char *message, size_t size) {
    g_autoptr(GString) text = g_string_new("MESSAGE=");
    record_append(text, (Record){message, size});
    struct iovec parts[24] = {{text->str, text->len}};
    int count = 1;
    for (const char *field = NULL;
         count < (int)G_N_ELEMENTS(parts) && (field = record_next_field(fields, field));)
        parts[count++] = (struct iovec){(char *)field, strlen(field)};
    sd_journal_sendv(parts, count);
}

/* Writes "USER=DAY" for each account that expires, as one record on stdout. It exists because on some systems
 * /etc/shadow has mode 0, which the daemon, having no capabilities, cannot read. */
#include "common/link.h"

#include <shadow.h>

int main(void) {
    if (access(SHADOW, R_OK) < 0) {
        perror(SHADOW);
        return EXIT_FAILURE;
    }
    g_autoptr(GString) days = g_string_new(NULL);
    /* A record on a link cannot be empty. */
    record_put(days, "", "");
    for (const struct spwd *entry; (entry = getspent());)
        if (entry->sp_expire >= 0)
            record_put_number(days, entry->sp_namp, entry->sp_expire);
    endspent();

    Link link;
    link_open(&link, STDOUT_FILENO, 0);
    link_put(&link, record_of(days));
    int r = link_flush(&link);
    link_close(&link);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Not a bridge to the bus, which could not carry the descriptors of logs and backups. */
#include "ctl/remote.h"

int remote_run(Ctl *ctl, const char *host, const GPtrArray *words) {
    g_autoptr(GString) line = g_string_new("tranchectl");
    g_autofree char *address = g_strconcat("ssh://", host, NULL);
    if (!*host)
        return fault_invalid(&ctl->fault, "option --host needs [USER@]HOST[:PORT]");
    if (!ctl_value(ctl, "queue"))
        g_string_append_printf(line, " --queue=%s", ctl->queue);
    POINTERS_FOREACH(const char, word, words) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append_printf(line, " %s", quoted);
    }
    execlp("ssh", "ssh", "-xT", "--", address, line->str, NULL);
    return fault_failed(&ctl->fault, "cannot run ssh: %m");
}

#include "worker/debugger.h"

#include <sys/prctl.h>

static Record expected;

void debugger_expect(Record question) {
    expected = question;
}

static bool is_traced(void) {
    g_autofree char *status = NULL;
    return !g_file_get_contents("/proc/self/status", &status, NULL, NULL) ||
           !strstr(status, "\nTracerPid:\t0\n");
}

void debugger_await(const char *plugin) {
    g_autofree char *folder = g_path_get_dirname(plugin);
    RECORD_FOREACH(path, expected, "own-plugin") {
        if ((!streq(path, plugin) && !streq(path, folder)) || is_traced())
            continue;
        /* Yama would allow only an ancestor. Other users still cannot attach. */
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        fprintf(stderr, "%s is loaded; waiting for: gdb -p %d\n", plugin, getpid());
        while (!is_traced() && usleep(20 * MSEC) == 0)
            ;
    }
}

#include "worker/memory.h"

#include <systemd/sd-login.h>

bool memory_kill_happened(void) {
    static int64_t known;
    g_autofree char *cgroup = NULL, *events = NULL;
    if (sd_pid_get_cgroup(0, &cgroup) < 0)
        return false;
    g_autofree char *path = g_build_filename("/sys/fs/cgroup", cgroup, "memory.events", NULL);
    const char *line = g_file_get_contents(path, &events, NULL, NULL) ? strstr(events, "\noom_kill ") : NULL;
    int64_t before = known;
    known = line ? strtoll(line + strlen("\noom_kill "), NULL, 10) : 0;
    return known > before;
}

void memory_prefer_victim(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/oom_score_adj", pid);
    g_autoptr(FILE) file = fopen(path, "we");
    if (file)
        fputs("900", file);
}

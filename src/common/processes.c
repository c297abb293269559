#include "common/processes.h"

#include "common/record.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

typedef struct {
    pid_t pid, parent;
    bool chosen;
} Process;

static bool process_read(pid_t pid, Process *process) {
    char path[32];
    g_autofree char *stat = NULL;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    /* The name in brackets may hold anything, so the fields are counted from its end. */
    const char *rest = g_file_get_contents(path, &stat, NULL, NULL) ? strrchr(stat, ')') : NULL;
    if (!rest || strlen(rest) < sizeof ") S 1")
        return false;
    *process = (Process){.pid = pid, .parent = (pid_t)strtol(rest + strlen(") S "), NULL, 10)};
    return true;
}

static GArray *processes_list(void) {
    GArray *processes = g_array_new(false, false, sizeof(Process));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    Process process;
    for (const char *name; proc && (name = g_dir_read_name(proc));)
        if (g_ascii_isdigit(*name) && process_read((pid_t)strtol(name, NULL, 10), &process))
            g_array_append_val(processes, process);
    return processes;
}

static GArray *descendants_of(pid_t root) {
    GArray *found = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GArray) processes = processes_list();
    g_autoptr(GHashTable) tree = g_hash_table_new(NULL, NULL);
    g_hash_table_add(tree, GINT_TO_POINTER(root));
    for (bool grew = true; grew;) {
        grew = false;
        ARRAY_FOREACH(Process, process, processes) {
            if (process->chosen || !g_hash_table_contains(tree, GINT_TO_POINTER(process->parent)))
                continue;
            grew = process->chosen = true;
            g_hash_table_add(tree, GINT_TO_POINTER(process->pid));
            g_array_append_val(found, process->pid);
        }
    }
    return found;
}

void processes_signal_tree(pid_t root, int signal) {
    g_autoptr(GArray) pids = descendants_of(root);
    ARRAY_FOREACH(pid_t, pid, pids)
        kill(*pid, signal);
}

static void *await_exit(void *data) {
    g_autofree int *pid_and_fd = data;
    siginfo_t info;
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid_and_fd[0], &info, WEXITED | WNOWAIT));
    shutdown(pid_and_fd[1], SHUT_RDWR);
    close(pid_and_fd[1]);
    return NULL;
}

int process_watch(pid_t child) {
    int fd = pidfd_open(child, 0), ends[2];
    /* Valgrind 3.19 has no pidfds, and plugins must run under it. */
    if (fd >= 0 || errno != ENOSYS || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fd;
    g_thread_unref(g_thread_new("watch", await_exit, g_memdup2((int[]){child, ends[1]}, sizeof ends)));
    return ends[0];
}

GArray *processes_pin_tree(pid_t root) {
    g_autoptr(GArray) pids = descendants_of(root);
    GArray *pinned = g_array_new(false, false, sizeof(int));
    g_array_prepend_val(pids, root);
    ARRAY_FOREACH(pid_t, pid, pids) {
        int fd = pidfd_open(*pid, 0);
        if (fd >= 0)
            g_array_append_val(pinned, fd);
    }
    return pinned;
}

unsigned processes_signal_pinned(const GArray *pinned, int signal) {
    unsigned alive = 0;
    ARRAY_FOREACH(int, fd, pinned)
        alive +=
            poll(&(struct pollfd){*fd, POLLIN, 0}, 1, 0) == 0 && pidfd_send_signal(*fd, signal, NULL, 0) == 0;
    return alive;
}

void processes_unpin(GArray *pinned) {
    if (!pinned)
        return;
    ARRAY_FOREACH(int, fd, pinned)
        close(*fd);
    g_array_unref(pinned);
}

unsigned processes_signal_marked(const char *name, const char *value, int signal) {
    g_autoptr(GArray) processes = processes_list();
    unsigned count = 0;
    ARRAY_FOREACH(Process, process, processes) {
        g_autofree char *path = g_strdup_printf("/proc/%d/environ", process->pid), *environment = NULL;
        size_t size;
        if (g_file_get_contents(path, &environment, &size, NULL) &&
            streq(record_get((Record){environment, size + 1}, name), value))
            count += kill(process->pid, signal) == 0;
    }
    return count;
}

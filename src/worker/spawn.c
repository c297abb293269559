#include "worker/spawn.h"

#include "common/protocol.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static int null_fd = -1;

int spawn_prepare_process(Fault *fault) {
    /* All that a child would inherit is made clean here, once, so that a start has little left to do. */
    close_range(3, ~0U, 0);
    /* Not signal(), which refuses the two that glibc's posix_spawn leaves ignored. All zero is SIG_DFL. */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, (uint64_t[8]){0}, NULL, (NSIG - 1) / 8);
    sigset_t handled;
    sigemptyset(&handled);
    for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, 0}; *number; number++)
        sigaddset(&handled, *number);

    int fd = -1;
    if (sigprocmask(SIG_SETMASK, &handled, NULL) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 ||
        (null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0 ||
        (fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return fault_failed(fault, "cannot set up the worker: %m");
    return fd;
}

static void environment_unset(GPtrArray *env, const char *name, size_t length) {
    for (unsigned i = env->len; i-- > 0;) {
        const char *other = env->pdata[i];
        if (*other == *name && strncmp(other, name, length) == 0 && other[length] == '=')
            g_ptr_array_remove_index(env, i);
    }
}

/* Takes "NAME=VALUE" in place of an earlier value. */
static void environment_set(GPtrArray *env, char *assignment) {
    environment_unset(env, assignment, strcspn(assignment, "="));
    g_ptr_array_add(env, assignment);
}

static void environment_put(GPtrArray *env, const char *name, const char *value) {
    if (value)
        environment_set(env, g_strconcat(name, "=", value, NULL));
}

GPtrArray *spawn_environment(Record order, const char *output_path) {
    GPtrArray *env = g_ptr_array_new_null_terminated(64, g_free, true);
    RECORD_FOREACH(assignment, order, "environment")
        g_ptr_array_add(env, g_strdup(assignment));
    if (env->len == 0) {
        g_ptr_array_add(env, g_strdup(DEFAULT_PATH));
        static const char *const plain[] = {"PATH",  "HOME", "USER", "LOGNAME",
                                            "SHELL", "LANG", "TZ",   "XDG_RUNTIME_DIR"};
        for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
            environment_put(env, plain[i], getenv(plain[i]));
    }
    for (char **own = getenv("SLURMD_NODENAME") ? environ : NULL; own && *own; own++)
        if (g_str_has_prefix(*own, "SLURM") || strstr(*own, "_VISIBLE_DEVICES="))
            environment_set(env, g_strdup(*own));
    if (output_path) {
        RECORD_FOREACH(assignment, order, "param")
            environment_set(env, g_strdup(assignment));
        environment_put(env, "TRANCHE_OUTPUT", output_path);
    }
    RECORD_FOREACH(name, order, "unset")
        environment_unset(env, name, strlen(name));
    RECORD_FOREACH(assignment, order, "variable")
        environment_set(env, g_strdup(assignment));
    environment_put(env, WORKER_MARK, getenv(WORKER_MARK));
    environment_put(env, "TRANCHE_QUEUE", record_get(order, "queue"));
    environment_put(env, "TRANCHE_BUS",
                    record_get(order, "queue") ? record_flag(order, "user-bus") ? "user" : "system" : NULL);
    environment_put(env, "TRANCHE_BATCH", record_get(order, "batch"));
    environment_put(env, "TRANCHE_ATTEMPT", record_get(order, "attempt"));
    return env;
}

typedef struct {
    const Spawn *spawn;
    const char *directory;
    mode_t mask;
    pid_t parent;
    char **argv;
    /* What failed. The child writes these into the parent's memory. */
    const char *action, *object;
    int error;
} Child;

static Child child_plan(const Spawn *spawn, pid_t parent) {
    return (Child){spawn, record_get(spawn->order, "directory"),
                   (mode_t)record_number(spawn->order, "umask", 022), .parent = parent};
}

static bool child_fail(Child *child, const char *action, const char *object) {
    child->error = errno;
    child->action = action;
    child->object = object;
    return false;
}

/* Only system calls: this also runs in memory shared with the parent. */
static bool child_set_up(Child *child) {
    sigset_t none;
    sigemptyset(&none);
    umask(child->mask);
    /* Work must not go on behind the back of a queue that has recorded it as cut off. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != child->parent || setpgid(0, 0) < 0 ||
        dup2(null_fd, STDIN_FILENO) < 0 || dup2(child->spawn->out, STDOUT_FILENO) < 0 ||
        dup2(child->spawn->err, STDERR_FILENO) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return child_fail(child, "set up", "the process");
    if (child->directory && chdir(child->directory) < 0)
        return child_fail(child, "enter the directory", child->directory);
    return true;
}

static int child_fault(const Child *child, Fault *fault) {
    return fault_failed(fault, "cannot %s %.400s: %s", child->action, child->object,
                        g_strerror(child->error));
}

static int child_main(void *data) {
    Child *child = data;
    if (child_set_up(child)) {
        execvp(child->argv[0], child->argv);
        child_fail(child, "run", child->argv[0]);
    }
    return 127;
}

pid_t spawn_command(const Spawn *spawn, Fault *fault) {
    g_autoptr(GPtrArray) argv = record_values(spawn->order, "argv");
    Child child = child_plan(spawn, getpid());
    child.argv = (char **)argv->pdata;
    if (argv->len == 0)
        return fault_failed(fault, "the command line is empty");

    /* As posix_spawn does, which has no parent-death signal and searches the wrong PATH. execvp copies
     * argv to the stack for a script without "#!". */
    size_t stack_size = 64 * KIB + (argv->len + 1) / 2 * 2 * sizeof(char *);
    g_autofree char *stack = g_malloc(stack_size);
    char **own = environ;
    environ = (char **)spawn->env;
    pid_t pid = clone(child_main, stack + stack_size, CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    environ = own;
    if (pid < 0)
        return fault_failed(fault, "cannot start a process: %m");
    if (!child.action)
        return pid;
    waitpid(pid, NULL, 0);
    return child_fault(&child, fault);
}

int spawn_enter_child(const Spawn *spawn, pid_t parent, int keep, Fault *fault) {
    Child child = child_plan(spawn, parent);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    bool good = child_set_up(&child);
    null_fd = STDIN_FILENO;
    if (keep != SPAWN_KEPT_FD)
        dup3(keep, SPAWN_KEPT_FD, O_CLOEXEC);
    close_range(SPAWN_KEPT_FD + 1, ~0U, 0);
    environ = (char **)spawn->env;
    return good ? 0 : child_fault(&child, fault);
}

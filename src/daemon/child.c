#include "daemon/child.h"

#include <spawn.h>
#include <sys/wait.h>

int child_start(Daemon *daemon, const ChildPlan *plan, sd_event_source **source,
                sd_event_child_handler_t on_exit, void *data, Fault *fault) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, defaults;
    sigemptyset(&none);
    sigfillset(&defaults);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, plan->in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, plan->out, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid;
    int error = posix_spawn(&pid, plan->argv[0], &actions, &attributes, plan->argv, plan->env);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0 &&
        (error = -MIN(sd_event_add_child(daemon->event, source, pid, WEXITED, on_exit, data), 0)) != 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return error ? fault_failed(fault, "cannot start %s: %s", plan->argv[0], g_strerror(error)) : 0;
}

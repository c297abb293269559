#include "worker/resident.h"

#include "common/processes.h"
#include "common/times.h"
#include "worker/spawn.h"
#include "worker/verdict.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pid_t host_fork(Link *link, Record order, Activity *activity) {
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    GPtrArray *env = spawn_environment(order, NULL);
    Fault fault;
    if (spawn_enter_child(&(Spawn){order, STDOUT_FILENO, STDERR_FILENO, (char *const *)env->pdata}, parent,
                          link->fd, &fault) < 0)
        _exit(EXIT_FAILURE);
    link->fd = SPAWN_KEPT_FD;
    fcntl(link->fd, F_SETFL, 0);
    if (streq(record_get(order, "call"), CALL_SERVICE))
        service_serve(link, order, activity);
    triggers_serve(link, order, activity);
}

/* Gives whether it hung. */
static bool host_await(pid_t host, const Link *link, const Activity *activity, Usec patience, int signal_fd,
                       int *wait_status) {
    for (;;) {
        Usec since = activity->since, now = g_get_monotonic_time();
        if (since && now - since >= patience) {
            kill(host, SIGKILL);
            waitpid(host, wait_status, 0);
            return true;
        }
        struct signalfd_siginfo signal;
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, (int)(((since ?: now) + patience - now) / MSEC + 1));
        /* The host takes the end of its link as the word to stop. */
        while (read(signal_fd, &signal, sizeof signal) == sizeof signal)
            if (signal.ssi_signo != SIGCHLD)
                shutdown(link->fd, SHUT_RD);
        for (pid_t pid; (pid = waitpid(-1, wait_status, WNOHANG)) > 0;)
            if (pid == host)
                return false;
    }
}

GString *resident_supervise(Link *link, Record order, int signal_fd) {
    GString *last_word = message_new(SAY_RESULT);
    Usec patience = record_number(order, "patience", MINUTE);
    Activity *activity =
        mmap(NULL, sizeof *activity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t host = activity == MAP_FAILED ? -1 : host_fork(link, order, activity);
    if (host < 0) {
        record_put(last_word, "reason", "cannot start a process for the plugin");
        return last_word;
    }

    Evidence evidence = {order, .exited = true};
    bool hung = host_await(host, link, activity, patience, signal_fd, &evidence.wait_status);
    processes_signal_tree(getpid(), SIGKILL);
    g_autofree char *said =
        hung ? g_strdup_printf("the plugin did not return within %s", span_phrase(patience).text)
             : g_strndup(activity->reason, sizeof activity->reason);
    record_put_number(last_word, "trigger", activity->trigger);
    if (*said)
        record_put(last_word, "reason", said);
    else if (activity->since || evidence.wait_status != 0)
        verdict_write(last_word, &evidence);
    else
        record_put(last_word, "reason", "its worker was stopped");
    munmap(activity, sizeof *activity);
    return last_word;
}

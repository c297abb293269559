#include "common/processes.h"
#include "daemon/child.h"
#include "daemon/launcher.h"

#include <fcntl.h>
#include <sys/file.h>

static int on_exited(sd_event_source *source, const siginfo_t *info, void *data) {
    sd_event_source_set_floating(source, false);
    return 0;
}

static int launch(Worker *worker, const WorkerPlan *plan, char **argv, int spool_fd, Fault *fault) {
    g_assert(plan->uid == getuid());
    /* The lock lasts as long as the worker's stdin, so a later daemon can tell whether it lives. */
    if (flock(spool_fd, LOCK_EX | LOCK_NB) < 0)
        return fault_failed(fault, "cannot lock the spool: %m");
    g_auto(GStrv) env = g_environ_setenv(g_get_environ(), WORKER_MARK, worker->name, true);
    return child_start(worker->daemon, &(ChildPlan){argv, env, spool_fd, STDERR_FILENO}, NULL, on_exited,
                       NULL, fault);
}

static void kill_marked(Worker *worker) {
    processes_signal_marked(WORKER_MARK, worker->name, SIGKILL);
}

static void probe(Worker *worker) {
    CLEANUP(fd_close) int fd = open(worker->spool_path, O_RDONLY | O_CLOEXEC);
    bool alive = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
    if (!alive && processes_signal_marked(WORKER_MARK, worker->name, SIGKILL) == 0)
        worker_ended(worker, "it ended at once");
}

const Launcher direct_launcher = {"direct", launch, probe, kill_marked};

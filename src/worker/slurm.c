#include "worker/slurm.h"

#include "common/paths.h"
#include "common/text.h"
#include "common/value.h"

#include <signal.h>
#include <sys/prctl.h>

#define SPAWN (G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_LEAVE_DESCRIPTORS_OPEN)

static GStrv own_environment;

void slurm_prepare(char **environment) {
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (; *environment; environment++)
        if (!g_str_has_prefix(*environment, "SLURM") || g_str_has_prefix(*environment, "SLURM_CONF"))
            g_strv_builder_add(kept, *environment);
    own_environment = g_strv_builder_end(kept);
}

static int64_t limit_of(Record order, const char *name) {
    return g_ascii_strtoll(record_get_pair(order, "limit", name) ?: "0", NULL, 10);
}

static void add_request(Record order, GPtrArray *argv) {
    Usec timeout = value_integer(TRANCHE_DURATION, record_get(order, "timeout"));
    int64_t cpus = (limit_of(order, "CPUQuota") + 99) / 100, memory = limit_of(order, "MemoryMax");
    g_ptr_array_add(argv, g_strdup_printf("--job-name=tranche-%s-%s", record_get(order, "queue"),
                                          record_get(order, "batch")));
    g_ptr_array_add(argv,
                    g_strdup_printf("--cpus-per-task=%" PRId64, cpus ?: record_number(order, "slots", 1)));
    if (memory > 0)
        g_ptr_array_add(argv, g_strdup_printf("--mem=%" PRId64 "M", (memory - 1) / (int64_t)MIB + 1));
    /* In minutes, and later than the node's own timeout, which gives the better reason. */
    if (timeout > 0)
        g_ptr_array_add(argv,
                        g_strdup_printf("--time=%" PRId64,
                                        timeout / MINUTE + record_number(order, "grace", 0) / MINUTE + 2));
    RECORD_FOREACH(setting, order, "cluster") {
        g_autofree char *name = g_ascii_strdown(setting, (gssize)strcspn(setting, "="));
        if (streq(name, "option"))
            g_ptr_array_add(argv, g_strdup(field_value(setting, "Option")));
        else if (!streq(name, "lease"))
            g_ptr_array_add(argv, g_strconcat("--", name, strchr(setting, '='), NULL));
    }
}

/* On SIGTERM srun cancels its job, and on SIGKILL it may leave it running. */
static void end_with_parent(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
}

pid_t slurm_start(Record order, int channel, int *messages, Fault *fault) {
    for (const char *const *name = (const char *[]){"PrivateTmp", "PrivateNetwork", "TasksMax", NULL}; *name;
         name++)
        if (limit_of(order, *name))
            return fault_failed(fault, "Slurm cannot give it the property %s", *name);
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(16, g_free, true);
    g_autoptr(GError) error = NULL;
    for (const char *const *word = (const char *[]){"srun", "--unbuffered", "--nodes=1", "--ntasks=1",
                                                    "--mpi=none", "--chdir=/", NULL};
         *word; word++)
        g_ptr_array_add(argv, g_strdup(*word));
    add_request(order, argv);
    g_ptr_array_add(argv, path_beside_program("tranche-worker"));
    g_ptr_array_add(argv, g_strdup("node"));
    GPid pid;
    return g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)argv->pdata,
                                            (const char *const *)own_environment,
                                            SPAWN | G_SPAWN_DO_NOT_REAP_CHILD, end_with_parent, NULL, channel,
                                            channel, -1, NULL, NULL, 0, &pid, NULL, NULL, messages, &error)
               ? pid
               : fault_failed(fault, "%s", error->message);
}

char *slurm_reason(const char *job) {
    char *argv[] = {"squeue", "--noheader", "--format=%r", "--jobs", (char *)job, NULL}, *text = NULL;
    g_spawn_sync(NULL, argv, own_environment, SPAWN | G_SPAWN_STDERR_TO_DEV_NULL, end_with_parent, NULL,
                 &text, NULL, NULL, NULL);
    if (text && (!*g_strstrip(text) || streq(text, "None")))
        g_clear_pointer(&text, g_free);
    return text;
}

void slurm_cancel(const char *job) {
    g_spawn_async(NULL, (char *[]){"scancel", (char *)job, NULL}, own_environment,
                  SPAWN | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL);
}

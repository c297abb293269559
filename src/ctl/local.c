#include "ctl/local.h"

#include "common/paths.h"
#include "common/spool.h"
#include "common/text.h"
#include "config.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pid_t worker_pid;

bool is_job_file(const char *word) {
    g_autofree char *lower = g_ascii_strdown(word, -1);
    return g_str_has_suffix(lower, ".yaml") || g_str_has_suffix(lower, ".yml");
}

/* What its batches are called. The ending tells them from those of an installed job. */
static char *name_for_file(const char *path) {
    g_autofree char *base = g_path_get_basename(path);
    *strrchr(base, '.') = '\0';
    g_strcanon(base, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-.", '_');
    return g_strdup_printf("%s%.58s.yaml", g_ascii_isalpha(*base) ? "" : "_", base);
}

int local_question(Ctl *ctl, const char *call, const char *job, GString **made) {
    g_autoptr(GString) question = message_new(SAY_START);
    g_autofree char *name = is_job_file(job) ? name_for_file(job) : g_strdup(job);
    record_put(question, "call", call);
    record_put(question, "job", name);
    record_put(question, "shown", is_job_file(job) ? job : NULL);
    if (is_job_file(job) && definition_read(job, question, &ctl->fault) < 0)
        return -EINVAL;
    *made = g_steal_pointer(&question);
    return 0;
}

static void pass_signal_on(int number) {
    kill(worker_pid, number);
}

/* The question goes in a file, where other users cannot see it. The worker writes its answer over it. */
static int worker_run(Ctl *ctl, Record question, GString **answer) {
    g_autofree char *program = path_beside_program(LIBRARY_FROM_BINDIR "/tranche-worker");
    CLEANUP(fd_close) int fd = memfd_create("question", MFD_CLOEXEC);
    int r = fd < 0 ? -errno : spool_write(fd, question);
    if (r < 0 || (worker_pid = fork()) < 0)
        return fault_failed(&ctl->fault, "cannot start %s: %s", program, g_strerror(r < 0 ? -r : errno));
    if (worker_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
        dup2(fd, STDIN_FILENO);
        execl(program, program, "run", NULL);
        fprintf(stderr, "tranchectl: cannot run %s: %s\n", program, strerror(errno));
        _exit(EXIT_CALL_FAILED);
    }
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction before[G_N_ELEMENTS(numbers)];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = pass_signal_on}, &before[i]);
    TEMP_FAILURE_RETRY(waitpid(worker_pid, NULL, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaction(numbers[i], &before[i], NULL);
    *answer = spool_read(fd);
    return message_is(record_of(*answer), SAY_RESULT)
               ? 0
               : fault_failed(&ctl->fault, "the worker ended without a result");
}

int local_ask(Ctl *ctl, const GString *question, GString **answer, unsigned *problems) {
    unsigned count = 0;
    if (worker_run(ctl, record_of(question), answer) < 0)
        return -EINVAL;
    RECORD_FOREACH(problem, record_of(*answer), "problem") {
        g_autofree char *shown = text_display(problem, 4 * KIB);
        if (!problems || !ctl->json)
            fprintf(stderr, "%s\n", shown);
        count++;
    }
    if (problems)
        *problems = count;
    const char *refusal = record_get(record_of(*answer), "refused");
    return refusal && !(problems && count) ? fault_invalid(&ctl->fault, "%s", refusal) : 0;
}

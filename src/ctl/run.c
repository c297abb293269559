/* "run" has tranche-worker do the job on this terminal, and prints its result. */
#include "common/paths.h"
#include "common/protocol.h"
#include "common/spool.h"
#include "common/status.h"
#include "common/text.h"
#include "config.h"
#include "ctl/json.h"
#include "ctl/request.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pid_t worker_pid;

static void pass_signal_on(int number) {
    kill(worker_pid, number);
}

/* The request goes in a file, where other users cannot see it. The worker writes its result over it. */
static int worker_run(Ctl *ctl, GString *exchange) {
    g_autofree char *program = path_beside_program(LIBRARY_FROM_BINDIR "/tranche-worker");
    CLEANUP(fd_close) int fd = memfd_create("request", MFD_CLOEXEC);
    int r = fd < 0 ? -errno : spool_write(fd, record_of(exchange));
    if (r < 0 || (worker_pid = fork()) < 0)
        return fault_failed(&ctl->fault, "cannot start the job: %s", g_strerror(r < 0 ? -r : errno));
    if (worker_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(fd, STDIN_FILENO);
        execl(program, program, "run", NULL);
        fprintf(stderr, "tranchectl: cannot run %s: %s\n", program, strerror(errno));
        _exit(EXIT_CALL_FAILED);
    }
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++)
        signal(*number, pass_signal_on);
    TEMP_FAILURE_RETRY(waitpid(worker_pid, NULL, 0));

    g_autoptr(GString) result = spool_read(fd);
    if (!message_is(record_of(result), SAY_RESULT))
        return fault_failed(&ctl->fault, "the worker ended without a result");
    record_append(g_string_truncate(exchange, 0), record_of(result));
    return 0;
}

static json_t *json_shown(const char *text) {
    g_autofree char *shown = text_display(text, SIZE_MAX);
    return json_string(text && text_is_valid(text) ? text : shown);
}

static void result_print(const Ctl *ctl, const char *job, Record result) {
    const char *status = record_get(result, "status"), *reason = record_get(result, "reason");
    g_autoptr(json_t) outputs = json_object();
    RECORD_FOREACH(pair, result, "output") {
        g_autofree char *name = g_strndup(pair, strcspn(pair, "=")), *shown = text_display(pair, SIZE_MAX);
        json_object_set_new(outputs, name, json_shown(field_value(pair, name)));
        if (!ctl->json)
            puts(shown);
    }
    if (ctl->json) {
        int64_t code = record_number(result, "exit-code", -1);
        g_autoptr(json_t) summary =
            json_pack("{sssssosOso}", "job", job, "status", status, "reason", json_shown(reason), "outputs",
                      outputs, "exit_code", code < 0 ? json_null() : json_integer(code));
        json_print(summary);
    } else if (!streq(status, status_name(STATUS_FINISHED))) {
        g_autofree char *shown = text_display(reason, SIZE_MAX);
        fprintf(stderr, "%s: %s%s%s\n", job, status, reason ? ": " : "", shown);
    }
}

static int verb_run(Ctl *ctl) {
    g_autoptr(Arguments) params = arguments_new();
    const char *job;
    if (request_read(ctl, 0, &job, params) < 0 || request_add_surroundings(ctl) < 0)
        return -EINVAL;
    g_autoptr(GString) exchange = message_new(SAY_START);
    record_put(exchange, "job", job);
    /* So that stdout is the JSON alone. */
    record_put(exchange, "quiet-stdout", ctl->json ? "true" : NULL);
    ARRAY_FOREACH(Given, given, params->given)
        record_put_pair(exchange, "given", given->name, given->value);
    ARRAY_FOREACH(Given, given, ctl->passed->given)
        if (!streq(given->name, "environment"))
            record_put(exchange, given->name, given->value);
    if (worker_run(ctl, exchange) < 0)
        return -EINVAL;

    Record result = record_of(exchange);
    if (record_get(result, "refused"))
        return fault_invalid(&ctl->fault, "%s", record_get(result, "refused"));
    result_print(ctl, job, result);
    return status_is_success(status_from_name(record_get(result, "status"))) ? EXIT_SUCCESS
                                                                             : EXIT_BATCH_FAILED;
}

static const TrancheParam run_flags[] = {
    PARAMS_FLAG,
    {0},
};

const Verb run_verbs[] = {
    {"run", "[OPTIONS] JOB [KEY=VALUE...] | [KEY=VALUE...] -- COMMAND [ARG...]",
     "Run a job here and now, with no queue", verb_run, 0, ANY_NUMBER, run_flags, .takes_command = true},
    {0},
};

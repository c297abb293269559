#include "worker/foreground.h"

#include "common/descriptor.h"
#include "common/paths.h"
#include "common/protocol.h"
#include "common/spool.h"
#include "common/status.h"
#include "worker/attempt.h"

#include <sys/stat.h>

typedef struct {
    Attempt *attempt;
    GString *result;
} Foreground;

static void on_message(Record message, void *data) {
    Foreground *foreground = data;
    if (!message_is(message, SAY_RESULT))
        return;
    foreground->result = record_copy(message);
    if (record_flag(message, "busy"))
        attempt_tell(foreground->attempt, SAY_STORED);
}

static GString *carry_out(Record order, int signal_fd) {
    Foreground foreground = {0};
    g_autoptr(Attempt) attempt = foreground.attempt = attempt_start(order, on_message, &foreground);
    while (!attempt_is_over(attempt))
        if (attempt_wait(attempt, signal_fd, NULL, 0))
            attempt_stop(attempt, STOP_ABORT, NULL);
    return foreground.result;
}

static Status status_of(const GString *result) {
    return status_from_name(record_get(record_of(result), "status"));
}

/* Checks the parameters into `order` if this file offers the job: 1 if it does. */
static int try_plugin(const char *path, const char *job, const Arguments *params, GString *order,
                      int signal_fd, Fault *fault) {
    g_autoptr(GString) question = message_new(SAY_START);
    order_put_describe(question, path);
    g_autoptr(GString) answer = carry_out(record_of(question), signal_fd);
    g_autoptr(GArray) offers = NULL;
    if (status_of(answer) == STATUS_ABORTED)
        return fault_failed(fault, "aborted");
    if (descriptors_read(record_of(answer), path, &offers, fault) < 0) {
        fprintf(stderr, "Skipping %s: %s\n", path, record_get(record_of(answer), "reason") ?: fault->text);
        return 0;
    }

    ARRAY_FOREACH(Descriptor, offer, offers) {
        if (offer->kind != KIND_JOB || !streq(offer->name, job))
            continue;
        g_autofree char *here = g_get_current_dir();
        record_put(order, "plugin", path);
        if (params_check(&(ParamRules){offer->params, "parameter", "param", here}, params, order, fault) < 0)
            return fault_at(fault, "job %s", job);
        record_put(order, "has-after-submit", offer->flags & JOB_HAS_AFTER_SUBMIT ? "true" : NULL);
        return 1;
    }
    return 0;
}

static int find_job(const char *job, const Arguments *params, GString *order, int signal_fd, Fault *fault) {
    if (streq(job, command_job.name))
        return params_check(&(ParamRules){.noun = "parameter", .key = "param"}, params, order, fault);
    g_auto(GStrv) folders = plugin_folders(true);
    g_autoptr(GPtrArray) paths = plugin_folders_list(folders);
    POINTERS_FOREACH(const char, path, paths) {
        int r = g_str_has_suffix(path, PLUGIN_SUFFIX) ? try_plugin(path, job, params, order, signal_fd, fault)
                                                      : 0;
        if (r != 0)
            return r;
    }
    return fault_set(fault, FAULT_NO_SUCH_JOB, "there is no job \"%.80s\"", job);
}

static int order_build(Record request, GString *order, int signal_fd, Fault *fault) {
    g_autoptr(Arguments) params = arguments_new();
    arguments_add_pairs(params, request, "given");
    record_append(order, request);
    for (char **assignment = environ; *assignment; assignment++)
        record_put(order, "environment", *assignment);
    mode_t mask = umask(0);
    umask(mask);
    record_put_number(order, "umask", mask);
    return find_job(record_get(request, "job"), params, order, signal_fd, fault);
}

static GString *call_job(const char *call, int attempt, Record request, int signal_fd) {
    g_autoptr(GString) order = message_new(SAY_START);
    record_put(order, "call", call);
    record_put_number(order, "attempt", attempt);
    record_append(order, request);
    return carry_out(record_of(order), signal_fd);
}

int foreground_run(int signal_fd) {
    g_autoptr(GString) given = spool_read(STDIN_FILENO), request = g_string_new(NULL), result = NULL;
    if (!message_is(record_of(given), SAY_START))
        return EXIT_FAILURE;
    if (record_flag(record_of(given), "quiet-stdout"))
        dup2(STDERR_FILENO, STDOUT_FILENO);

    Fault fault;
    if (order_build(record_of(given), request, signal_fd, &fault) < 0) {
        result = message_new(SAY_RESULT);
        record_put(result, "refused", fault.text);
    } else if (record_flag(record_of(request), "has-after-submit"))
        result = call_job(CALL_AFTER_SUBMIT, 0, record_of(request), signal_fd);
    if (!result || status_is_success(status_of(result))) {
        record_free(result);
        result = call_job(CALL_RUN, 1, record_of(request), signal_fd);
    }
    return spool_write(STDIN_FILENO, record_of(result)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

#include "worker/verdict.h"

#include "common/protocol.h"
#include "common/times.h"
#include "worker/courier.h"
#include "worker/memory.h"

#include <sys/wait.h>

static bool counts_as_warning(Record order, int code) {
    RECORD_FOREACH(text, order, "warn-exit")
        if (strtol(text, NULL, 10) == code)
            return true;
    return false;
}

static Status judge_stop(const Evidence *evidence, GString *reason) {
    if (evidence->stop == STOP_ABORT) {
        g_string_assign(reason, "aborted");
        return STATUS_ABORTED;
    }
    if (evidence->stop == STOP_CUT_OFF) {
        g_string_printf(reason, "cut off: %s", evidence->cut_off_by);
        return STATUS_INTERRUPTED;
    }
    bool loading = streq(record_get(evidence->order, "call"), CALL_DESCRIBE);
    g_string_printf(reason, "%stimed out after %s", loading ? "it hangs while loading: " : "",
                    span_phrase(evidence->timeout).text);
    return STATUS_TECHNICAL_ERROR;
}

static Status judge_exit(const Evidence *evidence, GString *reason) {
    bool plugin =
        record_get(evidence->order, "plugin") || streq(record_get(evidence->order, "call"), CALL_PIPELINE);
    int code = WEXITSTATUS(evidence->wait_status), number = WTERMSIG(evidence->wait_status);
    if (order_is_for_node(evidence->order)) {
        g_string_assign(reason, "cut off: the process that spoke to its node was killed");
        return STATUS_INTERRUPTED;
    }
    /* A shell passes on its child's kill as an exit code, and under a limit any failure may stem from one. */
    bool suspect = number == SIGKILL || code == 128 + SIGKILL ||
                   (evidence->wait_status != 0 && record_get_pair(evidence->order, "limit", "MemoryMax"));
    if (suspect && memory_kill_happened()) {
        g_string_assign(reason, "killed because it ran out of memory");
        return STATUS_TECHNICAL_ERROR;
    }
    /* That was the engine and not a step, so it is not known how the running steps fared. */
    if (number == SIGKILL && record_flag(evidence->order, "steps")) {
        g_string_assign(reason, "cut off: the process that ran its steps was killed");
        return STATUS_INTERRUPTED;
    }
    if (WIFSIGNALED(evidence->wait_status)) {
        g_string_printf(reason, "%skilled by signal %d (SIG%s, %s)", plugin ? "the plugin was " : "", number,
                        sigabbrev_np(number) ?: "RT", g_strsignal(number));
        return STATUS_TECHNICAL_ERROR;
    }
    if (!record_get(evidence->order, "argv")) {
        g_string_printf(reason, "the plugin called exit(%d) instead of returning", code);
        return STATUS_TECHNICAL_ERROR;
    }
    if (code == 0)
        return STATUS_FINISHED;
    g_string_printf(reason, "exited with status %d", code);
    return counts_as_warning(evidence->order, code) ? STATUS_WARNINGS : STATUS_FUNCTIONAL_ERROR;
}

static Status judge(const Evidence *evidence, GString *reason) {
    int said = status_from_name(record_get(evidence->said, "status"));
    /* A plugin that says it has done the work is believed even after a stop. An exit code of 0 is not: many
     * programs give it on SIGTERM. */
    if (said >= 0 && (evidence->stop == STOP_NONE || status_is_success(said))) {
        g_string_assign(reason, record_get(evidence->said, "reason") ?: "");
        return said;
    }
    if (evidence->stop != STOP_NONE)
        return judge_stop(evidence, reason);
    Status status = evidence->exited ? judge_exit(evidence, reason) : STATUS_FINISHED;
    if (!evidence->failure || !status_is_success(status))
        return status;
    g_string_assign(reason, evidence->failure);
    return evidence->superseded ? STATUS_ABORTED : STATUS_TECHNICAL_ERROR;
}

Status verdict_write(GString *result, const Evidence *evidence) {
    g_autoptr(GString) reason = g_string_new(NULL);
    Status status = judge(evidence, reason);
    record_put(result, "status", status_name(status));
    record_put(result, "reason", reason->len ? reason->str : NULL);
    if (!evidence->exited || evidence->said.size > 0)
        return status;
    if (WIFSIGNALED(evidence->wait_status))
        record_put_number(result, "signal", WTERMSIG(evidence->wait_status));
    else
        record_put_number(result, "exit-code", WEXITSTATUS(evidence->wait_status));
    return status;
}

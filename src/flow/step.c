/* What any step goes through: replay, its condition, its tries and its rollback. */
#include "flow/engine.h"

#include "common/text.h"
#include "common/times.h"

#define CLEANUP_TIME (5 * MINUTE)
#define ROLLBACK_INDEX 0xfffff

static Outcome (*const runners[])(Frame *) = {
    [STEP_RUN] = run_process,         [STEP_SHELL] = run_process, [STEP_SEQUENCE] = run_sequence,
    [STEP_PARALLEL] = run_parallel,   [STEP_CHOOSE] = run_choose, [STEP_FOR_EACH] = run_for_each,
    [STEP_WHILE] = run_loop,          [STEP_UNTIL] = run_loop,    [STEP_TRY] = run_try,
    [STEP_APPROVE] = run_approve,     [STEP_EXIT] = run_exit,     [STEP_JOB] = run_job,
    [STEP_SET_STATE] = run_set_state, [STEP_TASK] = run_process,  [STEP_PIPELINE] = run_pipeline,
};

Outcome outcome_fail(const Frame *frame, Status status, const char *code, const char *format, ...) {
    Outcome outcome = {END_FAILED, .status = status};
    g_strlcpy(outcome.code, code, sizeof outcome.code);
    snprintf(outcome.step, sizeof outcome.step, "%s%s", frame->step->name, frame->turns);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome.message, sizeof outcome.message, format, arguments);
    va_end(arguments);
    return outcome;
}

Outcome outcome_from_fault(const Frame *frame, const Fault *fault) {
    bool inputs = fault->kind == FAULT_INVALID || fault->kind == FAULT_LIMIT;
    return outcome_fail(frame, inputs ? STATUS_FUNCTIONAL_ERROR : STATUS_TECHNICAL_ERROR,
                        inputs ? "value" : "technical-error", "%s", fault->text);
}

void outcome_merge(Outcome *worst, const Outcome *other) {
    if (other->end > worst->end || (other->end == END_STOPPED && other->status == STATUS_INTERRUPTED))
        *worst = *other;
}

char *step_key(const char *outer, const Step *step) {
    return g_strdup_printf("%s.%05x", outer, streq(step->role, "rollback") ? ROLLBACK_INDEX : step->index);
}

char *turn_key(const char *loop, int64_t index) {
    return g_strdup_printf("%s-%08x", loop, (unsigned)index);
}

static Entry *entry_open(const Frame *frame, Status status) {
    const Step *step = frame->step;
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    if (!entry_get(entry, ".name")) {
        record_put(entry->fields, ".name", step->name);
        record_put(entry->fields, ".kind", step_kind_name(step));
        record_put(entry->fields, ".turn", *frame->turns ? frame->turns : NULL);
        record_put_number(entry->fields, ".depth", frame->depth);
    }
    entry_set(entry, ".status", status_name(status));
    return entry;
}

static Frame frame_for(const Frame *outer, const Step *step, const char *key) {
    Frame frame = *outer;
    frame.outer = outer;
    frame.step = step;
    frame.key = key;
    frame.depth++;
    frame.is_turn = frame.resumed = frame.had_failed = false;
    return frame;
}

/* So that the tree shows what is still to come. A loop's steps appear with their turns. */
void step_announce(const Frame *outer, const Step *step) {
    g_autofree char *key = step_key(outer->key, step);
    Frame frame = frame_for(outer, step, key);
    if (!ledger_find(frame.flow->ledger, key))
        entry_open(&frame, STATUS_WAITING);
    for (unsigned i = 0; !step_is_loop(step) && i < step->children->len; i++)
        step_announce(&frame, step->children->pdata[i]);
}

Status outcome_status(const Outcome *outcome) {
    static const Status by_end[] = {
        [END_OK] = STATUS_FINISHED, [END_WARNED] = STATUS_WARNINGS, [END_PARKED] = STATUS_AWAITING_APPROVAL};
    return outcome->end <= END_PARKED ? by_end[outcome->end] : outcome->status;
}

void step_record(const Frame *frame, const Outcome *outcome) {
    Entry *entry = entry_open(frame, outcome_status(outcome));
    bool plain = outcome->end == END_OK || outcome->end == END_STOPPED;
    entry_set_number(entry, ".round", frame->flow->round);
    entry_set(entry, ".reason", !plain && *outcome->message ? outcome->message : NULL);
    entry_set(entry, ".error", !plain && *outcome->code ? outcome->code : NULL);
    entry_set(entry, ".cause", !plain && *outcome->step ? outcome->step : NULL);
    entry_set(entry, ".exits", outcome->end == END_EXITED ? "true" : NULL);
    if (outcome->end != END_PARKED)
        entry_set_number(entry, ".ended", g_get_real_time());
}

/* Gives whether the step is done with, and if so how it ended. */
static bool step_replay(Frame *frame, const Entry *entry, Outcome *outcome) {
    const char *name = entry_get(entry, ".status");
    int status = status_from_name(name);
    bool failed = status >= 0 && (STATUS_BIT(status) & STATUSES_ERROR);
    bool earlier_round = entry_number(entry, ".round") != frame->flow->round;
    frame->resumed =
        status == STATUS_RUNNING || status == STATUS_AWAITING_APPROVAL || status == STATUS_INTERRUPTED;
    frame->had_failed = failed || status == STATUS_ABORTED;
    bool redo = !frame->step->role && streq(node_text(frame->step->node, "on-restart"), "redo") &&
                (frame->had_failed || frame->outer->had_failed) && (earlier_round || frame->retrying);
    if (redo) {
        ledger_forget(frame->flow->ledger, frame->key);
        frame->resumed = false;
        return false;
    }
    if (streq(name, STEP_SKIPPED))
        *outcome = (Outcome){END_OK};
    if (status < 0 || !(status_is_success(status) || (failed && !earlier_round && !frame->retrying)))
        return streq(name, STEP_SKIPPED);

    *outcome = (Outcome){entry_get(entry, ".exits")  ? END_EXITED
                         : failed                    ? END_FAILED
                         : status == STATUS_WARNINGS ? END_WARNED
                                                     : END_OK,
                         .status = status};
    g_strlcpy(outcome->code, entry_get(entry, ".error") ?: "", sizeof outcome->code);
    g_strlcpy(outcome->step, entry_get(entry, ".cause") ?: "", sizeof outcome->step);
    g_strlcpy(outcome->message, entry_get(entry, ".reason") ?: "", sizeof outcome->message);
    if (outcome->end == END_EXITED) {
        frame->invocation->exiting = true;
        frame->invocation->exit = *outcome;
    }
    return true;
}

Frame frame_shield(const Frame *outer, const Outcome *error) {
    Frame frame = *outer;
    Usec now = g_get_monotonic_time();
    Fault fault;
    frame.shield = CLEANUP_TIME;
    frame.shielded_since = now;
    frame.error = error;
    if (value_number(outer, outer->step->node, step_keys, "finally-timeout", &frame.shield, &fault) < 0)
        frame.flow->host->log(outer->step->name, TRANCHE_WARNING, fault.text);
    frame.deadline = frame.deadline ? MAX(frame.deadline, now) + frame.shield : 0;
    return frame;
}

bool outcome_merge_undo(const Frame *frame, Outcome *outcome, const Outcome *undone) {
    if (undone->end == END_FAILED && outcome->end == END_FAILED)
        *outcome = outcome_fail(frame, STATUS_TECHNICAL_ERROR, "rollback", "%s; and its rollback failed: %s",
                                outcome->message, undone->message);
    else if (undone->end == END_PARKED)
        *outcome = *undone;
    else
        outcome_merge(outcome, undone);
    return outcome_goes_on(undone);
}

static bool step_undo(Frame *frame, Outcome *outcome) {
    Frame shielded = frame_shield(frame, outcome);
    Outcome undone = step_run(&shielded, frame->step->rollback);
    bool done = outcome_merge_undo(frame, outcome, &undone);
    entry_set(ledger_edit(frame->flow->ledger, frame->key), ".undone", done ? "true" : NULL);
    return done;
}

static void step_begin(Frame *frame) {
    const Step *step = frame->step;
    Ledger *ledger = frame->flow->ledger;
    Entry *entry = entry_open(frame, STATUS_RUNNING);
    if (entry_get(entry, ".undone")) {
        for (const char *const *below = (const char *[]){".", "-", "+", NULL}; *below; below++) {
            g_autofree char *prefix = g_strconcat(frame->key, *below, NULL);
            ledger_forget(ledger, prefix);
        }
        for (const char *const *name =
                 (const char *[]){".undone", ".data", ".turns", ".first", ".warned", ".branch", NULL};
             *name; name++)
            entry_set(entry, *name, NULL);
        frame->resumed = false;
    }
    for (const char *const *name =
             (const char *[]){".ended", ".reason", ".error", ".exit_code", ".traits", NULL};
         *name; name++)
        entry_set(entry, *name, NULL);
    if (step->rollback || (step->kind == STEP_TRY && node_get(step->node, "finally")))
        entry_set_number(entry, ".traits", STEP_CLEANS);
    if (!frame->resumed)
        entry_set_number(entry, ".started", g_get_real_time());
    entry_set_number(entry, ".round", frame->flow->round);
}

static bool wants_retry(const Node *retry, const Outcome *outcome) {
    const Node *codes = node_get(retry, "on");
    /* A person's no is not asked again. */
    return outcome->end == END_FAILED &&
           (codes ? outcome_has_code(outcome, codes) : !text_in_list(outcome->code, "rejected|expired"));
}

static Outcome step_try(Frame *frame) {
    const Step *step = frame->step;
    const Node *own = step->role ? NULL : step->node, *retry = node_get(own, "retry");
    const Key *retry_keys = key_find(step_keys, "retry")->within;
    Ledger *ledger = frame->flow->ledger;
    int64_t times = 0, delay = SECOND, timeout = 0, outer_deadline = frame->deadline;
    Fault fault;
    if (value_number(frame, retry, retry_keys, "times", &times, &fault) < 0 ||
        value_number(frame, retry, retry_keys, "delay", &delay, &fault) < 0 ||
        value_number(frame, own, step_keys, "timeout", &timeout, &fault) < 0)
        return outcome_from_fault(frame, &fault);

    for (int64_t tries = frame->resumed ? entry_number(ledger_find(ledger, frame->key), ".tries") : 0;;
         tries++) {
        step_begin(frame);
        if (retry)
            entry_set_number(ledger_edit(ledger, frame->key), ".tries", tries);
        frame->deadline = usec_earliest(outer_deadline, timeout ? g_get_monotonic_time() + timeout : 0);
        Outcome outcome = runners[step->kind](frame), halt;
        if (outcome.end == END_FAILED && timeout && frame->deadline != outer_deadline &&
            streq(outcome.message, "timed out"))
            g_snprintf(outcome.message, sizeof outcome.message, "timed out after %s",
                       span_phrase(timeout).text);
        frame->deadline = outer_deadline;
        if ((outcome_calls_for_undo(&outcome) && step->rollback && !step_undo(frame, &outcome)) ||
            tries >= times || !wants_retry(retry, &outcome) || frame_is_halted(frame, &halt))
            return outcome;

        Usec pause = retry_delay(delay, tries);
        g_autofree char *note =
            g_strdup_printf("%s; trying again in %s", outcome.message, span_phrase(pause).text);
        frame->flow->host->log(step->name, TRANCHE_WARNING, note);
        Entry *entry = ledger_edit(ledger, frame->key);
        entry_set(entry, ".reason", note);
        /* Nothing is under way during the pause. */
        entry_set_number(entry, ".traits", entry_number(entry, ".traits") & ~STEP_UNSAFE);
        frame_sleep(frame, MIN(pause, 36500 * DAY));
        if (frame_is_halted(frame, &halt))
            return halt.end == END_STOPPED ? halt : outcome;
        frame->retrying = frame->had_failed = true;
        frame->resumed = false;
    }
}

static Outcome step_carry_out(Frame *frame, bool was_cut_off) {
    const Step *step = frame->step;
    g_autoptr(GString) storage = g_string_new(NULL);
    Fault fault;
    if (!step->role && frame_settle_in(frame, step->node, storage, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    if (!step->role && node_get(step->node, "repeatable"))
        frame->repeatable = step_flag(step, "repeatable");

    /* What was left half done is undone before it is tried again. */
    g_autofree char *rollback_key = step->rollback ? step_key(frame->key, step->rollback) : NULL;
    const Entry *entry = ledger_find(frame->flow->ledger, frame->key);
    bool owes_undo = step->rollback && !entry_get(entry, ".undone") &&
                     ((was_cut_off && step->children->len == 0 && step->kind != STEP_JOB) ||
                      ledger_find(frame->flow->ledger, rollback_key));
    Outcome outcome = outcome_fail(frame, STATUS_TECHNICAL_ERROR, "interrupted", "it was left half done");
    if (owes_undo && !step_undo(frame, &outcome))
        return outcome;

    outcome = step_try(frame);
    if (outcome.end == END_FAILED && !step->role && streq(node_text(step->node, "on-failure"), "continue")) {
        frame->flow->host->log(step->name, TRANCHE_WARNING, outcome.message);
        outcome.end = END_WARNED;
    }
    return outcome;
}

Outcome step_run(const Frame *outer, const Step *step) {
    Ledger *ledger = outer->flow->ledger;
    g_autofree char *key = step_key(outer->key, step);
    Frame frame = frame_for(outer, step, key);
    const Entry *entry = ledger_find(ledger, key);
    Outcome outcome;
    Fault fault;
    if (entry && !streq(entry_get(entry, ".name"), step->name))
        return outcome_fail(&frame, STATUS_TECHNICAL_ERROR, "changed",
                            "an earlier attempt had the step %s in its place; restart with --fresh",
                            entry_get(entry, ".name"));
    bool was_cut_off = text_in_list(entry_get(entry, ".status") ?: "", "running|interrupted");
    if (step_replay(&frame, entry, &outcome))
        return outcome;
    /* One that is under way is entered even after an abort, for the sake of its finally. */
    if (!frame.resumed && frame_is_halted(&frame, &outcome))
        return outcome;

    const Node *condition = step->role || frame.resumed ? NULL : node_get(step->node, "if");
    int wanted = condition ? value_test(&frame, condition, &fault) : 1;
    if (wanted == 0) {
        step_skip(outer, step);
        return (Outcome){END_OK};
    }
    outcome = wanted < 0 ? outcome_from_fault(&frame, &fault) : step_carry_out(&frame, was_cut_off);
    step_record(&frame, &outcome);
    pipelines_settle(&frame, &outcome);
    return outcome;
}

void frame_progress(const Frame *frame, double fraction) {
    if (frame->depth == 0)
        frame->flow->host->progress(
            (int)(100 * (frame->step->index + fraction) / frame->step->parent->children->len));
}

void step_skip(const Frame *outer, const Step *step) {
    g_autofree char *key = step_key(outer->key, step);
    Frame frame = frame_for(outer, step, key);
    ledger_forget(frame.flow->ledger, key);
    Entry *entry = entry_open(&frame, STATUS_FINISHED);
    entry_set(entry, ".status", STEP_SKIPPED);
    entry_set_number(entry, ".ended", g_get_real_time());
}

bool outcome_has_code(const Outcome *outcome, const Node *codes) {
    for (unsigned i = 0; i < node_count(codes); i++)
        if (streq(node_at(codes, i)->text, outcome->code) ||
            streq(node_at(codes, i)->text, status_name(outcome->status)))
            return true;
    return false;
}

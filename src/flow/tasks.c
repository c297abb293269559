/* The steps that do something themselves. */
#include "flow/engine.h"

#include "common/protocol.h"

#define STATE_TRIES_MAX 10000
#define NODE_LOSSES_MAX 20

static Outcome approval_ask(Frame *frame, const char *message, const char *group, Usec expires) {
    Flow *flow = frame->flow;
    Entry *entry = ledger_edit(flow->ledger, frame->key);
    Outcome outcome;
    if (frame_is_halted(frame, &outcome))
        return outcome;
    if (expires && !(frame->resumed && entry_get(entry, ".expires")))
        entry_set_number(entry, ".expires", g_get_real_time() + expires);
    for (const char *const *name = (const char *[]){".decision", ".approver", ".comment", NULL}; *name;
         name++)
        entry_set(entry, *name, NULL);
    outcome = outcome_fail(frame, STATUS_AWAITING_APPROVAL, "", "%s", message);
    outcome.end = END_PARKED;
    record_put(flow->approvals, "approval", frame->key);
    record_put(flow->approvals, ".step", outcome.step);
    record_put(flow->approvals, ".message", outcome.message);
    record_put(flow->approvals, ".group", group);
    record_put(flow->approvals, ".expires", expires ? entry_get(entry, ".expires") : NULL);
    return outcome;
}

/* Gives whether the step's request was rejected or has expired. A restart asks again. */
static bool approval_is_denied(Frame *frame, Outcome *outcome) {
    const Entry *entry = ledger_find(frame->flow->ledger, frame->key);
    const char *decision = entry_get(entry, ".decision"), *comment = entry_get(entry, ".comment") ?: "";
    if (!decision || !frame->resumed || streq(decision, "approved"))
        return false;
    *outcome = streq(decision, "expired")
                   ? outcome_fail(frame, STATUS_FUNCTIONAL_ERROR, decision, "nobody approved it in time")
                   : outcome_fail(frame, STATUS_FUNCTIONAL_ERROR, decision, "rejected by %s%s%s",
                                  entry_get(entry, ".approver"), *comment ? ": " : "", comment);
    return true;
}

static bool is_approved(const Frame *frame) {
    return streq(entry_get(ledger_find(frame->flow->ledger, frame->key), ".decision"), "approved");
}

Outcome run_approve(Frame *frame) {
    const Node *own = frame->step->own;
    g_autoptr(GString) message = g_string_new(NULL);
    int64_t expires = 0;
    Outcome outcome = {END_OK};
    Fault fault;
    if (is_approved(frame) || approval_is_denied(frame, &outcome))
        return outcome;
    if (value_text(frame, node_get(own, "message"), NULL, message, &fault) < 0 ||
        value_number(frame, own, key_find(step_keys, "approve")->within, "expires", &expires, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    return approval_ask(frame, message->str, node_text(own, "group"), expires);
}

static Outcome exit_with(Frame *frame, Status status, const char *message) {
    Invocation *invocation = frame->invocation;
    Outcome outcome = outcome_fail(frame, status, "exit", "%s", message);
    outcome.end = END_EXITED;
    if (!invocation->exiting)
        invocation->exit = outcome;
    invocation->exiting = true;
    return outcome;
}

Outcome run_exit(Frame *frame) {
    g_autoptr(GString) status = g_string_new(NULL), checked = g_string_new(NULL),
                       message = g_string_new(NULL);
    Fault fault;
    if (value_text(frame, node_get(frame->step->own, "status"), NULL, status, &fault) < 0 ||
        value_check(&key_find(step_keys, "exit")->within->param, status->str, NULL, checked, &fault) < 0 ||
        value_text(frame, node_get(frame->step->own, "message"), NULL, message, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    return exit_with(frame, status_from_name(checked->str), message->len ? message->str : "it ended the job");
}

static int state_changes(Frame *frame, GString *fields, Fault *fault) {
    g_autoptr(GHashTable) read = frame->state_read =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) changes = g_string_new(NULL);
    int r = 0;
    for (unsigned i = 0; r >= 0 && i < node_count(frame->step->own); i++) {
        const Node *entry = node_at(frame->step->own, i);
        g_autoptr(GString) value = g_string_new(NULL);
        r = value_text(frame, entry, NULL, value, fault);
        if (value->len > STATE_ENTRY_BYTES_MAX)
            r = fault_set(fault, FAULT_LIMIT, "the value of %s is longer than %zu KiB", entry->key,
                          STATE_ENTRY_BYTES_MAX / KIB);
        record_put(changes, "put", entry->key);
        record_put(changes, "to", r > 0 ? value->str : NULL);
    }
    frame->state_read = NULL;

    GHashTableIter iterator;
    void *key, *value;
    record_put(fields, "scope", frame->invocation->scope);
    for (g_hash_table_iter_init(&iterator, read); g_hash_table_iter_next(&iterator, &key, &value);) {
        record_put(fields, "expect", key);
        record_put(fields, "was", value);
    }
    record_append(fields, record_of(changes));
    return MIN(r, 0);
}

/* The values and the step's end are stored together, and only if what they were made from is unchanged. */
Outcome run_set_state(Frame *frame) {
    Fault fault = {FAULT_FAILED, "other runs keep changing the state"};
    for (int tries = 0, r = 1; r > 0 && tries < STATE_TRIES_MAX; tries++) {
        g_autoptr(GString) fields = g_string_new(NULL);
        r = state_changes(frame, fields, &fault);
        step_record(frame, &(Outcome){END_OK});
        if (r == 0 && (r = ledger_flush(frame->flow->ledger, record_of(fields), &fault)) == 0)
            return (Outcome){END_OK};
    }
    return outcome_from_fault(frame, &fault);
}

int step_keep_outputs(const Frame *frame, Record outputs, Fault *fault) {
    const Step *step = frame->step;
    const Node *declared = node_get(step->node, "outputs");
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    /* A pipeline that was killed keeps the counts that it last told. */
    if (step->kind != STEP_PIPELINE || record_get(outputs, "output"))
        entry_set(entry, ".output", NULL);
    RECORD_FOREACH(pair, outputs, "output")
        record_put(entry->fields, ".output", pair);

    g_autoptr(GString) typed = g_string_new(step->task ? step->task->passes : NULL);
    for (unsigned i = 0; i < node_count(declared); i++)
        g_string_append_printf(typed, "|%s:%s", node_at(declared, i)->key, node_at(declared, i)->text);
    g_auto(GStrv) list = g_strsplit(typed->str, "|", -1);
    g_auto(Arena) arena = {0};
    for (char **name = list; *name; name++) {
        char *colon = strchr(*name, ':');
        if (!colon)
            continue;
        *colon = '\0';
        const char *value = record_get_pair(outputs, "output", *name);
        TrancheType type = binding_for((TrancheType)MAX(type_from_name(colon + 1), 0)).type;
        if (!value && declared)
            return fault_invalid(fault, "it did not give its output %s", *name);
        if (cell_parse(&arena, type, value).mark == TRANCHE_BAD)
            return fault_invalid(fault, "its output %s is \"%.80s\", which is not a valid %s", *name, value,
                                 type_name(type));
    }
    return 0;
}

static int put_params_as_variables(const Invocation *invocation, GString *order, Fault *fault) {
    for (const TrancheParam *param = job_params(invocation->job); param->name; param++) {
        const char *value = record_get(invocation->params, param->name);
        g_autofree char *secret = NULL;
        if (value && param->type == TRANCHE_SECRET && !(value = secret = secret_read(value, fault)))
            return fault_at(fault, "parameter %s", param->name);
        /* An unset one hides any variable of its name. */
        if (value)
            record_put_pair(order, "variable", param->name, value);
        else
            record_put(order, "unset", param->name);
    }
    return 0;
}

static int put_command(const Frame *frame, GString *order, Fault *fault) {
    const Step *step = frame->step;
    for (const char *const *word = (const char *[]){"/bin/sh", "-ec", step->own->text, step->name, NULL};
         step->kind == STEP_SHELL && *word; word++)
        record_put(order, "argv", *word);
    for (unsigned i = 0; step->kind == STEP_RUN && i < node_count(step->own); i++) {
        const Node *node = node_at(step->own, i);
        g_autoptr(GString) word = g_string_new(NULL);
        int r = value_text(frame, node, NULL, word, fault);
        if (r <= 0)
            return r
                       ?: fault_invalid(fault, "line %u: %.200s has no value; coalesce() can give it one",
                                        node->line, node->text);
        record_put(order, "argv", word->str);
    }
    const Node *codes = node_get(step->node, "warn-exit");
    for (unsigned i = 0; i < node_count(codes); i++)
        record_put(order, "warn-exit", node_at(codes, i)->text);
    return put_params_as_variables(frame->invocation, order, fault);
}

static int put_plugin_call(const Frame *frame, const Descriptor *offer, GString *order, Fault *fault) {
    const Entry *entry = ledger_find(frame->flow->ledger, frame->key);
    record_put(order, "call", offer->kind == KIND_TASK ? CALL_TASK : CALL_RUN);
    record_put(order, "plugin", offer->plugin);
    record_put(order, "job", offer->name);
    record_put(order, "checkpoint", entry_get(entry, ".data"));
    record_put(order, "approver", is_approved(frame) ? entry_get(entry, ".approver") : NULL);
    record_put(order, "comment", is_approved(frame) ? entry_get(entry, ".comment") : NULL);
    for (unsigned i = 0; i < node_count(frame->step->bound); i++) {
        const Node *node = node_at(frame->step->bound, i);
        g_autoptr(GString) value = g_string_new(NULL);
        int r = value_text(frame, node, NULL, value, fault);
        if (r < 0)
            return r;
        record_put(order, "sql-type", formula_type_name(node->compiled));
        record_put(order, "sql-value", r > 0 ? value->str : NULL);
    }
    return value_pairs(frame, frame->step->task ? frame->step->own : node_get(frame->step->node, "params"),
                       "param", order, fault);
}

static Outcome outcome_of(Frame *frame, Record result) {
    Status status = (Status)MAX(status_from_name(record_get(result, "status")), 0);
    const char *reason = record_get(result, "reason") ?: "it gave no reason",
               *code = record_get(result, "exit-code");
    Outcome outcome = {END_OK};
    Fault fault;
    entry_set(ledger_edit(frame->flow->ledger, frame->key), ".exit_code", code);
    int kept = step_keep_outputs(frame, result, &fault);
    if (record_flag(result, "stopped") && frame_is_halted(frame, &outcome))
        return outcome;
    if (status_is_success(status) && record_get(result, "approval"))
        return approval_ask(frame, record_get(result, "approval"), record_get(result, "group"),
                            record_number(result, "expires", 0));
    if (record_flag(result, "exits"))
        return exit_with(frame, status, reason);
    if (status_is_success(status) && kept < 0)
        return outcome_from_fault(frame, &fault);
    if (status == STATUS_FINISHED)
        return outcome;
    outcome = outcome_fail(frame, status, record_get(result, "code") ?: code ?: record_get(result, "signal") ? "signal" : status_name(status), "%s", reason);
    outcome.end = status == STATUS_WARNINGS ? END_WARNED : END_FAILED;
    return outcome;
}

GString *order_new(const Frame *frame, const char *call) {
    GString *order = message_new(SAY_START);
    record_put(order, "call", call);
    record_put(order, "directory", frame->directory);
    return order;
}

Outcome order_perform(Frame *frame, const GString *own, bool safe, bool cleans, Process **kept) {
    Flow *flow = frame->flow;
    g_autoptr(GString) order = record_copy(record_of(own));
    Fault fault;
    if (frame->item)
        record_put_pair(order, "variable", "ITEM", frame->item);
    record_put_pair(order, "variable", "TRANCHE_STEP", frame->step->name);
    record_append(order, frame->env);
    entry_set_number(ledger_edit(flow->ledger, frame->key), ".traits",
                     (safe || frame->repeatable ? 0 : STEP_UNSAFE) |
                         (cleans || frame->step->rollback ? STEP_CLEANS : 0));
    if (ledger_flush(flow->ledger, (Record){0}, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    g_autoptr(GString) result = flow->host->perform(record_of(order), frame->step->name, frame, kept);
    if (!streq(record_get(record_of(result), "status"), status_name(STATUS_INTERRUPTED)) ||
        frame_must_stop(frame))
        return outcome_of(frame, record_of(result));

    /* Its own node was lost. Unless it can simply run again, that cuts the batch off, as the loss of the
     * batch's would. */
    Outcome outcome = outcome_fail(frame, STATUS_TECHNICAL_ERROR, CODE_NODE_LOST, "%s",
                                   record_get(record_of(result), "reason"));
    flow->host->log(frame->step->name, TRANCHE_WARNING, outcome.message);
    if ((!safe && !frame->repeatable) || cleans || frame->step->rollback) {
        flow_request_stop(STOP_CUT_OFF);
        outcome.end = END_STOPPED;
        outcome.status = STATUS_INTERRUPTED;
    }
    return outcome;
}

static Outcome perform_once(Frame *frame, const Descriptor *offer, const char *call) {
    g_autoptr(GString) order = order_new(frame, call);
    uint32_t flags = offer ? offer->flags : 0;
    Fault fault;
    if ((offer ? put_plugin_call(frame, offer, order, &fault) : put_command(frame, order, &fault)) < 0)
        return outcome_from_fault(frame, &fault);
    return order_perform(frame, order, flags & TRANCHE_JOB_REPEATABLE, flags & TASK_HAS_ROLLBACK, NULL);
}

static Outcome perform(Frame *frame, const Descriptor *offer, const char *call) {
    for (int losses = 1;; losses++) {
        Outcome outcome = perform_once(frame, offer, call);
        if (outcome.end != END_FAILED || !streq(outcome.code, CODE_NODE_LOST) || losses == NODE_LOSSES_MAX)
            return outcome;
    }
}

/* Gives whether it is undone. If not, `outcome` says why. */
static bool task_undo(Frame *frame, Outcome *outcome) {
    Frame shielded = frame_shield(frame, outcome);
    Outcome undone = perform(&shielded, frame->step->task, CALL_ROLLBACK);
    if (!outcome_merge_undo(frame, outcome, &undone))
        return false;
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    entry_set(entry, ".data", NULL);
    entry_set(entry, ".dirty", NULL);
    return true;
}

Outcome run_plugin(Frame *frame, const Descriptor *offer) {
    Ledger *ledger = frame->flow->ledger;
    bool undoes = offer && (offer->flags & TASK_HAS_ROLLBACK);
    const Entry *entry = ledger_find(ledger, frame->key);
    Outcome outcome = outcome_fail(frame, STATUS_TECHNICAL_ERROR, "interrupted", "it was left half done");
    /* One that was cut off goes on from its checkpoint, or without one is undone first. */
    if (undoes && entry_get(entry, ".dirty") &&
        (!entry_get(entry, ".data") || streq(entry_get(entry, ".dirty"), "failed")) &&
        !task_undo(frame, &outcome))
        return outcome;
    bool begun = frame->resumed;
    if (!approval_is_denied(frame, &outcome) && !frame_is_halted(frame, &outcome)) {
        entry_set(ledger_edit(ledger, frame->key), ".dirty", undoes ? "running" : NULL);
        outcome = perform(frame, offer, NULL);
        begun = true;
    }
    if (undoes && outcome.end == END_PARKED)
        entry_set(ledger_edit(ledger, frame->key), ".dirty", NULL);
    if (undoes && begun && outcome_calls_for_undo(&outcome)) {
        entry_set(ledger_edit(ledger, frame->key), ".dirty", "failed");
        task_undo(frame, &outcome);
    }
    return outcome;
}

Outcome run_process(Frame *frame) {
    return run_plugin(frame, frame->step->task);
}

Record frame_answer(Frame *frame, Record ask) {
    Flow *flow = frame->flow;
    const char *op = record_get(ask, "op");
    if (streq(op, "checkpoint") || streq(op, "status")) {
        if (frame->step->kind == STEP_PIPELINE)
            pipeline_note(frame, ask);
        if (streq(op, "checkpoint"))
            entry_set(ledger_edit(flow->ledger, frame->key), ".data", record_get(ask, "data"));
        return ledger_flush(flow->ledger, (Record){0}, &(Fault){0}) < 0
                   ? RECORD_LITERAL("refused=the checkpoint cannot be stored")
                   : (Record){0};
    }
    g_autoptr(GString) fields = g_string_new(NULL);
    record_put(fields, "scope",
               frame->step->kind == STEP_JOB ? frame->step->own->text : frame->invocation->scope);
    record_append(fields, ask);
    return flow->host->ask(op, record_of(fields));
}

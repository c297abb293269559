/* Runs a whole job: the batch's own, or one that a step calls. */
#include "flow/engine.h"

#include "common/bounds.h"

#define CALL_DEPTH_MAX 8

/* Runs the root's steps in a frame that is already open, and works out the job's outputs. */
static Outcome invoke(const Frame *outer, Invocation *invocation, GString *outputs) {
    const Job *job = invocation->job;
    Frame frame = *outer;
    frame.outer = outer;
    frame.invocation = invocation;
    frame.step = job->root;
    frame.item = NULL;
    frame.error = NULL;
    /* For the batch's own job, these are among its options. */
    if (invocation->depth > 0) {
        frame.directory = node_text(job->definition, "directory") ?: frame.directory;
        frame.repeatable |= value_integer(TRANCHE_BOOLEAN, node_text(job->definition, "repeatable"));
    }
    g_autoptr(GString) storage = g_string_new(NULL);
    Fault fault;
    if (frame_settle_in(&frame, job->definition, storage, &fault) < 0)
        return outcome_from_fault(&frame, &fault);
    for (unsigned i = 0; !*frame.turns && i < job->root->children->len; i++)
        step_announce(&frame, job->root->children->pdata[i]);

    Outcome outcome = run_sequence(&frame);
    if (outcome.end == END_EXITED)
        outcome.end = outcome.status == STATUS_FINISHED   ? END_OK
                      : outcome.status == STATUS_WARNINGS ? END_WARNED
                                                          : END_FAILED;
    if (outcome_goes_on(&outcome) &&
        value_pairs(&frame, node_get(job->definition, "outputs"), "output", outputs, &fault) < 0)
        return outcome_from_fault(&frame, &fault);
    if (outputs->len > OUTPUT_BYTES_MAX)
        return outcome_fail(&frame, STATUS_TECHNICAL_ERROR, "limit", "the outputs are larger than %zu KiB",
                            OUTPUT_BYTES_MAX / KIB);
    return outcome;
}

/* The definition is kept with the step, so that a restart has the same one. */
static Node *fetch_definition(const Frame *frame, const char *name, Problems *problems, Fault *fault) {
    Ledger *ledger = frame->flow->ledger;
    g_autoptr(GString) parts = ledger_get_list(ledger, frame->key);
    if (!entry_get(ledger_find(ledger, frame->key), ".turns")) {
        g_autoptr(GString) question = g_string_new(NULL);
        record_put(question, "job", name);
        Record reply = frame->flow->host->ask("fetch", record_of(question));
        if (record_get(reply, "refused")) {
            fault_write(fault, FAULT_FAILED, "%s", record_get(reply, "refused"));
            return NULL;
        }
        g_string_truncate(parts, 0);
        RECORD_FOREACH(part, reply, "definition")
            record_put(parts, "value", part);
        ledger_put_list(ledger, frame->key, record_of(parts));
        if (ledger_flush(ledger, (Record){0}, fault) < 0)
            return NULL;
        entry_set_number(ledger_edit(ledger, frame->key), ".turns", 1);
    }
    g_autofree char *text = record_join(record_of(parts), "value");
    return node_from_yaml(text, problems);
}

static Job *callee_compile(const Frame *frame, const Descriptor *offer, Record given, Fault *fault) {
    g_auto(Problems) problems = problems_new(offer->name);
    Node *definition = offer->plugin ? frame->flow->host->build(offer, given, fault)
                                     : fetch_definition(frame, offer->name, &problems, fault);
    Job *job = job_compile(
        definition,
        &(JobSetting){frame->flow->offers, !offer->plugin, offer->plugin ? offer->params : NULL, offer->name},
        &problems);
    problems_fault(&problems, fault);
    return job;
}

Outcome run_job(Frame *frame) {
    const Step *step = frame->step;
    const Descriptor *offer = descriptors_find(frame->flow->offers, KIND_JOB, step->own->text);
    if (!(offer->flags & JOB_HAS_STEPS))
        return run_plugin(frame, offer);
    if (frame->invocation->depth >= CALL_DEPTH_MAX)
        return outcome_fail(frame, STATUS_FUNCTIONAL_ERROR, "limit", "jobs call each other more than %d deep",
                            CALL_DEPTH_MAX);

    g_autoptr(GString) given = g_string_new(NULL), params = g_string_new(NULL), outputs = g_string_new(NULL);
    g_autoptr(Arguments) arguments = arguments_new();
    g_autofree char *here = g_get_current_dir(),
                    *base = g_canonicalize_filename(frame->directory ?: ".", here);
    Fault fault;
    if (value_pairs(frame, node_get(step->node, "params"), "param", given, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    record_put(given, "relative-to", base);
    arguments_add_pairs(arguments, record_of(given), "param");
    g_autoptr(Job) job = callee_compile(frame, offer, record_of(given), &fault);
    if (!job || params_check(&(ParamRules){job_params(job), "parameter", .base = base}, arguments, params,
                             &fault) < 0)
        return outcome_from_fault(frame, &fault);

    Invocation invocation = {job, record_of(params), frame->key, offer->name,
                             .depth = frame->invocation->depth + 1};
    Outcome outcome = invoke(frame, &invocation, outputs);
    if (outcome_goes_on(&outcome) && step_keep_outputs(frame, record_of(outputs), &fault) < 0)
        return outcome_from_fault(frame, &fault);
    return outcome;
}

void flow_run(const FlowHost *host, const Job *job, const GArray *offers, Record order, Record params,
              GString *result) {
    g_autoptr(GString) approvals = g_string_new(NULL), outputs = g_string_new(NULL);
    flow_enter();
    Flow flow = {host,
                 offers,
                 order,
                 ledger_new(host->ask, record_number(order, "attempt", 0) > 1),
                 record_number(order, "round", 0),
                 .approvals = approvals};
    Invocation invocation = {job, params, .key = "j"};
    /* The root has an entry that is not shown, for what on-restart needs to know of it. */
    int before = status_from_name(entry_get(ledger_find(flow.ledger, invocation.key), ".status"));
    Frame top = {.flow = &flow,
                 .invocation = &invocation,
                 .step = job->root,
                 .key = invocation.key,
                 .turns = "",
                 .depth = -1,
                 .had_failed = before >= STATUS_FUNCTIONAL_ERROR && before <= STATUS_ABORTED,
                 .repeatable = record_flag(order, "repeatable")};
    entry_set(ledger_edit(flow.ledger, top.key), ".status", NULL);
    if (record_flag(order, "unwind"))
        flow_request_stop(STOP_ABORT);

    Outcome outcome = invoke(&top, &invocation, outputs);
    Fault fault;
    if (outcome.end >= END_FAILED)
        entry_set(ledger_edit(flow.ledger, top.key), ".status", status_name(outcome.status));
    if (ledger_flush(flow.ledger, (Record){0}, &fault) < 0)
        outcome = outcome_from_fault(&top, &fault);
    record_put(result, "status", status_name(outcome_status(&outcome)));
    g_autofree char *reason =
        outcome.end == END_STOPPED
            ? g_strdup(outcome.status == STATUS_ABORTED ? "aborted" : "cut off: it was told to stop")
        : *outcome.step && !invocation.exiting ? g_strdup_printf("step %s: %s", outcome.step, outcome.message)
                                               : g_strdup(outcome.message);
    record_put(result, "reason", outcome.end == END_OK && !invocation.exiting ? NULL : reason);
    record_append(result, record_of(outcome.end == END_PARKED   ? approvals
                                    : outcome_goes_on(&outcome) ? outputs
                                                                : NULL));
    ledger_free(flow.ledger);
    flow_leave();
}

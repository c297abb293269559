/* Runs a pipeline step. Within a loop or a try its process stays, so that its stages can be reset for the
 * next turn, or be told that what is around them has failed. */
#include "flow/engine.h"
#include "flow/pipeline.h"

#include "common/protocol.h"
#include "common/text.h"
#include "common/times.h"

#define TRANSIENT_RETRIES 5
#define TRANSIENT_DELAY (200 * MSEC)

typedef struct {
    const Step *step;
    char *key, *keeper; /* of its last run, and of the step at whose end it goes */
    Process *process;
} Resident;

static int frame_value(void *frame, const Node *node, const char *escape, GString *out, Fault *fault) {
    return value_text(frame, node, escape, out, fault);
}

static const char *keeper_of(const Frame *own) {
    const char *keeper = NULL;
    for (const Frame *frame = own; frame && frame->invocation == own->invocation; frame = frame->outer) {
        const Step *step = frame->step;
        if (!frame->is_turn && !step->role &&
            (step_is_loop(step) || step->kind == STEP_TRY || node_get(step->node, "retry")))
            keeper = frame->key;
    }
    return keeper;
}

static void resident_free(Resident *resident) {
    g_free(resident->key);
    g_free(resident->keeper);
    g_free(resident);
}

static Process *resident_take(Flow *flow, const Step *step, const char *keeper) {
    LIST_FOREACH(Resident, resident, &flow->residents) {
        if (resident->step == step && streq(resident->keeper, keeper)) {
            Process *process = resident->process;
            g_queue_remove(&flow->residents, resident);
            resident_free(resident);
            return process;
        }
    }
    return NULL;
}

/* Talking to a process lets other steps run, so each is out of the list meanwhile. */
void pipelines_settle(Frame *frame, const Outcome *outcome) {
    Flow *flow = frame->flow;
    g_autoptr(GPtrArray) concerned = g_ptr_array_new();
    bool failed = outcome->end >= END_FAILED;
    LIST_FOREACH(Resident, resident, &flow->residents) {
        if (streq(resident->keeper, frame->key) || (failed && g_str_has_prefix(resident->key, frame->key))) {
            g_queue_remove(&flow->residents, resident);
            g_ptr_array_add(concerned, resident);
        }
    }
    POINTERS_FOREACH(Resident, resident, concerned) {
        g_autoptr(GString) order = message_new(SAY_START);
        Frame shielded = frame_shield(frame, NULL);
        record_put(order, "call", CALL_SETTLE);
        record_put(order, "failed", failed ? "true" : NULL);
        record_put(order, "kept", streq(resident->keeper, frame->key) ? NULL : "true");
        record_free(
            flow->host->perform(record_of(order), resident->step->name, &shielded, &resident->process));
        if (resident->process)
            g_queue_push_tail(&flow->residents, resident);
        else
            resident_free(resident);
    }
}

static int put_plan(Frame *frame, const char *keeper, GString *order, Fault *fault) {
    Record batch = frame->flow->order;
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    g_autoptr(GString) stages = g_string_new(NULL);
    if (!entry_get(entry, ".data"))
        entry_set_number(entry, ".clock", g_get_real_time());
    if (record_get(batch, "resumable")) {
        g_autofree char *name = g_strconcat(record_get(batch, "resumable"), frame->key, NULL),
                        *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
        digest[20] = '\0';
        record_put(order, "run", digest);
    }
    int64_t limit = value_integer(TRANCHE_SIZE, record_get_pair(batch, "limit", "MemoryMax"));
    if (limit > 0)
        record_put_number(order, "memory-limit", limit);
    record_put(order, "clock", entry_get(entry, ".clock"));
    record_put(order, "checkpoint", entry_get(entry, ".data"));
    record_put(order, "mendable", entry_get(entry, ".mendable"));
    record_put(order, "kept", keeper ? "true" : NULL);
    entry_set(entry, ".mendable", NULL);
    /* So that a path with the time in it is the same after a restart. */
    expr_set_clock(entry_number(entry, ".clock"));
    int r = plan_write(frame->invocation->job, frame->step, frame_value, frame, order, stages, fault);
    expr_set_clock(0);
    record_append(order, record_of(stages));
    return r;
}

static void progress_clear(Entry *entry) {
    for (const char *const *name = (const char *[]){".rows", ".rate", ".left", NULL}; *name; name++)
        entry_set(entry, *name, NULL);
}

static Outcome run_once(Frame *frame) {
    const char *keeper = frame_spreads(frame) ? NULL : keeper_of(frame);
    g_autoptr(GString) order = order_new(frame, CALL_PIPELINE);
    Fault fault;
    if (put_plan(frame, keeper, order, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    Process *process = resident_take(frame->flow, frame->step, keeper);
    Outcome outcome =
        order_perform(frame, order, pipeline_all_have(frame->step, TRANCHE_JOB_REPEATABLE), false, &process);
    if (process)
        g_queue_push_tail(&frame->flow->residents,
                          g_memdup2(&(Resident){frame->step, g_strdup(frame->key), g_strdup(keeper), process},
                                    sizeof(Resident)));
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    progress_clear(entry);
    entry_set(entry, ".mendable",
              outcome.end == END_FAILED && outcome.status == STATUS_FUNCTIONAL_ERROR ? "true" : NULL);
    if (outcome_goes_on(&outcome))
        entry_set(entry, ".data", NULL);
    return outcome;
}

Outcome run_pipeline(Frame *frame) {
    int64_t retries = TRANSIENT_RETRIES;
    Fault fault;
    if (value_number(frame, frame->step->node, step_keys, "transient-retries", &retries, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    for (int64_t tries = 0;; tries++) {
        g_autofree char *before = g_strdup(entry_get(ledger_find(frame->flow->ledger, frame->key), ".data"));
        Outcome outcome = run_once(frame), halt;
        if (before && !streq(before, entry_get(ledger_find(frame->flow->ledger, frame->key), ".data")))
            tries = 0;
        if (outcome.end != END_FAILED || !text_in_list(outcome.code, "transient|" CODE_NODE_LOST) ||
            tries >= retries)
            return outcome;
        Usec pause = retry_delay(TRANSIENT_DELAY, tries);
        g_autofree char *note = g_strdup_printf("%s; going back to the last checkpoint in %s",
                                                outcome.message, span_phrase(pause).text);
        frame->flow->host->log(frame->step->name, TRANCHE_WARNING, note);
        frame_sleep(frame, pause);
        if (frame_is_halted(frame, &halt))
            return halt;
    }
}

void pipeline_note(Frame *frame, Record ask) {
    Entry *entry = ledger_edit(frame->flow->ledger, frame->key);
    entry_set(entry, ".output", NULL);
    RECORD_FOREACH(pair, ask, "output")
        record_put(entry->fields, ".output", pair);
    if (!record_get(ask, "rows"))
        return;
    entry_set(entry, ".rows", record_get(ask, "rows"));
    entry_set(entry, ".rate", record_get(ask, "rate"));
    entry_set(entry, ".left", record_get(ask, "left"));
    frame_progress(frame, (double)record_number(ask, "percent", 0) / 100);
}

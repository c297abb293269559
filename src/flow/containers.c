/* The containers that are not loops. */
#include "flow/engine.h"

#include "common/bounds.h"

Outcome run_sequence(Frame *frame) {
    const GPtrArray *steps = frame->step->children;
    Outcome worst = {END_OK};
    for (unsigned i = 0; i < steps->len && outcome_goes_on(&worst); i++) {
        Outcome outcome = step_run(frame, steps->pdata[i]);
        outcome_merge(&worst, &outcome);
        if (frame->depth < 0 && outcome_goes_on(&worst))
            frame->flow->host->progress((int)(100 * (i + 1) / steps->len));
    }
    return worst;
}

typedef enum {
    BRANCH_WAITS,
    BRANCH_RUNS,
    BRANCH_DONE,
    BRANCH_BLOCKS, /* it did not get through, so neither do those that need it */
} BranchState;

typedef struct {
    Frame *frame;
    BranchState *states;
    unsigned first_waiting, running;
    GCond news;
    Outcome worst;
} Branches;

static const Step *branch_next(Branches *branches) {
    const Step *parallel = branches->frame->step;
    if (branches->worst.end == END_FAILED && step_flag(parallel, "fail-fast"))
        return NULL;
    for (unsigned i = branches->first_waiting; i < parallel->children->len; i++) {
        const Step *step = parallel->children->pdata[i];
        bool ready = branches->states[i] == BRANCH_WAITS;
        branches->first_waiting += !ready && i == branches->first_waiting;
        POINTERS_FOREACH(const Step, needed, step->needs)
            ready &= branches->states[needed->index] == BRANCH_DONE;
        if (ready)
            return step;
    }
    return NULL;
}

static void branches_work(void *data) {
    Branches *branches = data;
    for (const Step *step; (step = branch_next(branches)) || branches->running > 0;) {
        if (!step) {
            ledger_flush(branches->frame->flow->ledger, (Record){0}, &(Fault){0});
            crew_wait(&branches->news);
            continue;
        }
        branches->states[step->index] = BRANCH_RUNS;
        branches->running++;
        Outcome outcome = step_run(branches->frame, step);
        branches->running--;
        branches->states[step->index] = outcome_goes_on(&outcome) ? BRANCH_DONE : BRANCH_BLOCKS;
        outcome_merge(&branches->worst, &outcome);
        g_cond_broadcast(&branches->news);
    }
}

Outcome run_parallel(Frame *frame) {
    unsigned count = frame->step->children->len;
    int64_t limit = BRANCHES_MAX;
    Fault fault;
    if (value_number(frame, frame->step->node, step_keys, "limit", &limit, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    g_autofree BranchState *states = g_new0(BranchState, count + 1);
    Branches branches = {frame, .states = states};
    g_cond_init(&branches.news);
    crew_run(MIN((unsigned)limit, count), branches_work, &branches);
    g_cond_clear(&branches.news);
    return branches.worst;
}

Outcome run_choose(Frame *frame) {
    Ledger *ledger = frame->flow->ledger;
    const GPtrArray *branches = frame->step->children;
    const Entry *entry = ledger_find(ledger, frame->key);
    /* A branch that has got somewhere is seen through, whatever the conditions say by now. */
    bool settled =
        entry_get(entry, ".branch") && (frame->resumed || ledger_has_finished_within(ledger, frame->key));
    unsigned chosen = settled ? (unsigned)entry_number(entry, ".branch") : 0;
    for (; !settled && chosen < branches->len; chosen++) {
        const Node *when = node_get(((const Step *)branches->pdata[chosen])->node, "when");
        Fault fault;
        int r = when ? value_test(frame, when, &fault) : 1;
        if (r < 0)
            return outcome_from_fault(frame, &fault);
        if (r > 0)
            break;
    }
    entry_set_number(ledger_edit(ledger, frame->key), ".branch", chosen);
    POINTERS_FOREACH(const Step, branch, branches) {
        g_autofree char *key = step_key(frame->key, branch);
        if (branch->index != chosen)
            step_skip(frame, branch);
        else if (streq(entry_get(ledger_find(ledger, key), ".status"), STEP_SKIPPED))
            ledger_forget(ledger, key);
    }
    return chosen < branches->len ? step_run(frame, branches->pdata[chosen]) : (Outcome){END_OK};
}

static int part_status(const Frame *frame, const Step *part) {
    g_autofree char *key = step_key(frame->key, part);
    return status_from_name(entry_get(ledger_find(frame->flow->ledger, key), ".status"));
}

/* If the body has to run again, the catch and the finally that followed it last time are void. */
static Outcome run_body(Frame *frame) {
    const GPtrArray *parts = frame->step->children;
    Ledger *ledger = frame->flow->ledger;
    g_autofree char *key = step_key(frame->key, parts->pdata[0]);
    int status = part_status(frame, parts->pdata[0]);
    bool failed = status >= 0 && (STATUS_BIT(status) & STATUSES_ERROR), caught = false;
    POINTERS_FOREACH(const Step, part, parts)
        caught |= streq(part->role, "catch") && status_is_success(part_status(frame, part));
    Frame within = *frame;
    if (failed && caught) {
        entry_set_number(ledger_edit(ledger, key), ".round", frame->flow->round);
        within.retrying = false;
    }
    bool anew = status == STATUS_ABORTED ||
                (failed && !caught &&
                 (frame->retrying || entry_number(ledger_find(ledger, key), ".round") != frame->flow->round));
    for (unsigned i = 1; anew && i < parts->len; i++) {
        g_autofree char *own = step_key(frame->key, parts->pdata[i]);
        ledger_forget(ledger, own);
    }
    return step_run(&within, parts->pdata[0]);
}

Outcome run_try(Frame *frame) {
    Outcome outcome = run_body(frame), error = outcome;
    bool failed = error.end == END_FAILED, handled = false;
    POINTERS_FOREACH(const Step, part, frame->step->children) {
        /* These are not ends: the step goes on later. */
        if (outcome.end == END_PARKED || (outcome.end == END_STOPPED && outcome.status == STATUS_INTERRUPTED))
            break;
        const Node *codes = node_get(part->node, "on");
        if (streq(part->role, "finally")) {
            Frame shielded = frame_shield(frame, outcome.end >= END_FAILED ? &outcome
                                                 : failed                  ? &error
                                                                           : NULL);
            Outcome last = step_run(&shielded, part);
            if (last.end == END_FAILED && outcome.end >= END_FAILED)
                frame->flow->host->log(frame->step->name, TRANCHE_ERROR, last.message);
            if (last.end == END_PARKED && outcome.end == END_FAILED)
                outcome = last;
            outcome_merge(&outcome, &last);
        } else if (streq(part->role, "catch") && failed && !handled &&
                   (!codes || outcome_has_code(&error, codes))) {
            Frame within = *frame;
            within.error = &error;
            outcome = step_run(&within, part);
            handled = true;
        } else if (streq(part->role, "catch"))
            step_skip(frame, part);
    }
    return outcome;
}

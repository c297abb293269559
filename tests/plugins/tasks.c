/* Step types, and a job that builds its steps. */
#include <tranche/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static TrancheResult twice(TrancheContext *context) {
    int64_t number = tranche_get_integer(context, "number");
    if (number < 0) {
        tranche_error_code(context, "negative");
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "below 0");
    }
    if (number == 0)
        return tranche_exit(context, tranche_result(context, TRANCHE_FINISHED, "nothing to do"));
    tranche_output(context, "result", "%lld", 2 * (long long)number);
    return TRANCHE_FINISHED;
}

static TrancheResult undo(TrancheContext *context) {
    tranche_log(context, TRANCHE_INFO, "undone");
    return TRANCHE_FINISHED;
}

static TrancheResult pay(TrancheContext *context) {
    if (!tranche_approver(context)) {
        tranche_checkpoint(context, "invoice 7");
        return tranche_ask_approval(context, "Pay invoice 7?", NULL, 0);
    }
    tranche_output(context, "paid", "%s (%s)", tranche_resume_data(context),
                   tranche_approval_comment(context));
    return TRANCHE_FINISHED;
}

/* Dies once, after its second checkpoint. */
static TrancheResult walk(TrancheContext *context) {
    const char *saved = tranche_resume_data(context);
    for (char at[2] = {saved ? saved[0] : '0'}; at[0]++ < '4';) {
        tranche_log(context, TRANCHE_INFO, "at %s", at);
        tranche_checkpoint(context, at);
        if (at[0] == '2')
            _exit(1);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult count(TrancheContext *context) {
    const char *old;
    char next[32];
    do {
        old = tranche_state_get(context, "count");
        snprintf(next, sizeof next, "%ld", strtol(old ? old : "0", NULL, 10) + 1);
    } while (!tranche_state_swap(context, "count", old, next));
    tranche_output(context, "count", "%s", next);
    return TRANCHE_FINISHED;
}

static TrancheResult build(TrancheContext *context, TrancheNode *steps) {
    TrancheNode *first = tranche_add_map(context, steps, NULL);
    tranche_add_text(context, first, "name", "double");
    tranche_add_text(context, tranche_add_map(context, first, "twice"), "number", "21");
    TrancheNode *argv = tranche_add_list(context, tranche_add_map(context, steps, NULL), "run");
    tranche_add_text(context, argv, NULL, "echo");
    tranche_add_text(context, argv, NULL, tranche_get_string(context, "WORD"));
    tranche_add_formula(context, argv, NULL, "${steps.double.result}");
    return TRANCHE_FINISHED;
}

static const TrancheParam number[] = {{.name = "number", .type = TRANCHE_INTEGER, .flags = TRANCHE_REQUIRED},
                                      {0}},
                          result[] = {{.name = "result", .type = TRANCHE_INTEGER}, {0}},
                          paid[] = {{.name = "paid"}, {0}},
                          counted[] = {{.name = "count", .type = TRANCHE_INTEGER}, {0}},
                          word[] = {{.name = "WORD", .flags = TRANCHE_REQUIRED}, {0}};

static const TrancheTask tasks[] = {
    {.name = "twice", .version = "1", .inputs = number, .outputs = result, .run = twice, .rollback = undo},
    {.name = "pay", .version = "1", .outputs = paid, .run = pay},
    {.name = "walk", .version = "1", .run = walk},
    {.name = "count", .version = "1", .outputs = counted, .run = count},
    {0},
};

static const TrancheJob jobs[] = {{.name = "built", .version = "1", .params = word, .build = build}, {0}};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs), TRANCHE_TASKS(tasks));

#include "flow/grammar.h"

#include "common/bounds.h"
#include "common/options.h"
#include "rows/rows.h"

#define TYPES "string|integer|decimal|float|boolean|date|timestamp|bytes|path|duration|choice|secret|size"
#define OUTPUT_TYPES "string|integer|decimal|float|boolean|date|timestamp"
#define RESULTS "finished|finished-with-warnings|functional-error|technical-error"
#define FOR(kind) (1U << STEP_##kind)
#define BODY                                                                                                 \
    { {"steps", .flags = TRANCHE_REQUIRED, .description = "The steps of each turn"}, SHAPE_STEPS }

const Key param_keys[] = {
    {{"type", TRANCHE_CHOICE, .description = "string unless given", .choices = TYPES}},
    {{"default", TRANCHE_BYTES, .description = "Its value if none is given"}},
    {{"description", .description = "For people"}},
    {{"required", TRANCHE_BOOLEAN, .description = "yes unless it has a default"}},
    {{"choices", .description = "What a choice may be"}, .many = LIST},
    {{"min", TRANCHE_INTEGER, .description = "The least integer"}},
    {{"max", TRANCHE_INTEGER, .description = "The greatest integer"}},
    {{0}},
};

static const Key retry_keys[] = {
    {{"times", TRANCHE_INTEGER, TRANCHE_REQUIRED, "How often to try again", .max = 1000}, SHAPE_VALUE},
    {{"delay", TRANCHE_DURATION, .description = "Before the first retry (1s); it doubles"}, SHAPE_VALUE},
    {{"on", .description = "Only for these error codes"}, .many = LIST},
    {{0}},
};

static const Key branch_keys[] = {
    {{"when", .description = "The first branch for which this is true runs"}, SHAPE_CONDITION},
    {{"steps", .description = "Its steps"}, SHAPE_STEPS},
    {{"otherwise", .description = "The steps if no other branch runs"}, SHAPE_STEPS},
    {{0}},
};

const Key catch_keys[] = {
    {{"on", .description = "Error codes; without them, any"}, .many = LIST},
    {{"steps", .flags = TRANCHE_REQUIRED, .description = "What to do about them"}, SHAPE_STEPS},
    {{0}},
};

static const Key for_each_keys[] = {
    {{"items", TRANCHE_BYTES, .description = "A list"}, SHAPE_VALUE, LIST},
    {{"range", .description = "Integers or dates: FROM..TO"}, SHAPE_VALUE},
    {{"files", TRANCHE_BYTES, .description = "Paths that match a pattern"}, SHAPE_VALUE},
    {{"output", .description = "An expression that gives one item a line"}, SHAPE_EXPRESSION},
    {{"separator", .description = "Between the items of output, instead of lines"}},
    {{"parallel", TRANCHE_INTEGER, 0, "How many turns at once (1)", .min = 1, .max = BRANCHES_MAX},
     SHAPE_VALUE},
    {{"spread", TRANCHE_BOOLEAN, .description = "On a Slurm queue, each step of a turn is a Slurm job"}},
    {{"max", TRANCHE_INTEGER, 0, "More items than this are an error", .min = 1, .max = TURNS_MAX},
     SHAPE_VALUE},
    BODY,
    {{0}},
};

static const Key loop_keys[] = {
    {{"test", .flags = TRANCHE_REQUIRED, .description = "Before each turn of while, after each of until"},
     SHAPE_CONDITION},
    {{"max", TRANCHE_INTEGER, 0, "More turns than this are an error (1000)", .min = 1, .max = TURNS_MAX},
     SHAPE_VALUE},
    {{"delay", TRANCHE_DURATION, .description = "Between turns"}, SHAPE_VALUE},
    BODY,
    {{0}},
};

static const Key approve_keys[] = {
    {{"message", TRANCHE_BYTES, TRANCHE_REQUIRED, .description = "What the approver sees"}, SHAPE_VALUE},
    {{"group", .description = "Its members may approve, but never the submitter"}},
    {{"expires", TRANCHE_DURATION, .description = "Then it fails, with the code expired"}, SHAPE_VALUE},
    {{0}},
};

static const Key exit_keys[] = {
    {{"status", TRANCHE_CHOICE, TRANCHE_REQUIRED, "The job's result", .choices = RESULTS}, SHAPE_VALUE},
    {{"message", TRANCHE_BYTES, .description = "Its reason"}, SHAPE_VALUE},
    {{0}},
};

const Key stage_keys[] = {
    {{"name", .description = "For from, messages and previews"}},
    {{"description", .description = "For people"}},
    {{"from", .description = "STAGE or STAGE.PORT, if not the stage before"}, .many = LIST},
    {{"merge", TRANCHE_CHOICE, .description = "How the rows of several sources come in",
      .choices = "mixed|ordered|priority"}},
    {{"distribute", TRANCHE_BOOLEAN,
      .description = "Deal its rows out among its readers, instead of copying them"}},
    {{"copies", TRANCHE_INTEGER, 0, "How many of it work side by side", .min = 1, .max = COPIES_MAX}},
    {{0}},
};

const Key step_keys[] = {
    {{"run", TRANCHE_BYTES, .description = "A command line, as a list"},
     SHAPE_VALUE,
     LIST,
     .makes = STEP_RUN},
    {{"shell", TRANCHE_BYTES, .description = "A script for sh -e; nothing is filled in"},
     .makes = STEP_SHELL},
    {{"steps", .description = "Steps, one after another"}, SHAPE_STEPS, .makes = STEP_SEQUENCE},
    {{"parallel", .description = "Steps, side by side"}, SHAPE_STEPS, .makes = STEP_PARALLEL},
    {{"choose", .description = "At most one of these branches"}, SHAPE_MAP, LIST, branch_keys, STEP_CHOOSE},
    {{"for-each", .description = "Steps for each item"}, SHAPE_MAP, ONE, for_each_keys, STEP_FOR_EACH},
    {{"while", .description = "Steps while a test is true"}, SHAPE_MAP, ONE, loop_keys, STEP_WHILE},
    {{"until", .description = "Steps until a test is true"}, SHAPE_MAP, ONE, loop_keys, STEP_UNTIL},
    {{"try", .description = "Steps that have a catch or a finally"}, SHAPE_STEPS, .makes = STEP_TRY},
    {{"approve", .description = "Wait for a person"}, SHAPE_MAP, ONE, approve_keys, STEP_APPROVE},
    {{"exit", .description = "End the job"}, SHAPE_MAP, ONE, exit_keys, STEP_EXIT},
    {{"job", .description = "Call an installed job"}, .makes = STEP_JOB},
    {{"set-state", .description = "Save values for later runs of this job"},
     SHAPE_EXPRESSION,
     NAMED,
     .makes = STEP_SET_STATE},
    {{"pipeline", .description = "Stages that rows stream through"}, SHAPE_OWN, .makes = STEP_PIPELINE},

    {{"name", .description = "For references, logs and the tree"}},
    {{"description", .description = "For people"}},
    {{"if", .description = "Skip it unless this is true"}, SHAPE_CONDITION},
    {{"needs", .description = "In a parallel, wait for these of its steps"}, .many = LIST},
    {{"retry", .description = "Try again after a failure"}, SHAPE_MAP, .within = retry_keys},
    {{"timeout", TRANCHE_DURATION, 0, "For each try", .min = MSEC, .max = INT64_MAX}, SHAPE_VALUE},
    {{"on-failure", TRANCHE_CHOICE, .description = "stop, or continue with a warning",
      .choices = "stop|continue"}},
    {{"on-restart", TRANCHE_CHOICE, .description = "resume it, or redo all of it", .choices = "resume|redo"}},
    {{"rollback", .description = "Steps that undo it if it fails"}, SHAPE_STEPS},
    {{"repeatable", TRANCHE_BOOLEAN, .description = "Safe to run again if it is cut off"}},
    {{"directory", TRANCHE_PATH, .description = "Where it runs"}, SHAPE_VALUE},
    {{"env", TRANCHE_BYTES, .description = "Variables for it"}, SHAPE_VALUE, NAMED},

    {{"outputs", TRANCHE_CHOICE, .description = "The outputs that it gives, with their types",
      .choices = OUTPUT_TYPES},
     SHAPE_TEXT,
     NAMED,
     .only_for = FOR(RUN) | FOR(SHELL) | FOR(JOB) | FOR(PIPELINE)},
    {{"warn-exit", TRANCHE_INTEGER, 0, "Exit codes that count as warnings", .min = 1, .max = 255},
     SHAPE_TEXT,
     LIST,
     .only_for = FOR(RUN) | FOR(SHELL)},
    {{"limit", TRANCHE_INTEGER, 0, "How many at once", .min = 1, .max = BRANCHES_MAX},
     SHAPE_VALUE,
     .only_for = FOR(PARALLEL)},
    {{"fail-fast", TRANCHE_BOOLEAN, .description = "Start no more after a failure"},
     .only_for = FOR(PARALLEL) | FOR(FOR_EACH)},
    {{"catch", .description = "Steps for a failure, or clauses with on and steps"},
     SHAPE_OWN,
     .only_for = FOR(TRY)},
    {{"finally", .description = "Steps that run however it ends"}, SHAPE_STEPS, .only_for = FOR(TRY)},
    {{"finally-timeout", TRANCHE_DURATION, 0, "For finally after an abort or a timeout (5min)", .min = MSEC,
      .max = HOUR},
     SHAPE_VALUE,
     .only_for = FOR(TRY)},
    {{"params", TRANCHE_BYTES, .description = "For the job that it calls"},
     SHAPE_VALUE,
     NAMED,
     .only_for = FOR(JOB)},
    {{"chunk", .description = "Rows, or a time, from one checkpoint to the next (1s)"},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{"skip-limit", .description = "How many rows, or what per cent, may be rejected (0)"},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{"rejects", TRANCHE_PATH, .description = "A file for the rejected rows"},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{"transient-retries", TRANCHE_INTEGER, 0, "After an error that may pass, such as a busy database (5)",
      .max = 1000},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{"memory", TRANCHE_SIZE, 0, "For each stage that holds rows, before it spills (256M)", .min = 64 * KIB,
      .max = INT64_MAX},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{"threads", TRANCHE_INTEGER, 0, "If not one for each processor, up to 8", .min = 1, .max = COPIES_MAX},
     SHAPE_VALUE,
     .only_for = FOR(PIPELINE)},
    {{0}},
};

const Key job_keys[] = {
    {{"description", .description = "What the job does"}},
    {{"version", .description = "For people"}},
    {{"user", .description = "In an installed job, who it runs as"}},
    {{"params", .description = "Its parameters"}, SHAPE_MAP, NAMED, .within = param_keys},
    {{"steps", .flags = TRANCHE_REQUIRED, .description = "Its steps"}, .shape = SHAPE_STEPS},
    {{"outputs", .description = "The batch's outputs, as expressions"}, SHAPE_EXPRESSION, .many = NAMED},
    {{"env", TRANCHE_BYTES, .description = "Variables for every step"}, SHAPE_VALUE, .many = NAMED},
    {{"triggers", .description = "In an installed job, what submits it"}, .shape = SHAPE_OWN},
    {{0}},
};

const Key *key_find(const Key *keys, const char *name) {
    for (; keys->param.name; keys++)
        if (streq(keys->param.name, name))
            return keys;
    return NULL;
}

const TrancheParam *file_option_find(const char *name) {
    for (const TrancheParam *option = submit_options; option->name; option++)
        if (streq(option->name, name) && !(option->flags & (OPTION_INTERNAL | OPTION_ONE_BATCH)))
            return option;
    return NULL;
}

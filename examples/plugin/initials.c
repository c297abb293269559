/* Stages that work a row at a time: a reader, a processor and a writer.
 *
 *     pipeline:
 *       - accounts
 *       - initials: login
 *       - tally
 */
#include <tranche/stage.h>

#include <pwd.h>

static TrancheResult accounts_describe(TrancheContext *context) {
    tranche_add_column(context, "login", TRANCHE_STRING);
    tranche_add_column(context, "uid", TRANCHE_INTEGER);
    return TRANCHE_FINISHED;
}

static TrancheResult accounts_read(TrancheContext *context) {
    const struct passwd *account = getpwent();
    if (account) {
        tranche_set_text(context, 0, account->pw_name);
        tranche_set_integer(context, 1, account->pw_uid);
    }
    return TRANCHE_FINISHED;
}

static void accounts_stop(TrancheContext *context) {
    endpwent();
}

static TrancheResult initials_describe(TrancheContext *context) {
    int32_t *column = tranche_alloc(context, sizeof *column);
    *column = tranche_column(context, 0, tranche_get_string(context, "column"));
    tranche_set_plan(context, column);
    tranche_keep_columns(context);
    tranche_add_column(context, "initial", TRANCHE_STRING);
    return TRANCHE_FINISHED;
}

static TrancheResult initials_process(TrancheContext *context) {
    const char *text = tranche_get_text(context, *(int32_t *)tranche_plan(context));
    if (!text || (*text | 0x20) < 'a' || (*text | 0x20) > 'z')
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "it does not start with a letter");
    tranche_set_text(context, 0, (char[]){(char)(*text & ~0x20), '\0'});
    return TRANCHE_FINISHED;
}

static TrancheResult tally_write(TrancheContext *context) {
    tranche_log(context, TRANCHE_INFO, "%s", tranche_get_text(context, 0));
    return TRANCHE_FINISHED;
}

static const TrancheParam settings[] = {{"column", TRANCHE_STRING, TRANCHE_REQUIRED, "A column of text"},
                                        {0}};

static const TrancheStage stages[] = {
    {"accounts", "1", "List the machine's accounts", .flags = TRANCHE_JOB_REPEATABLE,
     .describe = accounts_describe, .stop = accounts_stop, .read = accounts_read},
    {"initials", "1", "Add a column's first letter", settings,
     TRANCHE_JOB_REPEATABLE | TRANCHE_STAGE_PARALLEL, .describe = initials_describe,
     .process = initials_process},
    {"tally", "1", "Log each row's first cell", .write = tally_write},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_STAGES(stages));

/* Stages that show what the host does with them. They add words to the file "trace". */
#include <tranche/stage.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static TrancheResult trace(const char *word, const char *detail) {
    FILE *file = fopen("trace", "ae");
    fprintf(file, "%s%s%s\n", word, detail ? ":" : "", detail ?: "");
    fclose(file);
    return TRANCHE_FINISHED;
}

static TrancheResult life_describe(TrancheContext *context) {
    tranche_keep_columns(context);
    return trace("describe", NULL);
}

static TrancheResult life_init(TrancheContext *context) {
    tranche_set_data(context, strdup("own"));
    return trace("init", strrchr(tranche_location(context), ':') + 1);
}

static TrancheResult life_reset(TrancheContext *context) {
    return trace("reset", tranche_data(context));
}

static void life_abort(TrancheContext *context) {
    trace("abort", NULL);
}

static void life_stop(TrancheContext *context) {
    trace("stop", NULL);
    free(tranche_data(context));
}

static TrancheResult life_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    while (tranche_get_row(context)) {
        trace("row", tranche_get_text(context, 0));
        tranche_put_row(context, 0);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult life_run(TrancheContext *context, uint32_t rows) {
    return trace("run", NULL);
}

/* It fails, or kills its process, once for each time that the file "fuse" has been made. */
static TrancheResult blow(TrancheContext *context, const char *place) {
    const char *how = tranche_get_string(context, "how");
    if (strcmp(tranche_get_string(context, "at"), place) != 0 || unlink("fuse") < 0)
        return TRANCHE_FINISHED;
    if (strcmp(how, "kill") == 0 || strcmp(how, "crash") == 0)
        raise(*how == 'k' ? SIGKILL : SIGTRAP);
    return tranche_result(context, TRANCHE_TECHNICAL_ERROR, "the fuse blew at %s", place);
}

static TrancheResult fuse_process(TrancheContext *context) {
    tranche_set_data(context, (void *)(intptr_t)strtol(tranche_get_text(context, 0), NULL, 10));
    return blow(context, tranche_get_text(context, 0));
}

static TrancheResult fuse_at(TrancheContext *context, const char *call) {
    char place[32];
    snprintf(place, sizeof place, "%s-%ld", call, (long)(intptr_t)tranche_data(context));
    if (*call == 'c')
        trace(place, NULL);
    return blow(context, place);
}

static TrancheResult fuse_save(TrancheContext *context) {
    return fuse_at(context, "save");
}

static TrancheResult fuse_commit(TrancheContext *context, const char *token) {
    return fuse_at(context, "commit");
}

static TrancheResult fuse_publish(TrancheContext *context) {
    return blow(context, "publish");
}

static TrancheResult nap_describe(TrancheContext *context) {
    tranche_keep_columns(context);
    tranche_add_column(context, "copy", TRANCHE_INTEGER);
    return TRANCHE_FINISHED;
}

static TrancheResult nap_process(TrancheContext *context) {
    usleep((useconds_t)tranche_get_integer(context, "for"));
    tranche_set_integer(context, 0, tranche_copy(context));
    return TRANCHE_FINISHED;
}

/* It takes a block whole or not at all, and does not say which row it dislikes. */
static TrancheResult picky_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    for (uint32_t row = 0; row < block->rows; row++)
        if (block->columns[0][row].integer % 10 == 7)
            return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "no sevens");
    while (tranche_get_row(context))
        trace(tranche_get_text(context, 0), NULL);
    return TRANCHE_FINISHED;
}

static const TrancheStage stages[] = {
    {"life", .flags = TRANCHE_STAGE_MAY_END, .describe = life_describe, life_init, life_reset, life_abort,
     life_stop, .receive = life_receive, life_run},
    {"fuse",
     .settings =
         (const TrancheParam[]){{"at", .flags = TRANCHE_REQUIRED}, {"how", .default_value = "fail"}, {0}},
     TRANCHE_JOB_REPEATABLE, .process = fuse_process, .save = fuse_save, fuse_commit, fuse_publish},
    {"nap", .settings = (const TrancheParam[]){{"for", TRANCHE_DURATION}, {0}}, TRANCHE_JOB_REPEATABLE,
     .describe = nap_describe, .process = nap_process},
    {"picky", .flags = TRANCHE_STAGE_ALL_OR_NOTHING, (const TranchePort[]){{"in"}, {0}},
     .receive = picky_receive},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_STAGES(stages));

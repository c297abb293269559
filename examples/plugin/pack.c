/* A job that builds its steps. A restart skips those that have finished.
 *
 *     tranchectl submit pack FILE=report.csv
 */
#include <tranche/plugin.h>

static void add_command(TrancheContext *context, TrancheNode *steps, const char *name,
                        const char *const *words) {
    TrancheNode *step = tranche_add_map(context, steps, NULL);
    tranche_add_text(context, step, "name", name);
    TrancheNode *argv = tranche_add_list(context, step, "run");
    for (; *words; words++)
        tranche_add_text(context, argv, NULL, *words);
}

static TrancheResult build(TrancheContext *context, TrancheNode *steps) {
    const char *file = tranche_get_string(context, "FILE");
    add_command(context, steps, "check", (const char *[]){"test", "-s", file, NULL});
    TrancheNode *both = tranche_add_list(context, tranche_add_map(context, steps, NULL), "parallel");
    add_command(context, both, "compress", (const char *[]){"gzip", "--keep", "--force", "--", file, NULL});
    add_command(context, both, "sum", (const char *[]){"sha256sum", "--", file, NULL});
    return TRANCHE_FINISHED;
}

static const TrancheParam params[] = {
    {.name = "FILE", .type = TRANCHE_PATH, .flags = TRANCHE_REQUIRED, .description = "What to pack"},
    {0},
};

static const TrancheJob jobs[] = {
    {.name = "pack", .version = "1.0", .description = "Compress a file", .params = params, .build = build},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs));

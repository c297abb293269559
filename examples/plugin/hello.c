/* cc -shared -fPIC -o hello-plugin.so hello.c */
#include <tranche/plugin.h>

static TrancheResult execute(TrancheContext *context) {
    const char *name = tranche_get_string(context, "NAME");
    int64_t times = tranche_get_integer(context, "TIMES");
    if (times > 100)
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "%s is not that popular", name);

    for (int64_t i = 1; i <= times; i++) {
        tranche_log(context, TRANCHE_INFO, "Hello, %s!", name);
        tranche_progress(context, i, times);
    }
    tranche_output(context, "greeted", "%s", name);
    return TRANCHE_FINISHED;
}

static const TrancheParam params[] = {
    {.name = "NAME", .type = TRANCHE_STRING, .flags = TRANCHE_REQUIRED, .description = "Whom to greet"},
    {.name = "TIMES", .type = TRANCHE_INTEGER, .default_value = "1", .description = "How often"},
    {0},
};

static const TrancheJob jobs[] = {
    {.name = "hello", .version = "1.0", .description = "Greet someone", .params = params, .execute = execute},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs));

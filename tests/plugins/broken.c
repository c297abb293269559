/* One broken plugin for each value of FAULT. */
#include <signal.h>
#include <string.h>
#include <tranche/plugin.h>
#include <unistd.h>

#define IS(name) (__builtin_strcmp(FAULT, name) == 0)

__attribute__((constructor)) static void on_load(void) {
    if (IS("crashes"))
        raise(SIGSEGV);
    if (IS("exits"))
        _exit(0);
    while (IS("hangs"))
        pause();
}

static TrancheResult execute(TrancheContext *context) {
    return TRANCHE_FINISHED;
}

static const TrancheParam params[] = {
    {.name = "N", .type = TRANCHE_INTEGER, .default_value = IS("default") ? "many" : "1"},
    {0},
};

static const TrancheJob jobs[] = {
    {.name = IS("name") ? "two words" : "broken", .params = params, .execute = IS("empty") ? NULL : execute},
    {0},
};

TRANCHE_EXPORT const TranchePlugin tranche_plugin_v1 = {
    .size = IS("short") ? 8 : sizeof(TranchePlugin),
    .abi = IS("abi") ? TRANCHE_ABI + 1 : TRANCHE_ABI,
    .param_size = sizeof(TrancheParam),
    TRANCHE_JOBS(jobs),
};

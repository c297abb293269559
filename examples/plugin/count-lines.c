/* A task: a type of step, with typed inputs and outputs.
 *
 *     steps:
 *       - {name: size, count-lines: orders.csv}
 *       - run: [echo, "${steps.size.lines - 1} orders"]
 */
#include <tranche/plugin.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

static TrancheResult run(TrancheContext *context) {
    const char *path = tranche_get_string(context, "path");
    FILE *file = fopen(path, "r");
    if (!file) {
        TrancheResult result =
            tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "%s: %s", path, strerror(errno));
        tranche_error_code(context, "unreadable");
        return result;
    }
    long long lines = 0;
    for (int byte; (byte = getc(file)) != EOF;)
        lines += byte == '\n';
    int failed = ferror(file);
    fclose(file);
    if (failed)
        return tranche_result(context, TRANCHE_TECHNICAL_ERROR, "cannot read all of %s", path);
    tranche_output(context, "lines", "%lld", lines);
    return TRANCHE_FINISHED;
}

static const TrancheParam inputs[] = {{.name = "path", .type = TRANCHE_PATH, .flags = TRANCHE_REQUIRED}, {0}};
static const TrancheParam outputs[] = {{.name = "lines", .type = TRANCHE_INTEGER}, {0}};

static const TrancheTask tasks[] = {
    {.name = "count-lines",
     .version = "1.0",
     .description = "Count a file's lines",
     .inputs = inputs,
     .outputs = outputs,
     .flags = TRANCHE_JOB_REPEATABLE,
     .run = run},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_TASKS(tasks));

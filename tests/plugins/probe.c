/* Jobs that show what the host does. Each call appends its name to the file TRACE, waits while the file
 * TRACE.NAME exists, and then does what the parameter of its name says. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tranche/plugin.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION "1"
#endif

static int runs_in_this_process;

static void trace(TrancheContext *context, const char *call, int detail) {
    const char *path = tranche_get_string(context, "TRACE");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file)
        return;
    fprintf(file, "%s %d\n", call, detail);
    fclose(file);
    char gate[4096];
    snprintf(gate, sizeof gate, "%s.%s", path, call);
    while (access(gate, F_OK) == 0 && !tranche_stopping(context))
        usleep(5000);
}

static TrancheResult act(TrancheContext *context, const char *call) {
    trace(context, call, (int)tranche_attempt(context));
    const char *what = tranche_get_string(context, call);
    if (tranche_stopping(context))
        return tranche_result(context, TRANCHE_TECHNICAL_ERROR, "tidied up");
    if (strcmp(what, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(what, "exit") == 0)
        _exit(0);
    if (strcmp(what, "undeclared") == 0)
        tranche_get_string(context, "NOPE");
    if (strcmp(what, "flood") == 0)
        tranche_output(context, "big", "%100000s", "");
    TrancheResult result = (TrancheResult)strtol(what, NULL, 10);
    return result ? tranche_result(context, result, "%s said so", call) : result;
}

static TrancheResult after_submit(TrancheContext *context) {
    return act(context, "after_submit");
}

static TrancheResult init(TrancheContext *context) {
    static char from_init[] = "kept";
    tranche_set_data(context, from_init);
    return act(context, "init");
}

static TrancheResult execute(TrancheContext *context) {
    tranche_progress(context, 2, 5);
    tranche_output(context, "runs", "%s", "replaced below");
    tranche_output(context, "runs", "%d", ++runs_in_this_process);
    tranche_output(context, "data", "%s", tranche_data(context) ? (char *)tranche_data(context) : "none");
    tranche_output(context, "version", VERSION);
    tranche_output(context, "uid", "%u", getuid());
    return act(context, "execute");
}

static void finish(TrancheContext *context, TrancheResult result) {
    trace(context, "finish", result);
    tranche_log(context, TRANCHE_INFO, "finished with %d", result);
}

static const TrancheParam acts[] = {
    {.name = "TRACE", .type = TRANCHE_PATH},
    {.name = "after_submit", .default_value = "0"},
    {.name = "init", .default_value = "0"},
    {.name = "execute", .default_value = "0"},
    {0},
};

static const TrancheParam typed[] = {
    {.name = "S", .type = TRANCHE_STRING, .flags = TRANCHE_REQUIRED, .description = "Some text"},
    {.name = "I", .type = TRANCHE_INTEGER, .default_value = "7", .min = -5, .max = 1000},
    {.name = "D", .type = TRANCHE_DECIMAL},
    {.name = "F", .type = TRANCHE_FLOAT},
    {.name = "B", .type = TRANCHE_BOOLEAN},
    {.name = "DAY", .type = TRANCHE_DATE},
    {.name = "AT", .type = TRANCHE_TIMESTAMP},
    {.name = "RAW", .type = TRANCHE_BYTES},
    {.name = "P", .type = TRANCHE_PATH},
    {.name = "SPAN", .type = TRANCHE_DURATION},
    {.name = "C", .type = TRANCHE_CHOICE, .choices = "red|green"},
    {.name = "SECRET", .type = TRANCHE_SECRET},
    {.name = "SIZE", .type = TRANCHE_SIZE},
    {.name = "L", .type = TRANCHE_STRING, .flags = TRANCHE_LIST},
    {0},
};

static TrancheResult show_types(TrancheContext *context) {
    for (const char *const *name = (const char *[]){"S", "D", "DAY", "RAW", "P", "C", NULL}; *name; name++)
        if (tranche_get_string(context, *name))
            tranche_output(context, *name, "%s", tranche_get_string(context, *name));
    for (const char *const *name = (const char *[]){"I", "B", "AT", "SPAN", "SIZE", NULL}; *name; name++)
        tranche_output(context, *name, "%lld", (long long)tranche_get_integer(context, *name));
    tranche_output(context, "F", "%g", tranche_get_float(context, "F"));
    if (tranche_get_string(context, "SECRET"))
        tranche_output(context, "SECRET", "%zu bytes", strlen(tranche_get_string(context, "SECRET")));
    if (tranche_get_item(context, "L", 1))
        tranche_output(context, "L", "%s+%s", tranche_get_item(context, "L", 0),
                       tranche_get_item(context, "L", 1));
    return TRANCHE_FINISHED;
}

static TrancheResult talk(TrancheContext *context) {
    printf("printed\n");
    tranche_log(context, TRANCHE_DEBUG, "debug");
    tranche_log(context, TRANCHE_INFO, "info\nin two lines");
    tranche_log(context, TRANCHE_WARNING, "warning");
    tranche_log(context, TRANCHE_ERROR, "error");
    tranche_log(context, 0, "emergency");
    int descriptors = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        descriptors++;
    if (folder)
        closedir(folder);
    /* Less ".", ".." and the listing's own. */
    tranche_output(context, "descriptors", "%d", descriptors - 3);
    return TRANCHE_FINISHED;
}

static const TrancheJob jobs[] = {
    {"cycle", VERSION, "Every call", acts, 0, after_submit, init, execute, finish},
    {"plain", VERSION, "Only execute", acts, .execute = execute},
    {"once", VERSION, "Neither restarted nor aborted", acts, TRANCHE_JOB_NO_RESTART | TRANCHE_JOB_NO_ABORT,
     .execute = execute},
    {"tidy", VERSION, "Stops by itself", acts, TRANCHE_JOB_POLLS_STOP, .execute = execute, .finish = finish},
    {"types", VERSION, "Every type", typed, .execute = show_types},
    {"talk", VERSION, "Every log level", .execute = talk},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs));

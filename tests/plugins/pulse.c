/* A trigger that is told what to do through a FIFO, one letter at a time. Its calls are listed in FIFO.calls.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <tranche/plugin.h>
#include <unistd.h>

static void trace(TrancheContext *context, const char *call) {
    char path[4096];
    snprintf(path, sizeof path, "%s.calls", tranche_get_string(context, "fifo"));
    FILE *file = fopen(path, "ae");
    if (file) {
        fprintf(file, "%s %u\n", call, getuid());
        fclose(file);
    }
}

static int fifo_of(TrancheContext *context) {
    return (int)(intptr_t)tranche_data(context);
}

static TrancheResult start(TrancheContext *context) {
    int fd = open(tranche_get_string(context, "fifo"), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "no FIFO");
    tranche_set_data(context, (void *)(intptr_t)fd);
    tranche_watch(context, fd);
    trace(context, "start");
    return TRANCHE_FINISHED;
}

static void fire(TrancheContext *context, const char *name) {
    char count[24];
    snprintf(count, sizeof count, "%ld", strtol(tranche_state_get(context, "count") ?: "0", NULL, 10) + 1);
    tranche_state_set(context, "count", count);
    tranche_submit(context, (const char *[]){name, count, NULL}, count, NULL);
}

static TrancheResult execute(TrancheContext *context) {
    char letter = 0;
    if (read(fifo_of(context), &letter, 1) != 1)
        trace(context, "poll");
    if (letter == 'f' || letter == 'u')
        fire(context, letter == 'f' ? "COUNT" : "UNDECLARED");
    if (letter == 'l')
        tranche_log(context, TRANCHE_WARNING, "acted by itself");
    if (letter == 'c')
        raise(SIGSEGV);
    while (letter == 'h')
        pause();
    if (letter != 'e')
        return TRANCHE_FINISHED;
    tranche_state_set(context, "count", "1000");
    return tranche_result(context, TRANCHE_TECHNICAL_ERROR, "told to fail");
}

static void stop(TrancheContext *context) {
    close(fifo_of(context));
    trace(context, "stop");
}

static TrancheResult ended(TrancheContext *context, const char *tag, const char *status) {
    char line[128];
    snprintf(line, sizeof line, "ended:%s:%s", tag, status);
    trace(context, line);
    return TRANCHE_FINISHED;
}

static const TrancheParam settings[] = {
    {.name = "fifo", .type = TRANCHE_PATH, .flags = TRANCHE_REQUIRED},
    {0},
};

static const TrancheTrigger triggers[] = {
    {"pulse", "1", "Does as it is told", settings, TRANCHE_TRIGGER_NEEDS_NO_JOB, "COUNT", start, execute,
     stop, .ended = ended},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_TRIGGERS(triggers));

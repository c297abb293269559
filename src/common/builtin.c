#include "common/builtin.h"

#include "config.h"

const Descriptor command_job = {
    .kind = KIND_JOB,
    .name = "command",
    .version = TRANCHE_VERSION,
    .description = "Run a command line, with the parameters in its environment",
};

static const TrancheParam schedule_settings[] = {
    {"calendar", TRANCHE_STRING, .description = "When, as in systemd.time(7)"},
    {"cron", TRANCHE_STRING, .description = "When, as in crontab(5)"},
    {"timezone", TRANCHE_STRING, .description = "Such as Europe/Berlin; by default the machine's"},
    {"missed", TRANCHE_CHOICE, 0, "Which slots to make up for after an outage", "latest",
     .choices = "latest|all|none"},
    {"overlap", TRANCHE_CHOICE, 0, "What a slot does while an earlier batch is open", "queue-one",
     .choices = "queue-one|skip|queue|replace"},
    {0},
};

const Descriptor schedule_type = {
    KIND_TRIGGER,
    "schedule",
    TRANCHE_VERSION,
    "Fire at the times of a calendar",
    .params = schedule_settings,
    .passes = "SCHEDULED",
};

static const TrancheParam chaining_settings[] = {
    {"job", TRANCHE_STRING, .description = "Only batches of this job"},
    {"status", TRANCHE_CHOICE, TRANCHE_LIST, "Only batches that reach this status", "final",
     .choices = "awaiting-approval|finished|finished-with-warnings|functional-error|technical-error|aborted|"
                "interrupted|final|"
                "succeeded|failed"},
    {0},
};

const Descriptor chaining_type = {
    KIND_TRIGGER,
    "batch",
    TRANCHE_VERSION,
    "Fire when another batch has ended",
    .params = chaining_settings,
    .passes = "BATCH|STATUS",
};

const Descriptor *const builtins[] = {&command_job, &schedule_type, &chaining_type, NULL};

const Descriptor *builtin_find(Kind kind, const char *name) {
    for (const Descriptor *const *builtin = builtins; *builtin; builtin++)
        if ((*builtin)->kind == kind && streq((*builtin)->name, name))
            return *builtin;
    return NULL;
}

/* tranchectl is a plain D-Bus client. A verb gives the exit status, or an error with `fault` set. */
#pragma once

#include "common/bus.h"

enum {
    EXIT_BATCH_FAILED = 1,
    EXIT_CALL_FAILED = 2,
};

typedef struct {
    const char *queue;
    bool user, json;
    /* The verb's own flags, checked; and those that it passes on to the queue, as typed. */
    GString *flags;
    Arguments *passed;
    GPtrArray *words; /* the rest, NULL-terminated */
    char **command;   /* what follows "--", or NULL */
    sd_bus *bus;
    char *bus_name;
    Fault fault;
    char *error_name; /* of the last failed call */
} Ctl;

typedef int Action(Ctl *ctl);

typedef struct {
    const char *name, *usage, *summary;
    Action *action;
    unsigned words_min, words_max;
    const TrancheParam *flags, *passed;
    bool takes_command;
} Verb;

#define ANY_NUMBER UINT_MAX

/* Each file of verbs exports a list that ends in a NULL name. */
extern const Verb submit_verbs[], wait_verbs[], logs_verbs[], list_verbs[], show_verbs[], control_verbs[],
    queue_verbs[], jobs_verbs[], run_verbs[], trigger_verbs[], approval_verbs[], call_verbs[], token_verbs[],
    saved_verbs[];

static inline const char *ctl_word(const Ctl *ctl, unsigned index) {
    return index < ctl->words->len ? ctl->words->pdata[index] : NULL;
}

static inline const char *ctl_value(const Ctl *ctl, const char *flag) {
    return record_get(record_of(ctl->flags), flag);
}

static inline bool ctl_flag(const Ctl *ctl, const char *flag) {
    return record_flag(record_of(ctl->flags), flag);
}

/* The words from `first` on, as batch ids. */
int ctl_ids(Ctl *ctl, unsigned first, GArray **ids);
/* Prints the fault, for a verb that goes on after one. */
void ctl_complain(const Ctl *ctl);

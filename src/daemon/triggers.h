/* The triggers as they live in the daemon. The store is the truth: after each commit, those that changed are
 * read again, and their alarms and plugin hosts are brought in line. */
#pragma once

#include "common/calendar.h"
#include "daemon/daemon.h"
#include "queue/firing.h"

typedef enum {
    TRIGGER_DISABLED,
    TRIGGER_STARTING,
    TRIGGER_ACTIVE,
    TRIGGER_FAILING,
    TRIGGER_ELAPSED,
} TriggerState;

typedef struct TriggerHost TriggerHost;

typedef struct {
    int64_t id;
    uid_t owner;
    char *name, *type;
    const Descriptor *built_in; /* NULL for a plugin's type */
    Usec created;               /* it changes when its job file redefines it */
    TriggerState state;
    char *reason;
    int failures;  /* in a row */
    Usec retry_at; /* after a failure */

    /* Of a schedule. */
    Calendar calendar;
    Usec next_slot;

    /* Of a plugin's type. */
    TriggerHost *host;
    int64_t generation; /* of the instance whose messages count; 0 for none */
    Usec started_at;
    bool wrote; /* in the open transaction */
} LiveTrigger;

Triggers *triggers_new(Daemon *daemon);
void triggers_free(Triggers *triggers);

/* Before a turn's commit: fires what is due. */
void triggers_advance(Triggers *triggers);
/* Fires the batch triggers, for the ends that this turn has recorded. */
void triggers_take_notices(Triggers *triggers);
/* After it. Gives when there is next something to do, or 0. */
Usec triggers_settle(Triggers *triggers, bool committed);
/* For an alarm, or anything else that may let a trigger go on. */
void triggers_recheck(Triggers *triggers);
/* The same at the next turn, whenever that comes. */
void triggers_recheck_soon(Triggers *triggers);
void triggers_reload(Triggers *triggers);

LiveTrigger *triggers_find(const Triggers *triggers, int64_t id);
/* By id. */
GPtrArray *triggers_list(const Triggers *triggers);
const char *trigger_state_name(TriggerState state);

void trigger_set_state(Daemon *daemon, LiveTrigger *live, TriggerState state, const char *reason);
/* It is tried again after a delay that grows. */
void trigger_fail(Daemon *daemon, LiveTrigger *live, const char *reason);

/* Whether its owner may still submit. One allowed by polkit is asked about when its work starts. */
int trigger_check_right(Daemon *daemon, const Trigger *trigger, Fault *fault);
/* That, and its job. As catalog_find(). */
int trigger_prepare_firing(Daemon *daemon, const Trigger *trigger, const Descriptor **job, Fault *fault);

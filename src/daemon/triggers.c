#include "daemon/triggers.h"

#include "daemon/accounts.h"
#include "daemon/alarms.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/trigger-hosts.h"
#include "queue/chaining.h"
#include "queue/schedule.h"

#define RETRY_FIRST (250 * MSEC)
#define RETRY_MAX MINUTE
/* Under systemd a timer is the alarm. The daemon's own clock steps in if that has not come by then. */
#define ALARM_OVERDUE SECOND

struct Triggers {
    Daemon *daemon;
    GTree *all;
    Usec awake_since;
    Usec due_at;
    bool recheck, unsettled;
};

static const char *const state_names[] = {"disabled", "starting", "active", "failing", "elapsed"};

const char *trigger_state_name(TriggerState state) {
    return state_names[state];
}

static int compare_ids(const void *a, const void *b, void *unused) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static void live_free(void *data) {
    LiveTrigger *live = data;
    calendar_clear(&live->calendar);
    g_free(live->name);
    g_free(live->type);
    g_free(live->reason);
    g_free(live);
}

LiveTrigger *triggers_find(const Triggers *triggers, int64_t id) {
    return g_tree_lookup(triggers->all, &id);
}

GPtrArray *triggers_list(const Triggers *triggers) {
    GPtrArray *list = g_ptr_array_sized_new((guint)g_tree_nnodes(triggers->all));
    for (GTreeNode *node = g_tree_node_first(triggers->all); node; node = g_tree_node_next(node))
        g_ptr_array_add(list, g_tree_node_value(node));
    return list;
}

void triggers_recheck_soon(Triggers *triggers) {
    triggers->recheck = triggers->unsettled = true;
}

void triggers_recheck(Triggers *triggers) {
    triggers_recheck_soon(triggers);
    daemon_want_turn(triggers->daemon);
}

void trigger_set_state(Daemon *daemon, LiveTrigger *live, TriggerState state, const char *reason) {
    if (state == live->state && streq(reason, live->reason))
        return;
    if (state == TRIGGER_FAILING || (live->state == TRIGGER_FAILING && state == TRIGGER_ACTIVE))
        events_trigger(daemon, live->id, live->name, state == TRIGGER_FAILING ? reason : NULL);
    g_free(live->reason);
    live->reason = g_strdup(reason);
    live->state = state;
    events_trigger_changed(daemon);
}

void trigger_fail(Daemon *daemon, LiveTrigger *live, const char *reason) {
    live->retry_at = g_get_real_time() + MIN(RETRY_FIRST << MIN(live->failures, 16), RETRY_MAX);
    live->failures++;
    trigger_set_state(daemon, live, TRIGGER_FAILING, reason);
    triggers_recheck(daemon->triggers);
}

int trigger_check_right(Daemon *daemon, const Trigger *trigger, Fault *fault) {
    if (authorize_is_master(daemon, trigger->owner))
        return 0;
    const Account *account = account_get(daemon->accounts, trigger->owner);
    if (account_check(daemon->accounts, account, fault) < 0)
        return -EPERM;
    if (!daemon->under_systemd ||
        (!account->may_submit && !(trigger->flags & (TRIGGER_BY_POLKIT | TRIGGER_BY_PASSWORD))))
        return fault_set(fault, FAULT_DENIED, "%s may no longer submit to this queue", account->name);
    return 0;
}

int trigger_prepare_firing(Daemon *daemon, const Trigger *trigger, const Descriptor **job, Fault *fault) {
    if (!*trigger->job)
        return fault_invalid(fault, "the trigger %s has no job to submit", trigger->name);
    return trigger_check_right(daemon, trigger, fault)
               ?: catalog_find_job(daemon->catalog, trigger->job, record_of(trigger->options), job, fault);
}

static void live_advance(Triggers *triggers, LiveTrigger *live, Usec now) {
    Daemon *daemon = triggers->daemon;
    g_autoptr(Trigger) trigger = trigger_load(daemon->queue, live->id);
    const Descriptor *job;
    Fault fault;
    if (!trigger || !trigger->enabled)
        return;
    int r = trigger_prepare_firing(daemon, trigger, &job, &fault);
    if (r == 0) {
        live->retry_at = now + 20 * MSEC;
        return;
    }
    if (r > 0 && live->built_in == &schedule_type)
        r = schedule_advance(daemon->queue, trigger, &live->calendar, job, now, triggers->awake_since,
                             &fault);
    else if (r > 0)
        r = chaining_advance(daemon->queue, trigger, job, &fault);
    if (r < 0) {
        trigger_fail(daemon, live, fault.text);
        return;
    }
    live->failures = 0;
    trigger_set_state(daemon, live, TRIGGER_ACTIVE, NULL);
}

static bool may_fire(const LiveTrigger *live, Usec now) {
    return live && live->built_in && live->state != TRIGGER_DISABLED && live->retry_at <= now;
}

void triggers_take_notices(Triggers *triggers) {
    Daemon *daemon = triggers->daemon;
    Usec now = g_get_real_time();
    g_autoptr(GArray) told = rows_collect(
        store_query(daemon->queue->store,
                    "SELECT id FROM triggers INDEXED BY triggers_chained WHERE watched_statuses IS NOT NULL"
                    " AND EXISTS (SELECT 1 FROM notices WHERE trigger = triggers.id)"));
    ARRAY_FOREACH(int64_t, id, told) {
        LiveTrigger *live = triggers_find(triggers, *id);
        if (live && !may_fire(live, now))
            continue;
        if (live)
            live_advance(triggers, live, now);
        /* To start the new batches, and to look for notices that those have caused in turn. */
        triggers_recheck(triggers);
    }
}

void triggers_advance(Triggers *triggers) {
    Usec now = g_get_real_time();
    if (!triggers->recheck && (!triggers->due_at || triggers->due_at > now))
        return;
    triggers->recheck = false;
    triggers->unsettled = true;
    g_autoptr(GPtrArray) list = triggers_list(triggers);
    POINTERS_FOREACH(LiveTrigger, live, list) {
        if (!may_fire(live, now))
            continue;
        live->retry_at = 0;
        if (live->next_slot && live->next_slot <= now && !triggers->daemon->stopping)
            live_advance(triggers, live, now);
    }
    triggers_take_notices(triggers);
}

static void schedule_refresh(Daemon *daemon, LiveTrigger *live, const Trigger *trigger) {
    Fault fault;
    live->next_slot = 0;
    if (!trigger->enabled)
        return;
    if (!live->calendar.zone &&
        calendar_from_settings(record_of(trigger->settings), &live->calendar, &fault) < 0)
        trigger_set_state(daemon, live, TRIGGER_FAILING, fault.text);
    else if (!(live->next_slot = calendar_next(&live->calendar, trigger->cursor)))
        trigger_set_state(daemon, live, TRIGGER_ELAPSED, "it has no more slots");
}

static void live_refresh(Triggers *triggers, int64_t id) {
    Daemon *daemon = triggers->daemon;
    g_autoptr(Trigger) trigger = trigger_load(daemon->queue, id);
    LiveTrigger *live = triggers_find(triggers, id);
    if (store_has_failed(daemon->queue->store))
        return;
    if (live && (!trigger || !trigger->enabled || trigger->created != live->created)) {
        trigger_hosts_release(daemon->trigger_hosts, live);
        calendar_clear(&live->calendar);
        live->state = trigger && trigger->enabled ? TRIGGER_DISABLED : live->state;
    }
    if (!trigger) {
        alarms_set(daemon->alarms, id, NULL, 0);
        g_tree_remove(triggers->all, &id);
        events_trigger_changed(daemon);
        return;
    }
    if (!live) {
        live = g_new(LiveTrigger, 1);
        *live = (LiveTrigger){id, trigger->owner, g_strdup(trigger->name), g_strdup(trigger->type),
                              .built_in = builtin_find(KIND_TRIGGER, trigger->type)};
        g_tree_insert(triggers->all, &live->id, live);
    }

    live->created = trigger->created;
    if (!trigger->enabled || live->state == TRIGGER_DISABLED) {
        live->failures = 0;
        live->retry_at = 0;
        trigger_set_state(daemon, live,
                          !trigger->enabled ? TRIGGER_DISABLED
                          : live->built_in  ? TRIGGER_ACTIVE
                                            : TRIGGER_STARTING,
                          NULL);
    }
    if (live->built_in == &schedule_type) {
        schedule_refresh(daemon, live, trigger);
        alarms_set(daemon->alarms, id, live->name, live->next_slot);
    }
}

static Usec live_due_at(const Daemon *daemon, const LiveTrigger *live, Usec now) {
    if (live->state == TRIGGER_DISABLED || live->generation || daemon->stopping)
        return 0;
    if (live->retry_at > now || !live->next_slot)
        return live->retry_at;
    return live->next_slot + (daemon->under_systemd && live->next_slot > now ? ALARM_OVERDUE : 0);
}

Usec triggers_settle(Triggers *triggers, bool committed) {
    Daemon *daemon = triggers->daemon;
    Queue *queue = daemon->queue;
    ARRAY_FOREACH(int64_t, id, queue->triggers_changed)
        live_refresh(triggers, *id);
    bool unsettled = triggers->unsettled || queue->triggers_changed->len > 0;
    g_array_set_size(queue->triggers_changed, 0);
    triggers->unsettled = false;
    triggers->recheck |= !committed;

    Usec now = g_get_real_time();
    g_autoptr(GPtrArray) list = unsettled ? triggers_list(triggers) : NULL;
    trigger_hosts_settle(daemon->trigger_hosts, list, committed);
    queue->notices_added = false;
    if (!list)
        return triggers->due_at;
    triggers->due_at = 0;
    POINTERS_FOREACH(LiveTrigger, live, list)
        triggers->due_at = usec_earliest(triggers->due_at, live_due_at(daemon, live, now));
    return triggers->due_at;
}

void triggers_reload(Triggers *triggers) {
    g_autoptr(GPtrArray) list = triggers_list(triggers);
    POINTERS_FOREACH(LiveTrigger, live, list) {
        /* The machine's time zone may have changed. */
        calendar_clear(&live->calendar);
        live->retry_at = 0;
        live_refresh(triggers, live->id);
    }
    triggers_recheck(triggers);
}

Triggers *triggers_new(Daemon *daemon) {
    Triggers *triggers = g_new(Triggers, 1);
    *triggers = (Triggers){daemon, g_tree_new_full(compare_ids, NULL, NULL, live_free),
                           .awake_since = g_get_real_time()};
    g_autoptr(GArray) ids = rows_collect(store_query(daemon->queue->store, "SELECT id FROM triggers"));
    ARRAY_FOREACH(int64_t, id, ids)
        live_refresh(triggers, *id);
    triggers_recheck(triggers);
    return triggers;
}

void triggers_free(Triggers *triggers) {
    g_tree_unref(triggers->all);
    g_free(triggers);
}

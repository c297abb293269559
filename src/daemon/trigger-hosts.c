#include "daemon/trigger-hosts.h"

#include "common/text.h"
#include "daemon/accounts.h"
#include "daemon/catalog.h"
#include "daemon/permit.h"

/* An instance that has lived this long starts its back-off anew. */
#define STEADY MINUTE
#define STATE_PART_BYTES (256 * KIB)

struct TriggerHosts {
    Daemon *daemon;
    GQueue all;
    GQueue questions;
    GArray *writers;     /* triggers that wrote in the open transaction */
    int64_t generations; /* the last one given out */
    int64_t notices_sent;
};

struct TriggerHost {
    TriggerHosts *hosts;
    uid_t owner;
    char *plugin, *stamp, *groups;
    Worker *worker;
    GHashTable *members; /* LiveTrigger */
    Permit permit;
    bool greeted;
};

typedef struct {
    TriggerHosts *hosts;
    Call *call;
    int64_t number, trigger;
    char *answer;
} Question;

static void question_free(void *data) {
    Question *question = data;
    g_queue_remove(&question->hosts->questions, question);
    g_free(question->answer);
    g_free(question);
}

/* A `number` of 0 is every question to that trigger. */
static void questions_answer(TriggerHosts *hosts, int64_t trigger, int64_t number, const char *answer) {
    LIST_FOREACH(Question, question, &hosts->questions) {
        if (question->trigger != trigger || (number && question->number != number))
            continue;
        question->answer = g_strdup(answer);
        call_resume(question->call);
    }
}

static GString *instance_message(const char *kind, const LiveTrigger *live) {
    GString *message = message_new(kind);
    record_put_number(message, "trigger", live->id);
    record_put_number(message, "generation", live->generation);
    return message;
}

int trigger_hosts_explain(Call *call, LiveTrigger *live, const char *subject) {
    TriggerHosts *hosts = call->daemon->trigger_hosts;
    const Question *asked = call->data;
    if (asked || !live->generation) {
        g_autofree char *state = g_strdup_printf("the trigger is %s%s%s", trigger_state_name(live->state),
                                                 live->reason ? ": " : "", live->reason ?: "");
        bus_append_display(call_reply(call), asked ? asked->answer : state, 2 * REASON_BYTES_MAX);
        return CALL_ANSWERED;
    }
    Question *question = call->data = g_new(Question, 1);
    *question = (Question){hosts, call, ++hosts->generations, .trigger = live->id};
    call->data_free = question_free;
    g_queue_push_tail(&hosts->questions, question);
    g_autoptr(GString) message = instance_message(SAY_TRIGGER_ASK, live);
    record_put_number(message, "question", question->number);
    record_put(message, "subject", subject);
    worker_send(live->host->worker, record_of(message));
    return call_park(call, PARK_OWN);
}

void trigger_hosts_release(TriggerHosts *hosts, LiveTrigger *live) {
    TriggerHost *host = g_steal_pointer(&live->host);
    if (!host)
        return;
    g_autoptr(GString) message = instance_message(SAY_TRIGGER_STOP, live);
    if (live->generation && host->worker)
        worker_send(host->worker, record_of(message));
    if (live->generation && g_get_real_time() - live->started_at > STEADY)
        live->failures = 0;
    live->generation = 0;
    g_hash_table_remove(host->members, live);
    questions_answer(hosts, live->id, 0, "the trigger stopped before it answered");
}

static void instance_fail(TriggerHosts *hosts, LiveTrigger *live, const char *reason) {
    g_autofree char *shown = text_display(reason, REASON_BYTES_MAX);
    trigger_hosts_release(hosts, live);
    trigger_fail(hosts->daemon, live, shown);
}

/* With a reason, `culprit` fails for it, or all do if that is 0. The others just start again. */
static void host_close(TriggerHost *host, int64_t culprit, const char *reason) {
    TriggerHosts *hosts = host->hosts;
    g_queue_remove(&hosts->all, host);
    if (host->worker)
        worker_give_back(g_steal_pointer(&host->worker), false);
    g_autoptr(GList) members = g_hash_table_get_keys(host->members);
    for (GList *member = members; member; member = member->next) {
        LiveTrigger *live = member->data;
        if (reason && (!culprit || live->id == culprit))
            instance_fail(hosts, live, reason);
        else
            trigger_hosts_release(hosts, live);
    }
    if (members)
        triggers_recheck(hosts->daemon->triggers);
    permit_clear(&host->permit);
    g_hash_table_unref(host->members);
    g_free(host->plugin);
    g_free(host->stamp);
    g_free(host->groups);
    g_free(host);
}

static bool host_is_outdated(const TriggerHost *host) {
    Daemon *daemon = host->hosts->daemon;
    g_autofree char *stamp = catalog_file_stamp(host->plugin);
    const Account *account = account_get(daemon->accounts, host->owner);
    return !streq(stamp, host->stamp) || !streq(account->groups, host->groups) ||
           account_check(daemon->accounts, account, &(Fault){0}) < 0;
}

static int take_firing(TriggerHost *host, Trigger *trigger, Record message, Fault *fault) {
    Daemon *daemon = host->hosts->daemon;
    const Descriptor *job = NULL;
    int r = trigger_prepare_firing(daemon, trigger, &job, fault);
    const Descriptor *type = catalog_peek(daemon->catalog, KIND_TRIGGER, trigger->type);
    if (r <= 0 || !type)
        return r < 0 ? r : fault_failed(fault, "a plugin that it needs has changed, and is being loaded");
    if (!streq(account_get(daemon->accounts, host->owner)->groups, host->groups))
        return fault_failed(fault, "the groups of its owner have changed");

    g_autoptr(Arguments) values = arguments_new();
    g_autoptr(GString) extra = g_string_new(NULL);
    arguments_add_pairs(values, message, "value");
    ARRAY_FOREACH(Given, value, values->given)
        if (!text_in_list(value->name, type->passes ?: ""))
            return fault_invalid(fault, "the plugin passed %.80s, which it does not declare", value->name);
    for (const char *const *key = (const char *[]){"tag", "guard-file", "guard-folder", "guard-stamp", NULL};
         *key; key++)
        record_put(extra, *key, record_get(message, *key));
    int64_t batch;
    return firing_submit(daemon->queue, trigger,
                         &(Firing){type, job, values, record_of(extra), message, .keep_failure = true},
                         &batch, fault);
}

static int take_save(Queue *queue, const Trigger *trigger, Record message, Fault *fault) {
    store_mark(queue->store);
    int r = trigger_save_state(queue, trigger, message, fault);
    if (record_get(message, "notice"))
        notice_drop(queue, trigger->id, record_number(message, "notice", 0));
    store_unmark(queue->store, r == 0);
    return r;
}

static void on_instance_message(TriggerHost *host, LiveTrigger *live, Record message) {
    TriggerHosts *hosts = host->hosts;
    Daemon *daemon = hosts->daemon;
    const char *reason = record_get(message, "reason");
    Fault fault;
    if (message_is(message, SAY_FIRE) || message_is(message, SAY_SAVE)) {
        g_autoptr(Trigger) trigger = trigger_load(daemon->queue, live->id);
        if (!live->wrote)
            g_array_append_val(hosts->writers, live->id);
        live->wrote = true;
        daemon_want_turn(daemon);
        if (!trigger || !trigger->enabled)
            trigger_hosts_release(hosts, live);
        else if ((message_is(message, SAY_FIRE) ? take_firing(host, trigger, message, &fault)
                                                : take_save(daemon->queue, trigger, message, &fault)) < 0)
            instance_fail(hosts, live, fault.text);
    } else if (message_is(message, SAY_CONDITION)) {
        g_autofree char *shown = reason ? text_display(reason, REASON_BYTES_MAX) : NULL;
        trigger_set_state(daemon, live, reason ? TRIGGER_FAILING : TRIGGER_ACTIVE, shown);
    } else if (message_is(message, SAY_FAILED))
        instance_fail(hosts, live, reason ?: "the plugin gave no reason");
    else if (message_is(message, SAY_ANSWER))
        questions_answer(hosts, live->id, record_number(message, "question", -1), reason ?: "");
}

static void on_message(void *data, Record message) {
    TriggerHost *host = data;
    Daemon *daemon = host->hosts->daemon;
    if (message_is(message, SAY_HELLO) || message_is(message, SAY_ALIVE)) {
        /* A plugin may act without ever firing, so its owner's right is also checked at these. */
        permit_clear(&host->permit);
        triggers_recheck(daemon->triggers);
        return;
    }
    LiveTrigger *live = triggers_find(daemon->triggers, record_number(message, "trigger", 0));
    if (live && live->host == host && live->generation &&
        live->generation == record_number(message, "generation", 0))
        on_instance_message(host, live, message);
}

static void on_ended(void *data, Record last_word, const char *cause) {
    TriggerHost *host = data;
    g_autofree char *unexplained = g_strdup_printf("its worker ended: %s", cause);
    LiveTrigger *culprit =
        triggers_find(host->hosts->daemon->triggers, record_number(last_word, "trigger", 0));
    host->worker = NULL;
    host_close(host, culprit && culprit->host == host ? culprit->id : 0,
               record_get(last_word, "reason") ?: unexplained);
}

static int host_for(TriggerHosts *hosts, uid_t owner, const char *plugin, TriggerHost **found, Fault *fault) {
    static const WorkerClient client = {on_message, on_ended};
    LIST_FOREACH(TriggerHost, host, &hosts->all) {
        if (host->owner == owner && streq(host->plugin, plugin)) {
            *found = host;
            return 0;
        }
    }
    TriggerHost *host = *found = g_new(TriggerHost, 1);
    *host = (TriggerHost){hosts,
                          owner,
                          g_strdup(plugin),
                          catalog_file_stamp(plugin),
                          g_strdup(account_get(hosts->daemon->accounts, owner)->groups),
                          .members = g_hash_table_new(NULL, NULL)};
    g_queue_push_tail(&hosts->all, host);
    int r = workers_borrow(hosts->daemon->workers, &(WorkerPlan){.uid = owner}, &client, host, &host->worker,
                           fault);
    if (r < 0)
        host_close(host, 0, NULL);
    return r;
}

static void instance_place(TriggerHosts *hosts, LiveTrigger *live) {
    Daemon *daemon = hosts->daemon;
    g_autoptr(Trigger) trigger = trigger_load(daemon->queue, live->id);
    const Descriptor *type = NULL;
    TriggerHost *host = NULL;
    Fault fault;
    int r = !trigger ? 0 : trigger_check_right(daemon, trigger, &fault) ?: catalog_find(daemon->catalog, KIND_TRIGGER, live->type, &type, &fault);
    live->retry_at = 0;
    if (r < 0 || (type && host_for(hosts, live->owner, type->plugin, &host, &fault) < 0))
        trigger_fail(daemon, live, fault.text);
    else if (host)
        g_hash_table_add((live->host = host)->members, live);
}

static void notices_send(Daemon *daemon, Rows selected) {
    g_auto(Rows) rows = selected;
    while (rows_next(&rows)) {
        LiveTrigger *live = triggers_find(daemon->triggers, rows_int(&rows, 1));
        daemon->trigger_hosts->notices_sent = MAX(daemon->trigger_hosts->notices_sent, rows_int(&rows, 0));
        if (!live || !live->generation)
            continue;
        g_autoptr(GString) message = instance_message(SAY_TRIGGER_NOTICE, live);
        record_put_number(message, "notice", rows_int(&rows, 0));
        record_put(message, "status", status_name((Status)rows_int(&rows, 2)));
        record_put(message, "tag", rows_text(&rows, 3));
        worker_send(live->host->worker, record_of(message));
    }
}

static void instance_start(TriggerHost *host, LiveTrigger *live, const Trigger *trigger) {
    Daemon *daemon = host->hosts->daemon;
    live->generation = ++host->hosts->generations;
    live->started_at = g_get_real_time();
    g_autoptr(GString) message = instance_message(SAY_TRIGGER_STATE, live);
    g_auto(Rows) rows = store_query(daemon->queue->store,
                                    "SELECT key, value FROM trigger_state WHERE trigger = ?", INT(live->id));
    for (size_t head = message->len; rows_next(&rows);) {
        record_put(message, "put", rows_text(&rows, 0));
        record_put(message, "to", rows_text(&rows, 1));
        if (message->len > STATE_PART_BYTES) {
            worker_send(host->worker, record_of(message));
            g_string_truncate(message, head);
        }
    }
    /* With only a part of its state, it would fire again for the rest. */
    if (store_has_failed(daemon->queue->store)) {
        instance_fail(host->hosts, live, "its saved state cannot be read");
        return;
    }
    worker_send(host->worker, record_of(message));

    g_autoptr(GString) start = instance_message(SAY_TRIGGER_START, live);
    record_put(start, "name", live->name);
    record_put(start, "type", live->type);
    for (const char *field = NULL; (field = record_next_field(record_of(trigger->settings), field));)
        record_put(start, "param", field);
    worker_send(host->worker, record_of(start));
    notices_send(daemon,
                 store_query(daemon->queue->store,
                             "SELECT id, trigger, status, text FROM notices WHERE trigger = ? ORDER BY id",
                             INT(live->id)));
}

static void host_greet(TriggerHost *host) {
    Daemon *daemon = host->hosts->daemon;
    g_autoptr(GString) order = message_new(SAY_START);
    record_put(order, "call", CALL_TRIGGERS);
    record_put(order, "queue", daemon->name);
    record_put(order, "plugin", host->plugin);
    record_put_number(order, "patience", daemon->queue->settings.trigger_timeout);
    if (daemon->under_systemd)
        record_put_pair(order, "journal", "TRANCHE_QUEUE", daemon->name);
    worker_send(host->worker, record_of(order));
    host->greeted = true;
}

static void host_settle(TriggerHost *host) {
    Daemon *daemon = host->hosts->daemon;
    g_autoptr(GList) members = g_hash_table_get_keys(host->members);
    if (!members || daemon->stopping) {
        host_close(host, 0, NULL);
        return;
    }
    g_autoptr(Trigger) any = link_is_open(&host->worker->link)
                                 ? trigger_load(daemon->queue, ((LiveTrigger *)members->data)->id)
                                 : NULL;
    Fault fault;
    int r = any ? permit_check(&host->permit, host->worker, host->owner, any->job,
                               any->flags & TRIGGER_BY_PASSWORD, &fault)
                : 0;
    if (r < 0)
        host_close(host, 0, fault.text);
    if (r == 0 && any)
        triggers_recheck_soon(daemon->triggers);
    if (r <= 0)
        return;
    if (!host->greeted)
        host_greet(host);
    for (GList *member = members; member; member = member->next) {
        LiveTrigger *live = member->data;
        g_autoptr(Trigger) trigger = live->generation ? NULL : trigger_load(daemon->queue, live->id);
        if (trigger)
            instance_start(host, live, trigger);
    }
}

void trigger_hosts_settle(TriggerHosts *hosts, GPtrArray *all, bool committed) {
    Daemon *daemon = hosts->daemon;
    ARRAY_FOREACH(int64_t, id, hosts->writers) {
        LiveTrigger *live = triggers_find(daemon->triggers, *id);
        if (live && live->host && !committed)
            instance_fail(hosts, live, daemon->store_fault);
        if (live)
            live->wrote = false;
    }
    g_array_set_size(hosts->writers, 0);
    if (committed && daemon->queue->notices_added)
        notices_send(daemon, store_query(daemon->queue->store,
                                         "SELECT id, trigger, status, text FROM notices WHERE id > ?",
                                         INT(hosts->notices_sent)));
    if (!all || daemon->leaving)
        return;

    LIST_FOREACH(TriggerHost, host, &hosts->all)
        if (host_is_outdated(host))
            host_close(host, 0, NULL);
    Usec now = g_get_real_time();
    POINTERS_FOREACH(LiveTrigger, live, all)
        if (!live->built_in && !live->host && live->state != TRIGGER_DISABLED && live->retry_at <= now &&
            !daemon->stopping)
            instance_place(hosts, live);
    LIST_FOREACH(TriggerHost, host, &hosts->all)
        host_settle(host);
}

TriggerHosts *trigger_hosts_new(Daemon *daemon) {
    TriggerHosts *hosts = g_new(TriggerHosts, 1);
    *hosts =
        (TriggerHosts){daemon, .writers = g_array_new(false, false, sizeof(int64_t)),
                       .notices_sent = store_number(daemon->queue->store, "SELECT max(id) FROM notices")};
    return hosts;
}

void trigger_hosts_free(TriggerHosts *hosts) {
    LIST_FOREACH(TriggerHost, host, &hosts->all)
        host_close(host, 0, NULL);
    g_array_unref(hosts->writers);
    g_free(hosts);
}

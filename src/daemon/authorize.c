#include "daemon/authorize.h"

#include "daemon/accounts.h"
#include "daemon/polkit.h"

/* The bus allows the daemon 128 pending replies in all. */
#define QUESTIONS_MAX 64
#define QUESTIONS_PER_USER_MAX 4

typedef enum {
    ANYONE,       /* it shows only what is public, or the caller's own */
    BY_ARGUMENTS, /* the handler asks, once it has read them */
    OWNER_OR,     /* the object's owner, or else the action */
    ACTION,
    MASTER,
} Who;

static const struct {
    const char *interface, *member;
    Who who;
    const char *action;
} rules[] = {
    {QUEUE_INTERFACE, "Submit", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitCommand", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitMany", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitEach", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ControlBatches", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "AddTrigger", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ListTriggers", ANYONE},
    {QUEUE_INTERFACE, "FindTrigger", ANYONE},
    {QUEUE_INTERFACE, "ListTriggerTypes", ANYONE},
    {QUEUE_INTERFACE, "Tick", MASTER},
    {QUEUE_INTERFACE, "ListBatches", ANYONE},
    {QUEUE_INTERFACE, "ListApprovals", BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ListJobs", ANYONE},
    {QUEUE_INTERFACE, "ListPlugins", ANYONE},
    {QUEUE_INTERFACE, "Describe", ANYONE},
    {QUEUE_INTERFACE, "WaitIdle", ANYONE},
    {QUEUE_INTERFACE, "Pause", ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Resume", ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Drain", ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Set", ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Reload", ACTION, ACTION_MANAGE_QUEUE},
    /* It holds every user's environment. */
    {QUEUE_INTERFACE, "Backup", MASTER},
    {BATCH_INTERFACE, "Wait", ANYONE},
    {BATCH_INTERFACE, "Describe", OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "OpenLog", OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "ListSteps", OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "ListStepsAfter", OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "Approve", BY_ARGUMENTS},
    {BATCH_INTERFACE, "Reject", BY_ARGUMENTS},
    {BATCH_INTERFACE, "RestartWith", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Abort", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Restart", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Hold", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Release", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Remove", OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "SetPriority", OWNER_OR, ACTION_MANAGE_BATCHES},
    {JOB_INTERFACE, "Submit", BY_ARGUMENTS},
    {TRIGGER_INTERFACE, "Describe", OWNER_OR, ACTION_READ},
    {TRIGGER_INTERFACE, "Explain", OWNER_OR, ACTION_READ},
    {TRIGGER_INTERFACE, "Enable", OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Disable", OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Fire", OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "FireWith", OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Backfill", OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Remove", OWNER_OR, ACTION_MANAGE_BATCHES},
};

typedef struct {
    Call *call;
    sd_bus_slot *slot;
    char *key;
    bool interactive;
} Question;

static GQueue questions = G_QUEUE_INIT;

static void question_free(void *data) {
    Question *question = data;
    g_queue_remove(&questions, question);
    sd_bus_slot_unref(question->slot);
    g_free(question->key);
    g_free(question);
}

static int on_answer(sd_bus_message *reply, void *data, sd_bus_error *error) {
    Question *question = data;
    Call *call = question->call;
    Calls *calls = call->daemon->calls;
    PolkitAnswer answer = polkit_read_answer(reply);
    if (question->interactive)
        answer =
            answer == POLKIT_YES || answer == POLKIT_YES_BY_PASSWORD ? POLKIT_YES_BY_PASSWORD : POLKIT_NO;
    /* In front, so that it replaces an earlier answer. */
    GString *verdicts = g_string_new(NULL);
    record_put_number(verdicts, question->key, answer);
    record_append(verdicts, record_of(call->verdicts));
    record_free(call->verdicts);
    call->verdicts = verdicts;
    call_clear_data(call);
    call_resume(call);
    calls_wake(calls, PARK_POLKIT);
    return 0;
}

static int ask(Call *call, const char *action, const char *job, const char *key, bool interactive) {
    unsigned own = 0;
    LIST_FOREACH(Question, other, &questions)
        own += other->call->uid == call->uid;
    if (own >= QUESTIONS_PER_USER_MAX || questions.length >= QUESTIONS_MAX)
        return call_park(call, PARK_POLKIT);

    Question *question = call->data = g_new(Question, 1);
    *question = (Question){call, .key = g_strdup(key), .interactive = interactive};
    call->data_free = question_free;
    g_queue_push_tail(&questions, question);
    PolkitQuestion what = {action, job, sd_bus_message_get_sender(call->message), .interactive = interactive};
    if (polkit_ask(call->daemon, &what, &question->slot, on_answer, question) < 0)
        return fault_set(&call->fault, FAULT_DENIED, "cannot ask polkit about %s", action);
    return call_park(call, PARK_OWN);
}

bool authorize_is_master(const Daemon *daemon, uid_t uid) {
    return uid == getuid() || (uid == 0 && !daemon->user_mode);
}

static int deny(Call *call, FaultKind kind, const char *action) {
    Daemon *daemon = call->daemon;
    const char *name = account_get(daemon->accounts, call->uid)->name,
               *group = daemon->queue->settings.submit_group;
    if (streq(action, ACTION_SUBMIT) && *group)
        return fault_set(&call->fault, kind,
                         "%s may not submit to the queue %s: that takes membership of the group %s, or the "
                         "polkit action %s",
                         name, daemon->name, group, action);
    return fault_set(&call->fault, kind, "%s may not do this on the queue %s: it takes the polkit action %s",
                     name, daemon->name, action);
}

int authorize_action(Call *call, const char *action, const char *job) {
    if (authorize_is_master(call->daemon, call->uid))
        return 0;
    g_autofree char *key = g_strconcat(action, " ", job, NULL);
    switch (record_number(record_of(call->verdicts), key, -1)) {
    case -1:
        /* First without a prompt, to learn whether a rule allows it or only a password does. */
        return ask(call, action, job, key, false);
    case POLKIT_YES_BY_PASSWORD:
        call->authenticated |= g_str_has_prefix(action, ACTION_SUBMIT);
        return 0;
    case POLKIT_YES:
        return 0;
    case POLKIT_NEEDS_PASSWORD:
        if (sd_bus_message_get_allow_interactive_authorization(call->message) > 0)
            return ask(call, action, job, key, true);
        return deny(call, FAULT_NEEDS_PASSWORD, action);
    default:
        return deny(call, FAULT_DENIED, action);
    }
}

int authorize_submit(Call *call, const char *job, uid_t user, int64_t priority) {
    Daemon *daemon = call->daemon;
    if (call->uid == getuid())
        return 0;
    if (!daemon->under_systemd)
        return fault_set(&call->fault, FAULT_DENIED,
                         "without systemd, the queue %s can run batches only as uid %u", daemon->name,
                         getuid());
    const Account *account = account_get(daemon->accounts, call->uid);
    int r = account_check(daemon->accounts, account, &call->fault);
    if (r == 0 && (user != call->uid || !account->may_submit))
        r = authorize_action(call, user != call->uid ? ACTION_SUBMIT_AS : ACTION_SUBMIT, job);
    return r == 0 && priority > 0 ? authorize_action(call, ACTION_MANAGE_BATCHES, job) : r;
}

int authorize_call(Call *call) {
    const char *member = sd_bus_message_get_member(call->message),
               *interface = sd_bus_message_get_interface(call->message);
    bool master = authorize_is_master(call->daemon, call->uid);
    if (call->daemon->user_mode && !master)
        return fault_set(&call->fault, FAULT_DENIED, "this queue belongs to uid %u", getuid());

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (strcmp(rules[i].member, member) != 0 || !streq(rules[i].interface, interface))
            continue;
        if (rules[i].who == MASTER && !master)
            return fault_set(&call->fault, FAULT_DENIED, "only root may call %s", member);
        bool owns = call->batch ? call->batch->owner == call->uid
                                : call->trigger && call->trigger->owner == call->uid;
        if (!rules[i].action || (rules[i].who == OWNER_OR && owns))
            return 0;
        return authorize_action(call, rules[i].action,
                                call->batch     ? call->batch->job
                                : call->trigger ? call->trigger->job
                                                : "");
    }
    return fault_set(&call->fault, FAULT_DENIED, "no rule allows %s", member);
}

#include "daemon/authorize.h"

#include "common/notify.h"
#include "daemon/accounts.h"
#include "daemon/polkit.h"
#include "queue/tokens.h"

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

#define NO_TOKEN (TRANCHE_ADMIN + 1)

static const struct {
    const char *interface, *member;
    TrancheRole role; /* that a token needs */
    Who who;
    const char *action;
} rules[] = {
    {QUEUE_INTERFACE, "Submit", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitCommand", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitMany", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "SubmitEach", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ControlBatches", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "AddTrigger", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ListTriggers", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "FindTrigger", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListTriggerTypes", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListServices", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListStatistics", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListOutcomes", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListSlots", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "SaveJob", TRANCHE_SENDER, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ListSavedJobs", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListJobVersions", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ExportJob", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "RemoveJob", TRANCHE_SENDER, ANYONE},
    /* Or a token could outlive its own revocation. */
    {QUEUE_INTERFACE, "CreateToken", NO_TOKEN, ANYONE},
    {QUEUE_INTERFACE, "ListTokens", TRANCHE_ADMIN, ANYONE},
    {QUEUE_INTERFACE, "RevokeToken", TRANCHE_ADMIN, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "Authenticate", 0, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "Tick", TRANCHE_ADMIN, MASTER},
    {QUEUE_INTERFACE, "ListBatches", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListApprovals", TRANCHE_MONITOR, BY_ARGUMENTS},
    {QUEUE_INTERFACE, "ListJobs", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "ListPlugins", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "Describe", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "WaitIdle", TRANCHE_MONITOR, ANYONE},
    {QUEUE_INTERFACE, "Pause", TRANCHE_ADMIN, ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Resume", TRANCHE_ADMIN, ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Drain", TRANCHE_ADMIN, ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Set", TRANCHE_ADMIN, ACTION, ACTION_MANAGE_QUEUE},
    {QUEUE_INTERFACE, "Reload", TRANCHE_ADMIN, ACTION, ACTION_MANAGE_QUEUE},
    /* It holds every user's environment. */
    {QUEUE_INTERFACE, "Backup", NO_TOKEN, MASTER},
    {BATCH_INTERFACE, "Wait", TRANCHE_MONITOR, ANYONE},
    {BATCH_INTERFACE, "Describe", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "OpenLog", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "ListSteps", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "ListStepsAfter", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {BATCH_INTERFACE, "Approve", TRANCHE_ADMIN, BY_ARGUMENTS},
    {BATCH_INTERFACE, "Reject", TRANCHE_ADMIN, BY_ARGUMENTS},
    {BATCH_INTERFACE, "RestartWith", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Abort", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Restart", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Hold", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Release", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "Remove", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {BATCH_INTERFACE, "SetPriority", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {JOB_INTERFACE, "Submit", TRANCHE_SENDER, BY_ARGUMENTS},
    {TRIGGER_INTERFACE, "Describe", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {TRIGGER_INTERFACE, "Explain", TRANCHE_MONITOR, OWNER_OR, ACTION_READ},
    {TRIGGER_INTERFACE, "Change", TRANCHE_SENDER, BY_ARGUMENTS},
    {TRIGGER_INTERFACE, "Enable", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Disable", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Fire", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "FireWith", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Backfill", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
    {TRIGGER_INTERFACE, "Remove", TRANCHE_SENDER, OWNER_OR, ACTION_MANAGE_BATCHES},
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

static int ask(Call *call, PolkitQuestion what, const char *key) {
    unsigned own = 0;
    LIST_FOREACH(Question, other, &questions)
        own += other->call->uid == call->uid;
    if (own >= QUESTIONS_PER_USER_MAX || questions.length >= QUESTIONS_MAX)
        return call_park(call, PARK_POLKIT);

    Question *question = call->data = g_new(Question, 1);
    *question = (Question){call, .key = g_strdup(key), .interactive = what.interactive};
    call->data_free = question_free;
    g_queue_push_tail(&questions, question);
    /* A token has no process of its own, and polkit takes root's word for the uid. */
    what.bus_name = call->token ? NULL : sd_bus_message_get_sender(call->message);
    what.pid = getpid();
    what.uid = call->uid;
    if (polkit_ask(call->daemon, &what, &question->slot, on_answer, question) < 0)
        return fault_set(&call->fault, FAULT_DENIED, "cannot ask polkit about %s", what.action);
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

static int check_ceiling(Call *call, TrancheRole needed) {
    if (!call->token || call->ceiling >= needed)
        return 0;
    return fault_set(&call->fault, FAULT_DENIED,
                     needed == NO_TOKEN ? "this cannot be done with a token"
                                        : "this takes a token with the role %s",
                     role_name(needed));
}

static int ask_polkit(Call *call, PolkitQuestion question) {
    const char *action = question.action;
    if (authorize_is_master(call->daemon, call->uid))
        return 0;
    g_autofree char *key = g_strconcat(action, " ", question.job, NULL);
    switch (record_number(record_of(call->verdicts), key, -1)) {
    case -1:
        /* First without a prompt, to learn whether a rule allows it or only a password does. */
        return ask(call, question, key);
    case POLKIT_YES_BY_PASSWORD:
        call->authenticated |= g_str_has_prefix(action, ACTION_SUBMIT);
        return 0;
    case POLKIT_YES:
        return 0;
    case POLKIT_NEEDS_PASSWORD:
        question.interactive =
            !call->token && sd_bus_message_get_allow_interactive_authorization(call->message) > 0;
        if (question.interactive)
            return ask(call, question, key);
        return deny(call, FAULT_NEEDS_PASSWORD, action);
    default:
        return deny(call, FAULT_DENIED, action);
    }
}

int authorize_action(Call *call, const char *action, const char *job) {
    TrancheRole needed = streq(action, ACTION_READ)                ? TRANCHE_MONITOR
                         : g_str_has_prefix(action, ACTION_SUBMIT) ? TRANCHE_SENDER
                                                                   : TRANCHE_ADMIN;
    return check_ceiling(call, needed) ?: ask_polkit(call, (PolkitQuestion){action, job});
}

static TrancheRole role_by_groups(Call *call, Record settings) {
    static const char *const keys[] = {[TRANCHE_MONITOR] = "MonitorGroup", "SenderGroup", "AdminGroup"};
    Accounts *accounts = call->daemon->accounts;
    const Account *account = account_get(accounts, call->uid);
    if (authorize_is_master(call->daemon, call->uid) || streq(record_get(settings, "User"), account->name))
        return TRANCHE_ADMIN;
    for (TrancheRole role = TRANCHE_ADMIN; role > 0; role--)
        RECORD_FOREACH(group, settings, keys[role])
            if (account_is_in(accounts, account, group))
                return role;
    return 0;
}

int authorize_role(Call *call, const char *service, TrancheRole needed, TrancheRole *held) {
    TrancheRole role = role_by_groups(call, settings_service(&call->daemon->queue->settings, service));
    *held = MIN(MAX(role, needed), call->ceiling);
    int r = check_ceiling(call, needed);
    if (r == 0 && role < needed &&
        (r = ask_polkit(call, (PolkitQuestion){ACTION_CALL_SERVICE, service, .role = role_name(needed)})) <
            0 &&
        call->fault.kind != FAULT_LIMIT)
        return fault_set(&call->fault, call->fault.kind,
                         "%s lacks the role %s of the service %s: that takes a group named in its settings, "
                         "or the polkit action %s",
                         account_get(call->daemon->accounts, call->uid)->name, role_name(needed), service,
                         ACTION_CALL_SERVICE);
    return r;
}

int authorize_notify(Call *call, const Descriptor *job, Record options) {
    const char *own = record_get(options, "notify")
                          ?: job && !job->pinned.size ? record_get_pair(job->fields, "option", "notify")
                                                      : NULL;
    if (!own || !*own)
        return 0;
    if (!settings_service(&call->daemon->queue->settings, MAIL_NAME).size)
        return fault_invalid(&call->fault, "option notify: %s has no section [Service " MAIL_NAME "]",
                             call->daemon->settings_path);
    return authorize_role(call, MAIL_NAME, TRANCHE_SENDER, &(TrancheRole){0});
}

int authorize_token(Call *call) {
    Accounts *accounts = call->daemon->accounts;
    Token token;
    if (!token_load(call->daemon->queue, call->token, &token))
        return fault_set(&call->fault, FAULT_BAD_TOKEN, "the token is wrong, or has been revoked");
    if (token.expires && token.expires <= g_get_real_time())
        return fault_set(&call->fault, FAULT_BAD_TOKEN, "the token has expired");
    const Account *account = account_get(accounts, token.owner);
    if (!streq(account->name, token.user) || account_check(accounts, account, &call->fault) < 0)
        return fault_set(&call->fault, FAULT_BAD_TOKEN, "the account of the token is gone, or has expired");
    call->uid = token.owner;
    call->ceiling = token.role;
    return 0;
}

int authorize_submit(Call *call, const char *job, uid_t user, int64_t priority) {
    Daemon *daemon = call->daemon;
    if (priority > 0 && check_ceiling(call, TRANCHE_ADMIN) < 0)
        return -EINVAL;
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
    if (call->token && !sd_bus_message_is_method_call(call->message, QUEUE_INTERFACE, "Authenticate") &&
        authorize_token(call) < 0)
        return -EINVAL;
    bool master = authorize_is_master(call->daemon, call->uid);
    if (call->daemon->user_mode && !master)
        return fault_set(&call->fault, FAULT_DENIED, "this queue belongs to uid %u", getuid());

    /* Each of their methods names its own role. */
    if (g_str_has_prefix(sd_bus_message_get_path(call->message), SERVICE_PATH "/"))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (strcmp(rules[i].member, member) != 0 || !streq(rules[i].interface, interface))
            continue;
        if (check_ceiling(call, rules[i].role) < 0)
            return -EINVAL;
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

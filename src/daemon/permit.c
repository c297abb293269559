#include "daemon/permit.h"

#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/polkit.h"

/* The last yes is kept this long, so that short batches do not each wait for polkit. */
#define FRESH_FOR (250 * MSEC)

static char last_allowed[96];
static Usec last_allowed_at;

static int on_answer(sd_bus_message *reply, void *data, sd_bus_error *error) {
    Permit *permit = data;
    permit->answer = polkit_read_answer(reply) == POLKIT_YES ? 1 : -EPERM;
    if (permit->answer > 0) {
        g_strlcpy(last_allowed, permit->key, sizeof last_allowed);
        last_allowed_at = g_get_monotonic_time();
    }
    daemon_want_turn(permit->daemon);
    return 0;
}

int permit_check(Permit *permit, const Worker *worker, uid_t owner, const char *job, bool authenticated,
                 Fault *fault) {
    Daemon *daemon = worker->daemon;
    if (authorize_is_master(daemon, owner))
        return 1;
    const Account *account = account_get(daemon->accounts, owner);
    if (account_check(daemon->accounts, account, fault) < 0) {
        daemon_want_turn_later(daemon, SECOND);
        return fault->kind == FAULT_DENIED ? -EPERM : 0;
    }
    bool as_other = worker->uid != owner;
    if ((account->may_submit && !as_other) || authenticated)
        return 1;

    if (!permit->key) {
        permit->daemon = daemon;
        permit->key = g_strdup_printf("%u %u %s", owner, worker->uid, job);
        PolkitQuestion question = {as_other ? ACTION_SUBMIT_AS : ACTION_SUBMIT, job, .pid = worker->pid,
                                   .uid = owner};
        if (streq(permit->key, last_allowed) && g_get_monotonic_time() - last_allowed_at < FRESH_FOR)
            permit->answer = 1;
        else if (polkit_ask(daemon, &question, &permit->slot, on_answer, permit) < 0)
            permit->answer = -EPERM;
    }
    if (permit->answer < 0)
        return fault_set(fault, FAULT_DENIED, "%s may no longer submit %s", account->name,
                         as_other ? "this job" : "to this queue");
    return permit->answer;
}

void permit_clear(Permit *permit) {
    sd_bus_slot_unref(permit->slot);
    g_free(permit->key);
    *permit = (Permit){0};
}

/* The methods for tokens. */
#include "common/options.h"
#include "daemon/accounts.h"
#include "daemon/authorize.h"
#include "daemon/events.h"
#include "daemon/objects.h"
#include "queue/tokens.h"

#include <syslog.h>

int method_create_token(Call *call) {
    Daemon *daemon = call->daemon;
    g_autoptr(GString) options = g_string_new(NULL);
    g_autofree char *secret = NULL;
    const char *name = "";
    sd_bus_message_read_basic(call->message, 's', &name);
    const Account *account = account_get(daemon->accounts, call->uid);
    if (bus_read_checked(call->message, &(ParamRules){token_options, .noun = "option"}, options,
                         &call->fault) < 0 ||
        account_check(daemon->accounts, account, &call->fault) < 0)
        return -EINVAL;
    Usec span = value_integer(TRANCHE_DURATION, record_get(record_of(options), "expires"));
    Token token = {0, call->uid, .role = role_from_name(record_get(record_of(options), "role")),
                   span ? g_get_real_time() + span : 0};
    g_strlcpy(token.user, account->name, sizeof token.user);
    if (token_add(daemon->queue, &token, name, &secret, &call->fault) < 0)
        return -EINVAL;
    events_log(daemon, LOG_NOTICE, NULL, "Token %" PRId64 " (%s, %s) created by %s", token.id, name,
               role_name(token.role), token.user);
    bus_append(call_reply(call), "ts", token.id, secret);
    return CALL_ANSWERED;
}

int method_list_tokens(Call *call) {
    g_auto(Rows) rows = store_query(
        call->daemon->queue->store,
        "SELECT id, name, user, role, created, expires FROM tokens WHERE ? OR owner = ? ORDER BY id",
        INT(authorize_is_master(call->daemon, call->uid)), INT(call->uid));
    bus_open(call_reply(call), 'a', "(tssstt)");
    while (rows_next(&rows)) {
        bus_open(call->reply, 'r', "tssstt");
        bus_append(call->reply, "ts", rows_int(&rows, 0), rows_text(&rows, 1));
        bus_append_display(call->reply, rows_text(&rows, 2), KIB);
        bus_append(call->reply, "stt", role_name((TrancheRole)rows_int(&rows, 3)), rows_int(&rows, 4),
                   rows_int(&rows, 5));
        bus_close(call->reply);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

int method_revoke_token(Call *call) {
    Daemon *daemon = call->daemon;
    const char *name = "";
    Token token;
    sd_bus_message_read_basic(call->message, 's', &name);
    int64_t id =
        store_number(daemon->queue->store,
                     "SELECT id FROM tokens WHERE (owner = ? AND name = ?2) OR CAST(id AS TEXT) = ?2",
                     INT(call->uid), TEXT(name));
    if (!token_load(daemon->queue, id, &token) ||
        (token.owner != call->uid && !authorize_is_master(daemon, call->uid)))
        return fault_invalid(&call->fault, "you have no token \"%.80s\"", name);
    token_remove(daemon->queue, id);
    events_log(daemon, LOG_NOTICE, NULL, "Token %" PRId64 " revoked by %s", id,
               account_get(daemon->accounts, call->uid)->name);
    return CALL_ANSWERED;
}

int method_authenticate(Call *call) {
    const char *secret = "";
    sd_bus_message_read_basic(call->message, 's', &secret);
    /* After a wrong one, the connection is nobody's. */
    call->token = token_find(call->daemon->queue, secret) ?: -1;
    call_remember_token(call);
    if (authorize_token(call) < 0)
        return -EINVAL;
    bus_append_display(call_reply(call), account_get(call->daemon->accounts, call->uid)->name, KIB);
    bus_append(call->reply, "s", role_name(call->ceiling));
    return CALL_ANSWERED;
}

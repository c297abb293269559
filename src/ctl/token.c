/* The verbs about tokens. */
#include "common/options.h"
#include "common/times.h"
#include "ctl/print.h"
#include "ctl/table.h"

static void append_name(sd_bus_message *message, const void *ctl) {
    bus_append_display(message, ctl_word(ctl, 0), KIB);
}

static void append_creation(sd_bus_message *message, const void *ctl) {
    append_name(message, ctl);
    bus_append_arguments(message, ((const Ctl *)ctl)->passed);
}

static int verb_token_create(Ctl *ctl) {
    g_autoptr(sd_bus_message) reply = NULL;
    const char *secret = "";
    uint64_t id = 0;
    if (client_call(ctl, ASK_QUEUE("CreateToken", append_creation, ctl), &reply) < 0)
        return -EINVAL;
    sd_bus_message_read(reply, "ts", &id, &secret);
    g_autoptr(json_t) token = json_pack("{sIss}", "id", (json_int_t)id, "token", secret);
    if (ctl->json)
        json_print(token);
    else
        puts(secret);
    return 0;
}

static int verb_token_list(Ctl *ctl) {
    g_autoptr(json_t) tokens = NULL;
    int r = list_named(ctl, "ListTokens",
                       (const char *[]){"id", "name", "owner", "role", "created_at", "expires_at", NULL},
                       &tokens);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE(">ID", "NAME", "OWNER", "ROLE", "CREATED", "EXPIRES");
    size_t index;
    json_t *token;
    json_array_foreach(tokens, index, token) {
        Usec expires = json_int(token, "expires_at");
        table_cell(table, "%" PRId64, json_int(token, "id"));
        for (const char *const *key = (const char *[]){"name", "owner", "role", NULL}; *key; key++)
            table_cell(table, "%s", json_text(token, *key));
        table_cell(table, "%s", time_phrase(json_int(token, "created_at")).text);
        table_cell(table, "%s",
                   !expires                       ? "never"
                   : expires <= g_get_real_time() ? "expired"
                                                  : time_phrase(expires).text);
    }
    table_print(table);
    return 0;
}

static int verb_token_revoke(Ctl *ctl) {
    return client_call(ctl, ASK_QUEUE("RevokeToken", append_name, ctl), NULL);
}

const Verb token_verbs[] = {
    {"token create", "NAME", "Make a token for JSON-RPC over TCP, and print it", verb_token_create, 1, 1,
     .passed = token_options},
    {"token list", "", "List your tokens", verb_token_list},
    {"token revoke", "NAME|ID", "Revoke a token", verb_token_revoke, 1, 1},
    {0},
};

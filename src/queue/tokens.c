#include "queue/tokens.h"

#include "common/bounds.h"
#include "common/text.h"

#include <sys/random.h>

#define TOKENS_PER_USER_MAX 100

static char *hash_of(const char *secret) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

int token_add(Queue *queue, Token *token, const char *name, char **secret, Fault *fault) {
    Store *store = queue->store;
    uint64_t bits[4];
    if (!text_is_name(name, "-."))
        return fault_invalid(fault, "a token's name has up to %d letters, digits, _, - and .",
                             NAME_BYTES_MAX);
    if (store_number(store, "SELECT 1 FROM tokens WHERE owner = ? AND name = ?", INT(token->owner),
                     TEXT(name)))
        return fault_set(fault, FAULT_EXISTS, "you already have a token named %s", name);
    if (store_number(store, "SELECT count(*) FROM tokens WHERE owner = ?", INT(token->owner)) >=
        TOKENS_PER_USER_MAX)
        return fault_set(fault, FAULT_LIMIT, "a user may have %d tokens", TOKENS_PER_USER_MAX);
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return fault_failed(fault, "cannot get random bytes: %m");
    *secret = g_strdup_printf("tranche_%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, bits[0],
                              bits[1], bits[2], bits[3]);
    g_autofree char *hash = hash_of(*secret);
    store_run(store, "INSERT INTO tokens VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)", TEXT(name), INT(token->owner),
              TEXT(token->user), INT(token->role), INT(g_get_real_time()), INT(token->expires), TEXT(hash));
    token->id = store_last_id(store);
    return 0;
}

int64_t token_find(Queue *queue, const char *secret) {
    g_autofree char *hash = hash_of(secret);
    return store_number(queue->store, "SELECT id FROM tokens WHERE hash = ?", TEXT(hash));
}

bool token_load(Queue *queue, int64_t id, Token *token) {
    g_auto(Rows) rows =
        store_query(queue->store, "SELECT owner, user, role, expires FROM tokens WHERE id = ?", INT(id));
    if (!rows_next(&rows))
        return false;
    *token =
        (Token){id, (uid_t)rows_int(&rows, 0), .role = (TrancheRole)rows_int(&rows, 2), rows_int(&rows, 3)};
    g_strlcpy(token->user, rows_text(&rows, 1), sizeof token->user);
    return true;
}

void token_remove(Queue *queue, int64_t id) {
    store_run(queue->store, "DELETE FROM tokens WHERE id = ?", INT(id));
}

#include "queue/steps.h"

/* An ad hoc job file is known by its path, and any other job by its name. */
static const char *scope_of(const Batch *batch, Record ask) {
    return record_get(ask, "scope") ?: record_get(record_of(batch->request), "source") ?: batch->job;
}

static char *state_get(Queue *queue, const Batch *batch, Record ask, const char *key) {
    g_auto(Rows) rows =
        store_query(queue->store, "SELECT value FROM job_state WHERE user = ? AND job = ? AND key = ?",
                    INT(batch->user), TEXT(scope_of(batch, ask)), TEXT(key));
    return rows_next(&rows) ? g_strdup(rows_text(&rows, 0)) : NULL;
}

/* A worker asks again after a restart of the daemon, and a change of the state must not be made twice. */
static bool is_repeat(Queue *queue, const Batch *batch, Record ask) {
    return store_number(queue->store,
                        "SELECT 1 FROM last_asks WHERE batch = ? AND attempt = ? AND serial = ?",
                        INT(batch->id), INT(batch->attempt), INT(record_number(ask, "serial", 0)));
}

static void save(Queue *queue, const Batch *batch, Record ask, GString *reply) {
    Store *store = queue->store;
    bool changes_state = batch->id && record_get(ask, "put");
    if (changes_state && is_repeat(queue, batch, ask))
        return;
    RECORD_FOREACH(key, ask, "expect") {
        g_autofree char *value = state_get(queue, batch, ask, key);
        if (!streq(value, field_after(ask, key, "was"))) {
            record_put(reply, "conflict", "true");
            return;
        }
    }
    if (changes_state)
        store_run(store, "REPLACE INTO last_asks VALUES(?, ?, ?)", INT(batch->id), INT(batch->attempt),
                  INT(record_number(ask, "serial", 0)));

    for (const char *field = NULL, *key; (field = record_next_field(ask, field));) {
        if (batch->id && (key = field_value(field, "step"))) {
            Record own = step_fields(ask, field);
            store_run(store, "REPLACE INTO steps VALUES(?, ?, ?, ?, ?)", INT(batch->id), TEXT(key),
                      TEXT(record_get(own, ".status")), INT(record_number(own, ".traits", 0)), BLOB(own));
        } else if ((key = field_value(field, "forget")))
            store_run(store,
                      "DELETE FROM steps WHERE batch = ? AND key >= ?2 AND key < ?2 || '" STEP_KEY_END "'",
                      INT(batch->id), TEXT(key));
        else if ((key = field_value(field, "put")) && field_after(ask, field, "to"))
            store_run(store, "REPLACE INTO job_state VALUES(?, ?, ?, ?)", INT(batch->user),
                      TEXT(scope_of(batch, ask)), TEXT(key), TEXT(field_after(ask, field, "to")));
        else if (key)
            store_run(store, "DELETE FROM job_state WHERE user = ? AND job = ? AND key = ?", INT(batch->user),
                      TEXT(scope_of(batch, ask)), TEXT(key));
    }
}

static void load(Queue *queue, const Batch *batch, Record ask, GString *reply) {
    g_auto(Rows) rows = store_query(
        queue->store, "SELECT key, status, fields FROM steps WHERE batch = ? AND key > ? ORDER BY key",
        INT(batch->id), TEXT(record_get(ask, "after") ?: ""));
    while (rows_next(&rows)) {
        if (reply->len > STEPS_PART_BYTES) {
            record_put(reply, "more", "true");
            return;
        }
        record_put(reply, "step", rows_text(&rows, 0));
        /* First, since the queue may have changed it. */
        record_put(reply, ".status", rows_text(&rows, 1));
        record_append(reply, rows_record(&rows, 2));
    }
}

static void list(Queue *queue, const Batch *batch, Record ask, GString *reply) {
    g_auto(Rows) rows =
        store_query(queue->store,
                    "SELECT key, value FROM job_state WHERE user = ? AND job = ? AND (?3 IS NULL OR key > "
                    "?3) ORDER BY key",
                    INT(batch->user), TEXT(scope_of(batch, ask)), TEXT(record_get(ask, "after")));
    while (reply->len <= STEPS_PART_BYTES && rows_next(&rows)) {
        record_put(reply, "put", rows_text(&rows, 0));
        record_put(reply, "to", rows_text(&rows, 1));
    }
    record_put(reply, "more", reply->len > STEPS_PART_BYTES ? "true" : NULL);
}

void steps_answer(Queue *queue, const Batch *batch, Record ask, GString *reply) {
    const char *op = record_get(ask, "op");
    g_autofree char *value = streq(op, "get") ? state_get(queue, batch, ask, record_get(ask, "key")) : NULL;
    record_put(reply, "value", value);
    if (streq(op, "save"))
        save(queue, batch, ask, reply);
    else if (streq(op, "load"))
        load(queue, batch, ask, reply);
    else if (streq(op, "list"))
        list(queue, batch, ask, reply);
    else if (!streq(op, "get"))
        record_put(reply, "refused", "the queue's version of Tranche does not know this request");
}

bool steps_open_with(Queue *queue, const Batch *batch, unsigned trait) {
    return (batch->flags & BATCH_HAS_STEPS) &&
           store_number(queue->store,
                        "SELECT 1 FROM steps WHERE batch = ? AND traits & ? AND (status IN ('running', "
                        "'interrupted') OR (?3 AND status = 'awaiting-approval'))",
                        INT(batch->id), INT(trait), INT(trait == STEP_CLEANS));
}

void steps_close(Queue *queue, const Batch *batch, Status status) {
    if (batch->flags & BATCH_HAS_STEPS)
        store_run(queue->store,
                  "UPDATE steps SET status = ? WHERE batch = ? AND (status = 'running' OR (?3 AND status = "
                  "'awaiting-approval'))",
                  TEXT(status_name(status == STATUS_ABORTED ? STATUS_ABORTED : STATUS_INTERRUPTED)),
                  INT(batch->id), INT(status == STATUS_ABORTED));
}

bool steps_any_approved(Queue *queue, const Batch *batch) {
    return store_number(queue->store, "SELECT 1 FROM steps WHERE batch = ? AND instr(fields, ?)",
                        INT(batch->id), BLOB(RECORD_LITERAL(".decision=approved")));
}

void steps_forget(Queue *queue, const Batch *batch) {
    if (batch->flags & BATCH_HAS_STEPS)
        store_run(queue->store, "DELETE FROM steps WHERE batch = ?", INT(batch->id));
    store_run(queue->store, "DELETE FROM last_asks WHERE batch = ?", INT(batch->id));
}

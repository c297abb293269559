#include "queue/batch.h"

#include "common/bounds.h"
#include "common/text.h"
#include "queue/alerts.h"
#include "queue/approvals.h"
#include "queue/chaining.h"
#include "queue/dependencies.h"
#include "queue/locks.h"
#include "queue/steps.h"

Batch *batch_load(Queue *queue, int64_t id) {
    g_auto(Rows) rows =
        store_query(queue->store,
                    "SELECT job, owner, user, status, gate, priority, slots, flags, lock, unique_key,"
                    " not_before, submitted, token, context, attempt, failures, cut_offs, worker,"
                    " started, ended, coalesce(exit_code, -1), signal, cpu, memory, lines,"
                    " progress, reason, outputs, trigger, round, request FROM batches WHERE id = ?",
                    INT(id));
    if (!rows_next(&rows))
        return NULL;
    Batch *batch = g_new(Batch, 1);
    int column = 0;
    batch->id = id;
    batch->job = g_strdup(rows_text(&rows, column++));
    batch->owner = (uid_t)rows_int(&rows, column++);
    batch->user = (uid_t)rows_int(&rows, column++);
    batch->status = (Status)rows_int(&rows, column++);
    batch->gate = (Gate)rows_int(&rows, column++);
    batch->priority = (int)rows_int(&rows, column++);
    batch->slots = (int)rows_int(&rows, column++);
    batch->flags = (unsigned)rows_int(&rows, column++);
    batch->lock = g_strdup(rows_text(&rows, column++));
    batch->unique_key = g_strdup(rows_text(&rows, column++));
    batch->not_before = rows_int(&rows, column++);
    batch->submitted = rows_int(&rows, column++);
    batch->token = rows_int(&rows, column++);
    batch->context = rows_int(&rows, column++);
    batch->attempt = rows_int(&rows, column++);
    batch->failures = rows_int(&rows, column++);
    batch->cut_offs = rows_int(&rows, column++);
    batch->worker = rows_int(&rows, column++);
    batch->last.started = rows_int(&rows, column++);
    batch->last.ended = rows_int(&rows, column++);
    batch->last.exit_code = (int)rows_int(&rows, column++);
    batch->last.signal = (int)rows_int(&rows, column++);
    batch->last.cpu = rows_int(&rows, column++);
    batch->last.memory = rows_int(&rows, column++);
    batch->last.lines = rows_int(&rows, column++);
    batch->last.progress = (int)rows_int(&rows, column++);
    batch->reason = g_strdup(rows_text(&rows, column++));
    batch->outputs = record_copy(rows_record(&rows, column++));
    batch->trigger = rows_int(&rows, column++);
    batch->round = rows_int(&rows, column++);
    batch->request = record_copy(rows_record(&rows, column));
    return batch;
}

void batch_free(Batch *batch) {
    if (!batch)
        return;
    g_free(batch->job);
    g_free(batch->lock);
    g_free(batch->unique_key);
    g_free(batch->reason);
    record_free(batch->request);
    record_free(batch->outputs);
    g_free(batch);
}

int batch_status(Queue *queue, int64_t id) {
    g_auto(Rows) rows = store_query(queue->store, "SELECT status FROM batches WHERE id = ?", INT(id));
    return rows_next(&rows) ? (int)rows_int(&rows, 0) : -ENOENT;
}

void batch_save(Queue *queue, const Batch *batch) {
    const Measures *last = &batch->last;
    store_run(
        queue->store,
        "UPDATE batches SET status = ?, gate = ?, priority = ?, flags = ?, not_before = ?, attempt = ?,"
        " failures = ?, cut_offs = ?, worker = ?, started = ?, ended = ?,"
        " exit_code = nullif(?, -1), signal = ?, cpu = ?, memory = ?, lines = ?, progress = ?, reason = ?,"
        " outputs = ?, round = ? WHERE id = ?",
        INT(batch->status), INT_OR_NULL(batch->gate), INT(batch->priority), INT(batch->flags),
        INT_OR_NULL(batch->not_before), INT(batch->attempt), INT(batch->failures), INT(batch->cut_offs),
        INT(batch->worker), INT(last->started), INT(last->ended), INT(last->exit_code), INT(last->signal),
        INT(last->cpu), INT(last->memory), INT(last->lines), INT(last->progress), TEXT(batch->reason),
        BLOB(record_of(batch->outputs)), INT(batch->round), INT(batch->id));
}

Gate batch_due_gate(Queue *queue, const Batch *batch, Usec now) {
    if (batch->status != STATUS_WAITING && batch->status != STATUS_HELD)
        return batch->status == STATUS_AWAITING_APPROVAL && batch->not_before ? GATE_EXPIRY : GATE_NONE;
    if (batch->flags & BATCH_OWES_AFTER_SUBMIT)
        return GATE_AFTER_SUBMIT;
    if (batch->status == STATUS_HELD)
        return GATE_NONE;
    if ((batch->flags & BATCH_HAS_DEPENDENCIES) && dependencies_first_unmet(queue, batch->id))
        return GATE_DEPENDENCY;
    return batch->not_before > now ? GATE_TIME : GATE_READY;
}

void batch_move(Queue *queue, Batch *batch, Status status) {
    Status from = batch->status;
    Gate gate = batch->gate;
    g_assert(status_may_become(from, status));
    if (status != from) {
        Change change = {batch->id,
                         batch->attempt,
                         batch->worker,
                         batch->owner,
                         from,
                         status,
                         .job = g_strdup(batch->job),
                         .reason = g_strdup(batch->reason)};
        g_array_append_val(queue->changes, change);
        counts_add(queue, from, batch->owner, batch->job, -1, 0);
        counts_add(queue, status, batch->owner, batch->job, 1, batch->id);
    }

    if (from == STATUS_AWAITING_APPROVAL) {
        approvals_close(queue, batch);
        batch->not_before = 0;
    }
    if (status_is_final(status)) {
        steps_close(queue, batch, status);
        batch->flags &= ~(unsigned)BATCH_UNWINDING;
    }
    batch->status = status;
    batch->gate = batch_due_gate(queue, batch, g_get_real_time());
    if (status != STATUS_RUNNING) {
        batch->worker = 0;
        batch->flags &= ~(unsigned)BATCH_ABORTING;
    }
    batch_save(queue, batch);

    /* Between retries the lock is kept. */
    bool never_began = (gate == GATE_STARTING || from == STATUS_RUNNING) && status <= STATUS_HELD &&
                       !batch->failures && !batch->cut_offs &&
                       !((batch->flags & BATCH_HAS_STEPS) && batch->attempt > batch->round);
    if (batch->lock && (status_is_final(status) || never_began))
        lock_release(queue, batch);
    if (batch->lock && status != STATUS_RUNNING)
        lock_wake_next(queue, batch);
    if (status >= STATUS_AWAITING_APPROVAL) {
        chaining_tell(queue, batch);
        alerts_tell(queue, batch);
    }
    if (status_is_final(status))
        dependencies_resolve(queue, batch->id);
}

static void set_reason(Batch *batch, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_free(batch->reason);
    batch->reason = *text ? text_display(text, REASON_BYTES_MAX) : NULL;
}

void batch_set_reason(Batch *batch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_reason(batch, format, arguments);
    va_end(arguments);
}

void batch_end(Queue *queue, Batch *batch, Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_reason(batch, format, arguments);
    va_end(arguments);
    batch->last.ended = g_get_real_time();
    batch_move(queue, batch, status);
}

void batch_archive_attempt(Queue *queue, Batch *batch, Status outcome) {
    const Measures *last = &batch->last;
    if (last->started)
        store_run(queue->store, "REPLACE INTO attempts VALUES(?, ?, ?, ?, ?, nullif(?, -1), ?, ?, ?)",
                  INT(batch->id), INT(batch->attempt), INT(outcome), INT(last->started), INT(last->ended),
                  INT(last->exit_code), INT(last->cpu), INT(last->memory), TEXT(batch->reason));
    batch->last = (Measures){.exit_code = -1, .lines = last->lines};
    g_string_truncate(batch->outputs, 0);
}

void batch_note_action(Queue *queue, const Batch *batch, uid_t uid, const char *action) {
    store_run(queue->store, "INSERT INTO actions VALUES(?, ?, ?, ?)", INT(batch->id), INT(g_get_real_time()),
              INT(uid), TEXT(action));
    /* Bounded, since an owner can hold and release without end. */
    store_run(queue->store,
              "DELETE FROM actions WHERE batch = ?1 AND rowid <= (SELECT rowid FROM actions WHERE batch = ?1"
              " ORDER BY rowid DESC LIMIT 1 OFFSET 1000)",
              INT(batch->id));
}

void batch_delete(Queue *queue, const Batch *batch) {
    Store *store = queue->store;
    /* The next id is one past the highest that is stored or was removed, so none is reused. */
    store_run(store,
              "INSERT INTO facts VALUES('removed', ?1) ON CONFLICT DO UPDATE SET value = max(value, ?1)",
              INT(batch->id));
    store_run(store, "DELETE FROM batches WHERE id = ?", INT(batch->id));
    store_run(store, "DELETE FROM attempts WHERE batch = ?", INT(batch->id));
    store_run(store, "DELETE FROM actions WHERE batch = ?", INT(batch->id));
    store_run(store, "DELETE FROM dependencies WHERE batch = ?", INT(batch->id));
    store_run(store, "UPDATE contexts SET uses = uses - 1 WHERE id = ?", INT(batch->context));
    store_run(store, "DELETE FROM contexts WHERE id = ? AND uses = 0", INT(batch->context));
    steps_forget(queue, batch);
    counts_add(queue, batch->status, batch->owner, batch->job, -1, 0);
    Change change = {.batch = batch->id, .owner = batch->owner, .from = batch->status, .to = STATUS_REMOVED};
    g_array_append_val(queue->changes, change);
}

void batch_append_context(Queue *queue, const Batch *batch, GString *out) {
    g_auto(Rows) rows =
        store_query(queue->store, "SELECT record FROM contexts WHERE id = ?", INT(batch->context));
    if (rows_next(&rows))
        record_append(out, rows_record(&rows, 0));
}

char *request_summary(Record request) {
    GString *line = g_string_new(NULL);
    const char *key = record_get(request, "argv") ? "argv" : "param";
    RECORD_FOREACH(word, request, key)
        if (line->len < KIB)
            text_append_word(line, word);
    return g_string_free(line, false);
}

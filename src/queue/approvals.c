#include "queue/approvals.h"

#include "common/bounds.h"
#include "common/steps.h"
#include "common/text.h"

#define APPROVALS_MAX 1000

unsigned approvals_open(Queue *queue, Batch *batch, Record result) {
    unsigned count = 0;
    batch->not_before = 0;
    RECORD_FOREACH(key, result, "approval") {
        Record own = step_fields(result, key);
        g_autofree char *step = text_display(record_get(own, ".step"), 200),
                        *message = text_display(record_get(own, ".message"), REASON_BYTES_MAX);
        g_autofree char *group =
            record_get(own, ".group") ? text_display(record_get(own, ".group"), 200) : NULL;
        Usec expires = MAX(record_number(own, ".expires", 0), 0);
        if (count++ == APPROVALS_MAX)
            break;
        store_run(queue->store, "REPLACE INTO approvals VALUES(?, ?, ?, ?, ?, ?)", INT(batch->id), TEXT(key),
                  TEXT(step), TEXT(message), TEXT(group), INT(expires));
        batch->not_before = usec_earliest(batch->not_before, expires);
    }
    return count;
}

static void approval_clear(void *data) {
    Approval *approval = data;
    g_free(approval->key);
    g_free(approval->step);
    g_free(approval->message);
    g_free(approval->group);
}

GArray *approvals_list(Queue *queue, int64_t batch) {
    GArray *list = g_array_new(false, false, sizeof(Approval));
    g_array_set_clear_func(list, approval_clear);
    g_auto(Rows) rows = store_query(
        queue->store, "SELECT key, step, message, approvers, expires FROM approvals WHERE batch = ?",
        INT(batch));
    while (rows_next(&rows)) {
        Approval approval = {g_strdup(rows_text(&rows, 0)), g_strdup(rows_text(&rows, 1)),
                             g_strdup(rows_text(&rows, 2)), g_strdup(rows_text(&rows, 3)),
                             rows_int(&rows, 4)};
        g_array_append_val(list, approval);
    }
    return list;
}

void approvals_close(Queue *queue, const Batch *batch) {
    store_run(queue->store, "DELETE FROM approvals WHERE batch = ?", INT(batch->id));
}

static void write_decision(Queue *queue, const Batch *batch, const Approval *approval, const char *decision,
                           const char *by, const char *comment) {
    g_autoptr(GString) fields = g_string_new(NULL);
    record_put(fields, ".decision", decision);
    record_put(fields, ".approver", by);
    record_put(fields, ".comment", comment);
    record_put_number(fields, ".decided", g_get_real_time());
    store_run(queue->store, "UPDATE steps SET fields = CAST(? || fields AS BLOB) WHERE batch = ? AND key = ?",
              BLOB(record_of(fields)), INT(batch->id), TEXT(approval->key));
}

static void go_on(Queue *queue, Batch *batch) {
    g_clear_pointer(&batch->reason, g_free);
    batch_move(queue, batch, STATUS_WAITING);
}

void approval_decide(Queue *queue, Batch *batch, const Approval *approval, bool approved, const Actor *actor,
                     const char *comment) {
    g_autofree char *action = g_strdup_printf("%s %s%s%s", approved ? "approve" : "reject", approval->step,
                                              *comment ? ": " : "", comment);
    write_decision(queue, batch, approval, approved ? "approved" : "rejected", actor->name, comment);
    batch_note_action(queue, batch, actor->uid, action);
    go_on(queue, batch);
}

Usec approvals_expire(Queue *queue, Usec now) {
    g_autoptr(GArray) due = rows_collect(store_query(
        queue->store, "SELECT id FROM batches WHERE gate > 2 AND gate = 7 AND not_before <= ? LIMIT 100",
        INT(now)));
    ARRAY_FOREACH(int64_t, id, due) {
        g_autoptr(Batch) batch = batch_load(queue, *id);
        g_autoptr(GArray) approvals = approvals_list(queue, *id);
        ARRAY_FOREACH(Approval, approval, approvals)
            if (batch && approval->expires && approval->expires <= now)
                write_decision(queue, batch, approval, "expired", NULL, NULL);
        if (batch)
            go_on(queue, batch);
    }
    return store_number(queue->store, "SELECT min(not_before) FROM batches WHERE gate > 2 AND gate = 7");
}

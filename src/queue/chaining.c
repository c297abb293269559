#include "queue/chaining.h"

#include "common/text.h"

#define NOTICES_PER_STEP_MAX 200

unsigned chaining_statuses(const Trigger *trigger) {
    unsigned statuses = 0;
    RECORD_FOREACH(name, record_of(trigger->settings), "status")
        statuses |= status_set_from_name(name);
    return streq(trigger->type, chaining_type.name) ? statuses : 0;
}

/* `chain` lists the batch triggers that led to this batch. */
static bool matches(const Batch *batch, const char *chain, int64_t trigger, const char *watched_job,
                    const char *own_job) {
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, trigger);
    if (watched_job && !streq(watched_job, batch->job))
        return false;
    /* Triggers that match their own sort of batch would otherwise set each other off in every order. */
    return !*chain || (watched_job && !streq(watched_job, own_job) && !text_in_list(id, chain));
}

void chaining_tell(Queue *queue, const Batch *batch) {
    const char *tag = batch->trigger ? record_get(record_of(batch->request), "tag") : NULL;
    if (tag && status_is_final(batch->status))
        notice_add(queue, batch->trigger, batch, tag);

    g_auto(Rows) rows = store_query(queue->store,
                                    "SELECT id, job, settings FROM triggers INDEXED BY triggers_chained "
                                    "WHERE watched_statuses IS NOT NULL"
                                    " AND owner IN (0, ?) AND enabled AND watched_statuses & ?",
                                    INT(batch->owner), INT(STATUS_BIT(batch->status)));
    while (rows_next(&rows)) {
        const char *chain = record_get(record_of(batch->request), "chain") ?: "";
        if (matches(batch, chain, rows_int(&rows, 0), record_get(rows_record(&rows, 2), "job"),
                    rows_text(&rows, 1)))
            notice_add(queue, rows_int(&rows, 0), batch, chain);
    }
}

int chaining_advance(Queue *queue, Trigger *trigger, const Descriptor *job, Fault *fault) {
    for (int step = 0; step < NOTICES_PER_STEP_MAX; step++) {
        g_auto(Rows) rows = store_query(
            queue->store, "SELECT id, batch, status, text FROM notices WHERE trigger = ? ORDER BY id LIMIT 1",
            INT(trigger->id));
        if (!rows_next(&rows))
            return 0;
        int64_t notice = rows_int(&rows, 0), batch;
        g_autoptr(Arguments) values = arguments_new();
        g_autoptr(GString) extra = g_string_new(NULL);
        g_autofree char *chain = g_strdup_printf("%s%" PRId64 "|", rows_text(&rows, 3), trigger->id);
        arguments_add(values, "BATCH", rows_text(&rows, 1), GIVEN_TEXT);
        arguments_add(values, "STATUS", status_name((Status)rows_int(&rows, 2)), GIVEN_TEXT);
        record_put(extra, "chain", chain);
        rows_clear(&rows);
        if (firing_submit(queue, trigger,
                          &(Firing){&chaining_type, job, values, record_of(extra), .keep_failure = true},
                          &batch, fault) < 0)
            return -EINVAL;
        notice_drop(queue, trigger->id, notice);
    }
    return 0;
}

#include "queue/schedule.h"

#include "common/bounds.h"
#include "common/times.h"
#include "queue/control.h"

/* A slot this late, as after a suspend, was missed too. */
#define LATE MINUTE
#define SLOTS_PER_STEP_MAX 200

int schedule_submit(Queue *queue, Trigger *trigger, const Descriptor *job, Usec slot, const char *by,
                    int64_t *batch, Fault *fault) {
    g_autoptr(Arguments) values = arguments_new();
    g_autoptr(GString) extra = g_string_new(NULL);
    g_autofree char *lock = g_strdup_printf("schedule %s (%" PRId64 ")", trigger->name, trigger->id);
    /* A date is the slot's own, in the schedule's zone. */
    g_auto(Calendar) calendar = {0};
    const TrancheParam *param = job->params ? param_find(job->params, "SCHEDULED") : NULL;
    if (calendar_from_settings(record_of(trigger->settings), &calendar, fault) < 0)
        return -EINVAL;
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(slot / SECOND),
                         local = g_date_time_to_timezone(utc, calendar.zone);
    g_autofree char *text =
        param && param->type == TRANCHE_DATE
            ? g_date_time_format(local, "%F")
            : g_date_time_format(local, g_date_time_get_utc_offset(local) ? "%FT%T%:z" : "%FT%TZ");
    arguments_add(values, "SCHEDULED", text, GIVEN_TEXT);
    record_put_number(extra, "slot", slot);
    /* So that its batches run one at a time, and in order. */
    record_put(extra, "lock-unless-given", lock);
    return firing_submit(
        queue, trigger,
        &(Firing){&schedule_type, job, values, record_of(extra), .by = by, .keep_failure = !by}, batch,
        fault);
}

/* Gives whether the slot goes ahead. */
static bool settle_overlap(Queue *queue, Trigger *trigger, Usec slot) {
    const char *policy = record_get(record_of(trigger->settings), "overlap");
    bool skip = streq(policy, "skip");
    if (skip || streq(policy, "queue-one")) {
        int64_t other = store_number(queue->store,
                                     "SELECT id FROM batches WHERE trigger = ? AND status < 4 AND (? OR (NOT "
                                     "coalesce(attempt, 0) AND gate IS NOT 6))",
                                     INT(trigger->id), INT(skip));
        if (other)
            trigger_note(queue, trigger, 0, "%s skipped: batch %" PRId64 " %s", time_phrase(slot).text, other,
                         skip ? "has not ended" : "is still waiting");
        return !other;
    }
    if (!streq(policy, "replace"))
        return true;
    g_autofree char *name = g_strconcat("the schedule ", trigger->name, NULL);
    g_autoptr(GArray) open = rows_collect(store_query(
        queue->store, "SELECT id FROM batches WHERE trigger = ? AND status < 4", INT(trigger->id)));
    ARRAY_FOREACH(int64_t, id, open) {
        g_autoptr(Batch) batch = batch_load(queue, *id);
        if (batch)
            control_abort(queue, batch, &(Actor){trigger->owner, name}, &(Fault){0});
    }
    return true;
}

/* Moves the cursor past the missed slots that are not to be made up for. */
static void pass_over_missed(Queue *queue, Trigger *trigger, const Calendar *calendar, Usec missed_until) {
    const char *policy = record_get(record_of(trigger->settings), "missed");
    Usec first = calendar_next(calendar, trigger->cursor),
         last = calendar_last(calendar, trigger->cursor, missed_until);
    if (last && streq(policy, "latest"))
        last = calendar_last(calendar, trigger->cursor, last - 1);
    if (!last || streq(policy, "all"))
        return;
    trigger_note(queue, trigger, 0, "missed %s%s%s", time_phrase(first).text, last > first ? " to " : "",
                 last > first ? time_phrase(last).text : "");
    trigger_set_cursor(queue, trigger, last);
}

int schedule_advance(Queue *queue, Trigger *trigger, const Calendar *calendar, const Descriptor *job,
                     Usec now, Usec awake_since, Fault *fault) {
    Usec missed_until = MIN(now, MAX(awake_since, now - LATE));
    bool makes_up_all = streq(record_get(record_of(trigger->settings), "missed"), "all");
    pass_over_missed(queue, trigger, calendar, missed_until);
    for (int step = 0; step < SLOTS_PER_STEP_MAX; step++) {
        Usec slot = calendar_next(calendar, trigger->cursor);
        int64_t batch;
        if (!slot || slot > now)
            break;
        if (((slot <= missed_until && makes_up_all) || settle_overlap(queue, trigger, slot)) &&
            schedule_submit(queue, trigger, job, slot, NULL, &batch, fault) < 0)
            return -EINVAL;
        trigger_set_cursor(queue, trigger, slot);
    }
    return 0;
}

int schedule_backfill(Queue *queue, Trigger *trigger, const Descriptor *job, Usec from, Usec to,
                      const char *by, GArray *ids, Fault *fault) {
    g_auto(Calendar) calendar = {0};
    if (calendar_from_settings(record_of(trigger->settings), &calendar, fault) < 0)
        return -EINVAL;
    if (from <= 0 || to < from)
        return fault_invalid(fault, "the range ends before it begins");
    /* Later slots are the schedule's own to give. */
    to = MIN(to, trigger->enabled
                     ? MIN(g_get_real_time(), (calendar_next(&calendar, trigger->cursor) ?: INT64_MAX) - 1)
                     : g_get_real_time());

    g_autoptr(GHashTable) given = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_auto(Rows) rows =
        store_query(queue->store, "SELECT request FROM batches WHERE trigger = ?", INT(trigger->id));
    while (rows_next(&rows))
        g_hash_table_add(given,
                         g_memdup2(&(Usec){record_number(rows_record(&rows, 0), "slot", 0)}, sizeof(Usec)));
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(Usec));
    for (Usec slot = from - 1; (slot = calendar_next(&calendar, slot)) && slot <= to;) {
        if (!g_hash_table_contains(given, &slot))
            g_array_append_val(slots, slot);
        if (slots->len > BACKFILL_MAX)
            return fault_set(fault, FAULT_LIMIT, "the range has more than %d slots", BACKFILL_MAX);
    }
    if (queue_check_cap(queue, trigger->owner, slots->len, fault) < 0)
        return -EINVAL;

    ARRAY_FOREACH(Usec, slot, slots) {
        int64_t batch;
        if (schedule_submit(queue, trigger, job, *slot, by, &batch, fault) < 0)
            return -EINVAL;
        g_array_append_val(ids, batch);
    }
    return 0;
}

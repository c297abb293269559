#include "queue/trigger.h"

#include "common/bounds.h"
#include "common/text.h"
#include "queue/chaining.h"

static void note_changed(Queue *queue, const Trigger *trigger) {
    g_array_append_val(queue->triggers_changed, trigger->id);
}

static void note_watch(Queue *queue, const Trigger *trigger) {
    queue->watches_changed |= *queue->settings.notify || record_get(record_of(trigger->options), "notify");
}

Trigger *trigger_new(uid_t owner) {
    Trigger *trigger = g_new(Trigger, 1);
    *trigger = (Trigger){.owner = owner,
                         .enabled = true,
                         .settings = g_string_new(NULL),
                         .options = g_string_new(NULL),
                         .params = g_string_new(NULL)};
    return trigger;
}

int trigger_add(Queue *queue, Trigger *trigger, Fault *fault) {
    note_watch(queue, trigger);
    Store *store = queue->store;
    if (store_number(store, "SELECT 1 FROM triggers WHERE owner = ? AND name = ?", INT(trigger->owner),
                     TEXT(trigger->name)))
        return fault_set(fault, FAULT_EXISTS, "you already have a trigger named %s", trigger->name);
    if (trigger->owner != 0 && store_number(store, "SELECT count(*) FROM triggers WHERE owner = ?",
                                            INT(trigger->owner)) >= queue->settings.max_triggers)
        return fault_set(fault, FAULT_LIMIT, "a user may have %" PRId64 " triggers (MaxTriggers=)",
                         queue->settings.max_triggers);
    if (store_check_room(store, fault) < 0)
        return -ENOSPC;

    trigger->created = trigger->cursor = g_get_real_time();
    store_run(store,
              "INSERT INTO triggers(name, type, job, owner, enabled, flags, created, cursor, "
              "watched_statuses, settings, options, params)"
              " VALUES(?, ?, ?, ?, ?, ?, ?7, ?7, ?, ?, ?, ?)",
              TEXT(trigger->name), TEXT(trigger->type), TEXT(trigger->job), INT(trigger->owner),
              INT(trigger->enabled), INT(trigger->flags), INT(trigger->created),
              INT_OR_NULL(chaining_statuses(trigger)), BLOB(record_of(trigger->settings)),
              BLOB(record_of(trigger->options)), BLOB(record_of(trigger->params)));
    trigger->id = store_last_id(store);
    note_changed(queue, trigger);
    return 0;
}

Trigger *trigger_load(Queue *queue, int64_t id) {
    g_auto(Rows) rows =
        store_query(queue->store,
                    "SELECT name, type, job, owner, enabled, flags, created, last_fired, cursor, entries,"
                    " settings, options, params FROM triggers WHERE id = ?",
                    INT(id));
    if (!rows_next(&rows))
        return NULL;
    Trigger *trigger = g_new(Trigger, 1);
    *trigger = (Trigger){
        .id = id,
        .name = g_strdup(rows_text(&rows, 0)),
        .type = g_strdup(rows_text(&rows, 1)),
        .job = g_strdup(rows_text(&rows, 2)),
        .owner = (uid_t)rows_int(&rows, 3),
        .enabled = rows_int(&rows, 4),
        .flags = (unsigned)rows_int(&rows, 5),
        .created = rows_int(&rows, 6),
        .last_fired = rows_int(&rows, 7),
        .cursor = rows_int(&rows, 8),
        .entries = rows_int(&rows, 9),
        .settings = record_copy(rows_record(&rows, 10)),
        .options = record_copy(rows_record(&rows, 11)),
        .params = record_copy(rows_record(&rows, 12)),
    };
    return trigger;
}

void trigger_free(Trigger *trigger) {
    if (!trigger)
        return;
    g_free(trigger->name);
    g_free(trigger->type);
    g_free(trigger->job);
    record_free(trigger->settings);
    record_free(trigger->options);
    record_free(trigger->params);
    g_free(trigger);
}

void trigger_set_cursor(Queue *queue, Trigger *trigger, Usec cursor) {
    /* Never back, even if the clock goes back. */
    trigger->cursor = MAX(trigger->cursor, cursor);
    store_run(queue->store, "UPDATE triggers SET cursor = ? WHERE id = ?", INT(trigger->cursor),
              INT(trigger->id));
    note_changed(queue, trigger);
}

void trigger_redefine(Queue *queue, Trigger *trigger, const Trigger *other, const char *by) {
    note_watch(queue, trigger);
    note_watch(queue, other);
    Usec now = g_get_real_time();
    store_run(queue->store,
              "UPDATE triggers SET job = ?, created = ?, watched_statuses = ?, settings = ?, options = ?, "
              "params = ? WHERE id = ?",
              TEXT(other->job), INT(now), INT_OR_NULL(chaining_statuses(other)),
              BLOB(record_of(other->settings)), BLOB(record_of(other->options)),
              BLOB(record_of(other->params)), INT(trigger->id));
    trigger_note(queue, trigger, 0, "changed by %s", by);
    /* The past slots of another calendar were not missed. */
    trigger_set_cursor(queue, trigger, g_string_equal(trigger->settings, other->settings) ? 0 : now);
}

void trigger_set_enabled(Queue *queue, Trigger *trigger, bool enabled) {
    note_watch(queue, trigger);
    trigger->enabled = enabled;
    store_run(queue->store, "UPDATE triggers SET enabled = ? WHERE id = ?", INT(enabled), INT(trigger->id));
    /* Slots that pass while it is disabled are not missed ones. */
    trigger_set_cursor(queue, trigger, enabled ? g_get_real_time() : 0);
}

void trigger_remove(Queue *queue, const Trigger *trigger) {
    note_watch(queue, trigger);
    store_run(queue->store, "DELETE FROM triggers WHERE id = ?", INT(trigger->id));
    store_run(queue->store, "DELETE FROM trigger_state WHERE trigger = ?", INT(trigger->id));
    store_run(queue->store, "DELETE FROM trigger_history WHERE trigger = ?", INT(trigger->id));
    store_run(queue->store, "DELETE FROM notices WHERE trigger = ?", INT(trigger->id));
    note_changed(queue, trigger);
}

void trigger_note(Queue *queue, Trigger *trigger, int64_t batch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments), *shown = text_display(text, KIB);
    va_end(arguments);
    Usec now = g_get_real_time();
    trigger->last_fired = batch ? now : trigger->last_fired;
    trigger->entries++;
    store_run(queue->store, "REPLACE INTO trigger_history VALUES(?, ?, ?, ?, ?, ?)", INT(trigger->id),
              INT(trigger->entries % HISTORY_MAX), INT(trigger->entries), INT(now), INT(batch), TEXT(shown));
    store_run(queue->store, "UPDATE triggers SET entries = ?, last_fired = ? WHERE id = ?",
              INT(trigger->entries), INT(trigger->last_fired), INT(trigger->id));
}

int trigger_save_state(Queue *queue, const Trigger *trigger, Record changes, Fault *fault) {
    Store *store = queue->store;
    int64_t grown = 0;
    RECORD_FOREACH(key, changes, "put") {
        const char *value = field_value(record_next_field(changes, key) ?: "", "to");
        grown -= store_number(
            store,
            "SELECT length(CAST(key || value AS BLOB)) FROM trigger_state WHERE trigger = ? AND key = ?",
            INT(trigger->id), TEXT(key));
        grown += value ? (int64_t)(strlen(key) + strlen(value)) : 0;
        if (value)
            store_run(store, "REPLACE INTO trigger_state VALUES(?, ?, ?)", INT(trigger->id), TEXT(key),
                      TEXT(value));
        else
            store_run(store, "DELETE FROM trigger_state WHERE trigger = ? AND key = ?", INT(trigger->id),
                      TEXT(key));
    }
    if (grown != 0 &&
        !store_run(
            store,
            "UPDATE triggers SET state_bytes = state_bytes + ?1 WHERE id = ? AND state_bytes + ?1 <= ?",
            INT(grown), INT(trigger->id), INT(STATE_BYTES_MAX)))
        return fault_set(fault, FAULT_LIMIT, "its saved state is larger than %zu MiB", STATE_BYTES_MAX / MIB);
    return 0;
}

void notice_add(Queue *queue, int64_t trigger, const Batch *batch, const char *text) {
    queue->notices_added |=
        store_run(queue->store, "INSERT INTO notices SELECT NULL, id, ?, ?, ? FROM triggers WHERE id = ?",
                  INT(batch->id), INT(batch->status), TEXT(text), INT(trigger)) > 0;
}

void notice_drop(Queue *queue, int64_t trigger, int64_t notice) {
    store_run(queue->store, "DELETE FROM notices WHERE id = ? AND trigger = ?", INT(notice), INT(trigger));
}

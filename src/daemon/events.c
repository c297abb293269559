#include "daemon/events.h"

#include "common/journal.h"
#include "common/text.h"
#include "daemon/accounts.h"
#include "daemon/runs.h"

#include <malloc.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>

/* A signal for each batch would get slow subscribers thrown off the bus. */
#define SIGNAL_DELAY (50 * MSEC)
#define SIGNAL_ENTRIES_MAX 1024
#define STATUS_DELAY (500 * MSEC)

typedef struct {
    uid_t owner;
    char job[80];
    int64_t first, count;
} Note;

struct Events {
    GTree *changed; /* id to status */
    GArray *notes;
    bool omitted, properties_changed, triggers_changed;
    sd_event_source *signal_timer, *status_timer;
};

static int compare_ids(const void *a, const void *b) {
    return (a > b) - (a < b);
}

Events *events_new(Daemon *daemon) {
    Events *events = g_new0(Events, 1);
    events->changed = g_tree_new(compare_ids);
    events->notes = g_array_new(false, false, sizeof(Note));
    return events;
}

void events_free(Events *events) {
    source_clear(&events->signal_timer);
    source_clear(&events->status_timer);
    g_tree_unref(events->changed);
    g_array_unref(events->notes);
    g_free(events);
}

static void log_entry(Daemon *daemon, int priority, const char *id, GString *fields, const char *text) {
    g_autofree char *shown = text_display(text, 4 * KIB);
    if (!daemon->under_systemd) {
        fprintf(stderr, "%s\n", shown);
        return;
    }
    record_put_number(fields, "PRIORITY", priority);
    record_put(fields, "MESSAGE_ID", id);
    record_put(fields, "SYSLOG_IDENTIFIER", "tranched");
    record_put(fields, "TRANCHE_QUEUE", daemon->name);
    journal_send(record_of(fields), shown, strlen(shown));
}

void events_log(Daemon *daemon, int priority, const char *id, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) fields = g_string_new(NULL);
    log_entry(daemon, priority, id, fields, text);
}

void events_note_submission(Daemon *daemon, uid_t owner, const char *job, int64_t first, int64_t count) {
    Note note = {owner, .first = first, .count = count};
    g_strlcpy(note.job, job, sizeof note.job);
    if (count > 0)
        g_array_append_val(daemon->events->notes, note);
}

static void log_submission(Daemon *daemon, const Note *note) {
    g_autoptr(GString) fields = g_string_new(NULL);
    const char *owner = account_get(daemon->accounts, note->owner)->name;
    g_autofree char *text =
        note->count == 1
            ? g_strdup_printf("Batch %" PRId64 " (%s) submitted by %s", note->first, note->job, owner)
            : g_strdup_printf("Batches %" PRId64 " to %" PRId64 " submitted by %s", note->first,
                              note->first + note->count - 1, owner);
    record_put_number(fields, "TRANCHE_BATCH", note->first);
    record_put(fields, "TRANCHE_JOB", note->job);
    log_entry(daemon, LOG_INFO, EVENT_SUBMITTED, fields, text);
}

void events_commit_notes(Daemon *daemon, bool committed) {
    ARRAY_FOREACH(Note, note, daemon->events->notes)
        if (committed)
            log_submission(daemon, note);
    g_array_set_size(daemon->events->notes, 0);
}

static void log_change(Daemon *daemon, const Change *change) {
    const char *id = change->to == STATUS_RUNNING  ? EVENT_STARTED
                     : status_is_final(change->to) ? EVENT_ENDED
                                                   : EVENT_REQUEUED;
    bool bad = status_is_final(change->to) && change->to != STATUS_FINISHED;
    g_autoptr(GString) fields = g_string_new(NULL);
    record_put_number(fields, "TRANCHE_BATCH", change->batch);
    record_put(fields, "TRANCHE_JOB", change->job);
    record_put(fields, "TRANCHE_STATUS", status_name(change->to));
    g_autofree char *text =
        g_strdup_printf("Batch %" PRId64 " (%s): %s%s%s", change->batch, change->job, status_name(change->to),
                        change->reason ? ": " : "", change->reason ?: "");
    log_entry(daemon, bad ? LOG_WARNING : LOG_INFO, id, fields, text);
}

static gboolean append_change(void *id, void *status, void *message) {
    Status to = GPOINTER_TO_UINT(status);
    bus_append(message, "(ts)", (uint64_t)GPOINTER_TO_SIZE(id),
               to == STATUS_REMOVED ? "removed" : status_name(to));
    return false;
}

static int on_signal_time(sd_event_source *source, uint64_t time, void *data) {
    Daemon *daemon = data;
    Events *events = daemon->events;
    g_autoptr(sd_bus_message) message = NULL;
    if ((events->omitted || g_tree_nnodes(events->changed) > 0) &&
        sd_bus_message_new_signal(daemon->bus, &message, QUEUE_PATH, QUEUE_INTERFACE, "BatchesChanged") >=
            0) {
        bus_open(message, 'a', "(ts)");
        if (events->omitted)
            bus_append(message, "(ts)", UINT64_C(0), "");
        g_tree_foreach(events->changed, append_change, message);
        bus_close(message);
        sd_bus_send(NULL, message, NULL);
    }
    if (events->properties_changed)
        sd_bus_emit_properties_changed(daemon->bus, QUEUE_PATH, QUEUE_INTERFACE, "Paused", "Slots", NULL);
    if (events->triggers_changed)
        sd_bus_emit_signal(daemon->bus, QUEUE_PATH, QUEUE_INTERFACE, "TriggersChanged", "");
    g_tree_remove_all(events->changed);
    /* A large call is what leaves much of the heap free. */
    if (events->omitted)
        malloc_trim(0);
    events->omitted = events->properties_changed = events->triggers_changed = false;
    return 0;
}

static int on_status_time(sd_event_source *source, uint64_t time, void *data) {
    Daemon *daemon = data;
    Queue *queue = daemon->queue;
    sd_notifyf(false, "STATUS=%s%s%" PRId64 " running, %" PRId64 " waiting, %d of %d slots in use",
               daemon->store_fault ? "Store failing; " : "", queue->paused ? "Paused; " : "",
               queue_count(queue, STATUS_BIT(STATUS_RUNNING)), queue_count(queue, STATUS_BIT(STATUS_WAITING)),
               runs_slots_used(daemon->runs), queue->settings.slots);
    return 0;
}

static void announce_soon(Daemon *daemon) {
    Events *events = daemon->events;
    if (!timer_is_armed(events->signal_timer))
        timer_arm(daemon, &events->signal_timer, SIGNAL_DELAY, on_signal_time, daemon);
    if (!timer_is_armed(events->status_timer))
        timer_arm(daemon, &events->status_timer, STATUS_DELAY, on_status_time, daemon);
}

void events_batch_changed(Daemon *daemon, const Change *change) {
    Events *events = daemon->events;
    if (change->job)
        log_change(daemon, change);
    if (g_tree_nnodes(events->changed) < SIGNAL_ENTRIES_MAX)
        g_tree_insert(events->changed, GSIZE_TO_POINTER(change->batch), GUINT_TO_POINTER(change->to));
    else
        events->omitted = true;
    announce_soon(daemon);
}

void events_batches_omitted(Daemon *daemon) {
    daemon->events->omitted = true;
    announce_soon(daemon);
}

void events_trigger(Daemon *daemon, int64_t id, const char *name, const char *reason) {
    g_autoptr(GString) fields = g_string_new(NULL);
    g_autofree char *text = g_strdup_printf("Trigger %s (%" PRId64 ") %s%s", name, id,
                                            reason ? "is failing: " : "works again.", reason ?: "");
    record_put(fields, "TRANCHE_TRIGGER", name);
    log_entry(daemon, reason ? LOG_WARNING : LOG_INFO, reason ? EVENT_TRIGGER_FAILING : NULL, fields, text);
}

void events_trigger_changed(Daemon *daemon) {
    daemon->events->triggers_changed = true;
    announce_soon(daemon);
}

void events_queue_changed(Daemon *daemon) {
    daemon->events->properties_changed = true;
    announce_soon(daemon);
    timer_arm(daemon, &daemon->events->status_timer, 0, on_status_time, daemon);
}

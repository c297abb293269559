#include "queue/alerts.h"

#include "common/times.h"

/* For one subject. A folder of bad files must not bury the one message that matters. */
#define LETTERS_PER_HOUR_MAX 10

typedef struct {
    int64_t owner;
    char *name;
    int64_t failed; /* the batch whose failure was the last end */
    bool overdue, watched;
    Usec good_at, hour;
    int64_t letters; /* since that hour began */
} Alert;

static void alert_clear(Alert *alert) {
    g_free(alert->name);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Alert, alert_clear)

static Alert alert_load(Queue *queue, Subject subject, Usec now) {
    bool by_trigger = subject.trigger && !subject.installed;
    Alert alert = {
        subject.installed ? -1 : (int64_t)subject.owner,
        g_strconcat(by_trigger ? "trigger " : "job ", by_trigger ? subject.trigger : subject.job, NULL),
        .good_at = now};
    g_auto(Rows) rows = store_query(
        queue->store,
        "SELECT failed, overdue, watched, good_at, hour, letters FROM alerts WHERE owner = ? AND name = ?",
        INT(alert.owner), TEXT(alert.name));
    if (rows_next(&rows))
        alert = (Alert){alert.owner,        alert.name,         rows_int(&rows, 0), rows_int(&rows, 1),
                        rows_int(&rows, 2), rows_int(&rows, 3), rows_int(&rows, 4), rows_int(&rows, 5)};
    return alert;
}

static void alert_save(Queue *queue, const Alert *alert, Usec now) {
    store_run(queue->store, "REPLACE INTO alerts VALUES(?, ?, ?, ?, ?, ?, ?, ?)", INT(alert->owner),
              TEXT(alert->name), INT(alert->failed), INT(alert->overdue), INT(alert->watched ? now : 0),
              INT(alert->good_at), INT(alert->hour), INT(alert->letters));
}

/* `notify` is the subject's own and the queue's. A batch is named if its log belongs in the letter. */
static void letter_add(Queue *queue, Alert *alert, uid_t owner, const Notify *notify, unsigned event,
                       int64_t batch, const char *subject, const char *text) {
    g_autoptr(GString) fields = g_string_new(NULL);
    Usec now = g_get_real_time();
    for (int i = 0; i < 2; i++)
        for (char **address = notify[i].addresses; (notify[i].events & event) && *address; address++)
            if (i == 0 || !(notify->events & event) ||
                !g_strv_contains((const char *const *)notify->addresses, *address))
                record_put(fields, "to", *address);
    if (now - alert->hour >= HOUR) {
        alert->hour = now;
        alert->letters = 0;
    }
    bool counts = event & (NOTIFY_FAILURE | NOTIFY_RECOVERY);
    if (fields->len == 0 || (counts && ++alert->letters > LETTERS_PER_HOUR_MAX))
        return;
    g_autofree char *whole = g_strconcat(
        text,
        counts && alert->letters == LETTERS_PER_HOUR_MAX
            ? "\nThat makes ten messages about it within an hour, so the rest of the hour has none.\n"
            : NULL,
        NULL);
    record_put(fields, "subject", subject);
    record_put(fields, "text", whole);
    /* What the queue's settings ask for is the administrator's message. */
    store_run(queue->store, "INSERT INTO letters VALUES(NULL, ?, ?, ?, ?)", INT(now),
              INT(notify[1].events & event ? getuid() : owner), INT(batch), BLOB(record_of(fields)));
    queue->letters_added = true;
}

static unsigned event_of(const Batch *batch, const Alert *alert) {
    /* One command has nothing to do with the next. */
    bool alone = streq(alert->name, "job command");
    if (batch->status == STATUS_AWAITING_APPROVAL)
        return NOTIFY_APPROVAL;
    if (status_is_success(batch->status))
        return alert->overdue || (alone ? alert->failed == batch->id : alert->failed) ? NOTIFY_RECOVERY : 0;
    return batch->status == STATUS_ABORTED ? 0 : NOTIFY_FAILURE;
}

void alerts_tell(Queue *queue, const Batch *batch) {
    Record request = record_of(batch->request);
    const char *own = record_get(request, "notify"), *common = queue->settings.notify;
    if ((!own && !*common) || streq(batch->job, MAIL_NAME))
        return;
    Notify notify[2];
    notify_parse(own, &notify[0], &(Fault){0});
    notify_parse(common, &notify[1], &(Fault){0});
    Usec now = g_get_real_time();
    g_auto(Alert) alert = alert_load(queue,
                                     (Subject){batch->owner, batch->job, record_get(request, "trigger"),
                                               record_flag(request, "installed")},
                                     now);
    unsigned event = event_of(batch, &alert);
    if (event) {
        g_autofree char *summary = request_summary(request);
        g_autofree char *subject = g_strdup_printf("%s %s (batch %" PRId64 ")", strchr(alert.name, ' ') + 1,
                                                   event == NOTIFY_FAILURE    ? "has failed"
                                                   : event == NOTIFY_RECOVERY ? "has recovered"
                                                                              : "awaits approval",
                                                   batch->id);
        g_autofree char *text =
            g_strdup_printf("Batch:   %" PRId64 "\nJob:     %s %s\nStatus:  %s\n%s%s%s", batch->id,
                            batch->job, summary, status_name(batch->status), batch->reason ? "Reason:  " : "",
                            batch->reason ?: "", batch->reason ? "\n" : "");
        letter_add(queue, &alert, batch->owner, notify, event, event == NOTIFY_FAILURE ? batch->id : 0,
                   subject, text);
    }
    if (status_is_success(batch->status)) {
        alert.failed = event ? 0 : alert.failed;
        alert.overdue = false;
        alert.good_at = now;
        queue->watches_changed |= alert.watched && event;
    } else if (event == NOTIFY_FAILURE)
        alert.failed = batch->id;
    alert_save(queue, &alert, now);
    notify_clear(&notify[0]);
    notify_clear(&notify[1]);
}

Usec alerts_watch(Queue *queue, Subject subject, const char *own, bool by_queue, Usec now) {
    Notify notify[2];
    notify_parse(own, &notify[0], &(Fault){0});
    notify_parse(by_queue ? queue->settings.notify : NULL, &notify[1], &(Fault){0});
    Usec span = notify[0].overdue ?: notify[1].overdue, due = 0;
    if (span) {
        g_auto(Alert) alert = alert_load(queue, subject, now);
        alert.good_at = alert.watched ? alert.good_at : now;
        alert.watched = true;
        if (!alert.overdue && now >= alert.good_at + span) {
            g_autofree char *title = g_strdup_printf("%s is overdue", strchr(alert.name, ' ') + 1),
                            *text =
                                g_strdup_printf("The %s has not succeeded for %s, since %s.\n", alert.name,
                                                span_phrase(span).text, time_phrase(alert.good_at).text);
            letter_add(queue, &alert, subject.owner, notify, NOTIFY_OVERDUE, 0, title, text);
            alert.overdue = true;
        }
        alert_save(queue, &alert, now);
        due = alert.overdue ? 0 : alert.good_at + span;
    }
    notify_clear(&notify[0]);
    notify_clear(&notify[1]);
    return due;
}

void alerts_sweep(Queue *queue, Usec now) {
    if (store_number(queue->store, "SELECT 1 FROM alerts WHERE watched BETWEEN 1 AND ? - 1", INT(now)))
        store_run(queue->store, "DELETE FROM alerts WHERE watched BETWEEN 1 AND ? - 1", INT(now));
}

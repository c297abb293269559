#include "daemon/letters.h"

#include "common/text.h"
#include "common/times.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/helpers.h"
#include "daemon/services.h"
#include "queue/alerts.h"

#include <sys/mman.h>
#include <syslog.h>

/* Then it is no news any more. */
#define KEEP_FOR (7 * DAY)

struct Letters {
    Daemon *daemon;
    Usec watch_at;
    /* Of the letter that is on its way. */
    int64_t id;
    int tail;
    sd_event_source *reader, *retry;
    ServiceRequest *request;
    int failures;
};

static void letter_begin(Letters *letters);

static void letter_drop(Letters *letters) {
    store_run(letters->daemon->queue->store, "DELETE FROM letters WHERE id = ?", INT(letters->id));
    letters->daemon->queue->letters_added = true;
    letters->id = letters->failures = 0;
    daemon_want_turn(letters->daemon);
}

static int on_retry(sd_event_source *source, uint64_t time, void *data) {
    letter_begin(data);
    return 0;
}

static void letter_postpone(Letters *letters, const char *reason) {
    if (reason)
        events_log(letters->daemon, LOG_WARNING, NULL, "A notification waits: %s", reason);
    letters->id = 0;
    timer_arm(letters->daemon, &letters->retry, reason ? retry_delay(SECOND, letters->failures++) : 50 * MSEC,
              on_retry, letters);
}

static void on_result(void *data, Record result) {
    Letters *letters = data;
    int status = status_from_name(record_get(result, "status"));
    letters->request = NULL;
    if (status == STATUS_FUNCTIONAL_ERROR)
        events_log(letters->daemon, LOG_WARNING, NULL, "A notification was refused: %s",
                   record_get(result, "reason") ?: "");
    if (status == STATUS_FUNCTIONAL_ERROR || (status >= 0 && status_is_success((Status)status)))
        letter_drop(letters);
    else
        letter_postpone(letters, record_get(result, "reason") ?: "the service gave no reason");
}

static void letter_send(Letters *letters, const char *tail) {
    Daemon *daemon = letters->daemon;
    const Descriptor *service, *method = NULL;
    Fault fault = {.text = "the service " MAIL_NAME " has no method Send"};
    int r = service_find(daemon, MAIL_NAME, &service, &fault);
    g_auto(Rows) rows = store_query(
        daemon->queue->store, "SELECT owner, written, fields FROM letters WHERE id = ?", INT(letters->id));
    if (r <= 0 || !(method = catalog_method(daemon->catalog, service, "Send")) || !rows_next(&rows)) {
        letter_postpone(letters, r ? fault.text : NULL);
        return;
    }
    Record fields = rows_record(&rows, 2);
    GString *message = service_message(daemon, method, (uid_t)rows_int(&rows, 0), TRANCHE_SENDER);
    g_autofree char *subject = g_strdup_printf("[%s/%s] %s", g_get_host_name(), daemon->name,
                                               record_get(fields, "subject")),
                    *text = g_strconcat(record_get(fields, "text"), *tail ? "\nThe end of its log:\n\n" : "",
                                        tail, NULL),
                    *valid = g_utf8_make_valid(text, -1), *shown = text_display(subject, 400),
                    *key = g_strdup_printf("letter %" PRId64 " %" PRId64, letters->id, rows_int(&rows, 1));
    RECORD_FOREACH(address, fields, "to")
        record_put_pair(message, "param", "to", address);
    record_put_pair(message, "param", "subject", shown);
    record_put_pair(message, "param", "text", valid);
    /* So that one which is handed over again after a crash is sent once. */
    record_put_pair(message, "param", "unique", key);
    letters->request = service_request(daemon->services, service, message, on_result, letters);
}

static int on_tail_read(sd_event_source *source, const siginfo_t *info, void *data) {
    Letters *letters = data;
    char tail[32 * KIB];
    tail[MAX(pread(letters->tail, tail, sizeof tail - 1, 0), 0)] = '\0';
    fd_close(&letters->tail);
    source_clear(&letters->reader);
    letter_send(letters, tail);
    return 0;
}

static void letter_begin(Letters *letters) {
    Daemon *daemon = letters->daemon;
    if (letters->id || daemon->stopping || daemon->leaving)
        return;
    g_auto(Rows) rows =
        store_query(daemon->queue->store, "SELECT id, batch, written FROM letters ORDER BY id LIMIT 1");
    if (!rows_next(&rows))
        return;
    letters->id = rows_int(&rows, 0);
    g_autoptr(Batch) batch = batch_load(daemon->queue, rows_int(&rows, 1));
    bool stale = g_get_real_time() - rows_int(&rows, 2) > KEEP_FOR;
    rows_clear(&rows);
    if (stale)
        letter_drop(letters);
    else if (!batch || (letters->tail = memfd_create("tail", MFD_CLOEXEC)) < 0 ||
             helpers_read_tail(daemon->helpers, batch, letters->tail, &letters->reader, on_tail_read,
                               letters) < 0) {
        fd_close(&letters->tail);
        letter_send(letters, "");
    }
}

void letters_settle(Letters *letters) {
    Queue *queue = letters->daemon->queue;
    if (queue->letters_added && !timer_is_armed(letters->retry)) {
        queue->letters_added = false;
        letter_begin(letters);
    }
}

/* Every queue sees an installed job, and only one can expect it to run there. */
static bool job_is_at_home(const Descriptor *job, const char *queue) {
    return streq(record_get(job->fields, "trigger-queue") ?: "default", queue);
}

static Usec triggers_watch(Letters *letters, Usec now) {
    Queue *queue = letters->daemon->queue;
    Usec next = 0;
    g_auto(Rows) rows =
        store_query(queue->store,
                    "SELECT owner, job, name, options FROM triggers WHERE enabled AND job != ''"
                    " AND (instr(options, CAST('notify=' AS BLOB)) OR (? AND type = 'schedule'))",
                    INT(*queue->settings.notify != '\0'));
    while (rows_next(&rows)) {
        const Descriptor *job = catalog_peek(letters->daemon->catalog, KIND_JOB, rows_text(&rows, 1));
        Subject subject = {(uid_t)rows_int(&rows, 0), rows_text(&rows, 1), rows_text(&rows, 2),
                           job && job->pinned.size};
        const char *own = record_get(rows_record(&rows, 3), "notify")
                              ?: job ? record_get_pair(job->fields, "option", "notify")
                                     : NULL;
        next = usec_earliest(next, alerts_watch(queue, subject, own, true, now));
    }
    return next;
}

Usec letters_watch(Letters *letters, Usec now) {
    Daemon *daemon = letters->daemon;
    Queue *queue = daemon->queue;
    if (!queue->watches_changed && (!letters->watch_at || letters->watch_at > now))
        return letters->watch_at;
    queue->watches_changed = false;
    /* It is asked again once the job files are known. */
    if (!catalog_is_settled(daemon->catalog))
        return letters->watch_at = 0;
    g_autoptr(GPtrArray) jobs = catalog_list(daemon->catalog, KIND_JOB);
    letters->watch_at = triggers_watch(letters, now);
    POINTERS_FOREACH(const Descriptor, job, jobs)
        if (job->pinned.size && job_is_at_home(job, daemon->name))
            letters->watch_at =
                usec_earliest(letters->watch_at,
                              alerts_watch(queue, (Subject){getuid(), job->name, .installed = true},
                                           record_get_pair(job->fields, "option", "notify"), false, now));
    alerts_sweep(queue, now);
    return letters->watch_at;
}

void letters_reload(Letters *letters) {
    letters->daemon->queue->watches_changed = letters->daemon->queue->letters_added = true;
    letters->failures = 0;
    source_clear(&letters->retry);
    daemon_want_turn(letters->daemon);
}

Letters *letters_new(Daemon *daemon) {
    Letters *letters = g_memdup2(&(Letters){daemon, .tail = -1}, sizeof *letters);
    letters_reload(letters);
    return letters;
}

void letters_free(Letters *letters) {
    if (letters->request)
        service_request_cancel(letters->request);
    source_clear(&letters->reader);
    source_clear(&letters->retry);
    fd_close(&letters->tail);
    g_free(letters);
}

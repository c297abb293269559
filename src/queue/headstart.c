#include "queue/headstart.h"

#include "queue/batch.h"

#include <systemd/sd-id128.h>

#define LASTS_FOR (50 * MSEC)

static const char *boot_id(void) {
    static char text[SD_ID128_STRING_MAX];
    sd_id128_t id;
    if (!*text && sd_id128_get_boot(&id) >= 0)
        sd_id128_to_string(id, text);
    return text;
}

void headstart_offer(Queue *queue, uid_t owner, Usec now) {
    Headstart *headstart = &queue->headstart;
    g_autoptr(GString) record = g_string_new(NULL);
    g_autoptr(GArray) ids = rows_collect(
        store_query(queue->store,
                    "SELECT id FROM batches INDEXED BY batches_ready WHERE gate = 1 AND owner = ?"
                    " ORDER BY priority DESC, id LIMIT ?",
                    INT(owner), INT(MIN(queue->settings.slots, HEADSTART_MAX))));
    if (ids->len == 0 || !*boot_id())
        return;
    record_put(record, "boot", boot_id());
    for (unsigned i = 0; i < HEADSTART_MAX; i++) {
        headstart->written[i] = i < ids->len ? g_array_index(ids, int64_t, i) : 0;
        if (i < ids->len)
            record_put_number(record, "batch", headstart->written[i]);
    }
    store_run(queue->store, "REPLACE INTO facts VALUES('headstart', ?)", BLOB(record_of(record)));
    headstart->expires = now + LASTS_FOR;
}

bool headstart_is_on(const Queue *queue) {
    return queue->headstart.synced[0] != 0;
}

bool headstart_covers(const Queue *queue, int64_t batch) {
    for (size_t i = 0; i < HEADSTART_MAX; i++)
        if (queue->headstart.synced[i] == batch)
            return true;
    return false;
}

Usec headstart_expire(Queue *queue, Usec now) {
    Headstart *headstart = &queue->headstart;
    /* A time far ahead means that the clock was set back. */
    if (headstart->expires > now && headstart->expires - now <= LASTS_FOR)
        return headstart->expires;
    if (headstart->expires)
        store_run(queue->store, "DELETE FROM facts WHERE name = 'headstart'");
    memset(headstart->written, 0, sizeof headstart->written);
    return headstart->expires = 0;
}

void headstart_committed(Queue *queue, bool succeeded) {
    Headstart *headstart = &queue->headstart;
    if (succeeded)
        memcpy(headstart->synced, headstart->written, sizeof headstart->synced);
    else
        *headstart = (Headstart){.expires = 1};
}

void headstart_recover(Queue *queue) {
    g_auto(Rows) rows = store_query(queue->store, "SELECT value FROM facts WHERE name = 'headstart'");
    if (!rows_next(&rows))
        return;
    g_autoptr(GString) record = record_copy(rows_record(&rows, 0));
    rows_clear(&rows);
    store_run(queue->store, "DELETE FROM facts WHERE name = 'headstart'");
    if (streq(record_get(record_of(record), "boot"), boot_id()))
        return;

    RECORD_FOREACH(id, record_of(record), "batch") {
        g_autoptr(Batch) batch = batch_load(queue, strtoll(id, NULL, 10));
        if (!batch || batch->gate != GATE_READY || batch_is_repeatable(batch))
            continue;
        batch->attempt++;
        batch->last.started = g_get_real_time();
        batch_end(queue, batch, STATUS_INTERRUPTED,
                  "cut off: the machine went down as it was about to start, so it may have begun");
    }
}

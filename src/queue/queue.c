#include "queue/queue.h"

#include "queue/headstart.h"

static void change_clear(void *data) {
    Change *change = data;
    g_free(change->job);
    g_free(change->reason);
}

static void queue_read_state(Queue *queue) {
    queue->paused = store_number(queue->store, "SELECT value FROM facts WHERE name = 'paused'");
    settings_apply(&queue->settings, queue->store);
}

int queue_reload(Queue *queue, const char *settings_path, Fault *fault) {
    if (settings_read_file(&queue->settings, settings_path, fault) < 0)
        return -EINVAL;
    queue_read_state(queue);
    settings_drop_stale_overrides(&queue->settings, queue->store);
    return 0;
}

int queue_open(const char *folder, const char *settings_path, Queue **opened, Fault *fault) {
    g_autoptr(Queue) queue = g_new0(Queue, 1);
    queue->changes = g_array_new(false, false, sizeof(Change));
    g_array_set_clear_func(queue->changes, change_clear);
    queue->triggers_changed = g_array_new(false, false, sizeof(int64_t));
    queue->ended = g_array_new(false, false, sizeof(int64_t));
    if (store_open(folder, &queue->store, fault) < 0 || queue_reload(queue, settings_path, fault) < 0)
        return -EINVAL;
    headstart_recover(queue);
    /* Nothing may start before this is stored, or a batch that may have begun would begin again. */
    if (queue->changes->len > 0 && queue_commit(queue, NULL, NULL, fault) < 0)
        return -EIO;
    *opened = g_steal_pointer(&queue);
    return 0;
}

void queue_close(Queue *queue) {
    if (!queue)
        return;
    store_close(queue->store);
    settings_clear(&queue->settings);
    g_array_unref(queue->changes);
    g_array_unref(queue->triggers_changed);
    g_array_unref(queue->ended);
    g_free(queue);
}

void queue_forget_changes(Queue *queue) {
    g_array_set_size(queue->changes, 0);
    queue->changes_omitted = false;
}

int queue_commit(Queue *queue, StoreWritten *on_written, void *data, Fault *fault) {
    int r = store_commit(queue->store, on_written, data, fault);
    headstart_committed(queue, r == 0);
    if (r < 0) {
        queue_forget_changes(queue);
        queue_read_state(queue);
    }
    return r;
}

void queue_set_paused(Queue *queue, bool paused) {
    store_run(queue->store, "REPLACE INTO facts VALUES('paused', ?)", INT(paused));
    queue->paused = paused;
}

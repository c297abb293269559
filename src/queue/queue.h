/* A queue is its store and its settings. It knows no bus and no process.
 *
 * Everything that changes it joins one open transaction, and notes what happened in `changes`. The caller
 * commits, and only then acts on those notes. What is held in memory is read again after a failed commit. */
#pragma once

#include "common/status.h"
#include "queue/settings.h"

/* As the `to` of a Change. */
#define STATUS_REMOVED STATUS_COUNT

typedef struct {
    int64_t batch, attempt, worker;
    uid_t owner;
    Status from, to;
    bool is_new;
    char *job, *reason; /* NULL for a new or removed batch */
} Change;

/* Past this many in one commit, new batches are only counted. */
#define CHANGES_LISTED_MAX 1024

#define HEADSTART_MAX 4

/* See headstart.h. */
typedef struct {
    int64_t written[HEADSTART_MAX], synced[HEADSTART_MAX];
    Usec expires;
} Headstart;

typedef struct {
    Store *store;
    Settings settings;
    bool paused;
    GArray *changes;
    bool changes_omitted;
    GArray *triggers_changed; /* ids; the caller empties it, after a failed commit too */
    bool notices_added, letters_added;
    bool watches_changed; /* for alerts_watch() */
    Headstart headstart;
    GArray *ended; /* ids whose dependants are yet to be told */
} Queue;

int queue_open(const char *folder, const char *settings_path, Queue **queue, Fault *fault);
void queue_close(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_close)

/* On failure `changes` is emptied. `on_written` is as for store_commit(). */
int queue_commit(Queue *queue, StoreWritten *on_written, void *data, Fault *fault);
void queue_forget_changes(Queue *queue);

int queue_reload(Queue *queue, const char *settings_path, Fault *fault);
void queue_set_paused(Queue *queue, bool paused);

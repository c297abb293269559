/* What the daemon tells the world: journal entries, merged bus signals and its status line. */
#pragma once

#include "daemon/daemon.h"

/* Message ids, as in units/tranche.catalog. */
#define EVENT_SUBMITTED "6d1b0e2f8c5a4f3b9a7e41c2d8f05b61"
#define EVENT_STARTED "b3c47a19e0d24c68a5f29d3e7b816c04"
#define EVENT_ENDED "0f92e5d7a4b14e1c8d63b7a0c95f2e38"
#define EVENT_REQUEUED "c81a6f3052e94b7dbe04a9d1f7362c5e"
#define EVENT_QUEUE_CHANGED "7a5d29c4f1e8430b96c3e0b8d24a7f19"
#define EVENT_PLUGIN_SKIPPED "e4078b6c3d9f4a52b1e7c5a2908d3f76"
#define EVENT_TRIGGER_FAILING "5be3d7a20c6f4a81b9d4e8f1037c62ad"
#define EVENT_STORE_FAILED "29f6c1a87b0e4d93a4d85e3f1c6b90a7"

Events *events_new(Daemon *daemon);
void events_free(Events *events);

/* `id` may be NULL. */
void events_log(Daemon *daemon, int priority, const char *id, const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Logged once the open transaction is committed. */
void events_note_submission(Daemon *daemon, uid_t owner, const char *job, int64_t first, int64_t count);
void events_commit_notes(Daemon *daemon, bool committed);

void events_batch_changed(Daemon *daemon, const Change *change);
void events_batches_omitted(Daemon *daemon);
/* `reason` is NULL when it works again. */
void events_trigger(Daemon *daemon, int64_t id, const char *name, const char *reason);
void events_trigger_changed(Daemon *daemon);
/* Its settings, its pause or its health. */
void events_queue_changed(Daemon *daemon);

/* Lets a stream of short batches overlap each sync with the next start.
 *
 * Work may begin only when the disk says that it may have. So in such a stream, each commit also names the
 * few batches that are next. One of those can then start as soon as its start is written, before that is
 * synced. A crash of the daemon loses no write, so the names matter only after the machine went down: then
 * they count as cut off, whether or not they had begun. The names are dropped when the stream ends. */
#pragma once

#include "queue/queue.h"

/* Names the next of this owner's ready batches, in the open transaction. */
void headstart_offer(Queue *queue, uid_t owner, Usec now);
/* Whether any batch is named on disk, and whether this one is. */
bool headstart_is_on(const Queue *queue);
bool headstart_covers(const Queue *queue, int64_t batch);
/* Drops the names once they are old, or at once if `now` is INT64_MAX. Gives when to call again, or 0. */
Usec headstart_expire(Queue *queue, Usec now);
void headstart_committed(Queue *queue, bool succeeded);
/* At start-up. */
void headstart_recover(Queue *queue);

/* The trigger type "schedule". Its cursor only moves forward, and moves with the batch, so no slot is
 * given twice whatever the clock or the alarms do. */
#pragma once

#include "common/calendar.h"
#include "queue/firing.h"

/* Deals with the slots up to `now`, or with the first many of them. Those before `awake_since` were missed.
 */
int schedule_advance(Queue *queue, Trigger *trigger, const Calendar *calendar, const Descriptor *job,
                     Usec now, Usec awake_since, Fault *fault);
/* One batch, for a slot or for any other time. */
int schedule_submit(Queue *queue, Trigger *trigger, const Descriptor *job, Usec slot, const char *by,
                    int64_t *batch, Fault *fault);
/* A batch for each past slot from `from` to `to` that has none in the store. */
int schedule_backfill(Queue *queue, Trigger *trigger, const Descriptor *job, Usec from, Usec to,
                      const char *by, GArray *ids, Fault *fault);

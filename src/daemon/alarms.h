/* A transient systemd timer for each schedule's next slot. All that one does is call Tick, so a timer that
 * is late, doubled or lost does no harm. Without systemd there are none. */
#pragma once

#include "daemon/daemon.h"

/* Clears away the timers of an earlier daemon that alarms_set() does not ask for again. */
Alarms *alarms_new(Daemon *daemon);
void alarms_free(Alarms *alarms);
/* A time of 0 removes the alarm. */
void alarms_set(Alarms *alarms, int64_t trigger, const char *name, Usec time);

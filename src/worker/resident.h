/* A worker that hosts the triggers of one plugin, or a service. The plugin's process takes over the link to
 * the daemon, so that its messages go there directly. This one watches it, and says in the spool why it
 * ended. */
#pragma once

#include "common/protocol.h"

/* Shared by the two processes. */
typedef struct {
    _Atomic int64_t trigger; /* whose call is under way, or 0 */
    _Atomic Usec since;      /* monotonic; 0 while no plugin code runs */
    char reason[768];        /* why it gave up, if it did */
} Activity;

/* Gives the last word. */
GString *resident_supervise(Link *link, Record order, int signal_fd);
/* In the plugin's process. */
G_NORETURN void triggers_serve(Link *link, Record order, Activity *activity);
G_NORETURN void service_serve(Link *link, Record order, Activity *activity);

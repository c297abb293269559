/* Supervises one piece of work: its process tree, its output and its time.
 *
 * The work ends when its main process does. What that leaves behind gets SIGTERM, and SIGKILL after the
 * grace period, and the result is reported when the last process is gone. The exception is a plugin with a
 * finish call: its result is reported at once, as "busy", and "idle" follows. */
#pragma once

#include "worker/verdict.h"

#include <poll.h>

typedef struct Attempt Attempt;

/* Gets "ready", "progress", "ask", "extend", "result" and "idle". It must not free the attempt. */
typedef void AttemptListener(Record message, void *data);

Attempt *attempt_start(Record order, AttemptListener *listener, void *data);
void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)
bool attempt_is_over(const Attempt *attempt);

/* Passes a "go", a "reply" or a "stored" on to the hosted process. */
void attempt_tell(Attempt *attempt, Record message);
/* `cause` is a constant, for STOP_CUT_OFF. */
void attempt_stop(Attempt *attempt, Stop stop, const char *cause);

/* Waits for the attempt (which may be NULL), a signal, `other` or a monotonic deadline (0 for none), and
 * does the attempt's work. Gives the number of a signal that asks this process to stop, or 0. */
int attempt_wait(Attempt *attempt, int signal_fd, struct pollfd *other, Usec deadline);

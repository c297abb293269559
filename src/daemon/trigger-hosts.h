/* The workers in which trigger plugins run: one for each owner and plugin file, so that a thousand folders
 * need one process and one inotify instance.
 *
 * A trigger sends its firings and its state without waiting. If one is refused, or its commit fails, the rest
 * of what that instance sends is ignored, and a new one starts from the state that is stored. */
#pragma once

#include "daemon/call.h"
#include "daemon/triggers.h"

TriggerHosts *trigger_hosts_new(Daemon *daemon);
void trigger_hosts_free(TriggerHosts *hosts);

/* After a commit. `all` is every trigger, if any may need starting; or else NULL. */
void trigger_hosts_settle(TriggerHosts *hosts, GPtrArray *all, bool committed);
/* Stops a trigger's instance, if it has one. */
void trigger_hosts_release(TriggerHosts *hosts, LiveTrigger *live);

/* Answers a call with what the plugin says about `subject`. */
int trigger_hosts_explain(Call *call, LiveTrigger *live, const char *subject);

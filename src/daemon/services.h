/* The workers in which services run. Each gets one request at a time, so a crash or a hang fails only that
 * one, and the next starts a new worker. */
#pragma once

#include "common/descriptor.h"
#include "common/services.h"
#include "daemon/daemon.h"

typedef struct ServiceRequest ServiceRequest;
/* With a "result". The request is freed after this. */
typedef void ServiceListener(void *data, Record result);

Services *services_new(Daemon *daemon);
void services_free(Services *services);
/* After a commit: lets go of those that are outdated, or all if the queue stops. */
void services_settle(Services *services);
void services_reload(Services *services);
bool services_is_running(const Services *services, const char *name);

/* As catalog_find(), for a service that is enabled and rightly set up. */
int service_find(Daemon *daemon, const char *name, const Descriptor **service, Fault *fault);
/* Takes the "call" message. The listener is never called before this returns. */
ServiceRequest *service_request(Services *services, const Descriptor *service, GString *message,
                                ServiceListener *listener, void *data);
/* One that is under way still runs to its end. */
void service_request_cancel(ServiceRequest *request);
/* As "call" messages start. */
GString *service_message(Daemon *daemon, const Descriptor *method, uid_t caller, TrancheRole role);

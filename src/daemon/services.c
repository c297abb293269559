#include "daemon/services.h"

#include "daemon/accounts.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "queue/steps.h"

#include <syslog.h>

/* Less than the 25 s after which bus clients give up. */
#define CALL_TIMEOUT "20s"

typedef struct {
    Daemon *daemon;
    char *name, *plugin;
    char *identity; /* all that its worker was started with */
    uid_t uid;
    Worker *worker;
    bool ready, busy; /* it has started; it has the first request */
    GQueue requests;
    sd_event_source *soon;
} Host;

struct ServiceRequest {
    Host *host;
    GString *message;
    ServiceListener *listener;
    void *data;
};

struct Services {
    Daemon *daemon;
    GQueue hosts;
};

static void host_advance(Host *host);

static void host_release(Host *host) {
    if (host->worker)
        worker_give_back(g_steal_pointer(&host->worker), false);
    host->ready = host->busy = false;
}

static void request_free(void *data) {
    ServiceRequest *request = data;
    record_free(request->message);
    g_free(request);
}

static void host_answer(Host *host, Record result) {
    ServiceRequest *request = g_queue_pop_head(&host->requests);
    host->busy = false;
    if (request && request->listener)
        request->listener(request->data, result);
    if (request)
        request_free(request);
}

static void host_fail(Host *host, const char *reason) {
    g_autoptr(GString) result = message_new(SAY_RESULT);
    g_autofree char *text = g_strdup_printf("service %s: %s", host->name, reason);
    events_log(host->daemon, LOG_WARNING, NULL, "A call has failed in the %s", text);
    record_put(result, "reason", text);
    host_answer(host, record_of(result));
}

static void host_greet(Host *host) {
    Daemon *daemon = host->daemon;
    Record settings = settings_service(&daemon->queue->settings, host->name);
    g_autoptr(GString) order = message_new(SAY_START);
    g_autofree char *folder =
        daemon->user_mode || !daemon->under_systemd
            ? g_build_filename(daemon->state_folder, "services", host->name, NULL)
            : g_build_filename("/var/lib", SERVICES_FOLDER, daemon->name, host->name, NULL);
    record_put(order, "call", CALL_SERVICE);
    record_put(order, "queue", daemon->name);
    record_put(order, "user-bus", daemon->user_mode ? "true" : NULL);
    record_put(order, "plugin", host->plugin);
    record_put(order, "service", host->name);
    record_put(order, "folder", folder);
    record_put_number(order, "patience",
                      value_integer(TRANCHE_DURATION, record_get(settings, "CallTimeout") ?: CALL_TIMEOUT));
    RECORD_FOREACH(pair, settings, "param")
        record_put(order, "param", pair);
    if (daemon->under_systemd) {
        record_put_pair(order, "journal", "TRANCHE_QUEUE", daemon->name);
        record_put_pair(order, "journal", "TRANCHE_SERVICE", host->name);
        record_put_pair(order, "journal", "SYSLOG_IDENTIFIER", host->name);
    }
    worker_send(host->worker, record_of(order));
}

static void state_answer(Host *host, Record ask) {
    GString *reply = message_new(SAY_REPLY);
    steps_answer(host->daemon->queue, &(Batch){.job = host->name, .user = host->uid}, ask, reply);
    worker_order(host->worker, reply);
    if (store_is_dirty(host->daemon->queue->store))
        daemon_want_turn(host->daemon);
    else
        worker_send_orders(host->worker);
}

static void on_message(void *data, Record message) {
    Host *host = data;
    if (message_is(message, SAY_HELLO))
        host_greet(host);
    else if (message_is(message, SAY_ASK))
        state_answer(host, message);
    else if (message_is(message, SAY_RESULT) && host->busy)
        host_answer(host, message);
    host->ready |= message_is(message, SAY_READY);
    host_advance(host);
}

static void on_ended(void *data, Record last_word, const char *cause) {
    Host *host = data;
    bool blamed = host->busy || !host->ready;
    host->worker = NULL;
    host_release(host);
    if (blamed && host->requests.length > 0)
        host_fail(host, record_get(last_word, "reason") ?: cause);
    host_advance(host);
}

/* Gives what a worker would be started with now. */
static char *host_identify(Host *host, uid_t *uid, Fault *fault) {
    Daemon *daemon = host->daemon;
    Record settings = settings_service(&daemon->queue->settings, host->name);
    const Account *account;
    if (!settings.size || daemon->stopping || daemon->leaving) {
        fault_write(fault, FAULT_FAILED, settings.size ? "the queue is stopping" : "it is no longer enabled");
        return NULL;
    }
    if (service_user(daemon->accounts, settings, uid, fault) < 0 ||
        account_check(daemon->accounts, account = account_get(daemon->accounts, *uid), fault) < 0)
        return NULL;
    if (*uid != getuid() && (daemon->user_mode || !daemon->under_systemd)) {
        fault_write(fault, FAULT_FAILED, "it is to run as %s, and this queue cannot change the user",
                    account->name);
        return NULL;
    }
    g_autofree char *stamp = catalog_file_stamp(host->plugin);
    GString *identity = g_string_new(NULL);
    for (const char *field = NULL; (field = record_next_field(settings, field));)
        g_string_append_c(g_string_append(identity, field), '\n');
    g_string_append_printf(identity, "%u %s %s %s", *uid, account->groups, stamp, host->plugin);
    return g_string_free(identity, false);
}

static int host_prepare(Host *host, Fault *fault) {
    static const WorkerClient client = {on_message, on_ended};
    uid_t uid;
    g_autofree char *identity = host_identify(host, &uid, fault);
    if (!streq(identity, host->identity))
        host_release(host);
    if (!identity || host->worker)
        return identity ? 0 : -EINVAL;
    g_free(host->identity);
    host->identity = g_steal_pointer(&identity);
    host->uid = uid;
    return workers_borrow(host->daemon->workers, &(WorkerPlan){uid, .service = host->name}, &client, host,
                          &host->worker, fault);
}

static void host_advance(Host *host) {
    Fault fault;
    while (!host->busy && host->requests.length > 0 && (!host->worker || host->ready) &&
           host_prepare(host, &fault) < 0)
        host_fail(host, fault.text);
    ServiceRequest *request = g_queue_peek_head(&host->requests);
    /* One that has died unnoticed is about to be replaced. */
    if (!request || host->busy || !host->ready || host->worker->lost)
        return;
    host->busy = true;
    worker_send(host->worker, record_of(request->message));
    g_clear_pointer(&request->message, record_free);
}

static int on_soon(sd_event_source *source, void *data) {
    host_advance(data);
    return 0;
}

static Host *host_find(const Services *services, const char *name) {
    LIST_FOREACH(Host, host, &services->hosts)
        if (streq(host->name, name))
            return host;
    return NULL;
}

ServiceRequest *service_request(Services *services, const Descriptor *service, GString *message,
                                ServiceListener *listener, void *data) {
    Host *host = host_find(services, service->name);
    if (!host) {
        host = g_memdup2(&(Host){services->daemon, g_strdup(service->name)}, sizeof *host);
        g_queue_push_tail(&services->hosts, host);
        if (sd_event_add_defer(host->daemon->event, &host->soon, on_soon, host) < 0)
            g_error("cannot add an event");
    }
    g_free(host->plugin);
    host->plugin = g_strdup(service->plugin);
    ServiceRequest *request = g_memdup2(&(ServiceRequest){host, message, listener, data}, sizeof *request);
    g_queue_push_tail(&host->requests, request);
    sd_event_source_set_enabled(host->soon, SD_EVENT_ONESHOT);
    return request;
}

void service_request_cancel(ServiceRequest *request) {
    request->listener = NULL;
    if (request->message) {
        g_queue_remove(&request->host->requests, request);
        request_free(request);
    }
}

GString *service_message(Daemon *daemon, const Descriptor *method, uid_t caller, TrancheRole role) {
    GString *message = message_new(SAY_CALL);
    record_put(message, "method", method->name);
    record_put(message, "caller", account_get(daemon->accounts, caller)->name);
    record_put_number(message, "role", role);
    return message;
}

int service_find(Daemon *daemon, const char *name, const Descriptor **service, Fault *fault) {
    Record settings = settings_service(&daemon->queue->settings, name);
    if (!settings.size)
        return fault_set(fault, FAULT_NO_SUCH_SERVICE,
                         "the service \"%.80s\" is not enabled: %s needs a section [Service %.80s]", name,
                         daemon->settings_path, name);
    int r = catalog_find(daemon->catalog, KIND_SERVICE, name, service, fault);
    fault->kind = FAULT_NO_SUCH_SERVICE;
    if (r <= 0)
        return r;
    g_autoptr(Arguments) given = arguments_new();
    g_autoptr(GString) checked = g_string_new(NULL);
    arguments_add_pairs(given, settings, "param");
    if (params_check(&(ParamRules){(*service)->params, .noun = "setting"}, given, checked, fault) == 0)
        return 1;
    fault->kind = FAULT_FAILED;
    return fault_at(fault, "%s: [Service %s]", daemon->settings_path, name);
}

bool services_is_running(const Services *services, const char *name) {
    const Host *host = host_find(services, name);
    return host && host->ready;
}

void services_reload(Services *services) {
    LIST_FOREACH(Host, host, &services->hosts) {
        g_autofree char *identity =
            host->worker && !host->busy ? host_identify(host, &(uid_t){0}, &(Fault){0}) : NULL;
        if (!host->busy && !streq(identity, host->identity))
            host_release(host);
        sd_event_source_set_enabled(host->soon, SD_EVENT_ONESHOT);
    }
}

void services_settle(Services *services) {
    if (services->daemon->stopping)
        services_reload(services);
}

Services *services_new(Daemon *daemon) {
    return g_memdup2(&(Services){daemon}, sizeof(Services));
}

void services_free(Services *services) {
    for (Host *host; (host = g_queue_pop_head(&services->hosts)); g_free(host)) {
        host_release(host);
        g_queue_clear_full(&host->requests, request_free);
        source_clear(&host->soon);
        g_free(host->identity);
        g_free(host->plugin);
        g_free(host->name);
    }
    g_free(services);
}

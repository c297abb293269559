#include "common/paths.h"
#include "config.h"
#include "daemon/accounts.h"
#include "daemon/alarms.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/helpers.h"
#include "daemon/launcher.h"
#include "daemon/letters.h"
#include "daemon/logs.h"
#include "daemon/objects.h"
#include "daemon/runs.h"
#include "daemon/services.h"
#include "daemon/trigger-hosts.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

/* A turn is overdue after this many events, however many more are pending. */
#define EVENTS_PER_TURN_MAX 256
/* EX_CONFIG: the unit does not restart on it. */
#define EXIT_REFUSED 78

static void choose_places(Daemon *daemon) {
    const char *name = daemon->name;
    g_autofree char *file = g_strconcat(name, ".conf", NULL), *unit = NULL,
                    *own_unit = g_strdup_printf("tranche@%s.service", name);
    bool user = daemon->user_mode;
    daemon->settings_path =
        g_build_filename(user ? g_get_user_config_dir() : "/etc", "tranche/queues", file, NULL);
    daemon->state_folder =
        g_build_filename(user ? g_get_user_state_dir() : "/var/lib", "tranche", name, NULL);
    daemon->runtime_folder =
        g_build_filename(user ? g_get_user_runtime_dir() : "/run", "tranche", name, NULL);
    daemon->under_systemd =
        (user ? sd_pid_get_user_unit(0, &unit) : sd_pid_get_unit(0, &unit)) >= 0 && streq(unit, own_unit);
    daemon->launcher = daemon->under_systemd ? &systemd_launcher : &direct_launcher;
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data) {
    Daemon *daemon = data;
    if (daemon->stopping)
        return 0;
    daemon->stopping = !daemon->under_systemd || systemd_is_stopping_us(daemon);
    daemon->leaving = !daemon->stopping;
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64,
               daemon->queue->settings.grace_period + 2 * MINUTE);
    events_log(daemon, LOG_INFO, NULL,
               daemon->stopping ? "Stopping: running batches are cut off."
                                : "Restarting: running batches go on.");
    triggers_recheck(daemon->triggers);
    return 0;
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data) {
    daemon_reload(data, &(Fault){0});
    return 0;
}

static int prepare_process(Daemon *daemon) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && daemon->under_systemd)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t handled;
    sigemptyset(&handled);
    for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
        sigaddset(&handled, *number);
    sigprocmask(SIG_BLOCK, &handled, NULL);

    int r = sd_event_default(&daemon->event);
    if (r < 0 || (r = sd_event_add_signal(daemon->event, NULL, SIGTERM, on_stop_signal, daemon)) < 0 ||
        (r = sd_event_add_signal(daemon->event, NULL, SIGINT, on_stop_signal, daemon)) < 0 ||
        (r = sd_event_add_signal(daemon->event, NULL, SIGHUP, on_reload_signal, daemon)) < 0)
        return r;
    return sd_event_set_watchdog(daemon->event, true);
}

static int join_bus(Daemon *daemon, const char *bus_name, Fault *fault) {
    int r = daemon->user_mode ? sd_bus_open_user(&daemon->bus) : sd_bus_open_system(&daemon->bus);
    if (r < 0 || (r = sd_bus_attach_event(daemon->bus, daemon->event, SD_EVENT_PRIORITY_NORMAL)) < 0 ||
        (r = queue_object_add(daemon)) < 0 || (r = batch_objects_add(daemon)) < 0 ||
        (r = job_objects_add(daemon)) < 0 || (r = trigger_objects_add(daemon)) < 0 ||
        (r = service_objects_add(daemon)) < 0)
        return fault_failed(fault, "cannot connect to the %s bus: %s", daemon->user_mode ? "user" : "system",
                            g_strerror(-r));
    /* The bus policy cannot name every queue, so it names this, which they all queue up for. */
    if ((r = sd_bus_request_name(daemon->bus, BUS_NAME, SD_BUS_NAME_QUEUE)) < 0 ||
        (r = sd_bus_request_name(daemon->bus, bus_name, 0)) < 0)
        return fault_failed(fault, "cannot take the bus name %s: %s", bus_name,
                            r == -EEXIST ? "the queue is already running" : g_strerror(-r));
    return 0;
}

static int daemon_open(Daemon *daemon, const char *bus_name, Fault *fault) {
    int r = prepare_process(daemon);
    if (r < 0)
        return fault_failed(fault, "cannot set up the event loop: %s", g_strerror(-r));
    umask(022);
    if (g_mkdir_with_parents(daemon->runtime_folder, daemon->user_mode ? 0700 : 0755) < 0)
        return fault_failed(fault, "cannot create %s: %m", daemon->runtime_folder);
    umask(077);
    if (g_mkdir_with_parents(daemon->state_folder, 0700) < 0)
        return fault_failed(fault, "cannot create %s: %m", daemon->state_folder);
    if (queue_open(daemon->state_folder, daemon->settings_path, &daemon->queue, fault) < 0 ||
        logs_prepare(daemon, fault) < 0 || workers_open(daemon, &daemon->workers, fault) < 0)
        return -EINVAL;

    daemon->events = events_new(daemon);
    daemon->accounts = accounts_new(daemon);
    daemon->calls = calls_new(daemon);
    daemon->helpers = helpers_new(daemon);
    daemon->catalog = catalog_new(daemon);
    daemon->runs = runs_new(daemon);
    daemon->services = services_new(daemon);
    daemon->letters = letters_new(daemon);
    /* If the running batches could not be read, their spools must not be taken for stale. */
    if (store_has_failed(daemon->queue->store))
        return queue_commit(daemon->queue, NULL, NULL, fault);
    workers_drop_stale_spools(daemon->workers);
    if (join_bus(daemon, bus_name, fault) < 0)
        return -EINVAL;
    daemon->alarms = alarms_new(daemon);
    daemon->trigger_hosts = trigger_hosts_new(daemon);
    daemon->triggers = triggers_new(daemon);
    return store_has_failed(daemon->queue->store) ? queue_commit(daemon->queue, NULL, NULL, fault) : 0;
}

static void daemon_close(Daemon *daemon) {
    g_clear_pointer(&daemon->calls, calls_free);
    g_clear_pointer(&daemon->letters, letters_free);
    g_clear_pointer(&daemon->services, services_free);
    g_clear_pointer(&daemon->trigger_hosts, trigger_hosts_free);
    g_clear_pointer(&daemon->triggers, triggers_free);
    g_clear_pointer(&daemon->alarms, alarms_free);
    g_clear_pointer(&daemon->runs, runs_free);
    g_clear_pointer(&daemon->catalog, catalog_free);
    g_clear_pointer(&daemon->helpers, helpers_free);
    g_clear_pointer(&daemon->workers, workers_free);
    g_clear_pointer(&daemon->accounts, accounts_free);
    g_clear_pointer(&daemon->events, events_free);
    source_clear(&daemon->clock);
    source_clear(&daemon->retry);
    queue_close(daemon->queue);
    sd_bus_flush_close_unref(daemon->bus);
    sd_event_unref(daemon->event);
    g_free(daemon->store_fault);
    g_free(daemon->settings_path);
    g_free(daemon->state_folder);
    g_free(daemon->runtime_folder);
}

static bool is_done(Daemon *daemon) {
    /* With a failing store, the workers keep their results for the next daemon. */
    return daemon->leaving || (daemon->stopping && !daemon->turn_due &&
                               (workers_all_gone(daemon->workers) || daemon->store_fault));
}

static int daemon_serve(Daemon *daemon, const char *bus_name) {
    daemon->retention_at = 1;
    daemon_want_turn(daemon);
    events_queue_changed(daemon);
    catalog_refresh(daemon->catalog);
    sd_notify(false, "READY=1");

    for (unsigned events = 0; !is_done(daemon);) {
        int r = sd_event_run(daemon->event, daemon->turn_due ? 0 : UINT64_MAX);
        if (r < 0 || sd_bus_is_open(daemon->bus) <= 0) {
            events_log(daemon, LOG_ERR, NULL, "Leaving, and running batches go on: %s",
                       r < 0 ? g_strerror(-r) : "the bus is gone");
            return EXIT_FAILURE;
        }
        if (daemon->turn_due && (r == 0 || ++events >= EVENTS_PER_TURN_MAX)) {
            events = 0;
            daemon_turn(daemon);
        }
    }

    /* Every call that reached this daemon is answered, so its client knows what was stored. */
    sd_bus_release_name(daemon->bus, bus_name);
    daemon->leaving = true;
    while (sd_bus_process(daemon->bus, NULL) > 0)
        ;
    daemon_turn(daemon);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    bool user_mode = argc > 1 && streq(argv[1], "--user");
    const char *name = argc == 2 + user_mode ? argv[1 + user_mode] : "-";
    if (streq(name, "--version")) {
        puts("tranched " TRANCHE_VERSION);
        return EXIT_SUCCESS;
    }
    if (*name == '-') {
        bool asked = streq(name, "--help") || streq(name, "-h");
        fputs("Usage: tranched [--user] QUEUE\n\nServes one queue. See tranched(8).\n",
              asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : 2;
    }
    if (!queue_name_is_valid(name)) {
        fprintf(stderr, "\"%s\" is not a queue name: use a to z, then up to 31 of those, digits, _ and -.\n",
                name);
        return EXIT_REFUSED;
    }

    Daemon daemon = {name, user_mode};
    g_autofree char *bus_name = g_strconcat(BUS_NAME ".", name, NULL);
    Fault fault;
    choose_places(&daemon);
    int status;
    if (daemon_open(&daemon, bus_name, &fault) < 0) {
        events_log(&daemon, LOG_ERR, NULL, "Cannot start: %s", fault.text);
        sd_notifyf(false, "STATUS=%s", g_strdelimit(fault.text, "\n", ' '));
        status = fault.kind == FAULT_INVALID ? EXIT_REFUSED : EXIT_FAILURE;
    } else
        status = daemon_serve(&daemon, bus_name);
    daemon_close(&daemon);
    return status;
}

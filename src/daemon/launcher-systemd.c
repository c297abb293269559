#include "common/options.h"
#include "daemon/launcher.h"

static char *unit_name(const Worker *worker) {
    return g_strdup_printf("tranche-%s-worker-%s.service", worker->daemon->name, worker->name);
}

static void append_limits(sd_bus_message *message, const Daemon *daemon, Record request) {
    bool namespaced = false;
    for (const TrancheParam *limit = unit_limits; limit->name; limit++) {
        uint64_t value = strtoull(record_get_pair(request, "limit", limit->name) ?: "0", NULL, 10);
        if (value == 0)
            continue;
        namespaced |= limit->type == TRANCHE_BOOLEAN;
        if (limit->type == TRANCHE_BOOLEAN)
            bus_append(message, "(sv)", limit->name, "b", true);
        else if (streq(limit->name, "Nice"))
            bus_append(message, "(sv)", limit->name, "i", (int32_t)value);
        else if (streq(limit->name, "CPUQuota"))
            bus_append(message, "(sv)", "CPUQuotaPerSecUSec", "t", value * SECOND / 100);
        else
            bus_append(message, "(sv)", limit->name, "t", value);
    }
    /* Without it, a user's manager ignores them in silence. */
    if (namespaced && daemon->user_mode)
        bus_append(message, "(sv)", "PrivateUsers", "b", true);
}

static void append_properties(sd_bus_message *message, const Worker *worker, const WorkerPlan *plan) {
    const Daemon *daemon = worker->daemon;
    g_autoptr(GString) slice = g_string_new(daemon->name);
    /* In a slice's name, "-" means nesting. */
    g_string_replace(slice, "-", "\\x2d", 0);
    g_string_append(g_string_prepend(slice, "tranche-"), ".slice");
    g_autofree char *description =
        g_strdup_printf("Tranche worker of the queue %s for uid %u", daemon->name, plan->uid);
    g_autofree char *own_unit = g_strdup_printf("tranche@%s.service", daemon->name),
                    *user = g_strdup_printf("%u", plan->uid);

    bus_append(message, "(sv)(sv)", "Description", "s", description, "Slice", "s", slice->str);
    bus_append(message, "(sv)(sv)(sv)", "CollectMode", "s", "inactive-or-failed", "KillMode", "s", "mixed",
               "OOMPolicy", "s", "continue");
    bus_append(message, "(sv)", "TimeoutStopUSec", "t", daemon->queue->settings.grace_period + 15 * SECOND);
    /* Stops go in reverse. So in a shutdown the daemon is first, and ends the work while it can record that.
     */
    bus_append(message, "(sv)", "Before", "as", 1, own_unit);
    if (!daemon->user_mode) {
        bus_append(message, "(sv)(sv)", "User", "s", user, "After", "as", 2, "network.target",
                   "remote-fs.target");
        /* 0 would mean the default. */
        bus_append(message, "(sv)(sv)", "LogRateLimitIntervalUSec", "t", SECOND, "LogRateLimitBurst", "u",
                   100000000);
    }
    if (plan->confined && !daemon->user_mode)
        bus_append(message, "(sv)(sv)(sv)", "NoNewPrivileges", "b", true, "ProtectSystem", "s", "strict",
                   "ProtectHome", "s", "yes");
    g_autofree char *folder = g_build_filename(SERVICES_FOLDER, daemon->name, plan->service, NULL);
    if (plan->service && !daemon->user_mode)
        bus_append(message, "(sv)(sv)", "StateDirectory", "as", 1, folder, "StateDirectoryMode", "u", 0700);
    append_limits(message, daemon, plan->request);
}

static int on_started(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Worker *worker = data;
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    g_clear_pointer(&worker->slot, sd_bus_slot_unref);
    if (error && !link_is_open(&worker->link))
        worker_ended(worker, error->message ?: error->name);
    return 0;
}

static int launch(Worker *worker, const WorkerPlan *plan, char **argv, int spool_fd, Fault *fault) {
    g_autoptr(sd_bus_message) message = NULL;
    g_autofree char *unit = unit_name(worker);
    int r =
        sd_bus_message_new_method_call(worker->daemon->bus, &message, SYSTEMD_MANAGER, "StartTransientUnit");
    if (r >= 0) {
        bus_append(message, "ss", unit, "fail");
        bus_open(message, 'a', "(sv)");
        append_properties(message, worker, plan);
        bus_append(message, "(sv)", "ExecStartEx", "a(sasas)", 1, argv[0], 4, argv[0], argv[1], argv[2],
                   argv[3], 1, "no-env-expand");
        r = sd_bus_message_append(message, "(sv)", "StandardInputFileDescriptor", "h", spool_fd);
    }
    if (r >= 0) {
        bus_close(message);
        bus_append(message, "a(sa(sv))", 0);
        r = sd_bus_call_async(NULL, &worker->slot, message, on_started, worker, 0);
    }
    return r < 0 ? fault_failed(fault, "cannot ask systemd for a unit: %s", g_strerror(-r)) : 0;
}

static int on_probed(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Worker *worker = data;
    g_clear_pointer(&worker->slot, sd_bus_slot_unref);
    /* A unit is collected only when its cgroup is empty. */
    if (sd_bus_message_is_method_error(reply, SYSTEMD_NAME ".NoSuchUnit") && !link_is_open(&worker->link)) {
        g_autofree char *unit = unit_name(worker), *cause = g_strdup_printf("see journalctl -u %s", unit);
        worker_ended(worker, cause);
    }
    return 0;
}

static void probe(Worker *worker) {
    g_autofree char *unit = unit_name(worker);
    if (!worker->slot)
        sd_bus_call_method_async(worker->daemon->bus, &worker->slot, SYSTEMD_MANAGER, "GetUnit", on_probed,
                                 worker, "s", unit);
}

static void kill_unit(Worker *worker) {
    g_autofree char *unit = unit_name(worker);
    /* Not StopUnit: while the daemon's own unit stops, that job would wait for it. */
    sd_bus_call_method_async(worker->daemon->bus, NULL, SYSTEMD_MANAGER, "KillUnit", NULL, NULL, "ssi", unit,
                             "all", SIGKILL);
}

const Launcher systemd_launcher = {"systemd", launch, probe, kill_unit};

bool systemd_is_stopping_us(Daemon *daemon) {
    g_autoptr(sd_bus_message) reply = NULL;
    g_autofree char *type = NULL;
    const char *job;
    uint32_t id;
    /* With no answer, leaving the work alone is the choice that can be undone. */
    return sd_bus_get_property(daemon->bus, SYSTEMD_NAME, SYSTEMD_PATH "/unit/self", SYSTEMD_NAME ".Unit",
                               "Job", NULL, &reply, "(uo)") >= 0 &&
           sd_bus_message_read(reply, "(uo)", &id, &job) > 0 && id != 0 &&
           sd_bus_get_property_string(daemon->bus, SYSTEMD_NAME, job, SYSTEMD_NAME ".Job", "JobType", NULL,
                                      &type) >= 0 &&
           streq(type, "stop");
}

#include "daemon/alarms.h"

#include "daemon/events.h"

#include <syslog.h>
#include <time.h>

/* systemd keeps a bus match for each job that a client has asked for, and is thrown off the bus at 512. So
 * orders go in rounds, and a round ends when its last job has. */
#define ROUND_SIZE 16
#define JOB_POLL (20 * MSEC)

typedef struct {
    char *unit; /* without ".timer" */
    Usec time;  /* 0 to stop it */
} Order;

struct Alarms {
    Daemon *daemon;
    GHashTable *by_trigger; /* id to the unit that is wanted */
    GHashTable *wanted;     /* those units */
    GHashTable *found;      /* the units that were there at the start; NULL until that is known */
    GQueue orders;
    int sent, unanswered; /* in this round */
    uint32_t last_job;
    sd_event_source *poll;
};

static void order_free(void *data) {
    g_free(((Order *)data)->unit);
    g_free(data);
}

static void order_add(Alarms *alarms, const char *unit, Usec time) {
    g_queue_push_tail(&alarms->orders, g_memdup2(&(Order){g_strdup(unit), time}, sizeof(Order)));
}

static void alarms_pump(Alarms *alarms);

static int on_poll_time(sd_event_source *source, uint64_t time, void *data);

static int on_job_asked(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Alarms *alarms = data;
    if (!sd_bus_message_is_method_error(reply, NULL)) {
        timer_arm(alarms->daemon, &alarms->poll, JOB_POLL, on_poll_time, alarms);
        return 0;
    }
    alarms->sent = 0;
    alarms_pump(alarms);
    return 0;
}

static int on_poll_time(sd_event_source *source, uint64_t time, void *data) {
    Alarms *alarms = data;
    sd_bus_call_method_async(alarms->daemon->bus, NULL, SYSTEMD_MANAGER, "GetJob", on_job_asked, alarms, "u",
                             alarms->last_job);
    return 0;
}

static int on_changed(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Alarms *alarms = data;
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    /* A timer that has elapsed is gone by itself. */
    if (error && !sd_bus_error_has_names(error, SYSTEMD_NAME ".NoSuchUnit", SYSTEMD_NAME ".UnitExists"))
        events_log(alarms->daemon, LOG_WARNING, NULL,
                   "Cannot set a timer, so the daemon's clock stands in: %s", error->message ?: error->name);
    const char *job;
    if (!error && sd_bus_message_read_basic(reply, 'o', &job) > 0)
        alarms->last_job = (uint32_t)object_path_id(SYSTEMD_PATH "/job", job);
    if (--alarms->unanswered == 0 && alarms->sent == ROUND_SIZE)
        timer_arm(alarms->daemon, &alarms->poll, MSEC, on_poll_time, alarms);
    return 0;
}

static void append_units(sd_bus_message *message, const Daemon *daemon, const Order *order) {
    g_autofree char *timer = g_strconcat(order->unit, ".timer", NULL),
                    *service = g_strconcat(order->unit, ".service", NULL);
    g_autofree char *own_unit = g_strdup_printf("tranche@%s.service", daemon->name),
                    *bus_name = g_strconcat(BUS_NAME ".", daemon->name, NULL);
    const char *description = "Alarm for a Tranche schedule";
    char when[48] = "";
    strftime(when, sizeof when, "%F %T UTC", gmtime_r(&(time_t){order->time / SECOND}, &(struct tm){0}));

    bus_append(message, "ssa(sv)", timer, "fail", 6, "Description", "s", description, "TimersCalendar",
               "a(ss)", 1, "OnCalendar", when, "AccuracyUSec", "t", MSEC, "RemainAfterElapse", "b", false,
               "PartOf", "as", 1, own_unit, "CollectMode", "s", "inactive-or-failed");
    bus_append(message, "a(sa(sv))", 1, service, 5, "Description", "s", description, "Type", "s", "oneshot",
               "CollectMode", "s", "inactive-or-failed", "LogLevelMax", "i", LOG_NOTICE, "ExecStart",
               "a(sasb)", 1, "busctl", 9, "busctl", daemon->user_mode ? "--user" : "--system",
               "--auto-start=no", "--expect-reply=no", "call", bus_name, QUEUE_PATH, QUEUE_INTERFACE, "Tick",
               true);
}

static void alarms_pump(Alarms *alarms) {
    Daemon *daemon = alarms->daemon;
    for (Order *order; alarms->found && !daemon->stopping && alarms->sent < ROUND_SIZE &&
                       (order = g_queue_pop_head(&alarms->orders));
         order_free(order)) {
        g_autoptr(sd_bus_message) message = NULL;
        g_autofree char *timer = g_strconcat(order->unit, ".timer", NULL);
        bool wanted = g_hash_table_contains(alarms->wanted, order->unit),
             there = g_hash_table_remove(alarms->found, order->unit);
        if ((order->time && (!wanted || there || order->time <= g_get_real_time())) ||
            sd_bus_message_new_method_call(daemon->bus, &message, SYSTEMD_MANAGER,
                                           order->time ? "StartTransientUnit" : "StopUnit") < 0)
            continue;
        if (order->time)
            append_units(message, daemon, order);
        else
            bus_append(message, "ss", timer, "replace");
        if (sd_bus_call_async(NULL, NULL, message, on_changed, alarms, 0) >= 0) {
            alarms->sent++;
            alarms->unanswered++;
        }
    }
}

void alarms_set(Alarms *alarms, int64_t trigger, const char *name, Usec time) {
    /* A transient unit cannot be changed, so each slot has its own. No queue has a colon in its name. */
    g_autofree char *unit = time ? g_strdup_printf("tranche-%s:%s-%" PRId64 "-%" PRId64, alarms->daemon->name,
                                                   name, trigger, time / SECOND)
                                 : NULL;
    const char *old = g_hash_table_lookup(alarms->by_trigger, &trigger);
    if (!alarms->daemon->under_systemd || streq(unit, old))
        return;
    if (old) {
        order_add(alarms, old, 0);
        g_hash_table_remove(alarms->wanted, old);
        g_hash_table_remove(alarms->by_trigger, &trigger);
    }
    if (unit) {
        order_add(alarms, unit, time);
        g_hash_table_add(alarms->wanted, unit);
        g_hash_table_insert(alarms->by_trigger, g_memdup2(&trigger, sizeof trigger), g_steal_pointer(&unit));
    }
    alarms_pump(alarms);
}

static int on_listed(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Alarms *alarms = data;
    const char *timer;
    alarms->found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (sd_bus_message_read(reply, "(ssssssouso)", &timer, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                               NULL) > 0) {
        char *unit = g_strndup(timer, strlen(timer) - strlen(".timer"));
        if (!g_hash_table_contains(alarms->wanted, unit))
            order_add(alarms, unit, 0);
        g_hash_table_add(alarms->found, unit);
    }
    alarms_pump(alarms);
    return 0;
}

Alarms *alarms_new(Daemon *daemon) {
    Alarms *alarms = g_new(Alarms, 1);
    *alarms = (Alarms){daemon, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
                       .wanted = g_hash_table_new(g_str_hash, g_str_equal)};
    g_autofree char *pattern = g_strdup_printf("tranche-%s:*.timer", daemon->name);
    if (daemon->under_systemd)
        sd_bus_call_method_async(daemon->bus, NULL, SYSTEMD_MANAGER, "ListUnitsByPatterns", on_listed, alarms,
                                 "asas", 1, "active", 1, pattern);
    return alarms;
}

void alarms_free(Alarms *alarms) {
    source_clear(&alarms->poll);
    g_queue_clear_full(&alarms->orders, order_free);
    g_clear_pointer(&alarms->found, g_hash_table_unref);
    g_hash_table_unref(alarms->wanted);
    g_hash_table_unref(alarms->by_trigger);
    g_free(alarms);
}

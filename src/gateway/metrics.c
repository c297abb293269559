/* The figures of all running queues, in the text format of Prometheus. Names of queues and jobs need no
 * escaping. */
#include "gateway/gateway.h"

#include "common/status.h"

enum {
    BATCHES,
    OLDEST,
    OUTCOMES,
    SUCCESS,
    FAMILIES,
};

static const struct {
    const char *name, *type, *help;
} families[] = {
    {"tranche_batches", "gauge", "Batches that are stored now."},
    {"tranche_oldest_wait_seconds", "gauge", "How long the oldest batch that is due has waited."},
    {"tranche_outcomes_total", "counter", "Batches that have reached a final status."},
    {"tranche_last_success_timestamp_seconds", "gauge", "When a batch last succeeded."},
};

/* The label is not called job, since Prometheus has one of that name itself. */
static void sample_add(GString **lines, int family, const char *queue, const char *job, const char *status,
                       double value) {
    g_string_append_printf(lines[family], "%s{queue=\"%s\",job_name=\"%s\"%s%s%s} %.15g\n",
                           families[family].name, queue, job, status ? ",status=\"" : "", status ?: "",
                           status ? "\"" : "", value);
}

static void statistics_read(sd_bus_message *reply, const char *queue, GString **lines) {
    g_autoptr(json_t) successes = json_object();
    const char *job, *name;
    int64_t batches, ever, last;
    json_t *time;
    sd_bus_message_enter_container(reply, 'a', "(ssttt)");
    while (sd_bus_message_read(reply, "(ssttt)", &job, &name, &batches, &ever, &last) > 0) {
        Status status = (Status)MAX(status_from_name(name), 0);
        sample_add(lines, BATCHES, queue, job, name, (double)batches);
        if (status_is_final(status))
            sample_add(lines, OUTCOMES, queue, job, name, (double)ever);
        if (status_is_success(status))
            json_object_set_new(successes, job,
                                json_integer(MAX(last, json_integer_value(json_object_get(successes, job)))));
    }
    sd_bus_message_exit_container(reply);
    json_object_foreach(successes, job, time)
        sample_add(lines, SUCCESS, queue, job, NULL, (double)json_integer_value(time) / SECOND);
    sd_bus_message_enter_container(reply, 'a', "{st}");
    while (sd_bus_message_read(reply, "{st}", &job, &last) > 0)
        sample_add(lines, OLDEST, queue, job, NULL,
                   last ? (double)MAX(g_get_real_time() - last, 0) / SECOND : 0);
}

int metrics_write(Gateway *gateway, GString *out, sd_bus_error *error) {
    g_auto(GStrv) names = NULL;
    GString *lines[FAMILIES];
    int count = 0, r = gateway_connect(gateway, error);
    if (r < 0 || (r = sd_bus_list_names(gateway->bus, &names, NULL)) < 0)
        return error->name ? r : sd_bus_error_set_errno(error, r);
    for (int i = 0; i < FAMILIES; i++)
        lines[i] = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        g_autoptr(sd_bus_message) message = NULL, reply = NULL;
        if (!g_str_has_prefix(*name, BUS_NAME "."))
            continue;
        Target target = {*name + sizeof BUS_NAME, QUEUE_PATH};
        sd_bus_error_free(error);
        if ((r = gateway_message(gateway, &target, QUEUE_INTERFACE, "ListStatistics", &message, error)
                     ?: gateway_call(gateway, message, &reply, error)) < 0)
            continue;
        statistics_read(reply, target.queue, lines);
        count++;
    }
    for (int i = 0; i < FAMILIES; i++) {
        g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n%s", families[i].name, families[i].help,
                               families[i].name, families[i].type, lines[i]->str);
        record_free(lines[i]);
    }
    return count ?: MIN(r, 0);
}

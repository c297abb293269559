/* Job objects, and the lists of what is installed. */
#include "common/text.h"
#include "daemon/catalog.h"
#include "daemon/objects.h"

char *job_name_from_path(const char *path) {
    char *name = NULL;
    return sd_bus_path_decode(path, JOB_PATH, &name) > 0 ? name : NULL;
}

static char *job_path(const Descriptor *job) {
    char *path = NULL;
    bus_must(sd_bus_path_encode(JOB_PATH, job->name, &path));
    return path;
}

int method_list_jobs(Call *call) {
    if (!catalog_refresh(call->daemon->catalog))
        return call_park(call, PARK_CATALOG);
    g_autoptr(GPtrArray) jobs = catalog_list(call->daemon->catalog, KIND_JOB);
    bus_open(call_reply(call), 'a', "(ssso)");
    POINTERS_FOREACH(const Descriptor, job, jobs) {
        g_autofree char *path = job_path(job);
        bus_append(call->reply, "(ssso)", job->name, job->version, job->description, path);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

static void append_plugin(Call *call, const CatalogFile *file) {
    g_autoptr(GString) note = g_string_new(file->problem);
    g_autoptr(GPtrArray) offers = g_ptr_array_new_null_terminated(4, g_free, true);
    for (unsigned i = 0; file->descriptors && i < file->descriptors->len; i++) {
        const Descriptor *own = &g_array_index(file->descriptors, Descriptor, i);
        const Descriptor *winner = catalog_peek(call->daemon->catalog, own->kind, own->name);
        if (own->kind == KIND_METHOD)
            continue;
        if (winner == own)
            g_ptr_array_add(offers, g_strdup_printf("%s %s", kind_name(own->kind), own->name));
        else
            g_string_append_printf(note, "%s%s %s comes from %s instead", note->len ? "; " : "",
                                   kind_name(own->kind), own->name, winner->plugin ?: record_get(winner->pinned, "source") ?: "Tranche itself");
    }
    bus_open(call->reply, 'r', "sssas");
    bus_append_display(call->reply, file->path, 4 * KIB);
    bus_append(call->reply, "s",
               offers->len > 0 && !file->problem ? "loaded"
               : file->skipped || !file->problem ? "skipped"
                                                 : "broken");
    bus_append_display(call->reply, note->str, 4 * KIB);
    bus_must(sd_bus_message_append_strv(call->reply, (char **)offers->pdata));
    bus_close(call->reply);
}

int method_list_plugins(Call *call) {
    if (!catalog_refresh(call->daemon->catalog))
        return call_park(call, PARK_CATALOG);
    bus_open(call_reply(call), 'a', "(sssas)");
    POINTERS_FOREACH(const CatalogFile, file, catalog_files(call->daemon->catalog))
        append_plugin(call, file);
    bus_close(call->reply);
    return CALL_ANSWERED;
}

void bus_append_params(sd_bus_message *reply, const TrancheParam *params) {
    bus_open(reply, 'a', "a{sv}");
    for (const TrancheParam *param = params; param && param->name; param++) {
        bus_open(reply, 'a', "{sv}");
        bus_entry(reply, "name", "s", param->name);
        bus_entry(reply, "type", "s", type_name(param->type));
        bus_entry(reply, "description", "s", param->description);
        bus_entry(reply, "required", "b", (param->flags & TRANCHE_REQUIRED) && !param->default_value);
        bus_entry(reply, "list", "b", (param->flags & TRANCHE_LIST) != 0);
        if (param->default_value)
            bus_entry(reply, "default", "s", param->default_value);
        if (param->choices) {
            g_auto(GStrv) choices = g_strsplit(param->choices, "|", -1);
            bus_entry_open(reply, "choices", "as");
            bus_must(sd_bus_message_append_strv(reply, choices));
            bus_entry_close(reply);
        }
        if (param->min || param->max) {
            bus_entry(reply, "min", "x", param->min);
            bus_entry(reply, "max", "x", param->max);
        }
        bus_close(reply);
    }
    bus_close(reply);
}

int method_list_statistics(Call *call) {
    Queue *queue = call->daemon->queue;
    g_auto(Rows) rows = store_query(
        queue->store, "SELECT job, status, sum(batches), sum(ever), max(last) FROM counts GROUP BY 1, 2");
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(g_free);
    bus_open(call_reply(call), 'a', "(ssttt)");
    while (rows_next(&rows)) {
        bus_append(call->reply, "(ssttt)", rows_text(&rows, 0), status_name((Status)rows_int(&rows, 1)),
                   rows_int(&rows, 2), rows_int(&rows, 3), rows_int(&rows, 4));
        if (rows_int(&rows, 1) == STATUS_WAITING)
            g_ptr_array_add(waiting, g_strdup(rows_text(&rows, 0)));
    }
    bus_close(call->reply);
    bus_open(call->reply, 'a', "{st}");
    POINTERS_FOREACH(const char, job, waiting)
        bus_append(call->reply, "{st}", job, counts_oldest_wait(queue, job, g_get_real_time()));
    bus_close(call->reply);
    return CALL_ANSWERED;
}

int method_list_outcomes(Call *call) {
    g_auto(Rows) rows =
        store_query(call->daemon->queue->store,
                    "SELECT hour, status, batches FROM outcomes WHERE hour > ? - 168 ORDER BY 1, 2",
                    INT(g_get_real_time() / HOUR));
    bus_open(call_reply(call), 'a', "(tst)");
    while (rows_next(&rows))
        bus_append(call->reply, "(tst)", rows_int(&rows, 0) * HOUR, status_name((Status)rows_int(&rows, 1)),
                   rows_int(&rows, 2));
    bus_close(call->reply);
    return CALL_ANSWERED;
}

int method_list_trigger_types(Call *call) {
    if (!catalog_refresh(call->daemon->catalog))
        return call_park(call, PARK_CATALOG);
    g_autoptr(GPtrArray) types = catalog_list(call->daemon->catalog, KIND_TRIGGER);
    bus_open(call_reply(call), 'a', "(sssasaa{sv})");
    POINTERS_FOREACH(const Descriptor, type, types) {
        g_auto(GStrv) passes = g_strsplit(type->passes ?: "", "|", -1);
        bus_open(call->reply, 'r', "sssasaa{sv}");
        bus_append(call->reply, "sss", type->name, type->version, type->description);
        bus_must(sd_bus_message_append_strv(call->reply, passes));
        bus_append_params(call->reply, type->params);
        bus_close(call->reply);
    }
    bus_close(call->reply);
    return CALL_ANSWERED;
}

static void append_outline(sd_bus_message *reply, const Descriptor *job) {
    bus_open(reply, 'a', "(uss)");
    RECORD_FOREACH(line, job->fields, "outline") {
        g_auto(GStrv) words = g_strsplit(line, " ", 3);
        if (g_strv_length(words) == 3 && text_is_valid(line))
            bus_append(reply, "(uss)", (uint32_t)strtoul(words[0], NULL, 10), words[1], words[2]);
    }
    bus_close(reply);
}

static const Descriptor *job_at(Daemon *daemon, const char *path) {
    g_autofree char *name = job_name_from_path(path);
    return name ? catalog_peek(daemon->catalog, KIND_JOB, name) : NULL;
}

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *data, sd_bus_error *error) {
    const Descriptor *job = job_at(data, path);
    if (streq(name, "Steps")) {
        append_outline(reply, job);
        return 0;
    }
    if (streq(name, "User"))
        return sd_bus_message_append(reply, "s", job->user ?: "");
    if (streq(name, "Parameters")) {
        bus_append_params(reply, job->params);
        return 0;
    }
    if (streq(name, "Restartable") || streq(name, "Abortable"))
        return sd_bus_message_append(
            reply, "b",
            !(job->flags & (streq(name, "Abortable") ? TRANCHE_JOB_NO_ABORT : TRANCHE_JOB_NO_RESTART)));
    if (streq(name, "Repeatable"))
        return sd_bus_message_append(reply, "b", (job->flags & TRANCHE_JOB_REPEATABLE) != 0);
    return sd_bus_message_append(reply, "s",
                                 streq(name, "Name")      ? job->name
                                 : streq(name, "Version") ? job->version
                                                          : job->description);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY("Name", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("Version", "s", get_property, 0, 0),
    SD_BUS_PROPERTY("Description", "s", get_property, 0, 0),
    SD_BUS_PROPERTY("Parameters", "aa{sv}", get_property, 0, 0),
    SD_BUS_PROPERTY("Steps", "a(uss)", get_property, 0, 0),
    SD_BUS_PROPERTY("User", "s", get_property, 0, 0),
    SD_BUS_PROPERTY("Restartable", "b", get_property, 0, 0),
    SD_BUS_PROPERTY("Abortable", "b", get_property, 0, 0),
    SD_BUS_PROPERTY("Repeatable", "b", get_property, 0, 0),
    METHOD("Submit", ("a{sv}", params, "a{sv}", options), ("t", id, "o", batch), method_job_submit),
    SD_BUS_VTABLE_END,
};

static int find_job(sd_bus *bus, const char *path, const char *interface, void *data, void **found,
                    sd_bus_error *error) {
    *found = data;
    return job_at(data, path) != NULL;
}

static int list_jobs(sd_bus *bus, const char *prefix, void *data, char ***paths, sd_bus_error *error) {
    g_autoptr(GPtrArray) jobs = catalog_list(((Daemon *)data)->catalog, KIND_JOB);
    *paths = g_new0(char *, jobs->len + 1);
    for (unsigned i = 0; i < jobs->len; i++)
        (*paths)[i] = job_path(jobs->pdata[i]);
    return 0;
}

/* sd-bus cannot wait in find_job(). So a message for a job is set aside here while plugins are described. */
static int on_any_message(sd_bus_message *message, void *data, sd_bus_error *error) {
    Daemon *daemon = data;
    if (!sd_bus_message_is_method_call(message, NULL, NULL) ||
        !g_str_has_prefix(sd_bus_message_get_path(message), JOB_PATH))
        return 0;
    g_autofree char *name = job_name_from_path(sd_bus_message_get_path(message));
    const Descriptor *job;
    bool known = name && *name ? catalog_find(daemon->catalog, KIND_JOB, name, &job, &(Fault){0}) != 0
                               : catalog_refresh(daemon->catalog);
    return known ? 0 : call_replay_later(daemon, message, PARK_CATALOG);
}

int job_objects_add(Daemon *daemon) {
    int r = sd_bus_add_fallback_vtable(daemon->bus, NULL, JOB_PATH, JOB_INTERFACE, vtable, find_job, daemon);
    if (r >= 0)
        r = sd_bus_add_filter(daemon->bus, NULL, on_any_message, daemon);
    return r < 0 ? r : sd_bus_add_node_enumerator(daemon->bus, NULL, JOB_PATH, list_jobs, daemon);
}

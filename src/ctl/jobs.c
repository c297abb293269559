/* The verbs about what can be run. */
#include "ctl/print.h"
#include "ctl/table.h"

static void append_interface(sd_bus_message *message, const void *name) {
    bus_append(message, "s", name);
}

static int job_show(Ctl *ctl, const char *name) {
    g_autofree char *path = NULL;
    g_autoptr(json_t) properties = NULL, job = json_object();
    bus_must(sd_bus_path_encode(JOB_PATH, name, &path));
    if (json_call(ctl,
                  &(Question){path, "org.freedesktop.DBus.Properties", "GetAll", append_interface,
                              JOB_INTERFACE, .repeatable = true},
                  &properties) < 0)
        return streq(ctl->error_name, SD_BUS_ERROR_UNKNOWN_OBJECT)
                   ? fault_invalid(&ctl->fault, "there is no job \"%.80s\"", name)
                   : -EINVAL;
    const char *key;
    json_t *value;
    json_object_foreach(properties, key, value) {
        g_autofree char *lower = g_ascii_strdown(key, -1);
        json_object_set(job, lower, value);
    }
    if (ctl->json) {
        json_print(job);
        return 0;
    }
    print_title("active", "%s %s - %s", name, json_text(job, "version"), json_text(job, "description"));
    for (const char *const *label = (const char *[]){"Restartable", "Abortable", "Repeatable", NULL}; *label;
         label++)
        print_field(*label, "%s", json_is_true(json_object_get(properties, *label)) ? "yes" : "no");
    if (*json_text(job, "user"))
        print_field("Runs as", "%s", json_text(job, "user"));
    size_t index;
    json_array_foreach(json_object_get(job, "steps"), index, value)
        print_field(index ? "" : "Steps", "%*s%s (%s)",
                    2 * (int)MIN(json_integer_value(json_array_get(value, 0)), 40), "",
                    json_string_value(json_array_get(value, 2)), json_string_value(json_array_get(value, 1)));
    print_declared("PARAMETER", json_object_get(job, "parameters"));
    return 0;
}

static int verb_jobs(Ctl *ctl) {
    if (ctl_word(ctl, 0))
        return job_show(ctl, ctl_word(ctl, 0));
    g_autoptr(json_t) jobs = NULL;
    int r = list_named(ctl, "ListJobs", (const char *[]){"name", "version", "description", NULL}, &jobs);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE("JOB", "VERSION", "~DESCRIPTION");
    size_t index;
    json_t *job;
    json_array_foreach(jobs, index, job) {
        table_cell(table, "%s", json_text(job, "name"));
        table_cell(table, "%s", json_text(job, "version"));
        table_cell(table, "%s", json_text(job, "description"));
    }
    table_print(table);
    return 0;
}

static int verb_plugins(Ctl *ctl) {
    g_autoptr(json_t) plugins = NULL;
    int r =
        list_named(ctl, "ListPlugins", (const char *[]){"path", "state", "reason", "offers", NULL}, &plugins);
    if (r < 0 || ctl->json)
        return r;
    g_autoptr(Table) table = TABLE("FILE", "STATE", "DETAIL");
    size_t index;
    json_t *plugin;
    json_array_foreach(plugins, index, plugin) {
        g_autofree char *offers = json_join(json_object_get(plugin, "offers"), ", ");
        const char *reason = json_text(plugin, "reason");
        table_cell(table, "%s", json_text(plugin, "path"));
        table_state(table, json_text(plugin, "state"));
        table_cell(table, "%s%s%s", offers, *offers && *reason ? "; " : "", reason);
    }
    table_print(table);
    return 0;
}

const Verb jobs_verbs[] = {
    {"jobs", "[JOB]", "List the jobs, or show one with its parameters", verb_jobs, 0, 1},
    {"plugins", "", "List the plugin and job files, and why any is not in use", verb_plugins},
    {0},
};

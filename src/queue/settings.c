#include "queue/settings.h"

#include "common/bounds.h"
#include "common/lines.h"
#include "common/notify.h"
#include "common/text.h"

#include <ini.h>

const TrancheParam queue_settings[] = {
    {"Slots", TRANCHE_INTEGER, .default_value = "1", .min = 1, .max = SLOTS_MAX},
    {"SubmitGroup", TRANCHE_STRING, .default_value = "tranche"},
    {"Executor", TRANCHE_CHOICE, .default_value = "local", .choices = "local|slurm"},
    {"Order", TRANCHE_CHOICE, .default_value = "fifo", .choices = "fifo|fair"},
    {"KeepFor", TRANCHE_DURATION, .default_value = "30d"},
    {"GracePeriod", TRANCHE_DURATION, .default_value = "5s", .max = HOUR},
    {"TriggerTimeout", TRANCHE_DURATION, .default_value = "30s", .min = 100 * MSEC, .max = DAY},
    {"Notify", TRANCHE_STRING, .default_value = ""},
    {"MaxLoad", TRANCHE_DECIMAL, .default_value = "0"},
    {"MaxPressure", TRANCHE_DECIMAL, .default_value = "0"},
    {"MaxWaiting", TRANCHE_INTEGER, .default_value = "2000000", .min = 1, .max = INT64_MAX},
    {"MaxTriggers", TRANCHE_INTEGER, .default_value = "10000", .min = 1, .max = 100000},
    {"MaxPendingCalls", TRANCHE_INTEGER, .default_value = "4096", .min = 1, .max = 1000000},
    {0},
};

const TrancheParam service_settings[] = {
    {"User", .type = TRANCHE_STRING},
    {"MonitorGroup", .type = TRANCHE_STRING},
    {"SenderGroup", .type = TRANCHE_STRING},
    {"AdminGroup", .type = TRANCHE_STRING},
    {"CallTimeout", TRANCHE_DURATION, .min = 100 * MSEC, .max = DAY},
    {0},
};

static const TrancheParam slurm_settings[] = {
    {"Partition"},
    {"Account"},
    {"QOS"},
    {"Constraint"},
    {"Reservation"},
    {"Gres"},
    {"Option", .flags = TRANCHE_LIST},
    {"Lease", TRANCHE_DURATION, .default_value = "20s", .min = SECOND, .max = 10 * MINUTE},
    {0},
};

Record settings_service(const Settings *settings, const char *name) {
    RECORD_FOREACH(known, record_of(settings->services), "service")
        if (streq(known, name))
            return record_section(record_of(settings->services), "service", known);
    return (Record){0};
}

/* Appends "Name=value" for one setting. */
static int setting_check(const char *name, const char *value, GString *out, Fault *fault) {
    const TrancheParam *setting = param_find(queue_settings, name);
    g_autoptr(Arguments) one = arguments_new();
    arguments_add(one, name,
                  setting && streq(value, "") && setting->type != TRANCHE_STRING ? setting->default_value
                                                                                 : value,
                  GIVEN_TEXT);
    g_autoptr(GString) all = g_string_new(NULL);
    if (params_check(&(ParamRules){.params = queue_settings, .noun = "setting"}, one, all, fault) < 0)
        return -EINVAL;
    if (setting && setting->type == TRANCHE_DECIMAL && strstr(all->str, "=-"))
        return fault_invalid(fault, "setting %s cannot be negative", setting->name);
    if (setting && streq(setting->name, "Notify") && notify_check(value, fault) < 0)
        return fault_at(fault, "setting Notify");
    record_put_field(out, all->str);
    return 0;
}

typedef struct {
    Lines lines;
    GString *values, *services, *scratch;
    Arguments *slurm;
    char service[NAME_BYTES_MAX + 1]; /* whose section is being read */
    Fault *fault;
    unsigned bad_line;
    bool opened; /* the last line began a service's section */
} Reading;

static char *on_line_wanted(char *buffer, int size, void *data) {
    Reading *reading = data;
    /* inih tells only of settings, so an empty section gets one with no name. */
    const char *line = reading->bad_line ? NULL : reading->opened ? "=" : lines_next(&reading->lines);
    if (!line)
        return NULL;
    /* inih takes an indented line as the rest of the one before. */
    line += strspn(line, " \t");
    reading->opened = g_ascii_strncasecmp(line, "[Service", 8) == 0 && strchr(line, ']');
    if (g_strlcpy(buffer, line, (size_t)size) >= (size_t)size && !strchr("#;", *line)) {
        fault_write(reading->fault, FAULT_INVALID, "the line is longer than %d bytes", size - 1);
        reading->bad_line = reading->lines.number;
        return NULL;
    }
    return buffer;
}

/* What is not in service_settings is the plugin's own, and is checked once that is known. */
static int service_setting_add(Reading *reading, const char *section, const char *name, const char *value) {
    const char *service = section + strspn(section, " ");
    const TrancheParam *setting = param_find(service_settings, name);
    if (!text_is_name(service, "-"))
        return fault_invalid(reading->fault, "a service's section is [Service NAME]");
    if (!streq(service, reading->service)) {
        if (settings_service(&(Settings){.services = reading->services}, service).size)
            return fault_invalid(reading->fault, "the service %s has two sections", service);
        g_strlcpy(reading->service, service, sizeof reading->service);
        record_put(reading->services, "service", service);
    }
    if (setting &&
        value_check(setting, value, NULL, g_string_truncate(reading->scratch, 0), reading->fault) < 0)
        return fault_at(reading->fault, "setting %s", setting->name);
    if (setting && setting->type != TRANCHE_STRING)
        value = reading->scratch->str;
    if (setting && !g_str_has_suffix(setting->name, "Group") &&
        record_get(settings_service(&(Settings){.services = reading->services}, service), setting->name))
        return fault_invalid(reading->fault, "%s is set twice", setting->name);
    if (setting)
        record_put(reading->services, setting->name, value);
    else if (*name || *value)
        record_put_pair(reading->services, "param", name, value);
    return 0;
}

static int slurm_setting_add(Reading *reading, const char *name, const char *value) {
    if (text_same_name(name, "Option") && !g_str_has_prefix(value, "--"))
        return fault_invalid(reading->fault,
                             "setting Option: it is one option of srun, as in --exclusive=user");
    arguments_add(reading->slurm, name, value, GIVEN_TEXT);
    return params_check(&(ParamRules){slurm_settings, .noun = "setting"}, reading->slurm,
                        g_string_truncate(reading->scratch, 0), reading->fault);
}

static int on_setting(void *data, const char *section, const char *name, const char *value) {
    Reading *reading = data;
    g_autoptr(GString) field = g_string_new(NULL);
    int r = text_same_name(section, "Queue")   ? setting_check(name, value, field, reading->fault)
            : text_same_name(section, "Slurm") ? slurm_setting_add(reading, name, value)
            : g_ascii_strncasecmp(section, "Service", 7) == 0
                ? service_setting_add(reading, section + 7, name, value)
                : fault_invalid(reading->fault,
                                "%.80s is not in a [Queue], [Slurm] or [Service NAME] section", name);
    if (r < 0)
        reading->bad_line = reading->lines.number;
    else /* The first field of a name counts, and in the file the last. */
        g_string_prepend_len(reading->values, field->str, (gssize)field->len);
    return 1;
}

static int file_parse(const char *path, GString *values, GString *services, Arguments *slurm, Fault *fault) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    Reading reading = {.values = values, services, scratch, slurm, .fault = fault};
    int r = lines_open(&reading.lines, path, MIB, false, fault);
    g_autoptr(GString) pristine = record_copy(record_of(reading.lines.bytes));
    int malformed = r < 0 ? 0 : ini_parse_stream(on_line_wanted, &reading, on_setting, &reading);
    if (malformed > 0) {
        /* inih has counted only the lines that are not blank. */
        Lines again = {.bytes = pristine};
        while (malformed-- > 0)
            lines_next(&again);
        reading.bad_line = again.number;
        fault_write(fault, FAULT_INVALID, "expected [Queue] or Name=value");
    }
    lines_close(&reading.lines);
    return reading.bad_line ? fault_at(fault, "%s:%u", path, reading.bad_line) : r;
}

int settings_read_file(Settings *settings, const char *path, Fault *fault) {
    g_autoptr(GString) values = g_string_new(NULL), services = g_string_new(NULL);
    g_autoptr(Arguments) slurm = arguments_new();
    if ((access(path, F_OK) == 0 || errno != ENOENT) && file_parse(path, values, services, slurm, fault) < 0)
        return -EINVAL;
    RECORD_FOREACH(name, record_of(services), "service")
        if (!record_get(record_section(record_of(services), "service", name), "User"))
            return fault_invalid(fault, "%s: [Service %s] needs User=, as whom it runs", path, name);
    record_free(settings->slurm);
    params_check(&(ParamRules){slurm_settings, "setting", "cluster"}, slurm,
                 settings->slurm = g_string_new(NULL), fault);
    record_free(settings->services);
    settings->services = g_steal_pointer(&services);
    for (const TrancheParam *setting = queue_settings; setting->name; setting++)
        record_put(values, setting->name, setting->default_value);
    record_free(settings->file);
    settings->file = g_steal_pointer(&values);
    return 0;
}

void settings_drop_stale_overrides(const Settings *settings, Store *store) {
    for (const TrancheParam *setting = queue_settings; setting->name; setting++) {
        const char *value = record_get(record_of(settings->file), setting->name);
        if (store_number(store, "SELECT 1 FROM overrides WHERE name = ? AND file_value != ?",
                         TEXT(setting->name), TEXT(value)))
            store_run(store, "DELETE FROM overrides WHERE name = ?", TEXT(setting->name));
    }
}

int settings_override(Settings *settings, Store *store, const Arguments *arguments, Fault *fault) {
    g_autoptr(GString) checked = g_string_new(NULL);
    ARRAY_FOREACH(Given, given, arguments->given)
        if (setting_check(given->name, given->value, checked, fault) < 0)
            return -EINVAL;
    /* Or whoever manages the queue could grant the right to submit, or be sent every user's logs. */
    for (const char *const *name = (const char *[]){"SubmitGroup", "Notify", "Executor", NULL}; *name; name++)
        if (record_get(record_of(checked), *name))
            return fault_invalid(fault, "%s can be set only in the queue's settings file", *name);

    ARRAY_FOREACH(Given, given, arguments->given) {
        const char *name = param_find(queue_settings, given->name)->name;
        if (streq(given->value, ""))
            store_run(store, "DELETE FROM overrides WHERE name = ?", TEXT(name));
        else
            store_run(store, "REPLACE INTO overrides VALUES(?, ?, ?)", TEXT(name),
                      TEXT(record_get(record_of(checked), name)),
                      TEXT(record_get(record_of(settings->file), name)));
    }
    settings_apply(settings, store);
    return 0;
}

void settings_apply(Settings *settings, Store *store) {
    record_free(settings->effective);
    settings->effective = g_string_new(NULL);
    for (const TrancheParam *setting = queue_settings; setting->name; setting++) {
        const char *value = record_get(record_of(settings->file), setting->name);
        g_auto(Rows) rows =
            store_query(store, "SELECT value FROM overrides WHERE name = ? AND file_value = ?",
                        TEXT(setting->name), TEXT(value));
        record_put(settings->effective, setting->name, rows_next(&rows) ? rows_text(&rows, 0) : value);
    }

    Record values = record_of(settings->effective);
    settings->slots = (int)record_number(values, "Slots", 0);
    settings->submit_group = record_get(values, "SubmitGroup");
    settings->notify = record_get(values, "Notify");
    settings->on_slurm = streq(record_get(values, "Executor"), "slurm");
    settings->fair = streq(record_get(values, "Order"), "fair");
    settings->keep_for = value_integer(TRANCHE_DURATION, record_get(values, "KeepFor"));
    settings->grace_period = value_integer(TRANCHE_DURATION, record_get(values, "GracePeriod"));
    settings->trigger_timeout = value_integer(TRANCHE_DURATION, record_get(values, "TriggerTimeout"));
    settings->max_triggers = record_number(values, "MaxTriggers", 0);
    settings->max_load = g_ascii_strtod(record_get(values, "MaxLoad"), NULL);
    settings->max_pressure = g_ascii_strtod(record_get(values, "MaxPressure"), NULL);
    settings->max_waiting = record_number(values, "MaxWaiting", 0);
    settings->max_pending_calls = record_number(values, "MaxPendingCalls", 0);
}

void settings_clear(Settings *settings) {
    record_free(settings->file);
    record_free(settings->effective);
    record_free(settings->services);
    record_free(settings->slurm);
}

#include "daemon/job-triggers.h"

#include "common/options.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "queue/trigger.h"

#include <syslog.h>

static int trigger_read(Daemon *daemon, Record section, Trigger *trigger, Fault *fault) {
    const Descriptor *type = catalog_peek(daemon->catalog, KIND_TRIGGER, trigger->type);
    g_autoptr(Arguments) settings = arguments_new(), options = arguments_new();
    arguments_add_pairs(settings, section, "trigger-setting");
    arguments_add_pairs(options, section, "trigger-option");
    RECORD_FOREACH(pair, section, "trigger-param")
        record_put(trigger->params, "param", pair);
    if (!type)
        return fault_invalid(fault, "there is no trigger type \"%.80s\"", trigger->type);
    return params_check(&(ParamRules){type->params, .noun = "setting"}, settings, trigger->settings, fault)
               ?: options_check(options, trigger->options, fault);
}

static bool is_alike(const Trigger *a, const Trigger *b) {
    return g_string_equal(a->settings, b->settings) && g_string_equal(a->options, b->options) &&
           g_string_equal(a->params, b->params) && streq(a->job, b->job);
}

/* Gives the id of the trigger that stands for it, or 0. */
static int64_t trigger_sync(Daemon *daemon, const Descriptor *job, Record section) {
    Queue *queue = daemon->queue;
    g_autoptr(Trigger) wanted = trigger_new(job->uid);
    wanted->name = g_strdup(record_get(section, "trigger"));
    wanted->type = g_strdup(record_get(section, "trigger-type") ?: "");
    wanted->job = g_strdup(job->name);
    wanted->flags = TRIGGER_FROM_FILE | TRIGGER_BY_PASSWORD;
    g_autoptr(Trigger) stored =
        trigger_load(queue, store_number(queue->store,
                                         "SELECT id FROM triggers WHERE owner = ? AND name = ? AND flags & ?",
                                         INT(wanted->owner), TEXT(wanted->name), INT(TRIGGER_FROM_FILE)));
    Fault fault;
    int r = trigger_read(daemon, section, wanted, &fault);
    if (r == 0 && stored && !streq(stored->type, wanted->type)) {
        trigger_remove(queue, stored);
        g_clear_pointer(&stored, trigger_free);
    }
    if (r == 0 && !stored)
        r = trigger_add(queue, wanted, &fault);
    else if (r == 0 && !is_alike(stored, wanted))
        trigger_redefine(queue, stored, wanted, "its job file");
    if (r < 0)
        events_log(daemon, LOG_WARNING, NULL, "Cannot set up the trigger %s of the job %s: %s", wanted->name,
                   job->name, fault.text);
    return stored ? stored->id : wanted->id;
}

void job_triggers_sync(Daemon *daemon) {
    Queue *queue = daemon->queue;
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) jobs = catalog_list(daemon->catalog, KIND_JOB);
    POINTERS_FOREACH(const Descriptor, job, jobs) {
        const char *source = record_get(job->pinned, "source");
        /* Or a system's job would also fire on its user's own queue of the same name. */
        if (!source || !job->user ||
            (daemon->user_mode && !g_str_has_prefix(source, g_get_user_config_dir())))
            continue;
        RECORD_FOREACH(name, job->fields, "trigger") {
            Record section = record_section(job->fields, "trigger", name);
            if (streq(record_get(section, "trigger-queue"), daemon->name))
                g_hash_table_add(kept, GSIZE_TO_POINTER(trigger_sync(daemon, job, section)));
        }
    }
    g_autoptr(GArray) stored = rows_collect(
        store_query(queue->store, "SELECT id FROM triggers WHERE flags & ?", INT(TRIGGER_FROM_FILE)));
    ARRAY_FOREACH(int64_t, id, stored) {
        g_autoptr(Trigger) trigger =
            g_hash_table_contains(kept, GSIZE_TO_POINTER(*id)) ? NULL : trigger_load(queue, *id);
        if (trigger)
            trigger_remove(queue, trigger);
    }
    daemon_want_turn(daemon);
}

#include "worker/plugin.h"

#include "common/text.h"
#include "rows/rows.h"
#include "worker/debugger.h"

#include <dlfcn.h>

typedef struct {
    const void *entries;
    size_t stride, size; /* of an entry in the plugin, and here */
} List;

static List list_of(const TranchePlugin *table, Kind kind) {
    if (kind == KIND_JOB)
        return (List){table->jobs, table->job_size, sizeof(TrancheJob)};
    if (kind == KIND_TASK)
        return (List){table->tasks, table->task_size, sizeof(TrancheTask)};
    if (kind == KIND_STAGE)
        return (List){table->stages, table->stage_size, sizeof(TrancheStage)};
    if (kind == KIND_SERVICE)
        return (List){table->services, table->service_size, sizeof(TrancheService)};
    return (List){table->triggers, table->trigger_size, sizeof(TrancheTrigger)};
}

/* Copies an entry, and gives the name that it starts with: NULL at the end. */
static const char *list_at(List list, size_t index, void *entry) {
    memset(entry, 0, list.size);
    if (list.entries)
        memcpy(entry, (const char *)list.entries + index * list.stride, MIN(list.stride, list.size));
    return *(const char **)entry;
}

static const char *entry_at(const TranchePlugin *table, Kind kind, size_t index, void *entry) {
    return list_at(list_of(table, kind), index, entry);
}

static const char *method_at(const TranchePlugin *table, const TrancheService *service, size_t index,
                             TrancheMethod *method) {
    return list_at((List){service->methods, table->method_size, sizeof *method}, index, method);
}

static int table_read(const char *path, TranchePlugin *table, Fault *fault) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = dlerror();
        return fault_failed(fault, "cannot load it: %s",
                            error + (g_str_has_prefix(error, path) ? strlen(path) + 2 : 0));
    }
    const TranchePlugin *found = dlsym(library, "tranche_plugin_v1");
    if (!found)
        return fault_failed(
            fault, "it has no symbol tranche_plugin_v1, so it is no plugin or is for another ABI than %d",
            TRANCHE_ABI);
    *table = (TranchePlugin){0};
    memcpy(table, found, CLAMP(found->size, offsetof(TranchePlugin, param_size), sizeof *table));
    if (table->abi != TRANCHE_ABI)
        return fault_failed(fault, "it is built for ABI %u, and this Tranche has ABI %d", table->abi,
                            TRANCHE_ABI);
    if (table->param_size < sizeof(char *))
        return fault_failed(fault, "its descriptor is too short: define it with TRANCHE_PLUGIN()");
    return 0;
}

static char *outputs_list(const TrancheParam *outputs, size_t stride, bool with_lists) {
    GString *list = g_string_new(NULL);
    for (const TrancheParam *output = outputs; output && output->name;
         output = (const void *)((const char *)output + stride))
        g_string_append_printf(list, "%s%s:%s%s", list->len ? "|" : "", output->name,
                               type_name(output->type < TYPE_COUNT ? output->type : TRANCHE_STRING),
                               with_lists && (output->flags & TRANCHE_LIST) ? "[]" : "");
    return g_string_free(list, false);
}

/* Gives it ports of this version's size, which last as long as the process. */
static int stage_adapt(const TranchePlugin *table, TrancheStage *stage, Fault *fault) {
    GArray *ports = stage->ports ? g_array_new(true, true, sizeof(TranchePort)) : NULL;
    int r = 0;
    for (const char *at = (const char *)stage->ports; at && *(const char *const *)at && r == 0;
         at += table->port_size) {
        TranchePort port = {0};
        memcpy(&port, at, MIN(table->port_size, sizeof port));
        if (!text_is_name(port.name, "-") || streq(port.name, ERROR_PORT) || port.kind > TRANCHE_TABLE ||
            ports->len >= PORTS_MAX || (ports->len == 0 && port.kind == TRANCHE_TABLE))
            r = fault_failed(fault, "stage type \"%.80s\" cannot have the port \"%.80s\"", stage->name,
                             port.name);
        g_array_append_val(ports, port);
    }
    stage->ports = ports ? (TranchePort *)(void *)g_array_free(ports, false) : NULL;
    return r;
}

static int service_describe(const TranchePlugin *table, const TrancheService *service, GString *offers,
                            Fault *fault) {
    TrancheMethod method;
    if (!text_is_name(service->name, "-"))
        return fault_failed(fault, "\"%.80s\" is not a name for a service: use letters, digits, _ and -",
                            service->name);
    descriptor_write(offers,
                     &(Descriptor){KIND_SERVICE, service->name, service->version, service->description,
                                   .params = service->settings},
                     table->param_size);
    for (size_t i = 0; method_at(table, service, i, &method); i++) {
        g_autofree char *name = g_strconcat(service->name, ".", method.name, NULL),
                        *results = outputs_list(method.results, table->param_size, true);
        if (!method.call || !text_is_name(method.name, ""))
            return fault_failed(
                fault, "the method \"%.200s\" needs a call, and a name of letters, digits and _", name);
        descriptor_write(offers,
                         &(Descriptor){KIND_METHOD, name, "", method.description,
                                       MIN(method.role ?: TRANCHE_ADMIN, TRANCHE_ADMIN), method.arguments,
                                       .passes = results},
                         table->param_size);
    }
    return 0;
}

int plugin_load(const char *path, Plugin *plugin, Fault *fault) {
    const TranchePlugin *table = &plugin->table;
    if (table_read(path, &plugin->table, fault) < 0)
        return -EINVAL;

    debugger_await(path);
    plugin->offers = g_string_new(NULL);
    TrancheJob job;
    for (size_t i = 0; entry_at(table, KIND_JOB, i, &job); i++) {
        if (!job.execute == !job.build)
            return fault_failed(fault,
                                job.build ? "job \"%.80s\" has both execute and build"
                                          : "job \"%.80s\" has no execute",
                                job.name);
        uint32_t flags = (job.flags & 0xffff) | (job.after_submit ? JOB_HAS_AFTER_SUBMIT : 0) |
                         (job.init ? JOB_HAS_INIT : 0) | (job.build ? JOB_HAS_STEPS : 0);
        descriptor_write(
            plugin->offers,
            &(Descriptor){KIND_JOB, job.name, job.version, job.description, flags, .params = job.params},
            table->param_size);
    }
    TrancheTrigger type;
    for (size_t i = 0; entry_at(table, KIND_TRIGGER, i, &type); i++) {
        if (!type.execute)
            return fault_failed(fault, "trigger type \"%.80s\" has no execute", type.name);
        descriptor_write(plugin->offers,
                         &(Descriptor){KIND_TRIGGER, type.name, type.version, type.description, type.flags,
                                       type.settings, .passes = type.passes},
                         table->param_size);
    }
    TrancheTask task;
    for (size_t i = 0; entry_at(table, KIND_TASK, i, &task); i++) {
        if (!task.run)
            return fault_failed(fault, "step type \"%.80s\" has no run", task.name);
        g_autofree char *outputs = outputs_list(task.outputs, table->param_size, false);
        uint32_t flags = (task.flags & 0xffff) | (task.rollback ? TASK_HAS_ROLLBACK : 0);
        descriptor_write(plugin->offers,
                         &(Descriptor){KIND_TASK, task.name, task.version, task.description, flags,
                                       task.inputs, .passes = outputs},
                         table->param_size);
    }
    TrancheStage stage;
    for (size_t i = 0; entry_at(table, KIND_STAGE, i, &stage); i++) {
        int r = stage_adapt(table, &stage, fault);
        if (r == 0)
            stage_describe(plugin->offers, &stage, table->param_size);
        g_free((void *)stage.ports);
        if (r < 0)
            return r;
    }
    TrancheService service;
    for (size_t i = 0; entry_at(table, KIND_SERVICE, i, &service); i++)
        if (service_describe(table, &service, plugin->offers, fault) < 0)
            return -EINVAL;
    return descriptors_read(record_of(plugin->offers), path, &plugin->descriptors, fault);
}

int plugin_find(const Plugin *plugin, Kind kind, const char *name, void *entry, const Descriptor **descriptor,
                Fault *fault) {
    size_t index = 0;
    ARRAY_FOREACH(Descriptor, offered, plugin->descriptors) {
        if (offered->kind == kind && streq(entry_at(&plugin->table, kind, index++, entry), name)) {
            *descriptor = offered;
            return kind == KIND_STAGE ? stage_adapt(&plugin->table, entry, fault) : 0;
        }
    }
    return fault_failed(fault, "the plugin no longer offers the %s %s", kind_name(kind), name);
}

int plugin_find_method(const Plugin *plugin, const char *name, TrancheMethod *method,
                       const Descriptor **descriptor, Fault *fault) {
    g_autofree char *owner = g_strndup(name, strcspn(name, "."));
    TrancheService service;
    if (plugin_find(plugin, KIND_SERVICE, owner, &service, descriptor, fault) < 0)
        return -EINVAL;
    *descriptor = descriptors_find(plugin->descriptors, KIND_METHOD, name);
    for (size_t i = 0; *descriptor && method_at(&plugin->table, &service, i, method); i++)
        if (streq(method->name, name + strlen(owner) + 1))
            return 0;
    return fault_failed(fault, "the plugin no longer offers the method %s", name);
}

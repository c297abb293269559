#include "worker/plugin.h"

#include <dlfcn.h>

/* Copies entry `index` of a list whose entries have the plugin's own size, and start with their name. */
static bool entry_at(const void *list, size_t stride, size_t index, void *entry, size_t size) {
    if (!list)
        return false;
    memset(entry, 0, size);
    memcpy(entry, (const char *)list + index * stride, MIN(stride, size));
    return *(const char **)entry;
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
    if (table->param_size < sizeof(char *) || (table->jobs && table->job_size < sizeof(char *)))
        return fault_failed(fault, "its descriptor is too short: define it with TRANCHE_PLUGIN()");
    return 0;
}

int plugin_load(const char *path, Plugin *plugin, Fault *fault) {
    const TranchePlugin *table = &plugin->table;
    if (table_read(path, &plugin->table, fault) < 0)
        return -EINVAL;

    plugin->offers = g_string_new(NULL);
    TrancheJob job;
    for (size_t i = 0; entry_at(table->jobs, table->job_size, i, &job, sizeof job); i++) {
        if (!job.execute)
            return fault_failed(fault, "job \"%.80s\" has no execute", job.name);
        uint32_t flags = (job.flags & 0xffff) | (job.after_submit ? JOB_HAS_AFTER_SUBMIT : 0) |
                         (job.init ? JOB_HAS_INIT : 0);
        descriptor_write(
            plugin->offers,
            &(Descriptor){KIND_JOB, job.name, job.version, job.description, flags, .params = job.params},
            table->param_size);
    }
    return descriptors_read(record_of(plugin->offers), path, &plugin->descriptors, fault);
}

int plugin_find_job(const Plugin *plugin, const char *name, TrancheJob *job, const Descriptor **descriptor,
                    Fault *fault) {
    for (size_t i = 0; entry_at(plugin->table.jobs, plugin->table.job_size, i, job, sizeof *job); i++) {
        *descriptor = &g_array_index(plugin->descriptors, Descriptor, i);
        if (streq(job->name, name))
            return 0;
    }
    return fault_failed(fault, "it no longer offers the job %s", name);
}

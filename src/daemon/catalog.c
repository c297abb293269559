#include "daemon/catalog.h"

#include "common/builtin.h"
#include "common/paths.h"
#include "daemon/call.h"
#include "daemon/job-triggers.h"
#include "daemon/triggers.h"

#define DESCRIBING_MAX 8

struct Catalog {
    Daemon *daemon;
    GStrv plugin_folders, job_folders;
    char *folders_stamp;
    GPtrArray *files;
    GString *declared; /* of the last job that came with its definition */
    GArray *brought;
    char brought_name[NAME_BYTES_MAX + 1];
    bool owes_sync; /* of the job files' triggers */
};

static char *folders_stamp(const Catalog *catalog) {
    GString *stamp = g_string_new(NULL);
    for (char **folder = catalog->plugin_folders; *folder; folder++) {
        g_autofree char *own = catalog_file_stamp(*folder);
        g_string_append(stamp, own);
    }
    return g_string_free(stamp, false);
}

/* Gives whether all are described. */
static bool describe_pending(Catalog *catalog) {
    int busy = 0;
    bool settled = true, plugins_settled = true;
    POINTERS_FOREACH(CatalogFile, file, catalog->files)
        busy += file->worker != NULL;
    /* The job files come last, and need to know the plugins' step types. */
    POINTERS_FOREACH(CatalogFile, file, catalog->files) {
        if (file->pending && !file->worker && busy < DESCRIBING_MAX && (!file->job || plugins_settled) &&
            !catalog->daemon->stopping) {
            catalog_file_describe(file);
            busy += file->worker != NULL;
        }
        settled &= !file->pending;
        plugins_settled &= file->job || !file->pending;
    }
    if (settled && catalog->owes_sync) {
        catalog->owes_sync = false;
        job_triggers_sync(catalog->daemon);
        catalog->daemon->queue->watches_changed = true;
    }
    return settled;
}

void catalog_file_settled(Catalog *catalog) {
    catalog->daemon->queue->watches_changed |= describe_pending(catalog);
    triggers_recheck(catalog->daemon->triggers);
    calls_wake(catalog->daemon->calls, PARK_CATALOG);
}

/* A NULL stamp takes any version. */
static CatalogFile *take_known(GPtrArray *files, const char *path, const char *stamp) {
    for (unsigned i = 0; i < files->len; i++) {
        CatalogFile *file = files->pdata[i];
        if (streq(file->path, path) && file->stamp && (!stamp || streq(file->stamp, stamp)))
            return g_ptr_array_steal_index(files, i);
    }
    return NULL;
}

static bool has_job_file(const GPtrArray *files, const char *path) {
    g_autofree char *name = job_name_of_file(path);
    POINTERS_FOREACH(CatalogFile, file, files)
        if (name && streq(file->job, name))
            return true;
    return false;
}

/* Whether a job file is right depends on the plugins, and on which other jobs there are. */
static char *job_salt(const GPtrArray *plugins, const GPtrArray *job_paths) {
    g_autoptr(GString) all = g_string_new(NULL);
    POINTERS_FOREACH(CatalogFile, file, plugins)
        g_string_append(all, file->stamp ?: "");
    POINTERS_FOREACH(const char, path, job_paths)
        g_string_append(all, path);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

bool catalog_refresh(Catalog *catalog) {
    g_free(catalog->folders_stamp);
    catalog->folders_stamp = folders_stamp(catalog);
    g_autoptr(GPtrArray) plugins = folders_list(catalog->plugin_folders),
                         jobs = folders_list(catalog->job_folders), known = catalog->files;
    GPtrArray *files = catalog->files = g_ptr_array_new_with_free_func(catalog_file_free);
    POINTERS_FOREACH(const char, path, plugins) {
        g_autofree char *stamp = catalog_file_stamp(path);
        g_ptr_array_add(files,
                        take_known(known, path, stamp) ?: catalog_file_new(catalog->daemon, path, false, ""));
    }
    g_autofree char *salt = job_salt(files, jobs);
    for (unsigned i = 0; i < known->len;) {
        const CatalogFile *file = known->pdata[i];
        if (file->job && file->stamp)
            g_ptr_array_add(files, g_ptr_array_steal_index(known, i));
        else
            i++;
    }
    POINTERS_FOREACH(const char, path, jobs) {
        if (has_job_file(files, path))
            continue;
        CatalogFile *file = take_known(known, path, NULL);
        catalog->owes_sync |= !file;
        g_ptr_array_add(files, file ?: catalog_file_new(catalog->daemon, path, true, salt));
    }
    return describe_pending(catalog);
}

void catalog_reload(Catalog *catalog) {
    POINTERS_FOREACH(CatalogFile, file, catalog->files)
        if (file->problem || file->job)
            g_clear_pointer(&file->stamp, g_free);
    catalog->owes_sync = true;
    catalog_refresh(catalog);
}

static const Descriptor *find_with_file(const Catalog *catalog, Kind kind, const char *name,
                                        const CatalogFile **holder) {
    const Descriptor *found = builtin_find(kind, name);
    *holder = NULL;
    for (unsigned i = 0; !found && i < catalog->files->len; i++) {
        const CatalogFile *file = catalog->files->pdata[i];
        found = file->descriptors ? descriptors_find(file->descriptors, kind, name) : NULL;
        *holder = found ? file : NULL;
    }
    return found;
}

const Descriptor *catalog_peek(const Catalog *catalog, Kind kind, const char *name) {
    return find_with_file(catalog, kind, name, &(const CatalogFile *){NULL});
}

static bool is_current(const Catalog *catalog, const CatalogFile *file) {
    g_autofree char *folders = folders_stamp(catalog),
                    *own = file->job ? NULL : catalog_file_stamp(file->path);
    return streq(folders, catalog->folders_stamp) && (file->job || streq(own, file->stamp));
}

/* Only a file of the same name is waited for, or one plugin that hangs would hold up all the others. */
static bool may_be_replaced(const Catalog *catalog, const CatalogFile *holder) {
    POINTERS_FOREACH(CatalogFile, file, catalog->files) {
        if (file->pending && streq(strrchr(file->path, '/'), strrchr(holder->path, '/')))
            return true;
        if (file == holder)
            break;
    }
    return false;
}

static int refuse_unknown(const Catalog *catalog, Kind kind, const char *name, Fault *fault) {
    POINTERS_FOREACH(CatalogFile, file, catalog->files)
        if (kind == KIND_JOB && streq(file->job, name))
            return fault_set(fault, FAULT_NO_SUCH_JOB, "the job %s cannot be used: %s", name, file->problem);
    return fault_set(
        fault, kind == KIND_JOB ? FAULT_NO_SUCH_JOB : FAULT_INVALID,
        "there is no %s \"%.80s\"; \"tranchectl plugins\" shows what is installed and what is broken",
        kind_name(kind), name);
}

int catalog_find(Catalog *catalog, Kind kind, const char *name, const Descriptor **descriptor, Fault *fault) {
    const CatalogFile *holder;
    const Descriptor *found = find_with_file(catalog, kind, name, &holder);
    bool settled = true;
    if (!found || (holder && !is_current(catalog, holder))) {
        settled = catalog_refresh(catalog);
        found = find_with_file(catalog, kind, name, &holder);
    }
    if (found ? holder && may_be_replaced(catalog, holder) : !settled)
        return 0;
    if (!found)
        return refuse_unknown(catalog, kind, name, fault);
    *descriptor = found;
    return 1;
}

int catalog_find_job(Catalog *catalog, const char *name, Record options, const Descriptor **descriptor,
                     Fault *fault) {
    if (!record_get(options, "definition") && !record_get(options, "declared") &&
        !record_get(options, "source"))
        return catalog_find(catalog, KIND_JOB, name, descriptor, fault);
    g_clear_pointer(&catalog->brought, g_array_unref);
    g_string_truncate(catalog->declared, 0);
    record_unnest(catalog->declared, "declared", options);
    /* The name keeps it apart from installed jobs, also in polkit's rules. */
    if ((!g_str_has_suffix(name, ".yaml") && !record_flag(options, "installed")) ||
        !record_get(options, "definition") || !record_get(options, "source") ||
        descriptors_read(record_of(catalog->declared), NULL, &catalog->brought, fault) < 0)
        return fault_invalid(
            fault, "the options definition, declared and source are for \"tranchectl submit FILE.yaml\"");
    Descriptor *job = &g_array_index(catalog->brought, Descriptor, 0);
    g_strlcpy(catalog->brought_name, name, sizeof catalog->brought_name);
    *job = (Descriptor){KIND_JOB,    catalog->brought_name, "", "", JOB_HAS_STEPS,
                        job->params, .fields = job->fields};
    *descriptor = job;
    return 1;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const Descriptor *const *)a)->name, (*(const Descriptor *const *)b)->name);
}

GPtrArray *catalog_list(const Catalog *catalog, Kind kind) {
    GPtrArray *list = g_ptr_array_new();
    for (const Descriptor *const *builtin = builtins; *builtin; builtin++)
        if ((*builtin)->kind == kind)
            g_ptr_array_add(list, (void *)*builtin);
    POINTERS_FOREACH(CatalogFile, file, catalog->files) {
        if (!file->descriptors)
            continue;
        ARRAY_FOREACH(Descriptor, descriptor, file->descriptors)
            if (descriptor->kind == kind && catalog_peek(catalog, kind, descriptor->name) == descriptor)
                g_ptr_array_add(list, descriptor);
    }
    g_ptr_array_sort(list, compare_names);
    return list;
}

void catalog_put_offers(const Catalog *catalog, GString *order) {
    for (Kind kind = 0; kind < KIND_SERVICE; kind++) {
        g_autoptr(GPtrArray) list = catalog_list(catalog, kind);
        POINTERS_FOREACH(const Descriptor, descriptor, list)
            if (descriptor->plugin || kind != KIND_JOB)
                descriptor_write(order, descriptor, sizeof(TrancheParam));
    }
    /* Of a job file only the name, which is known before it is described. */
    POINTERS_FOREACH(CatalogFile, file, catalog->files) {
        const Descriptor *namesake = file->job ? catalog_peek(catalog, KIND_JOB, file->job) : NULL;
        if (file->job && (!namesake || namesake->pinned.size))
            descriptor_write(order, &(Descriptor){KIND_JOB, file->job, .flags = JOB_HAS_STEPS},
                             sizeof(TrancheParam));
    }
}

GPtrArray *catalog_methods(const Catalog *catalog, const Descriptor *service) {
    const CatalogFile *holder;
    GPtrArray *methods = g_ptr_array_new();
    size_t size = strlen(service->name);
    if (find_with_file(catalog, KIND_SERVICE, service->name, &holder) && holder)
        ARRAY_FOREACH(Descriptor, method, holder->descriptors)
            if (method->kind == KIND_METHOD && g_str_has_prefix(method->name, service->name) &&
                method->name[size] == '.')
                g_ptr_array_add(methods, method);
    return methods;
}

const Descriptor *catalog_method(const Catalog *catalog, const Descriptor *service, const char *name) {
    g_autoptr(GPtrArray) methods = catalog_methods(catalog, service);
    POINTERS_FOREACH(const Descriptor, method, methods)
        if (streq(method->name + strlen(service->name) + 1, name))
            return method;
    return NULL;
}

bool catalog_is_settled(const Catalog *catalog) {
    POINTERS_FOREACH(CatalogFile, file, catalog->files)
        if (file->pending)
            return false;
    return !catalog->owes_sync;
}

const GPtrArray *catalog_files(const Catalog *catalog) {
    return catalog->files;
}

Catalog *catalog_new(Daemon *daemon) {
    Catalog *catalog = g_new(Catalog, 1);
    *catalog = (Catalog){daemon,
                         plugin_folders(daemon->user_mode),
                         job_folders(daemon->user_mode),
                         .files = g_ptr_array_new_with_free_func(catalog_file_free),
                         .declared = g_string_new(NULL),
                         .owes_sync = true};
    return catalog;
}

void catalog_free(Catalog *catalog) {
    g_ptr_array_unref(catalog->files);
    g_clear_pointer(&catalog->brought, g_array_unref);
    record_free(catalog->declared);
    g_strfreev(catalog->plugin_folders);
    g_strfreev(catalog->job_folders);
    g_free(catalog->folders_stamp);
    g_free(catalog);
}

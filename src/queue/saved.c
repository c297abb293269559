#include "queue/saved.h"

#include "common/bounds.h"
#include "queue/trigger.h"

#define SAVED_BYTES_MAX (64 * MIB)

GString *saved_load(Queue *queue, uid_t owner, const char *name, int64_t version) {
    g_auto(Rows) rows = store_query(queue->store,
                                    "SELECT pinned FROM saved_jobs WHERE owner = ? AND name = ?"
                                    " AND ? IN (0, version) ORDER BY version DESC LIMIT 1",
                                    INT(owner), TEXT(name), INT(version));
    if (!rows_next(&rows))
        return NULL;
    GString *options = record_copy(rows_record(&rows, 0));
    record_put(options, "saved", name);
    /* The job's state is kept under this, and no file has such a path. */
    g_autofree char *source = g_strconcat("saved job ", name, NULL);
    record_put(options, "source", source);
    return options;
}

char *saved_resolve(Queue *queue, uid_t owner, const char *job, GString *options) {
    g_autoptr(GString) saved =
        record_get(record_of(options), "definition") ? NULL : saved_load(queue, owner, job, 0);
    record_append(options, record_of(saved));
    return g_strconcat(job, saved ? ".yaml" : NULL, NULL);
}

static GPtrArray *triggers_of(Queue *queue, uid_t owner, const char *name) {
    GPtrArray *triggers = g_ptr_array_new_with_free_func((GDestroyNotify)trigger_free);
    g_autoptr(GArray) ids = rows_collect(
        store_query(queue->store, "SELECT id FROM triggers WHERE owner = ? AND job = ? || '.yaml'",
                    INT(owner), TEXT(name)));
    ARRAY_FOREACH(int64_t, id, ids) {
        g_autoptr(Trigger) trigger = trigger_load(queue, *id);
        if (trigger && record_get(record_of(trigger->options), "saved"))
            g_ptr_array_add(triggers, g_steal_pointer(&trigger));
    }
    return triggers;
}

int64_t saved_add(Queue *queue, uid_t owner, const char *name, Record pinned, const char *comment,
                  Fault *fault) {
    Store *store = queue->store;
    int64_t last = store_number(store, "SELECT max(version) FROM saved_jobs WHERE owner = ? AND name = ?",
                                INT(owner), TEXT(name));
    if (store_number(store, "SELECT pinned = ? FROM saved_jobs WHERE owner = ? AND name = ? AND version = ?",
                     BLOB(pinned), INT(owner), TEXT(name), INT(last)))
        return last;
    /* A row costs more than its text. */
    size_t used = (size_t)store_number(
        store, "SELECT sum(length(pinned) + 4096) FROM saved_jobs WHERE owner = ?", INT(owner));
    if (used + pinned.size > SAVED_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "a user's saved jobs may take %zu MiB; remove one",
                         SAVED_BYTES_MAX / MIB);
    if (store_check_room(store, fault) < 0)
        return -EINVAL;
    store_run(store, "INSERT INTO saved_jobs VALUES(?, ?, ?, ?, ?, ?)", INT(owner), TEXT(name), INT(last + 1),
              INT(g_get_real_time()), TEXT(comment), BLOB(pinned));
    g_autoptr(GPtrArray) triggers = triggers_of(queue, owner, name);
    POINTERS_FOREACH(Trigger, trigger, triggers) {
        for (const char *const *key = (const char *[]){"definition", "declared", "source", "saved", NULL};
             *key; key++)
            record_remove(trigger->options, *key);
        g_free(saved_resolve(queue, owner, name, trigger->options));
        trigger_redefine(queue, trigger, trigger, "a new version of its job");
    }
    return last + 1;
}

int saved_refuse_unknown(const char *name, Fault *fault) {
    return fault_set(fault, FAULT_NO_SUCH_JOB, "you have saved no job \"%.80s\"", name);
}

int saved_remove(Queue *queue, uid_t owner, const char *name, Fault *fault) {
    g_autoptr(GPtrArray) triggers = triggers_of(queue, owner, name);
    if (triggers->len > 0)
        return fault_set(fault, FAULT_WRONG_STATUS, "the trigger %s submits it; remove that first",
                         ((const Trigger *)triggers->pdata[0])->name);
    return store_run(queue->store, "DELETE FROM saved_jobs WHERE owner = ? AND name = ?", INT(owner),
                     TEXT(name))
               ? 0
               : saved_refuse_unknown(name, fault);
}

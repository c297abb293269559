#include "worker/notebook.h"

#include "common/spool.h"

#include <fcntl.h>
#include <sys/file.h>

#define MAGIC "tranche-steps 1\n"
/* Written ahead, so that a sync has no size to store. */
#define ROOM_MIN (8 * KIB)
#define ROOM_MAX (256 * KIB)
/* A run that was just killed needs a moment to end its steps. */
#define LOCK_PATIENCE (8 * SECOND)

struct Notebook {
    char *path;
    int fd;
    off_t end, size;
    GTree *steps, *state;
};

static int compare_keys(const void *a, const void *b, void *unused) {
    return strcmp(a, b);
}

static char *state_key(Record ask, const char *key) {
    return g_strconcat(record_get(ask, "scope") ?: "", "/", key, NULL);
}

static void apply(Notebook *notebook, Record changes) {
    for (const char *field = NULL, *key; (field = record_next_field(changes, field));) {
        if ((key = field_value(field, "step")))
            g_tree_replace(notebook->steps, g_strdup(key), record_copy(step_fields(changes, field)));
        if ((key = field_value(field, "put")))
            g_tree_replace(notebook->state, state_key(changes, key),
                           g_strdup(field_after(changes, field, "to")));
        key = field_value(field, "forget");
        for (GTreeNode *node; key && (node = g_tree_lower_bound(notebook->steps, key)) &&
                              g_str_has_prefix(g_tree_node_key(node), key);)
            g_tree_remove(notebook->steps, g_tree_node_key(node));
    }
}

int notebook_save(Notebook *notebook, Record changes, Fault *fault) {
    static const char zeros[ROOM_MAX];
    int r = 0;
    while (notebook->fd >= 0 && r == 0 && notebook->size < notebook->end + (off_t)(changes.size + KIB)) {
        size_t room = CLAMP((size_t)notebook->size, ROOM_MIN, ROOM_MAX);
        r = pwrite(notebook->fd, zeros, room, notebook->size) == (ssize_t)room ? 0 : -ENOSPC;
        notebook->size += r == 0 ? (off_t)room : 0;
    }
    if (notebook->fd >= 0 && (r < 0 || (r = spool_append(notebook->fd, &notebook->end, changes)) < 0))
        return fault_failed(fault, "cannot write %s: %s", notebook->path, g_strerror(-r));
    apply(notebook, changes);
    return 0;
}

static int log_open(Notebook *notebook, const char *folder, Fault *fault) {
    notebook->path = g_build_filename(folder, "steps.log", NULL);
    if (g_mkdir_with_parents(folder, 0700) < 0 ||
        (notebook->fd = open(notebook->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fault_failed(fault, "cannot open %s: %m", notebook->path);
    for (Usec until = g_get_monotonic_time() + LOCK_PATIENCE; flock(notebook->fd, LOCK_EX | LOCK_NB) < 0;
         g_usleep(10 * MSEC))
        if (g_get_monotonic_time() > until)
            return fault_failed(fault, "another run is using %s", folder);

    char magic[sizeof MAGIC] = "";
    ssize_t size = pread(notebook->fd, magic, strlen(MAGIC), 0);
    if (size != 0 && !streq(magic, MAGIC))
        return fault_invalid(
            fault, "%s is not a log of steps that this version of Tranche can read, and is left as it is",
            notebook->path);
    CLEANUP(fd_close) int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (size == 0 && (write(notebook->fd, MAGIC, strlen(MAGIC)) != (ssize_t)strlen(MAGIC) ||
                      fsync(notebook->fd) < 0 || fsync(parent) < 0))
        return fault_failed(fault, "cannot write %s: %m", notebook->path);

    notebook->end = (off_t)strlen(MAGIC);
    for (GString *changes; (changes = spool_next(notebook->fd, &notebook->end)); record_free(changes))
        apply(notebook, record_of(changes));
    /* What follows is a write that was cut off, or room. */
    notebook->size = notebook->end;
    return 0;
}

int notebook_open(const char *folder, Notebook **opened, Fault *fault) {
    g_autoptr(Notebook) notebook = g_new(Notebook, 1);
    *notebook = (Notebook){.fd = -1,
                           .steps = g_tree_new_full(compare_keys, NULL, g_free, (GDestroyNotify)record_free),
                           .state = g_tree_new_full(compare_keys, NULL, g_free, g_free)};
    if (folder && log_open(notebook, folder, fault) < 0)
        return -EINVAL;
    *opened = g_steal_pointer(&notebook);
    return 0;
}

void notebook_close(Notebook *notebook) {
    if (!notebook)
        return;
    fd_close(&notebook->fd);
    g_tree_unref(notebook->steps);
    g_tree_unref(notebook->state);
    g_free(notebook->path);
    g_free(notebook);
}

Record notebook_get(const Notebook *notebook, const char *key) {
    return record_of(g_tree_lookup(notebook->steps, key));
}

static const char *state_get(const Notebook *notebook, Record ask, const char *key) {
    g_autofree char *own = state_key(ask, key);
    return g_tree_lookup(notebook->state, own);
}

static void state_list(const Notebook *notebook, Record ask, GString *reply) {
    g_autofree char *scope = state_key(ask, ""), *after = state_key(ask, record_get(ask, "after") ?: "");
    GTreeNode *node =
        (record_get(ask, "after") ? g_tree_upper_bound : g_tree_lower_bound)(notebook->state, after);
    for (; node && g_str_has_prefix(g_tree_node_key(node), scope) && reply->len <= STEPS_PART_BYTES;
         node = g_tree_node_next(node)) {
        record_put(reply, "put", (const char *)g_tree_node_key(node) + strlen(scope));
        record_put(reply, "to", g_tree_node_value(node));
    }
    record_put(reply, "more", reply->len > STEPS_PART_BYTES ? "true" : NULL);
}

void notebook_answer(Notebook *notebook, Record ask, GString *reply) {
    const char *op = record_get(ask, "op");
    Fault fault;
    if (streq(op, "get"))
        record_put(reply, "value", state_get(notebook, ask, record_get(ask, "key") ?: ""));
    if (streq(op, "list"))
        state_list(notebook, ask, reply);
    /* The run's own facts have keys that sort before those of steps. */
    GTreeNode *node =
        streq(op, "load") ? g_tree_upper_bound(notebook->steps, record_get(ask, "after") ?: "i") : NULL;
    for (; node && reply->len < STEPS_PART_BYTES; node = g_tree_node_next(node)) {
        record_put(reply, "step", g_tree_node_key(node));
        record_append(reply, record_of(g_tree_node_value(node)));
    }
    record_put(reply, "more", node ? "true" : NULL);
    RECORD_FOREACH(key, ask, "expect") {
        if (!streq(state_get(notebook, ask, key), field_after(ask, key, "was"))) {
            record_put(reply, "conflict", "true");
            return;
        }
    }
    if (streq(op, "save") && notebook_save(notebook, ask, &fault) < 0)
        record_put(reply, "refused", fault.text);
}

#include "folder.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Opens and closes tell who is writing where the kernel will not: in another user's files. */
#define MASK                                                                                                 \
    (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_OPEN | IN_CLOSE | IN_MOVE | IN_DELETE | IN_MOVE_SELF |           \
     IN_DELETE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK)
#define READS_MAX 16

/* Two triggers on one folder get the same watch descriptor. */
typedef struct {
    Folder *folder;
    char *name;
} Watcher;

static int inotify_fd = -1;
static GHashTable *watchers; /* watch descriptor to a GSList of Watcher */

static struct {
    uint32_t cookie;
    Use use;
} last_move;

int events_descriptor(void) {
    watchers = watchers ?: g_hash_table_new(NULL, NULL);
    if (inotify_fd < 0)
        inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return inotify_fd;
}

static void watcher_remove(Folder *folder, const char *name, void *descriptor) {
    GSList *list = g_hash_table_lookup(watchers, descriptor);
    for (GSList *link = list; link; link = link->next) {
        Watcher *watcher = link->data;
        if (watcher->folder == folder && strcmp(watcher->name, name) == 0) {
            list = g_slist_delete_link(list, link);
            g_free(watcher->name);
            g_free(watcher);
            break;
        }
    }
    if (list)
        g_hash_table_insert(watchers, descriptor, list);
    else if (g_hash_table_remove(watchers, descriptor))
        inotify_rm_watch(inotify_fd, GPOINTER_TO_INT(descriptor));
}

bool events_watch(Folder *folder, const char *name) {
    g_autofree char *path = folder_path(folder, name);
    int added = events_descriptor() < 0
                    ? -1
                    : inotify_add_watch(inotify_fd, path, MASK | (*name ? IN_DONT_FOLLOW : 0));
    void *descriptor = GINT_TO_POINTER(added), *old = g_hash_table_lookup(folder->watches, name);
    if (added < 0 || descriptor == old)
        return added >= 0;
    if (old)
        watcher_remove(folder, name, old);
    Watcher *watcher = g_memdup2(&(Watcher){folder, g_strdup(name)}, sizeof(Watcher));
    g_hash_table_insert(watchers, descriptor,
                        g_slist_prepend(g_hash_table_lookup(watchers, descriptor), watcher));
    g_hash_table_insert(folder->watches, g_strdup(name), descriptor);
    tranche_watch(folder->context, inotify_fd);
    return true;
}

void events_unwatch(Folder *folder, const char *name) {
    GHashTableIter iterator;
    void *own, *descriptor;
    size_t length = strlen(name);
    for (g_hash_table_iter_init(&iterator, folder->watches);
         g_hash_table_iter_next(&iterator, &own, &descriptor);) {
        if (length > 0 && (strncmp(own, name, length) != 0 || !strchr("/", ((char *)own)[length])))
            continue;
        watcher_remove(folder, own, descriptor);
        g_hash_table_iter_remove(&iterator);
    }
}

/* Gives whether the file may have become ready by it. */
static bool track_use(Folder *folder, const char *name, const struct inotify_event *event) {
    const Use *known = g_hash_table_lookup(folder->uses, name);
    Use before = known ? *known : (Use){0}, use = before;
    if (event->mask & IN_MOVED_FROM)
        last_move = (typeof(last_move)){event->cookie, use};
    if (event->mask & (IN_MOVED_FROM | IN_DELETE | IN_MOVED_TO | IN_CREATE))
        use = (event->mask & IN_MOVED_TO) && event->cookie == last_move.cookie ? last_move.use : (Use){0};
    use.opens = MAX(use.opens + !!(event->mask & IN_OPEN) - !!(event->mask & IN_CLOSE), 0);
    use.created = (event->mask & IN_CREATE) || (use.created && !(event->mask & IN_CLOSE));
    use.changed = (event->mask & IN_MODIFY) || (use.changed && !(event->mask & IN_CLOSE_WRITE));
    if (use.opens > 0 || use.created || use.changed)
        g_hash_table_insert(folder->uses, g_strdup(name), g_memdup2(&use, sizeof use));
    else
        g_hash_table_remove(folder->uses, name);
    return !(event->mask & (IN_OPEN | IN_CLOSE_NOWRITE)) ||
           (use_is_writing(&before) && !use_is_writing(&use));
}

static void on_file_event(Folder *folder, char *taken, const struct inotify_event *event) {
    g_autofree char *name = taken;
    if (!track_use(folder, name, event))
        return;
    if (name_is_marker(folder, name))
        folder->marker_came |= !(event->mask & (IN_DELETE | IN_MOVED_FROM));
    else if (name_obstacle(folder, name))
        return;
    else {
        /* Only the last word counts: a file that is written after its rename must settle. */
        bool queued = g_hash_table_contains(folder->renamed, name), renamed = event->mask & IN_MOVED_TO;
        if (queued && (event->mask & IN_ATTRIB))
            renamed = g_hash_table_lookup(folder->renamed, name);
        g_hash_table_insert(folder->renamed, g_strdup(name), GINT_TO_POINTER(renamed));
        if (!queued)
            g_queue_push_tail(&folder->touched, g_steal_pointer(&name));
    }
    tranche_wake(folder->context, 0);
}

static void on_event(Folder *folder, const char *within, const struct inotify_event *event) {
    bool own = event->len == 0;
    if (!own && !(event->mask & IN_ISDIR)) {
        on_file_event(folder, name_join(within, event->name), event);
        return;
    }
    g_autofree char *name = name_join(within, own ? "" : event->name);
    if ((event->mask & (IN_OPEN | IN_CLOSE)) || (!own && subfolder_obstacle(folder, name)))
        return;
    if (!own && (event->mask & (IN_CREATE | IN_MOVED_TO)))
        g_ptr_array_add(folder->new_folders, g_steal_pointer(&name));
    else {
        /* A folder has gone, moved or changed its mode. A scan finds out what is left. */
        if (!(event->mask & IN_ATTRIB))
            events_unwatch(folder, name);
        folder->scan_at = earliest(folder->scan_at, g_get_monotonic_time() + (*name ? SECOND / 2 : 0));
    }
    tranche_wake(folder->context, 0);
}

static void on_overflow(void *descriptor, void *list, void *unused) {
    for (GSList *link = list; link; link = link->next) {
        Folder *folder = ((Watcher *)link->data)->folder;
        GHashTableIter iterator;
        void *use;
        if (folder->scan_at == 1)
            continue;
        /* A close may be among the events that were lost. */
        for (g_hash_table_iter_init(&iterator, folder->uses); g_hash_table_iter_next(&iterator, NULL, &use);)
            ((Use *)use)->opens = 0;
        folder->scan_at = 1;
        tranche_wake(folder->context, 0);
    }
}

static void dispatch(const struct inotify_event *event) {
    if (event->mask & IN_Q_OVERFLOW) {
        g_hash_table_foreach(watchers, on_overflow, NULL);
        return;
    }
    /* From copies, since an event may remove its own watcher. */
    g_autoptr(GArray) copies = g_array_new(false, false, sizeof(Watcher));
    for (GSList *link = g_hash_table_lookup(watchers, GINT_TO_POINTER(event->wd)); link; link = link->next)
        g_array_append_vals(
            copies, &(Watcher){((Watcher *)link->data)->folder, g_strdup(((Watcher *)link->data)->name)}, 1);
    for (unsigned i = 0; i < copies->len; i++) {
        g_autofree char *within = g_array_index(copies, Watcher, i).name;
        on_event(g_array_index(copies, Watcher, i).folder, within, event);
    }
}

void events_read(void) {
    static _Alignas(struct inotify_event) char buffer[64 * 1024];
    ssize_t size = sizeof buffer;
    for (int i = 0; inotify_fd >= 0 && i < READS_MAX && (size_t)size > sizeof buffer / 2; i++) {
        size = read(inotify_fd, buffer, sizeof buffer);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(void *)(buffer + at);
            at += (ssize_t)(sizeof *event + event->len);
            dispatch(event);
        }
        size = MAX(size, 0);
    }
}

#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/vfs.h>

#define RETRY_EVERY SECOND
#define REMOTE_POLL (5 * SECOND)
#define DEPTH_MAX 100

typedef struct {
    gint64 changed;
    char *name;
} Arrival;

typedef struct {
    Folder *folder;
    GPtrArray *seen; /* the states of the files that are there, by their addresses */
    GArray *arrivals;
    bool any_file, complete;
} Scan;

/* Changes made on another machine give no event. */
static bool is_remote(const char *path) {
    static const guint32 magics[] = {
        0x6969 /* NFS */,      0x517b /* SMB */,       0xff534d42 /* CIFS */,   0xfe534d42 /* SMB2 */,
        0x65735546 /* FUSE */, 0x01021997 /* 9p */,    0x00c36400 /* Ceph */,   0x6b414653 /* AFS */,
        0x01161970 /* GFS2 */, 0x7461636f /* OCFS2 */, 0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */,
    };
    struct statfs status;
    bool known = statfs(path, &status) == 0;
    for (size_t i = 0; known && i < G_N_ELEMENTS(magics); i++)
        if ((guint32)status.f_type == magics[i])
            return true;
    return false;
}

static void scan_fail(Scan *scan, const char *action, const char *path) {
    Folder *folder = scan->folder;
    const char *cause = errno == ENOSPC   ? "the limit fs.inotify.max_user_watches is reached"
                        : errno == EMFILE ? "too many files or inotify instances are open"
                                          : strerror(errno);
    scan->complete = false;
    if (!folder->scan_trouble)
        folder->scan_trouble = g_strdup_printf("cannot %s the folder %s: %s", action, path, cause);
}

static void scan_file(Scan *scan, const char *name, const struct statx *status) {
    Folder *folder = scan->folder;
    const char *state = tranche_state_get(folder->context, name);
    Version version = version_of(folder, status);
    scan->any_file = true;
    if (state)
        g_ptr_array_add(scan->seen, (char *)state);
    if (state && (*state == STATE_TO_DONE || *state == STATE_TO_FAILED)) {
        g_hash_table_add(folder->unmoved, g_strdup(name));
        folder->move_at = folder->move_at ?: 1;
    }
    if (state && *state == STATE_OPEN && !folder->poll && !g_hash_table_contains(folder->uses, name) &&
        !g_hash_table_contains(folder->candidates, name))
        g_hash_table_insert(folder->uses, g_strdup(name), g_memdup2(&(Use){.changed = true}, sizeof(Use)));
    if (!version_has_fired(state, &version))
        g_array_append_vals(
            scan->arrivals,
            &(Arrival){status->stx_ctime.tv_sec * SECOND + status->stx_ctime.tv_nsec / 1000, g_strdup(name)},
            1);
}

static void scan_folder(Scan *scan, const char *name, int depth) {
    Folder *folder = scan->folder;
    g_autofree char *path = folder_path(folder, name);
    /* The watch comes first, or a file could arrive unseen between the two. */
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (*name ? O_NOFOLLOW : 0));
    if (fd >= 0 && !folder->poll && !events_watch(folder, name))
        scan_fail(scan, "watch", path);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (errno != ENOENT)
            scan_fail(scan, "read", path);
        return;
    }

    g_autoptr(GString) entry_name = g_string_new(name);
    size_t prefix = g_string_append(entry_name, *name ? "/" : "")->len;
    struct statx status;
    for (const struct dirent *entry; errno = 0, entry = readdir(listing);) {
        const char *own = g_string_append(g_string_truncate(entry_name, prefix), entry->d_name)->str;
        bool maybe_file =
            (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN) && !name_obstacle(folder, own);
        bool maybe_folder =
            (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !subfolder_obstacle(folder, own);
        if (!maybe_file && !maybe_folder)
            continue;
        if (!file_stat(folder, fd, entry->d_name, &status)) {
            if (errno != ENOENT)
                scan_fail(scan, "look into", path);
        } else if (maybe_file && S_ISREG(status.stx_mode))
            scan_file(scan, own, &status);
        else if (maybe_folder && S_ISDIR(status.stx_mode) && depth < DEPTH_MAX)
            scan_folder(scan, own, depth + 1);
        else if (maybe_folder && S_ISDIR(status.stx_mode) && (errno = ENAMETOOLONG))
            scan_fail(scan, "go deeper than", path);
        if (scan->seen->len % 1024 == 0)
            tranche_progress(folder->context, 0, 0);
    }
    if (errno)
        scan_fail(scan, "read", path);
    closedir(listing);
}

typedef struct {
    GHashTable *seen, *missing;
    unsigned count;
} Census;

static void count_state(void *data, const char *name, const char *state) {
    Census *census = data;
    census->count++;
    if (census->seen && !g_hash_table_contains(census->seen, state))
        g_hash_table_add(census->missing, g_strdup(name));
}

/* A folder that looks empty may be a mount that is away. So it is believed only if it is the very folder that
 * was last seen with files, whose identity is saved under the name "". */
static bool is_believed(Scan *scan) {
    Folder *folder = scan->folder;
    struct statx status;
    g_autofree char *itself = g_strconcat(folder->root, "/.", NULL);
    if (!scan->complete || !file_stat(folder, AT_FDCWD, itself, &status))
        return false;
    status.stx_size = 0;
    status.stx_mtime = (struct statx_timestamp){0};
    Version identity = version_of(folder, &status);
    if (scan->any_file || !tranche_state_get(folder->context, ""))
        tranche_state_set(folder->context, "", identity.text);
    const char *saved = tranche_state_get(folder->context, "");
    g_ptr_array_add(scan->seen, (char *)saved);
    return scan->any_file || (!folder->poll && strcmp(saved, identity.text) == 0);
}

static void forget_missing(Scan *scan) {
    Folder *folder = scan->folder;
    if (!is_believed(scan))
        return;
    Census census = {.missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    tranche_state_each(folder->context, count_state, &census);
    if (census.count > scan->seen->len) {
        g_autoptr(GHashTable) seen = census.seen = g_hash_table_new(NULL, NULL);
        for (unsigned i = 0; i < scan->seen->len; i++)
            g_hash_table_add(seen, scan->seen->pdata[i]);
        tranche_state_each(folder->context, count_state, &census);
    }

    GHashTableIter iterator;
    void *name;
    for (g_hash_table_iter_init(&iterator, census.missing); g_hash_table_iter_next(&iterator, &name, NULL);)
        if (!folder->poll || g_hash_table_contains(folder->missing, name))
            tranche_state_set(folder->context, name, NULL);
    g_hash_table_unref(folder->missing);
    folder->missing = census.missing;
}

static int compare_arrivals(const void *a, const void *b) {
    const Arrival *x = a, *y = b;
    return x->changed != y->changed ? (x->changed > y->changed) - (x->changed < y->changed)
                                    : strcmp(x->name, y->name);
}

void folder_detach(Folder *folder) {
    events_unwatch(folder, "");
    g_hash_table_remove_all(folder->uses);
    g_hash_table_remove_all(folder->candidates);
    g_hash_table_remove_all(folder->renamed);
    g_queue_clear_full(&folder->touched, g_free);
    folder->attached = false;
    folder->scan_at = 1;
}

static bool folder_attach(Scan *scan) {
    Folder *folder = scan->folder;
    struct stat status;
    bool there = stat(folder->root, &status) == 0;
    if (!there)
        scan_fail(scan, "find", folder->root);
    if (folder->attached && (!there || status.st_dev != folder->device || status.st_ino != folder->inode))
        folder_detach(folder);
    if (there && !folder->attached) {
        folder->device = status.st_dev;
        folder->inode = status.st_ino;
        folder->remote = is_remote(folder->root);
        folder->poll = folder->poll_setting ?: folder->remote ? REMOTE_POLL : 0;
    }
    return folder->attached = there;
}

void folder_scan(Folder *folder, const char *name) {
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    g_autoptr(GArray) arrivals = g_array_new(false, false, sizeof(Arrival));
    Scan scan = {folder, seen, arrivals, .complete = true};
    gint64 began = g_get_monotonic_time();
    if (!*name)
        g_clear_pointer(&folder->scan_trouble, g_free);
    if (*name || folder_attach(&scan))
        scan_folder(&scan, name, 0);
    if (!*name)
        forget_missing(&scan);

    g_array_sort(arrivals, compare_arrivals);
    for (unsigned i = 0; i < arrivals->len; i++) {
        g_autofree char *own = g_array_index(arrivals, Arrival, i).name;
        file_look(folder, own, false);
    }
    /* A folder that takes long to scan is not scanned all the time. */
    gint64 now = g_get_monotonic_time(), pause = folder->attached && folder->poll ? folder->poll
                                                 : scan.complete                  ? 0
                                                                                  : RETRY_EVERY;
    gint64 next = pause ? now + MAX(pause, 2 * (now - began)) : 0;
    folder->scan_at = *name ? earliest(folder->scan_at, next) : next;
}

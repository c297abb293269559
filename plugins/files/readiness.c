#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* For a file that was written by someone whose open was not seen, so that their close may not be either. */
#define UNSEEN_WRITER_PATIENCE (60 * SECOND)
#define OPEN_RECHECK SECOND

bool file_stat(const Folder *folder, int at, const char *path, struct statx *status) {
    return statx(at, path,
                 AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT |
                     (folder->remote && at == AT_FDCWD ? AT_STATX_FORCE_SYNC : 0),
                 STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME | STATX_BTIME, status) == 0;
}

static gint64 nanoseconds(struct statx_timestamp time) {
    return (gint64)((guint64)time.tv_sec * 1000000000 + time.tv_nsec);
}

static char *put_hex(char *at, guint64 number) {
    do
        *at++ = "0123456789abcdef"[number % 16];
    while (number /= 16);
    *at++ = ':';
    return at;
}

/* The birth tells a new file from a deleted one whose inode it was given. A network file system may number
 * its files anew at each mount, so there neither counts. This runs for every file of a scan, hence no printf.
 */
Version version_of(const Folder *folder, const struct statx *status) {
    Version version;
    char *at = put_hex(put_hex(version.text, status->stx_size), (guint64)nanoseconds(status->stx_mtime));
    if (!folder->remote)
        at = put_hex(put_hex(at, status->stx_ino),
                     status->stx_mask & STATX_BTIME ? (guint64)nanoseconds(status->stx_btime) : 0);
    at[-1] = '\0';
    return version;
}

bool version_has_fired(const char *state, const Version *version) {
    return state && *state != STATE_OPEN && strcmp(state + 1, version->text) == 0;
}

static void state_set(Folder *folder, const char *name, char letter, const Version *version) {
    char state[sizeof version->text + 1];
    snprintf(state, sizeof state, "%c%s", letter, version->text);
    tranche_state_set(folder->context, name, state);
}

/* 1 if it is open for writing, 0 if not, and -1 if the kernel will not say: it tells only a file's owner. */
static int ask_kernel(const Folder *folder, const char *path) {
    int fd = folder->remote ? -1 : open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | O_NOATIME);
    if (fd < 0)
        return -1;
    int answer = fcntl(fd, F_SETLEASE, F_RDLCK) == 0 ? 0 : errno == EAGAIN ? 1 : -1;
    close(fd);
    return answer;
}

static bool is_being_written(Folder *folder, const char *name, const char *path, Candidate *candidate,
                             gint64 now) {
    int answer = ask_kernel(folder, path);
    if (answer >= 0) {
        candidate->due = now + OPEN_RECHECK;
        return answer;
    }
    const Use *use = g_hash_table_lookup(folder->uses, name);
    if (!use_is_writing(use))
        return false;
    candidate->due = use->opens > 0 ? 0 : candidate->since + MAX(UNSEEN_WRITER_PATIENCE, folder->settle);
    if (candidate->due && candidate->due <= now) {
        g_hash_table_remove(folder->uses, name);
        return false;
    }
    if (g_strcmp0(tranche_state_get(folder->context, name), (char[]){STATE_OPEN, '\0'}) != 0)
        state_set(folder, name, STATE_OPEN, &(Version){""});
    return true;
}

static const char *marker_obstacle(const Folder *folder, const char *name, const struct statx *file) {
    g_autofree char *marker = marker_for(folder, name), *path = folder_path(folder, marker);
    struct statx status;
    if (!file_stat(folder, AT_FDCWD, path, &status))
        return "its marker has not come";
    /* A time of change can be set to anything, and the inode's changes with a mere chmod. */
    if (nanoseconds(status.stx_ctime) < MIN(nanoseconds(file->stx_mtime), nanoseconds(file->stx_ctime)))
        return "its marker is older than it is";
    return NULL;
}

static const char *find_obstacle(Folder *folder, const char *name, const char *path,
                                 const struct statx *status, Candidate *candidate, gint64 now) {
    const char *marker = folder->marker ? marker_obstacle(folder, name, status) : NULL;
    const Use *use = g_hash_table_lookup(folder->uses, name);
    bool settled = candidate->renamed || folder->marker || now - candidate->since >= folder->settle;
    candidate->due = 0;
    candidate->lacks_marker = marker;
    if (marker || (gint64)status->stx_size < folder->min_size)
        return marker ?: "it is smaller than min-size";
    /* Asking the kernel causes events, so that is done only where it matters. */
    if ((settled || use_is_writing(use)) && is_being_written(folder, name, path, candidate, now)) {
        /* If nothing more is written, this is also when it will have settled. */
        if (!settled)
            candidate->due = earliest(candidate->due, candidate->since + folder->settle);
        return "it is open for writing";
    }
    candidate->due = candidate->since + folder->settle;
    return settled ? NULL : "it has not been unchanged for as long as settle says";
}

static void fire(Folder *folder, const char *name, const char *path, const Version *version) {
    g_autofree char *tag =
        folder->done || folder->failed ? g_strconcat(version->text, " ", name, NULL) : NULL;
    state_set(folder, name, STATE_FIRED, version);
    tranche_submit(folder->context, (const char *[]){"FILE", path, NULL}, tag, path);
}

void file_look(Folder *folder, const char *name, bool renamed) {
    g_autofree char *path = folder_path(folder, name);
    struct statx status;
    bool found = file_stat(folder, AT_FDCWD, path, &status);
    if (!found || !S_ISREG(status.stx_mode)) {
        /* A poll forgets more slowly, since a mount may be away. */
        if (found || (errno == ENOENT && !folder->poll))
            tranche_state_set(folder->context, name, NULL);
        g_hash_table_remove(folder->candidates, name);
        return;
    }
    Version version = version_of(folder, &status);
    if (version_has_fired(tranche_state_get(folder->context, name), &version)) {
        g_hash_table_remove(folder->candidates, name);
        return;
    }

    gint64 now = g_get_monotonic_time();
    const Candidate *known = g_hash_table_lookup(folder->candidates, name);
    Candidate candidate =
        known && strcmp(known->version.text, version.text) == 0 ? *known : (Candidate){version, .since = now};
    candidate.renamed |= renamed;
    if ((candidate.obstacle = find_obstacle(folder, name, path, &status, &candidate, now))) {
        g_hash_table_insert(folder->candidates, g_strdup(name), g_memdup2(&candidate, sizeof candidate));
        folder->look_at = earliest(folder->look_at, candidate.due);
        return;
    }
    fire(folder, name, path, &version);
    g_hash_table_remove(folder->candidates, name);
}

typedef struct {
    gint64 since;
    char *name;
} Due;

static int compare_due(const void *a, const void *b) {
    const Due *x = a, *y = b;
    return x->since != y->since ? (x->since > y->since) - (x->since < y->since) : strcmp(x->name, y->name);
}

void files_look_due(Folder *folder, gint64 now) {
    g_autoptr(GArray) due = g_array_new(false, false, sizeof(Due));
    GHashTableIter iterator;
    void *name, *value;
    folder->look_at = 0;
    for (g_hash_table_iter_init(&iterator, folder->candidates);
         g_hash_table_iter_next(&iterator, &name, &value);) {
        const Candidate *candidate = value;
        if (candidate->due && candidate->due <= now)
            g_array_append_vals(due, &(Due){candidate->since, g_strdup(name)}, 1);
        else
            folder->look_at = earliest(folder->look_at, candidate->due);
    }
    /* In the order in which they came. */
    g_array_sort(due, compare_due);
    for (unsigned i = 0; i < due->len; i++) {
        g_autofree char *own = g_array_index(due, Due, i).name;
        file_look(folder, own, false);
    }
    /* Each pass goes over all candidates, so a long list is passed over less often. */
    if (folder->look_at)
        folder->look_at = MAX(folder->look_at, now + g_hash_table_size(folder->candidates));
}

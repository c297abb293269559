#include "mail.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

/* A link beside each attachment's folder, whose target is the id of its batch. */
#define NOTE ".batch"
#define SWEEP_EVERY G_TIME_SPAN_HOUR
/* One with no note may be of a batch that was submitted just before a crash. */
#define UNNOTED_SECONDS (30 * 24 * 3600)

static bool folder_sync(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool good = fd >= 0 && fsync(fd) == 0;
    return (fd < 0 || close(fd) == 0) && good;
}

TrancheResult spool_store(TrancheContext *context, GPtrArray *paths) {
    const char *name;
    for (uint32_t i = 0; (name = tranche_get_item(context, "attach", i)); i++) {
        g_autofree char *folder = g_build_filename(tranche_folder(context), "XXXXXX", NULL);
        size_t size;
        const void *content = tranche_get_content(context, "attach", i, &size);
        if (!g_mkdtemp(folder))
            return FAIL(context, "cannot store %s: %s", name, g_strerror(errno));
        char *path = g_build_filename(folder, name, NULL);
        g_ptr_array_add(paths, path);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        errno = fd < 0 ? errno : ENOSPC;
        bool good = fd >= 0 && write(fd, content, size) == (ssize_t)size && fsync(fd) == 0 &&
                    folder_sync(folder) && folder_sync(tranche_folder(context));
        TrancheResult r =
            good ? TRANCHE_FINISHED : FAIL(context, "cannot store %s: %s", name, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        if (r)
            return r;
    }
    return TRANCHE_FINISHED;
}

void spool_discard(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *note = g_strconcat(folder, NOTE, NULL);
    unlink(path);
    if (g_file_test(note, G_FILE_TEST_IS_SYMLINK) && rmdir(folder) == 0)
        unlink(note);
}

void spool_assign(const GPtrArray *paths, uint64_t batch) {
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *folder = g_path_get_dirname(paths->pdata[i]),
                        *note = g_strconcat(folder, NOTE, NULL), *id = g_strdup_printf("%" PRIu64, batch);
        if (symlink(id, note) == 0 && !batch)
            spool_discard(paths->pdata[i]);
    }
}

static bool is_needed(const char *folder, const uint64_t *ids, size_t count) {
    g_autofree char *note = g_strconcat(folder, NOTE, NULL), *text = g_file_read_link(note, NULL);
    struct stat status;
    if (!text)
        return stat(folder, &status) < 0 || time(NULL) - status.st_mtime < UNNOTED_SECONDS;
    for (size_t i = 0; i < count; i++)
        if (ids[i] == g_ascii_strtoull(text, NULL, 10))
            return true;
    return false;
}

void spool_sweep(TrancheContext *context) {
    static gint64 swept_at;
    if (swept_at && g_get_monotonic_time() - swept_at < SWEEP_EVERY)
        return;
    swept_at = g_get_monotonic_time();
    size_t count;
    const uint64_t *ids = tranche_batch_list(context, NAME, NULL, &count);
    g_autoptr(GDir) all = ids ? g_dir_open(tranche_folder(context), 0, NULL) : NULL;
    for (const char *name; all && (name = g_dir_read_name(all));) {
        g_autofree char *folder = g_build_filename(tranche_folder(context), name, NULL),
                        *note = g_strconcat(folder, NOTE, NULL);
        g_autoptr(GDir) inside =
            strchr(name, '.') || is_needed(folder, ids, count) ? NULL : g_dir_open(folder, 0, NULL);
        g_autofree char *path = inside ? g_build_filename(folder, g_dir_read_name(inside), NULL) : NULL;
        if (!inside)
            continue;
        unlink(path);
        rmdir(folder);
        unlink(note);
    }
}

#include "transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEP_BYTES (8 << 20)
#define NAMESAKES_MAX 1000000

static void fd_close(int *fd) {
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    errno = error;
}
#define AUTO_FD __attribute__((cleanup(fd_close))) int

static char *destination(const Transfer *transfer, int number) {
    if (number == 0)
        return g_build_filename(transfer->folder, transfer->name, NULL);
    const char *name = transfer->name, *dot = strrchr(name, '.');
    const char *extension = dot && dot > name && strlen(dot) < 32 ? dot : "";
    g_autofree char *ending = g_strdup_printf(".%d%s", number, extension);
    size_t stem = MIN(strlen(name) - strlen(extension), NAME_MAX - strlen(ending));
    return g_strdup_printf("%s/%.*s%s", transfer->folder, (int)stem, name, ending);
}

static int rename_without_replacing(const char *from, const char *to) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS has no such rename. */
    return errno == EINVAL && link(from, to) == 0 ? unlink(from) : -1;
}

static bool sync_folder(const char *path) {
    AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A drop box may be writable and not readable. */
    return fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL;
}

static char *place(const Transfer *transfer, const char *from) {
    for (int number = 0; number < NAMESAKES_MAX; number++) {
        g_autofree char *to = destination(transfer, number);
        if ((transfer->existing == EXISTING_REPLACE ? rename(from, to)
                                                    : rename_without_replacing(from, to)) == 0)
            return sync_folder(transfer->folder) ? g_steal_pointer(&to) : NULL;
        if (errno != EEXIST || transfer->existing == EXISTING_FAIL)
            break;
    }
    return NULL;
}

static bool same_version(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool same_content(int source, const char *path) {
    AUTO_FD other = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    char a[1 << 16], b[sizeof a];
    for (off_t at = 0;; at += sizeof a) {
        ssize_t size = pread(source, a, sizeof a, at);
        if (size < 0 || pread(other, b, sizeof b, at) != size || memcmp(a, b, (size_t)size) != 0)
            return false;
        if ((size_t)size < sizeof a)
            return true;
    }
}

static char *find_earlier_copy(const Transfer *transfer, int source, const struct stat *status) {
    for (int number = 0; transfer->resumed && number < NAMESAKES_MAX; number++) {
        g_autofree char *path = destination(transfer, number);
        struct stat other;
        if (lstat(path, &other) < 0)
            break;
        if (same_version(status, &other) && same_content(source, path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool write_copy(const Transfer *transfer, int source, const struct stat *status, const char *path) {
    unlink(path);
    AUTO_FD copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status->st_mode & 0777);
    ssize_t size = -1;
    for (off_t done = 0; copy >= 0 && (size = sendfile(copy, source, &done, STEP_BYTES)) > 0;) {
        tranche_progress(transfer->context, (uint64_t)done, (uint64_t)status->st_size);
        if (tranche_stopping(transfer->context)) {
            errno = ECANCELED;
            return false;
        }
    }
    struct stat after;
    if (size < 0 || fstat(source, &after) < 0)
        return false;
    if (!same_version(status, &after)) {
        errno = EBUSY;
        return false;
    }
    /* Not every file system keeps times. */
    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
    return fsync(copy) == 0;
}

static char *copy_over(const Transfer *transfer, int source, const struct stat *status) {
    char *placed = find_earlier_copy(transfer, source, status);
    if (placed)
        return placed;
    /* Hidden, so that no trigger takes it; and the same on each try, so that none is left behind. */
    g_autofree char *temporary =
        g_strdup_printf("%s/.tranche-%" G_GUINT64_FORMAT "-%08x.tmp", transfer->folder,
                        tranche_id(transfer->context), g_str_hash(transfer->source));
    placed = write_copy(transfer, source, status, temporary) ? place(transfer, temporary) : NULL;
    int error = errno;
    if (!placed)
        unlink(temporary);
    errno = error;
    return placed;
}

char *transfer_run(const Transfer *transfer) {
    struct stat status, now;
    if (g_mkdir_with_parents(transfer->folder, 0777) < 0)
        return NULL;
    g_autofree char *origin = g_path_get_dirname(transfer->source), *own_name = destination(transfer, 0);
    if (stat(transfer->source, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode) || (stat(own_name, &now) == 0 && now.st_ino == status.st_ino &&
                                     now.st_dev == status.st_dev && status.st_nlink == 1)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : S_ISREG(status.st_mode) ? EEXIST : EINVAL;
        return NULL;
    }
    char *placed = transfer->move ? place(transfer, transfer->source) : NULL;
    if (placed || (transfer->move && errno != EXDEV))
        return placed;

    /* Or each try would leave one more copy of a file that stays. */
    if (transfer->move && access(origin, W_OK) < 0)
        return NULL;
    AUTO_FD source = open(transfer->source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source < 0 || fstat(source, &status) < 0 || !(placed = copy_over(transfer, source, &status)))
        return NULL;
    /* A file that has taken its name meanwhile is not the one that was copied. */
    bool still_there =
        stat(transfer->source, &now) == 0 && now.st_ino == status.st_ino && same_version(&now, &status);
    if (transfer->move && still_there && (unlink(transfer->source) < 0 || !sync_folder(origin)))
        g_clear_pointer(&placed, g_free);
    return placed;
}

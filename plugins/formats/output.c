#include "output.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The disk starts on each such part at once, so that little is left for the sync. */
#define WRITEBACK_BYTES (2 * MIB)
#define COPY_BYTES (256 * KIB)

typedef struct {
    char *target, *folder, *hidden, *finished;
} Names;

static void names_clear(Names *names) {
    g_free(names->target);
    g_free(names->folder);
    g_free(names->hidden);
    g_free(names->finished);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Names, names_clear)

static void fd_close(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

/* A link stays a link, and its target is replaced. */
static Names names_of(TrancheContext *context) {
    const char *path = tranche_get_string(context, "path");
    g_autofree char *real = realpath(path, NULL), *base = g_path_get_basename(real ?: path),
                    *own = g_strdup_printf("%d", getpid());
    Names names = {g_strdup(real ?: path), g_path_get_dirname(real ?: path)};
    names.hidden =
        g_strdup_printf("%s/.%.180s.%s.part", names.folder, base, tranche_run_name(context) ?: own);
    names.finished = g_strconcat(names.hidden, ".part", NULL);
    return names;
}

static bool is_zipped(TrancheContext *context) {
    return g_str_has_suffix(tranche_get_string(context, "path"), ".gz");
}

static TrancheResult fail_to(TrancheContext *context, const char *verb) {
    return FAIL(context, "cannot %s %s: %s", verb, tranche_get_string(context, "path"), g_strerror(errno));
}

static bool write_all(int fd, const void *data, size_t size) {
    for (ssize_t count; size > 0; size -= (size_t)count, data = (const char *)data + count)
        if ((count = write(fd, data, size)) < 0)
            return false;
    return true;
}

static bool folder_sync(const char *path) {
    __attribute__((cleanup(fd_close))) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder that may be written and not listed cannot be opened. */
    return fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL;
}

/* It is as private as the file that it will replace, from its first byte. */
static int hidden_open(const char *path, const char *target, int flags) {
    struct stat old, own;
    bool replaces = stat(target, &old) == 0;
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, replaces ? 0600 : 0666);
    if (fd >= 0 && fstat(fd, &own) == 0 && (!S_ISREG(own.st_mode) || own.st_nlink > 1)) {
        close(fd);
        errno = EEXIST;
        return -1;
    }
    if (fd >= 0 && replaces) {
        bool same_group = fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
        fchmod(fd, old.st_mode & (same_group ? 0777 : 0707));
    }
    return fd;
}

static int hidden_create(const char *path, const char *target) {
    unlink(path);
    return hidden_open(path, target, O_CREAT | O_EXCL);
}

static TrancheResult output_resume(TrancheContext *context, Output *output, const Names *names,
                                   const char *saved) {
    struct stat status;
    output->size = output->sent = g_ascii_strtoull(saved, NULL, 10);
    output->kept = true;
    output->fd = hidden_open(names->hidden, names->target, 0);
    output->open = output->fd >= 0;
    if (!output->open && errno != ENOENT)
        return fail_to(context, "write");
    /* The lock waits for an attempt that is still dying. */
    if (!output->open || flock(output->fd, LOCK_EX) < 0 || fstat(output->fd, &status) < 0 ||
        (uint64_t)status.st_size < output->size)
        return REFUSE(
            context,
            "%s, which held its rows so far, is gone or cut short; restart with --fresh to begin again",
            names->hidden);
    return ftruncate(output->fd, (off_t)output->size) < 0 || lseek(output->fd, 0, SEEK_END) < 0
               ? fail_to(context, "write")
               : TRANCHE_FINISHED;
}

TrancheResult output_init(TrancheContext *context) {
    Output *output = tranche_plan(context);
    const char *path = tranche_get_string(context, "path"), *saved = tranche_resume_data(context);
    g_auto(Names) names = names_of(context);
    struct stat status;
    /* A device or a pipe cannot be replaced, nor can rows be taken back from it. */
    bool is_stdout = streq(path, "/dev/stdout") || streq(path, "/dev/stderr");
    output->direct = is_stdout || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    if (saved && !output->direct)
        return output_resume(context, output, &names, saved);
    output->fd = is_stdout
                     ? fcntl(streq(path, "/dev/stdout") ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 3)
                 : output->direct ? open(path, O_WRONLY | O_CLOEXEC)
                                  : hidden_create(names.hidden, names.target);
    output->open = output->fd >= 0;
    output->size = saved ? 0 : output->head.size;
    return output->open && (output->direct || flock(output->fd, LOCK_EX) == 0 || errno == ENOLCK) &&
                   write_all(output->fd, output->head.text, output->size)
               ? TRANCHE_FINISHED
               : fail_to(context, "write");
}

TrancheResult output_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Output *output = tranche_plan(context);
    const Cell *text = tranche_work(context);
    if (!write_all(output->fd, text->text, text->size))
        return fail_to(context, "write");
    output->size += text->size;
    uint64_t whole = output->size / WRITEBACK_BYTES * WRITEBACK_BYTES;
    if (whole > output->sent) {
        sync_file_range(output->fd, (off_t)output->sent, (off_t)(whole - output->sent),
                        SYNC_FILE_RANGE_WRITE);
        output->sent = whole;
    }
    return TRANCHE_FINISHED;
}

static bool copy_zipped(int from, int to, char *buffer) {
    g_autofree struct isal_zstream *zip = g_new(struct isal_zstream, 1);
    g_autofree uint8_t *space = g_malloc(ISAL_DEF_LVL1_DEFAULT), *out = g_malloc(COPY_BYTES);
    isal_deflate_init(zip);
    zip->gzip_flag = IGZIP_GZIP;
    zip->level = 1;
    zip->level_buf = space;
    zip->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
    zip->avail_in = 0;
    for (off_t offset = 0; zip->internal_state.state != ZSTATE_END;) {
        ssize_t size = zip->avail_in || zip->end_of_stream ? 0 : pread(from, buffer, COPY_BYTES, offset);
        if (size > 0) {
            zip->next_in = (uint8_t *)buffer;
            zip->avail_in = (uint32_t)size;
            offset += size;
        }
        zip->end_of_stream |= zip->avail_in == 0;
        zip->next_out = out;
        zip->avail_out = COPY_BYTES;
        if (size < 0 || isal_deflate(zip) != COMP_OK || !write_all(to, out, COPY_BYTES - zip->avail_out))
            return false;
    }
    return true;
}

static bool copy_make(TrancheContext *context, int from, const Names *names, struct stat *status) {
    __attribute__((cleanup(fd_close))) int to = hidden_create(names->finished, names->target);
    g_autofree char *buffer = g_malloc(COPY_BYTES);
    ssize_t size = 0;
    for (off_t offset = 0;
         to >= 0 && !is_zipped(context) && (size = pread(from, buffer, COPY_BYTES, offset)) > 0;
         offset += size)
        if (!write_all(to, buffer, (size_t)size))
            return false;
    return to >= 0 && size == 0 && (!is_zipped(context) || copy_zipped(from, to, buffer)) &&
           fdatasync(to) == 0 && fstat(to, status) == 0;
}

/* It saves its size; and at the end the inode that will be renamed, or 0 for none. */
TrancheResult output_save(TrancheContext *context) {
    Output *output = tranche_plan(context);
    g_auto(Names) names = names_of(context);
    bool complete = tranche_complete(context), resumable = tranche_run_name(context),
         unused = output->only_if_used && output->size == output->head.size && access(names.target, F_OK) < 0;
    bool renames = complete && !output->direct && !unused, zips = renames && is_zipped(context);
    struct stat status = {0};
    if (!output->direct && (resumable || complete) && !(complete && unused) &&
        (fdatasync(output->fd) < 0 ||
         (zips ? !copy_make(context, output->fd, &names, &status) : fstat(output->fd, &status) < 0) ||
         (resumable && (!output->kept || zips) && !folder_sync(names.folder))))
        return fail_to(context, "write");
    g_autofree char *saved =
        g_strdup_printf("%" PRIu64 " %ju", output->size, renames ? (uintmax_t)status.st_ino : 0);
    tranche_checkpoint(context, saved);
    output->kept = resumable;
    return TRANCHE_FINISHED;
}

TrancheResult output_publish(TrancheContext *context) {
    Output *output = tranche_plan(context);
    g_auto(Names) names = names_of(context);
    uint64_t inode = g_ascii_strtoull(strchr(tranche_resume_data(context), ' '), NULL, 10);
    struct stat status;
    if (inode && rename(is_zipped(context) ? names.finished : names.hidden, names.target) < 0) {
        if (errno != ENOENT)
            return fail_to(context, "replace");
        if (stat(names.target, &status) < 0 || status.st_ino != inode)
            return REFUSE(context,
                          "%s was about to be renamed into place, and is no longer there; if it was not "
                          "taken from there, "
                          "restart with --fresh to write it again",
                          names.target);
    }
    if (!inode || is_zipped(context))
        unlink(names.hidden);
    if (output)
        output->published = true;
    return !inode || folder_sync(names.folder) ? TRANCHE_FINISHED : fail_to(context, "sync the folder of");
}

void output_publish_copy(TrancheContext *context) {
    const Output *output = tranche_plan(context);
    g_auto(Names) names = names_of(context);
    if (output->open && !output->direct && !output->published && output->size > output->head.size &&
        !tranche_stopping(context) &&
        !(copy_make(context, output->fd, &names, &(struct stat){0}) &&
          rename(names.finished, names.target) == 0)) {
        tranche_log(context, TRANCHE_WARNING, "cannot write %s: %s", names.target, g_strerror(errno));
        unlink(names.finished);
    }
}

void output_stop(TrancheContext *context) {
    Output *output = tranche_plan(context);
    if (output->open && !output->direct && !output->kept && !output->published) {
        g_auto(Names) names = names_of(context);
        unlink(names.hidden);
        unlink(names.finished);
    }
    if (output->open)
        close(output->fd);
}

const Cell **cells_as_text(TrancheContext *context, TrancheConverter *const *converters,
                           const TrancheBlock *block, size_t *size) {
    const Cell **columns = NEW(context, const Cell *, block->width);
    size_t sum = 0;
    for (uint32_t i = 0; i < block->width; i++) {
        Cell *texts = converters[i] ? NEW(context, Cell, block->rows) : NULL;
        if (texts)
            tranche_convert(context, converters[i], block->columns[i], texts, block->rows);
        const Cell *cells = columns[i] = texts ?: block->columns[i];
        for (uint32_t row = 0; row < block->rows; row++)
            sum += cells[row].size;
    }
    *size = sum;
    return columns;
}

void output_hand_over(TrancheContext *context, const char *start, const char *end) {
    Cell *text = NEW(context, Cell, 1);
    *text = cell_text(start, (size_t)(end - start));
    tranche_set_work(context, text);
}

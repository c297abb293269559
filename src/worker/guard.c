#include "worker/guard.h"

#include <sys/stat.h>

typedef struct {
    char text[64];
} Stamp;

/* No inode number: a network file system may change those when it is mounted again. */
static Stamp stamp_of(const struct stat *status) {
    Stamp stamp;
    snprintf(stamp.text, sizeof stamp.text, "%jd %jd.%ld", (intmax_t)status->st_size,
             (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return stamp;
}

static char *real_folder(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    return realpath(folder, NULL);
}

void guard_put(GString *message, const char *path) {
    struct stat status;
    g_autofree char *folder = real_folder(path);
    record_put(message, "guard-file", path);
    record_put(message, "guard-folder", folder);
    record_put(message, "guard-stamp", lstat(path, &status) == 0 ? stamp_of(&status).text : NULL);
}

int guard_check(Record order, Fault *fault) {
    const char *path = record_get(order, "guard-file");
    struct stat status;
    if (!path)
        return 0;
    if (lstat(path, &status) < 0)
        return fault_failed(fault, "the file that set it off is gone: %.500s: %m", path);
    g_autofree char *folder = real_folder(path);
    if (!S_ISREG(status.st_mode) || !streq(folder, record_get(order, "guard-folder")))
        return fault_failed(
            fault,
            "%.500s has been replaced by a link, or by something else that is not the file that was seen",
            path);
    /* Before a later attempt, the job itself or a person may have changed it on purpose. */
    if (record_number(order, "attempt", 0) == 1 &&
        !streq(stamp_of(&status).text, record_get(order, "guard-stamp")))
        return fault_set(fault, FAULT_WRONG_STATUS,
                         "%.500s changed while the batch waited; its new content gets a batch of its own",
                         path);
    return 0;
}

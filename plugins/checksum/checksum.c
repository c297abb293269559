#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <tranche/plugin.h>
#include <unistd.h>

static TrancheResult fail(TrancheContext *context, const char *path) {
    int error = errno;
    int inputs_fault =
        error == ENOENT || error == ENOTDIR || error == EACCES || error == EISDIR || error == ELOOP;
    return tranche_result(context, inputs_fault ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR,
                          "cannot read %s: %s", path, strerror(error));
}

static TrancheResult digest(TrancheContext *context, const char *path, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail(context, path);
    /* A pipe or a character device may never end. */
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "%s is not a regular file", path);

    static guchar chunk[256 * 1024];
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    uint64_t done = 0;
    for (ssize_t size; (size = read(fd, chunk, sizeof chunk)) != 0; done += (uint64_t)size) {
        if (size < 0)
            return fail(context, path);
        g_checksum_update(sum, chunk, size);
        tranche_progress(context, done, (uint64_t)status.st_size);
    }
    tranche_output(context, "sha256", "%s", g_checksum_get_string(sum));
    return TRANCHE_FINISHED;
}

static TrancheResult execute(TrancheContext *context) {
    const char *path = tranche_get_string(context, "FILE");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(context, path);
    TrancheResult result = digest(context, path, fd);
    close(fd);
    return result;
}

static const TrancheParam params[] = {
    {.name = "FILE", .type = TRANCHE_PATH, .flags = TRANCHE_REQUIRED, .description = "The file to read"},
    {0},
};

static const TrancheJob jobs[] = {
    {
        .name = "checksum",
        .version = "1.0",
        .description = "Compute the SHA-256 of a file, as the output sha256",
        .params = params,
        .flags = TRANCHE_JOB_REPEATABLE,
        .execute = execute,
    },
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs));

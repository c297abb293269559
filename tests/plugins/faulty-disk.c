/* Preloaded into the daemon, to stand in for a bad or a slow disk.
 *   FAULTY_DISK_FLAG        while this file exists, syncs fail with EIO
 *   FAULTY_DISK_SYNC_USEC   each sync takes this much longer
 *   FAULTY_DISK_COUNT       a byte is appended to this file for each sync */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sync_with_faults(long call, int fd) {
    const char *flag = getenv("FAULTY_DISK_FLAG"), *delay = getenv("FAULTY_DISK_SYNC_USEC"),
               *count = getenv("FAULTY_DISK_COUNT");
    if (flag && access(flag, F_OK) == 0) {
        errno = EIO;
        return -1;
    }
    int counter = count ? open(count, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (counter >= 0 && (write(counter, ".", 1) != 1 || close(counter) < 0))
        return -1;
    if (delay)
        usleep((useconds_t)strtoul(delay, NULL, 10));
    return (int)syscall(call, fd);
}

int fsync(int fd) {
    return sync_with_faults(SYS_fsync, fd);
}

int fdatasync(int fd) {
    return sync_with_faults(SYS_fdatasync, fd);
}

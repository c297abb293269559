/* Preloaded, it makes every file system look like NFS. */
#include <sys/vfs.h>

int statfs(const char *path, struct statfs *status) {
    *status = (struct statfs){.f_type = 0x6969};
    return 0;
}

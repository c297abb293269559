#include "common/spool.h"

#include "common/protocol.h"

typedef struct {
    uint32_t size;
    char digest[64];
} Header;

static Header header_for(Record message) {
    Header header = {.size = GUINT32_TO_LE((uint32_t)message.size)};
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)message.data, message.size);
    memcpy(header.digest, digest, sizeof header.digest);
    return header;
}

int spool_append(int fd, off_t *at, Record message) {
    Header header = header_for(message);
    g_autoptr(GString) bytes = g_string_new_len((const char *)&header, sizeof header);
    record_append(bytes, message);
    ssize_t n = pwrite(fd, bytes->str, bytes->len, *at);
    if (n < 0 || fdatasync(fd) < 0)
        return -errno;
    if ((size_t)n != bytes->len)
        return -ENOSPC;
    *at += n;
    return 0;
}

GString *spool_next(int fd, off_t *at) {
    Header header;
    if (pread(fd, &header, sizeof header, *at) != sizeof header)
        return NULL;
    size_t size = GUINT32_FROM_LE(header.size);
    if (size > FRAME_TO_WORKER_MAX)
        return NULL;

    g_autoptr(GString) message = g_string_set_size(g_string_new(NULL), size);
    if (pread(fd, message->str, size, *at + (off_t)sizeof header) != (ssize_t)size)
        return NULL;
    Header expected = header_for(record_of(message));
    if (memcmp(expected.digest, header.digest, sizeof header.digest) != 0 ||
        !record_is_whole(record_of(message)))
        return NULL;
    *at += (off_t)(sizeof header + size);
    return g_steal_pointer(&message);
}

int spool_write(int fd, Record message) {
    return spool_append(fd, &(off_t){0}, message);
}

GString *spool_read(int fd) {
    return spool_next(fd, &(off_t){0});
}

#include "common/link.h"

#include <sys/socket.h>

#define HEADER sizeof(uint32_t)
#define CHUNK (64 * KIB)

void link_open(Link *link, int fd, size_t frame_max) {
    *link = (Link){.fd = fd, .frame_max = frame_max, .in = g_string_new(NULL), .out = g_string_new(NULL)};
}

void link_close(Link *link) {
    fd_close(&link->fd);
    record_free(link->in);
    record_free(link->out);
    *link = LINK_CLOSED;
}

void link_put(Link *link, Record message) {
    if (!link_is_open(link))
        return;
    uint32_t size = GUINT32_TO_LE((uint32_t)message.size);
    g_string_append_len(link->out, (const char *)&size, HEADER);
    record_append(link->out, message);
}

int link_flush(Link *link) {
    while (link_unsent(link) > 0) {
        ssize_t n = send(link->fd, link->out->str + link->sent, link_unsent(link), MSG_NOSIGNAL);
        if (n < 0 && errno != EINTR)
            return errno == EAGAIN ? 0 : -errno;
        link->sent += (size_t)MAX(n, 0);
    }
    if (link->sent > 16 * CHUNK) {
        record_free(link->out);
        link->out = g_string_new(NULL);
    } else if (link->sent > 0)
        g_string_truncate(link->out, 0);
    link->sent = 0;
    return 0;
}

int link_fill(Link *link) {
    g_string_erase(link->in, 0, (gssize)link->taken);
    link->taken = 0;

    size_t held = link->in->len, room = CLAMP(held, 2 * KIB, CHUNK);
    if (link->in->allocated_len > held + room)
        room = MIN(link->in->allocated_len - held - 1, CHUNK);
    g_string_set_size(link->in, held + room);
    ssize_t n = TEMP_FAILURE_RETRY(read(link->fd, link->in->str + held, room));
    int r = n > 0 ? 1 : n < 0 && errno == EAGAIN ? 0 : -ECONNRESET;
    g_string_truncate(link->in, held + (size_t)MAX(n, 0));
    return r;
}

int link_take(Link *link, Record *message) {
    size_t held = link_is_open(link) ? link->in->len - link->taken : 0;
    uint32_t size;
    if (held < HEADER)
        return 0;
    memcpy(&size, link->in->str + link->taken, HEADER);
    size = GUINT32_FROM_LE(size);
    if (size == 0 || size > link->frame_max)
        return -EBADMSG;
    if (held - HEADER < size)
        return 0;

    Record record = {link->in->str + link->taken + HEADER, size};
    if (!record_is_whole(record))
        return -EBADMSG;
    link->taken += HEADER + size;
    *message = record;
    return 1;
}

int link_receive(Link *link, Record *message) {
    int r;
    while ((r = link_take(link, message)) == 0)
        if ((r = link_fill(link)) < 0)
            break;
    return r;
}

/* Records over a byte stream, each behind its length in four little-endian bytes. No descriptor is ever
 * passed, so a link may run over any pipe. */
#pragma once

#include "common/record.h"

typedef struct {
    int fd;
    size_t frame_max;
    GString *in, *out;
    size_t taken, sent;
} Link;

#define LINK_CLOSED ((Link){.fd = -1})

/* Takes the descriptor. */
void link_open(Link *link, int fd, size_t frame_max);
void link_close(Link *link);

static inline bool link_is_open(const Link *link) {
    return link->fd >= 0;
}

static inline size_t link_unsent(const Link *link) {
    return link->out ? link->out->len - link->sent : 0;
}

/* Only queues. A closed link drops the message. */
void link_put(Link *link, Record message);
/* Writes what the descriptor takes. */
int link_flush(Link *link);
/* Reads once: 1 for some bytes, 0 for none yet, -ECONNRESET at the end. Earlier messages become invalid. */
int link_fill(Link *link);
/* 1 with a message, 0 if none is whole yet, -EBADMSG if the peer broke the framing. */
int link_take(Link *link, Record *message);
/* On a blocking descriptor: waits for the next message. */
int link_receive(Link *link, Record *message);

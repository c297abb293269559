#include "daemon/door.h"

#include "daemon/workers.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define HELLO_WITHIN (10 * SECOND)
#define HELLO_BYTES_MAX KIB
#define VISITORS_PER_USER_MAX 64

struct Door {
    Daemon *daemon;
    struct sockaddr_un address;
    int fd;
    sd_event_source *io;
    GQueue visitors;
};

typedef struct {
    Door *door;
    Link link;
    struct ucred peer;
    sd_event_source *io, *timer;
} Visitor;

static void visitor_free(void *data) {
    Visitor *visitor = data;
    g_queue_remove(&visitor->door->visitors, visitor);
    source_clear(&visitor->io);
    source_clear(&visitor->timer);
    link_close(&visitor->link);
    g_free(visitor);
}

static int on_visitor_late(sd_event_source *source, uint64_t time, void *data) {
    visitor_free(data);
    return 0;
}

static int on_visitor_speaks(sd_event_source *source, int fd, uint32_t events, void *data) {
    Visitor *visitor = data;
    Record hello;
    int r = link_fill(&visitor->link);
    if (r >= 0 && (r = link_take(&visitor->link, &hello)) == 0)
        return 0;
    source_clear(&visitor->io);
    if (r > 0 && message_is(hello, SAY_HELLO) &&
        !workers_admit(visitor->door->daemon->workers, &visitor->link, visitor->peer.uid, visitor->peer.pid,
                       hello)) {
        link_say(&visitor->link, SAY_DISMISS);
        link_flush(&visitor->link);
    }
    visitor_free(visitor);
    return 0;
}

static int on_knock(sd_event_source *source, int fd, uint32_t events, void *data) {
    Door *door = data;
    int connection = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0)
        return 0;
    Visitor *visitor = g_new0(Visitor, 1);
    visitor->door = door;
    link_open(&visitor->link, connection, HELLO_BYTES_MAX);
    int r =
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &visitor->peer, &(socklen_t){sizeof visitor->peer});
    unsigned alike = 0;
    LIST_FOREACH(Visitor, other, &door->visitors)
        alike += other->peer.uid == visitor->peer.uid;
    /* A real worker that is turned away just comes again. */
    if (r < 0 || alike >= VISITORS_PER_USER_MAX ||
        sd_event_add_io(door->daemon->event, &visitor->io, connection, EPOLLIN, on_visitor_speaks, visitor) <
            0) {
        visitor_free(visitor);
        return 0;
    }
    g_queue_push_tail(&door->visitors, visitor);
    timer_arm(door->daemon, &visitor->timer, HELLO_WITHIN, on_visitor_late, visitor);
    return 0;
}

int door_open(Daemon *daemon, Door **opened, Fault *fault) {
    Door *door = *opened = g_new(Door, 1);
    *door = (Door){
        daemon, {.sun_family = AF_UNIX}, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    char *path = door->address.sun_path;
    if ((size_t)snprintf(path, sizeof door->address.sun_path, "%s/worker.sock", daemon->runtime_folder) >=
        sizeof door->address.sun_path)
        return fault_failed(fault, "the path %s is too long to hold a socket", daemon->runtime_folder);
    unlink(path);
    if (door->fd < 0 || bind(door->fd, (struct sockaddr *)&door->address, sizeof door->address) < 0 ||
        chmod(path, daemon->user_mode ? 0600 : 0666) < 0 || listen(door->fd, SOMAXCONN) < 0 ||
        sd_event_add_io(daemon->event, &door->io, door->fd, EPOLLIN, on_knock, door) < 0)
        return fault_failed(fault, "cannot listen on %s: %m", path);
    return 0;
}

void door_close(Door *door) {
    if (!door)
        return;
    LIST_FOREACH(Visitor, visitor, &door->visitors)
        visitor_free(visitor);
    source_clear(&door->io);
    fd_close(&door->fd);
    g_free(door);
}

const char *door_path(const Door *door) {
    return door->address.sun_path;
}

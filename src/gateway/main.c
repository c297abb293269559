/* Accepts connections on the sockets that systemd passes, and forks for each. This process reads from none.
 */
#include "gateway/gateway.h"

#include <grp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

/* The system bus allows a user 256 connections in all. */
#define CONNECTIONS_PER_CLIENT_MAX 64
#define CONNECTIONS_MAX 200
#define SOCKETS_MAX 16
/* Then it leaves, so that an upgrade takes effect. */
#define IDLE_FOR (5 * MINUTE)

typedef struct {
    bool is_local;
    struct ucred peer;
    char name[INET6_ADDRSTRLEN]; /* its uid or its address */
} Client;

static bool client_identify(int fd, const struct sockaddr_storage *address, Client *client) {
    *client = (Client){address->ss_family == AF_UNIX};
    if (!client->is_local) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return getnameinfo((const struct sockaddr *)address, sizeof *address, client->name,
                           sizeof client->name, NULL, 0, NI_NUMERICHOST) == 0;
    }
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->peer, &(socklen_t){sizeof client->peer}) == 0 &&
           snprintf(client->name, sizeof client->name, "%u", client->peer.uid) > 0;
}

/* With the groups that it had when it connected. */
static bool become(int fd, const struct ucred *peer) {
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    socklen_t size = NGROUPS_MAX * sizeof *groups;
    if (geteuid() != 0)
        return peer->uid == geteuid();
    return getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0 &&
           setgroups(size / sizeof *groups, groups) == 0 && setresgid(peer->gid, peer->gid, peer->gid) == 0 &&
           setresuid(peer->uid, peer->uid, peer->uid) == 0;
}

static int connection_serve(int fd, const Client *client, bool user_bus, int sockets) {
    for (int i = 0; i < sockets; i++)
        close(SD_LISTEN_FDS_START + i);
    if (client->is_local && !become(fd, &client->peer))
        return EXIT_FAILURE;
    Gateway gateway = {fd, user_bus, !client->is_local};
    http_serve(&gateway);
    gateway_clear(&gateway);
    return EXIT_SUCCESS;
}

static void children_reap(GHashTable *children) {
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        g_hash_table_remove(children, GINT_TO_POINTER(pid));
}

static bool has_room(GHashTable *children, const Client *client) {
    GHashTableIter iterator;
    const char *name;
    unsigned alike = 0;
    for (g_hash_table_iter_init(&iterator, children);
         g_hash_table_iter_next(&iterator, NULL, (void **)&name);)
        alike += streq(name, client->name);
    return alike < CONNECTIONS_PER_CLIENT_MAX &&
           (client->is_local || g_hash_table_size(children) < CONNECTIONS_MAX);
}

static void on_child(int number) {
}

int main(int argc, char **argv) {
    static const char busy[] = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: "
                               "close\r\nContent-Length: 0\r\n\r\n";
    bool user_bus = argc == 2 && streq(argv[1], "--user");
    int count = sd_listen_fds(true);
    struct pollfd sockets[SOCKETS_MAX];
    if (argc != 1 + user_bus || count < 1 || count > SOCKETS_MAX) {
        fputs("tranche-rpc is started by tranche-rpc.socket. See tranche-rpc(8).\n", stderr);
        return 2;
    }
    for (int i = 0; i < count; i++) {
        sockets[i] = (struct pollfd){SD_LISTEN_FDS_START + i, POLLIN, 0};
        if (geteuid() == 0 && !user_bus && sd_is_socket_unix(sockets[i].fd, SOCK_STREAM, 1, NULL, 0) <= 0) {
            fputs("As root it serves only Unix sockets. For TCP, use tranche-rpc-tcp.socket.\n", stderr);
            return 2;
        }
    }
    signal(SIGPIPE, SIG_IGN);
    /* It only wakes the loop. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);

    g_autoptr(GHashTable) children = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int ready;
         (ready = poll(sockets, (nfds_t)count, IDLE_FOR / MSEC)) != 0 || g_hash_table_size(children) > 0;) {
        children_reap(children);
        for (int i = 0; ready > 0 && i < count; i++) {
            struct sockaddr_storage address = {0};
            CLEANUP(fd_close)
            int fd = sockets[i].revents ? accept4(sockets[i].fd, (struct sockaddr *)&address,
                                                  &(socklen_t){sizeof address}, SOCK_CLOEXEC)
                                        : -1;
            Client client;
            pid_t pid = fd >= 0 && client_identify(fd, &address, &client) && has_room(children, &client)
                            ? fork()
                            : -1;
            if (pid == 0)
                exit(connection_serve(fd, &client, user_bus, count));
            if (pid > 0)
                g_hash_table_insert(children, GINT_TO_POINTER(pid), g_strdup(client.name));
            else if (fd >= 0)
                send(fd, busy, strlen(busy), MSG_DONTWAIT);
        }
    }
    return EXIT_SUCCESS;
}

/* calls COUNT HOW...: prints the median nanoseconds of a call over one connection. HOW is "bus PATH INTERFACE
 * MEMBER" for the queue "default", or "http SOCKET|PORT REQUEST". */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>
#include <time.h>
#include <unistd.h>

static int connected(const char *where) {
    struct sockaddr_un local = {AF_UNIX};
    struct sockaddr_in tcp = {AF_INET, htons((uint16_t)strtol(where, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(*where == '/' ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    snprintf(local.sun_path, sizeof local.sun_path, "%s", where);
    return (*where == '/' ? connect(fd, &local, sizeof local) : connect(fd, &tcp, sizeof tcp)) < 0 ? -1 : fd;
}

static int call(char **how) {
    static sd_bus *bus;
    static int fd;
    char answer[16384];
    if (strcmp(how[0], "bus") == 0)
        return (bus || sd_bus_open_system(&bus) >= 0) &&
               sd_bus_call_method(bus, "io.tranche.Queue1.default", how[1], how[2], how[3], NULL, NULL, "") >=
                   0;
    fd = fd ?: connected(how[1]);
    ssize_t size = write(fd, how[2], strlen(how[2])) < 0 ? -1 : 0;
    for (ssize_t more; size >= 0 && (size < 2 || memcmp(answer + size - 2, "}\n", 2) != 0);
         size = more > 0 ? size + more : -1)
        more = read(fd, answer + size, sizeof answer - (size_t)size);
    return size > 0 && memmem(answer, (size_t)size, "\"result\"", 8);
}

static int compare(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv) {
    static long times[100000];
    size_t count = argc > 4 ? strtoul(argv[1], NULL, 10) : 0;
    for (size_t i = 0; i < count && i < sizeof times / sizeof *times; i++) {
        struct timespec before, after;
        clock_gettime(CLOCK_MONOTONIC, &before);
        if (!call(argv + 2))
            return EXIT_FAILURE;
        clock_gettime(CLOCK_MONOTONIC, &after);
        times[i] = (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec;
    }
    qsort(times, count, sizeof *times, compare);
    printf("%ld\n", times[count / 2]);
    return EXIT_SUCCESS;
}

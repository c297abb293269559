/* latency COUNT FIFO HOW...: prints the microseconds from asking for a run of "stamp" to its first
 * instruction, COUNT times. HOW is "bus NAME STAMP" for a connected client, "rename FROM FOLDER" for a file
 * that appears, or "spawn PROGRAM ARG..." for a client process. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <systemd/sd-bus.h>
#include <time.h>
#include <unistd.h>

static void must(int good, const char *what) {
    if (!good) {
        fprintf(stderr, "latency: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static void ask(char **how, const char *fifo, struct timespec *asked) {
    static sd_bus *bus;
    static int serial;
    char target[4096];
    pid_t pid;
    int status;
    if (strcmp(how[0], "bus") == 0) {
        must(bus ||
                 (sd_bus_open_system(&bus) >= 0 && sd_bus_get_unique_name(bus, &(const char *){NULL}) >= 0),
             "connecting");
        clock_gettime(CLOCK_MONOTONIC, asked);
        must(sd_bus_call_method(bus, how[1], "/io/tranche/Queue1", "io.tranche.Queue1", "SubmitCommand", NULL,
                                NULL, "asa{sv}", 2, how[2], fifo, 0) >= 0,
             "the call");
    } else if (strcmp(how[0], "rename") == 0) {
        must(close(creat(how[1], 0644)) == 0, "creating the file");
        snprintf(target, sizeof target, "%s/%d-%d", how[2], getpid(), serial++);
        clock_gettime(CLOCK_MONOTONIC, asked);
        must(rename(how[1], target) == 0, "renaming");
    } else {
        posix_spawn_file_actions_t quiet;
        posix_spawn_file_actions_init(&quiet);
        posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        clock_gettime(CLOCK_MONOTONIC, asked);
        must(posix_spawn(&pid, how[1], &quiet, NULL, how + 1, environ) == 0 &&
                 waitpid(pid, &status, 0) == pid && status == 0,
             how[1]);
        posix_spawn_file_actions_destroy(&quiet);
    }
}

int main(int argc, char **argv) {
    must(argc >= 5, "reading the arguments");
    int fifo = open(argv[2], O_RDWR | O_CLOEXEC);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        struct timespec asked, began;
        usleep(10000);
        ask(argv + 3, argv[2], &asked);
        must(read(fifo, &began, sizeof began) == sizeof began, "reading the stamp");
        printf("%ld\n", (began.tv_sec - asked.tv_sec) * 1000000 + (began.tv_nsec - asked.tv_nsec) / 1000);
    }
    return EXIT_SUCCESS;
}

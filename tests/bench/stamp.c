/* Writes the time of its first instruction to the FIFO that it is given. */
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return argc < 2 || write(open(argv[1], O_WRONLY | O_CLOEXEC), &now, sizeof now) != sizeof now;
}

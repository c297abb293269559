#include "worker/courier.h"
#include "worker/foreground.h"
#include "worker/memory.h"
#include "worker/serve.h"
#include "worker/spawn.h"

int main(int argc, char **argv) {
    bool serving = argc == 4 && streq(argv[1], "serve"), running = argc == 2 && streq(argv[1], "run"),
         remote = argc == 2 && streq(argv[1], "node");
    if (!serving && !running && !remote) {
        fputs("tranche-worker is started by tranched and by \"tranchectl run\". See tranche-worker(8).\n",
              stderr);
        return 2;
    }
    Fault fault;
    int signal_fd = spawn_prepare_process(&fault);
    if (signal_fd < 0) {
        fprintf(stderr, "%s\n", fault.text);
        return EXIT_FAILURE;
    }
    memory_kill_happened();
    return serving  ? serve(argv[2], argv[3], signal_fd)
           : remote ? node_run(signal_fd)
                    : foreground_run(signal_fd);
}

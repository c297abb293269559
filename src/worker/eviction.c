#include "worker/eviction.h"

#include <signal.h>

#define PATIENCE (200 * MSEC)

static bool watching;
static _Atomic Usec continued_at;

static void on_continue(int number) {
    continued_at = g_get_monotonic_time();
}

void eviction_watch(void) {
    watching = true;
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART}, NULL);
}

bool eviction_await(bool signalled) {
    bool suspect =
        watching && (signalled || (continued_at && g_get_monotonic_time() < continued_at + MINUTE));
    if (suspect)
        g_usleep(PATIENCE);
    return suspect;
}

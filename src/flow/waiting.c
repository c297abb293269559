/* The lock, stops and deadlines: all that makes a step wait, or keeps it from starting. */
#include "flow/engine.h"

#include <signal.h>
#include <sys/eventfd.h>

/* Once a stop is known its descriptor stays readable, so a second one is looked for this often. */
#define STOP_POLL (50 * MSEC)

static GMutex lock;
static volatile sig_atomic_t requested = STOP_NONE;
static int stop_fd = -1;
static Usec noticed_at;

void flow_request_stop(Stop stop) {
    int error = errno;
    if (requested != STOP_CUT_OFF)
        requested = stop;
    eventfd_write(stop_fd, 1);
    errno = error;
}

void flow_enter(void) {
    stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    g_mutex_lock(&lock);
}

void flow_leave(void) {
    g_mutex_unlock(&lock);
}

static Usec frame_deadline(Frame *frame) {
    Flow *flow = frame->flow;
    if (requested != STOP_ABORT || !frame->shield)
        return frame->deadline;
    Usec now = g_get_monotonic_time();
    noticed_at = noticed_at ?: now;
    Usec until = MAX(noticed_at, frame->shielded_since) + frame->shield;
    if (until > flow->extended_until)
        flow->host->extend((flow->extended_until = until) - now);
    return usec_earliest(frame->deadline, until);
}

Stop frame_must_stop(Frame *frame) {
    Stop stop = requested;
    if (stop == STOP_CUT_OFF || (stop == STOP_ABORT && !frame->shield))
        return stop;
    Usec deadline = frame_deadline(frame);
    return deadline && g_get_monotonic_time() >= deadline ? STOP_TIMEOUT : STOP_NONE;
}

bool frame_is_halted(Frame *frame, Outcome *outcome) {
    Stop stop = frame_must_stop(frame);
    if (stop == STOP_TIMEOUT)
        *outcome = outcome_fail(frame, STATUS_TECHNICAL_ERROR, "timeout", "timed out");
    else if (stop != STOP_NONE)
        *outcome = (Outcome){END_STOPPED, .status = stop == STOP_ABORT ? STATUS_ABORTED : STATUS_INTERRUPTED,
                             .code = "aborted", .message = "aborted"};
    else if (frame->invocation->exiting && !frame->shield)
        *outcome = frame->invocation->exit;
    else
        return false;
    return true;
}

void frame_wait(Frame *frame, struct pollfd *fds, unsigned count, Usec deadline) {
    Usec now = g_get_monotonic_time(), own = frame_deadline(frame);
    bool stopping = requested != STOP_NONE;
    fds[count] = (struct pollfd){stopping ? -1 : stop_fd, POLLIN, 0};
    deadline = usec_earliest(usec_earliest(deadline, own > now ? own : 0),
                             stopping || (own && own <= now) ? now + STOP_POLL : 0);
    Usec left = MAX(deadline - now, 0);
    g_mutex_unlock(&lock);
    ppoll(fds, count + 1, deadline ? &(struct timespec){left / SECOND, left % SECOND * 1000} : NULL, NULL);
    g_mutex_lock(&lock);
}

void frame_sleep(Frame *frame, Usec span) {
    ledger_flush(frame->flow->ledger, (Record){0}, &(Fault){0});
    for (Usec until = g_get_monotonic_time() + span;
         g_get_monotonic_time() < until && frame_must_stop(frame) == STOP_NONE;)
        frame_wait(frame, &(struct pollfd){0}, 0, until);
}

typedef struct {
    void (*work)(void *data);
    void *data;
} Crew;

static void *crew_member(void *data) {
    const Crew *crew = data;
    g_mutex_lock(&lock);
    crew->work(crew->data);
    g_mutex_unlock(&lock);
    return NULL;
}

void crew_run(unsigned size, void (*work)(void *data), void *data) {
    Crew crew = {work, data};
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    /* With fewer threads, the work is only slower. */
    for (GThread *thread;
         threads->len + 1 < size && (thread = g_thread_try_new("step", crew_member, &crew, NULL));)
        g_ptr_array_add(threads, thread);
    work(data);
    g_mutex_unlock(&lock);
    POINTERS_FOREACH(GThread, thread, threads)
        g_thread_join(thread);
    g_mutex_lock(&lock);
}

void crew_wait(GCond *news) {
    g_cond_wait(news, &lock);
}

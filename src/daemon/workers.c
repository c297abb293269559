#include "daemon/workers.h"

#include "common/paths.h"
#include "common/spool.h"
#include "daemon/door.h"
#include "daemon/launcher.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/random.h>

#define IDLE_FOR (5 * MINUTE)
/* Beyond one for each slot. */
#define SPARE_MAX 16
#define CONNECT_WITHIN MINUTE
#define PROBE_MIN (10 * MSEC)
#define PROBE_MAX SECOND

struct Workers {
    Daemon *daemon;
    char *program, *spool_folder;
    Door *door;
    GQueue all;        /* the most recently used first */
    GPtrArray *spools; /* of ended workers, needed until the next commit */
};

int workers_open(Daemon *daemon, Workers **opened, Fault *fault) {
    Workers *workers = *opened = g_new0(Workers, 1);
    workers->daemon = daemon;
    workers->program = path_beside_program("tranche-worker");
    workers->spool_folder = g_build_filename(daemon->state_folder, "spool", NULL);
    workers->spools = g_ptr_array_new_with_free_func(g_free);
    if (g_mkdir_with_parents(workers->spool_folder, 0700) < 0)
        return fault_failed(fault, "cannot create %s: %m", workers->spool_folder);
    return door_open(daemon, &workers->door, fault);
}

static void worker_free(void *data) {
    Worker *worker = data;
    source_clear(&worker->io);
    source_clear(&worker->timer);
    sd_bus_slot_unref(worker->slot);
    link_close(&worker->link);
    g_ptr_array_unref(worker->orders);
    g_free(worker->spool_path);
    g_free(worker->key);
    g_free(worker);
}

void workers_free(Workers *workers) {
    g_queue_clear_full(&workers->all, worker_free);
    door_close(workers->door);
    g_ptr_array_unref(workers->spools);
    g_free(workers->spool_folder);
    g_free(workers->program);
    g_free(workers);
}

void worker_ended(Worker *worker, const char *cause) {
    Workers *workers = worker->daemon->workers;
    g_queue_remove(&workers->all, worker);
    if (worker->client) {
        CLEANUP(fd_close) int fd = open(worker->spool_path, O_RDONLY | O_CLOEXEC);
        g_autoptr(GString) last_word = spool_read(fd);
        worker->client->on_ended(worker->data, record_of(last_word), cause);
    }
    g_ptr_array_add(workers->spools, g_steal_pointer(&worker->spool_path));
    daemon_want_turn(worker->daemon);
    worker_free(worker);
}

static int on_timer(sd_event_source *source, uint64_t time, void *data);

static void worker_wake_in(Worker *worker, Usec delay) {
    timer_arm(worker->daemon, &worker->timer, delay, on_timer, worker);
}

static int on_timer(sd_event_source *source, uint64_t time, void *data) {
    Worker *worker = data;
    Usec now = g_get_monotonic_time();
    if (worker->kill_at && now >= worker->kill_at) {
        worker->daemon->launcher->kill(worker);
        worker->kill_at = now + 5 * SECOND;
    }
    if (!link_is_open(&worker->link)) {
        worker->probe_delay = CLAMP(worker->probe_delay * 3 / 2, PROBE_MIN, PROBE_MAX);
        worker_wake_in(worker, worker->probe_delay);
        worker->daemon->launcher->probe(worker);
    } else if (worker->kill_at)
        worker_wake_in(worker, worker->kill_at - now);
    else if (!worker->client) {
        g_clear_pointer(&worker->key, g_free);
        daemon_want_turn(worker->daemon);
    }
    return 0;
}

void worker_set_deadline(Worker *worker, Usec delay) {
    worker->kill_at = usec_earliest(worker->kill_at, g_get_monotonic_time() + delay);
    if (link_is_open(&worker->link))
        worker_wake_in(worker, worker->kill_at - g_get_monotonic_time());
}

/* A worker closes its link only as it ends. */
static void worker_lose(Worker *worker) {
    source_clear(&worker->io);
    link_close(&worker->link);
    g_clear_pointer(&worker->key, g_free);
    worker->lost = true;
    worker->probe_delay = 0;
    worker_set_deadline(worker, SECOND);
    worker_wake_in(worker, 2 * MSEC);
}

static void worker_flush(Worker *worker) {
    /* If the write fails, the end shows on the reading side, after what is still to be read. */
    bool more = link_flush(&worker->link) == 0 && link_unsent(&worker->link) > 0;
    sd_event_source_set_io_events(worker->io, more ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static int worker_deliver(Worker *worker) {
    Record message;
    int r;
    while ((r = link_take(&worker->link, &message)) > 0)
        if (worker->client)
            worker->client->on_message(worker->data, message);
    return r;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *data) {
    Worker *worker = data;
    if (events & EPOLLOUT)
        worker_flush(worker);
    if (link_fill(&worker->link) < 0 || worker_deliver(worker) < 0)
        worker_lose(worker);
    return 0;
}

bool workers_admit(Workers *workers, Link *link, uid_t uid, pid_t pid, Record hello) {
    Worker *worker = workers_find(workers, strtoll(record_get(hello, "worker") ?: "", NULL, 16));
    if (!worker || worker->uid != uid || worker->lost || link_is_open(&worker->link) ||
        sd_event_add_io(workers->daemon->event, &worker->io, link->fd, EPOLLIN, on_io, worker) < 0)
        return false;
    worker->link = *link;
    worker->link.frame_max = FRAME_FROM_WORKER_MAX;
    *link = LINK_CLOSED;
    worker->pid = pid;
    worker->kill_at = 0;
    worker_wake_in(worker, IDLE_FOR);
    daemon_want_turn(workers->daemon);
    if (worker->client)
        worker->client->on_message(worker->data, hello);
    if (worker_deliver(worker) < 0)
        worker_lose(worker);
    return true;
}

Worker *workers_find(Workers *workers, int64_t id) {
    LIST_FOREACH(Worker, worker, &workers->all)
        if (worker->id == id)
            return worker;
    return NULL;
}

Worker *workers_adopt(Workers *workers, int64_t id, uid_t uid, const WorkerClient *client, void *data) {
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){workers->daemon, id, .uid = uid, .client = client, .data = data, .link = LINK_CLOSED};
    snprintf(worker->name, sizeof worker->name, "%016" PRIx64, id);
    worker->spool_path = g_build_filename(workers->spool_folder, worker->name, NULL);
    worker->orders = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    g_queue_push_head(&workers->all, worker);
    worker_wake_in(worker, 5 * PROBE_MIN);
    return worker;
}

static int worker_launch(Workers *workers, Worker *worker, const WorkerPlan *plan, Fault *fault) {
    CLEANUP(fd_close) int spool = open(worker->spool_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int error = spool < 0 ? errno : posix_fallocate(spool, 0, SPOOL_RESERVED);
    if (error)
        return fault_set(fault, FAULT_STORE, "cannot create %s: %s", worker->spool_path, g_strerror(error));
    char *argv[] = {workers->program, "serve", (char *)door_path(workers->door), worker->name, NULL};
    if (workers->daemon->launcher->launch(worker, plan, argv, spool, fault) < 0)
        return -EINVAL;
    /* The worker can sync the file but not its name. This overlaps with the launch. */
    CLEANUP(fd_close) int folder = open(workers->spool_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fsync(folder);
    worker_set_deadline(worker, CONNECT_WITHIN);
    return 0;
}

static char *plan_key(const WorkerPlan *plan) {
    if (!plan->groups)
        return NULL;
    GString *key = g_string_new(plan->groups);
    RECORD_FOREACH(limit, plan->request, "limit")
        g_string_append(g_string_append_c(key, ' '), limit);
    return g_string_free(key, false);
}

int workers_borrow(Workers *workers, const WorkerPlan *plan, const WorkerClient *client, void *data,
                   Worker **borrowed, Fault *fault) {
    g_autofree char *key = plan_key(plan);
    LIST_FOREACH(Worker, idle, &workers->all) {
        if (!key || idle->client || idle->uid != plan->uid || !streq(idle->key, key))
            continue;
        idle->client = client;
        idle->data = data;
        *borrowed = idle;
        return 0;
    }

    int64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return fault_failed(fault, "cannot get random bytes: %m");
    Worker *worker = workers_adopt(workers, (id & INT64_MAX) ?: 1, plan->uid, client, data);
    worker->key = g_steal_pointer(&key);
    if (worker_launch(workers, worker, plan, fault) < 0) {
        unlink(worker->spool_path);
        g_queue_remove(&workers->all, worker);
        worker_free(worker);
        return -EINVAL;
    }
    *borrowed = worker;
    return 0;
}

void worker_give_back(Worker *worker, bool reusable) {
    GQueue *all = &worker->daemon->workers->all;
    worker->client = NULL;
    if (!reusable)
        g_clear_pointer(&worker->key, g_free);
    if (link_is_open(&worker->link)) {
        worker->kill_at = 0;
        worker_wake_in(worker, IDLE_FOR);
    }
    g_queue_remove(all, worker);
    g_queue_push_head(all, worker);
    /* To dismiss it. */
    if (!worker->key || worker->daemon->stopping)
        daemon_want_turn(worker->daemon);
}

void worker_order(Worker *worker, GString *message) {
    g_ptr_array_add(worker->orders, message);
}

void worker_send_orders(Worker *worker) {
    POINTERS_FOREACH(GString, order, worker->orders)
        link_put(&worker->link, record_of(order));
    g_ptr_array_set_size(worker->orders, 0);
    if (link_is_open(&worker->link))
        worker_flush(worker);
}

void worker_send(Worker *worker, Record message) {
    if (!link_is_open(&worker->link))
        return;
    link_put(&worker->link, message);
    worker_flush(worker);
}

void workers_committed(Workers *workers) {
    Daemon *daemon = workers->daemon;
    int idle = 0;
    LIST_FOREACH(Worker, worker, &workers->all) {
        if (!worker->client && worker->key &&
            (daemon->stopping || ++idle > daemon->queue->settings.slots + SPARE_MAX))
            g_clear_pointer(&worker->key, g_free);
        if (!worker->client && !worker->key && !worker->dismissed && link_is_open(&worker->link)) {
            worker->dismissed = true;
            worker_order(worker, message_new(SAY_DISMISS));
            worker_set_deadline(worker, daemon->queue->settings.grace_period + 10 * SECOND);
        }
        if (worker->orders->len > 0)
            worker_send_orders(worker);
    }
    POINTERS_FOREACH(const char, path, workers->spools)
        unlink(path);
    g_ptr_array_set_size(workers->spools, 0);
}

void workers_rolled_back(Workers *workers) {
    LIST_FOREACH(Worker, worker, &workers->all)
        g_ptr_array_set_size(worker->orders, 0);
}

void workers_drop_stale_spools(Workers *workers) {
    g_autoptr(GDir) folder = g_dir_open(workers->spool_folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (!workers_find(workers, strtoll(name, NULL, 16)))
            g_ptr_array_add(workers->spools, g_build_filename(workers->spool_folder, name, NULL));
}

bool workers_all_gone(const Workers *workers) {
    return workers->all.length == 0;
}

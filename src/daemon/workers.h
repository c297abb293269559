/* The pool of workers. A client borrows one, and hears of its connection, its messages and its end.
 *
 * A worker counts as ended only when the launcher says that all its processes are gone, so that no work is
 * started again while it still runs. Orders wait for the next commit, and are dropped if that fails. */
#pragma once

#include "common/protocol.h"
#include "daemon/daemon.h"

/* In /var/lib. Not within the store's folder, which only root can enter. */
#define SERVICES_FOLDER "tranche-services"

typedef struct Worker Worker;

typedef struct {
    /* "hello" comes this way too. */
    void (*on_message)(void *data, Record message);
    /* With the last word from its spool, if any. The worker is freed after this. */
    void (*on_ended)(void *data, Record last_word, const char *cause);
} WorkerClient;

typedef struct {
    uid_t uid;
    const char *groups;  /* see Account. NULL asks for a new worker that is never reused */
    Record request;      /* for its "limit" fields */
    bool confined;       /* it only describes a plugin */
    const char *service; /* that it will host, which gets a folder of its own */
} WorkerPlan;

struct Worker {
    Daemon *daemon;
    int64_t id;
    char name[17];
    char *spool_path;
    uid_t uid;
    pid_t pid;
    char *key; /* what it can be reused for; NULL for nothing */
    const WorkerClient *client;
    void *data;

    Link link;
    GPtrArray *orders;
    sd_event_source *io, *timer;
    sd_bus_slot *slot; /* the launcher's pending call */
    bool lost, dismissed;
    Usec kill_at, probe_delay;
};

int workers_open(Daemon *daemon, Workers **workers, Fault *fault);
void workers_free(Workers *workers);

/* An idle worker that fits, or a new one, which is not connected yet. */
int workers_borrow(Workers *workers, const WorkerPlan *plan, const WorkerClient *client, void *data,
                   Worker **worker, Fault *fault);
/* One that an earlier daemon started. */
Worker *workers_adopt(Workers *workers, int64_t id, uid_t uid, const WorkerClient *client, void *data);
/* Once every worker has been adopted. */
void workers_drop_stale_spools(Workers *workers);
Worker *workers_find(Workers *workers, int64_t id);
bool workers_all_gone(const Workers *workers);

void worker_give_back(Worker *worker, bool reusable);
/* Takes the message. */
void worker_order(Worker *worker, GString *message);
void worker_send_orders(Worker *worker);
/* At once, for what depends on no commit. */
void worker_send(Worker *worker, Record message);
/* Kills it unless it is given back within this time. */
void worker_set_deadline(Worker *worker, Usec delay);
/* For launchers. */
void worker_ended(Worker *worker, const char *cause);

void workers_committed(Workers *workers);
void workers_rolled_back(Workers *workers);

/* For the door, which has checked the connection's first message. Takes the link if the worker is expected.
 */
bool workers_admit(Workers *workers, Link *link, uid_t uid, pid_t pid, Record hello);

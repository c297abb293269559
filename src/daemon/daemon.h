/* One queue's daemon: a single thread that works in turns.
 *
 * Events only change the open transaction or note that something is due. When no event is pending, a turn
 * decides what starts, commits once, and only then lets replies, signals and orders to workers out. If the
 * commit fails, none of them is sent, and the turn is tried again. */
#pragma once

#include "common/bus.h"
#include "queue/counts.h"

#include <systemd/sd-event.h>

typedef struct Accounts Accounts;
typedef struct Alarms Alarms;
typedef struct Calls Calls;
typedef struct Catalog Catalog;
typedef struct Events Events;
typedef struct Helpers Helpers;
typedef struct Launcher Launcher;
typedef struct Letters Letters;
typedef struct Runs Runs;
typedef struct Services Services;
typedef struct TriggerHosts TriggerHosts;
typedef struct Triggers Triggers;
typedef struct Workers Workers;

typedef struct Daemon {
    const char *name;
    bool user_mode; /* on a user's bus, serving that user alone */
    bool under_systemd;
    char *state_folder, *runtime_folder, *settings_path;
    const Launcher *launcher;

    sd_event *event;
    sd_bus *bus;
    Queue *queue;
    Accounts *accounts;
    Alarms *alarms;
    Calls *calls;
    Catalog *catalog;
    Events *events;
    Helpers *helpers;
    Letters *letters;
    Runs *runs;
    Services *services;
    TriggerHosts *trigger_hosts;
    Triggers *triggers;
    Workers *workers;

    bool turn_due;
    bool stopping;             /* running work is being cut off */
    bool leaving;              /* this is the last turn */
    char *store_fault;         /* why the last commit failed, if it did */
    Usec due_at, retention_at; /* when a turn, or retention, next has something to do; 0 for never */
    sd_event_source *clock, *retry;
} Daemon;

static inline void daemon_want_turn(Daemon *daemon) {
    daemon->turn_due = true;
}

/* A turn after this delay, for conditions that give no event. */
void daemon_want_turn_later(Daemon *daemon, Usec delay);
void daemon_turn(Daemon *daemon);
/* Rereads settings and plugins. */
int daemon_reload(Daemon *daemon, Fault *fault);

/* Sets a one-shot monotonic timer, creating it on first use. */
void timer_arm(Daemon *daemon, sd_event_source **source, Usec delay, sd_event_time_handler_t handler,
               void *data);
bool timer_is_armed(sd_event_source *source);
#define source_clear(source) g_clear_pointer(source, sd_event_source_disable_unref)

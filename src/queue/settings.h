/* A queue's settings: the defaults, then its file, then what `tranchectl set` has stored. */
#pragma once

#include "common/params.h"
#include "queue/store.h"

typedef struct {
    GString *file;      /* checked values from the file, with the defaults */
    GString *effective; /* the same after overrides; the fields below come from it */
    int slots;
    const char *submit_group, *notify;
    GString *services; /* for each a "service" field, then its own as "Name=value", and the rest as "param" */
    GString *slurm;    /* "cluster=Name=value" */
    bool fair, on_slurm;
    Usec keep_for, grace_period, trigger_timeout;
    int64_t max_waiting, max_triggers, max_pending_calls;
    double max_load, max_pressure; /* 0 for no limit */
} Settings;

extern const TrancheParam queue_settings[], service_settings[];

/* A service's section; empty if it is not enabled. */
Record settings_service(const Settings *settings, const char *name);

/* A missing file gives the defaults. On an error nothing changes. */
int settings_read_file(Settings *settings, const char *path, Fault *fault);
/* Drops the overrides whose value in the file has changed since they were made. */
void settings_drop_stale_overrides(const Settings *settings, Store *store);
/* An empty value removes the override. */
int settings_override(Settings *settings, Store *store, const Arguments *arguments, Fault *fault);
void settings_apply(Settings *settings, Store *store);
void settings_clear(Settings *settings);

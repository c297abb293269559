/* The trigger type "file".
 *
 * Events are only hints of where to look. What decides is a file's version (its inode, birth, size and time
 * of change) against the saved state, which holds the version last fired under each name. That is stored
 * with the batch, so a scan at any moment finds exactly what is still to be fired.
 *
 * A "name" is a path relative to the trigger's folder, and "" is that folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <tranche/plugin.h>

#define SECOND G_TIME_SPAN_SECOND

/* The saved state under a name is one of these letters, and then the version. */
enum {
    STATE_FIRED = 'f',
    STATE_OPEN = 'o',    /* not fired: it was seen open for writing, which a restart must not forget */
    STATE_TO_DONE = 'd', /* its batch has ended, and it is yet to be moved */
    STATE_TO_FAILED = 'e',
};

typedef struct {
    char text[96];
} Version;

/* A file that has not fired yet. */
typedef struct {
    Version version;
    gint64 since; /* when that version was first seen; monotonic, as all times here */
    gint64 due;   /* when to look again, or 0 if only an event can change anything */
    bool renamed; /* it arrived as this version */
    bool lacks_marker;
    const char *obstacle;
} Candidate;

/* What events have shown of a file that is open, whatever its name. */
typedef struct {
    int opens;
    bool created; /* and not closed since */
    bool changed; /* and not closed by a writer since */
} Use;

/* A hard link is created and never opened, while a writer's open follows at once. */
static inline bool use_is_writing(const Use *use) {
    return use && (use->changed || (use->created && use->opens > 0));
}

typedef struct {
    TrancheContext *context;
    char *root, *done, *failed, *marker;
    GPtrArray *match, *exclude;
    bool recursive;
    gint64 settle, min_size, poll_setting;

    bool attached; /* the folder is there, and is watched or polled */
    bool remote;   /* on a network file system */
    gint64 poll;   /* the interval in force, or 0 with inotify */
    dev_t device;
    ino_t inode;
    gint64 scan_at, check_at, move_at, look_at; /* 0 for never */
    GHashTable *watches;                        /* the name of a folder, to its watch descriptor */
    GHashTable *candidates;                     /* name to Candidate */
    GHashTable *uses;                           /* name to Use */
    GHashTable *missing;                        /* names in the state that the last poll did not find */
    GHashTable *unmoved;                        /* names whose state is STATE_TO_... */
    GQueue touched;                             /* names to look at, in the order of their events */
    GHashTable *renamed;                        /* each of those, to whether it was renamed into place */
    GPtrArray *new_folders;
    bool marker_came;
    char *scan_trouble, *move_trouble;
} Folder;

TrancheResult folder_start(TrancheContext *context);
TrancheResult folder_execute(TrancheContext *context);
void folder_stop(TrancheContext *context);
TrancheResult folder_ended(TrancheContext *context, const char *tag, const char *status);
TrancheResult folder_explain(TrancheContext *context, const char *subject);

static inline char *name_join(const char *folder, const char *entry) {
    return g_strconcat(folder, *folder && *entry ? "/" : "", entry, NULL);
}

static inline char *folder_path(const Folder *folder, const char *name) {
    return name_join(folder->root, name);
}

static inline gint64 earliest(gint64 a, gint64 b) {
    return a && (!b || a < b) ? a : b;
}

/* names.c: which names count. The first two give why not, or NULL. */
const char *name_obstacle(const Folder *folder, const char *name);
const char *subfolder_obstacle(const Folder *folder, const char *name);
bool name_is_marker(const Folder *folder, const char *name);
char *marker_for(const Folder *folder, const char *name);

/* readiness.c: whether a file is ready, and firing it. */
bool file_stat(const Folder *folder, int at, const char *path, struct statx *status);
Version version_of(const Folder *folder, const struct statx *status);
bool version_has_fired(const char *state, const Version *version);
void file_look(Folder *folder, const char *name, bool renamed);
void files_look_due(Folder *folder, gint64 now);

/* scan.c */
void folder_scan(Folder *folder, const char *name);
void folder_detach(Folder *folder);

/* events.c: one inotify instance for all the triggers in the process. */
int events_descriptor(void);
/* Gives false with errno set. */
bool events_watch(Folder *folder, const char *name);
/* That folder and those below it. */
void events_unwatch(Folder *folder, const char *name);
void events_read(void);

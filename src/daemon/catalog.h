/* What the daemon knows of plugins. It never loads one: an unprivileged worker describes each file.
 *
 * Nothing is watched. A lookup compares the files with what is known of them, so a plugin that was just
 * dropped in or replaced is found by the very next call. */
#pragma once

#include "common/descriptor.h"
#include "daemon/workers.h"

typedef struct {
    Catalog *catalog;
    char *path, *stamp;
    GString *offers;
    GArray *descriptors; /* NULL unless it is usable */
    char *problem;       /* why it is not; NULL as well while it is being described */
    bool skipped;        /* it was not even loaded */
    Worker *worker;
    int tries;
} PluginFile;

Catalog *catalog_new(Daemon *daemon);
void catalog_free(Catalog *catalog);

/* 1 if found, and the descriptor lasts until the next call; 0 if the answer must wait for PARK_CATALOG. */
int catalog_find(Catalog *catalog, Kind kind, const char *name, const Descriptor **descriptor, Fault *fault);
/* Looks at every file. Gives whether all are described. */
bool catalog_refresh(Catalog *catalog);
/* Also tries the broken ones again, since a library that they lacked may be there now. */
void catalog_reload(Catalog *catalog);

/* What changes when a plugin file does. */
char *catalog_file_stamp(const char *path);
const Descriptor *catalog_built_in(Kind kind, const char *name);

/* PluginFile, the strongest first. */
const GPtrArray *catalog_files(const Catalog *catalog);
/* The descriptor that is in force under a name, without looking at any file. */
const Descriptor *catalog_peek(const Catalog *catalog, Kind kind, const char *name);
/* All that are in force, by name. */
GPtrArray *catalog_list(const Catalog *catalog, Kind kind);

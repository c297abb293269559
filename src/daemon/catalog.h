/* What the daemon knows of plugins and job files. It loads and parses none: an unprivileged worker describes
 * each.
 *
 * Nothing is watched. A lookup compares the plugin files with what is known of them, so one that was just
 * dropped in or replaced is found by the very next call. So is a new job file; but one that is known changes
 * only at a reload, since it may be in the middle of an edit. */
#pragma once

#include "daemon/catalog-file.h"

Catalog *catalog_new(Daemon *daemon);
void catalog_free(Catalog *catalog);

/* 1 if found, and the descriptor lasts until the next call; 0 if the answer must wait for PARK_CATALOG. */
int catalog_find(Catalog *catalog, Kind kind, const char *name, const Descriptor **descriptor, Fault *fault);
/* The same for a job that may come with its own "definition" and "declared" among these options. */
int catalog_find_job(Catalog *catalog, const char *name, Record options, const Descriptor **descriptor,
                     Fault *fault);
/* Looks at every file. Gives whether all are described. */
bool catalog_refresh(Catalog *catalog);
/* Also reads the job files again, and tries the broken plugins, since a library that they lacked may be
 * there. */
void catalog_reload(Catalog *catalog);
/* For a file whose worker has answered or ended. */
void catalog_file_settled(Catalog *catalog);

static inline uid_t job_user(const Descriptor *job, uid_t owner) {
    return job && job->user ? job->uid : owner;
}

/* CatalogFile, the strongest first. */
const GPtrArray *catalog_files(const Catalog *catalog);
/* The descriptor that is in force under a name, without looking at any file. */
const Descriptor *catalog_peek(const Catalog *catalog, Kind kind, const char *name);
/* All that are in force, by name. */
GPtrArray *catalog_list(const Catalog *catalog, Kind kind);
GPtrArray *catalog_methods(const Catalog *catalog, const Descriptor *service);
const Descriptor *catalog_method(const Catalog *catalog, const Descriptor *service, const char *name);
bool catalog_is_settled(const Catalog *catalog);
/* What a job's steps can use. It must be the last part of a message. */
void catalog_put_offers(const Catalog *catalog, GString *order);

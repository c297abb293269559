/* One plugin or job file, and how it comes to be described. */
#pragma once

#include "common/descriptor.h"
#include "daemon/workers.h"

typedef struct {
    Daemon *daemon;
    char *path, *stamp;
    char *job; /* its name, if it is a job file */
    GString *offers, *pinned;
    GArray *descriptors; /* NULL unless it is usable. A broken job file has those of its last good version */
    char *problem;
    bool pending, skipped; /* a skipped file was not even read */
    GString *text;         /* of a job file that is pending: its "definition" and "source" */
    Worker *worker;
    int tries;
} CatalogFile;

/* Takes what the store knows of it. `salt` is whatever else its description depends on. */
CatalogFile *catalog_file_new(Daemon *daemon, const char *path, bool is_job, const char *salt);
void catalog_file_free(void *file);
/* catalog_file_settled() follows. */
void catalog_file_describe(CatalogFile *file);

/* What changes when a file or a folder does. */
char *catalog_file_stamp(const char *path);

/* A confined worker, of the user that plugins and job files are described as. */
int describer_borrow(Daemon *daemon, const WorkerClient *client, void *data, Worker **worker, Fault *fault);

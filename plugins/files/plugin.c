#include "folder.h"
#include "jobs.h"

static const TrancheParam settings[] = {
    {"path", TRANCHE_PATH, TRANCHE_REQUIRED, .description = "The folder"},
    {"match", TRANCHE_BYTES, TRANCHE_LIST, .description = "Only names like this, such as *.csv"},
    {"exclude", TRANCHE_BYTES, TRANCHE_LIST, .description = "No files or folders like this"},
    {"recursive", TRANCHE_BOOLEAN, 0, "Also the folders below", .default_value = "no"},
    {"settle", TRANCHE_DURATION, 0, "How long a file written in place must be unchanged",
     .default_value = "2s"},
    {"min-size", TRANCHE_SIZE, .description = "Wait until a file is this large"},
    {"marker", TRANCHE_BYTES, .description = "Wait for a marker file: .done, READY or {stem}.ok"},
    {"poll", TRANCHE_DURATION, 0, "Scan this often instead of using inotify", .min = SECOND / 20,
     .max = INT64_MAX},
    {"done", TRANCHE_PATH, .description = "Move a file here when its batch has succeeded"},
    {"failed", TRANCHE_PATH, .description = "Move a file here when its batch has failed"},
    {0},
};

static const TrancheTrigger triggers[] = {
    {"file", "1.0", "Fire once for each file that appears in a folder", settings,
     TRANCHE_TRIGGER_FILLS_BRACES, "FILE", folder_start, folder_execute, folder_stop, folder_ended,
     folder_explain},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(transfer_jobs), TRANCHE_TRIGGERS(triggers));

#include "jobs.h"

#include "transfer.h"

#include <errno.h>
#include <string.h>

static TrancheResult carry_out(TrancheContext *context, bool move) {
    const char *source = tranche_get_string(context, "FILE"),
               *existing = tranche_get_string(context, "EXISTING");
    g_autofree char *own_name = g_path_get_basename(source);
    Transfer transfer = {
        .context = context,
        .source = source,
        .folder = tranche_get_string(context, "TO"),
        .name = tranche_get_string(context, "NAME") ?: own_name,
        .existing = strcmp(existing, "replace") == 0 ? EXISTING_REPLACE
                    : strcmp(existing, "fail") == 0  ? EXISTING_FAIL
                                                     : EXISTING_KEEP_BOTH,
        .move = move,
        .resumed = tranche_attempt(context) > 1,
    };
    if (!*transfer.name || strchr(transfer.name, '/'))
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR,
                              "NAME must be a file's name, without a folder");

    g_autofree char *placed = transfer_run(&transfer);
    if (placed) {
        tranche_output(context, "path", "%s", placed);
        return TRANCHE_FINISHED;
    }
    int error = errno;
    bool machines_fault =
        error == EIO || error == ENOSPC || error == EDQUOT || error == EROFS || error == ESTALE;
    return tranche_result(context, machines_fault ? TRANCHE_TECHNICAL_ERROR : TRANCHE_FUNCTIONAL_ERROR,
                          "cannot %s %s to %s: %s", move ? "move" : "copy", source, transfer.folder,
                          error == EBUSY    ? "it changed meanwhile"
                          : error == EINVAL ? "it is not a regular file"
                                            : strerror(error));
}

static TrancheResult execute_copy(TrancheContext *context) {
    return carry_out(context, false);
}

static TrancheResult execute_move(TrancheContext *context) {
    return carry_out(context, true);
}

static const TrancheParam params[] = {
    {"FILE", TRANCHE_PATH, TRANCHE_REQUIRED, .description = "The file"},
    {"TO", TRANCHE_PATH, TRANCHE_REQUIRED | TRANCHE_WRITES_INTO,
     .description = "The folder to put it in; it is created if missing"},
    {"NAME", TRANCHE_BYTES, .description = "Its new name; by default the old one"},
    {"EXISTING", TRANCHE_CHOICE, 0, "What to do if the name is taken", "keep-both",
     .choices = "keep-both|replace|fail"},
    {0},
};

/* A move is not repeatable: once it is done, the file is not there to tell. */
const TrancheJob transfer_jobs[] = {
    {"copy", "1.0", "Copy a file into a folder, whole or not at all", params,
     TRANCHE_JOB_REPEATABLE | TRANCHE_JOB_POLLS_STOP, .execute = execute_copy},
    {"move", "1.0", "Move a file into a folder, whole or not at all", params, TRANCHE_JOB_POLLS_STOP,
     .execute = execute_move},
    {0},
};

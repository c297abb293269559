/* A polled trigger. It fires once each time that a file system runs low.
 *   tranchectl trigger add tidy low-space -o path=/srv -o below=10G -- /usr/local/bin/tidy-up */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <tranche/plugin.h>

static TrancheResult execute(TrancheContext *context) {
    const char *path = tranche_get_string(context, "path");
    struct statvfs status;
    if (statvfs(path, &status) < 0)
        return tranche_result(context, TRANCHE_TECHNICAL_ERROR, "cannot look at %s: %s", path,
                              strerror(errno));

    int64_t free_bytes = (int64_t)(status.f_bavail * status.f_frsize);
    int is_low = free_bytes < tranche_get_integer(context, "below");
    int was_low = tranche_state_get(context, "low") != NULL;
    /* Set before the submit, so that the two are stored together. */
    tranche_state_set(context, "low", is_low ? "yes" : NULL);
    if (is_low && !was_low) {
        char text[24];
        snprintf(text, sizeof text, "%lld", (long long)free_bytes);
        tranche_submit(context, (const char *[]){"FREE", text, NULL}, NULL, NULL);
    }
    return TRANCHE_FINISHED;
}

static const TrancheParam settings[] = {
    {.name = "path", .type = TRANCHE_PATH, .flags = TRANCHE_REQUIRED, .description = "Any path on it"},
    {.name = "below", .type = TRANCHE_SIZE, .default_value = "1G", .description = "What counts as low"},
    {0},
};

static const TrancheTrigger triggers[] = {
    {.name = "low-space",
     .version = "1.0",
     .description = "Fire when a file system runs low",
     .settings = settings,
     .passes = "FREE",
     .execute = execute},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_TRIGGERS(triggers));

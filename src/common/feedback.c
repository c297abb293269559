#include "common/feedback.h"

#include <fnmatch.h>

static bool is_within(const char *path, const char *folder, bool or_below) {
    g_autofree char *top = folder ? g_canonicalize_filename(folder, "/") : NULL;
    return top && g_str_has_prefix(path, top) &&
           (!path[strlen(top)] || (or_below && path[strlen(top)] == '/'));
}

static bool matches_any(Record settings, const char *key, const char *name) {
    RECORD_FOREACH(pattern, settings, key)
        if (fnmatch(pattern, name, FNM_PERIOD) == 0)
            return true;
    return false;
}

int feedback_check(Record settings, const char *folder, const char *name, Fault *fault) {
    const char *watched = record_get(settings, "path");
    if (!is_within(folder, watched, record_flag(settings, "recursive")) ||
        is_within(folder, record_get(settings, "done"), true) ||
        is_within(folder, record_get(settings, "failed"), true))
        return 0;
    if (name && (matches_any(settings, "exclude", name) ||
                 (record_get(settings, "match") ? !matches_any(settings, "match", name) : *name == '.')))
        return 0;
    return fault_invalid(
        fault, "the job writes into %.300s, where its own trigger would find the result and start it again",
        watched);
}

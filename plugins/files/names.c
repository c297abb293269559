#include "folder.h"

#include <fnmatch.h>

/* What browsers, editors and upload programs call a file until it is whole. */
static const char *const temporary_endings[] = {
    ".tmp",      ".temp",      ".part",       ".partial", ".filepart",  ".crdownload",
    ".download", ".uploading", ".inprogress", ".swp",     "._copying_", "~",
};

static const char *base_of(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static const char *temporary_ending(const char *text) {
    size_t length = strlen(text);
    for (size_t i = 0; i < G_N_ELEMENTS(temporary_endings); i++) {
        size_t size = strlen(temporary_endings[i]);
        if (length >= size && g_ascii_strcasecmp(text + length - size, temporary_endings[i]) == 0)
            return temporary_endings[i];
    }
    return g_str_has_prefix(base_of(text), "~$") ? "~$" : NULL;
}

/* A pattern with a slash is for the whole name. Letter case does not count: ORDERS.CSV is a *.csv. */
static bool pattern_matches(const char *pattern, const char *name, int flags) {
    return fnmatch(pattern, strchr(pattern, '/') ? name : base_of(name),
                   flags | FNM_PATHNAME | FNM_CASEFOLD) == 0;
}

static bool is_excluded(const Folder *folder, const char *name) {
    for (unsigned i = 0; i < folder->exclude->len; i++)
        if (pattern_matches(folder->exclude->pdata[i], name, 0))
            return true;
    return false;
}

char *marker_for(const Folder *folder, const char *name) {
    const char *base = base_of(name), *dot = strrchr(base, '.'), *brace = strchr(folder->marker, '{');
    GString *marker = g_string_new_len(name, base - name);
    if (!brace)
        return g_string_free(g_string_append(marker, folder->marker), false);
    g_string_append_len(marker, folder->marker, brace - folder->marker);
    g_string_append_len(marker, base,
                        g_str_has_prefix(brace, "{stem}") && dot && dot > base ? dot - base : -1);
    return g_string_free(g_string_append(marker, strchr(brace, '}') + 1), false);
}

bool name_is_marker(const Folder *folder, const char *name) {
    const char *base = base_of(name), *brace = folder->marker ? strchr(folder->marker, '{') : NULL;
    if (!brace)
        return g_strcmp0(base, folder->marker) == 0;
    return strncmp(base, folder->marker, (size_t)(brace - folder->marker)) == 0 &&
           g_str_has_suffix(base, strchr(brace, '}') + 1);
}

const char *name_obstacle(const Folder *folder, const char *name) {
    if (name_is_marker(folder, name))
        return "it is a marker";
    if (is_excluded(folder, name))
        return "its name is excluded";
    /* A hidden or temporary name counts only if a pattern spells that out. */
    const char *temporary = temporary_ending(name);
    bool matched = folder->match->len == 0;
    for (unsigned i = 0; i < folder->match->len; i++) {
        const char *pattern = folder->match->pdata[i];
        if (pattern_matches(pattern, name, FNM_PERIOD) &&
            (!temporary || temporary == temporary_ending(pattern)))
            return NULL;
        matched |= pattern_matches(pattern, name, 0);
    }
    return !matched                ? "its name does not match"
           : *base_of(name) == '.' ? "it is hidden"
           : temporary             ? "its name is a temporary one"
                                   : NULL;
}

const char *subfolder_obstacle(const Folder *folder, const char *name) {
    if (!folder->recursive)
        return "the trigger is not recursive";
    g_autofree char *path = folder_path(folder, name);
    if (g_strcmp0(path, folder->done) == 0 || g_strcmp0(path, folder->failed) == 0)
        return "it is where handled files go";
    if (*base_of(name) == '.' || temporary_ending(name))
        return "its folder is hidden or temporary";
    return is_excluded(folder, name) ? "its folder is excluded" : NULL;
}

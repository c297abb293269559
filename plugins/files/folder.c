#include "folder.h"

#include "transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

/* A mount over the folder, or the rename of one above it, gives no event. */
#define CHECK_EVERY (5 * SECOND / 2)
#define MOVE_RETRY (2 * SECOND)

static GHashTable *table_new(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static GPtrArray *get_list(TrancheContext *context, const char *name) {
    GPtrArray *list = g_ptr_array_new();
    for (const char *item; (item = tranche_get_item(context, name, list->len));)
        g_ptr_array_add(list, (char *)item);
    return list;
}

static char *get_folder(TrancheContext *context, const char *name) {
    const char *path = tranche_get_string(context, name);
    return path ? g_canonicalize_filename(path, NULL) : NULL;
}

TrancheResult folder_start(TrancheContext *context) {
    const char *marker = tranche_get_string(context, "marker");
    Folder *folder = g_new(Folder, 1);
    *folder = (Folder){
        .context = context,
        .root = get_folder(context, "path"),
        .done = get_folder(context, "done"),
        .failed = get_folder(context, "failed"),
        .marker = marker && *marker == '.' && !strchr(marker, '{') ? g_strconcat("{name}", marker, NULL)
                                                                   : g_strdup(marker),
        .match = get_list(context, "match"),
        .exclude = get_list(context, "exclude"),
        .recursive = tranche_get_boolean(context, "recursive"),
        .settle = tranche_get_integer(context, "settle"),
        .min_size = tranche_get_integer(context, "min-size"),
        .poll_setting = tranche_get_integer(context, "poll"),
        .scan_at = 1,
        .watches = table_new(NULL),
        .candidates = table_new(g_free),
        .uses = table_new(g_free),
        .missing = table_new(NULL),
        .unmoved = table_new(NULL),
        .renamed = table_new(NULL),
        .new_folders = g_ptr_array_new_with_free_func(g_free),
    };
    tranche_set_data(context, folder);
    /* What a writer's open sends to the holder of a lease. */
    signal(SIGIO, SIG_IGN);
    return TRANCHE_FINISHED;
}

void folder_stop(TrancheContext *context) {
    Folder *folder = tranche_data(context);
    folder_detach(folder);
    GHashTable *tables[] = {folder->watches, folder->candidates, folder->uses,
                            folder->missing, folder->unmoved,    folder->renamed};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    char *texts[] = {folder->root,   folder->done,         folder->failed,
                     folder->marker, folder->scan_trouble, folder->move_trouble};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_ptr_array_unref(folder->match);
    g_ptr_array_unref(folder->exclude);
    g_ptr_array_unref(folder->new_folders);
    g_free(folder);
}

static bool is_version(const Folder *folder, const char *name, const char *version) {
    g_autofree char *path = folder_path(folder, name);
    struct statx status;
    return file_stat(folder, AT_FDCWD, path, &status) &&
           strcmp(version_of(folder, &status).text, version) == 0;
}

static bool move_one(Folder *folder, const char *name, const char *top) {
    g_autofree char *source = folder_path(folder, name), *below = g_path_get_dirname(name),
                    *base = g_path_get_basename(name);
    g_autofree char *target = g_canonicalize_filename(below, top);
    g_autofree char *placed = transfer_run(&(Transfer){folder->context, source, target, base,
                                                       EXISTING_KEEP_BOTH, .move = true, .resumed = true});
    if (!placed && errno != ENOENT && !folder->move_trouble)
        folder->move_trouble = g_strdup_printf("cannot move %s to %s: %s", source, target, strerror(errno));
    return placed;
}

/* Gives whether there is nothing more to do for it. */
static gboolean move_handled(void *name, void *unused, void *data) {
    Folder *folder = data;
    const char *state = tranche_state_get(folder->context, name);
    const char *top = !state                      ? NULL
                      : *state == STATE_TO_DONE   ? folder->done
                      : *state == STATE_TO_FAILED ? folder->failed
                                                  : NULL;
    /* New content under the same name is not this batch's to move. */
    if (!top || !is_version(folder, name, state + 1))
        return true;
    if (!move_one(folder, name, top))
        return false;
    tranche_state_set(folder->context, name, NULL);
    /* A marker that others share stays. */
    g_autofree char *marker =
        folder->marker && strstr(folder->marker, "{name}") ? marker_for(folder, name) : NULL;
    if (marker)
        move_one(folder, marker, top);
    return true;
}

TrancheResult folder_ended(TrancheContext *context, const char *tag, const char *status) {
    Folder *folder = tranche_data(context);
    const char *name = strchr(tag, ' ') + 1, *state = tranche_state_get(context, name);
    bool succeeded = g_str_has_prefix(status, "finished");
    /* An aborted or interrupted batch leaves its file in place, for a restart. */
    const char *top = succeeded ? folder->done : g_str_has_suffix(status, "-error") ? folder->failed : NULL;
    g_autofree char *next =
        g_strdup_printf("%c%.*s", succeeded ? STATE_TO_DONE : STATE_TO_FAILED, (int)(name - 1 - tag), tag);
    if (!top || !state || strcmp(state + 1, next + 1) != 0)
        return TRANCHE_FINISHED;
    tranche_state_set(context, name, next);
    g_hash_table_add(folder->unmoved, g_strdup(name));
    folder->move_at = folder->move_at ?: 1;
    tranche_wake(context, 0);
    return TRANCHE_FINISHED;
}

static void look_at_touched(Folder *folder) {
    for (char *taken; (taken = g_queue_pop_head(&folder->touched));) {
        g_autofree char *name = taken;
        bool renamed = g_hash_table_lookup(folder->renamed, name);
        g_hash_table_remove(folder->renamed, name);
        file_look(folder, name, renamed);
    }
    for (unsigned i = 0; i < folder->new_folders->len; i++)
        folder_scan(folder, folder->new_folders->pdata[i]);
    g_ptr_array_set_size(folder->new_folders, 0);

    GHashTableIter iterator;
    Candidate *candidate;
    for (g_hash_table_iter_init(&iterator, folder->candidates);
         folder->marker_came && g_hash_table_iter_next(&iterator, NULL, (void **)&candidate);)
        if (candidate->lacks_marker)
            candidate->due = folder->look_at = 1;
    folder->marker_came = false;
}

static bool has_been_replaced(const Folder *folder) {
    struct stat status;
    return stat(folder->root, &status) < 0 || status.st_dev != folder->device ||
           status.st_ino != folder->inode;
}

static const char *settings_trouble(const Folder *folder) {
    const char *brace = folder->marker ? strchr(folder->marker, '{') : NULL;
    if (g_strcmp0(folder->root, folder->done) == 0 || g_strcmp0(folder->root, folder->failed) == 0)
        return "done and failed must be other folders than path";
    bool good = !brace || ((g_str_has_prefix(brace, "{name}") || g_str_has_prefix(brace, "{stem}")) &&
                           strlen(folder->marker) > strlen("{name}"));
    return folder->marker && (!good || !*folder->marker || strchr(folder->marker, '/'))
               ? "marker must be an ending such as .done, a name such as READY, or a name with {name} or "
                 "{stem} in it"
               : NULL;
}

TrancheResult folder_execute(TrancheContext *context) {
    Folder *folder = tranche_data(context);
    if (settings_trouble(folder))
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "%s", settings_trouble(folder));
    events_read();
    gint64 now = g_get_monotonic_time();
    if (now >= folder->check_at) {
        folder->check_at = now + CHECK_EVERY;
        if (folder->attached && has_been_replaced(folder))
            folder_detach(folder);
    }
    /* Events first, since they know which files were renamed into place. */
    look_at_touched(folder);
    if (folder->scan_at && now >= folder->scan_at)
        folder_scan(folder, "");
    if (folder->look_at && now >= folder->look_at)
        files_look_due(folder, now);
    if (folder->attached && folder->move_at && now >= folder->move_at) {
        g_clear_pointer(&folder->move_trouble, g_free);
        g_hash_table_foreach_remove(folder->unmoved, move_handled, folder);
        folder->move_at = g_hash_table_size(folder->unmoved) ? g_get_monotonic_time() + MOVE_RETRY : 0;
    }

    tranche_trouble(context, folder->scan_trouble ?: folder->move_trouble);
    gint64 next =
        earliest(earliest(folder->scan_at, folder->look_at), folder->attached ? folder->move_at : 0);
    if (next)
        tranche_wake(context, next - g_get_monotonic_time());
    return TRANCHE_FINISHED;
}

static const char *explain_name(Folder *folder, const char *name) {
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *above = g_strndup(name, (size_t)(slash - name));
        if (subfolder_obstacle(folder, above))
            return subfolder_obstacle(folder, above);
    }
    g_autofree char *path = folder_path(folder, name);
    struct statx status;
    if (!file_stat(folder, AT_FDCWD, path, &status))
        return errno == ENOENT ? "there is no such file" : strerror(errno);
    if (!S_ISREG(status.stx_mode) || name_obstacle(folder, name))
        return S_ISREG(status.stx_mode) ? name_obstacle(folder, name) : "it is not a regular file";
    Version version = version_of(folder, &status);
    if (version_has_fired(tranche_state_get(folder->context, name), &version))
        return "it has fired, and has not changed since";
    const Candidate *candidate = g_hash_table_lookup(folder->candidates, name);
    return candidate ? candidate->obstacle : folder->scan_trouble ?: "it has not been seen yet";
}

TrancheResult folder_explain(TrancheContext *context, const char *subject) {
    Folder *folder = tranche_data(context);
    g_autofree char *path = g_canonicalize_filename(subject, folder->root);
    size_t length = strlen(folder->root);
    bool inside = strncmp(path, folder->root, length) == 0 && path[length] == '/';
    folder_execute(context);
    return tranche_result(context, TRANCHE_FINISHED, "%s",
                          inside ? explain_name(folder, path + length + 1)
                                 : "it is not in the trigger's folder");
}

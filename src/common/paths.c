#include "common/paths.h"

#include "common/bounds.h"
#include "common/lines.h"
#include "common/text.h"

bool queue_name_is_valid(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return g_ascii_islower(*name) && !name[length] && length <= 32;
}

char *path_beside_program(const char *relative) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "/");
    return g_canonicalize_filename(relative, folder);
}

GStrv plugin_folders(bool user) {
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *personal =
        user ? g_build_filename(g_get_home_dir(), ".local/lib/tranche/ext", NULL) : NULL;
    g_autofree char *own = path_beside_program("ext");
    const char *local = "/usr/local/lib/tranche/ext", *system = "/usr/lib/tranche/ext";
    if (personal && !streq(personal, own))
        g_strv_builder_add(folders, personal);
    if (!streq(own, local) && !streq(own, system))
        g_strv_builder_add(folders, own);
    g_strv_builder_add_many(folders, local, system, NULL);
    return g_strv_builder_end(folders);
}

GStrv job_folders(bool user) {
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *personal = g_build_filename(g_get_user_config_dir(), "tranche/jobs", NULL);
    if (user)
        g_strv_builder_add(folders, personal);
    g_strv_builder_add_many(folders, "/etc/tranche/jobs", "/usr/lib/tranche/jobs", NULL);
    return g_strv_builder_end(folders);
}

char *job_name_of_file(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    char *dot = strrchr(name, '.');
    if (!dot || !text_in_list(dot, ".yaml|.yml"))
        return NULL;
    *dot = '\0';
    return text_is_name(name, "-.") ? g_steal_pointer(&name) : NULL;
}

void definition_put(const char *text, GString *out) {
    size_t at = 0, size = strlen(text);
    do {
        g_autofree char *part = g_strndup(text + at, 64 * KIB);
        record_put(out, "definition", part);
    } while ((at += 64 * KIB) < size);
}

int definition_read(const char *path, GString *out, Fault *fault) {
    g_auto(Lines) lines = {0};
    if (lines_open(&lines, path, DEFINITION_BYTES_MAX, false, fault) < 0)
        return -EINVAL;
    g_autofree char *source = g_canonicalize_filename(path, NULL);
    record_put(out, "source", source);
    definition_put(lines.bytes->str, out);
    return 0;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *folders_list(char **folders) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (; *folders; folders++) {
        g_autoptr(GDir) folder = g_dir_open(*folders, 0, NULL);
        size_t first = paths->len;
        for (const char *name; folder && (name = g_dir_read_name(folder));)
            if (*name != '.')
                g_ptr_array_add(paths, g_build_filename(*folders, name, NULL));
        if (paths->len > first)
            qsort(paths->pdata + first, paths->len - first, sizeof(char *), compare_paths);
    }
    return paths;
}

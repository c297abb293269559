#include "common/paths.h"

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

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *plugin_folders_list(char **folders) {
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

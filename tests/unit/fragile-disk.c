#include "fragile-disk.h"

#include <sqlite3.h>

#define SECTOR 512

typedef struct {
    const char *name;
    sqlite3_file *open;
    GByteArray *synced, *written;
} File;

static File files[] = {{"queue.db"}, {"queue.db-wal"}};
static sqlite3_vfs vfs, *real_vfs;
static sqlite3_io_methods methods[G_N_ELEMENTS(files)];
static const sqlite3_io_methods *real_methods[G_N_ELEMENTS(files)];
static const char *followed;
static bool lying;
static void (*step)(void);

static size_t index_of(const sqlite3_file *file) {
    return files[0].open != file;
}

static void resize(GByteArray *bytes, size_t size) {
    size_t old = bytes->len;
    g_byte_array_set_size(bytes, (guint)size);
    if (size > old)
        memset(bytes->data + old, 0, size - old);
}

static int on_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    GByteArray *written = files[index_of(file)].written;
    step();
    resize(written, MAX(written->len, (size_t)(offset + size)));
    memcpy(written->data + offset, data, (size_t)size);
    return real_methods[index_of(file)]->xWrite(file, data, size, offset);
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size) {
    resize(files[index_of(file)].written, (size_t)size);
    return real_methods[index_of(file)]->xTruncate(file, size);
}

static int on_sync(sqlite3_file *file, int flags) {
    File *own = &files[index_of(file)];
    step();
    if (!lying)
        g_byte_array_append(g_byte_array_set_size(own->synced, 0), own->written->data, own->written->len);
    return SQLITE_OK;
}

static int on_open(sqlite3_vfs *self, const char *path, sqlite3_file *file, int flags, int *granted) {
    int r = real_vfs->xOpen(real_vfs, path, file, flags, granted);
    for (size_t i = 0; r == SQLITE_OK && path && i < G_N_ELEMENTS(files); i++) {
        g_autofree char *own = g_build_filename(followed, files[i].name, NULL);
        if (!streq(path, own))
            continue;
        files[i].open = file;
        real_methods[i] = file->pMethods;
        methods[i] = *file->pMethods;
        methods[i].xWrite = on_write;
        methods[i].xTruncate = on_truncate;
        methods[i].xSync = on_sync;
        file->pMethods = &methods[i];
    }
    return r;
}

void fragile_disk_install(const char *folder, bool lies, void (*on_step)(void)) {
    followed = folder;
    lying = lies;
    step = on_step;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        files[i].synced = g_byte_array_new();
        files[i].written = g_byte_array_new();
    }
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "fragile";
    vfs.xOpen = on_open;
    sqlite3_vfs_register(&vfs, true);
}

void fragile_disk_remove(void) {
    sqlite3_vfs_unregister(&vfs);
    sqlite3_vfs_register(real_vfs, true);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_byte_array_unref(files[i].synced);
        g_byte_array_unref(files[i].written);
    }
}

void fragile_disk_salvage(const char *folder, GRand *chance) {
    /* None, half, nearly all or all of what was not synced. */
    double kept = (const double[]){0, 0.5, 0.98, 1}[g_rand_int_range(chance, 0, 4)];
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const GByteArray *synced = files[i].synced, *written = files[i].written;
        g_autoptr(GByteArray) left = g_byte_array_append(g_byte_array_new(), synced->data, synced->len);
        for (size_t at = 0; at < written->len; at += SECTOR) {
            size_t size = MIN(SECTOR, written->len - at);
            if (g_rand_double(chance) >= kept)
                continue;
            resize(left, MAX(left->len, at + size));
            memcpy(left->data + at, written->data + at, size);
        }
        g_autofree char *path = g_build_filename(folder, files[i].name, NULL);
        g_file_set_contents_full(path, (const char *)left->data ?: "", left->len, G_FILE_SET_CONTENTS_NONE,
                                 0600, NULL);
    }
}

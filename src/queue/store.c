#include "queue/store.h"

#include "queue/schema.h"

#include <fcntl.h>
#include <sys/file.h>

#define RESERVE_NAME "reserve"
#define RESERVE_BYTES (512 * KIB)

struct Store {
    sqlite3 *db;
    char *path;
    int folder_fd;
    GHashTable *statements;
    bool writing, failed, has_reserve;
    bool wants_late_sync, syncs_late, owes_sync;
    Fault fault;
};

static void store_fail(Store *store) {
    if (store->failed)
        return;
    int code = sqlite3_errcode(store->db) & 0xff,
        cause = code == SQLITE_IOERR ? sqlite3_system_errno(store->db) : 0;
    store->failed = true;
    fault_write(&store->fault, FAULT_STORE, "cannot use the store %s: %s%s%s", store->path,
                sqlite3_errmsg(store->db), cause ? ": " : "", cause ? g_strerror(cause) : "");
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
        unlinkat(store->folder_fd, RESERVE_NAME, 0);
        store->has_reserve = false;
    }
}

static void script_run(Store *store, const char *sql) {
    if (!store->failed && sqlite3_exec(store->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        store_fail(store);
}

static int bind_one(sqlite3_stmt *statement, int index, const Bind *bind) {
    switch (bind->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, bind->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, bind->bytes.data, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, bind->bytes.data ?: "", bind->bytes.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

Rows store_select(Store *store, const char *sql, const Bind *binds) {
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    if (!statement && !store->failed) {
        if (sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) == SQLITE_OK)
            g_hash_table_insert(store->statements, (char *)sql, statement);
        else
            store_fail(store);
    }
    g_assert(!sqlite3_stmt_busy(statement));
    for (int i = 0; !store->failed && binds[i].type; i++)
        if (bind_one(statement, i + 1, &binds[i]) != SQLITE_OK)
            store_fail(store);
    return (Rows){store, statement};
}

bool rows_next(Rows *rows) {
    int r = rows->store->failed ? SQLITE_DONE : sqlite3_step(rows->statement);
    if (r != SQLITE_ROW && r != SQLITE_DONE)
        store_fail(rows->store);
    return r == SQLITE_ROW;
}

void rows_clear(Rows *rows) {
    sqlite3_reset(g_steal_pointer(&rows->statement));
}

Record rows_record(const Rows *rows, int column) {
    Record record = {sqlite3_column_blob(rows->statement, column), 0};
    record.size = (size_t)sqlite3_column_bytes(rows->statement, column);
    return record_is_whole(record) ? record : (Record){0};
}

GArray *rows_collect(Rows rows) {
    GArray *numbers = g_array_new(false, false, sizeof(int64_t));
    while (rows_next(&rows))
        g_array_append_vals(numbers, &(int64_t){rows_int(&rows, 0)}, 1);
    rows_clear(&rows);
    return numbers;
}

int64_t store_scalar(Store *store, const char *sql, const Bind *binds) {
    g_auto(Rows) rows = store_select(store, sql, binds);
    return rows_next(&rows) ? rows_int(&rows, 0) : 0;
}

static void store_begin(Store *store) {
    /* Syncing again would prove nothing: the kernel may have dropped the pages. A checkpoint writes them
     * anew. */
    if (store->owes_sync &&
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_OK)
        store_fail(store);
    if (store->syncs_late != store->wants_late_sync)
        script_run(store,
                   store->wants_late_sync ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL");
    if (!store->failed) {
        store->owes_sync = false;
        store->syncs_late = store->wants_late_sync;
    }
    store_number(store, "BEGIN IMMEDIATE");
    store->writing = true;
}

void store_sync_late(Store *store) {
    store->wants_late_sync = true;
}

static void store_sync(Store *store) {
    sqlite3_file *log = NULL;
    store->owes_sync =
        sqlite3_file_control(store->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log) != SQLITE_OK ||
        log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK;
}

int64_t store_execute(Store *store, const char *sql, const Bind *binds) {
    if (!store->writing)
        store_begin(store);
    store_scalar(store, sql, binds);
    return store->failed ? 0 : sqlite3_changes64(store->db);
}

int64_t store_last_id(Store *store) {
    return sqlite3_last_insert_rowid(store->db);
}

void store_mark(Store *store) {
    store_run(store, "SAVEPOINT mark");
}

void store_unmark(Store *store, bool keep) {
    if (!keep)
        store_run(store, "ROLLBACK TO mark");
    store_run(store, "RELEASE mark");
}

bool store_is_dirty(const Store *store) {
    return store->writing || store->failed;
}

bool store_has_failed(const Store *store) {
    return store->failed;
}

int store_commit(Store *store, StoreWritten *on_written, void *data, Fault *fault) {
    bool wrote = store->writing;
    if (wrote)
        store_number(store, "COMMIT");
    store->writing = store->wants_late_sync = false;
    if (wrote && store->syncs_late && !store->failed) {
        if (on_written)
            on_written(data);
        store_sync(store);
    }
    if (!store->failed)
        return 0;

    /* After some errors SQLite has rolled back already, and after others not. */
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    /* A checkpoint lets the log be written from its start again, which needs no new space. */
    sqlite3_wal_checkpoint(store->db, NULL);
    store->failed = false;
    *fault = store->fault;
    return -EIO;
}

int store_check_room(Store *store, Fault *fault) {
    if (store->has_reserve)
        return 0;
    CLEANUP(fd_close) int fd = openat(store->folder_fd, RESERVE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int error = fd < 0 ? errno : posix_fallocate(fd, 0, RESERVE_BYTES);
    store->has_reserve = error == 0;
    if (store->has_reserve)
        return 0;
    unlinkat(store->folder_fd, RESERVE_NAME, 0);
    return fault_set(fault, FAULT_STORE, "the disk of the store %s is full or failing: %s", store->path,
                     g_strerror(error));
}

static int store_migrate(Store *store, Fault *fault) {
    int64_t found = store_number(store, "PRAGMA user_version");
    int64_t known = g_strv_length((char **)schema_migrations);
    bool ours = store_number(store, "PRAGMA application_id") == SCHEMA_APPLICATION_ID;
    if (found < 0 || (!ours && store_number(store, "SELECT count(*) FROM sqlite_schema") > 0))
        return fault_set(fault, FAULT_INVALID, "%s is not a store of Tranche, and is left as it is",
                         store->path);
    if (found > known)
        return fault_set(fault, FAULT_INVALID,
                         "%s has format %" PRId64
                         ", from a newer version of Tranche; this one reads up to format %" PRId64
                         ". It is left as it is: upgrade Tranche, or restore a backup",
                         store->path, found, known);

    script_run(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                      "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608");
    if (found < known) {
        g_autofree char *stamp = g_strdup_printf(
            "PRAGMA user_version = %" PRId64 "; PRAGMA application_id = %d", known, SCHEMA_APPLICATION_ID);
        script_run(store, "BEGIN IMMEDIATE");
        store->writing = true;
        for (int64_t step = found; step < known; step++)
            script_run(store, schema_migrations[step]);
        script_run(store, stamp);
    }
    return store_commit(store, NULL, NULL, fault);
}

static void statement_free(void *statement) {
    sqlite3_finalize(statement);
}

int store_open(const char *folder, Store **opened, Fault *fault) {
    g_autoptr(Store) store = g_new0(Store, 1);
    store->path = g_build_filename(folder, "queue.db", NULL);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, statement_free);
    store->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder_fd < 0)
        return fault_set(fault, FAULT_STORE, "cannot open %s: %m", folder);
    if (flock(store->folder_fd, LOCK_EX | LOCK_NB) < 0)
        return fault_set(fault, FAULT_STORE, "another tranched is using %s", folder);

    if (sqlite3_open_v2(store->path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        store_fail(store);
    sqlite3_busy_timeout(store->db, 1000);
    if (store_migrate(store, fault) < 0)
        return -EIO;
    *opened = g_steal_pointer(&store);
    return 0;
}

void store_close(Store *store) {
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    fd_close(&store->folder_fd);
    g_free(store->path);
    g_free(store);
}

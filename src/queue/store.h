/* SQLite behind one rule: the first write opens a transaction, and store_commit() ends it.
 *
 * A failure is sticky. After one, statements do nothing and find nothing, and store_commit() rolls back
 * and reports it. So callers check no statement, and must show no effect before a commit has succeeded. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

#include <sqlite3.h>

typedef struct Store Store;

int store_open(const char *folder, Store **store, Fault *fault);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Whether a commit is owed. */
bool store_is_dirty(const Store *store);
bool store_has_failed(const Store *store);

/* Before a transaction's first write: its commit will call `on_written` between the write and the sync. If
 * that sync fails the commit stands, and no later one succeeds until the disk has taken it. */
void store_sync_late(Store *store);
typedef void StoreWritten(void *data);
int store_commit(Store *store, StoreWritten *on_written, void *data, Fault *fault);

/* A savepoint. */
void store_mark(Store *store);
void store_unmark(Store *store, bool keep);

/* A reserve of disk space is given up when the disk fills, so that work already accepted can end and be
 * removed. New work is refused until the reserve is back. */
int store_check_room(Store *store, Fault *fault);

typedef struct {
    int type; /* SQLITE_INTEGER and so on; 0 ends a list */
    int64_t number;
    Record bytes;
} Bind;

#define INT(value) ((Bind){SQLITE_INTEGER, .number = (int64_t)(value)})
#define TEXT(value) ((Bind){SQLITE_TEXT, .bytes = {(value), 0}})
#define BLOB(record) ((Bind){SQLITE_BLOB, .bytes = (record)})

/* 0 is stored as NULL, which keeps the row out of partial indexes. */
static inline Bind INT_OR_NULL(int64_t value) {
    return (Bind){value ? SQLITE_INTEGER : SQLITE_NULL, .number = value};
}

typedef struct {
    Store *store;
    sqlite3_stmt *statement;
} Rows;

/* Statements are cached by the address of their text, which must be a constant. What is bound must last
 * as long as the rows. */
Rows store_select(Store *store, const char *sql, const Bind *binds);
int64_t store_execute(Store *store, const char *sql, const Bind *binds);
int64_t store_scalar(Store *store, const char *sql, const Bind *binds);

#define store_query(store, sql, ...) store_select(store, sql, (const Bind[]){__VA_ARGS__ __VA_OPT__(, ){0}})
/* Gives the number of rows changed. */
#define store_run(store, sql, ...) store_execute(store, sql, (const Bind[]){__VA_ARGS__ __VA_OPT__(, ){0}})
/* Gives the first column of the first row, or 0. */
#define store_number(store, sql, ...) store_scalar(store, sql, (const Bind[]){__VA_ARGS__ __VA_OPT__(, ){0}})
int64_t store_last_id(Store *store);

bool rows_next(Rows *rows);
void rows_clear(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)
/* The first column of every row, for a loop that changes what the query reads. Clears the rows. */
GArray *rows_collect(Rows rows);

static inline int64_t rows_int(const Rows *rows, int column) {
    return sqlite3_column_int64(rows->statement, column);
}

static inline const char *rows_text(const Rows *rows, int column) {
    return (const char *)sqlite3_column_text(rows->statement, column);
}

Record rows_record(const Rows *rows, int column);

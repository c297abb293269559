/* Connections. The writers of one file share one, since two would wait for each other's locks. */
#pragma once

#include "../databases.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *sql;
    char *path;
    GMutex lock;
    unsigned users, committed; /* its writers, and those that have stored their token for this commit */
    bool replaces;
} Database;

#define DATABASE_SETTINGS                                                                                    \
    {"path", TRANCHE_PATH, TRANCHE_REQUIRED, "The database"}, {                                              \
        "busy-timeout", TRANCHE_DURATION, 0, "How long to wait for a lock", "5s",                            \
            .max = INT32_MAX * INT64_C(1000)                                                                 \
    }

/* What a float is sure to hold. */
#define FLOAT_DIGITS 15

extern const TrancheStage read_sqlite, write_sqlite;
extern const TrancheTask sql_tasks[];

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Even after an error, `sql` must be closed. */
TrancheResult connection_open(TrancheContext *context, int flags, sqlite3 **sql);
TrancheResult database_join(TrancheContext *context, Database **database);
/* Rolls back what is not committed. */
void database_leave(Database *database);
bool database_is_written(TrancheContext *context);

/* Reports the connection's last error. */
TrancheResult sql_failure(TrancheContext *context, sqlite3 *sql);
/* The formats are those of sqlite3_mprintf(): "%w" is for a name within double quotes, and %Q for a text. */
TrancheResult sql_run(TrancheContext *context, sqlite3 *sql, const char *format, ...);
/* NULL on an error. */
sqlite3_stmt *sql_prepare(sqlite3 *sql, const char *format, ...);
/* The first value that a query gives, or NULL. */
TrancheResult sql_text(TrancheContext *context, sqlite3 *sql, char **text, const char *format, ...);
/* Of a cell that is already text unless SQLite has its type. */
void cell_bind(sqlite3_stmt *statement, int index, TrancheType type, Cell cell);
/* What a column that is declared so holds. TRANCHE_UNKNOWN if that may be anything. */
TrancheType type_of_declared(const char *declared);

static inline bool is_stored_as_text(TrancheType type) {
    return type == TRANCHE_DECIMAL || type == TRANCHE_DATE || type == TRANCHE_TIMESTAMP;
}

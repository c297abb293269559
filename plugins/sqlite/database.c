#include "database.h"

static GSList *databases;

TrancheResult sql_failure(TrancheContext *context, sqlite3 *sql) {
    int code = sqlite3_errcode(sql) & 0xff,
        cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(sql) : 0;
    bool busy = code == SQLITE_BUSY || code == SQLITE_LOCKED,
         wrong = code == SQLITE_ERROR || code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH ||
                 code == SQLITE_NOTADB || cause == ENOENT;
    TrancheResult result =
        tranche_result(context, wrong ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR, "%s: %s%s%s",
                       tranche_get_string(context, "path"), sqlite3_errmsg(sql), cause ? ": " : "",
                       cause ? g_strerror(cause) : "");
    return busy ? tranche_transient(context, result) : result;
}

TrancheResult connection_open(TrancheContext *context, int flags, sqlite3 **sql) {
    /* So that no name is taken for a URI, or for ":memory:". */
    const char *given = tranche_get_string(context, "path");
    g_autofree char *path = g_strconcat(*given == '/' ? "" : "./", given, NULL);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (sqlite3_open_v2(path, sql, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return sql_failure(context, *sql);
    sqlite3_busy_timeout(*sql, (int)(tranche_get_integer(context, "busy-timeout") / 1000));
    /* Otherwise a misspelt name in double quotes is read as a text. */
    sqlite3_db_config(*sql, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return TRANCHE_FINISHED;
}

static Database *database_find(TrancheContext *context) {
    g_autofree char *path = realpath(tranche_get_string(context, "path"), NULL);
    for (GSList *item = databases; path && item; item = item->next)
        if (streq(((Database *)item->data)->path, path))
            return item->data;
    return NULL;
}

bool database_is_written(TrancheContext *context) {
    return database_find(context);
}

TrancheResult database_join(TrancheContext *context, Database **joined) {
    Database *database = database_find(context);
    if (!database) {
        g_autoptr(sqlite3) sql = NULL;
        TrancheResult r = connection_open(context, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &sql)
                              ?: sql_run(context, sql,
                                         "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -24000; PRAGMA "
                                         "legacy_alter_table = ON");
        if (r)
            return r;
        database =
            g_memdup2(&(Database){g_steal_pointer(&sql), realpath(tranche_get_string(context, "path"), NULL)},
                      sizeof *database);
        databases = g_slist_prepend(databases, database);
    }
    database->users++;
    *joined = database;
    return TRANCHE_FINISHED;
}

void database_leave(Database *database) {
    if (!database || --database->users > 0)
        return;
    databases = g_slist_remove(databases, database);
    sqlite3_close_v2(database->sql);
    g_free(database->path);
    g_free(database);
}

TrancheResult sql_run(TrancheContext *context, sqlite3 *sql, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    int r = sqlite3_exec(sql, text, NULL, NULL, NULL);
    sqlite3_free(text);
    return r == SQLITE_OK ? TRANCHE_FINISHED : sql_failure(context, sql);
}

static sqlite3_stmt *prepare(sqlite3 *sql, const char *format, va_list arguments) {
    char *text = sqlite3_vmprintf(format, arguments);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(sql, text, -1, &statement, NULL);
    sqlite3_free(text);
    return statement;
}

sqlite3_stmt *sql_prepare(sqlite3 *sql, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sqlite3_stmt *statement = prepare(sql, format, arguments);
    va_end(arguments);
    return statement;
}

TrancheResult sql_text(TrancheContext *context, sqlite3 *sql, char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(sqlite3_stmt) statement = prepare(sql, format, arguments);
    va_end(arguments);
    int r = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    *text = r == SQLITE_ROW ? g_strdup((const char *)sqlite3_column_text(statement, 0)) : NULL;
    return r == SQLITE_ROW || r == SQLITE_DONE ? TRANCHE_FINISHED : sql_failure(context, sql);
}

void cell_bind(sqlite3_stmt *statement, int index, TrancheType type, Cell cell) {
    if (cell.mark)
        sqlite3_bind_null(statement, index);
    else if (type == TRANCHE_INTEGER || type == TRANCHE_BOOLEAN)
        sqlite3_bind_int64(statement, index, cell.integer);
    else if (type == TRANCHE_FLOAT)
        sqlite3_bind_double(statement, index, cell.real);
    else if (type == TRANCHE_BYTES)
        sqlite3_bind_blob(statement, index, cell.size ? cell.text : "", (int)cell.size, SQLITE_STATIC);
    else
        sqlite3_bind_text(statement, index, cell.size ? cell.text : "", (int)cell.size, SQLITE_STATIC);
}

/* As SQLite finds a column's affinity, but for the first three. */
TrancheType type_of_declared(const char *declared) {
    static const struct {
        const char *word;
        TrancheType type;
    } words[] = {{"DECIMAL", TRANCHE_DECIMAL}, {"NUMERIC", TRANCHE_DECIMAL}, {"BOOL", TRANCHE_BOOLEAN},
                 {"INT", TRANCHE_INTEGER},     {"CHAR", TRANCHE_STRING},     {"CLOB", TRANCHE_STRING},
                 {"TEXT", TRANCHE_STRING},     {"BLOB", TRANCHE_BYTES},      {"REAL", TRANCHE_FLOAT},
                 {"FLOA", TRANCHE_FLOAT},      {"DOUB", TRANCHE_FLOAT}};
    for (size_t i = 0; declared && i < G_N_ELEMENTS(words); i++)
        if (strcasestr(declared, words[i].word))
            return words[i].type;
    return TRANCHE_UNKNOWN;
}

STAGES_GATHER(&read_sqlite, &write_sqlite)
TRANCHE_PLUGIN(TRANCHE_STAGES(stages), TRANCHE_TASKS(sql_tasks));

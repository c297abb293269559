#include "tables.h"

#include <unistd.h>

#define DEFINITION "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = %Q COLLATE NOCASE"

TrancheResult table_columns(TrancheContext *context, sqlite3 *sql, GPtrArray *names, GPtrArray *types) {
    g_autoptr(sqlite3_stmt) query = sql_prepare(sql, "SELECT name, type FROM pragma_table_info(%Q)",
                                                tranche_get_string(context, "table"));
    int r = SQLITE_ERROR;
    while (query && (r = sqlite3_step(query)) == SQLITE_ROW) {
        g_ptr_array_add(names, string_copy(context, (const char *)sqlite3_column_text(query, 0)));
        g_ptr_array_add(types, string_copy(context, (const char *)sqlite3_column_text(query, 1)));
    }
    return r == SQLITE_DONE ? TRANCHE_FINISHED : sql_failure(context, sql);
}

char *table_filled(TrancheContext *context) {
    const char *table = tranche_get_string(context, "table"), *run = tranche_run_name(context);
    return !mode_is(context, "replace") ? g_strdup(table)
           : run                        ? g_strconcat("tranche_", run, NULL)
                                        : g_strdup_printf("tranche_%d_%s", getpid(), table);
}

/* A column named DECIMAL alone would turn 125.00 into a float. */
static TrancheResult table_create(TrancheContext *context, sqlite3 *sql, const char *table,
                                  const char *const *names) {
    static const char *const declared[] = {"TEXT",    "INTEGER",   "DECIMAL TEXT",   "REAL",
                                           "BOOLEAN", "DATE TEXT", "TIMESTAMP TEXT", "BLOB"};
    sqlite3_str *text = sqlite3_str_new(sql);
    uint32_t width, keys = item_count(context, "key");
    const TrancheColumn *columns = tranche_columns(context, 0, &width);
    bool *in_key = NEW_ZEROS(context, bool, width);
    for (uint32_t i = 0; i < keys; i++)
        in_key[key_column(context, i)] = true;
    /* A null in an INTEGER PRIMARY KEY would be given a number. */
    for (uint32_t i = 0; i < width; i++)
        sqlite3_str_appendf(text, "%s\"%w\" %s%s", i ? ", " : "", names[i],
                            in_key[i] && columns[i].type == TRANCHE_INTEGER ? "INT"
                                                                            : declared[columns[i].type],
                            in_key[i] ? " NOT NULL" : "");
    for (uint32_t i = 0; i < keys; i++)
        sqlite3_str_appendf(text, "%s\"%w\"%s", i ? ", " : ", PRIMARY KEY(", names[key_column(context, i)],
                            i + 1 < keys ? "" : ")");
    return sql_run(context, sql, "CREATE TABLE \"%w\"(%z)", table, sqlite3_str_finish(text));
}

/* What follows the names at the start of a CREATE statement. */
static const char *from_bracket(const char *at) {
    for (const char *close; *at && *at != '('; at++)
        if (strchr("\"'`[", *at) && (close = strchr(at + 1, *at == '[' ? ']' : *at)))
            at = close;
    return at;
}

/* With the same constraints, so that a bad row is found when it comes and not at the end. */
static TrancheResult table_clone(TrancheContext *context, sqlite3 *sql, const char *clone,
                                 const char *definition) {
    g_autoptr(GPtrArray) indexes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(sqlite3_stmt) query = sql_prepare(sql,
                                                "SELECT sql FROM sqlite_schema WHERE tbl_name = %Q COLLATE "
                                                "NOCASE AND sql LIKE 'CREATE UNIQUE INDEX%%'",
                                                tranche_get_string(context, "table"));
    while (query && sqlite3_step(query) == SQLITE_ROW)
        g_ptr_array_add(indexes, g_strdup(from_bracket((const char *)sqlite3_column_text(query, 0))));
    TrancheResult r = sql_run(context, sql, "CREATE TABLE \"%w\"%s", clone, from_bracket(definition));
    for (unsigned i = 0; !r && i < indexes->len; i++)
        r = sql_run(context, sql, "CREATE UNIQUE INDEX \"%w_%u\" ON \"%w\"%s", clone, i, clone,
                    (const char *)indexes->pdata[i]);
    return r;
}

TrancheResult table_make_ready(TrancheContext *context, sqlite3 *sql, const char *const *names, bool anew) {
    g_autofree char *filled = table_filled(context), *definition = NULL, *known = NULL;
    const char *table = tranche_get_string(context, "table");
    TrancheResult r = sql_text(context, sql, &definition, DEFINITION, table)
                          ?: sql_text(context, sql, &known, "SELECT 1 FROM pragma_table_info(%Q)", table);
    if (!r && !known && mode_is(context, "upsert") && !tranche_get_item(context, "key", 0))
        return REFUSE(context, "there is no table %.80s yet, and to make one for an upsert it needs key",
                      table);
    if (r || !mode_is(context, "replace"))
        return r || known ? r : table_create(context, sql, filled, names);
    if (!anew)
        return TRANCHE_FINISHED;
    return sql_run(context, sql, "DROP TABLE IF EXISTS \"%w\"", filled)
               ?: definition ? table_clone(context, sql, filled, definition)
                             : table_create(context, sql, filled, names);
}

/* The table keeps its indexes, its triggers and its views. */
TrancheResult table_swap(TrancheContext *context, sqlite3 *sql) {
    const char *table = tranche_get_string(context, "table");
    g_autofree char *filled = table_filled(context), *pending = NULL, *columns = NULL;
    TrancheResult r =
        sql_text(context, sql, &pending, DEFINITION, filled)
            ?: sql_text(context, sql, &columns,
                        "SELECT group_concat(printf('\"%%w\"', name)) FROM pragma_table_info(%Q)", table);
    if (r || !pending)
        return r;
    return !columns
               ? sql_run(context, sql, "ALTER TABLE \"%w\" RENAME TO \"%w\"", filled, table)
               : sql_run(
                     context, sql,
                     "DELETE FROM \"%w\"; INSERT INTO \"%w\"(%s) SELECT %s FROM \"%w\"; DROP TABLE \"%w\"",
                     table, table, columns, columns, filled, filled);
}

TrancheResult progress_get(TrancheContext *context, sqlite3 *sql, char **token) {
    g_autofree char *exists = NULL;
    TrancheResult r = sql_text(context, sql, &exists, DEFINITION, "tranche_progress");
    return r || !exists ? r
                        : sql_text(context, sql, token, "SELECT token FROM tranche_progress WHERE run = %Q",
                                   tranche_run_name(context));
}

TrancheResult progress_set(TrancheContext *context, sqlite3 *sql, const char *token) {
    const char *run = tranche_run_name(context);
    g_autofree char *other = NULL;
    if (!run)
        return TRANCHE_FINISHED;
    TrancheResult r = sql_run(context, sql, "CREATE TABLE IF NOT EXISTS tranche_progress(run TEXT PRIMARY KEY, token TEXT) WITHOUT ROWID")
                          ?: sql_run(context, sql, token ? "REPLACE INTO tranche_progress VALUES(%Q, %Q)" : "DELETE FROM tranche_progress WHERE run = %Q", run, token)
                          ?: sql_text(context, sql, &other, "SELECT run FROM tranche_progress");
    return r || other ? r : sql_run(context, sql, "DROP TABLE tranche_progress");
}

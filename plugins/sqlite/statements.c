/* The step "sql". It is here because every installation has SQLite; PostgreSQL's share is in its own plugin.
 */
#include "../postgres/settings.h"
#include "database.h"

#include <dlfcn.h>

static void values_bind(TrancheContext *context, sqlite3_stmt *statement) {
    TrancheType type;
    const char *text;
    for (uint32_t i = 1; tranche_bound_text(context, i, &type, &text); i++) {
        g_autofree char *name = g_strdup_printf("$%u", i);
        int index = sqlite3_bind_parameter_index(statement, name);
        /* As text, a decimal would be greater than every number; but a float would round a long one. */
        if (text && (type == TRANCHE_FLOAT || (type == TRANCHE_DECIMAL && strlen(text) <= FLOAT_DIGITS + 1)))
            sqlite3_bind_double(statement, index, g_ascii_strtod(text, NULL));
        else if (text && (type == TRANCHE_INTEGER || type == TRANCHE_BOOLEAN))
            sqlite3_bind_int64(statement, index, streq(text, "true") ? 1 : g_ascii_strtoll(text, NULL, 10));
        else
            sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC);
    }
}

static TrancheResult script_run(TrancheContext *context, sqlite3 *sql, const char *script, int64_t *rows,
                                char **value) {
    while (*script) {
        g_autoptr(sqlite3_stmt) statement = NULL;
        if (sqlite3_prepare_v2(sql, script, -1, &statement, &script) != SQLITE_OK)
            return sql_failure(context, sql);
        if (!statement)
            continue;
        values_bind(context, statement);
        g_clear_pointer(value, g_free);
        int64_t before = sqlite3_total_changes64(sql);
        int r;
        for (*rows = 0; (r = sqlite3_step(statement)) == SQLITE_ROW;)
            if ((*rows)++ == 0)
                *value = g_strdup((const char *)sqlite3_column_text(statement, 0));
        if (r != SQLITE_DONE)
            return sql_failure(context, sql);
        if (sqlite3_total_changes64(sql) != before)
            *rows = sqlite3_changes64(sql);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult sqlite_run(TrancheContext *context) {
    g_autoptr(sqlite3) sql = NULL;
    g_autofree char *value = NULL;
    bool together = tranche_get_boolean(context, "transaction");
    int64_t rows = 0;
    const char *script;
    TrancheResult r = connection_open(context, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &sql)
                          ?: sql_run(context, sql, "PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON; %s",
                                     together ? "BEGIN IMMEDIATE" : "");
    for (uint32_t i = 0; !r && (script = tranche_get_item(context, "query", i)); i++)
        r = script_run(context, sql, script, &rows, &value);
    if (!r && !sqlite3_get_autocommit(sql))
        r = sql_run(context, sql, "COMMIT");
    return r ?: statements_report(context, rows, value);
}

static TrancheResult postgres_run(TrancheContext *context) {
    Dl_info own;
    dladdr(sql_tasks, &own);
    g_autofree char *folder = g_path_get_dirname(own.dli_fname),
                    *path = g_build_filename(folder, POSTGRES_PLUGIN, NULL);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    TrancheResult (*run)(TrancheContext *) = plugin ? dlsym(plugin, POSTGRES_RUN) : NULL;
    return run ? run(context)
               : FAIL(context, "PostgreSQL needs the package tranche-plugin-postgres: %s", dlerror());
}

static TrancheResult run(TrancheContext *context) {
    bool server = false;
    for (const char *const *name = (const char *[]){POSTGRES_ADDRESS, NULL}; *name; name++)
        server |= tranche_get_string(context, *name) != NULL;
    if (server == (tranche_get_string(context, "path") != NULL))
        return REFUSE(context, "give either path, for SQLite, or service or database, for PostgreSQL");
    return server ? postgres_run(context) : sqlite_run(context);
}

static const TrancheParam inputs[] = {
    {"query", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_LIST | TRANCHE_SQL,
     "Statements; each ${...} in them is a bound value"},
    {"transaction", TRANCHE_BOOLEAN, 0, "Run them all or none", "true"},
    {"path", TRANCHE_PATH, .description = "A database of SQLite"},
    POSTGRES_SETTINGS,
    {0},
};

const TrancheTask sql_tasks[] = {
    {"sql", "1", "Run statements on SQLite or PostgreSQL", inputs,
     (const TrancheParam[]){{"rows", TRANCHE_INTEGER}, {"value"}, {0}}, .run = run},
    {0},
};

#include "tables.h"

/* As it is spelt, or else in lower case, as SQL reads a name without quotes. */
#define FIND                                                                                                 \
    "SELECT coalesce(relnamespace::regnamespace || '.' || quote_ident(relname), $1),"                        \
    " coalesce(relnamespace::regnamespace::text, $2, quote_ident(current_schema()), 'public'),"              \
    " relpersistence FROM (SELECT) one"                                                                      \
    " LEFT JOIN pg_class ON oid = coalesce(to_regclass($1), to_regclass(lower($1)))"
#define CASCADES                                                                                             \
    "SELECT conrelid::regclass FROM pg_constraint WHERE confrelid = to_regclass($1)"                         \
    " AND conrelid <> confrelid AND confdeltype NOT IN ('a', 'r')"
#define COLUMNS                                                                                              \
    "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = to_regclass($1)"       \
    " AND attnum > 0 AND NOT attisdropped"
/* Two sessions that make one table at once would clash, even with IF NOT EXISTS. */
#define ONE_AT_A_TIME "SELECT pg_advisory_xact_lock(hashtext('tranche'));"

TrancheResult table_find(TrancheContext *context, PGconn *pg, Table *table) {
    g_auto(GStrv) parts = g_strsplit(tranche_get_string(context, "table"), ".", 2);
    if (!*parts)
        return REFUSE(context, "the table has no name");
    g_autofree char *schema = parts[1] ? name_quoted(*parts) : NULL, *own = name_quoted(parts[1] ?: *parts),
                    *name = schema ? g_strconcat(schema, ".", own, NULL) : g_strdup(own);
    g_autoptr(PGresult) found =
        PQexecParams(pg, FIND, 2, (Oid[]){OID_TEXT, OID_TEXT}, (const char *[]){name, schema}, NULL, NULL, 0);
    *table = (Table){g_strdup(PQgetvalue(found, 0, 0)), g_strdup(PQgetvalue(found, 0, 1)),
                     !PQgetisnull(found, 0, 2), streq(PQgetvalue(found, 0, 2), "u")};
    return pg_judge(context, pg, found);
}

void table_clear(Table *table) {
    g_clear_pointer(&table->name, g_free);
    g_clear_pointer(&table->schema, g_free);
}

TrancheResult table_create(TrancheContext *context, PGconn *pg, const char *name) {
    static const char *const declared[] = {"text",    "bigint", "numeric",     "double precision",
                                           "boolean", "date",   "timestamptz", "bytea"};
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t width, keys = item_count(context, "key");
    const TrancheColumn *columns = tranche_columns(context, 0, &width);
    for (uint32_t i = 0; i < width; i++) {
        g_autofree char *column = name_quoted(columns[i].name);
        g_string_append_printf(text, "%s%s %s", i ? ", " : "", column, declared[columns[i].type]);
    }
    for (uint32_t i = 0; i < keys; i++) {
        g_autofree char *column = name_quoted(columns[key_column(context, i)].name);
        g_string_append_printf(text, "%s%s%s", i ? ", " : ", PRIMARY KEY (", column, i + 1 < keys ? "" : ")");
    }
    return pg_run(context, pg, ONE_AT_A_TIME "CREATE TABLE IF NOT EXISTS %s (%s)", name, text->str);
}

char *staging_name(TrancheContext *context, const Table *table) {
    const char *run = tranche_run_name(context);
    return run ? g_strdup_printf("%s.tranche_%s", table->schema, run)
               : g_strdup_printf("pg_temp.tranche_%x", g_str_hash(table->name));
}

/* With the same constraints, so that a bad row is found when it comes and not at the end. */
TrancheResult staging_create(TrancheContext *context, PGconn *pg, const Table *table, char **unwritten) {
    g_autofree char *staging = staging_name(context, table), *other = NULL;
    TrancheResult r = pg_text(context, pg, &other, CASCADES, table->name, NULL);
    if (other)
        return REFUSE(context,
                      "replacing the rows of %s would change %s too, through its foreign key; use upsert",
                      table->name, other);
    if (r || (r = pg_run(context, pg, "DROP TABLE IF EXISTS %s", staging)) || !table->exists)
        return r ?: table_create(context, pg, staging);
    r = pg_run(context, pg, "CREATE TABLE %s (LIKE %s INCLUDING ALL)", staging, table->name);
    for (; !r && *unwritten; unwritten++)
        r = pg_run(context, pg, "ALTER TABLE %s DROP IF EXISTS %s CASCADE", staging, *unwritten);
    return r;
}

/* The table keeps its grants, triggers and views. After TRUNCATE, an older snapshot would see it empty. */
TrancheResult staging_swap(TrancheContext *context, PGconn *pg, const Table *table) {
    g_autofree char *staging = staging_name(context, table), *columns = NULL;
    TrancheResult r = pg_text(context, pg, &columns, COLUMNS, staging, NULL);
    if (!r && columns && !table->exists)
        r = pg_run(context, pg, ONE_AT_A_TIME "CREATE TABLE IF NOT EXISTS %s (LIKE %s INCLUDING ALL)",
                   table->name, staging);
    if (r || !columns)
        return r;
    return pg_run(context, pg,
                  "LOCK %s IN SHARE ROW EXCLUSIVE MODE; DELETE FROM %s;"
                  " INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s; DROP TABLE %s",
                  table->name, table->name, table->name, columns, columns, staging, staging);
}

/* Each role has its own, so none needs a grant from another. A crash of the server empties an unlogged table,
 * and must then take its tokens too. */
TrancheResult progress_find(TrancheContext *context, PGconn *pg, const Table *table, char **progress) {
    if (!tranche_run_name(context))
        return TRANCHE_FINISHED;
    bool unlogged = table->unlogged && !mode_is(context, "replace");
    g_autofree char *own =
                        g_strconcat(unlogged ? "tranche_unlogged_" : "tranche_progress_", PQuser(pg), NULL),
                    *quoted = name_quoted(own), *known = NULL;
    *progress = g_strconcat(table->schema, ".", quoted, NULL);
    TrancheResult r = pg_text(context, pg, &known, "SELECT to_regclass($1)", *progress, NULL);
    if (r || known)
        return r;
    g_autofree char *create =
        g_strdup_printf(ONE_AT_A_TIME "CREATE %sTABLE IF NOT EXISTS %s (run text PRIMARY KEY, token text)",
                        unlogged ? "UNLOGGED " : "", *progress);
    g_autoptr(PGresult) result = PQexec(pg, create);
    return streq(error_state(result), "42501")
               ? REFUSE(context, "it needs a table for its checkpoints, and may not make one; ask for: %s",
                        create + strlen(ONE_AT_A_TIME))
               : pg_judge(context, pg, result);
}

TrancheResult progress_get(TrancheContext *context, PGconn *pg, const char *progress, char **token) {
    if (!progress)
        return TRANCHE_FINISHED;
    const char *run = tranche_run_name(context);
    g_autofree char *query = g_strdup_printf("SELECT token FROM %s WHERE run = $1", progress);
    return pg_text(context, pg, NULL, "SELECT pg_advisory_lock(hashtextextended($1, 0))", run, NULL)
               ?: pg_text(context, pg, token, query, run, NULL);
}

TrancheResult progress_set(TrancheContext *context, PGconn *pg, const char *progress, const char *token) {
    if (!progress)
        return TRANCHE_FINISHED;
    g_autofree char *statement =
        g_strdup_printf(token ? "INSERT INTO %s VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET token = $2"
                              : "DELETE FROM %s WHERE run = $1",
                        progress);
    return pg_text(context, pg, NULL, statement, tranche_run_name(context), token);
}

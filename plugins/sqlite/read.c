/* It saves no position. On a resume the query runs again, and the engine checks the rows that it passes over.
 */
#include "database.h"

#define SAMPLE_ROWS 1000
#define BLOCK_BYTES (256 * KIB)

typedef struct {
    TrancheType type;
    TrancheConverter *from_text;
    bool wanted;
} Column;

typedef struct {
    Column *columns;
    int width;
    sqlite3 *sql;
    sqlite3_stmt *query;
    char *copied; /* how many rows, if they were copied aside */
    bool ended;
} Reader;

static const TrancheParam settings[] = {
    DATABASE_SETTINGS,
    QUERY_SETTINGS,

    {"types", .flags = TRANCHE_MAP, .description = "COLUMN: TYPE"},
    SPELLING_SETTINGS,
    {0},
};

static void values_bind(TrancheContext *context, sqlite3_stmt *statement) {
    TrancheType type;
    const Cell *value;
    for (uint32_t i = 1; (value = tranche_bound(context, i, &type)); i++) {
        g_autofree char *name = g_strdup_printf("$%u", i);
        /* As text, a decimal would be greater than every number. */
        TrancheType stored = type == TRANCHE_DECIMAL   ? TRANCHE_FLOAT
                             : is_stored_as_text(type) ? TRANCHE_STRING
                                                       : type;
        Cell cell;
        tranche_convert(context, tranche_converter(context, type, stored, NULL), value, &cell, 1);
        cell_bind(statement, sqlite3_bind_parameter_index(statement, name), stored, cell);
    }
}

static TrancheResult query_prepare(TrancheContext *context, sqlite3 *sql, const char *lead,
                                   sqlite3_stmt **statement) {
    const char *table = tranche_get_string(context, "table"), *query = tranche_get_string(context, "query"),
               *rest = "";
    g_autofree char *text = query ? g_strconcat(lead, query, NULL) : NULL;
    g_autoptr(sqlite3_stmt) second = NULL;
    if (query)
        sqlite3_prepare_v2(sql, text, -1, statement, &rest);
    else
        *statement = sql_prepare(sql, "%sSELECT * FROM \"%w\"", lead, table);
    if (!*statement && sqlite3_errcode(sql) != SQLITE_OK)
        return sql_failure(context, sql);
    if (!*statement || sqlite3_prepare_v2(sql, rest, -1, &second, NULL) != SQLITE_OK || second ||
        (!*lead && (!sqlite3_stmt_readonly(*statement) || sqlite3_column_count(*statement) == 0)))
        return REFUSE(context, "the query must be one statement, which only reads");
    values_bind(context, *statement);
    return TRANCHE_FINISHED;
}

/* A column with no declared type has that of its first values. */
static TrancheResult types_sample(TrancheContext *context, Reader *reader, sqlite3 *sql,
                                  sqlite3_stmt *query) {
    static const TrancheType types[] = {[SQLITE_INTEGER] = TRANCHE_INTEGER,
                                        [SQLITE_FLOAT] = TRANCHE_FLOAT,
                                        [SQLITE_TEXT] = TRANCHE_STRING,
                                        [SQLITE_BLOB] = TRANCHE_BYTES,
                                        [SQLITE_NULL] = TRANCHE_UNKNOWN};
    bool *open = NEW(context, bool, reader->width), any = false;
    for (int i = 0; i < reader->width; i++)
        any |= open[i] = reader->columns[i].type == TRANCHE_UNKNOWN;
    int r = SQLITE_DONE;
    for (int row = 0;
         any && !tranche_checking(context) && row < SAMPLE_ROWS && (r = sqlite3_step(query)) == SQLITE_ROW;
         row++) {
        for (int i = 0; i < reader->width; i++) {
            TrancheType *known = &reader->columns[i].type, seen = types[sqlite3_column_type(query, i)];
            if (open[i] && seen != TRANCHE_UNKNOWN && seen != *known)
                *known = *known == TRANCHE_UNKNOWN                          ? seen
                         : *known + seen == TRANCHE_INTEGER + TRANCHE_FLOAT ? TRANCHE_FLOAT
                                                                            : TRANCHE_STRING;
        }
    }
    return r == SQLITE_ROW || r == SQLITE_DONE ? TRANCHE_FINISHED : sql_failure(context, sql);
}

static void types_declare(TrancheContext *context, Reader *reader, sqlite3_stmt *query) {
    for (uint32_t i = 0; tranche_get_key(context, "types", i); i++) {
        const char *name = tranche_get_key(context, "types", i);
        int type = tranche_column_type(context, tranche_get_value(context, "types", i)), column = 0;
        while (column < reader->width &&
               !tranche_same_name(context, sqlite3_column_name(query, column), name))
            column++;
        if (column == reader->width)
            tranche_problem(context, "the query gives no column \"%.80s\"", name);
        else if (type >= 0)
            reader->columns[column].type = (TrancheType)type;
    }
}

static TrancheResult describe(TrancheContext *context) {
    g_autoptr(sqlite3) sql = NULL;
    g_autoptr(sqlite3_stmt) query = NULL;
    if (!tranche_get_string(context, "query") == !tranche_get_string(context, "table"))
        return REFUSE(context, "it needs either query or table");
    TrancheResult r =
        connection_open(context, SQLITE_OPEN_READWRITE, &sql) ?: query_prepare(context, sql, "", &query);
    /* An earlier step may make the file, or the table. */
    if (r && tranche_checking(context) &&
        (sqlite3_errcode(sql) == SQLITE_CANTOPEN || strstr(sqlite3_errmsg(sql), "no such table"))) {
        tranche_more_columns(context);
        return TRANCHE_FINISHED;
    }
    if (r)
        return r;
    Reader *reader = NEW(context, Reader, 1);
    *reader = (Reader){NEW(context, Column, sqlite3_column_count(query)), sqlite3_column_count(query)};
    tranche_set_plan(context, reader);
    for (int i = 0; i < reader->width; i++)
        reader->columns[i] = (Column){type_of_declared(sqlite3_column_decltype(query, i))};
    types_declare(context, reader, query);
    r = types_sample(context, reader, sql, query);
    TrancheSpelling spelling = spelling_of(context);
    /* SQLite's own times are UTC. */
    spelling.timezone = spelling.timezone ?: "UTC";
    for (int i = 0; i < reader->width; i++) {
        Column *column = &reader->columns[i];
        TrancheType type = column->type == TRANCHE_UNKNOWN ? TRANCHE_STRING : column->type;
        tranche_add_column(context, sqlite3_column_name(query, i),
                           tranche_checking(context) ? column->type : type);
        column->type = type;
        column->from_text = tranche_converter(context, TRANCHE_BYTES, type, &spelling);
    }
    return r;
}

/* If the pipeline writes to the same file, the rows are first copied aside: its lock would keep the writer
 * from committing, and it would read what is being written. */
static TrancheResult init(TrancheContext *context) {
    Reader *reader = tranche_plan(context);
    g_autoptr(sqlite3_stmt) copy = NULL;
    for (int i = 0; i < reader->width; i++)
        reader->columns[i].wanted = tranche_wanted(context, i) || !is_text(reader->columns[i].type);
    TrancheResult r = connection_open(context, SQLITE_OPEN_READWRITE, &reader->sql);
    if (r || !database_is_written(context))
        return r ?: query_prepare(context, reader->sql, "", &reader->query);
    r = query_prepare(context, reader->sql, "CREATE TEMP TABLE tranche_rows AS ", &copy)
            ?: sqlite3_step(copy) != SQLITE_DONE
               ? sql_failure(context, reader->sql)
               : sql_text(context, reader->sql, &reader->copied, "SELECT count(*) FROM temp.tranche_rows");
    reader->query = r ? NULL : sql_prepare(reader->sql, "SELECT * FROM temp.tranche_rows");
    return r ?: reader->query ? TRANCHE_FINISHED : sql_failure(context, reader->sql);
}

static Cell cell_read(TrancheContext *context, const Column *column, sqlite3_value *value, size_t *bytes) {
    int stored = sqlite3_value_type(value);
    if (stored == SQLITE_NULL)
        return CELL_NULL;
    if (stored == SQLITE_INTEGER && (column->type == TRANCHE_INTEGER || column->type == TRANCHE_DECIMAL))
        return (Cell){.integer = sqlite3_value_int64(value)};
    if (stored == SQLITE_FLOAT && column->type == TRANCHE_FLOAT)
        return (Cell){.real = sqlite3_value_double(value)};
    const char *text = sqlite3_value_blob(value);
    size_t size = (size_t)sqlite3_value_bytes(value);
    Cell cell = cell_text(text_copy(context, text, size), size);
    *bytes += size;
    tranche_convert(context, column->from_text, &cell, &cell, 1);
    return cell;
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    Reader *reader = tranche_plan(context);
    Cell **columns = NEW(context, Cell *, reader->width);
    uint32_t count = 0;
    for (int i = 0; i < reader->width; i++)
        columns[i] = reader->columns[i].wanted ? NEW(context, Cell, rows) : NULL;
    for (size_t bytes = 0; !reader->ended && count < rows && bytes < BLOCK_BYTES; count += !reader->ended) {
        int r = sqlite3_step(reader->query);
        if (r != SQLITE_ROW && r != SQLITE_DONE)
            return sql_failure(context, reader->sql);
        reader->ended = r == SQLITE_DONE;
        for (int i = 0; !reader->ended && i < reader->width; i++)
            if (columns[i])
                columns[i][count] =
                    cell_read(context, &reader->columns[i], sqlite3_column_value(reader->query, i), &bytes);
    }
    tranche_put_block(context, 0, NULL, count, (const Cell *const *)columns);
    return TRANCHE_FINISHED;
}

/* Rows that the pipeline has added to its own source must not be read after a resume. */
static TrancheResult save(TrancheContext *context) {
    tranche_checkpoint(context, ((Reader *)tranche_plan(context))->copied);
    return TRANCHE_FINISHED;
}

static void stop(TrancheContext *context) {
    Reader *reader = tranche_plan(context);
    sqlite3_finalize(reader->query);
    sqlite3_close_v2(reader->sql);
    g_free(reader->copied);
}

const TrancheStage read_sqlite = {
    "read-sqlite", "1",          "Read the rows of a query",
    settings,      STOCK,        .describe = describe,
    init,          .stop = stop, .run = run,
    .save = save,
};

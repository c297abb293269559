#include "tables.h"

#define STATEMENT_ROWS 64
#define STATEMENT_VALUES 4000

typedef struct {
    TrancheType type;          /* as it is bound */
    TrancheConverter *checker; /* from text to the type of the table's column */
    TrancheConverter *to_text;
    bool becomes_float;
} Column;

typedef struct {
    Column *columns;
    const char **names;
    uint32_t width, stride;
    Database *database;
    sqlite3_stmt *one, *many;
    bool resumed, ready, published;
} Writer;

typedef struct {
    const Cell **columns;
    uint32_t *rows, count;
} Work;

static const TrancheParam settings[] = {
    DATABASE_SETTINGS,
    TABLE_SETTINGS,

    {0},
};

/* SQLite would store "x" in an INTEGER column, and round a long decimal in a NUMERIC one. */
static Column column_plan(TrancheContext *context, TrancheType type, const char *declared) {
    TrancheType holds = type_of_declared(declared);
    bool numeric = holds >= TRANCHE_INTEGER && holds <= TRANCHE_BOOLEAN;
    Column column = {type};
    if (type == TRANCHE_STRING && numeric)
        column = (Column){holds, tranche_converter(context, type, holds, NULL)};
    column.becomes_float = column.type == TRANCHE_DECIMAL && numeric && holds != TRANCHE_FLOAT && declared &&
                           !strcasestr(declared, "TEXT");
    if (is_stored_as_text(column.type))
        column.to_text = tranche_converter(context, column.type, TRANCHE_STRING, NULL);
    return column;
}

static TrancheResult columns_match(TrancheContext *context, Writer *writer, sqlite3 *sql) {
    g_autoptr(GPtrArray) names = g_ptr_array_new(), types = g_ptr_array_new();
    const TrancheColumn *columns = tranche_columns(context, 0, &writer->width);
    TrancheResult r = table_columns(context, sql, names, types);
    writer->columns = NEW(context, Column, writer->width);
    writer->names = NEW(context, const char *, writer->width);
    for (uint32_t i = 0; !r && i < writer->width; i++) {
        int found = -1;
        for (unsigned j = 0; j < names->len; j++)
            if (g_ascii_strcasecmp(names->pdata[j], columns[i].name) == 0 ||
                (found < 0 && tranche_same_name(context, names->pdata[j], columns[i].name)))
                found = (int)j;
        if (found < 0 && names->len > 0)
            return REFUSE(context, NO_SUCH_COLUMN, tranche_get_string(context, "table"), columns[i].name);
        writer->names[i] = found < 0 ? columns[i].name : names->pdata[found];
        writer->columns[i] = column_plan(context, columns[i].type, found < 0 ? NULL : types->pdata[found]);
    }
    return r;
}

static TrancheResult describe(TrancheContext *context) {
    Writer *writer = NEW_ZEROS(context, Writer, 1);
    g_autoptr(sqlite3) sql = NULL;
    tranche_set_plan(context, writer);
    table_writer_describe(context);
    return tranche_checking(context) &&
                   connection_open(context, SQLITE_OPEN_READONLY, &sql) == TRANCHE_FINISHED &&
                   columns_match(context, writer, sql) == TRANCHE_FUNCTIONAL_ERROR
               ? TRANCHE_FUNCTIONAL_ERROR
               : TRANCHE_FINISHED;
}

static TrancheResult init(TrancheContext *context) {
    Writer *writer = tranche_plan(context);
    g_autofree char *token = NULL;
    TrancheResult r = database_join(context, &writer->database) ?: columns_match(context, writer, writer->database->sql)
                          ?: progress_get(context, writer->database->sql, &token);
    if (!r)
        writer->database->replaces |= mode_is(context, "replace");
    writer->resumed = tranche_committed(context, token);
    writer->stride = CLAMP(STATEMENT_VALUES / MAX(writer->width, 1), 1, STATEMENT_ROWS);
    return r;
}

static sqlite3_stmt *insert_prepare(TrancheContext *context, const Writer *writer, uint32_t rows) {
    sqlite3_str *text = sqlite3_str_new(writer->database->sql);
    g_autofree char *table = table_filled(context);
    for (uint32_t i = 0; i < writer->width; i++)
        sqlite3_str_appendf(text, "%s\"%w\"", i ? ", " : "(", writer->names[i]);
    for (uint32_t i = 0; i < rows * writer->width; i++)
        sqlite3_str_appendall(text, i == 0 ? ") VALUES(?" : i % writer->width ? ",?" : "),(?");
    sqlite3_str_appendall(text, mode_is(context, "upsert") ? ") ON CONFLICT" : ")");
    for (uint32_t i = 0, keys = mode_is(context, "upsert") ? item_count(context, "key") : 0; i < keys; i++)
        sqlite3_str_appendf(text, "%s\"%w\"%s", i ? ", " : "(", writer->names[key_column(context, i)],
                            i + 1 < keys ? "" : ")");
    for (uint32_t i = 0; mode_is(context, "upsert") && i < writer->width; i++)
        sqlite3_str_appendf(text, "%s\"%w\" = excluded.\"%w\"", i ? ", " : " DO UPDATE SET ",
                            writer->names[i], writer->names[i]);
    return sql_prepare(writer->database->sql, "INSERT INTO \"%w\"%z", table, sqlite3_str_finish(text));
}

/* Emptying a table for a replace must not cascade to others. */
static TrancheResult begin(TrancheContext *context, Writer *writer) {
    Database *database = writer->database;
    TrancheResult r = sqlite3_get_autocommit(database->sql)
                          ? sql_run(context, database->sql, "PRAGMA foreign_keys = %d; BEGIN IMMEDIATE",
                                    !database->replaces)
                          : TRANCHE_FINISHED;
    if (r || writer->ready || (r = table_make_ready(context, database->sql, writer->names, !writer->resumed)))
        return r;
    writer->ready = (writer->one = insert_prepare(context, writer, 1)) != NULL;
    return writer->ready ? TRANCHE_FINISHED : sql_failure(context, database->sql);
}

static bool fits_float(Cell text) {
    uint32_t first = 0, end = text.size, digits = 0;
    bool whole = !memchr(text.text, '.', text.size);
    while (first < end && (text.text[first] < '1' || text.text[first] > '9'))
        first++;
    while (end > first && (text.text[end - 1] < '1' || text.text[end - 1] > '9'))
        end--;
    for (; first < end; first++)
        digits += text.text[first] != '.';
    return digits <= FLOAT_DIGITS || (whole && text.size <= 18);
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Writer *writer = tranche_plan(context);
    Work *work = NEW(context, Work, 1);
    *work = (Work){NEW(context, const Cell *, block->width), NEW(context, uint32_t, block->rows)};
    bool *bad = NEW_ZEROS(context, bool, block->rows);
    for (uint32_t i = 0; i < block->width; i++) {
        const Column *column = &writer->columns[i];
        Cell *cells = column->checker || column->to_text ? NEW(context, Cell, block->rows) : NULL;
        work->columns[i] = cells ?: block->columns[i];
        if (column->checker)
            tranche_convert(context, column->checker, block->columns[i], cells, block->rows);
        if (column->to_text)
            tranche_convert(context, column->to_text, column->checker ? cells : block->columns[i], cells,
                            block->rows);
        for (uint32_t row = 0; cells && row < block->rows; row++) {
            bool rounds = column->becomes_float && !cells[row].mark && !fits_float(cells[row]);
            if (rounds || cells[row].mark == TRANCHE_BAD)
                tranche_reject(context, row, "%s: %.*s%s", writer->names[i], (int)cells[row].size,
                               cells[row].text,
                               rounds ? " would lose digits in this column; declare it as DECIMAL TEXT" : "");
            bad[row] |= rounds || cells[row].mark == TRANCHE_BAD;
        }
    }
    for (uint32_t row = 0; row < block->rows; row++) {
        work->rows[work->count] = row;
        work->count += !bad[row];
    }
    tranche_set_work(context, work);
    return TRANCHE_FINISHED;
}

static int insert(const Writer *writer, sqlite3_stmt *statement, const Work *work, uint32_t first,
                  uint32_t count) {
    int index = 0;
    for (uint32_t i = first; i < first + count; i++)
        for (uint32_t column = 0; column < writer->width; column++)
            cell_bind(statement, ++index, writer->columns[column].type, work->columns[column][work->rows[i]]);
    sqlite3_step(statement);
    return sqlite3_reset(statement) & 0xff;
}

/* A constraint names the table in which the rows gather, which nobody knows. */
static void reject_row(TrancheContext *context, sqlite3 *sql, uint32_t row) {
    g_autoptr(GString) reason = g_string_new(sqlite3_errmsg(sql));
    g_autofree char *filled = table_filled(context);
    g_string_replace(reason, filled, tranche_get_string(context, "table"), 0);
    tranche_reject(context, row, "%s", reason->str);
}

/* A statement that fails has stored nothing, unless a constraint says ON CONFLICT FAIL; then its count of
 * changes says how far it got. Its other rows are tried one by one. */
static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Writer *writer = tranche_plan(context);
    const Work *work = tranche_work(context);
    sqlite3 *sql = writer->database->sql;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&writer->database->lock);
    TrancheResult r = begin(context, writer);
    if (!r && !writer->many && work->count >= writer->stride &&
        !(writer->many = insert_prepare(context, writer, writer->stride)))
        return sql_failure(context, sql);
    for (uint32_t done = 0, singly_until = 0; !r && done < work->count;) {
        bool singly = done < singly_until || work->count - done < writer->stride;
        int code =
            insert(writer, singly ? writer->one : writer->many, work, done, singly ? 1 : writer->stride);
        if (code != SQLITE_OK &&
            ((code != SQLITE_CONSTRAINT && code != SQLITE_MISMATCH && code != SQLITE_TOOBIG) ||
             sqlite3_get_autocommit(sql)))
            return sql_failure(context, sql);
        if (code != SQLITE_OK && singly)
            reject_row(context, sql, work->rows[done]);
        if (code != SQLITE_OK && !singly)
            singly_until = done + writer->stride;
        done += singly ? 1 : code == SQLITE_OK ? writer->stride : (uint32_t)sqlite3_changes(sql);
    }
    return r;
}

/* The writers of one file commit together, once the last has stored its token. */
static TrancheResult commit(TrancheContext *context, const char *token) {
    Writer *writer = tranche_plan(context);
    Database *database = writer->database;
    TrancheResult r = begin(context, writer) ?: progress_set(context, database->sql, token);
    return r || ++database->committed % database->users ? r : sql_run(context, database->sql, "COMMIT");
}

static TrancheResult publish(TrancheContext *context) {
    Writer *writer = tranche_plan(context);
    Database *database = NULL;
    TrancheResult r = database_join(context, &database) ?: sql_run(context, database->sql, "PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE")
                          ?: (mode_is(context, "replace") ? table_swap(context, database->sql) : TRANCHE_FINISHED)
                          ?: progress_set(context, database->sql, NULL) ?: sql_run(context, database->sql, "COMMIT");
    database_leave(database);
    if (writer)
        writer->published = !r;
    return r;
}

static void stop(TrancheContext *context) {
    Writer *writer = tranche_plan(context);
    g_autofree char *filled = table_filled(context);
    sqlite3_finalize(writer->one);
    sqlite3_finalize(writer->many);
    if (!writer->database)
        return;
    if (!sqlite3_get_autocommit(writer->database->sql))
        sql_run(context, writer->database->sql, "ROLLBACK");
    /* With no way to resume, the rows so far are of no use. */
    if (writer->ready && !writer->published && !tranche_run_name(context) && mode_is(context, "replace"))
        sql_run(context, writer->database->sql, "DROP TABLE IF EXISTS \"%w\"", filled);
    database_leave(writer->database);
}

const TrancheStage write_sqlite = {
    "write-sqlite",
    "1",
    "Write rows to a table",
    settings,
    STOCK | TRANCHE_STAGE_ONE_COPY,
    writer_ports,
    describe,
    init,
    .stop = stop,
    .receive = receive,
    .prepare = prepare,
    .commit = commit,
    .publish = publish,
};

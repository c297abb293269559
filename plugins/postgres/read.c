/* Rows come one by one, from one snapshot. With a key they come in its order, and a resume asks for those
 * after the last. Without one the query runs again, and the engine checks the rows that it passes over. */
#include "tables.h"

#define BLOCK_BYTES (256 * KIB)

typedef struct {
    Oid oid;
    TrancheConverter *from_text; /* NULL for text */
} Column;

typedef struct {
    Column *columns;
    int width;
    int *keys, key_count;
    const char *query, *order;
    PGconn *pg;
    PGresult *last; /* the row that was read last */
    bool ended;
} Reader;

typedef struct {
    Cell **columns;
    uint32_t rows;
} Texts;

static const TrancheParam settings[] = {
    QUERY_SETTINGS,
    {"key", .flags = TRANCHE_LIST, .description = "Columns that are unique together, to resume by"},
    {"timezone", .description = "Of timestamps that have none", "UTC"},
    POSTGRES_SETTINGS,
    {0},
};

static Bound values_bound(TrancheContext *context) {
    Bound bound = bound_new();
    TrancheType type;
    const Cell *value;
    for (uint32_t i = 1; (value = tranche_bound(context, i, &type)); i++) {
        Cell text;
        tranche_convert(context, tranche_converter(context, type, TRANCHE_STRING, NULL), value, &text, 1);
        bound_add(&bound, type, text.mark ? NULL : text_copy(context, text.text, text.size));
    }
    return bound;
}

static TrancheResult query_find(TrancheContext *context, PGconn *pg, Reader *reader) {
    g_auto(Table) table = {0};
    const char *given = tranche_get_string(context, "query");
    TrancheResult r = given ? TRANCHE_FINISHED : table_find(context, pg, &table);
    g_autofree char *query =
        given ? g_strchomp(g_strdup(given)) : g_strconcat("SELECT * FROM ", table.name, NULL);
    reader->query = text_copy(context, query, strlen(query) - g_str_has_suffix(query, ";"));
    return r;
}

static void keys_find(TrancheContext *context, Reader *reader, const PGresult *columns) {
    g_autoptr(GString) order = g_string_new(NULL);
    reader->key_count = (int)item_count(context, "key");
    reader->keys = NEW(context, int, reader->key_count);
    for (int i = 0; i < reader->key_count; i++) {
        const char *name = tranche_get_item(context, "key", (uint32_t)i);
        if ((reader->keys[i] = column_named(context, columns, name)) < 0)
            tranche_problem(context, "the query gives no column \"%.80s\"", name);
        g_autofree char *quoted = name_quoted(PQfname(columns, reader->keys[i]) ?: "");
        g_string_append_printf(order, "%s%s", i ? ", " : "", quoted);
    }
    reader->order = string_copy(context, order->str);
    if (reader->key_count > 0)
        tranche_seeks(context);
}

static TrancheResult describe(TrancheContext *context) {
    g_autoptr(PGconn) pg = NULL;
    g_autoptr(PGresult) columns = NULL;
    g_auto(Bound) bound = values_bound(context);
    Reader *reader = NEW_ZEROS(context, Reader, 1);
    tranche_set_plan(context, reader);
    if (!tranche_get_string(context, "query") == !tranche_get_string(context, "table"))
        return REFUSE(context, "it needs either query or table");
    TrancheResult r = connection_open(context, &pg) ?: query_find(context, pg, reader)
                          ?: pg_describe(context, pg, reader->query, &bound, &columns);
    /* The server may be there when the job runs, and an earlier step may make the table. */
    if (r && tranche_checking(context) && (!columns || streq(error_state(columns), "42P01"))) {
        tranche_more_columns(context);
        return TRANCHE_FINISHED;
    }
    if (r || PQnfields(columns) == 0)
        return r ?: REFUSE(context, "the query must be one statement, which only reads");
    reader->columns = NEW(context, Column, reader->width = PQnfields(columns));
    TrancheSpelling spelling = {".", .timezone = tranche_get_string(context, "timezone")};
    for (int i = 0; i < reader->width; i++) {
        TrancheType type = type_of_oid(PQftype(columns, i));
        tranche_add_column(context, PQfname(columns, i), type);
        reader->columns[i] =
            (Column){PQftype(columns, i), is_text(type) || type == TRANCHE_BOOLEAN
                                              ? NULL
                                              : tranche_converter(context, TRANCHE_STRING, type, &spelling)};
    }
    keys_find(context, reader, columns);
    return TRANCHE_FINISHED;
}

/* Its values in Base64, each with a space after it. */
static char *key_text(const Reader *reader, const PGresult *row) {
    GString *text = g_string_new(NULL);
    for (int i = 0; i < reader->key_count; i++) {
        const char *value = PQgetvalue(row, 0, reader->keys[i]);
        g_autofree char *encoded = g_base64_encode((const guchar *)value, strlen(value));
        g_string_append_printf(text, "%s ", encoded);
    }
    return g_string_free(text, false);
}

/* A resume also asks for the last row again, and for null keys, so that key_check() misses nothing. */
static TrancheResult query_start(TrancheContext *context, Reader *reader) {
    g_auto(Bound) bound = values_bound(context);
    g_auto(GStrv) after = g_strsplit(tranche_resume_data(context) ?: "", " ", -1);
    g_autoptr(GString) text = g_string_new(reader->query);
    if (reader->key_count > 0)
        g_string_printf(text, "SELECT * FROM (%s\n) AS given", reader->query);
    for (int i = 0; *after && i < reader->key_count; i++) {
        size_t size;
        g_autofree char *value = (char *)g_base64_decode(after[i], &size);
        bound_add(&bound, TRANCHE_STRING, text_copy(context, value, size));
        if (i == 0)
            g_string_append_printf(text, " WHERE ((%s) >= (", reader->order);
        g_string_append_printf(text, "$%u%s", bound.values->len,
                               i + 1 < reader->key_count ? ", " : ")) IS NOT FALSE");
    }
    if (reader->key_count > 0)
        g_string_append_printf(text, " ORDER BY %s", reader->order);
    TrancheResult r = connection_open(context, &reader->pg) ?: pg_run(context, reader->pg, "BEGIN READ ONLY");
    if (r || (PQsendQueryParams(reader->pg, text->str, (int)bound.values->len,
                                (const Oid *)(void *)bound.types->data,
                                (const char *const *)bound.values->pdata, NULL, NULL, 0) &&
              PQsetSingleRowMode(reader->pg)))
        return r;
    return pg_judge(context, reader->pg, NULL);
}

/* A resume would pass over rows if the key were not unique. */
static TrancheResult key_check(TrancheContext *context, const Reader *reader, const PGresult *row) {
    bool same = reader->last && reader->key_count > 0;
    for (int i = 0; i < reader->key_count; i++) {
        int column = reader->keys[i];
        if (PQgetisnull(row, 0, column))
            return REFUSE(context, "the key %.80s is null in a row", PQfname(row, column));
        same = same && streq(PQgetvalue(row, 0, column), PQgetvalue(reader->last, 0, column));
    }
    return same ? REFUSE(context, "the key is not unique: two rows have %.80s = %.80s",
                         PQfname(row, *reader->keys), PQgetvalue(row, 0, *reader->keys))
                : TRANCHE_FINISHED;
}

static Cell cell_read(TrancheContext *context, Oid oid, const PGresult *row, int column) {
    const char *text = PQgetvalue(row, 0, column);
    size_t size = (size_t)PQgetlength(row, 0, column);
    if (size == 0 && PQgetisnull(row, 0, column))
        return CELL_NULL;
    if (oid == OID_BOOL)
        return (Cell){.integer = *text == 't'};
    char *bytes = oid == OID_BYTEA ? (char *)PQunescapeBytea((const unsigned char *)text, &size) : NULL;
    Cell cell = cell_text(text_copy(context, bytes ?: text, size), size);
    PQfreemem(bytes);
    cell.scale = oid == OID_JSONB && *text != '"' ? TRANCHE_JSON : 0;
    return cell;
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    Reader *reader = tranche_plan(context);
    TrancheResult r = reader->pg ? TRANCHE_FINISHED : query_start(context, reader);
    Cell **columns = NEW(context, Cell *, reader->width);
    uint32_t count = 0;
    for (int i = 0; i < reader->width; i++)
        columns[i] = tranche_wanted(context, i) ? NEW(context, Cell, rows) : NULL;
    for (size_t bytes = 0; !r && !reader->ended && count < rows && bytes < BLOCK_BYTES;) {
        g_autoptr(PGresult) row = PQgetResult(reader->pg);
        reader->ended = PQresultStatus(row) != PGRES_SINGLE_TUPLE;
        if ((r = reader->ended ? pg_judge(context, reader->pg, row) : key_check(context, reader, row)) ||
            reader->ended)
            break;
        g_autofree char *key = !reader->last && tranche_resume_data(context) ? key_text(reader, row) : NULL;
        bool again = key && streq(key, tranche_resume_data(context));
        for (int i = 0; !again && i < reader->width; i++)
            if (columns[i])
                bytes += (columns[i][count] = cell_read(context, reader->columns[i].oid, row, i)).size;
        count += !again;
        PQclear(reader->last);
        reader->last = g_steal_pointer(&row);
    }
    tranche_took(context, count);
    Texts *texts = NEW(context, Texts, 1);
    *texts = (Texts){columns, count};
    tranche_set_work(context, texts);
    return r;
}

static TrancheResult decode(TrancheContext *context) {
    const Reader *reader = tranche_plan(context);
    const Texts *texts = tranche_work(context);
    for (int i = 0; i < reader->width; i++)
        if (texts->columns[i] && reader->columns[i].from_text)
            tranche_convert(context, reader->columns[i].from_text, texts->columns[i], texts->columns[i],
                            texts->rows);
    tranche_put_block(context, 0, NULL, texts->rows, (const Cell *const *)texts->columns);
    return TRANCHE_FINISHED;
}

static TrancheResult save(TrancheContext *context) {
    const Reader *reader = tranche_plan(context);
    g_autofree char *key = reader->last && reader->key_count > 0 ? key_text(reader, reader->last) : NULL;
    if (key)
        tranche_checkpoint(context, key);

    return TRANCHE_FINISHED;
}

static void stop(TrancheContext *context) {
    Reader *reader = tranche_plan(context);
    g_clear_pointer(&reader->last, PQclear);
    g_clear_pointer(&reader->pg, PQfinish);
    reader->ended = false;
}

const TrancheStage read_postgres = {
    "read-postgres", "1",        "Read the rows of a query from PostgreSQL",
    settings,        STOCK,      .describe = describe,
    .stop = stop,    .run = run, .decode = decode,
    .save = save,
};

/* Each block is one COPY behind a savepoint. If the server refuses it, the engine halves it. */
#include "encode.h"
#include "tables.h"

#define SEND_BYTES (64 * KIB)
#define PRIMARY_KEY                                                                                          \
    "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid"                                  \
    " AND attnum = ANY (indkey[0:indnkeyatts - 1]) WHERE indrelid = to_regclass($1) AND indisprimary"

typedef struct {
    Session *session;
    Table table;
    Column *columns;
    GStrv names, unwritten; /* quoted */
    char *progress, *copy;
    const char *format;
} Writer;

static const TrancheParam settings[] = {
    TABLE_SETTINGS,
    POSTGRES_SETTINGS,
    {0},
};

static TrancheResult columns_match(TrancheContext *context, Writer *writer, PGconn *pg) {
    g_autoptr(PGresult) known = NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new(), unwritten = g_strv_builder_new();
    g_autofree char *query = g_strconcat("SELECT * FROM ", writer->table.name, NULL);
    uint32_t width;
    const TrancheColumn *columns = tranche_columns(context, 0, &width);
    TrancheResult r = writer->table.exists ? pg_describe(context, pg, query, NULL, &known) : TRANCHE_FINISHED;
    bool *written = NEW_ZEROS(context, bool, PQnfields(known));
    writer->columns = NEW(context, Column, width);
    for (uint32_t i = 0; !r && i < width; i++) {
        int found = column_named(context, known, columns[i].name);
        if (known && found < 0)
            return REFUSE(context, NO_SUCH_COLUMN, tranche_get_string(context, "table"), columns[i].name);
        const char *name = known ? string_copy(context, PQfname(known, found)) : columns[i].name;
        Oid oid = known ? PQftype(known, found) : oid_of_type(columns[i].type);
        if (columns[i].type == TRANCHE_TIMESTAMP && oid == OID_DATE)
            return REFUSE(context,
                          "the table's column \"%.80s\" would drop the time of day; convert it to a date",
                          name);
        if (columns[i].type != TRANCHE_UNKNOWN)
            writer->columns[i] =
                column_plan(context, name, columns[i].type, oid, known ? PQfmod(known, found) : -1);
        if (known)
            written[found] = true;
        g_strv_builder_add(names, string_taken(context, name_quoted(name)));
    }
    for (int i = 0; i < PQnfields(known); i++)
        if (!written[i])
            g_strv_builder_add(unwritten, string_taken(context, name_quoted(PQfname(known, i))));
    writer->names = g_strv_builder_end(names);
    writer->unwritten = g_strv_builder_end(unwritten);
    return r;
}

static void stop(TrancheContext *context) {
    Writer *writer = tranche_plan(context);
    session_leave(writer->session);
    table_clear(&writer->table);
    g_strfreev(writer->names);
    g_strfreev(writer->unwritten);
    g_free(writer->progress);
    g_free(writer->copy);
    *writer = (Writer){0};
}

/* A server that cannot be reached now may be there when the job runs. */
static TrancheResult describe(TrancheContext *context) {
    Writer *writer = NEW_ZEROS(context, Writer, 1);
    g_autoptr(PGconn) pg = NULL;
    tranche_set_plan(context, writer);
    table_writer_describe(context);
    bool wrong = tranche_checking(context) && !connection_open(context, &pg) &&
                 !table_find(context, pg, &writer->table) &&
                 columns_match(context, writer, pg) == TRANCHE_FUNCTIONAL_ERROR;
    stop(context);
    return wrong ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_FINISHED;
}

static TrancheResult keys_find(TrancheContext *context, const Writer *writer, GStrv *keys) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    PGconn *pg = writer->session->pg;
    g_autoptr(PGresult) primary =
        PQexecParams(pg, PRIMARY_KEY, 1, NULL, (const char *[]){writer->table.name}, NULL, NULL, 0);
    uint32_t given = item_count(context, "key");
    for (uint32_t i = 0; i < given; i++)
        g_strv_builder_add(names, writer->names[key_column(context, i)]);
    for (int i = 0; !given && i < PQntuples(primary); i++)
        g_strv_builder_add(names, string_taken(context, name_quoted(PQgetvalue(primary, i, 0))));
    *keys = g_strv_builder_end(names);
    return pg_judge(context, pg, primary)
               ?: **keys ? TRANCHE_FINISHED
                         : REFUSE(context, "an upsert needs key, or a table %.80s with a primary key",
                                  tranche_get_string(context, "table"));
}

/* COPY cannot update, so the rows pass through a temporary table. Of those with one key, the last wins. */
static TrancheResult upsert_plan(TrancheContext *context, Writer *writer, char **keys, const char *list) {
    g_autoptr(GString) changes = g_string_new(NULL);
    g_autofree char *key = g_strjoinv(", ", keys),
                    *passage = g_strdup_printf("pg_temp.tranche_rows_%u", writer->session->users);
    for (char **name = writer->names; *name; name++)
        if (!g_strv_contains((const char *const *)keys, *name))
            g_string_append_printf(changes, "%s%s = excluded.%s", changes->len ? ", " : "UPDATE SET ", *name,
                                   *name);
    writer->copy = g_strdup_printf(
        "COPY %s (%s) FROM STDIN %s; INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM"
        " (SELECT *, max(tranche_row) OVER (PARTITION BY %s) AS tranche_last FROM %s) r"
        " WHERE tranche_row = tranche_last OR num_nulls(%s) > 0 ON CONFLICT (%s) DO %s; TRUNCATE %s",
        passage, list, writer->format, writer->table.name, list, list, key, passage, key, key,
        changes->len ? changes->str : "NOTHING", passage);
    return pg_run(context, writer->session->pg,
                  "DROP TABLE IF EXISTS %s; CREATE TABLE %s AS SELECT %s FROM %s WITH NO DATA;"
                  " ALTER TABLE %s ADD tranche_row bigserial",
                  passage, passage, list, writer->table.name, passage);
}

static TrancheResult init(TrancheContext *context) {
    Writer *writer = tranche_plan(context);
    Table *table = &writer->table;
    g_autofree char *token = NULL;
    g_auto(GStrv) keys = NULL;
    TrancheResult r = session_join(context, &writer->session);
    PGconn *pg = r ? NULL : writer->session->pg;
    if (r || (r = table_find(context, pg, table)) || (r = columns_match(context, writer, pg)) ||
        (mode_is(context, "upsert") && (r = keys_find(context, writer, &keys))) ||
        (r = progress_find(context, pg, table, &writer->progress)) ||
        (r = progress_get(context, pg, writer->progress, &token)))
        return r;
    writer->format =
        columns_make_binary(writer->columns, g_strv_length(writer->names)) ? "(FORMAT binary)" : "";
    bool resumed = tranche_committed(context, token), replaces = mode_is(context, "replace");
    if (replaces ? !resumed : !table->exists)
        r = replaces ? staging_create(context, pg, table, writer->unwritten)
                     : table_create(context, pg, table->name);
    g_autofree char *list = g_strjoinv(", ", writer->names), *staging = staging_name(context, table);
    if (r || keys)
        return r ?: upsert_plan(context, writer, keys, list);
    writer->copy =
        g_strdup_printf("COPY %s (%s) FROM STDIN %s", replaces ? staging : table->name, list, writer->format);
    return TRANCHE_FINISHED;
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    tranche_set_work(context, block_encode(context, ((const Writer *)tranche_plan(context))->columns, block));
    return TRANCHE_FINISHED;
}

static const char *transaction_start(PGconn *pg) {
    return PQtransactionStatus(pg) == PQTRANS_IDLE ? "BEGIN;" : "RELEASE block;";
}

/* Gives the first error, or else the last result. */
static PGresult *copy_send(PGconn *pg, const char *copy, const Encoded *encoded) {
    g_autofree char *text = g_strconcat(transaction_start(pg), "SAVEPOINT block;", copy, NULL);
    PGresult *kept = PQexec(pg, text);
    if (PQresultStatus(kept) != PGRES_COPY_IN)
        return kept;
    for (size_t done = 0; done < encoded->size; done += SEND_BYTES)
        PQputCopyData(pg, encoded->data + done, (int)MIN(encoded->size - done, SEND_BYTES));
    PQputCopyEnd(pg, NULL);
    for (PGresult *next; PQresultStatus(kept) != PGRES_FATAL_ERROR && (next = PQgetResult(pg)); kept = next) {
        PQclear(kept);
        /* The connection broke before the server had the end. */
        if (PQresultStatus(next) == PGRES_COPY_IN) {
            PQclear(next);
            return NULL;
        }
    }
    return kept;
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Writer *writer = tranche_plan(context);
    const Encoded *encoded = tranche_work(context);
    PGconn *pg = writer->session->pg;
    if (encoded->rows != block->rows)
        encoded = block_encode(context, writer->columns, block);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&writer->session->lock);
    g_autoptr(PGresult) result = copy_send(pg, writer->copy, encoded);
    if (error_is_about_rows(result)) {
        /* The server names the table in which the rows gather, which nobody knows. */
        g_autofree char *text = error_text(pg, result), *staging = staging_name(context, &writer->table);
        g_autoptr(GString) reason = g_string_new(text);
        g_string_replace(reason, strrchr(staging, '.') + 1, tranche_get_string(context, "table"), 0);
        return pg_run(context, pg, "ROLLBACK TO block") ? TRANCHE_TECHNICAL_ERROR
                                                        : REFUSE(context, "%s", reason->str);
    }
    for (uint32_t row = 0; encoded->reasons && row < block->rows; row++)
        if (encoded->reasons[row])
            tranche_reject(context, row, "%s", encoded->reasons[row]);
    /* Any other error is not one of rows, so it must not look like one. */
    return pg_judge(context, pg, result) ? TRANCHE_TECHNICAL_ERROR : TRANCHE_FINISHED;
}

/* The writers to one database commit together, once the last has stored its token. */
static TrancheResult commit(TrancheContext *context, const char *token) {
    const Writer *writer = tranche_plan(context);
    Session *session = writer->session;
    TrancheResult r = pg_run(context, session->pg, "%s SAVEPOINT block", transaction_start(session->pg))
                          ?: progress_set(context, session->pg, writer->progress, token);
    return r || ++session->committed % session->users ? r : pg_run(context, session->pg, "COMMIT");
}

static TrancheResult publish(TrancheContext *context) {
    g_auto(Table) table = {0};
    g_autofree char *progress = NULL;
    Session *session = NULL;
    TrancheResult r = session_join(context, &session);
    if (r)
        return r;
    PGconn *pg = session->pg;
    if (!(r = table_find(context, pg, &table)) && !(r = progress_find(context, pg, &table, &progress)) &&
        !(r = progress_get(context, pg, progress, NULL)) && !(r = pg_run(context, pg, "BEGIN")) &&
        !(mode_is(context, "replace") && (r = staging_swap(context, pg, &table))))
        r = progress_set(context, pg, progress, NULL) ?: pg_run(context, pg, "COMMIT");
    session_leave(session);
    return r;
}

const TrancheStage write_postgres = {
    "write-postgres",
    "1",
    "Write rows to a table of PostgreSQL",
    settings,
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_ALL_OR_NOTHING | TRANCHE_STAGE_REMOTE,
    writer_ports,
    describe,
    init,
    .stop = stop,
    .receive = receive,
    .prepare = prepare,
    .commit = commit,
    .publish = publish,
};

#include "connection.h"

/* Values come in one spelling, a commit is durable, and the server stops working for a batch that is gone. */
#define SET_UP                                                                                               \
    "SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES ('DateStyle', 'ISO'),"              \
    " ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lock_timeout', $1),"                           \
    " ('client_connection_check_interval', '1s'), ('synchronous_commit', 'on')) AS own(name, value)"         \
    " USING (name) WHERE name <> 'synchronous_commit' OR setting = 'off'"

static const char *const settings[] = {POSTGRES_ADDRESS};
static GSList *sessions;

const char *error_state(const PGresult *result) {
    return PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "";
}

static bool state_starts(const PGresult *result, const char *const *starts) {
    while (*starts && !g_str_has_prefix(error_state(result), *starts))
        starts++;
    return *starts;
}

/* A value, a constraint, a view's condition, a size, or a trigger that raises. */
bool error_is_about_rows(const PGresult *result) {
    return state_starts(result, (const char *[]){"21", "22", "23", "44", "54", "P0", NULL});
}

char *error_text(PGconn *pg, const PGresult *result) {
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    char *text = g_strconcat(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQerrorMessage(pg),
                             detail ? ": " : NULL, detail, NULL);
    return g_strchomp(g_strdelimit(text, "\n\t", ' '));
}

TrancheResult pg_judge(TrancheContext *context, PGconn *pg, const PGresult *result) {
    if (PQresultStatus(result) != PGRES_FATAL_ERROR && PQresultStatus(result) != PGRES_BAD_RESPONSE)
        return TRANCHE_FINISHED;
    g_autofree char *text = error_text(pg, result);
    if (PQstatus(pg) == CONNECTION_BAD || !*error_state(result) ||
        state_starts(result, (const char *[]){"08", "40", "55P03", "57P", NULL}))
        return tranche_transient(context, FAIL(context, "PostgreSQL: %s", text));
    bool wrong = error_is_about_rows(result) ||
                 state_starts(result, (const char *[]){"0A", "25", "2B", "3F", "42", NULL});
    return tranche_result(context, wrong ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR,
                          "PostgreSQL: %s", text);
}

TrancheResult pg_run(TrancheContext *context, PGconn *pg, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(PGresult) result = PQexec(pg, text);
    return pg_judge(context, pg, result);
}

char *first_value(const PGresult *result) {
    bool any = PQntuples(result) > 0 && PQnfields(result) > 0 && !PQgetisnull(result, 0, 0);
    return any ? g_strdup(PQgetvalue(result, 0, 0)) : NULL;
}

TrancheResult pg_text(TrancheContext *context, PGconn *pg, char **text, const char *statement,
                      const char *first, const char *second) {
    g_autoptr(PGresult) result = PQexecParams(pg, statement, 2, (Oid[]){OID_TEXT, OID_TEXT},
                                              (const char *[]){first, second}, NULL, NULL, 0);
    if (text)
        *text = first_value(result);
    return pg_judge(context, pg, result);
}

TrancheResult pg_describe(TrancheContext *context, PGconn *pg, const char *query, const Bound *bound,
                          PGresult **columns) {
    *columns = PQprepare(pg, "", query, bound ? (int)bound->types->len : 0,
                         bound ? (const Oid *)(void *)bound->types->data : NULL);
    if (PQresultStatus(*columns) == PGRES_COMMAND_OK) {
        PQclear(*columns);
        *columns = PQdescribePrepared(pg, "");
    }
    return pg_judge(context, pg, *columns);
}

static void ignore_notice(void *data, const PGresult *notice) {
}

TrancheResult connection_open(TrancheContext *context, PGconn **pg) {
    static const char *const keys[] = {
        "service", "dbname", "host", "port", "user", "client_encoding", "fallback_application_name", NULL};
    const char *values[G_N_ELEMENTS(keys)] = {[G_N_ELEMENTS(settings)] = "UTF8", "tranche"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        values[i] = tranche_get_string(context, settings[i]);
    /* A failed connection has no SQLSTATE. A server that is up and refuses twice will go on refusing. */
    for (int tries = 2; PQstatus(*pg = PQconnectdbParams(keys, values, false)) != CONNECTION_OK;) {
        g_autofree char *text = error_text(*pg, NULL);
        PGPing ping = PQpingParams(keys, values, false);
        if (ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE)
            return tranche_transient(context, FAIL(context, "PostgreSQL: %s", text));
        if (--tries == 0)
            return FAIL(context, "PostgreSQL: %s", text);
        PQfinish(*pg);
    }
    PQsetNoticeReceiver(*pg, ignore_notice, NULL);
    g_autofree char *timeout =
        g_strdup_printf("%" PRId64, MAX(tranche_get_integer(context, "busy-timeout") / 1000, 1));
    return pg_text(context, *pg, NULL, SET_UP, timeout, NULL);
}

TrancheResult session_join(TrancheContext *context, Session **joined) {
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        g_string_append_printf(name, "%s\n", tranche_get_string(context, settings[i]) ?: "");
    GSList *item = sessions;
    while (item && !streq(((Session *)item->data)->name, name->str))
        item = item->next;
    if (!item) {
        g_autoptr(PGconn) pg = NULL;
        TrancheResult r = connection_open(context, &pg);
        if (r)
            return r;
        item = sessions = g_slist_prepend(
            sessions, g_memdup2(&(Session){g_steal_pointer(&pg), g_strdup(name->str)}, sizeof(Session)));
    }
    *joined = item->data;
    (*joined)->users++;
    return TRANCHE_FINISHED;
}

void session_leave(Session *session) {
    if (!session || --session->users > 0)
        return;
    sessions = g_slist_remove(sessions, session);
    PQfinish(session->pg);
    g_free(session->name);
    g_free(session);
}

char *name_quoted(const char *name) {
    GString *text = g_string_new(name);
    g_string_replace(text, "\"", "\"\"", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(text, '"'), '"'), false);
}

int column_named(TrancheContext *context, const PGresult *columns, const char *name) {
    int found = -1;
    for (int i = 0; i < PQnfields(columns); i++)
        if (streq(PQfname(columns, i), name) ||
            (found < 0 && tranche_same_name(context, PQfname(columns, i), name)))
            found = i;
    return found;
}

static const Oid oids[] = {OID_TEXT, OID_INT8, OID_NUMERIC,     OID_FLOAT8,
                           OID_BOOL, OID_DATE, OID_TIMESTAMPTZ, OID_BYTEA};

TrancheType type_of_oid(Oid oid) {
    for (TrancheType type = 0; type < G_N_ELEMENTS(oids); type++)
        if (oids[type] == oid)
            return type;
    return oid == OID_INT2 || oid == OID_INT4 ? TRANCHE_INTEGER
           : oid == OID_FLOAT4                ? TRANCHE_FLOAT
           : oid == OID_TIMESTAMP             ? TRANCHE_TIMESTAMP
                                              : TRANCHE_STRING;
}

Oid oid_of_type(TrancheType type) {
    return type < G_N_ELEMENTS(oids) ? oids[type] : OID_TEXT;
}

Bound bound_new(void) {
    return (Bound){g_ptr_array_new_with_free_func(g_free), g_array_new(false, false, sizeof(Oid))};
}

/* A text has no type, as a literal has none, so the server gives it that of its place. Small integers are
 * int4, which functions such as left() ask for. */
void bound_add(Bound *bound, TrancheType type, const char *text) {
    bool small = type == TRANCHE_INTEGER &&
                 g_ascii_string_to_signed(text ?: "0", 10, INT32_MIN, INT32_MAX, NULL, NULL);
    Oid oid = is_text(type) ? 0 : small ? OID_INT4 : oid_of_type(type);
    g_array_append_val(bound->types, oid);
    g_ptr_array_add(bound->values, g_strdup(text));
}

void bound_clear(Bound *bound) {
    g_clear_pointer(&bound->values, g_ptr_array_unref);
    g_clear_pointer(&bound->types, g_array_unref);
}

STOCK_STAGES(&read_postgres, &write_postgres);

/* The step "sql", for PostgreSQL. */
#include "connection.h"

TRANCHE_EXPORT TrancheResult postgres_statements_run(TrancheContext *context);

static bool mentions(const char *statement, uint32_t number) {
    g_autofree char *pattern = g_strdup_printf("\\$%u\\b", number);
    return g_regex_match_simple(pattern, statement, 0, 0);
}

/* The values are numbered through all statements, and the server wants a type for those that one lacks. */
static PGresult *statement_run(TrancheContext *context, PGconn *pg, const char *statement) {
    g_auto(Bound) bound = bound_new();
    bool any = false;
    TrancheType type;
    const char *value;
    for (uint32_t i = 1; tranche_bound_text(context, i, &type, &value); i++) {
        bool used = mentions(statement, i);
        bound_add(&bound, used ? type : TRANCHE_INTEGER, used ? value : NULL);
        any |= used;
    }
    return any ? PQexecParams(pg, statement, (int)bound.values->len, (const Oid *)(void *)bound.types->data,
                              (const char *const *)bound.values->pdata, NULL, NULL, 0)
               : PQexec(pg, statement);
}

static void log_notice(void *context, const PGresult *notice) {
    tranche_log(context, TRANCHE_INFO, "%s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY) ?: "");
}

static TrancheResult judge(TrancheContext *context, PGconn *pg, const PGresult *result) {
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
        return REFUSE(context, "to copy rows, use read-postgres or write-postgres");
    if (streq(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), "exec_parse_message") &&
        streq(error_state(result), "42601"))
        return REFUSE(context, "statements with ${...} must each be an item of the list");
    TrancheResult r = pg_judge(context, pg, result);
    if (r == TRANCHE_FUNCTIONAL_ERROR)
        tranche_error_code(context, error_state(result));
    return r;
}

TrancheResult postgres_statements_run(TrancheContext *context) {
    g_autoptr(PGconn) pg = NULL;
    g_autofree char *value = NULL;
    bool together = tranche_get_boolean(context, "transaction");
    int64_t rows = 0;
    const char *statement;
    TrancheResult r = connection_open(context, &pg);
    if (r || (together && (r = pg_run(context, pg, "BEGIN"))))
        return r;
    PQsetNoticeReceiver(pg, log_notice, context);
    for (uint32_t i = 0; (statement = tranche_get_item(context, "query", i)); i++) {
        g_autoptr(PGresult) result = statement_run(context, pg, statement);
        if ((r = judge(context, pg, result)))
            return r;
        rows = g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
        g_free(value);
        value = first_value(result);
    }
    /* If the answer to a commit is lost, nobody knows that it is safe to try again. */
    if (together && (r = pg_run(context, pg, "COMMIT")) && PQstatus(pg) == CONNECTION_BAD) {
        tranche_error_code(context, "unknown-outcome");
        return FAIL(context, "the connection broke during the commit, which may or may not have happened");
    }
    return r ?: statements_report(context, rows, value);
}

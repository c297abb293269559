/* Connections, errors and types. */
#pragma once

#include "../databases.h"
#include "settings.h"

#include <libpq-fe.h>

enum {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_BPCHAR = 1042,
    OID_VARCHAR = 1043,
    OID_DATE = 1082,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_NUMERIC = 1700,
    OID_JSONB = 3802,
};

/* The writers to one database share a connection, since two could wait for each other's rows for ever. */
typedef struct {
    PGconn *pg;
    char *name;
    GMutex lock;
    unsigned users, committed; /* its writers, and those that have stored their token for this commit */
} Session;

/* The values of a statement's placeholders. */
typedef struct {
    GPtrArray *values;
    GArray *types;
} Bound;

extern const TrancheStage read_postgres, write_postgres;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* Even after an error, `pg` must be finished. */
TrancheResult connection_open(TrancheContext *context, PGconn **pg);
TrancheResult session_join(TrancheContext *context, Session **session);
void session_leave(Session *session);

const char *error_state(const PGresult *result);
bool error_is_about_rows(const PGresult *result);
char *error_text(PGconn *pg, const PGresult *result);
/* Reports the result if it is an error. */
TrancheResult pg_judge(TrancheContext *context, PGconn *pg, const PGresult *result);
/* Only names that are already quoted may be filled in. */
TrancheResult pg_run(TrancheContext *context, PGconn *pg, const char *format, ...) G_GNUC_PRINTF(3, 4);
char *first_value(const PGresult *result);
/* The first value that a statement gives, or NULL. `text` may be NULL, and so may $1 and $2. */
TrancheResult pg_text(TrancheContext *context, PGconn *pg, char **text, const char *statement,
                      const char *first, const char *second);
/* The columns that a query would give. Even after an error, `columns` must be cleared. */
TrancheResult pg_describe(TrancheContext *context, PGconn *pg, const char *query, const Bound *bound,
                          PGresult **columns);

char *name_quoted(const char *name);
/* The index of a column, by its exact name if there is one, or -1. */
int column_named(TrancheContext *context, const PGresult *columns, const char *name);
TrancheType type_of_oid(Oid oid);
Oid oid_of_type(TrancheType type);

Bound bound_new(void);
void bound_add(Bound *bound, TrancheType type, const char *text);
void bound_clear(Bound *bound);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bound, bound_clear)

/* The table that a stage names, and those that a writer keeps beside it. */
#pragma once

#include "connection.h"

/* All names are quoted. */
typedef struct {
    char *name, *schema;
    bool exists, unlogged;
} Table;

TrancheResult table_find(TrancheContext *context, PGconn *pg, Table *table);
void table_clear(Table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

/* With the columns of the stage's input. */
TrancheResult table_create(TrancheContext *context, PGconn *pg, const char *name);
/* Where the rows of a replace gather. */
char *staging_name(TrancheContext *context, const Table *table);
/* `unwritten` is those of the table's columns that get no value. */
TrancheResult staging_create(TrancheContext *context, PGconn *pg, const Table *table, char **unwritten);
/* Within a transaction. It does nothing the second time. */
TrancheResult staging_swap(TrancheContext *context, PGconn *pg, const Table *table);

/* The name of the table of tokens, which is made if it is missing. It is NULL if the run cannot resume. */
TrancheResult progress_find(TrancheContext *context, PGconn *pg, const Table *table, char **progress);
/* Waits until the connection of an earlier attempt has ended, since that may still be committing. */
TrancheResult progress_get(TrancheContext *context, PGconn *pg, const char *progress, char **token);
/* NULL removes it. */
TrancheResult progress_set(TrancheContext *context, PGconn *pg, const char *progress, const char *token);

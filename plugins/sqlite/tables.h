/* The tables that a writer needs: the one that it fills, and the one for its progress. */
#pragma once

#include "database.h"

/* Gives the table's declared types by column, or an empty list if there is no such table. */
TrancheResult table_columns(TrancheContext *context, sqlite3 *sql, GPtrArray *names, GPtrArray *types);
/* For a replace, where the rows gather until they are whole. Otherwise the table itself. */
char *table_filled(TrancheContext *context);
/* Within a transaction. `names` are those of the input's columns in the table. */
TrancheResult table_make_ready(TrancheContext *context, sqlite3 *sql, const char *const *names, bool anew);
/* Within a transaction: puts the gathered rows in the place of the table's, if that is still to do. */
TrancheResult table_swap(TrancheContext *context, sqlite3 *sql);

TrancheResult progress_get(TrancheContext *context, sqlite3 *sql, char **token);
/* NULL removes it, and with the last one their table. */
TrancheResult progress_set(TrancheContext *context, sqlite3 *sql, const char *token);

/* What the plugins for SQLite and PostgreSQL have in common. */
#pragma once

#include "stock.h"

#define QUERY_SETTINGS                                                                                       \
    {"query", TRANCHE_STRING, TRANCHE_SQL, "A SELECT; each ${...} in it is a bound value"}, {                \
        "table", .description = "Instead of a query: all of this table"                                      \
    }

#define TABLE_SETTINGS                                                                                       \
    {"table", TRANCHE_STRING, TRANCHE_REQUIRED, "It is made if it is missing"},                              \
        {"mode",   TRANCHE_CHOICE,                                                                           \
         0,        "What becomes of the rows that are there",                                                \
         "append", .choices = "append|replace|upsert"},                                                      \
    {                                                                                                        \
        "key", .flags = TRANCHE_LIST,                                                                        \
               .description = "For an upsert, and the primary key of a table that is made"                   \
    }

#define NO_SUCH_COLUMN "the table %.80s has no column \"%.80s\"; drop or rename it with select"

static inline bool mode_is(TrancheContext *context, const char *mode) {
    return streq(tranche_get_string(context, "mode"), mode);
}

static inline int32_t key_column(TrancheContext *context, uint32_t index) {
    return tranche_find_column(context, 0, tranche_get_item(context, "key", index));
}

static inline void table_writer_describe(TrancheContext *context) {
    for (uint32_t i = 0; tranche_get_item(context, "key", i); i++)
        tranche_column(context, 0, tranche_get_item(context, "key", i));
    tranche_column(context, 0, NULL);
}

/* The outputs of the step "sql". */
static inline TrancheResult statements_report(TrancheContext *context, int64_t rows, const char *value) {
    tranche_output(context, "rows", "%" PRId64, rows);
    if (value)
        tranche_output(context, "value", "%s", value);
    return TRANCHE_FINISHED;
}

/* Blocks in the formats of COPY. The binary one spares the server the parsing, but is for known types. */
#pragma once

#include "connection.h"

typedef struct {
    const char *name;
    TrancheConverter *checker; /* from text to the type of the table's column */
    TrancheConverter *to_text;
    int scale; /* how many decimals the table's column keeps, or -1 for all */
    Oid oid;
    bool as_hex, binary;
} Column;

typedef struct {
    char *data;
    size_t size;
    uint32_t rows;
    const char **reasons; /* for each row that is left out; NULL if none is */
} Encoded;

/* For cells of `type`, and a column of the server's type `oid` with its modifier. */
Column column_plan(TrancheContext *context, const char *name, TrancheType type, Oid oid, int modifier);
/* Gives whether all can be binary, and makes them so. */
bool columns_make_binary(Column *columns, uint32_t count);
Encoded *block_encode(TrancheContext *context, const Column *columns, const TrancheBlock *block);

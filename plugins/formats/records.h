/* What the readers of text share: the files of a pattern, read as chunks of whole records. */
#pragma once

#include "scan.h"
#include "stream.h"

#define RECORD_BYTES_MAX (16 * MIB)
#define FIELDS_MAX 4000

/* How one file is laid out. */
typedef struct {
    Dialect dialect;
    size_t skip;   /* bytes before its first record */
    uint64_t line; /* of that record */
    const char *header;
    uint32_t width;
    const char **names;
    const int *fields; /* for each of so many columns, its field or -1 */
    uint32_t columns;
} Layout;

typedef struct {
    Source *sources;
    const Layout **layouts;
    size_t count, current;
    const char *encoding;
    int file_column;
    Stream *stream;
    GString *rest;
    bool drained;
    uint64_t line, bytes_before, bytes_in_all;
    uint64_t consumed;
    uint32_t sum;
    size_t record_size;
} Files;

typedef struct {
    const char *text;
    size_t size;
    const Word *words;
    Scan scan;
    uint64_t line;
    const Source *source;
    const Layout *layout;
    uint32_t *starts, *ends; /* of each row's record, once it is decoded */
} Chunk;

#define FILES_SETTINGS                                                                                       \
    {"path", TRANCHE_PATH, TRANCHE_REQUIRED | TRANCHE_PATTERN | TRANCHE_LIST,                                \
     "A file or a pattern; gzip too"},                                                                       \
        {"types", .flags = TRANCHE_MAP, .description = "COLUMN: TYPE"},                                      \
        {"encoding", .description = "If not UTF-8, such as windows-1252"},                                   \
        {"file-column", .description = "A further column, for the file's path"}, SPELLING_SETTINGS

/* These take a plan that starts with a Files. While checking, there may be no files. */
TrancheResult files_describe(TrancheContext *context, Files *files, bool with_header);
void files_add_column(TrancheContext *context, Files *files);
TrancheResult files_run(TrancheContext *context, uint32_t rows);
TrancheResult files_save(TrancheContext *context);
void files_locate(TrancheContext *context, uint32_t row, TranchePlace *place);
void files_stop(TrancheContext *context);

/* The start of the record after the one that ends here. */
static inline uint32_t after_end(const char *text, uint32_t end) {
    return end + 1 + (text[end] == '\r' && text[end + 1] == '\n');
}

/* Rejects the rows that are not UTF-8, and gives the rest. `columns` has room for the column of the file. */
void chunk_put(TrancheContext *context, const Chunk *chunk, const Cell **columns, uint32_t rows);

/* fields.c: reads one record of CSV, slowly. Gives its end, or NULL if the text ends within quotes. */
const char *fields_read(const char *at, const char *end, char separator, GPtrArray *fields);
/* The setting, or 0. */
TrancheResult separator_given(TrancheContext *context, char *separator);
/* rejects.c: adds the sources that a file of rejects stands for. Gives false if it is no such file. */
bool rejects_expand(TrancheContext *context, const Source *file, bool with_header, GArray *sources);

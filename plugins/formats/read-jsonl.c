/* JSON has types, so a column that is not declared has the type of its values in the first lines. */
#include "json.h"
#include "records.h"
#include "stages.h"

#define SAMPLE_BYTES (1 * MIB)

typedef struct {
    const char *name;
    JsonPath *path;
    int type; /* -1 while no value has been seen */
    bool declared, wanted;
    TrancheConverter *converter;
} Column;

typedef struct {
    Files files;
    JsonPath root;
    Column *columns;
    uint32_t width;
    bool needs_all;
    Cell *sample, **sample_columns; /* one row */
} Reader;

static const TrancheParam settings[] = {
    FILES_SETTINGS,
    {"fields", .flags = TRANCHE_MAP,
     .description = "Further columns, as COLUMN: PATH, such as city: address.city"},
    {0},
};

static Column *column_add(Reader *reader, const char *name, JsonPath *path) {
    if (reader->width == FIELDS_MAX)
        return NULL;
    reader->sample_columns[reader->width] = &reader->sample[reader->width];
    path->column = (int)reader->width;
    reader->columns[reader->width] = (Column){name, path, -1};
    return &reader->columns[reader->width++];
}

/* A member that a declared path passes through, or names in another spelling, is that path's. */
static const JsonPath *on_new_member(JsonLine *line, Cell key) {
    Reader *reader = tranche_plan(line->context);
    if (reader->width == FIELDS_MAX || memchr(key.text, '\0', key.size) ||
        utf8_prefix(key.text, key.size) < key.size)
        return NULL;
    JsonPath *path = json_path_add(line->context, &reader->root, key.text, key.size, -1);
    column_add(reader, path->key.text, path);
    return path;
}

/* Numbers widen as they must. Any other mixture is text, which keeps each value as it is. */
static void column_see(Column *column, Cell cell) {
    int type = TRANCHE_STRING;
    char first = cell.scale ? *cell.text : '"';
    size_t digits = 0;
    for (uint32_t i = 0; i < cell.size && i < 64; i++)
        digits += g_ascii_isdigit(cell.text[i]);
    if (first == 't' || first == 'f')
        type = TRANCHE_BOOLEAN;
    else if ((first == '-' || g_ascii_isdigit(first)) && digits <= 38) {
        char text[48] = "";
        memcpy(text, cell.text, MIN(cell.size, sizeof text - 1));
        type = strpbrk(text, "eE")                                                    ? TRANCHE_FLOAT
               : g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, NULL, NULL) ? TRANCHE_INTEGER
                                                                                      : TRANCHE_DECIMAL;
    }
    int least = MIN(type, column->type), most = MAX(type, column->type);
    column->type = least < 0 || least == most                            ? most
                   : least >= TRANCHE_INTEGER && most <= TRANCHE_DECIMAL ? most
                                                                         : TRANCHE_STRING;
}

/* Without `types`, it only finds the members. */
static void sample_read(TrancheContext *context, Reader *reader, const GString *text, bool types) {
    JsonLine line = {context, reader->sample_columns, .on_unknown = types ? NULL : on_new_member};
    for (const char *at = text->str, *end = at + text->len; at < end; at++) {
        for (uint32_t i = 0; types && i < reader->width; i++)
            reader->sample[i] = CELL_NULL;
        bool good = json_read(&line, &reader->root, at);
        for (uint32_t i = 0; good && types && i < reader->width; i++)
            if (!reader->sample[i].mark && !reader->columns[i].declared &&
                reader->columns[i].type != TRANCHE_STRING)
                column_see(&reader->columns[i], reader->sample[i]);
        at += strcspn(at, "\r\n");
    }
}

static TrancheResult sample_take(TrancheContext *context, const Files *files, GString *sample) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0, size = SAMPLE_BYTES; i < files->count && sample->len < SAMPLE_BYTES; i++) {
        bool whole;
        TrancheResult r = source_peek(context, &files->sources[i], files->encoding, size, text, &whole);
        if (r)
            return r;
        if (memchr(text->str, '\0', MIN(text->len, 4)))
            return REFUSE(context,
                          "%s, line 1: it is not UTF-8; set encoding to the file's own, such as utf-16le",
                          files->sources[i].path);
        if (!whole && size < RECORD_BYTES_MAX && !strpbrk(text->str, "\r\n")) {
            size = RECORD_BYTES_MAX;
            i--;
        } else
            g_string_append_c(g_string_append_len(sample, text->str, (gssize)text->len), '\n');
    }
    g_string_set_size(sample, sample->len + TRANCHE_PADDING);
    g_string_truncate(sample, sample->len - TRANCHE_PADDING);
    return TRANCHE_FINISHED;
}

static Column *column_declare(TrancheContext *context, Reader *reader, const char *name, const char *text) {
    JsonPath *path = json_path_parse(context, &reader->root, text);
    if (!path) {
        tranche_problem(context, "\"%.80s\" is not a path such as items[0].price", text);
        return NULL;
    }
    if (path->column < 0)
        return column_add(reader, name, path);
    reader->columns[path->column].name = name;
    return &reader->columns[path->column];
}

static void types_apply(TrancheContext *context, Reader *reader) {
    for (uint32_t i = 0; tranche_get_key(context, "types", i); i++) {
        const char *name = tranche_get_key(context, "types", i);
        Column *column = NULL;
        for (uint32_t j = 0; j < reader->width; j++)
            if (streq(reader->columns[j].name, name) ||
                (!column && tranche_same_name(context, reader->columns[j].name, name)))
                column = &reader->columns[j];
        int type = tranche_column_type(context, tranche_get_value(context, "types", i));
        if ((column = column ?: column_declare(context, reader, name, name))) {
            *column = (Column){name, column->path, type < 0 ? TRANCHE_UNKNOWN : type, true};
            column->path->declared = true;
        }
    }
}

static TrancheResult describe(TrancheContext *context) {
    static const Layout lines = {{'\n'}, .line = 1};
    Reader *reader = NEW(context, Reader, 1);
    *reader = (Reader){.root.column = -1,
                       .columns = NEW(context, Column, FIELDS_MAX),
                       .sample = NEW(context, Cell, FIELDS_MAX),
                       NEW(context, Cell *, FIELDS_MAX)};
    g_autoptr(GString) sample = g_string_new(NULL);
    TrancheResult r =
        files_describe(context, &reader->files, false) ?: sample_take(context, &reader->files, sample);
    if (r)
        return r;
    for (size_t i = 0; i < reader->files.count; i++)
        reader->files.layouts[i] = &lines;
    sample_read(context, reader, sample, false);
    for (uint32_t i = 0; tranche_get_key(context, "fields", i); i++)
        column_declare(context, reader, tranche_get_key(context, "fields", i),
                       tranche_get_value(context, "fields", i));
    types_apply(context, reader);
    sample_read(context, reader, sample, true);

    TrancheSpelling spelling = spelling_of(context);
    for (uint32_t i = 0; i < reader->width; i++) {
        Column *column = &reader->columns[i];
        column->type = column->type >= 0     ? column->type
                       : reader->files.count ? TRANCHE_STRING
                                             : TRANCHE_UNKNOWN;
        tranche_add_column(context, column->name, (TrancheType)column->type);
        if (column->type != TRANCHE_UNKNOWN && !is_text((TrancheType)column->type))
            column->converter =
                tranche_converter(context, TRANCHE_STRING, (TrancheType)column->type, &spelling);
    }
    files_add_column(context, &reader->files);
    return TRANCHE_FINISHED;
}

static TrancheResult init(TrancheContext *context) {
    Reader *reader = tranche_plan(context);
    for (uint32_t i = 0; i < reader->width; i++)
        reader->columns[i].wanted = (reader->columns[i].declared && reader->columns[i].converter) ||
                                    tranche_wanted(context, (int32_t)i);
    reader->needs_all = tranche_wanted(context, -1);
    return TRANCHE_FINISHED;
}

static const JsonPath *on_late_member(JsonLine *line, Cell key) {
    line->error =
        line->error
            ?: string_taken(line->context, g_strdup_printf("its member \"%.*s\" is in none of the first "
                                                           "lines, so it has no column; declare it in types",
                                                           (int)MIN(key.size, 80), key.text));
    line->error_at = NULL;
    return NULL;
}

static void column_convert(TrancheContext *context, const Column *column, Cell *cells, uint32_t rows) {
    for (uint32_t row = 0; column->declared && !column->converter && row < rows; row++)
        cells[row].scale = 0;
    if (!column->converter)
        return;
    Cell *given = column->declared ? NULL : memcpy(NEW(context, Cell, rows), cells, rows * sizeof *cells);
    tranche_convert(context, column->converter, cells, cells, rows);
    for (uint32_t row = 0; given && row < rows; row++)
        if (G_UNLIKELY(!given[row].mark && (!given[row].scale || cells[row].mark)))
            cells[row] = cell_bad(
                context,
                g_strdup_printf(
                    "%s\"%.*s\" is no %s, as the values in the first lines are; declare the column in types",
                    given[row].scale ? "" : "the string ", (int)MIN(given[row].size, 80), given[row].text,
                    type_name((TrancheType)column->type)));
}

static TrancheResult decode(TrancheContext *context) {
    const Reader *reader = tranche_plan(context);
    Chunk *chunk = tranche_work(context);
    uint32_t records = chunk->scan.records, *ends = chunk->ends = NEW(context, uint32_t, records + 80);
    Cell **columns = NEW_ZEROS(context, Cell *, reader->width + 1);
    chunk->starts = NEW(context, uint32_t, records);
    scan_forms()->positions(chunk->words, (chunk->size + 63) / 64, true, ends);
    for (uint32_t i = 0; i < reader->width; i++) {
        columns[i] = reader->columns[i].wanted ? NEW(context, Cell, records) : NULL;
        for (uint32_t row = 0; columns[i] && row < records; row++)
            columns[i][row] = CELL_NULL;
    }
    JsonLine line = {context, columns, .on_unknown = reader->needs_all ? on_late_member : NULL};
    for (uint32_t record = 0, start = 0; record < records; start = after_end(chunk->text, ends[record++])) {
        const char *text = chunk->text + start;
        if (*text != '{' && start + strspn(text, " \t") == ends[record])
            continue;
        chunk->starts[line.row] = start;
        ends[line.row] = ends[record];
        if (!json_read(&line, &reader->root, text))
            tranche_reject(context, line.row, line.error_at ? "it is not JSON: %s at byte %td" : "%s",
                           line.error, line.error_at ? line.error_at - text + 1 : 0);
        line.row++;
    }
    for (uint32_t i = 0; i < reader->width; i++)
        if (columns[i])
            column_convert(context, &reader->columns[i], columns[i], line.row);
    chunk_put(context, chunk, (const Cell **)columns, line.row);
    return TRANCHE_FINISHED;
}

const TrancheStage read_jsonl = {
    "read-jsonl",
    "1",
    "Read files with a JSON object on each line",
    settings,
    STOCK,
    .describe = describe,
    .init = init,
    .stop = files_stop,
    .run = files_run,
    .decode = decode,
    .locate = files_locate,
    .save = files_save,
};

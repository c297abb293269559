#include "layout.h"
#include "stages.h"

typedef struct {
    const char *name;
    TrancheType type;
    TrancheConverter *converter;
    bool declared, wanted;
} Column;

typedef struct {
    Files files;
    Column *columns;
    uint32_t width;
    bool trims, keeps_empty_rows;
    Cell null;
} Reader;

static const TrancheParam settings[] = {
    FILES_SETTINGS,
    {"separator", .description = "If it is not to be found from the file"},
    {"header", TRANCHE_BOOLEAN, .description = "Whether the first row has the names", .default_value = "yes"},
    {"skip", TRANCHE_INTEGER, 0, "Lines above the header, if they are not to be found", .max = 100000},
    {"columns", .flags = TRANCHE_LIST, .description = "Names for the fields, instead of the header's"},
    {"null", .description = "A word that stands for null, beside the empty field"},
    {"trim", TRANCHE_BOOLEAN, .description = "Drop spaces around the fields"},
    {"empty-rows", TRANCHE_CHOICE, 0, "Rows with no value in any field", "skip", .choices = "skip|keep"},
    {0},
};

static int column_find(TrancheContext *context, const GArray *columns, const char *name, const bool *taken) {
    for (int exactly = 1; exactly >= 0; exactly--)
        for (unsigned i = 0; i < columns->len; i++)
            if (!(taken && taken[i]) &&
                (exactly ? streq(g_array_index(columns, Column, i).name, name)
                         : tranche_same_name(context, g_array_index(columns, Column, i).name, name)))
                return (int)i;
    return -1;
}

/* The columns are those of all the files together. */
static void columns_join(TrancheContext *context, GArray *columns, const Source *source, Layout *layout) {
    uint32_t room = columns->len + layout->width;
    int *fields = memset(NEW(context, int, room + 1), -1, sizeof(int) * (room + 1));
    bool *taken = NEW_ZEROS(context, bool, room);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t field = 0, known = columns->len; field < layout->width; field++) {
        if (!g_hash_table_add(seen, (char *)layout->names[field])) {
            tranche_problem(context, "%s has two columns named \"%.80s\"; name all its fields with columns",
                            source->path, layout->names[field]);
            continue;
        }
        int index = known ? column_find(context, columns, layout->names[field], taken) : -1;
        if (index < 0)
            index = (int)g_array_append_vals(columns, &(Column){layout->names[field]}, 1)->len - 1;
        taken[index] = true;
        fields[index] = (int)field;
    }
    layout->fields = fields;
    layout->columns = columns->len;
}

static void types_apply(TrancheContext *context, const Files *files, GArray *columns) {
    TrancheSpelling spelling = spelling_of(context);
    for (uint32_t i = 0; tranche_get_key(context, "types", i); i++) {
        const char *name = tranche_get_key(context, "types", i);
        int type = tranche_column_type(context, tranche_get_value(context, "types", i)),
            index = column_find(context, columns, name, NULL);
        if (index < 0 && files->count > 0)
            tranche_problem(context, "%s has no column \"%.80s\"; its header is: %.300s",
                            files->sources->path, name, files->layouts[0]->header ?: "none");
        if (index < 0)
            index = (int)g_array_append_vals(columns, &(Column){name}, 1)->len - 1;
        /* The job's spelling of the name counts, so that its output does not change with the file's. */
        g_array_index(columns, Column, index) =
            (Column){name, type < 0 ? TRANCHE_UNKNOWN : (TrancheType)type,
                     type < 0 || is_text((TrancheType)type)
                         ? NULL
                         : tranche_converter(context, TRANCHE_STRING, (TrancheType)type, &spelling),
                     true};
    }
}

static TrancheResult describe(TrancheContext *context) {
    Reader *reader = NEW_ZEROS(context, Reader, 1);
    Files *files = &reader->files;
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(Column));
    const char *null = tranche_get_string(context, "null");
    reader->null = null ? cell_text(null, strlen(null)) : CELL_NULL;
    reader->trims = tranche_get_boolean(context, "trim");
    reader->keeps_empty_rows = streq(tranche_get_string(context, "empty-rows"), "keep");
    TrancheResult r = files_describe(context, files, tranche_get_boolean(context, "header"));
    Layout *layout = NULL;
    for (size_t i = 0;
         !r && i < files->count && !(r = layout_find(context, files, &files->sources[i], layout, &layout));
         i++) {
        files->layouts[i] = layout;
        if (layout->width > FIELDS_MAX)
            return REFUSE(context, "%s has %u columns, and the limit is %d", files->sources[i].path,
                          layout->width, FIELDS_MAX);
        if (!layout->fields)
            columns_join(context, columns, &files->sources[i], layout);
    }
    for (uint32_t i = 0, count = columns->len ? 0 : item_count(context, "columns"); i < count; i++)
        g_array_append_vals(columns, &(Column){tranche_get_item(context, "columns", i)}, 1);
    if (r || (columns->len == 0 && files->count > 0))
        return r ?: REFUSE(context, "%s is empty: it has not even a header", files->sources->path);
    types_apply(context, files, columns);
    reader->width = columns->len;
    reader->columns = NEW(context, Column, reader->width);
    for (uint32_t i = 0; i < reader->width; i++) {
        reader->columns[i] = g_array_index(columns, Column, i);
        tranche_add_column(context, reader->columns[i].name, reader->columns[i].type);
    }
    files_add_column(context, files);
    return TRANCHE_FINISHED;
}

static int field_of(const Layout *layout, uint32_t column) {
    return column < layout->columns ? layout->fields[column] : -1;
}

static TrancheResult init(TrancheContext *context) {
    Reader *reader = tranche_plan(context);
    const Files *files = &reader->files;
    for (uint32_t i = 0; i < reader->width; i++) {
        Column *column = &reader->columns[i];
        column->wanted = column->converter || tranche_wanted(context, (int32_t)i);
        for (size_t j = 0; (column->wanted || column->declared) && j < files->count; j++)
            if (files->layouts[j]->width > 0 && field_of(files->layouts[j], i) < 0)
                return REFUSE(context, "%s has no column \"%.80s\", which another of the files has",
                              files->sources[j].path, column->name);
    }
    return TRANCHE_FINISHED;
}

static bool is_blank(const char *at, const char *end, char separator, bool one_column) {
    for (; at < end && (*at == separator || *at == ' ' || *at == '\t' || *at == '"'); at++)
        if (*at == '"' && (one_column || *++at != '"' || at[1] == '"'))
            return false;
    return at >= end;
}

/* Where the fields of a chunk's rows are. */
typedef struct {
    const uint32_t *marks; /* each field's end */
    uint32_t *firsts;      /* for each row, the index of its first mark */
    uint32_t *begins;
    uint32_t rows;
} Grid;

/* A quote that was never closed takes the next row's opening quote for its end. */
static bool has_swallowed_rows(const char *text, uint32_t start, const uint32_t *marks, uint32_t count) {
    for (uint32_t i = 0; i < count; start = marks[i++] + 1) {
        uint32_t size = marks[i] - start, last = marks[i] - 1;
        while (size > 0 && text[last] == ' ')
            last--;
        if (size > 0 && text[start] == '"' &&
            (memchr(text + start, '\n', size) || memchr(text + start, '\r', size))) {
            const char *quote = text + start + 1;
            while ((quote = memchr(quote, '"', (size_t)(text + marks[i] - quote))) && quote[1] == '"')
                quote += 2;
            if (quote != text + last)
                return true;
        }
    }
    return false;
}

static bool row_fits(TrancheContext *context, const Chunk *chunk, uint32_t row, const uint32_t *marks,
                     uint32_t count) {
    uint32_t width = chunk->layout->width;
    if (chunk->scan.stray_quotes && has_swallowed_rows(chunk->text, chunk->starts[row], marks, count))
        tranche_reject(context, row,
                       "a quote that opens in this row is not closed before the end of its field, and takes "
                       "further lines with it");
    else if (count < width ||
             (count > width && !is_blank(chunk->text + marks[width - 1], chunk->text + marks[count - 1],
                                         chunk->layout->dialect.separator, false)))
        tranche_reject(context, row, "it has %u field%s where %u are expected%s", count,
                       count == 1 ? "" : "s", width,
                       chunk->line == chunk->layout->line && row == 0
                           ? "; if the header or the separator was mistaken, set skip or separator"
                           : "");
    else
        return true;
    return false;
}

static Grid grid_make(TrancheContext *context, const Reader *reader, Chunk *chunk) {
    const char *text = chunk->text, separator = chunk->layout->dialect.separator;
    uint32_t records = chunk->scan.records, width = chunk->layout->width,
             words = (uint32_t)(chunk->size + 63) / 64;
    uint32_t *marks = NEW(context, uint32_t, chunk->scan.marks + width + 16),
             *ends = NEW(context, uint32_t, records + 80);
    uint32_t *starts = chunk->starts = NEW(context, uint32_t, records),
             empty = scan_forms()->positions(chunk->words, words, false, marks);
    Grid grid = {marks, NEW(context, uint32_t, records), NEW(context, uint32_t, records)};
    scan_forms()->positions(chunk->words, words, true, chunk->ends = ends);
    /* A row that does not fit gets these empty fields. */
    for (uint32_t i = 0; i < width; i++)
        marks[empty + i] = i;
    for (uint32_t record = 0, first = 0, start = 0; record < records; record++) {
        uint32_t end = ends[record], count = width, row = grid.rows;
        if (G_UNLIKELY(first + width > empty || marks[first + width - 1] != end))
            for (count = 1; marks[first + count - 1] != end;)
                count++;
        starts[row] = grid.begins[row] = start;
        ends[row] = end;
        grid.firsts[row] = first;
        char lead = text[start + (text[start] == '"')];
        bool blank = G_UNLIKELY((guchar)lead <= '"' || lead == separator) &&
                     (!reader->keeps_empty_rows || count != width) &&
                     is_blank(text + start, text + end, separator, width == 1);
        if (G_UNLIKELY(count != width || chunk->scan.stray_quotes) && !blank &&
            !row_fits(context, chunk, row, marks + first, count)) {
            grid.firsts[row] = empty;
            grid.begins[row] = 0;
        }
        grid.rows += !blank;
        first += count;
        start = after_end(text, end);
    }
    return grid;
}

/* Text such as "Big" box only looks quoted, and stays as it is. */
static G_GNUC_NO_INLINE Cell unquote(TrancheContext *context, const char *text, size_t size) {
    char *start = tranche_alloc(context, size), *out = start;
    const char *at = text + 1, *end = text + size;
    for (; at < end && (*at != '"' || (at + 1 < end && at[1] == '"')); at += 1 + (*at == '"'))
        *out++ = *at;
    for (at += at < end; at < end && *at == ' ';)
        at++;
    return at == end ? cell_text(start, (size_t)(out - start)) : cell_text(text, size);
}

static ALWAYS_INLINE Cell field_cell(TrancheContext *context, const char *text, uint32_t size) {
    if (G_LIKELY(*text != '"' || size == 0))
        return (Cell){.text = text, size, .mark = size == 0};
    return G_LIKELY(size >= 2 && text[size - 1] == '"' && !text_has(text + 1, size - 2, '"'))
               ? cell_text(text + 1, size - 2)
               : unquote(context, text, size);
}

static ALWAYS_INLINE void column_cut(TrancheContext *context, const Reader *reader, const Chunk *chunk,
                                     Grid grid, int field, bool plain, Cell *cells) {
    const char *text = chunk->text;
    for (uint32_t row = 0; row < grid.rows; row++) {
        const uint32_t *marks = grid.marks + grid.firsts[row] + field;
        uint32_t begin = field ? marks[-1] + 1 : grid.begins[row], end = *marks;
        begin += !plain && chunk->layout->dialect.spaced && field > 0 && begin < end && text[begin] == ' ';
        while (!plain && reader->trims && begin < end && (text[begin] == ' ' || text[end - 1] == ' ')) {
            end -= text[begin] != ' ';
            begin += text[begin] == ' ';
        }
        bool null = !plain && !reader->null.mark && end - begin == reader->null.size &&
                    memcmp(text + begin, reader->null.text, end - begin) == 0;
        cells[row] = null ? CELL_NULL : field_cell(context, text + begin, end - begin);
    }
}

static TrancheResult decode(TrancheContext *context) {
    const Reader *reader = tranche_plan(context);
    Chunk *chunk = tranche_work(context);
    const Cell **columns = NEW_ZEROS(context, const Cell *, reader->width + 1);
    Grid grid = grid_make(context, reader, chunk);
    for (uint32_t i = 0; i < reader->width; i++) {
        if (!reader->columns[i].wanted)
            continue;
        Cell *cells = NEW(context, Cell, grid.rows);
        if (reader->trims || !reader->null.mark || chunk->layout->dialect.spaced)
            column_cut(context, reader, chunk, grid, field_of(chunk->layout, i), false, cells);
        else
            column_cut(context, reader, chunk, grid, field_of(chunk->layout, i), true, cells);
        if (reader->columns[i].converter)
            tranche_convert(context, reader->columns[i].converter, cells, cells, grid.rows);
        columns[i] = cells;
    }
    chunk_put(context, chunk, columns, grid.rows);
    return TRANCHE_FINISHED;
}

const TrancheStage read_csv = {
    "read-csv",
    "1",
    "Read CSV files",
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

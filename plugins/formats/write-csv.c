/* Null is an empty field, and empty text is "". */
#include "output.h"
#include "records.h"
#include "stages.h"

typedef struct {
    Output output;
    TrancheConverter **converters;
    bool *guarded; /* for each column */
    char separator;
    bool crlf, quotes_all, is_plain;
    Cell null;
} Writer;

static const TrancheParam settings[] = {
    OUTPUT_PATH,
    {"separator", .description = "One character, or tab", .default_value = ","},
    {"header", TRANCHE_BOOLEAN, .description = "Whether the first row has the names", .default_value = "yes"},
    {"spreadsheet", TRANCHE_BOOLEAN, .description = "Keep text such as =1+1 from being taken for a formula"},
    {"line-end", TRANCHE_CHOICE, 0, "Of each row", "lf", .choices = "lf|crlf"},
    {"quote", TRANCHE_CHOICE, 0, "Which fields", "needed", .choices = "needed|all"},
    {"null", .description = "A word for null, instead of an empty field"},
    SPELLING_SETTINGS,
    {0},
};

static G_GNUC_NO_INLINE char *put_quoted(char *out, Cell cell, bool guard) {
    *out++ = '"';
    *out = '\'';
    out += guard;
    for (const char *at = cell.text, *end = at + cell.size; at < end;) {
        Bytes bytes = bytes_at(at);
        unsigned quotes = MASK(bytes == '"') & mask_within((size_t)(end - at));
        size_t size = quotes ? (size_t)__builtin_ctz(quotes) + 1 : MIN((size_t)(end - at), sizeof bytes);
        memcpy(out, &bytes, sizeof bytes);
        out[size] = '"';
        out += size + (quotes != 0);
        at += size;
    }
    *out = '"';
    return out + 1;
}

/* It is copied while it is checked, since most text needs no quotes. */
static ALWAYS_INLINE char *put_plain(char *out, Cell cell, unsigned char separator) {
    if (G_UNLIKELY(cell.size == 0))
        return cell.mark ? out : mempcpy(out, "\"\"", 2);
    unsigned special = 0;
    size_t done = 0;
    do {
        Bytes bytes = bytes_at(cell.text + done);
        memcpy(out + done, &bytes, sizeof bytes);
        special |= MASK((bytes == separator) | (bytes == '"') | (bytes == '\n') | (bytes == '\r')) &
                   mask_within(cell.size - done);
    } while (G_UNLIKELY((done += sizeof(Bytes)) < cell.size));
    return G_UNLIKELY(special) ? put_quoted(out, cell, false) : out + cell.size;
}

static char *put_field(const Writer *writer, char *out, Cell cell, bool guarded) {
    if (cell.mark)
        return mempcpy(out, writer->null.text, writer->null.size);
    /* An apostrophe gets one too, so that the first can always be taken off again. */
    bool guard = guarded && cell.size > 0 && *cell.text && strchr("=+-@\t\r'", *cell.text),
         like_null = cell.size > 0 && cell.size == writer->null.size &&
                     memcmp(cell.text, writer->null.text, cell.size) == 0;
    return guard || like_null || (writer->quotes_all && cell.size)
               ? put_quoted(out, cell, guard)
               : put_plain(out, cell, (unsigned char)writer->separator);
}

static ALWAYS_INLINE char *put_rows(const Writer *writer, bool plain, char *out, const Cell *const *columns,
                                    uint32_t width, uint32_t rows) {
    char separator = writer->separator;
    bool crlf = writer->crlf;
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t i = 0; i < width; i++) {
            out = plain ? put_plain(out, columns[i][row], (unsigned char)separator)
                        : put_field(writer, out, columns[i][row], writer->guarded[i]);
            *out++ = separator;
        }
        out -= width > 0;
        *out = '\r';
        out += crlf;
        *out++ = '\n';
    }
    return out;
}

static void head_make(TrancheContext *context, Writer *writer, const TrancheColumn *columns, uint32_t width,
                      bool marked, bool guards) {
    size_t size = 8;
    for (uint32_t i = 0; i < width; i++)
        size += 2 * strlen(columns[i].name) + 4;
    char *start = tranche_alloc(context, size), *out = mempcpy(start, "\xef\xbb\xbf", marked ? 3 : 0);
    for (uint32_t i = 0; i < width; i++) {
        out = put_field(writer, out,
                        cell_text(string_copy(context, columns[i].name), strlen(columns[i].name)), guards);
        out = i + 1 < width ? mempcpy(out, &writer->separator, 1) : stpcpy(out, writer->crlf ? "\r\n" : "\n");
    }
    writer->output.head = cell_text(start, (size_t)(out - start));
}

static const TrancheColumn *columns_take(TrancheContext *context, Writer *writer,
                                         const TrancheSpelling *spelling, bool guards, uint32_t *width) {
    const TrancheColumn *columns = columns_take_all(context, width);
    writer->converters = NEW_ZEROS(context, TrancheConverter *, *width);
    writer->guarded = NEW(context, bool, *width);
    for (uint32_t i = 0; i < *width; i++) {
        writer->guarded[i] = guards && is_text(columns[i].type);
        if (!is_text(columns[i].type))
            writer->converters[i] = tranche_converter(context, columns[i].type, TRANCHE_STRING, spelling);
    }
    tranche_set_plan(context, writer);
    return columns;
}

static TrancheResult describe(TrancheContext *context) {
    Writer *writer = NEW(context, Writer, 1);
    const char *null = tranche_get_string(context, "null") ?: "";
    bool spreadsheet = tranche_get_boolean(context, "spreadsheet");
    TrancheSpelling spelling = spelling_of(context);
    uint32_t width;
    *writer = (Writer){.crlf = streq(tranche_get_string(context, "line-end"), "crlf"),
                       streq(tranche_get_string(context, "quote"), "all"),
                       .null = cell_text(null, strlen(null))};
    writer->is_plain = !spreadsheet && !writer->quotes_all && !*null;
    if (separator_given(context, &writer->separator))
        return TRANCHE_FUNCTIONAL_ERROR;
    const TrancheColumn *columns = columns_take(context, writer, &spelling, spreadsheet, &width);
    /* Without the mark, a spreadsheet takes the file for one in the desktop's own encoding. */
    head_make(context, writer, columns, tranche_get_boolean(context, "header") ? width : 0, spreadsheet,
              spreadsheet);
    return TRANCHE_FINISHED;
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Writer *writer = tranche_plan(context);
    size_t size;
    const Cell **columns = cells_as_text(context, writer->converters, block, &size);
    char *start =
        tranche_alloc(context, 2 * size + (size_t)block->rows * (block->width * (4 + writer->null.size) + 2));
    output_hand_over(context, start,
                     writer->is_plain ? put_rows(writer, true, start, columns, block->width, block->rows)
                                      : put_rows(writer, false, start, columns, block->width, block->rows));
    return TRANCHE_FINISHED;
}

const TrancheStage write_csv = {
    "write-csv",
    "1",
    "Write a CSV file",
    settings,
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS,
    writer_ports,
    describe,
    output_init,
    .stop = output_stop,
    .receive = output_receive,
    .prepare = prepare,
    .save = output_save,
    .publish = output_publish,
};

/* People open it in a spreadsheet, and its rows come from outside. */
static TrancheResult describe_rejects(TrancheContext *context) {
    Writer *writer = NEW(context, Writer, 1);
    uint32_t width;
    *writer = (Writer){.output.only_if_used = true, .separator = ',', .null.text = ""};
    const TrancheColumn *columns = columns_take(context, writer, NULL, true, &width);
    head_make(context, writer, columns, width, false, true);
    return TRANCHE_FINISHED;
}

const TrancheStage write_rejects = {
    "write-rejects",
    "1",
    "Write a file as a step writes its rejects",
    (const TrancheParam[]){OUTPUT_PATH, {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS,
    writer_ports,
    describe_rejects,
    output_init,
    .abort = output_publish_copy,
    .stop = output_stop,
    .receive = output_receive,
    .prepare = prepare,
    .save = output_save,
    .publish = output_publish,
};

#include "output.h"
#include "scan.h"
#include "stages.h"

typedef struct {
    Cell lead; /* the comma or the brace, and the name */
    bool quoted, bytes;
} Member;

typedef struct {
    Output output;
    TrancheConverter **converters;
    Member *members;
    size_t frame; /* the most that a line takes besides its values */
} Writer;

/* Gives the end of the text's plain start, which is copied. */
static ALWAYS_INLINE size_t copy_plain(char *out, const char *text, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(Bytes)) {
        Bytes bytes = bytes_at(text + done);
        memcpy(out + done, &bytes, sizeof bytes);
        unsigned special = MASK((bytes == '"') | (bytes == '\\') | (bytes < ' ')) & mask_within(size - done);
        if (G_UNLIKELY(special))
            return done + (size_t)__builtin_ctz(special);
    }
    return size;
}

static G_GNUC_NO_INLINE char *put_escaped(char *out, const char *at, const char *end) {
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    while (at < end) {
        const char *known = *at ? strchr(special, *at) : NULL;
        out = known ? mempcpy(out, (char[]){'\\', letters[known - special]}, 2)
                    : out + sprintf(out, "\\u%04x", *at);
        at++;
        size_t plain = copy_plain(out, at, (size_t)(end - at));
        at += plain;
        out += plain;
    }
    return out;
}

static ALWAYS_INLINE char *put_string(char *out, Cell cell) {
    *out++ = '"';
    size_t plain = copy_plain(out, cell.text, cell.size);
    out = G_LIKELY(plain == cell.size) ? out + plain
                                       : put_escaped(out + plain, cell.text + plain, cell.text + cell.size);
    *out = '"';
    return out + 1;
}

static G_GNUC_NO_INLINE char *put_base64(char *out, Cell cell) {
    g_autofree char *text = g_base64_encode((const guchar *)cell.text, cell.size);
    return out + sprintf(out, "\"%s\"", text);
}

static TrancheResult describe(TrancheContext *context) {
    Writer *writer = NEW_ZEROS(context, Writer, 1);
    uint32_t width;
    const TrancheColumn *columns = columns_take_all(context, &width);
    writer->converters = NEW_ZEROS(context, TrancheConverter *, width);
    writer->members = NEW(context, Member, width);
    writer->frame = 3;
    for (uint32_t i = 0; i < width; i++) {
        TrancheType type = columns[i].type;
        size_t size = strlen(columns[i].name);
        char *start = tranche_alloc(context, 6 * size + 4),
             *end = put_string(start + 1, cell_text(string_copy(context, columns[i].name), size));
        *start = i ? ',' : '{';
        *end++ = ':';
        writer->members[i] =
            (Member){cell_text(start, (size_t)(end - start)),
                     type == TRANCHE_STRING || type > TRANCHE_BOOLEAN, type == TRANCHE_BYTES};
        writer->converters[i] = is_text(type) ? NULL : tranche_converter(context, type, TRANCHE_STRING, NULL);
        writer->frame += writer->members[i].lead.size + 6;
    }
    tranche_set_plan(context, writer);
    return TRANCHE_FINISHED;
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Writer *writer = tranche_plan(context);
    const Member *members = writer->members;
    uint32_t width = block->width, rows = block->rows;
    size_t size;
    const Cell **columns = cells_as_text(context, writer->converters, block, &size);
    char *start = tranche_alloc(context, 6 * size + rows * writer->frame), *out = start;
    for (uint32_t row = 0; row < rows; row++) {
        *out = '{';
        out += width == 0;
        for (uint32_t i = 0; i < width; i++) {
            Cell cell = columns[i][row];
            out = copy_padded(out, members[i].lead.text, members[i].lead.size);
            out = G_UNLIKELY(cell.mark)              ? mempcpy(out, "null", 4)
                  : !members[i].quoted || cell.scale ? copy_padded(out, cell.text, cell.size)
                  : G_UNLIKELY(members[i].bytes)     ? put_base64(out, cell)
                                                     : put_string(out, cell);
        }
        out = mempcpy(out, "}\n", 2);
    }
    output_hand_over(context, start, out);
    return TRANCHE_FINISHED;
}

const TrancheStage write_jsonl = {
    "write-jsonl",
    "1",
    "Write a file with a JSON object on each line",
    (const TrancheParam[]){OUTPUT_PATH, {0}},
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

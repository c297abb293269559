#include "encode.h"

#include "binary.h"

#define MODIFIER_BASE 4
#define SCALE_MASK 0x7ff

/* The server would guess at 03/04/2027, and round 1.005 in silence. */
Column column_plan(TrancheContext *context, const char *name, TrancheType type, Oid oid, int modifier) {
    static const TrancheSpelling utc = {.timezone = "UTC"};
    TrancheType holds = type_of_oid(oid);
    Column column = {name, .scale = -1, oid, .as_hex = holds == TRANCHE_BYTES};
    if ((is_text(type) && type != holds && !column.as_hex) ||
        (type == TRANCHE_DECIMAL && holds == TRANCHE_INTEGER)) {
        column.checker = tranche_converter(context, type, holds, oid == OID_TIMESTAMP ? &utc : NULL);
        type = holds;
    }
    column.binary = type == holds && binary_knows(oid);
    if (!is_text(type))
        column.to_text = tranche_converter(context, type, TRANCHE_STRING, &utc);
    if (oid == OID_NUMERIC && type == TRANCHE_DECIMAL && modifier >= MODIFIER_BASE)
        column.scale = (modifier - MODIFIER_BASE) & SCALE_MASK;
    return column;
}

bool columns_make_binary(Column *columns, uint32_t count) {
    bool all = true;
    for (uint32_t i = 0; i < count; i++)
        all &= columns[i].binary;
    for (uint32_t i = 0; i < count; i++)
        if ((columns[i].binary = all) && columns[i].oid != OID_NUMERIC)
            columns[i].to_text = NULL;
    return all;
}

static bool would_round(Cell text, int scale) {
    const char *point = memchr(text.text, '.', text.size);
    for (size_t i = point ? (size_t)(point - text.text) + 1 + (size_t)scale : text.size; i < text.size; i++)
        if (text.text[i] != '0')
            return true;
    return false;
}

static void row_refuse(TrancheContext *context, Encoded *encoded, uint32_t row, char *reason) {
    encoded->reasons = encoded->reasons ?: NEW_ZEROS(context, const char *, encoded->rows);
    const char *own = string_taken(context, reason);
    encoded->reasons[row] = encoded->reasons[row] ?: own;
}

static const Cell *column_convert(TrancheContext *context, const Column *column, const Cell *given,
                                  Encoded *encoded) {
    Cell *cells = column->checker || column->to_text ? NEW(context, Cell, encoded->rows) : NULL;
    int64_t most = !column->binary           ? 0
                   : column->oid == OID_INT2 ? INT16_MAX
                   : column->oid == OID_INT4 ? INT32_MAX
                                             : 0;
    if (column->checker)
        tranche_convert(context, column->checker, given, cells, encoded->rows);
    if (column->to_text)
        tranche_convert(context, column->to_text, column->checker ? cells : given, cells, encoded->rows);
    for (uint32_t row = 0; (cells || most) && row < encoded->rows; row++) {
        Cell cell = (cells ?: given)[row];
        bool rounds = column->scale >= 0 && !cell.mark && would_round(cell, column->scale);
        if (rounds || cell.mark == TRANCHE_BAD)
            row_refuse(context, encoded, row,
                       g_strdup_printf("%s: %.*s%s", column->name, (int)cell.size, cell.text,
                                       rounds ? " would be rounded in this column" : ""));
        else if (most && !cell.mark && (cell.integer > most || cell.integer < -most - 1))
            row_refuse(
                context, encoded, row,
                g_strdup_printf("%s: %" PRId64 " is out of this column's range", column->name, cell.integer));
    }

    return cells ?: given;
}

static char *put_hex(char *out, Cell cell) {
    static const char digits[] = "0123456789abcdef";
    out = stpcpy(out, "\\\\x");
    for (uint32_t i = 0; i < cell.size; i++) {
        *out++ = digits[(uint8_t)cell.text[i] >> 4];
        *out++ = digits[cell.text[i] & 15];
    }
    return out;
}

static char *put_escaped(char *out, Cell cell) {
    static const char escapes[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    for (uint32_t i = 0; i < cell.size; i++) {
        char escape = escapes[(uint8_t)cell.text[i]];
        if (G_UNLIKELY(escape))
            *out++ = '\\';
        *out++ = escape ?: cell.text[i];
    }
    return out;
}

static char *put_text_row(char *out, const Column *columns, const Cell *const *cells, uint32_t width,
                          uint32_t row) {
    for (uint32_t i = 0; i < width; i++) {
        Cell cell = cells[i][row];
        out = cell.mark           ? stpcpy(out, "\\N")
              : columns[i].as_hex ? put_hex(out, cell)
                                  : put_escaped(out, cell);
        *out++ = i + 1 < width ? '\t' : '\n';
    }
    return out;
}

static char *put_binary_row(char *out, const Column *columns, const Cell *const *cells, uint32_t width,
                            uint32_t row) {
    out = binary_put_width(out, width);
    for (uint32_t i = 0; i < width; i++)
        out = binary_put_cell(out, columns[i].oid, cells[i][row]);
    return out;
}

Encoded *block_encode(TrancheContext *context, const Column *columns, const TrancheBlock *block) {
    Encoded *encoded = NEW(context, Encoded, 1);
    const Cell **texts = NEW(context, const Cell *, block->width);
    size_t most = BINARY_HEADER_BYTES;
    *encoded = (Encoded){.rows = block->rows};
    for (uint32_t i = 0; i < block->width; i++) {
        texts[i] = column_convert(context, &columns[i], block->columns[i], encoded);
        for (uint32_t row = 0; row < block->rows; row++)
            most += 2 * (size_t)texts[i][row].size + BINARY_CELL_BYTES;
    }
    char *out = encoded->data = tranche_alloc(context, most);
    out = columns->binary ? binary_put_header(out) : out;
    for (uint32_t row = 0; row < block->rows; row++)
        if (!encoded->reasons || !encoded->reasons[row])
            out = columns->binary ? put_binary_row(out, columns, texts, block->width, row)
                                  : put_text_row(out, columns, texts, block->width, row);

    encoded->size = (size_t)(out - encoded->data);
    return encoded;
}

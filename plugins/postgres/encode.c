#include "encode.h"

#define MODIFIER_BASE 4
#define SCALE_MASK 0x7ff

/* The server would guess at 03/04/2027, and round 1.005 in silence. */
Column column_plan(TrancheContext *context, const char *name, TrancheType type, Oid oid, int modifier) {
    static const TrancheSpelling utc = {.timezone = "UTC"};
    TrancheType holds = type_of_oid(oid);
    Column column = {name, .scale = -1, .as_hex = holds == TRANCHE_BYTES};
    if ((is_text(type) && type != holds && !column.as_hex) ||
        (type == TRANCHE_DECIMAL && holds == TRANCHE_INTEGER)) {
        column.checker = tranche_converter(context, type, holds, oid == OID_TIMESTAMP ? &utc : NULL);
        type = holds;
    }
    if (!is_text(type))
        column.to_text = tranche_converter(context, type, TRANCHE_STRING, &utc);
    if (oid == OID_NUMERIC && type == TRANCHE_DECIMAL && modifier >= MODIFIER_BASE)
        column.scale = (modifier - MODIFIER_BASE) & SCALE_MASK;
    return column;
}

static bool would_round(Cell text, int scale) {
    const char *point = memchr(text.text, '.', text.size);
    for (size_t i = point ? (size_t)(point - text.text) + 1 + (size_t)scale : text.size; i < text.size; i++)
        if (text.text[i] != '0')
            return true;
    return false;
}

static const Cell *column_as_text(TrancheContext *context, const Column *column, const Cell *given,
                                  Encoded *encoded) {
    if (!column->checker && !column->to_text)
        return given;
    Cell *cells = NEW(context, Cell, encoded->rows);
    if (column->checker)
        tranche_convert(context, column->checker, given, cells, encoded->rows);
    if (column->to_text)
        tranche_convert(context, column->to_text, column->checker ? cells : given, cells, encoded->rows);
    for (uint32_t row = 0; row < encoded->rows; row++) {
        Cell cell = cells[row];
        bool rounds = column->scale >= 0 && !cell.mark && would_round(cell, column->scale);
        if (!rounds && cell.mark != TRANCHE_BAD)
            continue;
        encoded->reasons = encoded->reasons ?: NEW_ZEROS(context, const char *, encoded->rows);
        encoded->reasons[row] =
            encoded->reasons[row]
                ?: string_taken(context,
                                g_strdup_printf("%s: %.*s%s", column->name, (int)cell.size, cell.text,
                                                rounds ? " would be rounded in this column" : ""));
    }
    return cells;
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

Encoded *block_encode(TrancheContext *context, const Column *columns, const TrancheBlock *block) {
    Encoded *encoded = NEW(context, Encoded, 1);
    const Cell **texts = NEW(context, const Cell *, block->width);
    size_t most = 0;
    *encoded = (Encoded){.rows = block->rows};
    for (uint32_t i = 0; i < block->width; i++) {
        texts[i] = column_as_text(context, &columns[i], block->columns[i], encoded);
        for (uint32_t row = 0; row < block->rows; row++)
            most += 2 * (size_t)texts[i][row].size + 4;
    }
    char *out = encoded->data = tranche_alloc(context, most);
    for (uint32_t row = 0; row < block->rows; row++) {
        for (uint32_t i = 0; i < block->width && !(encoded->reasons && encoded->reasons[row]); i++) {
            Cell cell = texts[i][row];
            out = cell.mark           ? stpcpy(out, "\\N")
                  : columns[i].as_hex ? put_hex(out, cell)
                                      : put_escaped(out, cell);
            *out++ = i + 1 < block->width ? '\t' : '\n';
        }
    }
    encoded->size = (size_t)(out - encoded->data);
    return encoded;
}

#include "keys.h"

#define ONES UINT64_C(0x0101010101010101)
#define PART_BYTES_MAX 24

static bool take_last_word(GString *text, const char *word) {
    size_t size = strlen(word);
    if (text->len <= size || text->str[text->len - size - 1] != ' ' ||
        g_ascii_strcasecmp(text->str + text->len - size, word) != 0)
        return false;
    text->str[text->len - size] = '\0';
    g_string_truncate(text, strlen(g_strchomp(text->str)));
    return true;
}

Key key_describe(TrancheContext *context, uint32_t port, const char *setting, bool ordered) {
    Key key = {.count = item_count(context, setting)};
    key.parts = NEW_ZEROS(context, KeyPart, key.count);
    for (uint32_t i = 0; i < key.count; i++) {
        g_autoptr(GString) name = g_string_new(tranche_get_item(context, setting, i));
        KeyPart *part = &key.parts[i];
        if (ordered) {
            part->nulls_first = !take_last_word(name, "nulls last") && take_last_word(name, "nulls first");
            part->descending = !take_last_word(name, "asc") && take_last_word(name, "desc");
        }
        part->column = tranche_column(context, port, name->str);
        part->type = column_at(context, port, part->column).type;
    }
    return key;
}

static ALWAYS_INLINE char *put_word(char *out, uint64_t word) {
    word = GUINT64_TO_BE(word);
    return mempcpy(out, &word, sizeof word);
}

static void invert(char *at, const char *end) {
    for (; at < end; at++)
        *at = (char)~*at;
}

/* A zero ends it, so the bytes 0 and 1 take two bytes each. */
static ALWAYS_INLINE char *put_text(char *out, Cell cell) {
    uint64_t low = 0;
    for (uint32_t at = 0; at < cell.size; at += sizeof low) {
        uint64_t word;
        memcpy(&word, cell.text + at, sizeof word);
        memcpy(out + at, &word, sizeof word);
        word = GUINT64_FROM_LE(word);
        low |= ((word - 2 * ONES) & ~word & 0x80 * ONES)
               << 8 * (sizeof word - MIN(sizeof word, cell.size - at));
    }
    for (uint32_t at = 0; G_UNLIKELY(low) && at < cell.size; at++) {
        bool escaped = (guchar)cell.text[at] < 2;
        *out = 1;
        out += escaped;
        *out++ = (char)(cell.text[at] + escaped);
    }
    out += low ? 0 : cell.size;
    *out = 0;
    return out + 1;
}

/* Its sign with its magnitude, its first 19 digits, and only if there are any its other 19. */
static char *put_decimal(char *out, Cell cell) {
    static const uint64_t least = UINT64_C(1000000000000000000);
    bool negative = cell.size ? *cell.text == '-' : cell.integer < 0;
    uint64_t digits[2] = {cell.size ? 0 : negative ? -(uint64_t)cell.integer : (uint64_t)cell.integer};
    int count = cell.size ? 0 : 19, places = 0;
    for (uint32_t at = 0; cell.size && places < 38; at++) {
        int digit = at < cell.size ? cell.text[at] - '0' : 0;
        if (digit < 0 || (digit == 0 && places == 0 && at < cell.size))
            continue;
        count += at < cell.size;
        digits[places / 19] = digits[places / 19] * 10 + (uint64_t)digit;
        places++;
    }
    for (; digits[0] && digits[0] < least / 10000; count -= 4)
        digits[0] *= 10000;
    for (; digits[0] && digits[0] < least; count--)
        digits[0] *= 10;
    char *start = out;
    *out++ = (char)(digits[0] ? 192 + count - cell.scale : 128);
    out = put_word(out, digits[0]);
    *out++ = (char)(digits[1] != 0);
    out = digits[1] ? put_word(out, digits[1]) : out;
    if (negative)
        invert(start, out);
    return out;
}

static ALWAYS_INLINE char *put_value(char *out, TrancheType type, Cell cell) {
    uint64_t bits = (uint64_t)cell.integer, sign = UINT64_C(1) << 63;
    if (is_text(type))
        return put_text(out, cell);
    if (type == TRANCHE_DECIMAL)
        return put_decimal(out, cell);
    return put_word(out, type != TRANCHE_FLOAT ? bits ^ sign
                         : cell.real == 0      ? sign
                         : bits & sign         ? ~bits
                                               : bits | sign);
}

Cell *keys_make(TrancheContext *context, const Key *key, const TrancheBlock *block) {
    size_t size = (size_t)block->rows * key->count * PART_BYTES_MAX;
    for (uint32_t i = 0; i < key->count; i++)
        for (uint32_t row = 0; is_text(key->parts[i].type) && row < block->rows; row++)
            size += 2 * (size_t)block->columns[key->parts[i].column][row].size;
    Cell *keys = NEW(context, Cell, block->rows);
    char *out = tranche_alloc(context, size);
    for (uint32_t row = 0; row < block->rows; row++) {
        char *start = out;
        bool has_null = false;
        for (const KeyPart *part = key->parts; part < key->parts + key->count; part++) {
            Cell cell = block->columns[part->column][row];
            *out++ = (char)(!cell.mark ? 1 : part->nulls_first ? 0 : 2);
            char *value = out;
            has_null |= cell.mark;
            out = cell.mark ? out : put_value(out, part->type, cell);
            if (G_UNLIKELY(part->descending))
                invert(value, out);
        }
        keys[row] = (Cell){.text = start, (uint32_t)(out - start), has_null};
    }
    return keys;
}

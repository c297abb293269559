#include "binary.h"

/* The server counts from 2000. */
#define EPOCH_DAYS INT64_C(10957)
#define NEGATIVE 0x4000

bool binary_knows(Oid oid) {
    return oid == OID_TEXT || oid == OID_VARCHAR || oid == OID_BPCHAR ||
           (type_of_oid(oid) != TRANCHE_STRING && oid != OID_FLOAT4);
}

/* It writes eight bytes, of which `size` count. */
static ALWAYS_INLINE char *put(char *out, int64_t value, unsigned size) {
    uint64_t bytes = GUINT64_TO_BE((uint64_t)value << 8 * (8 - size));
    memcpy(out, &bytes, sizeof bytes);
    return out + size;
}

static ALWAYS_INLINE char *put_sized(char *out, int64_t value, unsigned size) {
    return put(put(out, size, 4), value, size);
}

char *binary_put_header(char *out) {
    static const char header[BINARY_HEADER_BYTES] = "PGCOPY\n\377\r\n";
    return mempcpy(out, header, sizeof header);
}

char *binary_put_width(char *out, uint32_t width) {
    return put(out, width, 2);
}

/* Groups of four digits, counted from the point. */
static char *put_numeric(char *out, Cell cell) {
    bool negative = *cell.text == '-';
    const char *digits = cell.text + negative, *end = cell.text + cell.size,
               *point = memchr(digits, '.', (size_t)(end - digits)) ?: end;
    int64_t scale = MAX(end - point - 1, 0), before = (point - digits + 3) / 4,
            groups = before + (scale + 3) / 4;
    out = put(put(out, 8 + 2 * groups, 4), groups, 2);
    out = put(put(put(out, before - 1, 2), negative ? NEGATIVE : 0, 2), scale, 2);
    for (int64_t at = point - digits - 4 * before; groups-- > 0;) {
        int group = 0;
        at += at == point - digits;
        for (int i = 0; i < 4; i++, at++)
            group = 10 * group + (at >= 0 && at < end - digits ? digits[at] - '0' : 0);
        out = put(out, group, 2);
    }
    return out;
}

char *binary_put_cell(char *out, Oid oid, Cell cell) {
    if (cell.mark)
        return put(out, -1, 4);
    switch (oid) {
    case OID_BOOL:
        return put_sized(out, cell.integer, 1);
    case OID_INT2:
        return put_sized(out, cell.integer, 2);
    case OID_INT4:
        return put_sized(out, cell.integer, 4);
    case OID_INT8:
    case OID_FLOAT8:
        return put_sized(out, cell.integer, 8);
    case OID_DATE:
        return put_sized(out, cell.integer - EPOCH_DAYS, 4);
    case OID_TIMESTAMP:
    case OID_TIMESTAMPTZ:
        return put_sized(out, cell.integer - EPOCH_DAYS * G_TIME_SPAN_DAY, 8);
    case OID_NUMERIC:
        return put_numeric(out, cell);
    default:
        return copy_padded(put(out, cell.size, 4), cell.text, cell.size);
    }
}

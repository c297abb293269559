/* Values as text. Every function here may write up to CELL_WRITTEN_MAX bytes, and gives the end of its text.
 */
#include "expr/cell.h"

#include <math.h>
#include <time.h>

#define FORMATTED_MAX 256

/* The eight digits of a number below 10^8, as values from 0 to 9, the first in the lowest byte. */
static inline uint64_t eight_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007f, twos = hundreds | (fours - 100 * hundreds)
                                                                                    << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

static inline char *put_digits(char *at, uint64_t digits, unsigned count) {
    uint64_t bytes = GUINT64_TO_LE((digits | 0x3030303030303030) >> 8 * (8 - count));
    memcpy(at, &bytes, sizeof bytes);
    return at + count;
}

static inline unsigned significant(uint64_t digits) {
    return 8 - (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
}

static char *write_long(char *at, uint64_t number) {
    uint64_t digits = eight_digits(number % 100000000);
    return number < 100000000 ? put_digits(at, digits, significant(digits))
                              : put_digits(write_long(at, number / 100000000), digits, 8);
}

static inline char *write_number(char *at, int64_t units, unsigned scale, char point) {
    uint64_t magnitude = units < 0 ? -(uint64_t)units : (uint64_t)units;
    char *start = at;
    *at = '-';
    at += units < 0;
    if (G_LIKELY(magnitude < 100000000 && scale < 8)) {
        uint64_t digits = eight_digits(magnitude);
        at = put_digits(at, digits, MAX(significant(digits), scale + 1));
        if (scale == 0)
            return at;
        *(at - scale) = point;
        return put_digits(at - scale + 1, digits, scale);
    }
    if (scale > 18 || magnitude < (uint64_t)powers_of_ten[scale])
        at = decimal_write(start, (Decimal){units, (int)MIN(scale, DECIMAL_SCALE_MAX)});
    else if ((at = write_long(at, magnitude)) && scale > 0) {
        memmove(at - scale + 1, at - scale, scale);
        at++;
    }
    if (scale > 0)
        *(at - MIN(scale, DECIMAL_SCALE_MAX) - 1) = point;
    return at;
}

static char *with_point(char *start, char *end, char point) {
    char *dot = point == '.' ? NULL : memchr(start, '.', (size_t)(end - start));
    if (dot)
        *dot = point;
    return end;
}

/* The fewest digits that read back as the same number. */
static char *write_float(char *at, double real, char point) {
    double size = fabs(real);
    unsigned scale = 0;
    while (scale < 18 && size * (double)powers_of_ten[scale] < 1e14)
        scale++;
    double unit = (double)powers_of_ten[scale], units = rint(real * unit);
    if ((size >= 1e-4 || size == 0) && size < 1e15 && units / unit == real) {
        char *end = write_number(at, (int64_t)units, scale, point);
        for (; scale > 0 && end[-1] == '0'; scale--)
            end--;
        return end - (end[-1] == point);
    }
    for (int digits = size >= 1e-4 && size < 1e15 ? 16 : 15;; digits++) {
        int length = snprintf(at, CELL_WRITTEN_MAX, "%.*g", digits, real);
        if (digits == 17 || g_ascii_strtod(at, NULL) == real)
            return with_point(at, at + length, point);
    }
}

static inline char *write_pair(char *at, char before, int number) {
    *at++ = before;
    *at++ = (char)('0' + number / 10);
    *at++ = (char)('0' + number % 10);
    return at;
}

static inline char *write_date(char *at, int64_t days) {
    Civil date = civil_of_days(days);
    at = put_digits(at, eight_digits((uint64_t)date.year), 4);
    return write_pair(write_pair(at, '-', date.month), '-', date.day);
}

static char *write_timestamp(char *at, Usec time) {
    int64_t days = floor_divide(time, DAY), clock = (time % DAY + DAY) % DAY;
    int second = (int)(clock / SECOND);
    at = write_pair(write_date(at, days), 'T', second / 3600);
    at = write_pair(write_pair(at, ':', second / 60 % 60), ':', second % 60);
    if (clock % SECOND) {
        *at++ = '.';
        at = put_digits(at, eight_digits((uint64_t)(clock % SECOND)), 6);
    }
    *at++ = 'Z';
    return at;
}

static inline __attribute__((always_inline)) char *write_value(char *at, TrancheType type, Cell cell,
                                                               char point) {
    switch (type) {
    case TRANCHE_INTEGER:
    case TRANCHE_DECIMAL:
        return G_UNLIKELY(cell.size)
                   ? with_point(at, mempcpy(at, cell.text, MIN(cell.size, CELL_WRITTEN_MAX)), point)
                   : write_number(at, cell.integer, cell.scale, point);
    case TRANCHE_FLOAT:
        return write_float(at, cell.real, point);
    case TRANCHE_BOOLEAN:
        return (char *)mempcpy(at, cell.integer ? "true " : "false", 5) - (cell.integer != 0);
    case TRANCHE_DATE:
        return write_date(at, cell.integer);
    default:
        return write_timestamp(at, cell.integer);
    }
}

static Cell write_as_told(const Converter *converter, Cell cell, Arena *arena) {
    Usec local =
        converter->from == TRANCHE_DATE ? cell.integer * DAY : zone_to_local(converter->zone, cell.integer);
    int64_t days = floor_divide(local, DAY), second = (local - days * DAY) / SECOND;
    Civil date = civil_of_days(days);
    struct tm parts = {(int)(second % 60),       (int)(second / 60 % 60),
                       (int)(second / 3600),     date.day,
                       date.month - 1,           date.year - 1900,
                       (int)(days % 7 + 11) % 7, (int)(days - civil_to_days((Civil){date.year, 1, 1})),
                       .tm_zone = "UTC"};
    if (converter->from == TRANCHE_TIMESTAMP) {
        parts.tm_gmtoff = (local - cell.integer) / SECOND;
        /* For %s, strftime() asks mktime(). */
        parts.tm_isdst = strstr(converter->date_format, "%s") ? -1 : 0;
        parts.tm_zone =
            strstr(converter->date_format, "%Z") ? zone_abbreviation(converter->zone, cell.integer) : "-";
    }
    char *text = arena_room(arena, FORMATTED_MAX);
    arena->at += strftime(text, FORMATTED_MAX, converter->date_format, &parts);
    return cell_text(text, (size_t)(arena->at - text));
}

static inline __attribute__((always_inline)) void write_all(TrancheType type, char point, const Cell *in,
                                                            Cell *out, size_t count, Arena *arena) {
    char *at = arena_room(arena, CELL_WRITTEN_MAX), *end = arena->end;
    for (size_t row = 0; row < count; row++) {
        if (G_UNLIKELY(end - at < CELL_WRITTEN_MAX)) {
            arena_grow(arena, CELL_WRITTEN_MAX);
            at = arena->at;
            end = arena->end;
        }
        char *start = at;
        if (G_LIKELY(!in[row].mark))
            at = write_value(at, type, in[row], point);
        out[row] = in[row].mark ? in[row] : cell_text(start, (size_t)(at - start));
    }
    arena->at = at;
}

void cells_write(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena) {
    char point = converter->decimal ?: '.';
    if (converter->date_format)
        for (size_t row = 0; row < count; row++)
            out[row] = in[row].mark ? in[row] : write_as_told(converter, in[row], arena);
    else if (converter->from == TRANCHE_INTEGER || converter->from == TRANCHE_DECIMAL)
        write_all(TRANCHE_DECIMAL, point, in, out, count, arena);
    else
        write_all(converter->from, point, in, out, count, arena);
}

void cell_append(GString *out, TrancheType type, Cell cell) {
    char text[CELL_WRITTEN_MAX];
    record_append(out, type_is_text(type)
                           ? cell_record(cell)
                           : (Record){text, (size_t)(write_value(text, type, cell, '.') - text)});
}

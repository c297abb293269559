#include "expr/cell.h"

#include <math.h>

Cell cell_bad(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return (Cell){.text = text, .size = (uint32_t)strlen(text), .mark = TRANCHE_BAD};
}

Cell cell_of_decimal(Arena *arena, Decimal number) {
    if (number.units == (int64_t)number.units)
        return (Cell){.integer = (int64_t)number.units, .scale = (uint16_t)number.scale};
    char *text = arena_room(arena, CELL_WRITTEN_MAX);
    arena->at = decimal_write(text, number);
    return (Cell){.text = text, .size = (uint32_t)(arena->at - text), .scale = (uint16_t)number.scale};
}

Decimal cell_decimal(Cell cell) {
    Decimal number = {cell.integer, MIN(cell.scale, DECIMAL_SCALE_MAX)};
    if (cell.size)
        decimal_parse(cell.text, cell.size, &number);
    return number;
}

int cell_compare_decimals(Cell a, Cell b) {
    return decimal_compare(cell_decimal(a), cell_decimal(b));
}

Cell cell_add(Arena *arena, TrancheType type, Cell a, Cell b) {
    Decimal sum;
    if (type == TRANCHE_FLOAT ? isfinite(a.real + b.real)
                              : decimal_add(cell_decimal(a), cell_decimal(b), &sum))
        return type == TRANCHE_FLOAT ? (Cell){.real = a.real + b.real} : cell_of_decimal(arena, sum);
    return cell_bad(arena, "the sum is too large");
}

/* People also write "DD/MM/YYYY hh:mm". */
static const char *strptime_format(const char *format, Arena *arena) {
    static const char *const words[][2] = {{"yyyy", "%Y"}, {"yy", "%y"}, {"mmmm", "%B"}, {"mmm", "%b"},
                                           {":mm", ":%M"}, {"mm", "%m"}, {"m", "%m"},    {"dd", "%d"},
                                           {"d", "%d"},    {"hh", "%H"}, {"ss", "%S"}};
    g_autoptr(GString) out = g_string_new(NULL);
    for (const char *at = format; *at;) {
        size_t i = strchr(format, '%') ? G_N_ELEMENTS(words) : 0;
        while (i < G_N_ELEMENTS(words) && g_ascii_strncasecmp(at, words[i][0], strlen(words[i][0])) != 0)
            i++;
        bool known = i < G_N_ELEMENTS(words);
        g_string_append_len(out, known ? words[i][1] : at, known ? -1 : 1);
        at += known ? strlen(words[i][0]) : 1;
    }
    return arena_copy(arena, out->str, out->len);
}

int converter_init(Converter *converter, TrancheType from, TrancheType to, const TrancheSpelling *spelling,
                   Arena *arena, Fault *fault) {
    TrancheSpelling given = spelling ? *spelling : (TrancheSpelling){0};
    bool numeric = (type_is_number(from) || from == TRANCHE_BOOLEAN) && type_is_number(to);
    bool timed = type_is_time(from) || type_is_time(to);
    *converter = (Converter){from, to, given.decimal ? *given.decimal : 0,
                             given.date_format && timed ? strptime_format(given.date_format, arena) : NULL,
                             timed ? zone_get(given.timezone) : NULL};
    if (from > TRANCHE_BYTES || to > TRANCHE_BYTES)
        return fault_invalid(fault, "that is not a type of column");
    if (from != to && !type_is_text(from) && !type_is_text(to) && !numeric &&
        !(type_is_time(from) && type_is_time(to)))
        return fault_invalid(fault, "a %s cannot become a %s", type_name(from), type_name(to));
    if (timed && !converter->zone)
        return fault_invalid(fault, "there is no time zone \"%.80s\"", given.timezone);
    const char *format = converter->date_format;
    if (format && type_is_text(from) && !(strpbrk(format, "YyFDsG") && strpbrk(format, "deFDsj")))
        return fault_invalid(fault,
                             "the date format \"%.80s\" needs a year, a month and a day, as in DD/MM/YYYY",
                             given.date_format);
    return 0;
}

/* Floats come and go by their digits, so that 0.1 stays 0.1. */
static Cell by_way_of_text(TrancheType from, TrancheType to, Cell cell, Arena *arena) {
    cells_write(&(Converter){from, TRANCHE_STRING}, &cell, &cell, 1, arena);
    cells_read(&(Converter){TRANCHE_STRING, to, .in_expression = true}, &cell, &cell, 1, arena);
    return cell;
}

static Cell convert_number(TrancheType from, TrancheType to, Cell cell, Arena *arena) {
    if (to == TRANCHE_FLOAT)
        return !cell.size && cell.scale <= 18 &&
                       (cell.scale == 0 || llabs(cell.integer / 2) < INT64_C(1) << 52)
                   ? (Cell){.real = (double)cell.integer / (double)powers_of_ten[cell.scale]}
                   : by_way_of_text(from, to, cell, arena);
    if (from == TRANCHE_FLOAT)
        cell =
            by_way_of_text(from, TRANCHE_DECIMAL, fabs(cell.real) < 1e-21 ? (Cell){.real = 0} : cell, arena);
    Decimal whole;
    if (to == TRANCHE_DECIMAL || cell.mark)
        return cell;
    return decimal_round(cell_decimal(cell), 0, ROUND_NEAREST, &whole) && whole.units == (int64_t)whole.units
               ? cell_integer((int64_t)whole.units)
               : cell_bad(arena, "the number is too large for an integer");
}

static Cell convert_one(const Converter *converter, Cell cell, Arena *arena) {
    switch (converter->from) {
    case TRANCHE_BYTES:
        return !cell.size || g_utf8_validate_len(cell.text, cell.size, NULL)
                   ? cell
                   : cell_bad(arena, "the bytes are not UTF-8 text");
    case TRANCHE_DATE:
        return cell_integer(zone_to_utc(converter->zone, cell.integer * DAY));
    case TRANCHE_TIMESTAMP:
        return cell_integer(floor_divide(zone_to_local(converter->zone, cell.integer), DAY));
    default:
        return convert_number(converter->from, converter->to, cell, arena);
    }
}

void cells_convert(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena) {
    TrancheType from = converter->from, to = converter->to;
    bool whole = from == TRANCHE_INTEGER || from == TRANCHE_BOOLEAN;
    if (type_is_text(from) != type_is_text(to))
        (type_is_text(from) ? cells_read : cells_write)(converter, in, out, count, arena);
    else if (from == to || from == TRANCHE_STRING || (whole && to != TRANCHE_FLOAT))
        memmove(out, in, count * sizeof *out);
    else
        for (size_t row = 0; row < count; row++)
            out[row] = in[row].mark ? in[row] : convert_one(converter, in[row], arena);
}

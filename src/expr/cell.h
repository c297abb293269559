/* Cells, as stage.h defines them: making them, comparing them, and converting them. */
#pragma once

#include "common/record.h"
#include "common/value.h"
#include "expr/arena.h"
#include "expr/decimal.h"
#include "expr/zone.h"

typedef TrancheCell Cell;

/* Cells have the types from string to bytes. Expressions lack bytes, and have this one. */
#define TYPE_NULL TYPE_COUNT
#define CELL_NULL ((Cell){.mark = TRANCHE_NULL})
/* No value but a text takes more when it is written. */
#define CELL_WRITTEN_MAX 64

static inline bool type_is_text(TrancheType type) {
    return type == TRANCHE_STRING || type == TRANCHE_BYTES;
}

static inline bool type_is_number(TrancheType type) {
    return type == TRANCHE_INTEGER || type == TRANCHE_DECIMAL || type == TRANCHE_FLOAT;
}

static inline bool type_is_time(TrancheType type) {
    return type == TRANCHE_DATE || type == TRANCHE_TIMESTAMP;
}

static inline Cell cell_integer(int64_t integer) {
    return (Cell){.integer = integer};
}

static inline Cell cell_text(const char *text, size_t size) {
    return (Cell){.text = text, .size = (uint32_t)size};
}

static inline Cell cell_copy_text(Arena *arena, const char *text, size_t size) {
    return cell_text(arena_copy(arena, text, size), size);
}

/* NULL gives null. */
static inline Cell cell_string(Arena *arena, const char *text) {
    return text ? cell_copy_text(arena, text, strlen(text)) : CELL_NULL;
}

static inline Record cell_record(Cell cell) {
    return (Record){cell.size ? cell.text : "", cell.size};
}

Cell cell_bad(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3) __attribute__((cold));
Cell cell_of_decimal(Arena *arena, Decimal number);
Decimal cell_decimal(Cell cell);
int cell_compare_decimals(Cell a, Cell b);
/* Of decimals or floats. */
Cell cell_add(Arena *arena, TrancheType type, Cell a, Cell b);

static inline int cell_compare(TrancheType type, Cell a, Cell b) {
    if (type_is_text(type)) {
        size_t common = MIN(a.size, b.size);
        return (common ? memcmp(a.text, b.text, common) : 0) ?: (a.size > b.size) - (a.size < b.size);
    }
    if (type == TRANCHE_FLOAT)
        return (a.real > b.real) - (a.real < b.real);
    if (a.size | b.size | (a.scale ^ b.scale))
        return cell_compare_decimals(a, b);
    return (a.integer > b.integer) - (a.integer < b.integer);
}

/* From one type to another. */
struct TrancheConverter {
    TrancheType from, to;
    char decimal; /* 0 if nobody has said */
    const char *date_format;
    Zone *zone;
    bool in_expression; /* where no setting could help */
};
typedef TrancheConverter Converter;

/* `spelling` may be NULL. What the converter points to is in the arena. */
int converter_init(Converter *converter, TrancheType from, TrancheType to, const TrancheSpelling *spelling,
                   Arena *arena, Fault *fault);
/* `out` may be `in`. */
void cells_convert(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena);

/* reading.c. Blank text gives null. */
void cells_read(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena);
/* One value in its plain spelling, or a bad cell. NULL gives null. */
Cell cell_parse(Arena *arena, TrancheType type, const char *text);

/* writing.c */
void cells_write(const Converter *converter, const Cell *in, Cell *out, size_t count, Arena *arena);
/* A value in its plain spelling. */
void cell_append(GString *out, TrancheType type, Cell cell);

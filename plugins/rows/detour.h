/* For rows whose keys do not fit in memory: they are sorted by key, dealt with, and sorted back into their
 * order. */
#pragma once

#include "sorter.h"

typedef struct {
    Sorter *by_key, *by_number;
    uint64_t count;
} Detour;

/* The value is the row's number, which sorts as bytes, and then the row. */
static inline bool detour_add(Detour *detour, size_t budget, Cell key, Cell row) {
    uint64_t number = GUINT64_TO_BE(detour->count);
    detour->count++;
    detour->by_key = detour->by_key ?: sorter_new(budget);
    char *room = sorter_add(detour->by_key, key, sizeof number + row.size);
    return room && copy_padded(mempcpy(room, &number, sizeof number), row.text, row.size);
}

static inline Cell detour_number(Cell value) {
    return cell_text(value.text, sizeof(uint64_t));
}

static inline Cell detour_row(Cell value) {
    return cell_text(value.text + sizeof(uint64_t), value.size - sizeof(uint64_t));
}

static inline void detour_clear(Detour *detour) {
    sorter_free(detour->by_key);
    sorter_free(detour->by_number);
    *detour = (Detour){0};
}

/* Keeps a copy of a key, and gives whether it differs from the one before. */
static inline bool key_is_new(GString *last, Cell key, bool first) {
    if (!first && last->len == key.size && memcmp(last->str, key.text, key.size) == 0)
        return false;
    g_string_append_len(g_string_truncate(last, 0), key.text, key.size);
    return true;
}

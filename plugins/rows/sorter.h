/* A stable sort of keys with values, in bounded memory. What does not fit goes to one file that has no name,
 * so nothing is left of it after a crash. */
#pragma once

#include "keys.h"

typedef struct Sorter Sorter;

Sorter *sorter_new(size_t budget);
void sorter_free(Sorter *sorter);
/* Gives room for the value, with padding; or NULL after an error. */
char *sorter_add(Sorter *sorter, Cell key, size_t value_size);
/* Once all is added. The cells last until the next call. Gives false at the end, or after an error. */
bool sorter_next(Sorter *sorter, Cell *key, Cell *value);
uint64_t sorter_left(const Sorter *sorter);
/* Reports its error, if it has had one. `sorter` may be NULL. */
TrancheResult sorter_result(TrancheContext *context, const Sorter *sorter);

static inline bool sorter_put(Sorter *sorter, Cell key, Cell value) {
    char *room = sorter_add(sorter, key, value.size);
    return room && copy_padded(room, value.text, value.size);
}

/* For run: hands the next values over to decode. */
TrancheResult sorter_hand_over(TrancheContext *context, Sorter *sorter, uint32_t rows);
/* For decode, where those are packed rows of the first input. */
TrancheResult packed_decode(TrancheContext *context);

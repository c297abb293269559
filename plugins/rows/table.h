/* A hash table from keys to bytes, in two allocations. Adding to it moves its entries. */
#pragma once

#include "keys.h"

typedef struct {
    uint32_t key_size, value_size;
    char value[]; /* and then the key */
} Entry;

typedef struct {
    uint32_t hash;
    uint32_t at; /* of the entry, in units of 8 bytes and from 1; 0 if the slot is free */
} Slot;

/* All zeros is an empty one. */
typedef struct {
    Slot *slots;
    char *entries;
    size_t mask, count, used, room;
} Table;

/* Keys with their hashes. */
typedef struct {
    const Cell *keys;
    const uint32_t *hashes;
    uint32_t count;
} Keys;

Keys keys_hash(TrancheContext *context, const Cell *keys, uint32_t count);
/* The key must not be there yet. */
Entry *table_add(Table *table, Cell key, uint32_t hash, size_t value_size);
/* The first one after `previous`, or after NULL, in the order of adding. */
Entry *table_next(const Table *table, const Entry *previous);
void table_clear(Table *table);

/* Whether it should take no more. The slots may have to double, beside the old ones. */
static inline bool table_is_full(const Table *table, size_t budget) {
    return table->used + 3 * table->mask * sizeof(Slot) > MIN(budget, (size_t)UINT32_MAX * 4);
}

static inline Cell entry_key(const Entry *entry) {
    return cell_text(entry->value + entry->value_size, entry->key_size);
}

static ALWAYS_INLINE Entry *table_entry(const Table *table, Slot slot) {
    return (Entry *)(void *)(table->entries + 8 * (size_t)(slot.at - 1));
}

static ALWAYS_INLINE bool key_equals(Cell a, Cell b) {
    return a.size == b.size && (a.size <= 8 ? key_word(a.text, a.size, 0) == key_word(b.text, a.size, 0)
                                            : memcmp(a.text, b.text, a.size) == 0);
}

/* For keys in order. It fetches ahead for later ones, since a large table is in no cache. */
static ALWAYS_INLINE Entry *table_find(const Table *table, const Keys *keys, uint32_t row) {
    uint32_t hash = keys->hashes[row];
    if (!table->slots)
        return NULL;
    if (table->mask > 4096 && row + 16 < keys->count) {
        Slot soon = table->slots[keys->hashes[row + 8] & table->mask];
        __builtin_prefetch(&table->slots[keys->hashes[row + 16] & table->mask]);
        __builtin_prefetch(table->entries + 8 * (size_t)soon.at);
    }
    for (size_t index = hash & table->mask; table->slots[index].at; index = (index + 1) & table->mask) {
        Entry *entry = table_entry(table, table->slots[index]);
        if (table->slots[index].hash == hash && key_equals(entry_key(entry), keys->keys[row]))
            return entry;
    }
    return NULL;
}

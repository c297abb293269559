#include "table.h"

#include "pages.h"

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

Keys keys_hash(TrancheContext *context, const Cell *keys, uint32_t count) {
    /* Its address is random, so no file can be made to collide. */
    uint64_t seed = mix((uintptr_t)keys_hash, 0);
    uint32_t *hashes = NEW(context, uint32_t, count);
    for (uint32_t row = 0; row < count; row++) {
        uint64_t hash = seed;
        for (size_t at = 0; at < keys[row].size; at += sizeof hash)
            hash = mix(hash, key_word(keys[row].text, keys[row].size, at));
        hashes[row] = (uint32_t)mix(hash, seed >> 7);
    }
    return (Keys){keys, hashes, count};
}

static void slot_put(Table *table, Slot slot) {
    size_t index = slot.hash & table->mask;
    while (table->slots[index].at)
        index = (index + 1) & table->mask;
    table->slots[index] = slot;
}

static void slots_grow(Table *table) {
    Slot *old = table->slots;
    size_t count = old ? table->mask + 1 : 0;
    table->mask = MAX(2 * count, 256) - 1;
    table->slots =
        memset(pages_resize(NULL, 0, (table->mask + 1) * sizeof(Slot)), 0, (table->mask + 1) * sizeof(Slot));
    for (size_t i = 0; i < count; i++)
        if (old[i].at)
            slot_put(table, old[i]);
    pages_free(old, count * sizeof(Slot));
}

static size_t entry_size(size_t key_size, size_t value_size) {
    return (sizeof(Entry) + key_size + value_size + 7) / 8 * 8;
}

Entry *table_add(Table *table, Cell key, uint32_t hash, size_t value_size) {
    size_t size = entry_size(key.size, value_size);
    if (2 * ++table->count > table->mask)
        slots_grow(table);
    if (table->used + size > table->room) {
        size_t room = MAX(2 * (table->used + size), KIB);
        table->entries = pages_resize(table->entries, table->room, room);
        table->room = room;
    }
    Slot slot = {hash, (uint32_t)(table->used / 8 + 1)};
    slot_put(table, slot);
    table->used += size;
    Entry *entry = table_entry(table, slot);
    *entry = (Entry){key.size, (uint32_t)value_size};
    copy_padded(entry->value + value_size, key.text, key.size);
    return entry;
}

Entry *table_next(const Table *table, const Entry *previous) {
    size_t at = previous ? (size_t)((const char *)previous - table->entries) +
                               entry_size(previous->key_size, previous->value_size)
                         : 0;
    return at < table->used ? (Entry *)(void *)(table->entries + at) : NULL;
}

void table_clear(Table *table) {
    pages_free(table->slots, (table->mask + 1) * sizeof(Slot));
    pages_free(table->entries, table->room);
    *table = (Table){0};
}

/* Keys: some of a row's cells as bytes that sort as the values do, and are equal when they are. No key is the
 * start of another. */
#pragma once

#include "../stock.h"

typedef struct {
    int32_t column;
    TrancheType type;
    bool descending, nulls_first;
} KeyPart;

typedef struct {
    KeyPart *parts;
    uint32_t count;
} Key;

/* With `ordered`, a name may be followed by desc and by nulls first. */
Key key_describe(TrancheContext *context, uint32_t port, const char *setting, bool ordered);
/* A key's scale is 1 if it has a null in it. */
Cell *keys_make(TrancheContext *context, const Key *key, const TrancheBlock *block);

/* Bytes past the end count as zeros. */
static ALWAYS_INLINE uint64_t key_word(const char *key, size_t size, size_t at) {
    uint64_t word;
    if (at >= size)
        return 0;
    memcpy(&word, key + at, sizeof word);
    return GUINT64_FROM_BE(word) & UINT64_MAX << 8 * (sizeof word - MIN(sizeof word, size - at));
}

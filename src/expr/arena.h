/* Memory that is given back all at once. Every piece has TRANCHE_PADDING readable bytes after it. */
#pragma once

#include "common/base.h"

#include <tranche/stage.h>

typedef struct ArenaChunk ArenaChunk;

/* All zeros is an empty one. */
typedef struct {
    char *at, *end;
    ArenaChunk *used, *spare;
} Arena;

void arena_grow(Arena *arena, size_t size);
/* Keeps what was in use, for the next round. */
void arena_reset(Arena *arena);
void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)

/* Room for text, of which the caller then takes a part by moving `at`. */
static inline char *arena_room(Arena *arena, size_t size) {
    if (G_UNLIKELY(!arena->at || (size_t)(arena->end - arena->at) < size))
        arena_grow(arena, size);
    return arena->at;
}

static inline void *arena_alloc(Arena *arena, size_t size) {
    char *start = arena_room(arena, size + 15);
    start += -(uintptr_t)start & 15;
    arena->at = start + size;
    return start;
}

#define arena_array(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (count)))
#define arena_zeros(arena, Type, count)                                                                      \
    ((Type *)memset(arena_array(arena, Type, count), 0, sizeof(Type) * (count)))

/* With a NUL after it. */
static inline char *arena_copy(Arena *arena, const char *text, size_t size) {
    char *copy = arena_room(arena, size + 1);
    if (size > 0)
        memcpy(copy, text, size);
    copy[size] = '\0';
    arena->at += size + 1;
    return copy;
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) G_GNUC_PRINTF(2, 0);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

#include "expr/arena.h"

#define CHUNK_MIN (4 * KIB)
#define CHUNK_MAX (1 * MIB)

struct ArenaChunk {
    ArenaChunk *next;
    size_t size;
    char bytes[];
};

void arena_grow(Arena *arena, size_t size) {
    ArenaChunk **link = &arena->spare;
    while (*link && (*link)->size < size)
        link = &(*link)->next;
    ArenaChunk *chunk = *link;
    if (chunk)
        *link = chunk->next;
    else {
        size = MAX(size + size / 8, arena->used ? MIN(4 * arena->used->size, CHUNK_MAX) : CHUNK_MIN);
        chunk = g_malloc(sizeof *chunk + size + TRANCHE_PADDING);
        chunk->size = size;
    }
    chunk->next = arena->used;
    arena->used = chunk;
    arena->at = chunk->bytes;
    arena->end = chunk->bytes + chunk->size;
}

static void chunks_free(ArenaChunk *chunk) {
    for (ArenaChunk *next; chunk; chunk = next) {
        next = chunk->next;
        g_free(chunk);
    }
}

void arena_reset(Arena *arena) {
    ArenaChunk *spare = NULL;
    chunks_free(arena->spare);
    for (ArenaChunk *chunk = arena->used, *next; chunk; chunk = next) {
        next = chunk->next;
        chunk->next = spare;
        spare = chunk;
    }
    *arena = (Arena){.spare = spare};
}

void arena_clear(Arena *arena) {
    chunks_free(arena->used);
    chunks_free(arena->spare);
    *arena = (Arena){0};
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

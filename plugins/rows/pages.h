/* Padded memory that may grow large. Large pieces are mapped by themselves, so that they go back to the
 * system when they are freed, and can have huge pages. */
#pragma once

#include "../stock.h"

#include <sys/mman.h>

#define PAGES_FROM (1 * MIB)

static inline void pages_free(void *memory, size_t size) {
    if (size < PAGES_FROM)
        g_free(memory);
    else if (memory)
        munmap(memory, size + TRANCHE_PADDING);
}

static inline void *pages_resize(void *memory, size_t before, size_t size) {
    if (size < PAGES_FROM)
        return g_realloc(memory, size + TRANCHE_PADDING);
    void *pages =
        before >= PAGES_FROM
            ? mremap(memory, before + TRANCHE_PADDING, size + TRANCHE_PADDING, MREMAP_MAYMOVE)
            : mmap(NULL, size + TRANCHE_PADDING, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        g_error("cannot have %zu more bytes of memory", size);
    madvise(pages, size + TRANCHE_PADDING, MADV_HUGEPAGE);
    if (memory && before < PAGES_FROM) {
        memcpy(pages, memory, before);
        g_free(memory);
    }
    return pages;
}

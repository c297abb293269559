/* Sixteen bytes at a time, with whatever vectors the processor has. */
#pragma once

#include "../stock.h"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef unsigned char Bytes __attribute__((vector_size(16)));

/* A function that is also compiled for newer processors, and chosen at run time. */
#if defined(__x86_64__) && !defined(__clang__)
#define CLONED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define CLONED
#endif

static ALWAYS_INLINE Bytes bytes_at(const char *at) {
    Bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* A bit for each byte of a comparison's result. */
static ALWAYS_INLINE unsigned bytes_mask(Bytes hits) {
#if defined(__SSE2__)
    return (unsigned)_mm_movemask_epi8((__m128i)hits);
#elif defined(__aarch64__)
    uint8x16_t bits = (uint8x16_t)(hits & (Bytes){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128});
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    unsigned mask = 0;
    for (unsigned i = 0; i < sizeof hits; i++)
        mask |= (hits[i] & 1U) << i;
    return mask;
#endif
}

#define MASK(comparison) bytes_mask((Bytes)(comparison))

/* The bits that belong to a text of which this many bytes are left. */
static ALWAYS_INLINE unsigned mask_within(size_t left) {
    return (1U << MIN(left, sizeof(Bytes))) - 1;
}

static ALWAYS_INLINE bool text_has(const char *text, size_t size, unsigned char wanted) {
    unsigned found = 0;
    for (size_t at = 0; at < size; at += sizeof(Bytes))
        found |= MASK(bytes_at(text + at) == wanted) & mask_within(size - at);
    return found;
}

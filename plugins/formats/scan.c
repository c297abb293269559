#include "scan.h"

static bool classify_portably(const char *text, size_t count, char separator, Word *words) {
    unsigned all = 0;
    for (size_t i = 0; i < count; i++) {
        Word word = {0};
        for (unsigned bit = 0; bit < 64; bit++) {
            char c = *text++;
            word.marks |= (uint64_t)(c == separator) << bit;
            word.ends |= (uint64_t)(c == '"') << bit;
            word.breaks |= (uint64_t)(c == '\r') << bit;
            word.lines |= (uint64_t)(c == '\n') << bit;
            all |= (unsigned char)c;
        }
        words[i] = word;
    }
    return all > 127;
}

/* SSE2, or NEON. */
static bool classify_by_16(const char *text, size_t count, char separator, Word *words) {
    Bytes all = {0};
    for (size_t i = 0; i < count; i++) {
        Word word = {0};
#pragma GCC unroll 4
        for (unsigned bit = 0; bit < 64; bit += 16, text += 16) {
            Bytes bytes = bytes_at(text);
            word.marks |= (uint64_t)MASK(bytes == (unsigned char)separator) << bit;
            word.ends |= (uint64_t)MASK(bytes == '"') << bit;
            word.breaks |= (uint64_t)MASK(bytes == '\r') << bit;
            word.lines |= (uint64_t)MASK(bytes == '\n') << bit;
            all |= bytes;
        }
        words[i] = word;
    }
    return MASK(all > 127);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static inline uint64_t where_is(__m256i low, __m256i high, char wanted) {
    __m256i all = _mm256_set1_epi8(wanted);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, all)) |
           (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, all)) << 32;
}

__attribute__((target("avx2"))) static bool classify_by_32(const char *text, size_t count, char separator,
                                                           Word *words) {
    __m256i all = _mm256_setzero_si256();
    for (size_t i = 0; i < count; i++, text += 64) {
        __m256i low = _mm256_loadu_si256((const void *)text),
                high = _mm256_loadu_si256((const void *)(text + 32));
        words[i] = (Word){where_is(low, high, separator), where_is(low, high, '"'), where_is(low, high, '\r'),
                          where_is(low, high, '\n')};
        all = _mm256_or_si256(all, _mm256_or_si256(low, high));
    }
    return _mm256_movemask_epi8(all);
}
#endif

/* The bits from each odd one up to the next. */
static ALWAYS_INLINE uint64_t spans(uint64_t bits) {
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

static G_GNUC_NO_INLINE bool follows_gap(const char *text, size_t at, char separator) {
    return at >= 2 && text[at - 1] == ' ' && text[at - 2] == separator;
}

CLONED static Scan resolve(const char *text, size_t count, Dialect dialect, Word *words) {
    uint64_t quoting = dialect.separator == '\n' ? 0 : UINT64_MAX;
    uint64_t inside = 0, after_bound = 1, after_close = 0, after_cr = 0, lines = 0, stray = 0, records = 0,
             marks = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t separators = words[i].marks & quoting, quotes = words[i].ends & quoting,
                 cr = words[i].breaks, lf = words[i].lines;
        uint64_t bounds = separators | cr | lf, breaks = cr | (lf & ~(cr << 1 | after_cr)), within = inside,
                 closing = 0, openers = bounds << 1 | after_bound;
        for (uint64_t counted = quotes; counted | after_close;) {
            within = spans(counted) ^ inside;
            closing = counted & ~within;
            uint64_t follows_close = closing << 1 | after_close,
                     misplaced = counted & within & ~(openers | follows_close);
            if (G_LIKELY(!misplaced)) {
                stray |= follows_close & ~(bounds | quotes);
                break;
            }
            /* Only the first is sure to be plain text, since it changes the meaning of all that follow. */
            if (dialect.spaced &&
                follows_gap(text, i * 64 + (size_t)__builtin_ctzll(misplaced), dialect.separator))
                openers |= misplaced & -misplaced;
            else
                counted ^= misplaced & -misplaced;
            within = inside;
            closing = 0;
        }
        words[i] = (Word){(separators | breaks) & ~within, breaks & ~within, breaks, lines};
        records += (unsigned)__builtin_popcountll(breaks & ~within);
        marks += (unsigned)__builtin_popcountll(words[i].marks);
        lines += (unsigned)__builtin_popcountll(breaks);
        inside = (uint64_t)((int64_t)within >> 63);
        after_bound = bounds >> 63;
        after_close = closing >> 63;
        after_cr = cr >> 63;
    }
    return (Scan){(uint32_t)records, (uint32_t)marks, inside, stray};
}

Scan scan_text(const ScanForm *form, const char *text, size_t count, Dialect dialect, Word *words) {
    bool ascii = !form->classify(text, count, dialect.separator, words);
    Scan scan = resolve(text, count, dialect, words);
    scan.ascii = ascii;
    return scan;
}

/* Whole batches are written, so that the number of bits seldom decides a branch. */
static ALWAYS_INLINE uint32_t *put_positions(uint32_t *out, uint64_t bits, uint32_t base, unsigned first,
                                             unsigned batch) {
    uint32_t *end = out + __builtin_popcountll(bits);
    for (unsigned size = first; out < end; size = batch) {
#pragma GCC unroll 12
        for (unsigned i = 0; i < size; i++, bits &= bits - 1)
            *out++ = base + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
    }
    return end;
}

CLONED static uint32_t positions_of(const Word *words, size_t count, bool ends, uint32_t *positions) {
    uint32_t *out = positions;
    for (size_t i = 0; ends && i < count; i++)
        out = put_positions(out, words[i].ends, (uint32_t)i * 64, 2, 2);
    for (size_t i = 0; !ends && i < count; i++)
        out = put_positions(out, words[i].marks, (uint32_t)i * 64, 12, 12);
    return (uint32_t)(out - positions);
}

const ScanForm *scan_forms(void) {
    static const ScanForm forms[] = {
#ifdef __x86_64__
        {"AVX2", classify_by_32, positions_of},
#endif
        {"vectors of 16", classify_by_16, positions_of},
        {"portable", classify_portably, positions_of},
        {0}};
#ifdef __x86_64__
    return forms + !__builtin_cpu_supports("avx2");
#elif defined(__SSE2__) || defined(__aarch64__)
    return forms;
#else
    return forms + 1;
#endif
}

/* Each byte is judged by the three before it, so this needs no branch for each character. */
static ALWAYS_INLINE unsigned utf8_faults(Bytes now, Bytes before, Bytes second, Bytes third) {
    Bytes must_follow = (Bytes)((before >= 0xc0) | (second >= 0xe0) | (third >= 0xf0));
    return bytes_mask((must_follow ^ (Bytes)((now & 0xc0) == 0x80)) |
                      (Bytes)(((now & 0xfe) == 0xc0) | (now > 0xf4) | ((before == 0xe0) & (now < 0xa0)) |
                              ((before == 0xed) & (now > 0x9f)) | ((before == 0xf0) & (now < 0x90)) |
                              ((before == 0xf4) & (now > 0x8f))));
}

size_t utf8_prefix(const char *text, size_t size) {
    for (size_t at = 0; at <= size; at += sizeof(Bytes)) {
        char edge[3 + sizeof(Bytes)] = "";
        const char *now = text + at;
        if (at == 0 || size - at < sizeof(Bytes)) {
            size_t back = at ? 3 : 0;
            memcpy(edge + 3 - back, now - back, back + MIN(size - at, sizeof(Bytes)));
            now = edge + 3;
        }
        unsigned faults = utf8_faults(bytes_at(now), bytes_at(now - 1), bytes_at(now - 2), bytes_at(now - 3));
        if (G_UNLIKELY(faults))
            return MIN(at + (size_t)__builtin_ctz(faults), size - 1);
    }
    return size;
}

/* Finds the fields and records of a text, 64 bytes at a time. */
#pragma once

#include "vector.h"

typedef struct {
    char separator; /* a line feed where a record is just a line */
    bool spaced;    /* a space after it belongs to it */
} Dialect;

/* Each has a bit for each of 64 bytes. A CRLF has the bit of its CR. */
typedef struct {
    uint64_t marks;  /* where a field ends */
    uint64_t ends;   /* where a record ends */
    uint64_t breaks; /* where a line ends, within quotes too */
    uint64_t lines;  /* no mask: how many lines end before these bytes */
} Word;

typedef struct {
    uint32_t records, marks;
    bool in_quotes;    /* at the end */
    bool stray_quotes; /* somewhere, more text follows a closing quote */
    bool ascii;
} Scan;

/* Leaves the separators, quotes, CRs and LFs of each 64 bytes in the four members of its word, and gives
 * whether any byte is above 127. */
typedef bool Classifier(const char *text, size_t count, char separator, Word *words);

/* Writes the positions of the marks or of the ends, and may write SCAN_SLACK more. Gives their number. */
typedef uint32_t Locator(const Word *words, size_t count, bool ends, uint32_t *positions);
#define SCAN_SLACK 16

typedef struct {
    const char *name;
    Classifier *classify;
    Locator *positions;
} ScanForm;

/* Those that this processor can run, the fastest first. Ends with a NULL name. */
const ScanForm *scan_forms(void);
/* The text starts at a record, and is followed by zeros up to a multiple of 64 bytes. A quote counts only at
 * the start of a field, and not at all if the separator is a line feed. */
Scan scan_text(const ScanForm *form, const char *text, size_t count, Dialect dialect, Word *words);
/* The size of the part that is UTF-8. */
size_t utf8_prefix(const char *text, size_t size);

/* What every unit test includes. */
#pragma once

#include <ftw.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define assert_contains(text, part)                                                                          \
    G_STMT_START {                                                                                           \
        if (!strstr(text, part))                                                                             \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                                     \
    }                                                                                                        \
    G_STMT_END

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

static inline void remove_tree(const char *path) {
    assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

/* From TRANCHE_TEST_SEED and TRANCHE_TEST_LONG, which tools/test sets. */
static inline uint32_t test_seed(void) {
    return (uint32_t)strtoul(getenv("TRANCHE_TEST_SEED") ?: "1", NULL, 10);
}

static inline int test_rounds(int usual) {
    return getenv("TRANCHE_TEST_LONG") ? 25 * usual : usual;
}

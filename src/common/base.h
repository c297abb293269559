/* What every source file needs: GLib, scope-based cleanup, loops and clocks. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare variables */
#define ARRAY_FOREACH(Type, item, array)                                                                     \
    for (Type *item = (Type *)(void *)(array)->data;                                                         \
         item && item < (Type *)(void *)(array)->data + (array)->len; item++)

#define POINTERS_FOREACH(Type, item, array)                                                                  \
    for (Type * item, **item##_at = (Type **)(array)->pdata;                                                 \
         item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at);             \
         item##_at++)

/* Over a GQueue. The body may remove the current item, and no other. */
#define LIST_FOREACH(Type, item, queue)                                                                      \
    for (Type * item, *item##_link = (Type *)(void *)(queue)->head;                                          \
         item##_link && (item = ((GList *)(void *)item##_link)->data,                                        \
                        item##_link = (Type *)(void *)((GList *)(void *)item##_link)->next, true);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* All times and spans are microseconds. */
typedef int64_t Usec;
#define MSEC INT64_C(1000)
#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline bool streq(const char *a, const char *b) {
    return g_strcmp0(a, b) == 0;
}

/* The earlier of two times, where 0 means never. */
static inline Usec usec_earliest(Usec a, Usec b) {
    return a && (!b || a < b) ? a : b;
}

static inline void fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

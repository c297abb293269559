/* What the stock stages share. Like them, it knows only the public header. */
#pragma once

#include <tranche/stage.h>

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef TrancheCell Cell;

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define CELL_NULL ((Cell){.mark = TRANCHE_NULL})
/* Every stock stage can be resumed unasked, and names the columns that it reads. */
#define STOCK (TRANCHE_JOB_REPEATABLE | TRANCHE_STAGE_SPARSE)
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define NEW(context, Type, count) ((Type *)tranche_alloc(context, sizeof(Type) * (count)))
#define NEW_ZEROS(context, Type, count) ((Type *)memset(NEW(context, Type, count), 0, sizeof(Type) * (count)))
/* The analyser does not follow calls with "...", so the result is spelt out. */
#define FAIL(context, ...)                                                                                   \
    (tranche_result(context, TRANCHE_TECHNICAL_ERROR, __VA_ARGS__), TRANCHE_TECHNICAL_ERROR)
#define REFUSE(context, ...)                                                                                 \
    (tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, __VA_ARGS__), TRANCHE_FUNCTIONAL_ERROR)

static const TranchePort writer_ports[] = {{"in", TRANCHE_INPUT}, {0}};

static inline bool streq(const char *a, const char *b) {
    return g_strcmp0(a, b) == 0;
}

static inline bool is_text(TrancheType type) {
    return type == TRANCHE_STRING || type == TRANCHE_BYTES;
}

static inline const char *type_name(TrancheType type) {
    static const char *const names[] = {"string",  "integer", "decimal",   "float",
                                        "boolean", "date",    "timestamp", "bytes"};
    return type < G_N_ELEMENTS(names) ? names[type] : "unknown";
}

static inline Cell cell_text(const char *text, size_t size) {
    return (Cell){.text = text, .size = (uint32_t)size};
}

/* With a NUL after it. */
static inline char *text_copy(TrancheContext *context, const char *text, size_t size) {
    char *copy = tranche_alloc(context, size + 1);
    *(char *)mempcpy(copy, size ? text : "", size) = '\0';
    return copy;
}

static inline char *string_copy(TrancheContext *context, const char *text) {
    return text_copy(context, text, strlen(text));
}

/* Takes text from g_malloc(). */
static inline char *string_taken(TrancheContext *context, char *text) {
    g_autofree char *own = text;
    return string_copy(context, own);
}

/* Takes the reason. */
static inline Cell cell_bad(TrancheContext *context, char *reason) {
    const char *text = string_taken(context, reason);
    return (Cell){.text = text, .size = (uint32_t)strlen(text), .mark = TRANCHE_BAD};
}

/* Of a list, or twice that of a map. */
static inline uint32_t item_count(TrancheContext *context, const char *name) {
    uint32_t count = 0;
    while (tranche_get_item(context, name, count))
        count++;
    return count;
}

static inline TrancheColumn column_at(TrancheContext *context, uint32_t port, int32_t index) {
    uint32_t count;
    const TrancheColumn *columns = tranche_columns(context, port, &count);
    return (uint32_t)index < count ? columns[index] : (TrancheColumn){"", TRANCHE_UNKNOWN};
}

/* For a stage that reads every column, in blocks. */
static inline const TrancheColumn *columns_take_all(TrancheContext *context, uint32_t *count) {
    const TrancheColumn *columns = tranche_columns(context, 0, count);
    tranche_column(context, 0, NULL);
    return columns;
}

#define SPELLING_SETTINGS                                                                                    \
    {"decimal", TRANCHE_CHOICE, .description = "The mark before a fraction", .choices = ".|,"},              \
        {"date-format", .description = "Such as DD/MM/YYYY, or as for strptime(3)"}, {                       \
        "timezone", .description = "Of times that name none, if not the local one"                           \
    }

static inline TrancheSpelling spelling_of(TrancheContext *context) {
    return (TrancheSpelling){tranche_get_string(context, "decimal"),
                             tranche_get_string(context, "date-format"),
                             tranche_get_string(context, "timezone")};
}

/* Copies in steps of 32 bytes, for which both sides have their padding. */
static ALWAYS_INLINE char *copy_padded(char *out, const char *text, size_t size) {
    for (size_t done = 0; done < size; done += 32)
        memcpy(out + done, text + done, 32);
    return out + size;
}

/* Makes the list `stages`, of those that are defined in several files. */
#define STAGES_GATHER(...)                                                                                   \
    static const TrancheStage *const stage_list[] = {__VA_ARGS__};                                           \
    static TrancheStage stages[G_N_ELEMENTS(stage_list) + 1];                                                \
    __attribute__((constructor)) static void stages_gather(void) {                                           \
        for (size_t i = 0; i < G_N_ELEMENTS(stage_list); i++)                                                \
            stages[i] = *stage_list[i];                                                                      \
    }
#define STOCK_STAGES(...) STAGES_GATHER(__VA_ARGS__) TRANCHE_PLUGIN(TRANCHE_STAGES(stages))

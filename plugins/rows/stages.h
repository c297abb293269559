/* The stages of this plugin. */
#pragma once

#include "../stock.h"

extern const TrancheStage generate_stage, list_files_stage, filter_stage, switch_stage, validate_stage,
    derive_stage, select_stage, convert_stage, sequence_stage, limit_stage, log_stage, outputs_stage,
    sort_stage, distinct_stage, group_stage, lookup_stage;

#define MEMORY_SETTING                                                                                       \
    { "memory", TRANCHE_SIZE, 0, "Beyond this it spills to disk", .min = 64 * KIB, .max = INT64_MAX }

static inline size_t memory_of(TrancheContext *context) {
    return (size_t)tranche_get_integer(context, "memory") ?: tranche_memory(context);
}

static inline uint64_t resume_number(TrancheContext *context) {
    return g_ascii_strtoull(tranche_resume_data(context) ?: "0", NULL, 10);
}

static inline TrancheResult checkpoint_number(TrancheContext *context, uint64_t number) {
    g_autofree char *text = g_strdup_printf("%" PRIu64, number);
    tranche_checkpoint(context, text);
    return TRANCHE_FINISHED;
}

/* From run to decode: one column, as a block. */
static inline void hand_over(TrancheContext *context, const Cell *cells, uint32_t rows) {
    TrancheBlock *block = NEW(context, TrancheBlock, 1);
    const Cell **column = NEW(context, const Cell *, 1);
    *column = cells;
    *block = (TrancheBlock){rows, 1, column};
    tranche_set_work(context, block);
    tranche_took(context, rows);
}

/* What a batch asks of whoever keeps its steps and its job's state: the daemon, or `tranchectl run`.
 *
 * An "ask" has a serial, an op, and for state perhaps the scope of another job:
 *   save   fields that apply in order, all or none: "expect" (with a "was" unless it must be unset), "put"
 *          (with a "to" unless it removes), "forget" (a key and all below it), and "step"
 *   load   the steps whose keys come "after" one; the reply has "more" if there are others
 *   get    the "value" of a "key" of the state
 *   list   the state's keys that come "after" one, each as "put" and "to"; with "more" as for load
 *   fetch  the "definition" of an installed job
 * A reply may say "conflict" or "refused" instead.
 *
 * A "step" field has the step's key. Its own fields follow, and their names start with a dot. Keys sort in
 * the order of the tree, and a step's key is the start of the keys of all within it. */
#pragma once

#include "common/record.h"

#define STEPS_PART_BYTES (200 * KIB)
/* Sorts after every key that starts with what it is appended to. */
#define STEP_KEY_END "~"
/* The one status of steps that batches do not have. */
#define STEP_SKIPPED "skipped"

/* The ".traits" of a step. */
enum {
    STEP_UNSAFE = 1 << 0, /* it must not run again unasked */
    STEP_CLEANS = 1 << 1, /* it has a finally or a rollback */
};

/* The fields with a dot that follow a field. */
static inline Record step_fields(Record record, const char *field) {
    const char *start = record_next_field(record, field), *end = start;
    while (end && *end == '.')
        end = record_next_field(record, end);
    return start ? (Record){start, (size_t)((end ?: record.data + record.size) - start)} : (Record){0};
}

/* The value of the field that follows, if it has this key. */
static inline const char *field_after(Record record, const char *field, const char *key) {
    return field_value(record_next_field(record, field) ?: "", key);
}

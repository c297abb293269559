/* A batch's statuses and the transitions between them. The numbers are stored. */
#pragma once

#include "common/base.h"

typedef enum {
    STATUS_WAITING,
    STATUS_HELD,
    STATUS_RUNNING,
    STATUS_AWAITING_APPROVAL,
    STATUS_FINISHED,
    STATUS_WARNINGS,
    STATUS_FUNCTIONAL_ERROR,
    STATUS_TECHNICAL_ERROR,
    STATUS_ABORTED,
    STATUS_INTERRUPTED,
    STATUS_COUNT,
} Status;

#define STATUS_BIT(status) (1U << (status))
#define STATUSES_ALL (STATUS_BIT(STATUS_COUNT) - 1)
#define STATUSES_OPEN (STATUS_BIT(STATUS_FINISHED) - 1)
#define STATUSES_FINAL (STATUSES_ALL & ~STATUSES_OPEN)
#define STATUSES_ERROR (STATUS_BIT(STATUS_FUNCTIONAL_ERROR) | STATUS_BIT(STATUS_TECHNICAL_ERROR))

#define STATUS_NAMES                                                                                         \
    "waiting|held|running|awaiting-approval|finished|finished-with-warnings|functional-error|technical-"     \
    "error|aborted|interrupted"
/* Those, and names for sets of them. */
#define STATUS_SET_NAMES STATUS_NAMES "|open|final|succeeded|failed"

const char *status_name(Status status);
/* A Status, or -EINVAL. */
int status_from_name(const char *name);
/* The bits for one of STATUS_SET_NAMES, or 0. */
unsigned status_set_from_name(const char *name);
bool status_may_become(Status from, Status to);

static inline bool status_is_final(Status status) {
    return status >= STATUS_FINISHED;
}

static inline bool status_is_success(Status status) {
    return status == STATUS_FINISHED || status == STATUS_WARNINGS;
}

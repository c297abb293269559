/* Functions return a negative errno. Those that can fail in a way that a person must understand also
 * fill in a Fault, whose kind names the D-Bus error. */
#pragma once

#include "common/base.h"

typedef enum {
    FAULT_FAILED,
    FAULT_INVALID,
    FAULT_NO_SUCH_JOB,
    FAULT_NO_SUCH_BATCH,
    FAULT_NO_SUCH_TRIGGER,
    FAULT_NO_SUCH_SERVICE,
    FAULT_NO_SUCH_METHOD,
    FAULT_BAD_TOKEN,
    FAULT_EXISTS,
    FAULT_WRONG_STATUS,
    FAULT_REFUSED_BY_JOB,
    FAULT_LIMIT,
    FAULT_STORE,
    FAULT_DENIED,
    FAULT_NEEDS_PASSWORD,
} FaultKind;

typedef struct {
    FaultKind kind;
    char text[768];
} Fault;

void fault_write(Fault *fault, FaultKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
void fault_write_place(Fault *fault, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *fault_bus_name(FaultKind kind);

/* Macros, so that the compiler sees that the result is negative. "%m" is allowed. */
#define fault_set(...) (fault_write(__VA_ARGS__), -EINVAL)
#define fault_invalid(fault, ...) fault_set(fault, FAULT_INVALID, __VA_ARGS__)
#define fault_failed(fault, ...) fault_set(fault, FAULT_FAILED, __VA_ARGS__)
/* Puts "PLACE: " before the text. */
#define fault_at(...) (fault_write_place(__VA_ARGS__), -EINVAL)

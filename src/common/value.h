/* Typed values. A value is always kept as text, in one canonical spelling for its type. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

#include <tranche/plugin.h>

#define TYPE_COUNT (TRANCHE_SIZE + 1)

const char *type_name(TrancheType type);
/* A type, or -EINVAL. */
int type_from_name(const char *name);
/* The content of a secret's file, without its line end. NULL on an error. */
char *secret_read(const char *path, Fault *fault);

/* Appends the canonical spelling to `out`. Relative paths are taken from `base`, if there is one. */
int value_check(const TrancheParam *param, const char *text, const char *base, GString *out, Fault *fault);
/* A checked integer, boolean, duration, size or timestamp as a number. 0 for NULL and other types. */
int64_t value_integer(TrancheType type, const char *text);

/* The options of a submission and of a filter, declared once for D-Bus, tranchectl and its help. */
#pragma once

#include "common/params.h"

/* tranchectl fills it in itself, so it is not a flag there. */
#define OPTION_INTERNAL (1U << 16)
/* Large and alike from batch to batch, so it is stored once. */
#define OPTION_SHARED (1U << 17)
/* It makes no sense for a trigger or in a job file. */
#define OPTION_ONE_BATCH (1U << 18)
/* It cannot change what is done, so it is open to the owner of a batch that runs as another user. */
#define OPTION_HARMLESS (1U << 19)

extern const TrancheParam submit_options[];
extern const TrancheParam filter_options[], token_options[];
/* The closed list behind the option "property". */
extern const TrancheParam unit_limits[];

/* Checks submit options into a record. Limits become "limit=NAME=NUMBER" fields, in a fixed order. */
int options_check(const Arguments *arguments, GString *out, Fault *fault);

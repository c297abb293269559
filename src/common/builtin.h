/* The job and the trigger types that need no plugin. */
#pragma once

#include "common/descriptor.h"

extern const Descriptor command_job, schedule_type, chaining_type;
/* Those, and then NULL. */
extern const Descriptor *const builtins[];

const Descriptor *builtin_find(Kind kind, const char *name);

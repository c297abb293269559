/* A batch that a file set off starts only if that file is still the one that was seen. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

/* At the firing: adds what the file is now to a message. */
void guard_put(GString *message, const char *path);
/* At the start. FAULT_WRONG_STATUS means that the file has new content, which gets a batch of its own. */
int guard_check(Record order, Fault *fault);

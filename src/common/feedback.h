/* Finds a job that writes into the folder that triggers it, and so would trigger itself without end. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

/* `settings` are a file trigger's. `name` is that of the file written into `folder`, or NULL if it is the
 * name of the file that fired. */
int feedback_check(Record settings, const char *folder, const char *name, Fault *fault);

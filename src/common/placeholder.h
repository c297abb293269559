/* "{}" stands for a line of --each or a trigger's file. It is replaced within one argument, never split. */
#pragma once

#include "common/fault.h"

/* Appends `text` with every "{}" replaced. It stops growing once past the size of any request. */
void placeholder_fill(GString *out, const char *text, const char *item);
/* Refuses a command line in which "{}" would land in a script. `variable` is what to use instead. */
int placeholder_check_command(const char *const *argv, const char *variable, Fault *fault);

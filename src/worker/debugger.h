/* For "tranchectl run --debug". A plugin's calls are made a few forks away from the command that one starts.
 */
#pragma once

#include "common/record.h"

/* Names the plugins, as "own-plugin" files and folders, for this process and those that it forks. */
void debugger_expect(Record question);
/* If it is one of those, waits until a debugger has attached. */
void debugger_await(const char *plugin);

/* "tranchectl --complete LINE", which the shells' scripts call with all that stands before the cursor. */
#pragma once

#include "ctl/ctl.h"

/* Prints what the last word could be. Gives the status 1 if it could also be the name of a file. */
int complete(Ctl *ctl, const char *line);

#pragma once

#include "ctl/ctl.h"

/* Says on stderr why any did not finish cleanly. With `list`, --json prints each one's status. Gives the
 * exit status. */
int wait_for_batches(Ctl *ctl, const int64_t *ids, size_t count, bool list);

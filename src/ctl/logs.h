#pragma once

#include "ctl/ctl.h"

/* With `follow`, until the batch is over, across restarts of the daemon. */
int logs_print(Ctl *ctl, int64_t id, bool follow);

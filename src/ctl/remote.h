/* "tranchectl -H". */
#pragma once

#include "ctl/ctl.h"

/* Becomes ssh, to run the same words there. It returns only with an error. */
int remote_run(Ctl *ctl, const char *host, const GPtrArray *words);

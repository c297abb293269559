/* "tranchectl --json graph". */
#pragma once

#include "ctl/json.h"

/* The steps of a worker's answer, in the order of the file. */
json_t *outline_json(Record answer);

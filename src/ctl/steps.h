#pragma once

#include "ctl/json.h"

/* All of a batch's steps, in the order of the tree. */
int steps_fetch(Ctl *ctl, int64_t id, json_t **steps);
void steps_print(json_t *steps);
/* Those of one batch, or with 0 all that the caller has a part in. */
int approvals_fetch(Ctl *ctl, int64_t id, json_t **approvals);
void approvals_print(json_t *approvals);

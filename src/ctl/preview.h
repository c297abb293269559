/* Prints the columns and rows that a preview has found. */
#pragma once

#include "ctl/ctl.h"

void preview_print(const Ctl *ctl, Record answer);

/* The jobs "copy" and "move". */
#pragma once

#include <tranche/plugin.h>

extern const TrancheJob transfer_jobs[];

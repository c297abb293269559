/* Hosts the engine for rows, and finds its stages in their plugins. */
#pragma once

#include "rows/rows.h"
#include "worker/context.h"

/* `offers` are Descriptor, and must last. `context` is NULL when nothing is run. */
const RowsHost *pipeline_host(const GArray *offers, TrancheContext *context);
/* In a step's process: carries out its "start", and for as long as it is kept those that follow. */
void pipeline_serve(TrancheContext *context, const GArray *offers);

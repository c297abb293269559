/* Finds a CSV file's separator and its header, below any title. */
#pragma once

#include "records.h"

/* Leaves `fields` unset. Gives `like` itself if the file starts with the same header, and a width of 0 for a
 * file with nothing in it. */
TrancheResult layout_find(TrancheContext *context, const Files *files, const Source *source, Layout *like,
                          Layout **layout);

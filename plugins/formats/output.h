/* A file that is written under a hidden name, cut back to its checkpoint on a resume, and renamed when it is
 * whole. These calls take a plan that starts with an Output, and work that is a Cell of text. */
#pragma once

#include "../stock.h"

typedef struct {
    Cell head;         /* what a new file starts with */
    bool only_if_used; /* with no rows, it only replaces a file that is there */
    int fd;
    bool open, direct, kept, published;
    uint64_t size, sent; /* in the file, and on its way to the disk */
} Output;

#define OUTPUT_PATH                                                                                          \
    { "path", TRANCHE_PATH, TRANCHE_REQUIRED | TRANCHE_WRITES_FILE, "The file; gzip if it ends in .gz" }

TrancheResult output_init(TrancheContext *context);
TrancheResult output_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block);
TrancheResult output_save(TrancheContext *context);
TrancheResult output_publish(TrancheContext *context);
/* Makes what there is so far visible, and keeps the hidden file. */
void output_publish_copy(TrancheContext *context);
void output_stop(TrancheContext *context);

/* Gives the block's cells as text, and the sum of their sizes. A NULL converter leaves a column as it is. */
const Cell **cells_as_text(TrancheContext *context, TrancheConverter *const *converters,
                           const TrancheBlock *block, size_t *size);
void output_hand_over(TrancheContext *context, const char *start, const char *end);

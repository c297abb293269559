/* Pages of batch ids. A page costs the same however long the queue is. */
#pragma once

#include "queue/queue.h"

#define PAGE_MAX 1000

typedef struct {
    unsigned statuses;
    const char *job; /* or NULL */
    int64_t owner;   /* or -1 */
    Usec before;     /* or 0 */
    bool newest_first;
} Filter;

/* Up to `limit` ids past `after`, which is 0 for the first page. `next` is the `after` of the following
 * page, or 0 at the end. A page may be short, or empty, before the end. */
GArray *listing_page(Queue *queue, const Filter *filter, int64_t after, unsigned limit, int64_t *next);

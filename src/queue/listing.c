#include "queue/listing.h"

/* How many batches of one status a page looks at. */
#define SCAN_MAX 10000

#define SELECT_MATCHES                                                                                       \
    "SELECT id, (?3 IS NULL OR job = ?3) AND (?4 < 0 OR owner = ?4) AND (?5 = 0 OR submitted < ?5)"          \
    " FROM batches INDEXED BY batches_by_status WHERE status = ?1 AND "

static int compare_ids(const void *a, const void *b, void *reversed) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return reversed ? (x < y) - (x > y) : (x > y) - (x < y);
}

/* Adds one status's matches to `ids`. Gives the last id looked at if there may be more, or else 0. */
static int64_t scan_status(Queue *queue, const Filter *filter, Status status, int64_t after, unsigned limit,
                           GArray *ids) {
    g_auto(Rows) rows = store_query(queue->store,
                                    filter->newest_first ? SELECT_MATCHES "id < ?2 ORDER BY id DESC"
                                                         : SELECT_MATCHES "id > ?2 ORDER BY id",
                                    INT(status), INT(filter->newest_first && !after ? INT64_MAX : after),
                                    TEXT(filter->job), INT(filter->owner), INT(filter->before));
    int64_t id = 0;
    for (unsigned seen = 0, found = 0; rows_next(&rows); seen++) {
        if (seen == SCAN_MAX || found == limit)
            return id;
        id = rows_int(&rows, 0);
        if (rows_int(&rows, 1)) {
            g_array_append_val(ids, id);
            found++;
        }
    }
    return 0;
}

GArray *listing_page(Queue *queue, const Filter *filter, int64_t after, unsigned limit, int64_t *next) {
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    void *reversed = GINT_TO_POINTER(filter->newest_first);
    int64_t horizon = 0; /* every status has been read up to here */
    for (Status status = 0; status < STATUS_COUNT; status++) {
        int64_t reached =
            filter->statuses & STATUS_BIT(status) ? scan_status(queue, filter, status, after, limit, ids) : 0;
        if (reached && (!horizon || compare_ids(&reached, &horizon, reversed) < 0))
            horizon = reached;
    }

    g_array_sort_with_data(ids, compare_ids, reversed);
    unsigned count = 0;
    while (count < ids->len &&
           (!horizon || compare_ids(&g_array_index(ids, int64_t, count), &horizon, reversed) <= 0))
        count++;
    *next = count > limit ? g_array_index(ids, int64_t, limit - 1) : horizon;
    return g_array_set_size(ids, MIN(count, limit));
}

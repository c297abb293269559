/* Records gather in a batch that fits the processor's cache. A thread sorts each full batch into a run while
 * the next one fills, and in the end the runs are merged. */
#include "sorter.h"

#include "pages.h"
#include "stages.h"

#include <fcntl.h>
#include <unistd.h>

#define BATCH_BYTES_MAX (8 * MIB)
#define WINDOW_BYTES_MIN (8 * KIB)
#define WINDOW_BYTES_MAX (256 * KIB)
#define BLOCK_BYTES (128 * KIB)

/* Its key and its value follow. */
typedef struct __attribute__((packed)) {
    uint32_t key_size, value_size;
} Head;

typedef struct {
    uint64_t word; /* of the key, at the depth that is being sorted */
    uint32_t at;
} Item;

typedef struct {
    char *bytes;
    Item *items;
    size_t used, room, count, items_room;
} Batch;

/* Sorted records: all in `window`, or in the file and passing through it. */
typedef struct {
    char *window;
    size_t room, start, end;
    uint64_t offset, left;
} Run;

typedef struct {
    __uint128_t prefix;
    const Head *head; /* NULL at the end of its run */
} Front;

typedef struct {
    Run *runs;
    Front *fronts;
    uint32_t *losers; /* a tournament, whose winner is the first */
    uint32_t count;
    bool begun;
} Merge;

struct Sorter {
    size_t budget, batch_bytes, held;
    Batch filling, sorting;
    GThread *thread;
    GArray *runs;
    unsigned in_memory; /* the first so many runs */
    int fd;
    _Atomic int error;
    uint64_t file_size, count, given;
    Merge merge;
};

static const char *spill_folder(void) {
    return getenv("TMPDIR") ?: "/var/tmp";
}

static ALWAYS_INLINE size_t record_size(const Head *head) {
    return sizeof *head + head->key_size + head->value_size;
}

static ALWAYS_INLINE const char *key_of(const Head *head) {
    return (const char *)(head + 1);
}

static int keys_compare(const Head *a, const Head *b) {
    return memcmp(key_of(a), key_of(b), MIN(a->key_size, b->key_size));
}

static void sort_few(Item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        Item item = items[i];
        size_t j = i;
        for (; j > 0 && items[j - 1].word > item.word; j--)
            items[j] = items[j - 1];
        items[j] = item;
    }
}

/* A byte at a time from the last, passing over those that are the same in all. */
static void sort_words(Item *items, Item *spare, size_t count) {
    uint64_t varies = 0;
    Item *from = items, *to = spare;
    for (size_t i = 1; i < count; i++)
        varies |= items[i].word ^ items->word;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varies >> shift & 0xff))
            continue;
        uint32_t places[257] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].word >> shift & 0xff) + 1]++;
        for (unsigned byte = 1; byte < 256; byte++)
            places[byte] += places[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].word >> shift & 0xff]++] = from[i];
        to = from;
        from = from == items ? spare : items;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

static int compare_items(const void *a, const void *b, void *bytes) {
    return keys_compare((const Head *)((char *)bytes + ((const Item *)a)->at),
                        (const Head *)((char *)bytes + ((const Item *)b)->at));
}

/* The items hold their words at `depth`. Those that tie are sorted by the next word. */
static void sort_items(const char *bytes, Item *items, Item *spare, size_t count, size_t depth) {
    if (count < 48)
        sort_few(items, count);
    else
        sort_words(items, spare, count);
    depth += sizeof items->word;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && items[end].word == items[first].word;)
            end++;
        if (end - first == 1 || ((const Head *)(bytes + items[first].at))->key_size <= depth)
            continue;
        for (size_t i = first; i < end; i++) {
            const Head *head = (const Head *)(bytes + items[i].at);
            items[i].word = key_word(key_of(head), head->key_size, depth);
        }
        if (depth < 256)
            sort_items(bytes, items + first, spare, end - first, depth);
        else
            g_qsort_with_data(items + first, (int)(end - first), sizeof *items, compare_items, (void *)bytes);
    }
}

static void spill_open(Sorter *sorter) {
    g_autofree char *path = g_build_filename(spill_folder(), "tranche-XXXXXX", NULL);
    sorter->fd = open(spill_folder(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (sorter->fd < 0 && errno == EOPNOTSUPP && (sorter->fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    if (sorter->fd < 0)
        sorter->error = errno;
}

static void run_flush(Sorter *sorter, Run *run) {
    if (sorter->fd < 0 && !sorter->error)
        spill_open(sorter);
    for (size_t done = 0; done < run->end && !sorter->error;) {
        ssize_t count = pwrite(sorter->fd, run->window + done, run->end - done, (off_t)sorter->file_size);
        sorter->error = count < 0 ? errno : 0;
        done += (size_t)count;
        sorter->file_size += (size_t)count;
    }
    run->left += run->end;
    run->end = 0;
}

static void window_fit(Run *run, size_t size) {
    if (size > run->room || !run->window)
        run->window = pages_resize(run->window, run->room, size);
    run->room = MAX(run->room, size);
}

static ALWAYS_INLINE void run_append(Sorter *sorter, Run *run, const Head *head) {
    size_t size = record_size(head);
    if (G_UNLIKELY(run->end + size > run->room)) {
        run_flush(sorter, run);
        window_fit(run, size);
    }
    run->end = (size_t)(copy_padded(run->window + run->end, (const char *)head, size) - run->window);
}

static void run_close(Sorter *sorter, Run *run) {
    run_flush(sorter, run);
    pages_free(g_steal_pointer(&run->window), run->room);
    run->room = 0;
}

static void *batch_sort(void *data) {
    Sorter *sorter = data;
    Batch *batch = &sorter->sorting;
    g_autofree Item *spare = g_new(Item, batch->count);
    sort_items(batch->bytes, batch->items, spare, batch->count, 0);
    bool stays =
        sorter->in_memory == sorter->runs->len && sorter->held + batch->used <= sorter->budget / 8 * 5;
    Run run = {.offset = sorter->file_size};
    window_fit(&run, stays ? batch->used : MIN(WINDOW_BYTES_MAX, sorter->batch_bytes));
    for (size_t i = 0; i < batch->count; i++) {
        const char *soon = batch->bytes + batch->items[MIN(i + 12, batch->count - 1)].at;
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + 64);
        run_append(sorter, &run, (const Head *)(batch->bytes + batch->items[i].at));
    }
    if (!stays)
        run_close(sorter, &run);
    sorter->in_memory += stays;
    sorter->held += stays ? batch->used : 0;
    g_array_append_val(sorter->runs, run);
    batch->used = batch->count = 0;
    return NULL;
}

static void sorter_wait(Sorter *sorter) {
    if (sorter->thread)
        g_thread_join(g_steal_pointer(&sorter->thread));
}

static void batch_hand_in(Sorter *sorter, bool beside) {
    sorter_wait(sorter);
    Batch full = sorter->filling;
    sorter->filling = sorter->sorting;
    sorter->sorting = full;
    if (full.count > 0 && !(beside && (sorter->thread = g_thread_try_new("sort", batch_sort, sorter, NULL))))
        batch_sort(sorter);
}

static void batch_clear(Batch *batch) {
    pages_free(batch->bytes, batch->room);
    g_free(batch->items);
    *batch = (Batch){0};
}

Sorter *sorter_new(size_t budget) {
    Sorter *sorter = g_new(Sorter, 1);
    *sorter = (Sorter){budget, MIN(budget / 8, BATCH_BYTES_MAX),
                       .runs = g_array_new(false, false, sizeof(Run)), .fd = -1};
    return sorter;
}

char *sorter_add(Sorter *sorter, Cell key, size_t value_size) {
    Batch *batch = &sorter->filling;
    size_t size = sizeof(Head) + key.size + value_size;
    if (G_UNLIKELY(batch->used + 2 * sizeof(Item) * batch->count > sorter->batch_bytes)) {
        batch_hand_in(sorter, sorter->batch_bytes >= MIB);
        if (sorter->error)
            return NULL;
    }
    if (G_UNLIKELY(batch->used + size > batch->room)) {
        size_t room = 2 * (batch->used + size) < PAGES_FROM ? 2 * (batch->used + size)
                                                            : MAX(sorter->batch_bytes, batch->used) + size;
        batch->bytes = pages_resize(batch->bytes, batch->room, room);
        batch->room = room;
    }
    if (G_UNLIKELY(batch->count == batch->items_room))
        batch->items = g_renew(Item, batch->items, batch->items_room = MAX(2 * batch->count, 16));
    batch->items[batch->count++] = (Item){key_word(key.text, key.size, 0), (uint32_t)batch->used};
    char *at = batch->bytes + batch->used;
    batch->used += size;
    sorter->count++;
    return copy_padded(mempcpy(at, &(Head){key.size, (uint32_t)value_size}, sizeof(Head)), key.text,
                       key.size);
}

static void window_fill(Sorter *sorter, Run *run, size_t size) {
    size_t held = run->end - run->start;
    memmove(run->window, run->window + run->start, held);
    window_fit(run, size);
    size_t wanted = (size_t)MIN(run->room - held, run->left);
    ssize_t count = pread(sorter->fd, run->window + held, wanted, (off_t)run->offset);
    if (count != (ssize_t)wanted)
        sorter->error = count < 0 ? errno : EIO;
    *run = (Run){run->window,
                 run->room,
                 0,
                 sorter->error ? 0 : held + wanted,
                 run->offset + wanted,
                 sorter->error ? 0 : run->left - wanted};
}

static ALWAYS_INLINE Front run_next(Sorter *sorter, Run *run) {
    for (;;) {
        const Head *head = (const Head *)(run->window + run->start);
        size_t held = run->end - run->start, size = held >= sizeof *head ? record_size(head) : sizeof *head;
        if (G_LIKELY(size <= held)) {
            run->start += size;
            __builtin_prefetch(run->window + run->start + 128);
            return (Front){(__uint128_t)key_word(key_of(head), head->key_size, 0) << 64 |
                               key_word(key_of(head), head->key_size, 8),
                           head};
        }
        if (run->left == 0)
            return (Front){~(__uint128_t)0};
        window_fill(sorter, run, size);
    }
}

/* Of equal keys, that of the earlier run comes first. */
static ALWAYS_INLINE bool comes_first(const Front *fronts, uint32_t a, uint32_t b) {
    const Head *x = fronts[a].head, *y = fronts[b].head;
    if (G_LIKELY(fronts[a].prefix != fronts[b].prefix))
        return fronts[a].prefix < fronts[b].prefix;
    int order = !x || !y ? !x - !y : x->key_size > sizeof fronts->prefix ? keys_compare(x, y) : 0;
    return order ? order < 0 : a < b;
}

static uint32_t tournament_play(Merge *merge, uint32_t node) {
    if (node >= merge->count)
        return node - merge->count;
    uint32_t a = tournament_play(merge, 2 * node), b = tournament_play(merge, 2 * node + 1);
    bool wins = comes_first(merge->fronts, a, b);
    merge->losers[node] = wins ? b : a;
    return wins ? a : b;
}

static void merge_open(Sorter *sorter, unsigned first, unsigned count, size_t window) {
    Merge *merge = &sorter->merge;
    *merge =
        (Merge){&g_array_index(sorter->runs, Run, first), g_new(Front, count), g_new(uint32_t, count), count};
    for (unsigned i = 0; i < count; i++) {
        window_fit(&merge->runs[i], merge->runs[i].window ? 0 : window);
        merge->fronts[i] = run_next(sorter, &merge->runs[i]);
    }
    *merge->losers = tournament_play(merge, 1);
}

static void merge_close(Merge *merge) {
    for (unsigned i = 0; i < merge->count; i++)
        pages_free(g_steal_pointer(&merge->runs[i].window), merge->runs[i].room);
    g_free(merge->fronts);
    g_free(merge->losers);
    *merge = (Merge){0};
}

static ALWAYS_INLINE const Head *merge_next(Sorter *sorter) {
    Merge *merge = &sorter->merge;
    uint32_t winner = *merge->losers;
    if (G_LIKELY(merge->begun)) {
        merge->fronts[winner] = run_next(sorter, &merge->runs[winner]);
        for (uint32_t node = (winner + merge->count) / 2; node > 0; node /= 2) {
            uint32_t other = merge->losers[node],
                     swap = (other ^ winner) & -(uint32_t)comes_first(merge->fronts, other, winner);
            merge->losers[node] = other ^ swap;
            winner ^= swap;
        }
        *merge->losers = winner;
    }
    merge->begun = true;
    return merge->fronts[winner].head;
}

/* While there are more runs than windows, neighbours are merged into longer ones. */
static void sorter_finish(Sorter *sorter) {
    batch_hand_in(sorter, false);
    batch_clear(&sorter->filling);
    batch_clear(&sorter->sorting);
    size_t room = sorter->budget / 4;
    unsigned most = (unsigned)CLAMP(room / WINDOW_BYTES_MIN, 4, 4096);
    for (unsigned first = sorter->in_memory; sorter->runs->len - sorter->in_memory > most && !sorter->error;
         first++) {
        first = first + 1 < sorter->runs->len ? first : sorter->in_memory;
        unsigned count = MIN(most, sorter->runs->len - first);
        Run longer = {.offset = sorter->file_size};
        window_fit(&longer, MIN(WINDOW_BYTES_MAX, room));
        merge_open(sorter, first, count, WINDOW_BYTES_MIN);
        for (const Head *head; (head = merge_next(sorter));)
            run_append(sorter, &longer, head);
        merge_close(&sorter->merge);
        run_close(sorter, &longer);
        g_array_insert_val(g_array_remove_range(sorter->runs, first, count), first, longer);
    }
    if (sorter->runs->len > 0 && !sorter->error)
        merge_open(sorter, 0, sorter->runs->len,
                   CLAMP(room / sorter->runs->len, WINDOW_BYTES_MIN, WINDOW_BYTES_MAX / 4));
}

bool sorter_next(Sorter *sorter, Cell *key, Cell *value) {
    if (G_UNLIKELY(!sorter->merge.count))
        sorter_finish(sorter);
    const Head *head = sorter->merge.count ? merge_next(sorter) : NULL;
    if (!head)
        return false;
    *key = cell_text(key_of(head), head->key_size);
    *value = cell_text(key_of(head) + head->key_size, head->value_size);
    sorter->given++;
    return true;
}

uint64_t sorter_left(const Sorter *sorter) {
    return sorter->count - sorter->given;
}

TrancheResult sorter_result(TrancheContext *context, const Sorter *sorter) {
    return sorter && sorter->error
               ? FAIL(context,
                      "cannot spill rows to %s: %s; make room there, set TMPDIR, or give it more memory",
                      spill_folder(), g_strerror(sorter->error))
               : TRANCHE_FINISHED;
}

void sorter_free(Sorter *sorter) {
    if (!sorter)
        return;
    sorter_wait(sorter);
    merge_close(&sorter->merge);
    for (unsigned i = 0; i < sorter->runs->len; i++)
        pages_free(g_array_index(sorter->runs, Run, i).window, g_array_index(sorter->runs, Run, i).room);
    g_array_unref(sorter->runs);
    batch_clear(&sorter->filling);
    batch_clear(&sorter->sorting);
    if (sorter->fd >= 0)
        close(sorter->fd);
    g_free(sorter);
}

TrancheResult sorter_hand_over(TrancheContext *context, Sorter *sorter, uint32_t rows) {
    if (!sorter || sorter->given == sorter->count)
        return TRANCHE_FINISHED;
    rows = (uint32_t)MIN(rows, sorter->count - sorter->given);
    size_t room = MIN(BLOCK_BYTES, (size_t)rows * 128);
    Cell *values = NEW(context, Cell, rows), key, value;
    char *out = tranche_alloc(context, room);
    uint32_t count = 0;
    for (bool fits = true; fits && count < rows && sorter_next(sorter, &key, &value); count++) {
        fits = value.size <= room;
        out = fits ? out : tranche_alloc(context, value.size);
        values[count] = cell_text(out, value.size);
        out = copy_padded(out, value.text, value.size);
        room -= value.size;
    }
    hand_over(context, values, count);
    tranche_progress(context, sorter->given, sorter->count);
    return sorter_result(context, sorter);
}

TrancheResult packed_decode(TrancheContext *context) {
    const TrancheBlock *packed = tranche_work(context);
    tranche_unpack(context, 0, packed->columns[0], packed->rows);
    tranche_put_block(context, 0, NULL, packed->rows, NULL);
    return TRANCHE_FINISHED;
}

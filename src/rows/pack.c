/* Rows as bytes, for stages that hold them. These never outlast the process.
 *
 * Each wanted cell is a tag and what the tag says. For a text the tag is its size, and for a number its
 * scale. */
#include "rows/pipeline.h"

enum {
    TAG_NARROW = 64, /* added to a scale: the number takes 4 bytes and not 8 */
    TAG_LONG = 254,  /* a size and a scale follow, and then the text */
    TAG_NULL = 255,
};

#define CELL_OVERHEAD 9

typedef struct {
    Cell *cells;
    bool is_text;
} Part;

static unsigned place_parts(const Hand *hand, uint32_t port) {
    const Stage *stage = hand->stage;
    return port > 0 || stage->viewport || !stage->carries_place ? 0
           : stage->carries_raw                                 ? PLACE_PARTS
                                                                : PLACE_HEADER;
}

static unsigned parts_list(Hand *hand, uint32_t port, const Cell *const *columns, const Cell *const *places,
                           Part **list) {
    const Schema *schema = &INLET(hand->stage, port)->schema;
    Part *parts = *list = arena_array(hand->arena, Part, schema->columns->len + PLACE_PARTS);
    unsigned count = 0;
    for (unsigned i = 0; i < schema->columns->len; i++)
        if (WANTED(schema, i) && columns[i])
            parts[count++] = (Part){(Cell *)columns[i], type_is_text(COLUMN(schema, i)->type)};
    for (unsigned i = 0; i < place_parts(hand, port); i++)
        parts[count++] = (Part){(Cell *)places[i], i == PLACE_RAW};
    return count;
}

static inline char *cell_pack(char *at, Cell cell, bool is_text) {
    if (G_UNLIKELY(cell.mark)) {
        *at = (char)TAG_NULL;
        return at + 1;
    }
    if (G_UNLIKELY(is_text ? cell.size >= TAG_LONG || cell.scale : cell.size)) {
        *at = (char)TAG_LONG;
        at[1] = (char)cell.scale;
        return mempcpy(mempcpy(at + 2, &cell.size, sizeof cell.size), cell_record(cell).data, cell.size);
    }
    if (is_text) {
        *at++ = (char)cell.size;
        for (uint32_t done = 0; done < cell.size; done += 32)
            memcpy(at + done, cell.text + done, 32);
        return at + cell.size;
    }
    bool narrow = cell.integer == (int32_t)cell.integer;
    uint64_t bytes = GUINT64_TO_LE((uint64_t)cell.integer);
    *at++ = (char)(cell.scale + (narrow ? TAG_NARROW : 0));
    memcpy(at, &bytes, sizeof bytes);
    return at + (narrow ? 4 : 8);
}

static inline const char *cell_unpack(const char *at, Cell *cell, bool is_text) {
    unsigned tag = (guchar)*at++;
    uint32_t size = tag;
    uint64_t bytes;
    if (G_UNLIKELY(tag == TAG_NULL)) {
        *cell = CELL_NULL;
        return at;
    }
    if (G_UNLIKELY(tag == TAG_LONG)) {
        memcpy(&size, at + 1, sizeof size);
        *cell = (Cell){.text = at + 1 + sizeof size, size, (guchar)*at};
        return cell->text + size;
    }
    if (is_text) {
        *cell = cell_text(at, size);
        return at + size;
    }
    memcpy(&bytes, at, sizeof bytes);
    bytes = GUINT64_FROM_LE(bytes);
    *cell = (Cell){.integer = tag & TAG_NARROW ? (int32_t)bytes : (int64_t)bytes, .scale = tag % TAG_NARROW};
    return at + (tag & TAG_NARROW ? 4 : 8);
}

static void places_gather(Hand *hand, uint32_t rows, const Cell **places) {
    Cell *cells = arena_array(hand->arena, Cell, (size_t)rows * PLACE_PARTS);
    for (unsigned part = 0; part < PLACE_PARTS; part++)
        places[part] = cells + (size_t)part * rows;
    for (uint32_t row = 0; row < rows; row++) {
        TranchePlace place = worker_locate(hand->worker, hand->input.origins[row]);
        cells[PLACE_LINE * rows + row] = cell_integer((int64_t)place.line);
        cells[PLACE_FILE * rows + row] = cell_integer((intptr_t)place.file);
        cells[PLACE_HEADER * rows + row] = cell_integer((intptr_t)place.header);
        cells[PLACE_RAW * rows + row] = place.raw;
    }
}

const Cell *block_pack(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Hand *hand = hand_of(context);
    const Cell *places[PLACE_PARTS] = {0};
    Part *parts;
    if (place_parts(hand, port))
        places_gather(hand, block->rows, places);
    unsigned count = parts_list(hand, port, block->columns, places, &parts);
    size_t size = (size_t)block->rows * count * CELL_OVERHEAD;
    for (unsigned i = 0; i < count; i++)
        for (uint32_t row = 0; row < block->rows; row++)
            size += parts[i].cells[row].size;

    Cell *packed = arena_array(hand->arena, Cell, block->rows);
    char *at = arena_room(hand->arena, size);
    for (uint32_t row = 0; row < block->rows; row++) {
        char *start = at;
        for (unsigned i = 0; i < count; i++)
            at = cell_pack(at, parts[i].cells[row], parts[i].is_text);
        packed[row] = cell_text(start, (size_t)(at - start));
    }
    hand->arena->at = at;
    return packed;
}

const TrancheBlock *block_unpack(TrancheContext *context, uint32_t port, const Cell *packed, uint32_t count) {
    Hand *hand = hand_of(context);
    const Schema *schema = &INLET(hand->stage, port)->schema;
    const Cell **columns = arena_array(hand->arena, const Cell *, schema->columns->len),
               *places[PLACE_PARTS] = {0};
    Part *parts;
    for (unsigned i = 0; i < schema->columns->len; i++)
        columns[i] = WANTED(schema, i) ? arena_array(hand->arena, Cell, count) : NULL;
    for (unsigned i = 0; i < place_parts(hand, port); i++)
        places[i] = arena_array(hand->arena, Cell, count);
    unsigned width = parts_list(hand, port, columns, places, &parts);
    for (uint32_t row = 0; row < count; row++) {
        const char *at = packed[row].text;
        for (unsigned i = 0; i < width; i++)
            if (G_UNLIKELY(packed[row].mark))
                parts[i].cells[row] = CELL_NULL;
            else
                at = cell_unpack(at, &parts[i].cells[row], parts[i].is_text);
    }

    TrancheBlock *block = arena_array(hand->arena, TrancheBlock, 1);
    *block = (TrancheBlock){count, schema->columns->len, columns};
    if (hand->sourcing && port == 0) {
        hand->unpacked = true;
        hand->input = (Block){*block, worker_identity(hand->worker, count)};
        if (!hand->stage->viewport)
            memcpy(hand->worker->places, places, sizeof places);
    }
    return block;
}

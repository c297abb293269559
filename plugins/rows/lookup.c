/* While the table fits in memory, any thread looks rows up in it. Otherwise both sides are sorted and merged.
 */
#include "detour.h"
#include "stages.h"
#include "table.h"

enum {
    MAIN,
    TABLE,
};

typedef struct {
    Key keys[2];
    int32_t *columns; /* of the table, for each added one */
    uint32_t added;
    const char *missing, *duplicates;
    size_t memory;
    Table table;
    Sorter *spilled;
    Detour detour;
} Lookup;

static const TrancheParam settings[] = {
    {"table", TRANCHE_STRING, TRANCHE_REQUIRED, "The stage whose rows are looked in"},
    {"key", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_LIST, "The columns that must be equal"},
    {"table-key", .flags = TRANCHE_LIST, .description = "Their names in the table, if those differ"},
    {"columns", .flags = TRANCHE_LIST, .description = "Those to add, if not all but the key"},
    {"prefix", .description = "For the names of the added columns"},
    {"missing", TRANCHE_CHOICE, 0, "For a row with no match", "keep", .choices = "keep|drop|reject"},
    {"duplicates", TRANCHE_CHOICE, 0, "For a key that the table has twice", "fail", .choices = "fail|first"},
    MEMORY_SETTING,
    {0},
};

static void keys_check(TrancheContext *context, const Key *keys) {
    if (keys[MAIN].count != keys[TABLE].count)
        tranche_problem(context, "key and table-key need as many columns");
    for (uint32_t i = 0; i < MIN(keys[MAIN].count, keys[TABLE].count); i++) {
        TrancheType own = keys[MAIN].parts[i].type, other = keys[TABLE].parts[i].type;
        if (own != other && own != TRANCHE_UNKNOWN && other != TRANCHE_UNKNOWN)
            tranche_problem(
                context, "the key %.80s is of type %s in the rows, and %s in the table; give both one type",
                tranche_get_item(context, "key", i), type_name(own), type_name(other));
    }
}

static void column_add(TrancheContext *context, Lookup *lookup, int32_t column, const char *own_name) {
    g_autofree char *name = g_strconcat(tranche_get_string(context, "prefix") ?: "", own_name, NULL);
    uint32_t width;
    const TrancheColumn *columns = tranche_columns(context, MAIN, &width);
    for (uint32_t i = 0; i < width; i++)
        if (tranche_same_name(context, columns[i].name, name))
            tranche_problem(context,
                            "both the rows and the table have a column %.80s; set prefix, or columns", name);
    lookup->columns[lookup->added++] = column;
    tranche_add_copy(context, name, TABLE, column);
}

static TrancheResult describe(TrancheContext *context) {
    Lookup *lookup = NEW(context, Lookup, 1);
    *lookup = (Lookup){{key_describe(context, MAIN, "key", false),
                        key_describe(context, TABLE,
                                     tranche_get_item(context, "table-key", 0) ? "table-key" : "key", false)},
                       .missing = tranche_get_string(context, "missing"),
                       tranche_get_string(context, "duplicates"),
                       memory_of(context)};
    keys_check(context, lookup->keys);
    tranche_set_plan(context, lookup);
    tranche_keep_columns(context);
    uint32_t listed = item_count(context, "columns"), width;
    tranche_columns(context, TABLE, &width);
    lookup->columns = NEW(context, int32_t, listed ?: width);
    for (uint32_t i = 0; i < listed; i++)
        column_add(context, lookup,
                   tranche_find_column(context, TABLE, tranche_get_item(context, "columns", i)),
                   tranche_get_item(context, "columns", i));
    for (uint32_t i = 0; !listed && i < width; i++) {
        bool in_key = false;
        for (uint32_t j = 0; j < lookup->keys[TABLE].count; j++)
            in_key |= lookup->keys[TABLE].parts[j].column == (int32_t)i;
        if (!in_key)
            column_add(context, lookup, (int32_t)i, column_at(context, TABLE, (int32_t)i).name);
    }
    if (!listed && tranche_has_more_columns(context, TABLE))
        tranche_more_columns(context);
    return TRANCHE_FINISHED;
}

static char *key_shown(TrancheContext *context, const Key *key, uint32_t port, const TrancheBlock *block,
                       uint32_t row) {
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < key->count; i++) {
        Cell cell = block->columns[key->parts[i].column][row];
        tranche_convert(context, tranche_converter(context, key->parts[i].type, TRANCHE_STRING, NULL), &cell,
                        &cell, 1);
        g_string_append_printf(text, cell.mark ? "%s%s NULL" : "%s%s \"%.*s\"", i ? ", " : "",
                               column_at(context, port, key->parts[i].column).name, (int)MIN(cell.size, 80),
                               cell.size ? cell.text : "");
    }
    return g_string_free(text, false);
}

/* `matches` has a packed row of the table, or a null, for each row. */
static void matches_put(TrancheContext *context, const Lookup *lookup, const TrancheBlock *block,
                        Cell *matches) {
    uint32_t *rows = NEW(context, uint32_t, block->rows), count = 0;
    bool keeps = streq(lookup->missing, "keep"), rejects = streq(lookup->missing, "reject");
    for (uint32_t row = 0; !keeps && row < block->rows; row++) {
        g_autofree char *key =
            rejects && matches[row].mark ? key_shown(context, &lookup->keys[MAIN], MAIN, block, row) : NULL;
        if (key)
            tranche_reject(context, row, "the table has no row for %s", key);
        rows[count] = row;
        matches[count] = matches[row];
        count += !matches[row].mark;
    }
    count = keeps ? block->rows : count;
    const TrancheBlock *found = tranche_unpack(context, TABLE, matches, count);
    const Cell **added = NEW(context, const Cell *, lookup->added);
    for (uint32_t i = 0; i < lookup->added; i++)
        added[i] = found->columns[lookup->columns[i]];
    tranche_put_block(context, 0, count == block->rows ? NULL : rows, count, added);
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Lookup *lookup = tranche_plan(context);
    Keys *keys = NEW(context, Keys, 1);
    *keys = keys_hash(context, keys_make(context, &lookup->keys[port], block), block->rows);
    tranche_set_work(context, keys);
    if (port == TABLE || lookup->spilled)
        return TRANCHE_FINISHED;
    Cell *matches = NEW(context, Cell, block->rows);
    for (uint32_t row = 0; row < block->rows; row++) {
        const Entry *entry = table_find(&lookup->table, keys, row);
        matches[row] = entry ? cell_text(entry->value, entry->value_size) : CELL_NULL;
    }
    matches_put(context, lookup, block, matches);
    return TRANCHE_FINISHED;
}

static TrancheResult refuse_duplicate(TrancheContext *context, const Lookup *lookup, Cell packed) {
    g_autofree char *key =
        key_shown(context, &lookup->keys[TABLE], TABLE, tranche_unpack(context, TABLE, &packed, 1), 0);
    return REFUSE(context, "the table has several rows for %s; set duplicates to first, or mend the table",
                  key);
}

static void table_spill(Lookup *lookup) {
    lookup->spilled = sorter_new(lookup->memory / 4);
    for (const Entry *entry = NULL;
         (entry = table_next(&lookup->table, entry)) &&
         sorter_put(lookup->spilled, entry_key(entry), cell_text(entry->value, entry->value_size));)
        ;
    table_clear(&lookup->table);
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Lookup *lookup = tranche_plan(context);
    const Keys *keys = tranche_work(context);
    const Cell *packed = port == TABLE || lookup->spilled ? tranche_pack(context, port, block) : NULL;
    bool good = true;
    for (uint32_t row = 0; packed && good && row < block->rows; row++) {
        Cell key = keys->keys[row];
        if (port == MAIN)
            good = detour_add(&lookup->detour, lookup->memory / 3, key, packed[row]);
        else if (key.scale) /* a null is equal to nothing */
            continue;
        else if (lookup->spilled)
            good = sorter_put(lookup->spilled, key, packed[row]);
        else if (!table_find(&lookup->table, keys, row))
            memcpy(table_add(&lookup->table, key, keys->hashes[row], packed[row].size)->value,
                   packed[row].text, packed[row].size);
        else if (streq(lookup->duplicates, "fail"))
            return refuse_duplicate(context, lookup, packed[row]);
        if (port == TABLE && table_is_full(&lookup->table, lookup->memory / 4 * 3))
            table_spill(lookup);
    }
    return sorter_result(context, lookup->spilled) ?: sorter_result(context, lookup->detour.by_key);
}

/* A joined value is the size of the row, the row, and a byte that says whether a row of the table follows. */
static bool join_add(Sorter *sorter, Cell value, const GString *match) {
    Cell row = detour_row(value);
    char *out =
        sorter_add(sorter, detour_number(value), sizeof row.size + row.size + 1 + (match ? match->len : 0));
    if (out) {
        out = mempcpy(mempcpy(out, &row.size, sizeof row.size), row.text, row.size);
        *out = (char)(match != NULL);
        memcpy(out + 1, match ? match->str : "", match ? match->len : 0);
    }
    return out;
}

static TrancheResult join(TrancheContext *context, Lookup *lookup) {
    Detour *detour = &lookup->detour;
    g_autoptr(GString) known = g_string_new(NULL), match = g_string_new(NULL);
    Cell key, value, own_key, own_value;
    bool more = detour->by_key && sorter_next(detour->by_key, &key, &value), good = true;
    detour->by_number = sorter_new(lookup->memory / 3);
    for (bool first = true, left = true; left && good; first = false) {
        left = sorter_next(lookup->spilled, &own_key, &own_value);
        if (left && !key_is_new(known, own_key, first)) {
            if (streq(lookup->duplicates, "fail"))
                return refuse_duplicate(context, lookup, own_value);
            continue;
        }
        g_string_append_len(g_string_truncate(match, 0), left ? own_value.text : "",
                            left ? own_value.size : 0);
        for (int order;
             more && good &&
             (order = left ? memcmp(key.text, own_key.text, MIN(key.size, own_key.size)) : -1) <= 0;
             more = sorter_next(detour->by_key, &key, &value))
            good = join_add(detour->by_number, value, order == 0 ? match : NULL);
    }
    return sorter_result(context, lookup->spilled) ?: sorter_result(context, detour->by_key) ?: sorter_result(context, detour->by_number);
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    Lookup *lookup = tranche_plan(context);
    return (lookup->spilled && !lookup->detour.by_number ? join(context, lookup) : TRANCHE_FINISHED)
               ?: sorter_hand_over(context, lookup->detour.by_number, rows);
}

static TrancheResult decode(TrancheContext *context) {
    const TrancheBlock *joined = tranche_work(context);
    Cell *rows = NEW(context, Cell, joined->rows), *matches = NEW(context, Cell, joined->rows);
    for (uint32_t i = 0; i < joined->rows; i++) {
        uint32_t size;
        const char *at = joined->columns[0][i].text + sizeof size;
        memcpy(&size, at - sizeof size, sizeof size);
        rows[i] = cell_text(at, size);
        matches[i] = at[size] ? cell_text(at + size + 1, 0) : CELL_NULL;
    }
    matches_put(context, tranche_plan(context), tranche_unpack(context, MAIN, rows, joined->rows), matches);
    return TRANCHE_FINISHED;
}

static void stop(TrancheContext *context) {
    Lookup *lookup = tranche_plan(context);
    table_clear(&lookup->table);
    g_clear_pointer(&lookup->spilled, sorter_free);
    detour_clear(&lookup->detour);
}

const TrancheStage lookup_stage = {
    "lookup",
    "1",
    "Add the columns of the table's row with the same key",
    settings,
    STOCK | TRANCHE_STAGE_ONE_COPY,
    (const TranchePort[]){{"in", TRANCHE_INPUT}, {"table", TRANCHE_TABLE}, {"out", TRANCHE_OUTPUT}, {0}},
    describe,
    .stop = stop,
    .receive = receive,
    .run = run,
    .prepare = prepare,
    .decode = decode,
};

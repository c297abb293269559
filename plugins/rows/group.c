/* Groups gather in a table. When that is full, and at the end, their states go to a sorter, and states with
 * the same key are then folded together. So the groups come out in the order of their keys.
 *
 * Each value of a count(DISTINCT ...) is an entry of its own, with no state, whose key starts with its
 * group's. */
#include "aggregates.h"
#include "detour.h"
#include "formulas.h"
#include "stages.h"
#include "table.h"

typedef struct {
    Aggregates aggregates;
    size_t memory, text_bytes;
    Table table;
    GPtrArray *texts; /* what the states in the table point to */
    char *text_at, *text_end;
    Sorter *sorter;
    bool ended, has_next, gave_any;
    Cell next_key, next_value;
} Group;

typedef struct {
    Keys keys;
    const Cell **values; /* for each fold */
    Keys *distinct;
    bool *bad;
} Work;

static TrancheResult describe(TrancheContext *context) {
    Group *group = NEW(context, Group, 1);
    *group = (Group){aggregates_describe(context), memory_of(context)};
    tranche_set_plan(context, group);
    return TRANCHE_FINISHED;
}

static Keys distinct_keys(TrancheContext *context, const Cell *groups, uint16_t fold, TrancheType type,
                          const Cell *values, uint32_t rows) {
    Cell *keys = keys_make(context, &(Key){&(KeyPart){0, type}, 1}, &(TrancheBlock){rows, 1, &values});
    for (uint32_t row = 0; row < rows; row++) {
        size_t size = groups[row].size + sizeof fold + keys[row].size;
        char *key = tranche_alloc(context, size);
        memcpy(mempcpy(mempcpy(key, groups[row].text, groups[row].size), &fold, sizeof fold), keys[row].text,
               keys[row].size);
        keys[row] = cell_text(key, size);
    }
    return keys_hash(context, keys, rows);
}

static TrancheResult prepare(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Aggregates *aggregates = &((Group *)tranche_plan(context))->aggregates;
    Work *work = NEW(context, Work, 1);
    *work = (Work){keys_hash(context, keys_make(context, &aggregates->key, block), block->rows),
                   NEW_ZEROS(context, const Cell *, aggregates->count), NEW(context, Keys, aggregates->count),
                   NEW_ZEROS(context, bool, block->rows)};
    for (uint32_t i = 0; i < aggregates->count; i++) {
        const Fold *fold = &aggregates->folds[i];
        const Cell *cells = work->values[i] =
            fold->kind == FOLD_KEY ? block->columns[aggregates->key.parts[i].column]
            : fold->argument       ? tranche_evaluate(context, fold->argument, block)
                                   : NULL;
        for (uint32_t row = 0; fold->argument && row < block->rows; row++) {
            if (G_UNLIKELY(cells[row].mark == TRANCHE_BAD)) {
                work->bad[row] = true;
                tranche_reject(context, row, "%.200s: %.*s", fold->text, (int)cells[row].size,
                               cells[row].text);
            }
        }
        if (fold->kind == FOLD_DISTINCT)
            work->distinct[i] =
                distinct_keys(context, work->keys.keys, (uint16_t)i, fold->type, cells, block->rows);
    }
    tranche_set_work(context, work);
    return TRANCHE_FINISHED;
}

static Cell cell_keep(Group *group, Cell old, Cell cell) {
    if (cell.size == 0)
        return cell;
    char *text = (char *)old.text;
    if (cell.size > old.size) {
        if (!group->text_at || (size_t)(group->text_end - group->text_at) < cell.size) {
            size_t size = MAX(cell.size, CLAMP(group->text_bytes, 256, 64 * KIB));
            group->texts = group->texts ?: g_ptr_array_new_with_free_func(g_free);
            g_ptr_array_add(group->texts, group->text_at = g_malloc(size + TRANCHE_PADDING));
            group->text_end = group->text_at + size;
        }
        text = group->text_at;
        group->text_at += cell.size;
        group->text_bytes += cell.size;
    }
    cell.text = memmove(text, cell.text, cell.size);
    return cell;
}

/* Gives whether the state has changed to what may point elsewhere. An error stays. */
static ALWAYS_INLINE bool fold_in(TrancheContext *context, const Fold *fold, Cell *state, Cell value) {
    int64_t sum;
    if (value.mark == TRANCHE_NULL || state->mark == TRANCHE_BAD)
        return false;
    if (G_UNLIKELY(state->mark || value.mark) || fold->kind == FOLD_LAST) {
        *state = value;
        return true;
    }
    if (fold->kind == FOLD_SUM || fold->kind == FOLD_COUNT) {
        bool exact = fold->type != TRANCHE_FLOAT || fold->kind == FOLD_COUNT;
        if (G_LIKELY(exact && !(state->size | value.size | (state->scale ^ value.scale)) &&
                     !__builtin_add_overflow(state->integer, value.integer, &sum))) {
            state->integer = sum;
            return false;
        }
        *state = tranche_add(context, exact ? TRANCHE_DECIMAL : TRANCHE_FLOAT, *state, value);
    } else if ((fold->kind == FOLD_MIN || fold->kind == FOLD_MAX) &&
               tranche_compare(context, fold->type, fold->kind == FOLD_MIN ? &value : state,
                               fold->kind == FOLD_MIN ? state : &value) < 0)
        *state = value;
    else
        return false;
    return true;
}

static Cell fold_start(const Fold *fold) {
    return fold->kind == FOLD_COUNT || fold->kind == FOLD_DISTINCT ? (Cell){0} : CELL_NULL;
}

static void table_drop(Group *group) {
    table_clear(&group->table);
    g_clear_pointer(&group->texts, g_ptr_array_unref);
    group->text_at = NULL;
    group->text_bytes = 0;
}

/* A state is its cells, and then their texts. */
static void table_flush(Group *group) {
    group->sorter = group->sorter ?: sorter_new(group->memory / 2);
    for (const Entry *entry = NULL; (entry = table_next(&group->table, entry));) {
        const Cell *cells = (const Cell *)(const void *)entry->value;
        size_t count = entry->value_size / sizeof *cells, size = entry->value_size;
        for (size_t i = 0; i < count; i++)
            size += cells[i].size;
        char *out = sorter_add(group->sorter, entry_key(entry), size);
        if (!out)
            break;
        out = copy_padded(out, entry->value, entry->value_size);
        for (size_t i = 0; i < count; i++)
            out = copy_padded(out, cells[i].text, cells[i].size);
    }
    table_drop(group);
}

static ALWAYS_INLINE void row_fold(TrancheContext *context, Group *group, const Work *work, uint32_t row) {
    const Aggregates *aggregates = &group->aggregates;
    Entry *entry = table_find(&group->table, &work->keys, row);
    bool is_new = !entry;
    if (G_UNLIKELY(is_new))
        entry = table_add(&group->table, work->keys.keys[row], work->keys.hashes[row],
                          aggregates->count * sizeof(Cell));
    Cell *states = (Cell *)(void *)entry->value;
    for (uint32_t i = 0; G_UNLIKELY(is_new) && i < aggregates->count; i++)
        states[i] = i < aggregates->key.count ? cell_keep(group, CELL_NULL, work->values[i][row])
                                              : fold_start(&aggregates->folds[i]);
    bool has_distinct = false;
    for (uint32_t i = aggregates->key.count; i < aggregates->count; i++) {
        const Fold *fold = &aggregates->folds[i];
        Cell old = states[i];
        if (fold->kind == FOLD_COUNT)
            states[i].integer += !work->values[i] || !work->values[i][row].mark;
        else if (fold->kind == FOLD_DISTINCT)
            has_distinct = true;
        else if (fold_in(context, fold, &states[i], work->values[i][row]))
            states[i] = cell_keep(group, old, states[i]);
    }
    for (uint32_t i = 0; G_UNLIKELY(has_distinct) && i < aggregates->count; i++)
        if (aggregates->folds[i].kind == FOLD_DISTINCT && !work->values[i][row].mark &&
            !table_find(&group->table, &work->distinct[i], row))
            table_add(&group->table, work->distinct[i].keys[row], work->distinct[i].hashes[row], 0);
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Group *group = tranche_plan(context);
    const Work *work = tranche_work(context);
    for (uint32_t row = 0; row < block->rows; row++) {
        if (G_LIKELY(!work->bad[row]))
            row_fold(context, group, work, row);
        if (G_UNLIKELY(table_is_full(&group->table,
                                     group->memory / 8 * 3 - MIN(group->text_bytes, group->memory / 8 * 3))))
            table_flush(group);
    }
    return sorter_result(context, group->sorter);
}

static void state_merge(TrancheContext *context, const Aggregates *aggregates, Cell value,
                        Cell *const *columns, uint32_t row) {
    const char *text = value.text + aggregates->count * sizeof(Cell);
    for (uint32_t i = 0; i < aggregates->count; i++) {
        Cell cell, *state = &columns[i][row];
        memcpy(&cell, value.text + i * sizeof cell, sizeof cell);
        if (cell.size)
            cell.text = text;
        text += cell.size;
        if (fold_in(context, &aggregates->folds[i], state, cell) && state->size)
            state->text = memcpy(tranche_alloc(context, state->size), state->text, state->size);
    }
}

/* Takes all the entries of the next group. */
static void group_take(TrancheContext *context, Group *group, GString *key, GString *last,
                       Cell *const *columns, uint32_t row) {
    key_is_new(key, group->next_key, true);
    for (bool first = true; group->has_next && group->next_key.size >= key->len &&
                            memcmp(group->next_key.text, key->str, key->len) == 0;
         group->has_next = sorter_next(group->sorter, &group->next_key, &group->next_value)) {
        uint16_t fold;
        if (group->next_key.size == key->len)
            state_merge(context, &group->aggregates, group->next_value, columns, row);
        else if (key_is_new(last, group->next_key, first)) {
            memcpy(&fold, last->str + key->len, sizeof fold);
            columns[fold][row].integer++;
            first = false;
        }
    }
}

static TrancheResult run(TrancheContext *context, uint32_t rows) {
    Group *group = tranche_plan(context);
    const Aggregates *aggregates = &group->aggregates;
    g_autoptr(GString) key = g_string_new(NULL), last = g_string_new(NULL);
    if (!group->ended) {
        table_flush(group);
        group->has_next = sorter_next(group->sorter, &group->next_key, &group->next_value);
        group->ended = true;
    }
    rows = MIN(rows, sorter_left(group->sorter) + 1);
    Cell **columns = NEW(context, Cell *, aggregates->count);
    for (uint32_t i = 0; i < aggregates->count; i++)
        columns[i] = NEW(context, Cell, rows);
    TrancheBlock *block = NEW(context, TrancheBlock, 1);
    *block = (TrancheBlock){0, aggregates->count, (const Cell *const *)columns};
    /* With no key there is one group, even of no rows. */
    for (; block->rows < rows && (group->has_next || (!aggregates->key.count && !group->gave_any));
         block->rows++) {
        for (uint32_t i = 0; i < aggregates->count; i++)
            columns[i][block->rows] = fold_start(&aggregates->folds[i]);
        if (group->has_next)
            group_take(context, group, key, last, columns, block->rows);
        group->gave_any = true;
    }
    tranche_set_work(context, block);
    tranche_took(context, block->rows);
    return sorter_result(context, group->sorter);
}

static TrancheResult decode(TrancheContext *context) {
    const Aggregates *aggregates = &((Group *)tranche_plan(context))->aggregates;
    const TrancheBlock *states = tranche_work(context);
    const Cell **columns =
        formulas_evaluate(context, &(Formulas){aggregates->results, aggregates->result_count}, states);
    memmove(columns + aggregates->key.count, columns + states->width,
            aggregates->result_count * sizeof *columns);
    tranche_put_block(context, 0, NULL, states->rows, columns);
    return TRANCHE_FINISHED;
}

static void stop(TrancheContext *context) {
    Group *group = tranche_plan(context);
    table_drop(group);
    sorter_free(group->sorter);
    *group = (Group){group->aggregates, group->memory};
}

const TrancheStage group_stage = {
    "group",
    "1",
    "Give one row for each key, with sums, counts and the like",
    (const TrancheParam[]){{"by", .flags = TRANCHE_LIST,
                            .description = "The columns of the key; without them, all rows are one group"},
                           {"compute", TRANCHE_STRING, TRANCHE_MAP | TRANCHE_EXPRESSION,
                            "COLUMN: EXPRESSION, with count, sum, avg, min, max, first and last"},
                           MEMORY_SETTING,
                           {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_HOLDS,
    .describe = describe,
    .stop = stop,
    .receive = receive,
    .run = run,
    .prepare = prepare,
    .decode = decode,
};

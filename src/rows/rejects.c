/* Rows that a stage refuses. They go to its error port if that is wired. Otherwise they count against the
 * step's skip-limit, and go to its file of rejects. */
#include "rows/pipeline.h"

#include "common/text.h"

/* The columns of the stage that writes that file. */
static const TrancheColumn reject_columns[] = {{"line", TRANCHE_INTEGER}, {"reason", TRANCHE_STRING},
                                               {"raw", TRANCHE_STRING},   {"stage", TRANCHE_STRING},
                                               {"file", TRANCHE_STRING},  {"header", TRANCHE_STRING}};

TranchePlace worker_locate(Worker *worker, uint32_t origin) {
    const Cell *const *held = worker->places;
    const Stage *source = worker->phase->source;
    TranchePlace place = {.line = worker->position + origin + 1, CELL_NULL};
    if (held[PLACE_LINE])
        place = (TranchePlace){(const char *)(intptr_t)held[PLACE_FILE][origin].integer,
                               held[PLACE_HEADER] ? (const char *)(intptr_t)held[PLACE_HEADER][origin].integer
                                                  : NULL,
                               (uint64_t)held[PLACE_LINE][origin].integer,
                               held[PLACE_RAW] ? held[PLACE_RAW][origin] : CELL_NULL};
    else if (source->calls.locate)
        source->calls.locate(context_of(&worker->hands[source->index]), origin, &place);
    return place;
}

static void append_quoted(GString *line, bool first, const char *text) {
    g_autoptr(GString) field = g_string_new(text);
    bool quotes = text && (!*text || strpbrk(text, ",\"\r\n"));
    g_string_replace(field, "\"", "\"\"", 0);
    g_string_append_printf(line, quotes ? "%s\"%s\"" : "%s%s", first ? "" : ",", field->str);
}

/* A row that never was text is shown as a line of CSV. */
static TranchePlace reject_place(Worker *worker, const Reject *reject) {
    TranchePlace place = worker_locate(worker, reject->origin);
    const TrancheBlock *input = &reject->input.view;
    if (!place.raw.mark || input->width == 0)
        return place;
    const Schema *schema = &INLET(reject->stage, 0)->schema;
    g_autoptr(GString) header = g_string_new(NULL), raw = g_string_new(NULL), text = g_string_new(NULL);
    for (uint32_t i = 0; i < input->width; i++) {
        Cell cell = input->columns[i] ? input->columns[i][reject->row] : CELL_NULL;
        if (!cell.mark)
            cell_append(g_string_truncate(text, 0), COLUMN(schema, i)->type, cell);
        append_quoted(header, i == 0, COLUMN(schema, i)->name);
        append_quoted(raw, i == 0, cell.mark ? NULL : text->str);
    }
    place.header = arena_copy(&worker->arena, header->str, header->len);
    place.raw = cell_copy_text(&worker->arena, raw->str, raw->len);
    return place;
}

static int compare_rows(const void *a, const void *b) {
    return (int)((const Reject *)a)->row - (int)((const Reject *)b)->row;
}

static int compare_origins(const void *a, const void *b) {
    return (int)((const Reject *)a)->origin - (int)((const Reject *)b)->origin;
}

static Cell **columns_new(Arena *arena, unsigned width, uint32_t rows) {
    Cell **columns = arena_array(arena, Cell *, width);
    for (unsigned i = 0; i < width; i++)
        columns[i] = arena_array(arena, Cell, rows);
    return columns;
}

static Cell valid_text(Arena *arena, Cell text) {
    g_autofree char *valid = text.size ? g_utf8_make_valid(text.text, text.size) : NULL;
    return valid ? cell_string(arena, valid) : text;
}

static void divert(Hand *hand) {
    const Schema *schema = &hand->stage->errors;
    Arena *arena = hand->arena;
    uint32_t count = hand->rejects->len, width = schema->columns->len,
             *origins = arena_array(arena, uint32_t, count);
    Cell **columns = columns_new(arena, width, count);
    int file = schema_find(schema, "error_file"), line = schema_find(schema, "error_line"),
        reason = schema_find(schema, "error_reason"), raw = schema_find(schema, "error_raw");
    for (uint32_t row = 0; row < count; row++) {
        const Reject *reject = &g_array_index(hand->rejects, Reject, row);
        const TrancheBlock *input = &reject->input.view;
        TranchePlace place = reject_place(hand->worker, reject);
        for (uint32_t i = 0; i < width; i++)
            columns[i][row] =
                i < input->width && input->columns[i] ? input->columns[i][reject->row] : CELL_NULL;
        columns[file][row] = valid_text(arena, cell_string(arena, place.file));
        columns[line][row] = cell_integer((int64_t)place.line);
        columns[reason][row] = valid_text(arena, cell_string(arena, reject->reason));
        columns[raw][row] = valid_text(arena, place.raw);
        origins[row] = reject->origin;
    }
    Block *given = &hand->given[error_outlet(hand->stage)];
    *given = block_merge(arena, *given, (Block){{count, width, (const Cell *const *)columns}, origins});
}

void rejects_route(Hand *hand) {
    GArray *rejects = hand->rejects;
    unsigned kept = 0;
    if (rejects->len == 0)
        return;
    /* The sort is stable, so a row keeps its first reason. */
    g_array_sort(rejects, compare_rows);
    ARRAY_FOREACH(Reject, reject, rejects)
        if (reject->row < hand->input.view.rows &&
            (!kept || reject->row != g_array_index(rejects, Reject, kept - 1).row))
            g_array_index(rejects, Reject, kept++) = *reject;
    g_array_set_size(rejects, kept);
    if (OUTLET(hand->stage, error_outlet(hand->stage))->wired)
        divert(hand);
    else
        g_array_append_vals(hand->worker->rejects, rejects->data, kept);
    g_array_set_size(rejects, 0);
}

void rejects_add_stage(Pipeline *pipeline) {
    g_autoptr(GString) fields = g_string_new(NULL);
    record_put(fields, "type", REJECTS_STAGE);
    record_put(fields, "line", record_get(pipeline->plan, "rejects-line"));
    record_put(fields, "set", "path");
    record_put(fields, "to", record_get(pipeline->plan, "rejects"));
    Stage *stage = pipeline->rejects = stage_new(pipeline, "rejects", NULL, record_of(fields));
    for (size_t i = 0; i < G_N_ELEMENTS(reject_columns); i++)
        schema_add(&INLET(stage, 0)->schema, reject_columns[i].name, reject_columns[i].type);
}

static char *reject_describe(Worker *worker, const Reject *reject) {
    TranchePlace place = worker_locate(worker, reject->origin);
    g_autofree char *whole =
        g_strdup_printf("%s%s %" PRIu64 ": %s: %s", place.file ?: "", place.file ? ", line" : "row",
                        place.line, reject->stage->name, reject->reason);
    return text_display(whole, 640);
}

static void rejects_write(Worker *worker, uint32_t count) {
    Arena *arena = &worker->arena;
    Cell **columns = columns_new(arena, G_N_ELEMENTS(reject_columns), count);
    for (uint32_t row = 0; row < count; row++) {
        const Reject *reject = &g_array_index(worker->rejects, Reject, row);
        TranchePlace place = reject_place(worker, reject);
        const Cell cells[] = {cell_integer((int64_t)place.line),
                              cell_string(arena, reject->reason),
                              place.raw,
                              cell_string(arena, reject->stage->name),
                              cell_string(arena, place.file),
                              cell_string(arena, place.header)};
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
            columns[i][row] = cells[i];
    }
    Hand *hand = &worker->hands[worker->pipeline->rejects->index];
    hand_begin(hand, 0);
    if (hand_prepare(hand, 0, (Block){{count, G_N_ELEMENTS(reject_columns), (const Cell *const *)columns}}))
        hand_receive(hand);
}

void rejects_settle(Worker *worker, int64_t cut) {
    Pipeline *pipeline = worker->pipeline;
    uint64_t limit = (uint64_t)record_number(pipeline->plan, "skip-rows", INT64_MAX);
    g_autofree char *last = NULL;
    uint32_t count = 0;
    g_array_sort(worker->rejects, compare_origins);
    ARRAY_FOREACH(Reject, reject, worker->rejects) {
        if (reject->origin > cut || last)
            break;
        count++;
        ((Stage *)reject->stage)->counts[COUNT_REJECTED]++;
        pipeline->first_reject = pipeline->first_reject ?: reject_describe(worker, reject);
        if (++pipeline->rejected > limit)
            last = reject_describe(worker, reject);
        if (pipeline->shown && pipeline->rejected <= 20) {
            g_autofree char *text = reject_describe(worker, reject);
            record_put(pipeline->shown, "rejected", text);
        }
    }
    if (count > 0 && pipeline->rejects)
        rejects_write(worker, count);
    if (last && limit == 0)
        failure_set(&worker->failure, TRANCHE_FUNCTIONAL_ERROR, "bad-row", "%s", last);
    else if (last)
        failure_set(&worker->failure, TRANCHE_FUNCTIONAL_ERROR, "bad-row",
                    "%s (that is one more than the skip-limit of %" PRIu64 ")", last, limit);
}

void rejects_judge_share(Pipeline *pipeline) {
    const char *percent = record_get(pipeline->plan, "skip-percent");
    Totals totals = pipeline_totals(pipeline);
    Decimal share, allowed;
    if (percent && decimal_parse(percent, strlen(percent), &share) &&
        decimal_multiply(share, (Decimal){totals.read}, &allowed) &&
        decimal_compare((Decimal){(__int128)totals.rejected * 100}, allowed) > 0)
        failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "bad-row",
                    "%" PRIu64 " of %" PRIu64
                    " rows were rejected, more than the skip-limit of %s%%; the first is %s",
                    totals.rejected, totals.read, percent, pipeline->first_reject);
}

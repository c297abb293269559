/* Works out every stage's columns, forwards; and then which of them anything reads, backwards. */
#include "rows/pipeline.h"

static const TrancheColumn error_columns[] = {{"error_file", TRANCHE_STRING},
                                              {"error_line", TRANCHE_INTEGER},
                                              {"error_reason", TRANCHE_STRING},
                                              {"error_raw", TRANCHE_STRING}};

static void edge_map(Stage *stage, Inlet *inlet, Edge *edge) {
    g_assert(inlet->edges->pdata[0]);
    const Schema *from = outlet_schema(edge->from, edge->outlet);
    const Stage *first = ((const Edge *)inlet->edges->pdata[0])->from;
    bool is_first = edge == inlet->edges->pdata[0];
    edge->map = arena_zeros(&stage->pipeline->arena, unsigned, inlet->schema.columns->len);
    for (unsigned i = 0; i < inlet->schema.columns->len; i++) {
        const TrancheColumn *column = COLUMN(&inlet->schema, i);
        int index = is_first ? (int)i : schema_find(from, column->name);
        TrancheType type = index >= 0 ? COLUMN(from, index)->type : TRANCHE_UNKNOWN;
        edge->map[i] = (unsigned)MAX(index, 0);
        if (index < 0 && !from->open)
            stage_complain(
                stage, 0,
                "%s gives the column %.80s and %s does not; inputs that are merged need the same columns",
                first->name, column->name, edge->from->name);
        else if (type != column->type && type != TRANCHE_UNKNOWN && column->type != TRANCHE_UNKNOWN)
            stage_complain(stage, 0, "the column %.80s is of type %s from %s, and %s from %s", column->name,
                           type_name(column->type), first->name, type_name(type), edge->from->name);
    }
    ARRAY_FOREACH(TrancheColumn, column, from->columns)
        if (!is_first && !inlet->schema.open && schema_find(&inlet->schema, column->name) < 0)
            stage_complain(
                stage, 0,
                "%s gives the column %.80s and %s does not; inputs that are merged need the same columns",
                edge->from->name, column->name, first->name);
}

static void inlet_settle(Stage *stage, Inlet *inlet) {
    const Edge *first = inlet->edges->len ? inlet->edges->pdata[0] : NULL;
    if (first)
        schema_copy(&inlet->schema, outlet_schema(first->from, first->outlet));
    inlet->schema.open |= !first && !stage->viewport && stage != stage->pipeline->rejects;
    POINTERS_FOREACH(Edge, edge, inlet->edges)
        edge_map(stage, inlet, edge);
}

/* Columns of an earlier error port give way to the new ones. */
static void errors_settle(Stage *stage) {
    if (!stage_is_reader(stage))
        schema_copy(&stage->errors, &INLET(stage, 0)->schema);
    for (size_t i = 0; i < G_N_ELEMENTS(error_columns); i++)
        if (schema_find(&stage->errors, error_columns[i].name) < 0)
            schema_add(&stage->errors, error_columns[i].name, error_columns[i].type);
        else
            *COLUMN(&stage->errors, schema_find(&stage->errors, error_columns[i].name)) = error_columns[i];
}

void stage_settle_columns(Stage *stage) {
    Hand hand;
    hand_init(&hand, stage, NULL);
    ARRAY_FOREACH(Inlet, inlet, stage->inlets)
        inlet_settle(stage, inlet);
    size_t problems = stage->pipeline->problems->len;
    TrancheResult result = TRANCHE_FINISHED;
    if (!stage->unknown && stage->calls.describe)
        result = stage->calls.describe(context_of(&hand));
    else if (!stage->unknown)
        columns_keep(context_of(&hand), -1, NULL);
    bool failed = result != TRANCHE_FINISHED && result != TRANCHE_FINISHED_WITH_WARNINGS;
    if (failed && (hand.reason || stage->pipeline->problems->len == problems))
        stage_complain(stage, hand.line, "%s", hand.reason ?: "it gave no reason");
    if (failed && result != TRANCHE_FUNCTIONAL_ERROR && problems == 0)
        hand_judge(&hand, result, &stage->pipeline->failure);
    stage->output.open |= failed || stage->unknown;
    stage->described = true;
    errors_settle(stage);
    g_free(hand.reason);
    g_free(hand.code);
}

void stage_settle_wants(Stage *stage) {
    for (unsigned i = 0; i < stage->recipes->len; i++) {
        const Recipe *recipe = &g_array_index(stage->recipes, Recipe, i);
        if (WANTED(&stage->output, i) && recipe->kept >= 0)
            WANTED(&INLET(stage, 0)->schema, recipe->kept) = true;
        if (WANTED(&stage->output, i) && recipe->port >= 0)
            WANTED(&INLET(stage, recipe->port)->schema, recipe->copied) = true;
    }
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        bool first = inlet == INLET(stage, 0);
        inlet->schema.wants_rest |= first && stage->keeps_all && stage->output.wants_rest;
        if (!stage_has(stage, TRANCHE_STAGE_SPARSE) || (first && OUTLET(stage, error_outlet(stage))->wired))
            schema_want_all(&inlet->schema);
    }
}

/* Tells the stages before it what it needs of them. */
static void pass_wants_back(Stage *stage) {
    const Pipeline *pipeline = stage->pipeline;
    bool rejects = !stage_has(stage, TRANCHE_STAGE_NEVER_REJECTS);
    bool shows_raw = rejects && (pipeline->rejects || OUTLET(stage, error_outlet(stage))->wired);
    stage->carries_place |= rejects;
    stage->carries_raw |= shows_raw;
    stage->is_side &= !stage_is_writer(stage);
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        POINTERS_FOREACH(const Edge, edge, inlet->edges) {
            Schema *from = outlet_schema(edge->from, edge->outlet);
            for (unsigned i = 0; i < inlet->schema.columns->len; i++)
                WANTED(from, edge->map[i]) |= WANTED(&inlet->schema, i);
            from->wants_rest |= inlet->schema.wants_rest;
            edge->from->carries_place |= stage->carries_place;
            edge->from->carries_raw |= stage->carries_raw;
            edge->from->is_side &= stage->is_side || inlet->port->kind == TRANCHE_TABLE;
        }
    }
}

bool pipeline_describe(Pipeline *pipeline) {
    POINTERS_FOREACH(Stage, stage, pipeline->stages)
        stage_settle_columns(stage);
    if (pipeline->rejects)
        stage_settle_columns(pipeline->rejects);
    if (pipeline->problems->len > 0 || pipeline->mode == MODE_CHECK)
        return pipeline->problems->len == 0;

    POINTERS_FOREACH(Stage, stage, pipeline->stages) {
        ARRAY_FOREACH(Outlet, outlet, stage->outlets)
            stage->is_side |= outlet->wired;
        /* Its rows have no raw text, so the file of rejects shows their cells. */
        if (pipeline->rejects && stage_is_reader(stage) && !stage->calls.locate)
            schema_want_all(&stage->output);
    }
    for (unsigned i = pipeline->stages->len; i-- > 0;) {
        stage_settle_wants(pipeline->stages->pdata[i]);
        pass_wants_back(pipeline->stages->pdata[i]);
    }
    return true;
}

void rows_check(const RowsHost *host, Record plan, GString *out) {
    Pipeline *pipeline = pipeline_new(host, plan, MODE_CHECK);
    files_check_distinct(pipeline);
    pipeline_describe(pipeline);
    record_append(out, record_of(pipeline->problems));
    POINTERS_FOREACH(Stage, stage, pipeline->all) {
        const Schema *schema =
            stage_is_writer(stage) && !stage_is_reader(stage) ? &INLET(stage, 0)->schema : &stage->output;
        record_put(out, "stage", stage->name);
        record_put(out, "open", schema->open ? "true" : NULL);
        ARRAY_FOREACH(TrancheColumn, column, schema->columns) {
            g_autofree char *text = g_strconcat(column->name, column->type == TRANCHE_UNKNOWN ? NULL : ": ",
                                                type_name(MIN(column->type, TRANCHE_BYTES)), NULL);
            record_put(out, "column", text);
        }
    }
    pipeline_free(pipeline);
}

/* Shows the first rows at one port. Only the stages that lead there run, and no writer does. */
#include "rows/pipeline.h"

#include "common/text.h"

#define CELL_BYTES_MAX (4 * KIB)

static TrancheResult describe(TrancheContext *context) {
    const Stage *stage = hand_of(context)->stage;
    ARRAY_FOREACH(TrancheColumn, column, INLET(stage, 0)->schema.columns) {
        record_put(stage->pipeline->shown, "heading", column->name);
        record_put(stage->pipeline->shown, "type", type_name(MIN(column->type, TRANCHE_BYTES)));
    }
    return TRANCHE_FINISHED;
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    unsigned *left = tranche_plan(context);
    g_autoptr(GString) cells = g_string_new(NULL);
    uint32_t rows = MIN(block->rows, *left);
    for (uint32_t row = 0; row < rows && tranche_get_row(context); row++) {
        for (uint32_t column = 0; column < block->width; column++) {
            const char *text = tranche_get_text(context, (int32_t)column);
            g_autofree char *valid =
                g_utf8_make_valid(text ?: "", (gssize)text ? strnlen(text, CELL_BYTES_MAX) : 0);
            record_put(cells, text ? "cell" : "null", valid);
        }
    }
    record_append(hand_of(context)->stage->pipeline->outputs, record_of(cells));
    if ((*left -= rows) == 0)
        tranche_enough(context, rows);
    return TRANCHE_FINISHED;
}

static const TrancheStage screen_stage = {"preview", .flags = TRANCHE_STAGE_NEVER_REJECTS,
                                          (const TranchePort[]){{"in"}, {0}}, describe, .receive = receive};

static void screen_wire(Stage *screen, Stage *target, const char *port) {
    unsigned outlet = 0;
    while (port && outlet < target->outlets->len && !streq(OUTLET(target, outlet)->name, port))
        outlet++;
    if (!port && stage_is_writer(target)) {
        screen->merge = target->merge;
        POINTERS_FOREACH(const Edge, edge, INLET(target, 0)->edges)
            *stage_wire(screen, 0, edge->from, edge->outlet) = *edge;
    } else if (outlet < target->outlets->len)
        stage_wire(screen, 0, target, outlet);
    else
        stage_complain(target, 0, "it has no port \"%.80s\"", port);
}

static void keep_what_leads_to(Pipeline *pipeline, Stage *screen) {
    screen->replayed = true;
    for (unsigned i = pipeline->stages->len; i-- > 0;) {
        Stage *stage = pipeline->stages->pdata[i];
        if (!stage->replayed)
            g_ptr_array_remove_index(pipeline->stages, i);
        else if (stage != screen && stage_is_writer(stage))
            stage_complain(
                stage, 0,
                "a preview writes nothing, so it cannot show what follows from this writer's errors");
        for (unsigned j = 0; stage->replayed && j < stage->inlets->len; j++)
            POINTERS_FOREACH(const Edge, edge, INLET(stage, j)->edges)
                edge->from->replayed = true;
    }
}

static bool lacks_values(const Stage *stage) {
    ARRAY_FOREACH(Setting, setting, stage->settings)
        if (g_str_has_prefix(setting->value, UNKNOWN_PATH))
            return true;
    return stage->unknown;
}

void rows_preview(const RowsHost *host, Record plan, unsigned stage, const char *port, unsigned rows,
                  GString *out) {
    Pipeline *pipeline = pipeline_new(host, plan, MODE_PREVIEW);
    Stage *target = pipeline->all->pdata[stage],
          *screen = stage_new(pipeline, "preview", &screen_stage, (Record){0});
    pipeline->shown = out;
    screen->plan = &rows;
    screen_wire(screen, target, port);
    g_ptr_array_add(pipeline->stages, screen);
    keep_what_leads_to(pipeline, screen);
    POINTERS_FOREACH(Stage, own, pipeline->stages)
        if (lacks_values(own))
            stage_complain(
                own, 0,
                "a preview needs its values: give the parameters as KEY=VALUE; what steps give is not known");
    if (pipeline->problems->len == 0)
        phases_plan(pipeline);
    pipeline_staff(pipeline);
    if (pipeline->problems->len == 0 && pipeline_describe(pipeline))
        pipeline_work(pipeline, NULL);
    record_append(out, record_of(pipeline->problems));
    record_append(out, record_of(pipeline->outputs));
    record_put(out, "refused", pipeline->failure.result ? pipeline->failure.text : NULL);
    rows_close(pipeline);
}

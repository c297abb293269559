/* Orders the sources. Each runs to its end before the next begins, and nothing queues between stages, so no
 * graph can deadlock. Where one input must be whole before another begins and no order of the sources gives
 * that, the later one is held back, on disk if need be. */
#include "rows/pipeline.h"

void phase_free(Phase *phase) {
    g_ptr_array_unref(phase->stages);
    g_ptr_array_unref(phase->after);
    g_free(phase->mark);
    g_free(phase);
}

static void add_all(GPtrArray *set, const GPtrArray *more) {
    POINTERS_FOREACH(void, item, more)
        if (!g_ptr_array_find(set, item, NULL))
            g_ptr_array_add(set, item);
}

static bool follows(Phase *late, const Phase *early, unsigned visit) {
    if (late == early || late->visit == visit)
        return late == early;
    late->visit = visit;
    POINTERS_FOREACH(Phase, before, late->after)
        if (follows(before, early, visit))
            return true;
    return false;
}

static bool can_follow(const GPtrArray *later, const GPtrArray *earlier) {
    static unsigned visits;
    POINTERS_FOREACH(const Phase, late, later)
        POINTERS_FOREACH(Phase, early, earlier)
            if (follows(early, late, ++visits))
                return false;
    return true;
}

static void stage_place(Stage *stage, GPtrArray *order, GPtrArray *phases);

static void edge_hold(Stage *stage, Edge *edge, GPtrArray *order, GPtrArray *phases) {
    Stage *hold = stage_new(stage->pipeline, stage->name, NULL, RECORD_LITERAL("type=" HOLD_STAGE));
    hold->line = stage->line;
    if (hold->unknown)
        return;
    *stage_wire(hold, 0, edge->from, edge->outlet) = *edge;
    *edge = (Edge){hold, 0, .shares = 1};
    OUTLET(hold, 0)->wired = true;
    stage_place(hold, order, phases);
}

/* Tables come first. Then come the edges of the first input one by one, if it is merged in order. */
static GPtrArray *inputs_order(Stage *stage, GPtrArray *order, GPtrArray *phases) {
    g_autoptr(GPtrArray) earlier = g_ptr_array_new();
    GPtrArray *all = g_ptr_array_new();
    for (int tables = 1; tables >= 0; tables--) {
        ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
            for (unsigned i = 0; (inlet->port->kind == TRANCHE_TABLE) == tables && i < inlet->edges->len;
                 i++) {
                Edge *edge = inlet->edges->pdata[i];
                if (!can_follow(edge->from->feeds, earlier))
                    edge_hold(stage, edge, order, phases);
                for (unsigned j = 0; j < edge->from->feeds->len && stage->pipeline->problems->len == 0; j++)
                    add_all(((Phase *)edge->from->feeds->pdata[j])->after, earlier);
                add_all(all, edge->from->feeds);
                if (stage->merge != MERGE_MIXED && inlet == INLET(stage, 0))
                    add_all(earlier, all);
            }
        }
        add_all(earlier, all);
    }
    return all;
}

static void stage_place(Stage *stage, GPtrArray *order, GPtrArray *phases) {
    g_autoptr(GPtrArray) inputs = inputs_order(stage, order, phases);
    g_ptr_array_add(order, stage);
    POINTERS_FOREACH(Phase, phase, inputs)
        g_ptr_array_add(phase->stages, stage);
    /* Even a stage that holds its rows gives its errors at once. */
    if (!stage_has(stage, TRANCHE_STAGE_HOLDS) || OUTLET(stage, error_outlet(stage))->wired)
        add_all(stage->feeds, inputs);
    if (!stage->calls.run && !stage->calls.read)
        return;
    Phase *own = g_memdup2(&(Phase){stage, g_ptr_array_new(), g_steal_pointer(&inputs)}, sizeof *own);
    g_ptr_array_add(phases, own);
    g_ptr_array_add(stage->feeds, own);
}

static void phase_enlist(Pipeline *pipeline, Phase *phase) {
    if (g_ptr_array_find(pipeline->phases, phase, NULL))
        return;
    POINTERS_FOREACH(Phase, before, phase->after)
        phase_enlist(pipeline, before);
    g_ptr_array_add(pipeline->phases, phase);
}

void phases_plan(Pipeline *pipeline) {
    g_autoptr(GPtrArray) given = g_steal_pointer(&pipeline->stages), phases = g_ptr_array_new();
    pipeline->stages = g_ptr_array_new();
    POINTERS_FOREACH(Stage, stage, given)
        stage_place(stage, pipeline->stages, phases);
    POINTERS_FOREACH(Phase, phase, phases)
        phase_enlist(pipeline, phase);
}

static bool is_needed(const Stage *stage, uint8_t *known) {
    bool wired = false, needed = false;
    if (known[stage->index])
        return known[stage->index] - 1;
    POINTERS_FOREACH(const Stage, other, stage->pipeline->stages)
        ARRAY_FOREACH(Inlet, inlet, other->inlets)
            POINTERS_FOREACH(const Edge, edge, inlet->edges) {
                wired |= edge->from == stage;
                needed = needed || (edge->from == stage && !other->closed && is_needed(other, known));
            }
    needed |= stage_is_writer(stage) || !wired;
    known[stage->index] = 1 + needed;
    return needed;
}

bool stage_is_needed(const Stage *stage) {
    g_autofree uint8_t *known = g_new0(uint8_t, stage->pipeline->all->len);
    return is_needed(stage, known);
}

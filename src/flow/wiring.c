/* Connects the stages of a pipeline, and puts them in an order in which rows only flow forwards. */
#include "flow/checker.h"
#include "flow/pipeline.h"

#include "common/text.h"

static void wire_add(StageEntry *stage, const char *input, StageEntry *from, const char *port) {
    g_array_append_vals(stage->wires, &(Wire){g_strdup(input), g_strdup(port), from}, 1);
}

static StageEntry *stage_find(const Step *step, const char *name, Suggestion *suggestion) {
    POINTERS_FOREACH(StageEntry, stage, step->stages) {
        if (stage->viewport || !node_get(stage->node, "name"))
            continue;
        if (streq(stage->name, name))
            return stage;
        suggestion_offer(suggestion, stage->name);
    }
    return NULL;
}

/* STAGE, or STAGE.PORT. */
static bool wire_to(Checker *checker, const Step *step, StageEntry *stage, const char *input,
                    const Node *source) {
    const char *dot = strchr(source->text, '.');
    g_autofree char *name = g_strndup(source->text, strcspn(source->text, "."));
    Suggestion suggestion = {name};
    StageEntry *from = stage_find(step, name, &suggestion);
    if (!from) {
        complain(checker, source, "there is no stage with the name \"%.80s\"%s", name, suggestion.text);
        return false;
    }
    const char *port = dot ? dot + 1 : *from->outputs;
    if (port && (streq(port, ERROR_PORT) || g_strv_contains((const char *const *)from->outputs, port))) {
        wire_add(stage, input, from, port);
        return true;
    }
    g_autofree char *known = g_strjoinv(", ", from->outputs);
    if (!from->broken)
        complain(checker, source, "%s has no port %.80s; it has %s%s" ERROR_PORT, name, port ?: "for rows",
                 known, *known ? ", " : "only ");
    return false;
}

/* After a writer, that is what the writer reads. */
static bool wire_to_previous(Checker *checker, StageEntry *stage, StageEntry *previous) {
    if (previous && *previous->outputs)
        wire_add(stage, *stage->inputs, previous, *previous->outputs);
    for (unsigned i = 0; previous && !*previous->outputs && i < previous->wires->len; i++) {
        const Wire *wire = &g_array_index(previous->wires, Wire, i);
        if (streq(wire->input, *previous->inputs))
            wire_add(stage, *stage->inputs, wire->from, wire->port);
    }
    if (!previous && stage->type)
        complain(checker, stage->node, "%s has nothing to read: start with a reader such as read-csv",
                 stage->name);
    return previous;
}

static bool stage_wire(Checker *checker, const Step *step, StageEntry *stage, StageEntry *previous) {
    bool good = true;
    if (!*stage->inputs && node_get(stage->node, "from"))
        complain(checker, node_get(stage->node, "from"), "%s has no input port, so from is not for it",
                 stage->name);
    for (char **input = stage->inputs; *input; input++) {
        const Node *sources =
            input == stage->inputs ? node_get(stage->node, "from") : node_get(stage->own, *input);
        if (input == stage->inputs && node_count(sources) == 0)
            good &= wire_to_previous(checker, stage, previous);
        for (unsigned i = 0; i < node_count(sources); i++)
            good &= node_at(sources, i)->text && wire_to(checker, step, stage, *input, node_at(sources, i));
    }
    return good;
}

/* `path` holds the stages that lead here. A wire that would close a cycle is dropped. */
static void stage_enlist(Checker *checker, const Step *step, StageEntry *stage, GHashTable *path,
                         GPtrArray *order) {
    if (g_ptr_array_find(order, stage, NULL))
        return;
    g_hash_table_add(path, stage);
    for (unsigned i = 0; i < stage->wires->len; i++) {
        Wire *wire = &g_array_index(stage->wires, Wire, i);
        if (!g_hash_table_contains(path, wire->from)) {
            stage_enlist(checker, step, wire->from, path, order);
            continue;
        }
        complain(checker, node_get(stage->node, "from") ?: stage->node,
                 "the stages have a cycle: %s ends up reading its own rows, through %s", stage->name,
                 wire->from->name);
        g_free(wire->input);
        g_free(wire->port);
        g_array_remove_index(stage->wires, i--);
    }
    g_hash_table_remove(path, stage);
    stage->number = order->len;
    g_ptr_array_add(order, stage);
    POINTERS_FOREACH(StageEntry, inner, step->stages)
        if (inner->viewport == stage)
            stage_enlist(checker, step, inner, path, order);
}

static void check_is_read(Checker *checker, const Step *step, const StageEntry *stage) {
    if (!stage->type || !*stage->outputs || (stage->type->flags & TRANCHE_STAGE_MAY_END))
        return;
    POINTERS_FOREACH(const StageEntry, other, step->stages)
        ARRAY_FOREACH(Wire, wire, other->wires)
            if (wire->from == stage)
                return;
    complain(checker, stage->node,
             "nothing reads the rows of %s: give it a name, and name that in a later stage's from",
             stage->name);
}

void wire_pipeline(Checker *checker, Step *step) {
    StageEntry *previous = NULL;
    bool good = true;
    POINTERS_FOREACH(StageEntry, stage, step->stages) {
        if (stage->viewport)
            continue;
        const StageEntry *first = stage_find(step, stage->name, &(Suggestion){""});
        if (node_get(stage->node, "name") && first != stage)
            complain(checker, node_get(stage->node, "name"), "there is already a stage %s, at line %u",
                     stage->name, first->node->line);
        good &= stage_wire(checker, step, stage, previous) && !stage->broken;
        previous = stage;
    }
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        if (good && !stage->viewport && stage != previous)
            check_is_read(checker, step, stage);

    g_autoptr(GHashTable) path = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    POINTERS_FOREACH(StageEntry, stage, step->stages)
        if (!stage->viewport)
            stage_enlist(checker, step, stage, path, order);
    for (unsigned i = 0; i < order->len; i++)
        step->stages->pdata[i] = order->pdata[i];
}

/* Checks the stages of a pipeline step, one by one. */
#include "flow/checker.h"
#include "flow/pipeline.h"

#include "common/text.h"

const Descriptor *viewport_type(void) {
    static Descriptor type;
    type = (Descriptor){KIND_STAGE,
                        viewport_stage.name,
                        viewport_stage.version,
                        viewport_stage.description,
                        viewport_stage.flags,
                        viewport_stage.settings,
                        .passes = "in:input|out:output"};
    return &type;
}

void stage_entry_free(StageEntry *stage) {
    ARRAY_FOREACH(Wire, wire, stage->wires) {
        g_free(wire->input);
        g_free(wire->port);
    }
    g_array_unref(stage->wires);
    g_strfreev(stage->inputs);
    g_strfreev(stage->outputs);
    node_free(stage->placeholders);
    record_free(stage->columns);
    g_free(stage->name);
    g_free(stage);
}

bool pipeline_any_has(const Step *step, uint32_t flag) {
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        if (!stage->type || (stage->type->flags & flag))
            return true;
    return false;
}

bool pipeline_all_have(const Step *step, uint32_t flag) {
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        if (!(stage->type->flags & flag))
            return false;
    return true;
}

static const Descriptor *type_find(const Checker *checker, const char *name) {
    return streq(name, viewport_stage.name) ? viewport_type() : offer_find(checker, KIND_STAGE, name);
}

static bool is_type(Checker *checker, Node *entry, Step *step) {
    return type_find(checker, entry->key);
}

static void find_type(Checker *checker, StageEntry *stage) {
    bool unknown = false;
    POINTERS_FOREACH(Node, entry, stage->node->children) {
        const Descriptor *type = key_find(stage_keys, entry->key) ? NULL : type_find(checker, entry->key);
        unknown |= !type && !key_find(stage_keys, entry->key);
        if (type && stage->type)
            complain(checker, entry,
                     "a stage is one thing, and this has both %s and %s; start each with \"- \"",
                     stage->type->name, type->name);
        else if (type) {
            stage->type = type;
            stage->own = entry;
        }
    }
    if (!stage->type && !unknown)
        complain(checker, stage->node, "the stage does nothing: give it a type, such as read-csv or filter");
}

/* A list, or a map that is plainly no map of settings, is the value of the first setting. */
static void expand_first_setting(Node *own, const TrancheParam *first) {
    const Node *named = first->name ? node_get(own, first->name) : NULL;
    if (!first->name || !(own->kind == NODE_LIST || (own->kind == NODE_MAP && (first->flags & TRANCHE_MAP) &&
                                                     !(named && named->kind == NODE_MAP))))
        return;
    Node *inner = node_new(own->kind, first->name, NULL, own->line);
    GPtrArray *none = inner->children;
    inner->children = own->children;
    own->children = none;
    own->kind = NODE_MAP;
    g_ptr_array_add(own->children, inner);
}

static bool is_job_name(const Checker *checker, const Step *step, const char *name) {
    Reference reference = {0};
    if (!text_in_list(name, "item|index"))
        return g_str_has_prefix(name, "${") || g_str_has_prefix(name, "params.") ||
               g_str_has_prefix(name, "steps.") || g_str_has_prefix(name, "state.") ||
               text_in_list(name,
                            "error.code|error.message|error.step|batch.id|batch.attempt|batch.submitted");
    bool found = reference_resolve(&(Place){checker->job, step}, name, &reference, &(Fault){0}) == 0;
    g_free(reference.field);
    return found;
}

/* The job's values reach an expression beside its text, and never in it. */
static void bind_names(Checker *checker, Step *step, const Node *node) {
    const char *at = node->text;
    for (char *name; (name = expr_next_name(&at)); g_free(name)) {
        if (streq(name, "'${") || (g_str_has_prefix(name, "${") && at[-1] == '"'))
            complain(checker, node, QUOTED_VALUE);
        else if (!node_get(step->bound, name) && is_job_name(checker, step, name))
            bind_value(checker, step, step->bound, name, node->line);
    }
}

static void check_settings(Checker *checker, Step *step, StageEntry *stage, GStrvBuilder *outputs) {
    expand_first_setting(stage->own, stage->type->params);
    check_inputs(checker, stage->own, stage->type, SHAPE_VALUE, step);
    for (unsigned i = 0; stage->own->kind == NODE_MAP && i < node_count(stage->own); i++) {
        const Node *entry = node_at(stage->own, i);
        const TrancheParam *param = param_find(stage->type->params, entry->key);
        for (unsigned j = 0; param && j < node_count(entry); j++) {
            Node *item = node_at(entry, j);
            if (item->text && (param->flags & TRANCHE_SQL))
                bind_placeholders(checker, step, stage->placeholders, item);
            else if (item->text && (param->flags & TRANCHE_EXPRESSION))
                bind_names(checker, step, item);
            if (!(param->flags & TRANCHE_NAMES_PORTS) || entry->kind != NODE_MAP)
                continue;
            if (!text_is_name(item->key, "-") || text_in_list(item->key, "out|" ERROR_PORT) || j >= PORTS_MAX)
                complain(checker, item,
                         "\"%.80s\" cannot be a port: there may be %d, with letters, digits, _ and -, and "
                         "out and error are taken",
                         item->key, PORTS_MAX);
            g_strv_builder_add(outputs, item->key);
        }
    }
}

static void stage_check(Checker *checker, Step *step, StageEntry *stage) {
    g_autoptr(GStrvBuilder) inputs = g_strv_builder_new(), outputs = g_strv_builder_new();
    g_auto(GStrv) ports =
        g_strsplit(stage->type ? stage->type->passes ?: "" : "in:input|out:output", "|", -1);
    for (char **port = ports; *port; port++) {
        bool gives = g_str_has_suffix(*port, ":output");
        g_strv_builder_add(gives ? outputs : inputs, g_strdelimit(*port, ":", '\0'));
    }
    if (stage->type)
        check_settings(checker, step, stage, outputs);
    stage->inputs = g_strv_builder_end(inputs);
    stage->outputs = g_strv_builder_end(outputs);

    const Node *name = node_get(stage->node, "name"), *copies = node_get(stage->node, "copies");
    if (name && name->text && !text_is_name(name->text, "-"))
        complain(checker, name,
                 "\"%.80s\" is not a name for a stage: use a letter, then letters, digits, _ and -",
                 name->text);
    stage->name = g_strdup(name && name->text ? name->text : stage->type ? stage->type->name : "stage");
    if (copies && stage->type && !streq(copies->text, "1") &&
        (!*stage->inputs || (stage->type->flags & TRANCHE_STAGE_ONE_COPY)))
        complain(checker, copies, "%s must see all its rows itself, so it cannot have copies",
                 stage->type->name);
    for (const char *const *key = (const char *[]){"from", "merge", "copies", "distribute", NULL};
         stage->viewport && *key; key++)
        if (node_get(stage->node, *key))
            complain(checker, node_get(stage->node, *key),
                     "the stages of a viewport are one chain, so %s is not for them", *key);
    if (stage->viewport && (g_strv_length(stage->inputs) != 1 || !*stage->outputs))
        complain(checker, stage->node, "a stage of a viewport needs one input, and must give rows");
}

static void build_list(Checker *checker, Step *step, Node *list, StageEntry *viewport);

static void build_stage(Checker *checker, Step *step, Node *node, StageEntry *viewport) {
    /* "- distinct" is "- distinct: {}". */
    if (node->kind == NODE_TEXT) {
        g_ptr_array_add(node->children, node_new(NODE_TEXT, node->text, "", node->line));
        g_clear_pointer(&node->text, g_free);
        node->kind = NODE_MAP;
    }
    unsigned problems = checker->problems->found->len;
    StageEntry *stage = g_new(StageEntry, 1);
    *stage = (StageEntry){node, .viewport = viewport, .wires = g_array_new(false, false, sizeof(Wire)),
                          node_new(NODE_LIST, NULL, NULL, node->line)};
    g_ptr_array_add(step->stages, stage);
    check_map(checker, node, stage_keys, step, is_type);
    if (node->kind == NODE_MAP)
        find_type(checker, stage);
    /* Its inner stages are no setting, so they move up beside its type. */
    bool has_inner = stage->type == viewport_type();
    Node *inner = has_inner ? node_get(stage->own, "stages") : NULL;
    unsigned index;
    if (inner && g_ptr_array_find(stage->own->children, inner, &index))
        g_ptr_array_add(node->children, g_ptr_array_steal_index(stage->own->children, index));
    stage_check(checker, step, stage);
    if (has_inner && !inner)
        complain(checker, stage->own, "viewport needs stages");
    stage->broken = checker->problems->found->len > problems;
    if (inner)
        build_list(checker, step, inner, stage);
}

static void build_list(Checker *checker, Step *step, Node *list, StageEntry *viewport) {
    if (list->kind != NODE_LIST || list->children->len == 0) {
        complain(checker, list, "%s takes a list of stages, each after a \"- \"", list->key);
        return;
    }
    POINTERS_FOREACH(Node, node, list->children) {
        if (step->stages->len >= STAGES_MAX) {
            complain(checker, node, "a pipeline may have %d stages", STAGES_MAX);
            return;
        }
        build_stage(checker, step, node, viewport);
    }
}

void build_pipeline(Checker *checker, Step *step) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    Fault fault;
    step->bound = node_new(NODE_MAP, NULL, NULL, 0);
    build_list(checker, step, step->own, NULL);
    wire_pipeline(checker, step);
    for (const char *const *key = (const char *[]){"chunk", "skip-limit", NULL}; *key; key++) {
        const char *text = node_text(step->node, *key);
        if (text && !strstr(text, "${") && plan_put_limit(*key, text, scratch, &fault) < 0)
            complain(checker, node_get(step->node, *key), "%s", fault.text);
    }
}

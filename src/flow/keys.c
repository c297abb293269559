/* Checks a definition against the tables of grammar.c. */
#include "flow/checker.h"

#include "common/options.h"
#include "common/text.h"

#define SPLIT_HINT "; within {...} YAML splits at a comma: use block style, or quotes"

typedef struct {
    Node *node;
    Shape shape;
    const TrancheParam *param;
    Step *step;
} Pending;

const Descriptor *offer_find(const Checker *checker, Kind kind, const char *name) {
    return descriptors_find(checker->setting->offers, kind, name);
}

static void check_scalar(Checker *checker, Node *node, const TrancheParam *param, Shape shape, Step *step) {
    g_autoptr(GString) canonical = g_string_new(NULL);
    Fault fault;
    if (node->kind != NODE_TEXT)
        complain(checker, node, "%s takes a single value here%s", param->name,
                 node->kind == NODE_MAP ? "; put text with \": \" or {...} in quotes" : "");
    else if (shape != SHAPE_TEXT)
        g_array_append_vals(checker->pending, &(Pending){node, shape, param, step}, 1);
    else if (value_check(param, node->text, NULL, canonical, &fault) < 0)
        complain(checker, node, "%s: %s", param->name, fault.text);
    else {
        g_free(node->text);
        node->text = g_string_free(g_steal_pointer(&canonical), false);
    }
}

/* "retry: 3" is "retry: {times: 3}". */
static void expand_shorthand(Node *node, const Key *keys) {
    if (*node->text)
        g_ptr_array_add(node->children, node_new(NODE_TEXT, keys->param.name, node->text, node->line));
    POINTERS_FOREACH(Node, child, node->children)
        child->literal = node->literal;
    g_clear_pointer(&node->text, g_free);
    node->kind = NODE_MAP;
}

static void check_one(Checker *checker, Node *node, const Key *key, Step *step) {
    if (key->shape == SHAPE_MAP && node->kind == NODE_TEXT)
        expand_shorthand(node, key->within);
    if (key->shape == SHAPE_MAP)
        check_map(checker, node, key->within, step, NULL);
    else if (key->shape != SHAPE_STEPS && key->shape != SHAPE_OWN)
        check_scalar(checker, node, &key->param, key->shape, step);
}

void check_entry(Checker *checker, Node *node, const Key *key, Step *step) {
    const char *name = key->param.name;
    if (key->many == ONE || (key->many == LIST && node->kind == NODE_TEXT && key->shape != SHAPE_MAP)) {
        check_one(checker, node, key, step);
        return;
    }
    if (streq(node->text, "") && key->many == NAMED)
        expand_shorthand(node, key);
    if (node->kind != (key->many == LIST ? NODE_LIST : NODE_MAP)) {
        complain(checker, node, key->many == LIST ? "%s takes a list" : "%s takes NAME: VALUE pairs", name);
        return;
    }
    POINTERS_FOREACH(Node, child, node->children) {
        if (!child->key || text_is_name(child->key, streq(name, "env") ? "" : "-"))
            check_one(checker, child, key, step);
        else if (!strchr(child->key, ')'))
            complain(checker, child, "\"%.80s\" is not a name for %s: use letters, digits and _", child->key,
                     name);
        else
            complain(checker, child,
                     "\"%.80s\" is the rest of an expression that YAML split at a comma: use block style, or "
                     "quotes",
                     child->key);
    }
}

static void refuse_key(Checker *checker, const Node *entry, const Key *keys) {
    Suggestion suggestion = {entry->key};
    for (const Key *key = keys; key->param.name; key++)
        suggestion_offer(&suggestion, key->param.name);
    for (const TrancheParam *option = submit_options; keys == job_keys && option->name; option++)
        if (file_option_find(option->name))
            suggestion_offer(&suggestion, option->name);
    ARRAY_FOREACH(Descriptor, offer, checker->setting->offers)
        if (offer->kind == (keys == step_keys ? KIND_TASK : keys == stage_keys ? KIND_STAGE : KIND_COUNT))
            suggestion_offer(&suggestion, offer->name);
    bool typed = keys == step_keys || keys == stage_keys;
    checker->problems->lacks_type |= typed;
    complain(checker, entry, "unknown key%s \"%.80s\"%s",
             keys == step_keys    ? " or step type"
             : keys == stage_keys ? " or stage type"
                                  : "",
             entry->key,
             strchr(entry->key, ')')      ? SPLIT_HINT
             : typed && !*suggestion.text ? "; is its plugin installed?"
                                          : suggestion.text);
}

void check_map(Checker *checker, Node *map, const Key *keys, Step *step, KeyTest *also) {
    if (map->kind != NODE_MAP) {
        complain(checker, map, "expected keys such as \"%s:\" here",
                 keys == job_keys ? "steps" : keys->param.name);
        return;
    }
    POINTERS_FOREACH(Node, entry, map->children) {
        const Key *key = key_find(keys, entry->key);
        if (key && key->only_for && step->kind && !(key->only_for & 1U << step->kind))
            complain(checker, entry, "%s is not for a %s step", entry->key, step_kind_name(step));
        else if (key)
            check_entry(checker, entry, key, step);
        else if (!also || !also(checker, entry, step))
            refuse_key(checker, entry, keys);
    }
    for (const Key *key = keys; key->param.name; key++)
        if ((key->param.flags & TRANCHE_REQUIRED) && !node_get(map, key->param.name))
            complain(checker, map, "%s%s%s is missing", map->key ?: "", map->key ? ": " : "",
                     key->param.name);
}

static void check_input(Checker *checker, Node *entry, const TrancheParam *param, Shape shape, Step *step) {
    static const TrancheParam pair = {"value"};
    bool map = param->flags & TRANCHE_MAP,
         many = map || ((param->flags & TRANCHE_LIST) && entry->kind == NODE_LIST);
    if (map && entry->kind != NODE_MAP) {
        complain(checker, entry, "%s takes NAME: VALUE pairs", param->name);
        return;
    }
    for (unsigned i = 0; i < (many ? entry->children->len : 1); i++) {
        Node *item = many ? node_at(entry, i) : entry;
        if (map && streq(item->text, "") && strchr(item->key, ')'))
            complain(checker, item, "\"%.80s\" is the rest of an expression" SPLIT_HINT, item->key);
        else if (item->kind != NODE_TEXT || !(param->flags & (TRANCHE_EXPRESSION | TRANCHE_SQL)))
            check_scalar(checker, item, map && item->text ? &pair : param, shape, step);
    }
}

void check_inputs(Checker *checker, Node *map, const Descriptor *offer, Shape shape, Step *step) {
    if (map->kind == NODE_TEXT && (!*map->text || offer->params->name))
        expand_shorthand(map, &(Key){*offer->params});
    if (map->kind != NODE_MAP) {
        complain(checker, map, "%s takes NAME: VALUE pairs", offer->name);
        return;
    }
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
    POINTERS_FOREACH(Node, entry, map->children) {
        const TrancheParam *param = param_find(offer->params, entry->key);
        Suggestion suggestion = {entry->key};
        for (const TrancheParam *other = offer->params; other->name; other++)
            suggestion_offer(&suggestion, other->name);
        if (!param || !g_hash_table_add(given, (void *)param))
            complain(checker, entry, param ? "%s is given \"%.80s\" twice" : "%s takes no \"%.80s\"%s",
                     offer->name, entry->key, strchr(entry->key, ')') ? SPLIT_HINT : suggestion.text);
        if (param)
            check_input(checker, entry, param, shape, step);
    }
    for (const TrancheParam *param = offer->params; param->name; param++)
        if ((param->flags & TRANCHE_REQUIRED) && !param->default_value &&
            !g_hash_table_contains(given, param))
            complain(checker, map, "%s needs %s", offer->name, param->name);
}

void check_formulas(Checker *checker) {
    ARRAY_FOREACH(Pending, pending, checker->pending) {
        const char *name = pending->param->name;
        Node *node = pending->node;
        bool loop_test = streq(name, "test") && step_is_loop(pending->step);
        Place place = {checker->job, pending->step,
                       loop_test || (!pending->step->parent && streq(name, "outputs"))};
        g_autoptr(GString) canonical = g_string_new(NULL);
        Formula *formula = NULL;
        Fault fault;
        if (node->compiled)
            continue;
        int r = formula_compile(node, pending->shape, &place, &formula, &fault);
        node->compiled = formula;
        node->compiled_free = (GDestroyNotify)formula_free;
        if (r < 0 || (formula_constant(formula) &&
                      value_check(pending->param, formula_constant(formula), NULL, canonical, &fault) < 0))
            complain(checker, node, "%s: %s", node->key ?: name, fault.text);
    }
}

GArray *pending_new(void) {
    return g_array_new(false, false, sizeof(Pending));
}

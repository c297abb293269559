/* Builds the tree of steps, and checks what the tables cannot say. */
#include "flow/checker.h"
#include "flow/pipeline.h"

#include "common/bounds.h"
#include "common/placeholder.h"
#include "common/text.h"

static void build_list(Checker *checker, Step *parent, Node *list);

void step_free(Step *step) {
    if (!step)
        return;
    g_ptr_array_unref(step->children);
    g_ptr_array_unref(step->needs);
    g_ptr_array_unref(step->stages);
    node_free(step->bound);
    step_free(step->rollback);
    g_free(step->name);
    g_free(step);
}

static Step *step_new(Step *parent, StepKind kind, Node *node, const char *role) {
    Step *step = g_new(Step, 1);
    *step = (Step){kind,
                   g_strdup(role),
                   role,
                   node,
                   .parent = parent,
                   .index = parent ? parent->children->len : 0,
                   .children = g_ptr_array_new_with_free_func((GDestroyNotify)step_free),
                   .needs = g_ptr_array_new(),
                   g_ptr_array_new_with_free_func((GDestroyNotify)stage_entry_free)};
    if (parent && streq(role, "rollback"))
        parent->rollback = step;
    else if (parent)
        g_ptr_array_add(parent->children, step);
    return step;
}

const char *step_kind_name(const Step *step) {
    return step->role ?: step->own ? step->own->key : "step";
}

Step *build_sequence(Checker *checker, Step *parent, const char *role, Node *holder, Node *list) {
    Step *step = step_new(parent, STEP_SEQUENCE, holder, role);
    build_list(checker, step, list);
    return step;
}

static void find_kind(Checker *checker, Step *step) {
    bool unknown = false;
    POINTERS_FOREACH(Node, entry, step->node->children) {
        const Key *key = key_find(step_keys, entry->key);
        const Descriptor *task = key ? NULL : offer_find(checker, KIND_TASK, entry->key);
        unknown |= !key && !task;
        if (!task && !(key && key->makes))
            continue;
        if (step->own) {
            complain(checker, entry, "a step is one thing, and this has both %s and %s%s", step->own->key,
                     entry->key, step_is_loop(step) ? "; indent its steps one level more" : "");
            continue;
        }
        step->kind = task ? STEP_TASK : key->makes;
        step->task = task;
        step->own = entry;
    }
    if (!step->own && !unknown)
        complain(checker, step->node, "the step does nothing: give it one of run, shell, steps and so on");
}

static bool check_task(Checker *checker, Node *entry, Step *step) {
    const Descriptor *task = offer_find(checker, KIND_TASK, entry->key);
    if (task)
        check_inputs(checker, entry, task, SHAPE_VALUE, step);
    return task;
}

static void name_step(Checker *checker, Step *step) {
    const Node *name = node_get(step->node, "name");
    bool good = name && text_is_name(name->text, "-");
    step->name = good ? g_strdup(name->text) : g_strdup_printf("%s#%u", step_kind_name(step), checker->steps);
    const Step *namesake = good ? g_hash_table_lookup(checker->job->named, step->name) : NULL;
    if (namesake)
        complain(checker, name, "there is already a step %s, at line %u", step->name, namesake->node->line);
    else if (good)
        g_hash_table_insert(checker->job->named, step->name, step);
    else if (name && name->text)
        complain(checker, name,
                 "\"%.80s\" is not a name for a step: use a letter, then letters, digits, _ and -",
                 name->text);
}

static void build_branches(Checker *checker, Step *step) {
    for (unsigned i = 0; step->own->kind == NODE_LIST && i < node_count(step->own); i++) {
        Node *branch = node_at(step->own, i), *otherwise = node_get(branch, "otherwise");
        if (otherwise ? branch->children->len > 1 || i + 1 < node_count(step->own)
                      : !node_get(branch, "when") || !node_get(branch, "steps"))
            complain(checker, branch, "a branch has when and steps; or, as the last one, only otherwise");
        build_sequence(checker, step, otherwise ? "otherwise" : "when", branch,
                       otherwise ?: node_get(branch, "steps"));
    }
}

static void build_try(Checker *checker, Step *step) {
    Node *catch = node_get(step->node, "catch"), *finally = node_get(step->node, "finally");
    bool clauses = false;
    build_sequence(checker, step, "try", NULL, step->own);
    for (unsigned i = 0; catch && catch->kind == NODE_LIST && i < node_count(catch); i++)
        clauses |= node_get(node_at(catch, i), "on") != NULL;
    for (unsigned i = 0; clauses && i < node_count(catch); i++) {
        Node *clause = node_at(catch, i);
        check_map(checker, clause, catch_keys, step, NULL);
        if (!node_get(clause, "on") && i + 1 < node_count(catch))
            complain(checker, clause, "a clause without on takes every error, so it must be the last");
        build_sequence(checker, step, "catch", clause, node_get(clause, "steps"));
    }
    if (catch && !clauses)
        build_sequence(checker, step, "catch", NULL, catch);
    if (finally)
        build_sequence(checker, step, "finally", NULL, finally);
    if (!catch && !finally)
        complain(checker, step->own, "try needs a catch or a finally beside it");
}

static void check_call(Checker *checker, Step *step) {
    const Descriptor *job = offer_find(checker, KIND_JOB, step->own->text);
    Suggestion suggestion = {step->own->text ?: ""};
    ARRAY_FOREACH(Descriptor, offer, checker->setting->offers)
        if (offer->kind == KIND_JOB)
            suggestion_offer(&suggestion, offer->name);
    if (step->own->text && (!job || streq(job->name, checker->setting->name)))
        complain(checker, step->own, job ? "the job %.80s calls itself" : "there is no job \"%.80s\"%s",
                 step->own->text, suggestion.text);
    if (!job || !job->plugin)
        return;
    if (!node_get(step->node, "params"))
        g_ptr_array_add(step->node->children, node_new(NODE_MAP, "params", NULL, step->own->line));
    check_inputs(checker, node_get(step->node, "params"), job, SHAPE_VALUE, step);
}

/* `path` holds the steps that lead here; those that are finished with are in it with a NULL value. */
static bool find_cycle(Checker *checker, const Step *step, GHashTable *path) {
    void *on_path;
    if (g_hash_table_lookup_extended(path, step, NULL, &on_path)) {
        if (on_path)
            complain(checker, node_get(step->node, "needs"),
                     "needs has a cycle: %s ends up waiting for itself", step->name);
        return on_path;
    }
    g_hash_table_insert(path, (void *)step, (void *)step);
    bool found = false;
    POINTERS_FOREACH(const Step, needed, step->needs)
        found = found || find_cycle(checker, needed, path);
    g_hash_table_insert(path, (void *)step, NULL);
    return found;
}

static void link_needs(Checker *checker, Step *parent) {
    POINTERS_FOREACH(Step, step, parent->children) {
        const Node *needs = node_get(step->node, "needs");
        if (needs && parent->kind != STEP_PARALLEL)
            complain(checker, needs, "needs is for the steps of a parallel; these already run in order");
        for (unsigned i = 0; parent->kind == STEP_PARALLEL && i < node_count(needs); i++) {
            const Node *name = node_at(needs, i);
            Step *needed = name->text ? g_hash_table_lookup(checker->job->named, name->text) : NULL;
            Suggestion suggestion = {name->text ?: ""};
            if (needed && needed->parent == parent) {
                g_ptr_array_add(step->needs, needed);
                continue;
            }
            POINTERS_FOREACH(const Step, sibling, parent->children)
                suggestion_offer(&suggestion, sibling->name);
            complain(checker, name, "needs: there is no step \"%.80s\" in this parallel%s", name->text ?: "",
                     suggestion.text);
        }
    }
    g_autoptr(GHashTable) path = g_hash_table_new(NULL, NULL);
    POINTERS_FOREACH(const Step, step, parent->children)
        find_cycle(checker, step, path);
}

static void build_step(Checker *checker, Step *parent, Node *node) {
    if (node->kind != NODE_MAP || ++checker->steps > STEPS_MAX) {
        if (checker->steps <= STEPS_MAX + 1)
            complain(checker, node,
                     node->kind == NODE_MAP ? "a job may have %d steps"
                                            : "a step has keys, as in \"- run: [true]\"",
                     STEPS_MAX);
        return;
    }
    Step *step = step_new(parent, STEP_NONE, node, NULL);
    find_kind(checker, step);
    name_step(checker, step);
    if (step->kind == STEP_JOB)
        check_call(checker, step);
    check_map(checker, node, step_keys, step, check_task);
    if (step->task)
        bind_task_inputs(checker, step);

    if (step->kind == STEP_SEQUENCE || step->kind == STEP_PARALLEL)
        build_list(checker, step, step->own);
    else if (step_is_loop(step))
        build_list(checker, step, node_get(step->own, "steps"));
    else if (step->kind == STEP_CHOOSE)
        build_branches(checker, step);
    else if (step->kind == STEP_TRY)
        build_try(checker, step);
    else if (step->kind == STEP_PIPELINE)
        build_pipeline(checker, step);
    if (node_get(node, "rollback"))
        build_sequence(checker, step, "rollback", NULL, node_get(node, "rollback"));

    int sources = 0;
    for (const char *const *key = (const char *[]){"items", "range", "files", "output", NULL}; *key; key++)
        sources += node_get(step->own, *key) != NULL;
    if (step->kind == STEP_FOR_EACH && sources != 1)
        complain(checker, step->own, "for-each takes one of items, range, files and output");
}

static void build_list(Checker *checker, Step *parent, Node *list) {
    if (list && list->kind == NODE_TEXT)
        complain(checker, list, "%s takes a list of steps", list->key);
    else if (list && list->kind == NODE_MAP)
        build_step(checker, parent, list);
    for (unsigned i = 0; list && list->kind == NODE_LIST && i < list->children->len; i++)
        build_step(checker, parent, node_at(list, i));
    link_needs(checker, parent);
}

static void check_command(Checker *checker, const Node *run) {
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(4, g_free, true);
    for (unsigned i = 0; i < node_count(run); i++) {
        const Node *word = node_at(run, i);
        bool filled = word->compiled && !formula_constant(word->compiled);
        /* Marked as --each marks what it fills in. */
        g_ptr_array_add(argv, g_strconcat(word->text ?: "", filled ? "{}" : "", NULL));
        if (!filled)
            g_strdelimit(argv->pdata[i], "{", '(');
    }
    if (run->kind == NODE_TEXT ? !*run->text || strchr(run->text, ' ') : argv->len == 0)
        complain(checker, run, "run takes a list, as in [ls, -l]; for a line of shell, use shell");
    else if (placeholder_check_command((const char *const *)argv->pdata, "", &(Fault){0}) < 0)
        complain(checker, run,
                 "${...} in a script would run data as code: use shell, and read the variable \"$NAME\" that "
                 "a parameter or env sets");
}

void check_commands(Checker *checker, const Step *step) {
    if (step->kind == STEP_RUN && step->own->kind != NODE_MAP)
        check_command(checker, step->own);
    const char *script = step->kind == STEP_SHELL ? step->own->text : NULL;
    if (script && (strstr(script, "${steps.") || strstr(script, "${params.") || strstr(script, "${state.") ||
                   strstr(script, "${item}")))
        complain(checker, step->own,
                 "nothing is filled into shell: pass the value with env, and read it as \"$NAME\"; the item "
                 "is \"$ITEM\"");
    POINTERS_FOREACH(const Step, child, step->children)
        check_commands(checker, child);
    if (step->rollback)
        check_commands(checker, step->rollback);
}

/* What a name in an expression means, and whether it can have a value where it stands. */
#include "flow/pipeline.h"

#include "common/text.h"

static const Binding loose = {TRANCHE_STRING, .loose = true};

static bool contains(const Step *outer, const Step *inner) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner;
}

static const Step *child_towards(const Step *outer, const Step *inner) {
    while (inner->parent != outer)
        inner = inner->parent;
    return inner;
}

static bool waits_for(const Step *step, const Step *other, GHashTable *seen) {
    POINTERS_FOREACH(const Step, needed, step->needs)
        if (needed == other || (g_hash_table_add(seen, (void *)needed) && waits_for(needed, other, seen)))
            return true;
    return false;
}

/* Why `target` cannot have run before this place, or NULL. */
static const char *why_not_before(const Place *place, const Step *target) {
    const Step *common = target;
    for (; common->parent && !contains(common, place->step); common = common->parent)
        if (common != target && common->kind == STEP_FOR_EACH)
            return "it is inside a for-each, and has a result for each item";
    /* In a loop, the turn before may have run it. */
    for (const Step *outer = common == target ? common->parent : common; outer; outer = outer->parent)
        if ((outer->kind == STEP_WHILE || outer->kind == STEP_UNTIL) &&
            (outer != place->step || place->after_children))
            return NULL;
    if (common == target)
        return target->rollback && contains(target->rollback, place->step) ? NULL : "it has not ended there";
    if (common == place->step)
        return place->after_children ? NULL : "it runs later";

    const Step *mine = child_towards(common, place->step), *theirs = child_towards(common, target);
    if (mine == common->rollback)
        return common->kind == STEP_FOR_EACH ? "it is inside a for-each, and has a result for each item"
                                             : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    if (common->kind == STEP_PARALLEL)
        return waits_for(mine, theirs, seen) ? NULL : "it runs at the same time; name it in needs";
    if (common->kind == STEP_CHOOSE || (streq(mine->role, "catch") && streq(theirs->role, "catch")))
        return "it is in another branch";
    return theirs->index < mine->index ? NULL : "it runs later";
}

/* Gives -1 if the step has no such output. */
static int output_type(const Step *step, const char *field, Binding *binding, Suggestion *suggestion) {
    const Node *declared = step->role ? NULL : node_get(step->node, "outputs");
    bool open = !declared && (step->kind == STEP_RUN || step->kind == STEP_SHELL || step->kind == STEP_JOB ||
                              pipeline_any_has(step, TRANCHE_STAGE_GIVES_OUTPUTS));
    g_autoptr(GString) known = g_string_new(step->task                    ? step->task->passes
                                            : step->kind == STEP_PIPELINE ? PIPELINE_OUTPUTS
                                                                          : NULL);
    for (unsigned i = 0; declared && declared->kind == NODE_MAP && i < declared->children->len; i++)
        g_string_append_printf(known, "|%s:%s", node_at(declared, i)->key, node_at(declared, i)->text ?: "");
    g_string_append(
        known,
        "|status:string|error:|reason:string|exit_code:integer|approver:string|comment:string|turns:integer");

    g_auto(GStrv) entries = g_strsplit(known->str, "|", -1);
    for (char **entry = entries; *entry; entry++) {
        char *colon = strchr(*entry, ':');
        if (!colon)
            continue;
        *colon = '\0';
        suggestion_offer(suggestion, *entry);
        if (streq(*entry, field)) {
            *binding =
                type_from_name(colon + 1) < 0 ? loose : binding_for((TrancheType)type_from_name(colon + 1));
            return 0;
        }
    }
    *binding = loose;
    return open ? 0 : -1;
}

static int resolve_step(const Place *place, const char *rest, Reference *reference, Fault *fault) {
    const char *dot = strchr(rest, '.');
    g_autofree char *name = g_strndup(rest, strcspn(rest, "."));
    const Step *step = g_hash_table_lookup(place->job->named, name);
    Suggestion suggestion = {step && dot ? dot + 1 : name};
    if (!step) {
        g_autoptr(GList) names = g_hash_table_get_keys(place->job->named);
        for (GList *other = names; other; other = other->next)
            suggestion_offer(&suggestion, other->data);
        return fault_invalid(fault, "there is no step \"%.80s\"%s", name, suggestion.text);
    }
    const char *obstacle = why_not_before(place, step);
    if (obstacle || !dot)
        return obstacle ? fault_invalid(fault, "step %s cannot be read here: %s", name, obstacle)
                        : fault_invalid(fault, "write steps.%s.OUTPUT", name);
    if (output_type(step, dot + 1, &reference->binding, &suggestion) < 0)
        return fault_invalid(fault, "step %s has no output \"%.80s\"%s", name, dot + 1, suggestion.text);
    reference->source = FROM_STEP;
    reference->step = step;
    reference->field = g_strdup(dot + 1);
    return 0;
}

static int resolve_param(const Place *place, const char *name, Reference *reference, Fault *fault) {
    const TrancheParam *param = param_find(job_params(place->job), name);
    Suggestion suggestion = {name};
    for (const TrancheParam *other = job_params(place->job); other->name; other++)
        suggestion_offer(&suggestion, other->name);
    if (!param)
        return fault_invalid(fault, "there is no parameter \"%.80s\"%s", name, suggestion.text);
    *reference = (Reference){FROM_PARAM, .field = g_strdup(param->name), .binding = binding_for(param->type)};
    return 0;
}

static bool is_in_turn(const Place *place, bool of_for_each) {
    if (place->after_children && !of_for_each && step_is_loop(place->step))
        return true;
    for (const Step *step = place->step; step->parent; step = step->parent)
        if (step != step->parent->rollback &&
            (of_for_each ? step->parent->kind == STEP_FOR_EACH : step_is_loop(step->parent)))
            return true;
    return false;
}

static bool is_after_failure(const Step *step) {
    while (step && !text_in_list(step->role ?: "", "catch|finally|rollback"))
        step = step->parent;
    return step;
}

int reference_resolve(const Place *place, const char *name, Reference *reference, Fault *fault) {
    const char *dot = strchr(name, '.'), *field = dot ? dot + 1 : "";
    bool item = streq(name, "item");
    if (*name == '$')
        return fault_invalid(fault, "an expression needs no ${...} within it");
    if (g_str_has_prefix(name, "steps."))
        return resolve_step(place, field, reference, fault);
    if ((item || streq(name, "index")) && is_in_turn(place, item))
        *reference = (Reference){item ? FROM_ITEM : FROM_INDEX,
                                 .binding = item ? loose : binding_for(TRANCHE_INTEGER)};
    else if (g_str_has_prefix(name, "state.") && text_is_name(field, "-."))
        *reference = (Reference){FROM_STATE, .binding = loose};
    else if (text_in_list(name, "error.code|error.message|error.step") && is_after_failure(place->step))
        *reference = (Reference){FROM_ERROR, .binding = loose};
    else if (text_in_list(name, "batch.id|batch.attempt|batch.submitted"))
        *reference =
            (Reference){FROM_BATCH, .binding = binding_for(streq(field, "submitted") ? TRANCHE_TIMESTAMP
                                                                                     : TRANCHE_INTEGER)};
    else if (g_str_has_prefix(name, "error."))
        return fault_invalid(
            fault, "error.code, error.message and error.step are for a catch, a finally or a rollback");
    else if ((item || streq(name, "index")) && !param_find(job_params(place->job), name))
        return fault_invalid(fault, "%s has a value only in the steps of a %s", name,
                             item ? "for-each" : "loop");
    else
        return resolve_param(place, g_str_has_prefix(name, "params.") ? field : name, reference, fault);
    reference->field = g_strdup(field);
    return 0;
}

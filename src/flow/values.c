/* Works out a job's formulas for the step that is running. */
#include "flow/engine.h"

#include "common/text.h"
#include "common/times.h"

static const Frame *turn_of(const Frame *frame, const Step *loop) {
    const Invocation *invocation = frame->invocation;
    while (frame && frame->invocation == invocation && !(frame->is_turn && frame->step == loop))
        frame = frame->outer;
    return frame && frame->invocation == invocation ? frame : NULL;
}

/* A step within a loop is that of the turn under way, or of the last one. With `earlier`, it is that of the
 * turn before, in the innermost loop that is under way. */
static char *key_from(const Frame *frame, const Step *step, bool earlier) {
    const Step *outer = step->parent;
    if (!outer)
        return g_strdup(frame->invocation->key);
    bool looped = step_is_loop(outer) && step != outer->rollback;
    const Frame *turn = looped ? turn_of(frame, outer) : NULL;
    bool goes_back = earlier && turn && outer->kind != STEP_FOR_EACH;
    g_autofree char *base = key_from(frame, outer, earlier && !goes_back);
    if (!looped)
        return step_key(base, step);
    int64_t index =
        turn ? turn->index - goes_back : entry_number(ledger_find(frame->flow->ledger, base), ".turns") - 1;
    g_autofree char *own = turn_key(base, index);
    return step_key(own, step);
}

static const char *read_step(const Frame *frame, const Reference *reference) {
    const Entry *entry = NULL;
    for (int earlier = 0; earlier <= 1 && !entry_get(entry, ".ended"); earlier++) {
        g_autofree char *key = key_from(frame, reference->step, earlier);
        const Entry *found = ledger_find(frame->flow->ledger, key);
        entry = !earlier || entry_get(found, ".ended") ? found : entry;
    }
    g_autofree char *own = g_strconcat(".", reference->field, NULL);
    if (!entry || streq(entry_get(entry, ".status"), status_name(STATUS_WAITING)))
        return NULL;
    return record_get_pair(record_of(entry->fields), ".output", reference->field)
               ?: text_in_list(reference->field, STEP_FACTS) ? entry_get(entry, own)
                                                             : NULL;
}

static const char *read_state(const Frame *frame, const char *key) {
    void *known;
    if (frame->state_read && g_hash_table_lookup_extended(frame->state_read, key, NULL, &known))
        return known;
    g_autoptr(GString) fields = g_string_new(NULL);
    record_put(fields, "scope", frame->invocation->scope);
    record_put(fields, "key", key);
    const char *value = record_get(frame->flow->host->ask("get", record_of(fields)), "value");
    if (frame->state_read)
        g_hash_table_insert(frame->state_read, g_strdup(key), g_strdup(value));
    return value;
}

static const char *read_reference(void *data, const Reference *reference) {
    static Phrase phrase;
    const Frame *frame = data;
    const Outcome *error = frame->error;
    Record order = frame->flow->order;
    switch (reference->source) {
    case FROM_PARAM:
        return record_get(frame->invocation->params, reference->field);
    case FROM_STEP:
        return read_step(frame, reference);
    case FROM_STATE:
        return read_state(frame, reference->field);
    case FROM_ITEM:
        return frame->item;
    case FROM_INDEX:
        /* The test of an until is about the turn that has just ended. */
        snprintf(phrase.text, sizeof phrase.text, "%" PRId64,
                 frame->index + !(frame->is_turn && frame->step->kind == STEP_UNTIL));
        return phrase.text;
    case FROM_ERROR:
        return !error                            ? NULL
               : streq(reference->field, "code") ? error->code
               : streq(reference->field, "step") ? error->step
                                                 : error->message;
    default:
        phrase = time_iso(record_number(order, "submitted", 0) / SECOND * SECOND);
        return streq(reference->field, "submitted") ? phrase.text : record_get(order, streq(reference->field, "id") ? "batch" : "attempt") ?: "0";
    }
}

int value_text(const Frame *frame, const Node *node, const char *escape, GString *out, Fault *fault) {
    int r = node ? formula_evaluate(node->compiled, read_reference, (void *)frame, escape, out, fault) : 0;
    return r < 0 && node->line ? fault_at(fault, "line %u", node->line) : r;
}

int value_number(const Frame *frame, const Node *map, const Key *keys, const char *name, int64_t *number,
                 Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL), checked = g_string_new(NULL);
    const TrancheParam *param = &key_find(keys, name)->param;
    int r = value_text(frame, node_get(map, name), NULL, text, fault);
    if (r > 0 && value_check(param, text->str, NULL, checked, fault) < 0)
        return fault_at(fault, "%s", name);
    if (r > 0)
        *number = value_integer(param->type, checked->str);
    return r;
}

int value_test(const Frame *frame, const Node *node, Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    int r = value_text(frame, node, NULL, text, fault);
    return r <= 0 ? r : streq(text->str, "true");
}

int value_pairs(const Frame *frame, const Node *map, const char *key, GString *out, Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < node_count(map); i++) {
        const Node *entry = node_at(map, i);
        for (unsigned j = 0; j < node_count(entry); j++) {
            int r = value_text(frame, node_at(entry, j), NULL, g_string_truncate(text, 0), fault);
            if (r < 0)
                return r;
            if (r > 0)
                record_put_pair(out, key, entry->key, text->str);
        }
    }
    return 0;
}

int frame_settle_in(Frame *frame, const Node *map, GString *storage, Fault *fault) {
    const Node *directory = node_get(map, "directory"), *env = node_get(map, "env");
    g_autoptr(GString) path = g_string_new(NULL);
    if (!env && !(directory && directory->compiled))
        return 0;
    record_append(storage, frame->env);
    if (value_pairs(frame, env, "variable", storage, fault) < 0)
        return -EINVAL;
    size_t env_size = storage->len;
    if (directory && directory->compiled) {
        int r = value_text(frame, directory, NULL, path, fault);
        if (r <= 0 || path->len == 0)
            return r < 0 ? r : fault_invalid(fault, "line %u: the directory has no value", directory->line);
        if (*path->str != '/' && frame->directory)
            g_string_prepend(g_string_prepend_c(path, '/'), frame->directory);
        record_put_field(storage, path->str);
        frame->directory = storage->str + env_size;
    }
    frame->env = (Record){storage->str, env_size};
    return 0;
}

/* Writes a pipeline step as a plan for the engine for rows, with its values filled in. See rows.h. */
#include "flow/pipeline.h"

#include "common/times.h"

#define GLOB_CHARACTERS "\\*?[{"

typedef struct {
    ValueSource *value;
    void *data;
    GString *text;
    Fault *fault;
} Writer;

static int evaluate(const Writer *writer, const Node *node, const char *escape) {
    g_string_truncate(writer->text, 0);
    return !node            ? 0
           : node->compiled ? writer->value(writer->data, node, escape, writer->text, writer->fault)
                            : VALUE_UNKNOWN;
}

int plan_put_limit(const char *key, const char *given, GString *out, Fault *fault) {
    g_autofree char *text = g_strstrip(g_strdup(given));
    bool chunk = streq(key, "chunk"), percent = !chunk && g_str_has_suffix(text, "%");
    int64_t number;
    Decimal share;
    if (percent)
        text[strcspn(text, " %")] = '\0';
    if (percent && decimal_parse(text, strlen(text), &share) && share.units >= 0 && share.scale < 10 &&
        decimal_compare(share, (Decimal){100}) <= 0)
        record_put(out, "skip-percent", text);
    else if (!percent && g_ascii_string_to_signed(text, 10, chunk, INT64_MAX, &number, NULL))
        record_put_number(out, chunk ? "chunk-rows" : "skip-rows", number);
    else if (chunk && g_ascii_isalpha(text[MAX(strlen(text), 1) - 1]) && span_parse(text, &number) == 0 &&
             number > 0)
        record_put_number(out, "chunk-time", number);
    else
        return fault_invalid(fault, "%s: \"%.80s\" is not a number of rows, or %s", key, given,
                             chunk ? "a time such as 5s" : "a share such as 1%");
    return 0;
}

static int put_step_key(const Writer *writer, const Step *step, const char *key, GString *out) {
    const TrancheParam *param = &key_find(step_keys, key)->param;
    const Node *node = node_get(step->node, key);
    g_autoptr(GString) checked = g_string_new(NULL);
    int r = evaluate(writer, node, NULL);
    if (r == 0 && streq(key, "skip-limit"))
        record_put(out, "skip-rows", "0");
    if (r != 1)
        return MIN(r, 0);
    if (param->type == TRANCHE_STRING)
        return plan_put_limit(key, writer->text->str, out, writer->fault);
    if (value_check(param, writer->text->str, NULL, checked, writer->fault) < 0)
        return fault_at(writer->fault, "%s", key);
    if (param->type != TRANCHE_PATH) {
        record_put_number(out, key, value_integer(param->type, checked->str));
        return 0;
    }
    record_put(out, key, checked->str);
    record_put_number(out, "rejects-line", node->line);
    return 0;
}

static int put_bound(const Writer *writer, const Node *node, const char *type_key, const char *value_key,
                     GString *out) {
    int r = evaluate(writer, node, NULL);
    record_put(out, type_key, formula_type_name(node->compiled));
    record_put(out, value_key, r == 1 ? writer->text->str : NULL);
    return r;
}

/* Gives VALUE_UNKNOWN if the stage cannot be described without it. */
static int put_setting(const Writer *writer, const TrancheParam *param, const Node *item, GString *out) {
    bool as_typed = param->flags & (TRANCHE_EXPRESSION | TRANCHE_SQL);
    /* A value that is the whole pattern is meant as one. */
    bool escapes = (param->flags & TRANCHE_PATTERN) && !(item->compiled && formula_is_alone(item->compiled));
    int r = as_typed ? 1 : evaluate(writer, item, escapes ? GLOB_CHARACTERS : NULL);
    if (r <= 0 || (r == VALUE_UNKNOWN && (param->type != TRANCHE_PATH || !item->text)))
        return r;
    record_put(out, "set", param->name);
    record_put_number(out, "at", item->line);
    record_put(out, "to", param->flags & TRANCHE_MAP ? item->key : NULL);
    record_put(out, "to", as_typed ? item->text : r == VALUE_UNKNOWN ? UNKNOWN_PATH : writer->text->str);

    return 1;
}

static int put_stage(const Writer *writer, const StageEntry *stage, GString *out) {
    bool unknown = stage->broken || !stage->type;
    record_put(out, "stage", stage->name);
    record_put(out, "type", stage->type ? stage->type->name : NULL);
    record_put_number(out, "line", stage->node->line);
    for (const char *const *key = (const char *[]){"copies", "merge", "distribute", NULL}; *key; key++)
        record_put(out, *key, unknown ? NULL : node_text(stage->node, *key));
    if (stage->viewport)
        record_put_number(out, "within", stage->viewport->number);
    ARRAY_FOREACH(Wire, wire, stage->wires) {
        record_put(out, "wire", wire->input);
        record_put_number(out, "wire-stage", wire->from->number);
        record_put(out, "wire-port", wire->port);
    }
    for (unsigned i = 0; stage->type && !stage->broken && i < node_count(stage->own); i++) {
        const Node *entry = node_at(stage->own, i);
        const TrancheParam *param = param_find(stage->type->params, entry->key);
        for (unsigned j = 0; j < node_count(entry); j++) {
            int r = put_setting(writer, param, node_at(entry, j), out);
            if (r < 0)
                return r;
            unknown |= r == VALUE_UNKNOWN;
            record_put(out, "port", param->flags & TRANCHE_NAMES_PORTS ? node_at(entry, j)->key : NULL);
        }
    }
    POINTERS_FOREACH(const Node, value, stage->placeholders->children)
        if (put_bound(writer, value, "sql-type", "sql-value", out) < 0)
            return -EINVAL;
    record_put(out, "unknown", unknown ? "true" : NULL);
    return 0;
}

int plan_write(const Job *job, const Step *step, ValueSource *value, void *data, GString *head, GString *body,
               Fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    Writer writer = {value, data, text, fault};
    record_put(head, "source", job->source);
    for (const TrancheParam *param = job_params(job); param->name; param++)
        record_put(head, "job-param", param->name);
    for (const char *const *key =
             (const char *[]){"chunk", "skip-limit", "rejects", "memory", "threads", NULL};
         *key; key++)
        if (put_step_key(&writer, step, *key, head) < 0)
            return -EINVAL;
    POINTERS_FOREACH(const Node, node, step->bound->children) {
        record_put(head, "bind", node->key);
        if (put_bound(&writer, node, "bind-type", "bind-value", head) < 0)
            return -EINVAL;
    }
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        if (put_stage(&writer, stage, body) < 0)
            return -EINVAL;
    record_put(body, PLAN_END, "");
    return 0;
}

/* The job's values reach a query beside its text, and never in it. */
#include "flow/checker.h"

void bind_value(Checker *checker, Step *step, Node *list, const char *name, unsigned line) {
    static const Key bound_key = {{"value", TRANCHE_BYTES}, SHAPE_EXPRESSION};
    Node *value = node_new(NODE_TEXT, name, name, line);
    g_ptr_array_add(list->children, value);
    check_entry(checker, value, &bound_key, step);
}

/* The end of the comment or the quoted text that starts here, or NULL. */
static const char *aside_end(const char *at) {
    static const char *const marks[][2] = {{"--", "\n"}, {"/*", "*/"}, {"'", "'"}, {"\"", "\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (!g_str_has_prefix(at, marks[i][0]))
            continue;
        const char *end = strstr(at + strlen(marks[i][0]), marks[i][1]);
        return end ? end + strlen(marks[i][1]) : at + strlen(at);
    }
    return NULL;
}

void bind_placeholders(Checker *checker, Step *step, Node *list, Node *node) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (node->literal)
        return;
    for (const char *at = node->text, *end; *at; at = end) {
        const char *after = at;
        g_autofree char *name = g_str_has_prefix(at, "${") ? expr_next_name(&after) : NULL;
        end = name ? after : aside_end(at) ?: at + 1;
        if (name) {
            bind_value(checker, step, list, name, node->line);
            g_string_append_printf(text, "$%u", list->children->len);
        } else
            g_string_append_len(text, at, end - at);
        if ((*at == '\'' || *at == '"') && g_strstr_len(at, end - at, "${"))
            complain(checker, node, QUOTED_VALUE);
    }
    g_free(node->text);
    node->text = g_string_free(g_steal_pointer(&text), false);
}

void bind_task_inputs(Checker *checker, Step *step) {
    static const Key query_key = {{"query"}, SHAPE_VALUE};
    step->bound = node_new(NODE_LIST, NULL, NULL, 0);
    for (unsigned i = 0; step->own->kind == NODE_MAP && i < node_count(step->own); i++) {
        const Node *entry = node_at(step->own, i);
        const TrancheParam *param = param_find(step->task->params, entry->key);
        for (unsigned j = 0; param && (param->flags & TRANCHE_SQL) && j < node_count(entry); j++) {
            Node *item = node_at(entry, j);
            if (item->kind != NODE_TEXT)
                continue;
            bind_placeholders(checker, step, step->bound, item);
            item->literal = true;
            check_entry(checker, item, &query_key, step);
        }
    }
}

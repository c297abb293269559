#include "flow/node.h"

#define PROBLEMS_MAX 200

typedef struct {
    unsigned line;
    char *text;
} Problem;

Node *node_new(NodeKind kind, const char *key, const char *text, unsigned line) {
    Node *node = g_new(Node, 1);
    *node = (Node){kind, g_strdup(key), g_strdup(text),
                   g_ptr_array_new_with_free_func((GDestroyNotify)node_free), .line = line};
    return node;
}

void node_free(Node *node) {
    if (!node)
        return;
    if (node->compiled)
        node->compiled_free(node->compiled);
    g_ptr_array_unref(node->children);
    g_free(node->key);
    g_free(node->text);
    g_free(node);
}

Node *node_get(const Node *map, const char *key) {
    if (!map || map->kind != NODE_MAP)
        return NULL;
    POINTERS_FOREACH(Node, child, map->children)
        if (strcmp(child->key, key) == 0)
            return child;
    return NULL;
}

const char *node_text(const Node *map, const char *key) {
    const Node *node = node_get(map, key);
    return node ? node->text : NULL;
}

unsigned node_count(const Node *list) {
    return !list ? 0 : list->kind == NODE_TEXT ? 1 : list->children->len;
}

Node *node_at(const Node *list, unsigned index) {
    return list->kind == NODE_TEXT ? (Node *)list : list->children->pdata[index];
}

Problems problems_new(const char *source) {
    return (Problems){source, g_array_new(false, false, sizeof(Problem))};
}

void problems_clear(Problems *problems) {
    ARRAY_FOREACH(Problem, problem, problems->found)
        g_free(problem->text);
    g_array_unref(problems->found);
}

void problems_add(Problems *problems, unsigned line, const char *format, ...) {
    if (problems->found->len >= PROBLEMS_MAX)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Problem problem = {line, line ? g_strdup_printf("%s:%u: %.900s", problems->source, line, text)
                                  : g_strdup_printf("%s: %.900s", problems->source, text)};
    g_array_append_val(problems->found, problem);
}

static int compare_lines(const void *a, const void *b) {
    return (int)((const Problem *)a)->line - (int)((const Problem *)b)->line;
}

void problems_write(Problems *problems, GString *out) {
    g_array_sort(problems->found, compare_lines);
    ARRAY_FOREACH(Problem, problem, problems->found)
        record_put(out, "problem", problem->text);
}

int problems_fault(Problems *problems, Fault *fault) {
    unsigned count = problems->found->len;
    if (count == 0)
        return 0;
    g_array_sort(problems->found, compare_lines);
    return fault_invalid(fault, count > 1 ? "%s (and %u more)" : "%s",
                         g_array_index(problems->found, Problem, 0).text, count - 1);
}

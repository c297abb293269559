/* A job as Graphviz: a box around each container, and arrows in the order of the work. */
#include "flow/job.h"

#include "common/text.h"

typedef struct {
    GString *out, *edges;
    GHashTable *numbers;
} Graph;

static unsigned number_of(Graph *graph, const Step *step) {
    if (!g_hash_table_contains(graph->numbers, step))
        g_hash_table_insert(graph->numbers, (void *)step,
                            GUINT_TO_POINTER(g_hash_table_size(graph->numbers)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(graph->numbers, step));
}

static void put_line(GString *out, const char *lead, const char *text) {
    g_autofree char *shown = text_display(text, 60);
    g_string_append(out, text ? lead : "");
    for (const char *at = shown; *at; at++)
        g_string_append_printf(out, strchr("\"\\", *at) ? "\\%c" : *at == '&' ? "&amp;" : "%c", *at);
}

static void put_label(GString *out, const Step *step) {
    g_autoptr(GString) command = g_string_new(NULL);
    for (unsigned i = 0; step->kind == STEP_RUN && i < node_count(step->own); i++)
        text_append_word(command, node_at(step->own, i)->text);
    put_line(out, "label=\"", step->name);
    put_line(out, "\\n",
             command->len                            ? command->str
             : step->role || strchr(step->name, '#') ? NULL
                                                     : step_kind_name(step));
    put_line(out, "\\n",
             step->own && step->kind != STEP_RUN ? step->own->text ?: node_text(step->own, "test")
                                                 : node_text(step->node, "when"));
    put_line(out, "\\nif ", step->role ? NULL : node_text(step->node, "if"));
    g_string_append_c(out, '"');
}

static bool is_box(const Step *step) {
    return step->children->len > 0;
}

/* A container has a point at each end. */
static void put_edge(Graph *graph, const Step *from, bool from_start, const Step *to, bool to_end,
                     const char *style) {
    g_string_append_printf(graph->edges, "  s%u%s -> s%u%s [%s%s];\n", number_of(graph, from),
                           is_box(from) && !from_start ? "_end" : "", number_of(graph, to),
                           to_end ? "_end" : "", style, to_end || is_box(to) ? " arrowhead=none" : "");
}

static void put_edges(Graph *graph, const Step *step) {
    const Step *previous = NULL, *last = step->children->pdata[step->children->len - 1];
    bool in_order = step->kind == STEP_SEQUENCE || step_is_loop(step),
         has_finally = streq(last->role, "finally");
    POINTERS_FOREACH(const Step, child, step->children) {
        if (streq(child->role, "catch"))
            put_edge(graph, step->children->pdata[0], false, child, false, "style=dashed");
        else if (!streq(child->role, "finally") && child->needs->len == 0)
            put_edge(graph, in_order && previous ? previous : step, !in_order || !previous, child, false, "");
        POINTERS_FOREACH(const Step, needed, child->needs)
            put_edge(graph, needed, false, child, false, "");
        if (has_finally && child != last)
            put_edge(graph, child, false, last, false, "");
        else if (!in_order || child == last)
            put_edge(graph, child, false, step, true, "");
        previous = child;
    }
}

static void put_step(Graph *graph, const Step *step) {
    unsigned number = number_of(graph, step);
    g_string_append_printf(graph->out,
                           is_box(step) ? "  subgraph cluster_%u { style=rounded; labeljust=l; " : "  s%u [",
                           number);
    put_label(graph->out, step);
    g_string_append_printf(
        graph->out, is_box(step) ? "; s%u [shape=point]; s%u_end [shape=point];\n" : "];\n", number, number);
    POINTERS_FOREACH(const Step, child, step->children)
        put_step(graph, child);
    if (is_box(step)) {
        g_string_append(graph->out, "  }\n");
        put_edges(graph, step);
    }
    if (step->rollback) {
        put_step(graph, step->rollback);
        put_edge(graph, step, false, step->rollback, false, "style=dashed");
    }
}

void job_write_graph(const Job *job, const char *name, GString *out) {
    g_autoptr(GString) edges = g_string_new(NULL);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    put_line(out, "digraph \"", name);
    g_string_append(out, "\" {\n  node [shape=box];\n");
    put_step(&(Graph){out, edges, numbers}, job->root);
    g_string_append_printf(out, "%s}\n", edges->str);
}

/* A job as Graphviz: a box around each container, and arrows in the order of the work. */
#include "flow/pipeline.h"

#include "common/text.h"

#define COLUMNS_SHOWN 24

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
    return step->children->len > 0 || step->stages->len > 0;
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

static void put_ports(GString *out, char *const *names, char side, const char *more) {
    g_string_append_c(out, '{');
    for (char *const *name = names; *name; name++)
        g_string_append_printf(out, "%s<%c%s> %s", name == names ? "" : "|", side, *name, *name);
    g_string_append_printf(out, more ? "%s<o%s> %s}" : "}", *names ? "|" : "", more, more);
}

/* Its inputs, its name, the columns that it gives or writes, and its outputs. */
static void put_stage(Graph *graph, unsigned number, const StageEntry *stage) {
    GString *out = graph->out;
    Record columns = record_of(stage->columns);
    unsigned count = 0;
    g_string_append_printf(out, "  s%u_%u [shape=record; label=\"{", number, stage->number);
    if (*stage->inputs)
        put_ports(out, stage->inputs, 'i', NULL);
    g_string_append_printf(out, streq(stage->name, stage->type->name) ? "%s%s|" : "%s%s (%s)|",
                           *stage->inputs ? "|" : "", stage->name, stage->type->name);
    RECORD_FOREACH(column, columns, "column") {
        size_t start = out->len;
        put_line(out, "", count++ < COLUMNS_SHOWN ? column : NULL);
        for (size_t at = start; at < out->len; at++)
            if (strchr("{}|<>", out->str[at]))
                g_string_insert_c(out, (gssize)at++, '\\');
        g_string_append(out, out->len > start ? "\\l" : "");
    }
    g_string_append(out, count > COLUMNS_SHOWN || record_flag(columns, "open") ? "...\\l|" : "|");
    put_ports(out, stage->outputs, 'o', ERROR_PORT);
    g_string_append(out, "}\"];\n");
}

static void put_stages(Graph *graph, const Step *step) {
    unsigned number = number_of(graph, step);
    POINTERS_FOREACH(const StageEntry, stage, step->stages) {
        const StageEntry *before = stage->viewport;
        put_stage(graph, number, stage);
        ARRAY_FOREACH(Wire, wire, stage->wires)
            g_string_append_printf(graph->edges, "  s%u_%u:\"o%s\" -> s%u_%u:\"i%s\"%s;\n", number,
                                   wire->from->number, wire->port, number, stage->number, wire->input,
                                   streq(wire->port, ERROR_PORT) ? " [style=dashed]" : "");
        for (unsigned i = 0; stage->viewport && i < stage->number; i++)
            before = ((const StageEntry *)step->stages->pdata[i])->viewport == stage->viewport
                         ? step->stages->pdata[i]
                         : before;
        if (before)
            g_string_append_printf(graph->edges, "  s%u_%u -> s%u_%u [style=dotted];\n", number,
                                   before->number, number, stage->number);
        if (!*stage->inputs)
            g_string_append_printf(graph->edges, "  s%u -> s%u_%u [arrowhead=none];\n", number, number,
                                   stage->number);
        if (!*stage->outputs || stage->number + 1 == step->stages->len)
            g_string_append_printf(graph->edges, "  s%u_%u -> s%u_end [arrowhead=none];\n", number,
                                   stage->number, number);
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
    put_stages(graph, step);
    g_string_append(graph->out, is_box(step) ? "  }\n" : "");
    if (step->children->len > 0)
        put_edges(graph, step);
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

#include "common/bounds.h"
#include "flow/node.h"

#include <yaml.h>

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    Problems *problems;
    GHashTable *anchors;
    size_t nodes, bytes;
    bool failed;
} Reader;

static unsigned line_of(const Reader *reader) {
    return (unsigned)reader->event.start_mark.line + 1;
}

static const char *syntax_hint(const char *line) {
    g_autofree char *own = g_strndup(line, strcspn(line, "\r\n"));
    if (own[strspn(own, " ")] == '\t')
        return "; indent with spaces, not tabs";
    if (*own == '`')
        return "; remove the Markdown fence";
    if (strstr(own, "${") && strpbrk(own, "[,"))
        return "; within [...] or {...}, put a value with ${...} in quotes";
    return strstr(own, ": ") != g_strrstr(own, ": ") || strpbrk(own, "'*{%")
               ? "; if this is text or an expression, put all of it in double quotes"
               : "";
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    if (reader->failed || yaml_parser_parse(&reader->parser, &reader->event))
        return !reader->failed;
    const yaml_parser_t *parser = &reader->parser;
    bool bad_bytes = parser->error == YAML_READER_ERROR;
    const char *line = reader->text;
    unsigned number = 1;
    for (const char *end;
         (end = strchr(line, '\n')) && (bad_bytes ? (size_t)(end - reader->text) < parser->problem_offset
                                                  : number <= parser->problem_mark.line);
         number++)
        line = end + 1;
    /* It looks like a space, and the parser stumbles only later. */
    const char *hard_space = strstr(reader->text, ":\xc2\xa0") ?: strstr(reader->text, "\n\xc2\xa0");
    problems_add(reader->problems, number, "%s%s%s%s", parser->problem ?: "it cannot be read",
                 parser->context ? " " : "", parser->context ?: "",
                 bad_bytes    ? "; save the file as UTF-8"
                 : hard_space ? "; the file has a no-break space (U+00A0) where a plain one belongs"
                              : syntax_hint(line));
    reader->failed = true;
    return false;
}

/* Counts what aliases repeat as well, so that a small file cannot stand for a huge tree. */
static bool admit(Reader *reader, const char *text, int depth) {
    reader->bytes += text ? strlen(text) : 0;
    if (!reader->failed && (++reader->nodes > DEFINITION_NODES_MAX ||
                            reader->bytes > 16 * DEFINITION_BYTES_MAX || depth > DEFINITION_DEPTH_MAX)) {
        problems_add(reader->problems, line_of(reader),
                     depth > DEFINITION_DEPTH_MAX
                         ? "it is nested more than %d deep"
                         : "with its aliases written out, it is too large (the limit is %d values)",
                     depth > DEFINITION_DEPTH_MAX ? DEFINITION_DEPTH_MAX : DEFINITION_NODES_MAX);
        reader->failed = true;
    }
    return !reader->failed;
}

static Node *copy(Reader *reader, const Node *node, const char *key, int depth) {
    Node *twin = node_new(node->kind, key, node->text, node->line);
    twin->quoted = node->quoted;
    admit(reader, key, depth);
    admit(reader, node->text, depth);
    POINTERS_FOREACH(const Node, child, node->children)
        if (!reader->failed)
            g_ptr_array_add(twin->children, copy(reader, child, child->key, depth + 1));
    return twin;
}

static Node *read_node(Reader *reader, const char *key, int depth);

static void merge(Reader *reader, Node *map, GHashTable *keys, const Node *from, int depth) {
    POINTERS_FOREACH(const Node, child, from->children) {
        if (from->kind == NODE_LIST)
            merge(reader, map, keys, child, depth);
        else if (g_hash_table_add(keys, child->key))
            g_ptr_array_add(map->children, copy(reader, child, child->key, depth + 1));
    }
}

static void read_map(Reader *reader, Node *map, int depth, GPtrArray *dropped) {
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    const Node *merged = NULL;
    while (advance(reader) && reader->event.type != YAML_MAPPING_END_EVENT) {
        Node *key = read_node(reader, NULL, depth + 1);
        Node *value = key && advance(reader) ? read_node(reader, key->text ?: "", depth + 1) : NULL;
        g_ptr_array_add(dropped, key);
        if (!value)
            return;
        /* An error about a value points at its key. */
        value->line = value->kind == NODE_TEXT ? value->line : key->line;
        bool keep = key->text && !streq(key->text, "<<") && g_hash_table_add(keys, value->key);
        g_ptr_array_add(keep ? map->children : dropped, value);
        if (streq(key->text, "<<") && !merged)
            merged = value;
        else if (!keep)
            problems_add(reader->problems, key->line,
                         key->text ? "the key \"%.80s\" is repeated"
                                   : "a key must be text; put a value that starts with { or [ in quotes",
                         key->text);
    }
    if (merged)
        merge(reader, map, keys, merged, depth);
}

static Node *read_node(Reader *reader, const char *key, int depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const Node *anchored = g_hash_table_lookup(reader->anchors, event->data.alias.anchor);
        if (!anchored)
            problems_add(reader->problems, line_of(reader),
                         "there is no anchor &%.80s before this; if this is text, put it in quotes",
                         event->data.alias.anchor);
        reader->failed |= !anchored;
        return anchored ? copy(reader, anchored, key, depth) : NULL;
    }
    bool scalar = event->type == YAML_SCALAR_EVENT, list = event->type == YAML_SEQUENCE_START_EVENT;
    const char *text = scalar ? (const char *)event->data.scalar.value : NULL;
    const char *tag = (const char *)(scalar ? event->data.scalar.tag
                                     : list ? event->data.sequence_start.tag
                                            : event->data.mapping_start.tag);
    g_autofree char *anchor = g_strdup((const char *)(scalar ? event->data.scalar.anchor
                                                      : list ? event->data.sequence_start.anchor
                                                             : event->data.mapping_start.anchor));
    if (!admit(reader, text, depth))
        return NULL;
    if ((tag && *tag == '!') || (scalar && strlen(text) != event->data.scalar.length))
        problems_add(reader->problems, line_of(reader),
                     tag ? "YAML takes a leading ! for a tag: put the value in quotes"
                         : "a value cannot hold a NUL");

    Node *node = node_new(scalar ? NODE_TEXT : list ? NODE_LIST : NODE_MAP, key, text, line_of(reader));
    node->quoted = scalar && (event->data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE ||
                              event->data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    for (Node *child; list && advance(reader) && event->type != YAML_SEQUENCE_END_EVENT &&
                      (child = read_node(reader, NULL, depth + 1));)
        g_ptr_array_add(node->children, child);
    if (!scalar && !list) {
        g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func((GDestroyNotify)node_free);
        read_map(reader, node, depth, dropped);
    }
    if (anchor)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), copy(reader, node, NULL, 0));
    return node;
}

Node *node_from_yaml(const char *text, Problems *problems) {
    g_autoptr(GHashTable) anchors =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)node_free);
    Reader reader = {.text = text, .problems = problems, .anchors = anchors};
    g_autoptr(Node) root = NULL;
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    while (advance(&reader) && reader.event.type != YAML_STREAM_END_EVENT) {
        if (reader.event.type != YAML_DOCUMENT_START_EVENT || !advance(&reader))
            continue;
        Node *document = read_node(&reader, NULL, 0);
        if (root && document && !streq(document->text, ""))
            problems_add(problems, document->line, "a job file holds one document");
        if (root)
            node_free(document);
        root = root ?: document;
    }
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (!root && !reader.failed)
        problems_add(problems, 1, "the file is empty");
    return reader.failed ? NULL : g_steal_pointer(&root);
}

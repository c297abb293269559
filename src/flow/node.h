/* A job's definition as plain data: what YAML gives, and what a plugin builds in code. Every scalar is text,
 * and only the key that it stands under says what it means. So "no", "02:30" and "010" are what was typed. */
#pragma once

#include "common/fault.h"
#include "common/record.h"

typedef enum {
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
} NodeKind;

typedef struct TrancheNode Node;
struct TrancheNode {
    NodeKind kind;
    char *key; /* within a map */
    char *text;
    GPtrArray *children; /* never NULL */
    unsigned line;
    bool quoted;  /* in the file */
    bool literal; /* "${" is not special in it */
    void *compiled;
    GDestroyNotify compiled_free;
};

Node *node_new(NodeKind kind, const char *key, const char *text, unsigned line);
void node_free(Node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_free)

/* These take NULL for a node. */
Node *node_get(const Node *map, const char *key);
const char *node_text(const Node *map, const char *key);
/* A single text counts as a list of one. */
unsigned node_count(const Node *list);
Node *node_at(const Node *list, unsigned index);

/* All that is wrong with a definition. */
typedef struct {
    const char *source;
    GArray *found;
    bool lacks_type; /* a step or a stage is of a type that nothing offers */
} Problems;

Problems problems_new(const char *source);
void problems_clear(Problems *problems);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Problems, problems_clear)
void problems_add(Problems *problems, unsigned line, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Adds a field "problem=SOURCE:LINE: text" for each, by line. */
void problems_write(Problems *problems, GString *out);
/* The first of them, and how many more there are. */
int problems_fault(Problems *problems, Fault *fault);

/* NULL if the text is not YAML, or is past a limit. */
Node *node_from_yaml(const char *text, Problems *problems);

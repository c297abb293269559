/* Reads a line of JSON, and picks out the values at given paths. All of the line is checked. */
#pragma once

#include "vector.h"

typedef struct JsonPath JsonPath;
struct JsonPath {
    Cell key;      /* of a member */
    int64_t index; /* of an item; or -1 */
    int column;    /* that gets the value; or -1 */
    JsonPath *first, *next;
    const char *plain; /* "KEY": as it mostly stands there */
    size_t plain_size; /* 0 if it needs escapes */
    bool declared;     /* by the settings, so another spelling of it will do */
};

typedef struct JsonLine JsonLine;
struct JsonLine {
    TrancheContext *context;
    Cell *const *columns;
    uint32_t row;
    /* For a member of the outermost object that has no path. It may give one, or set an error. */
    const JsonPath *(*on_unknown)(JsonLine *line, Cell key);
    const char *error, *error_at;
    unsigned depth;
};

/* The text must end in a line end. A value that is no string is given as its text, marked TRANCHE_JSON. */
bool json_read(JsonLine *line, const JsonPath *root, const char *at);
/* The child for a member, or for an item with an index from 0. It is added if need be. */
JsonPath *json_path_add(TrancheContext *context, JsonPath *parent, const char *key, size_t size,
                        int64_t index);
/* For "a.b[0].c". NULL if it is no path. */
JsonPath *json_path_parse(TrancheContext *context, JsonPath *root, const char *text);

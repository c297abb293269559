#include "ctl/outline.h"

static json_t *stage_json(Record part, json_t *stage) {
    json_t *columns = json_array(), *wires = json_array();
    RECORD_FOREACH(column, part, "column")
        json_array_append_new(columns, json_string(column));
    RECORD_FOREACH(from, part, "from") {
        Record wire = record_section(part, "from", from);
        json_array_append_new(wires, json_pack("{sIssss}", "from", (json_int_t)record_number(wire, "from", 0),
                                               "port", record_get(wire, "port"), "input",
                                               record_get(wire, "input")));
    }
    json_object_update_new(stage,
                           json_pack("{sIsIsosbso}", "number", (json_int_t)record_number(part, "number", 0),
                                     "viewport", (json_int_t)record_number(part, "viewport", -1), "columns",
                                     columns, "more_columns", record_flag(part, "open"), "wires", wires));
    return stage;
}

json_t *outline_json(Record answer) {
    json_t *steps = json_array(), *stages = NULL;
    RECORD_FOREACH(kind, answer, "part") {
        Record part = record_section(answer, "part", kind);
        json_t *entry =
            json_pack("{sssssI}", "name", record_get(part, "name"), "kind", record_get(part, "kind"), "line",
                      (json_int_t)record_number(part, "line", 0));
        if (streq(kind, "stage")) {
            json_array_append_new(stages, stage_json(part, entry));
            continue;
        }
        json_object_set_new(entry, "depth", json_integer(record_number(part, "depth", 0)));
        json_object_set_new(entry, "stages", stages = json_array());
        json_array_append_new(steps, entry);
    }
    return steps;
}

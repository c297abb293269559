/* A job's steps and stages as fields, for programs that draw it themselves. */
#include "flow/pipeline.h"

static void put_stage(const StageEntry *stage, GString *out) {
    record_put(out, "part", "stage");
    record_put(out, "name", stage->name);
    record_put(out, "kind", stage->type->name);
    record_put_number(out, "line", stage->node->line);
    record_put_number(out, "number", stage->number);
    if (stage->viewport)
        record_put_number(out, "viewport", stage->viewport->number);
    RECORD_FOREACH(column, record_of(stage->columns), "column")
        record_put(out, "column", column);
    record_put(out, "open",
               !stage->columns || record_flag(record_of(stage->columns), "open") ? "true" : NULL);
    ARRAY_FOREACH(Wire, wire, stage->wires) {
        record_put_number(out, "from", wire->from->number);
        record_put(out, "port", wire->port);
        record_put(out, "input", wire->input);
    }
}

static void put_step(const Step *step, unsigned depth, GString *out) {
    record_put(out, "part", "step");
    record_put(out, "name", step->name);
    record_put(out, "kind", step_kind_name(step));
    record_put_number(out, "line", step->role ? 0 : step->node->line);
    record_put_number(out, "depth", depth);
    POINTERS_FOREACH(const StageEntry, stage, step->stages)
        put_stage(stage, out);
    POINTERS_FOREACH(const Step, child, step->children)
        put_step(child, depth + 1, out);
    if (step->rollback)
        put_step(step->rollback, depth + 1, out);
}

void job_write_outline(const Job *job, GString *out) {
    POINTERS_FOREACH(const Step, step, job->root->children)
        put_step(step, 0, out);
}

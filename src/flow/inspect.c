/* Looks at a job's pipelines without running the job: their columns, and their first rows. */
#include "flow/pipeline.h"

#include "common/text.h"

typedef struct {
    Record given;
    bool unknown;
} Known;

static const char *read_known(void *data, const Reference *reference) {
    Known *known = data;
    const char *value = reference->source == FROM_PARAM ? record_get(known->given, reference->field) : NULL;
    known->unknown |= !value;
    return value;
}

static int known_value(void *data, const Node *node, const char *escape, GString *out, Fault *fault) {
    Known known = {*(const Record *)data};
    int r = formula_evaluate(node->compiled, read_known, &known, escape, out, fault);
    return r > 0 || !known.unknown ? r : VALUE_UNKNOWN;
}

static GString *plan_of(const Job *job, const Step *step, Record given, Fault *fault) {
    g_autoptr(GString) plan = g_string_new(NULL), stages = g_string_new(NULL);
    if (plan_write(job, step, known_value, &given, plan, stages, fault) < 0)
        return NULL;
    record_append(plan, record_of(stages));
    return g_steal_pointer(&plan);
}

static void take_problems(Record found, Problems *problems) {
    RECORD_FOREACH(text, found, "problem")
        problems_add(problems, (unsigned)record_number(record_section(found, "problem", text), "at", 0), "%s",
                     text);
}

static void pipelines_list(const Step *step, GPtrArray *list) {
    if (step->kind == STEP_PIPELINE && step->stages->len > 0)
        g_ptr_array_add(list, (void *)step);
    POINTERS_FOREACH(const Step, child, step->children)
        pipelines_list(child, list);
    if (step->rollback)
        pipelines_list(step->rollback, list);
}

void pipelines_check_columns(const Job *job, const RowsHost *host, Record given, Problems *problems) {
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    pipelines_list(job->root, steps);
    POINTERS_FOREACH(const Step, step, steps) {
        Fault fault;
        g_autoptr(GString) plan = plan_of(job, step, given, &fault), found = g_string_new(NULL);
        if (plan)
            rows_check(host, record_of(plan), found);
        else if (problems->found->len == 0)
            problems_add(problems, step->node->line, "%s", fault.text);
        take_problems(record_of(found), problems);
        unsigned number = 0;
        RECORD_FOREACH(name, record_of(found), "stage")
            ((StageEntry *)step->stages->pdata[number++])->columns =
                record_copy(record_section(record_of(found), "stage", name));
    }
}

/* By its name; or by its type, or its number from 1, in the order of the file. */
static const StageEntry *stage_pick(const Step *step, const char *name, Suggestion *suggestion) {
    const StageEntry *picked = NULL;
    for (unsigned i = 0; i < node_count(step->own); i++) {
        POINTERS_FOREACH(const StageEntry, stage, step->stages) {
            if (stage->node != node_at(step->own, i))
                continue;
            if (name && (streq(stage->name, name) || strtoul(name, NULL, 10) == i + 1))
                return stage;
            suggestion_offer(suggestion, stage->name);
            picked = !name || (!picked && streq(stage->type->name, name)) ? stage : picked;
        }
    }
    return picked;
}

int pipeline_preview(const Job *job, const RowsHost *host, Record given, const char *within,
                     const char *wanted, unsigned rows, Problems *problems, GString *out, Fault *fault) {
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autofree char *name = wanted ? g_strndup(wanted, strcspn(wanted, ".")) : NULL;
    const char *dot = wanted ? strchr(wanted, '.') : NULL;
    Suggestion suggestion = {name ?: ""};
    pipelines_list(job->root, steps);
    POINTERS_FOREACH(const Step, step, steps) {
        const StageEntry *stage =
            within && !streq(within, step->name) ? NULL : stage_pick(step, name, &suggestion);
        g_autoptr(GString) plan = stage ? plan_of(job, step, given, fault) : NULL, found = g_string_new(NULL);
        if (!stage)
            continue;
        if (!plan)
            return -EINVAL;
        record_remove(plan, "skip-rows");
        rows_preview(host, record_of(plan), stage->number, dot ? dot + 1 : NULL, rows, found);
        take_problems(record_of(found), problems);
        record_remove(found, "problem");
        record_append(out, record_of(found));
        return 0;
    }
    return name && steps->len > 0
               ? fault_invalid(fault, "there is no stage \"%.80s\"%s", name, suggestion.text)
               : fault_invalid(fault, "there is no pipeline step%s%.80s", within ? " " : "", within ?: "");
}

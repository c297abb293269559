/* Builds a pipeline from its plan, and takes it apart. */
#include "rows/pipeline.h"

#include <sched.h>

/* More threads than this wait for each other, and each needs its memory. */
#define THREADS_MAX 8

const TranchePort *stage_ports(const TrancheStage *stage) {
    static const TranchePort both[] = {{"in", TRANCHE_INPUT}, {"out", TRANCHE_OUTPUT}, {0}},
                             only_in[] = {{"in", TRANCHE_INPUT}, {0}};
    bool takes = stage->receive || stage->process || stage->write || !(stage->read || stage->run);
    return stage->ports ?: !takes ? both + 1 : stage->write ? only_in : both;
}

void stage_describe(GString *out, const TrancheStage *stage, size_t param_size) {
    g_autoptr(GString) ports = g_string_new(NULL);
    for (const TranchePort *port = stage_ports(stage); port->name; port++)
        g_string_append_printf(ports, "%s%s:%s", ports->len ? "|" : "", port->name,
                               port->kind == TRANCHE_OUTPUT ? "output" : "input");
    descriptor_write(out,
                     &(Descriptor){KIND_STAGE, stage->name, stage->version, stage->description,
                                   stage->flags & 0xffff, stage->settings, .passes = ports->str},
                     param_size);
}

void stage_complain(Stage *stage, unsigned line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments),
                    *whole = g_strconcat(stage->name, ": ", text, NULL);
    va_end(arguments);
    record_put(stage->pipeline->problems, "problem", whole);
    record_put_number(stage->pipeline->problems, "at", line ?: stage->line);
}

static void setting_add(Stage *stage, const TrancheParam *param, const char *text, unsigned line) {
    g_autoptr(GString) value = g_string_new(NULL);
    g_autofree char *secret = NULL;
    Fault fault;
    bool reads_secret = param->type == TRANCHE_SECRET && stage->pipeline->mode != MODE_CHECK;
    if (value_check(param->flags & TRANCHE_MAP ? &(TrancheParam){.type = TRANCHE_STRING} : param, text, NULL,
                    value, &fault) < 0 ||
        (reads_secret && !(secret = secret_read(value->str, &fault)))) {
        stage_complain(stage, line, "%s: %s", param->name, fault.text);
        stage->unknown = true;
    }
    Setting setting = {param, cell_string(&stage->pipeline->arena, secret ?: value->str).text, line};
    g_array_append_val(stage->settings, setting);
}

static void settings_read(Stage *stage) {
    for (const TrancheParam *param = stage->calls.settings; param && param->name; param++) {
        unsigned before = stage->settings->len;
        RECORD_FOREACH(name, stage->fields, "set") {
            Record own = streq(name, param->name) ? record_section(stage->fields, "set", name) : (Record){0};
            RECORD_FOREACH(value, own, "to")
                setting_add(stage, param, value, (unsigned)record_number(own, "at", 0));
        }
        if (stage->settings->len == before && param->default_value)
            setting_add(stage, param, param->default_value, 0);
        if (stage->settings->len == before && (param->flags & TRANCHE_REQUIRED) && !stage->unknown) {
            stage_complain(stage, 0, "%s has no value", param->name);
            stage->unknown = true;
        }
    }
}

static void stage_find_type(Stage *stage) {
    const char *type = record_get(stage->fields, "type");
    const Descriptor *descriptor;
    Fault fault;
    if (streq(type, viewport_stage.name))
        stage->calls = viewport_stage;
    else if (type && stage->pipeline->host->find(type, &stage->calls, &descriptor, &fault) == 0)
        stage->calls.settings = descriptor->params;
    else {
        stage->calls = (TrancheStage){0};
        stage->unknown = true;
        if (type)
            stage_complain(stage, 0, "%s", fault.text);
    }
}

Stage *stage_new(Pipeline *pipeline, const char *name, const TrancheStage *calls, Record fields) {
    Stage *stage = g_aligned_alloc0(1, sizeof *stage, _Alignof(Stage));
    const char *merge = record_get(fields, "merge");
    *stage = (Stage){.pipeline = pipeline,
                     name,
                     {arena_copy(&pipeline->arena, fields.data, fields.size), fields.size},
                     -1,
                     pipeline->all->len,
                     (unsigned)record_number(fields, "line", 0),
                     calls ? *calls : (TrancheStage){0},
                     g_array_new(false, false, sizeof(Setting)),
                     streq(merge, "ordered")    ? MERGE_ORDERED
                     : streq(merge, "priority") ? MERGE_PRIORITY
                                                : MERGE_MIXED,
                     record_flag(fields, "unknown"),
                     g_array_new(false, false, sizeof(Inlet)),
                     g_array_new(false, false, sizeof(Outlet)),
                     .inner = g_ptr_array_new(),
                     .recipes = g_array_new(false, false, sizeof(Recipe)),
                     .feeds = g_ptr_array_new()};
    g_ptr_array_add(pipeline->all, stage);
    schema_init(&stage->output);
    schema_init(&stage->errors);
    if (!calls)
        stage_find_type(stage);
    settings_read(stage);
    for (const TranchePort *port = stage_ports(&stage->calls); port->name; port++) {
        if (port->kind == TRANCHE_OUTPUT) {
            g_array_append_vals(stage->outlets, &(Outlet){port->name}, 1);
            continue;
        }
        g_array_append_vals(stage->inlets, &(Inlet){port, g_ptr_array_new()}, 1);
        schema_init(&INLET(stage, stage->inlets->len - 1)->schema);
    }
    RECORD_FOREACH(port, stage->fields, "port")
        g_array_append_vals(stage->outlets, &(Outlet){port}, 1);
    g_array_append_vals(stage->outlets, &(Outlet){ERROR_PORT}, 1);
    return stage;
}

Edge *stage_wire(Stage *stage, unsigned inlet, Stage *from, unsigned outlet) {
    Edge *edge = arena_array(&stage->pipeline->arena, Edge, 1);
    *edge = (Edge){from, outlet, .shares = 1};
    OUTLET(from, outlet)->wired = true;
    g_ptr_array_add(INLET(stage, inlet)->edges, edge);
    return edge;
}

/* The job was checked against what the plugins offered then, so a port may be gone by now. */
static void wires_read(Stage *stage) {
    RECORD_FOREACH(name, stage->fields, "wire") {
        Record own = record_section(stage->fields, "wire", name);
        Stage *from = stage->pipeline->all->pdata[record_number(own, "wire-stage", 0)];
        unsigned inlet = 0, outlet = 0;
        while (inlet < stage->inlets->len && !streq(INLET(stage, inlet)->port->name, name))
            inlet++;
        while (outlet < from->outlets->len &&
               !streq(OUTLET(from, outlet)->name, record_get(own, "wire-port")))
            outlet++;
        if (inlet < stage->inlets->len && outlet < from->outlets->len)
            stage_wire(stage, inlet, from, outlet);
        else if (!from->unknown && !stage->unknown)
            stage_complain(stage, 0, "its plugin, or that of %s, has other ports by now", from->name);
    }
}

static void deal_out(Pipeline *pipeline, const Stage *dealer, unsigned outlet) {
    g_autoptr(GPtrArray) edges = g_ptr_array_new();
    POINTERS_FOREACH(Stage, stage, pipeline->stages)
        ARRAY_FOREACH(Inlet, inlet, stage->inlets)
            POINTERS_FOREACH(Edge, edge, inlet->edges)
                if (edge->from == dealer && edge->outlet == outlet) {
                    edge->share = edges->len;
                    g_ptr_array_add(edges, edge);
                }
    POINTERS_FOREACH(Edge, edge, edges)
        edge->shares = edges->len;
}

Pipeline *pipeline_new(const RowsHost *host, Record plan, Mode mode) {
    Pipeline *pipeline = g_new(Pipeline, 1);
    *pipeline = (Pipeline){host,
                           mode,
                           record_copy(plan),
                           .all = g_ptr_array_new(),
                           g_ptr_array_new(),
                           .phases = g_ptr_array_new_with_free_func((GDestroyNotify)phase_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)expr_free),
                           g_string_new(NULL),
                           g_string_new(NULL)};
    plan = record_of(pipeline->plan_text);
    plan.size = (size_t)(record_get(plan, PLAN_END) - plan.data) - strlen(PLAN_END "=");
    const char *first = record_get(plan, "stage");
    pipeline->plan = (Record){plan.data, first ? (size_t)(first - plan.data) - strlen("stage=") : plan.size};
    expr_set_clock(record_number(pipeline->plan, "clock", 0));
    RECORD_FOREACH(name, plan, "stage") {
        Stage *stage = stage_new(pipeline, name, NULL, record_section(plan, "stage", name));
        int64_t within = record_number(stage->fields, "within", -1);
        stage->number = (int)stage->index;
        stage->viewport = within >= 0 ? pipeline->all->pdata[within] : NULL;
        g_ptr_array_add(stage->viewport ? stage->viewport->inner : pipeline->stages, stage);
        wires_read(stage);
    }
    POINTERS_FOREACH(Stage, stage, pipeline->stages)
        for (unsigned i = 0; record_flag(stage->fields, "distribute") && i < error_outlet(stage); i++)
            deal_out(pipeline, stage, i);
    return pipeline;
}

void files_check_distinct(Pipeline *pipeline) {
    g_autoptr(GHashTable) writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    POINTERS_FOREACH(Stage, stage, pipeline->all) {
        ARRAY_FOREACH(Setting, setting, stage->settings) {
            if ((setting->param->flags & TRANCHE_WRITES_FILE) &&
                !g_str_has_prefix(setting->value, UNKNOWN_PATH) &&
                !g_str_has_prefix(setting->value, "/dev/") &&
                !g_hash_table_add(writers, g_canonicalize_filename(setting->value, NULL)))
                stage_complain(stage, setting->line, "another stage writes %s too", setting->value);
        }
    }
}

static void stage_staff(Stage *stage) {
    unsigned asked = (unsigned)record_number(stage->fields, "copies", 1);
    bool parallel = stage->inner->len > 0;
    POINTERS_FOREACH(const Stage, inner, stage->inner)
        parallel &= stage_has(inner, TRANCHE_STAGE_PARALLEL);
    stage->calls.flags |= parallel ? TRANCHE_STAGE_PARALLEL : 0;
    stage->copy_count = stage->viewport                            ? stage->viewport->copy_count
                        : stage_is_reader(stage)                   ? 1
                        : stage_has(stage, TRANCHE_STAGE_PARALLEL) ? stage->pipeline->threads
                                                                   : asked;
    stage->copies = g_aligned_alloc0(stage->copy_count, sizeof(Copy), _Alignof(Copy));
    stage->counts_intake = stage->merge == MERGE_PRIORITY;
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        stage->counts_intake |= inlet->port->max_rows > 0;
        POINTERS_FOREACH(const Edge, edge, inlet->edges)
            stage->counts_intake |= edge->shares > 1;
    }
}

void pipeline_staff(Pipeline *pipeline) {
    cpu_set_t cpus;
    unsigned threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
    threads = (unsigned)record_number(pipeline->plan, "threads", MIN(threads, THREADS_MAX));
    POINTERS_FOREACH(const Stage, stage, pipeline->all)
        threads = MAX(threads, (unsigned)record_number(stage->fields, "copies", 1));
    pipeline->threads = threads;
    POINTERS_FOREACH(Stage, stage, pipeline->all)
        stage_staff(stage);
    pipeline->workers = g_aligned_alloc0(threads, sizeof(Worker), _Alignof(Worker));
    for (unsigned i = 0; i < threads; i++) {
        Worker *worker = &pipeline->workers[i];
        *worker = (Worker){pipeline,
                           i,
                           .hands = g_new(Hand, pipeline->all->len),
                           .rejects = g_array_new(false, false, sizeof(Reject)),
                           g_array_new(false, false, sizeof(Tally)),
                           g_ptr_array_new()};
        POINTERS_FOREACH(Stage, stage, pipeline->all)
            hand_init(&worker->hands[stage->index], stage, worker);
    }
}

void pipeline_dismiss(Pipeline *pipeline) {
    for (unsigned i = 0; i < pipeline->threads; i++)
        arena_clear(&pipeline->workers[i].arena);
}

static void worker_clear(Worker *worker) {
    for (unsigned i = 0; i < worker->pipeline->all->len; i++) {
        g_array_unref(worker->hands[i].rejects);
        g_free(worker->hands[i].reason);
        g_free(worker->hands[i].code);
    }
    g_free(worker->hands);
    g_array_unref(worker->rejects);
    g_array_unref(worker->tallies);
    g_ptr_array_unref(worker->closers);
}

static void stage_free(Stage *stage) {
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        g_ptr_array_unref(inlet->edges);
        schema_clear(&inlet->schema);
    }
    for (unsigned i = 0; i < stage->copy_count; i++)
        g_free(stage->copies[i].saved);
    g_aligned_free(stage->copies);
    g_array_unref(stage->settings);
    g_array_unref(stage->inlets);
    g_array_unref(stage->outlets);
    g_array_unref(stage->recipes);
    g_ptr_array_unref(stage->inner);
    g_ptr_array_unref(stage->feeds);
    schema_clear(&stage->output);
    schema_clear(&stage->errors);
    g_free(stage->fingerprint);
    g_aligned_free(stage);
}

void pipeline_free(Pipeline *pipeline) {
    pipeline_dismiss(pipeline);
    for (unsigned i = 0; i < pipeline->threads; i++)
        worker_clear(&pipeline->workers[i]);
    g_aligned_free(pipeline->workers);
    POINTERS_FOREACH(Stage, stage, pipeline->all)
        stage_free(stage);
    g_ptr_array_unref(pipeline->all);
    g_ptr_array_unref(pipeline->stages);
    g_ptr_array_unref(pipeline->phases);
    g_ptr_array_unref(pipeline->expressions);
    record_free(pipeline->plan_text);
    record_free(pipeline->problems);
    record_free(pipeline->outputs);
    record_free(pipeline->checkpoint);
    g_free(pipeline->first_reject);
    arena_clear(&pipeline->arena);
    g_free(pipeline);
}

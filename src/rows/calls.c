/* The host's side of the interface for stages. What concerns the whole job is passed on to its context. */
#include "rows/pipeline.h"

#include "common/bounds.h"
#include "common/text.h"

#define MEMORY_DEFAULT (256 * MIB)

/* Holds the lock until the end of the scope, since that context is for one thread at a time. */
#define JOB_CONTEXT(name, pipeline)                                                                          \
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(pipeline)->host_lock);                               \
    TrancheContext *const name = (pipeline)->host->context /* NOLINT(bugprone-macro-parentheses) */

static Pipeline *pipeline_of(TrancheContext *context) {
    return hand_of(context)->stage->pipeline;
}

void failure_set(Failure *failure, TrancheResult result, const char *code, const char *format, ...) {
    if (failure->result)
        return;
    failure->result = result;
    g_strlcpy(failure->code, code ?: "", sizeof failure->code);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
}

bool hand_judge(Hand *hand, TrancheResult result, Failure *failure) {
    if (G_LIKELY(result == TRANCHE_FINISHED || result == TRANCHE_FINISHED_WITH_WARNINGS))
        return true;
    g_autofree char *reason = g_steal_pointer(&hand->reason), *code = g_steal_pointer(&hand->code);
    failure_set(failure, result == TRANCHE_FUNCTIONAL_ERROR ? result : TRANCHE_TECHNICAL_ERROR, code,
                "%s: %s", hand->stage->name, reason ?: "it gave no reason");
    return false;
}

void pipeline_log(Pipeline *pipeline, TrancheLevel level, const char *format, ...) {
    JOB_CONTEXT(job, pipeline);
    va_list arguments;
    va_start(arguments, format);
    if (job)
        TRANCHE_HOST(job)->log(job, level, format, arguments);
    va_end(arguments);
}

static const TrancheParam *declared(const Hand *hand, const char *name) {
    const TrancheParam *param =
        hand->stage->calls.settings ? param_find(hand->stage->calls.settings, name) : NULL;
    if (!param) {
        fprintf(stderr, "%s asked for the setting %s, which it does not declare\n", hand->stage->name, name);
        abort();
    }
    return param;
}

static const char *get_item(TrancheContext *context, const char *name, uint32_t index) {
    Hand *hand = hand_of(context);
    const TrancheParam *param = declared(hand, name);
    ARRAY_FOREACH(Setting, setting, hand->stage->settings) {
        if (setting->param == param && index-- == 0) {
            hand->line = setting->line;
            return setting->value;
        }
    }
    return NULL;
}

static int64_t get_integer(TrancheContext *context, const char *name) {
    return value_integer(declared(hand_of(context), name)->type, get_item(context, name, 0));
}

static double get_float(TrancheContext *context, const char *name) {
    return g_ascii_strtod(get_item(context, name, 0) ?: "0", NULL);
}

static void log_line(TrancheContext *context, TrancheLevel level, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    pipeline_log(pipeline_of(context), level, "%s", text);
}

static void explain(TrancheContext *context, const char *format, va_list arguments) {
    char *reason = g_strdup_vprintf(format, arguments);
    g_free(hand_of(context)->reason);
    hand_of(context)->reason = reason;
}

static void output(TrancheContext *context, const char *name, const char *format, va_list arguments) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&pipeline_of(context)->host_lock);
    g_autofree char *value = g_strdup_vprintf(format, arguments), *key = g_strconcat("output=", name, NULL);
    record_remove(pipeline_of(context)->outputs, key);
    record_put(pipeline_of(context)->outputs, key, value);
}

static void progress(TrancheContext *context, uint64_t done, uint64_t total) {
    atomic_store_explicit(&hand_of(context)->stage->fraction,
                          total ? (double)MIN(done, total) / (double)total : 0, memory_order_relaxed);
}

static int32_t stopping(TrancheContext *context) {
    TrancheContext *job = pipeline_of(context)->host->context;
    return job && tranche_stopping(job);
}

static uint64_t id(TrancheContext *context) {
    TrancheContext *job = pipeline_of(context)->host->context;
    return job ? tranche_id(job) : 0;
}

static uint32_t attempt(TrancheContext *context) {
    TrancheContext *job = pipeline_of(context)->host->context;
    return job ? tranche_attempt(job) : 0;
}

static Copy *copy_of(TrancheContext *context) {
    static Copy none;
    const Hand *hand = hand_of(context);
    return hand->stage->copies ? &hand->stage->copies[hand->copy] : &none;
}

static void **data(TrancheContext *context) {
    return &copy_of(context)->data;
}

static const char *state_get(TrancheContext *context, const char *key) {
    JOB_CONTEXT(job, pipeline_of(context));
    const char *value = job ? tranche_state_get(job, key) : NULL;
    return value ? cell_string(hand_of(context)->arena, value).text : NULL;
}

static void state_set(TrancheContext *context, const char *key, const char *value) {
    JOB_CONTEXT(job, pipeline_of(context));
    if (job)
        tranche_state_set(job, key, value);
}

static int32_t state_swap(TrancheContext *context, const char *key, const char *expected, const char *value) {
    JOB_CONTEXT(job, pipeline_of(context));
    return !job || tranche_state_swap(job, key, expected, value);
}

static void checkpoint(TrancheContext *context, const char *text) {
    char *saved = g_strdup(text);
    g_free(copy_of(context)->saved);
    copy_of(context)->saved = saved;
}

static const char *fact(TrancheContext *context, const char *name) {
    const Hand *hand = hand_of(context);
    Record plan = pipeline_of(context)->plan;
    if (streq(name, "location"))
        return arena_printf(hand->arena, "%s:%u", record_get(plan, "source") ?: "job", hand->stage->line);
    if (streq(name, "run") && record_get(plan, "run"))
        return arena_printf(hand->arena, "%sx%ux%u", record_get(plan, "run"), hand->stage->index, hand->copy);
    return streq(name, "checkpoint") ? copy_of(context)->saved : NULL;
}

static void note(TrancheContext *context, const char *name, const char *value) {
    Hand *hand = hand_of(context);
    if (streq(name, "code") || streq(name, "fingerprint")) {
        char **text = streq(name, "code") ? &hand->code : &hand->stage->fingerprint;
        g_free(*text);
        *text = g_strdup(value);
    } else if (streq(name, "open"))
        hand->stage->output.open = hand->stage->pipeline->mode == MODE_CHECK;
    else if (streq(name, "seeks"))
        hand->stage->calls.flags |= TRANCHE_STAGE_SEEKS;
    else if (streq(name, "committed"))
        replay_take_token(hand->stage, value);
}

static void problem(TrancheContext *context, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    stage_complain(hand_of(context)->stage, hand_of(context)->line, "%s", text);
}

/* Under a limit on memory, the stages that hold rows share half of it. */
static int64_t memory_share(const Pipeline *pipeline) {
    int64_t holders = 0, limit = record_number(pipeline->plan, "memory-limit", INT64_MAX);
    POINTERS_FOREACH(const Stage, stage, pipeline->all)
        holders += !stage_is_reader(stage) && stage->calls.run;
    return record_number(pipeline->plan, "memory", MIN((int64_t)MEMORY_DEFAULT, limit / 2 / MAX(holders, 1)));
}

/* A bit for each. */
static int64_t open_inputs(const Stage *stage) {
    uint64_t bits = 0;
    for (unsigned i = 0; i < stage->inlets->len; i++)
        bits |= (uint64_t)INLET(stage, i)->schema.open << i;
    return (int64_t)bits;
}

static int64_t number(TrancheContext *context, const char *name) {
    const Hand *hand = hand_of(context);
    const Pipeline *pipeline = hand->stage->pipeline;
    return streq(name, "replaying")   ? pipeline->replaying
           : streq(name, "copy")      ? hand->copy
           : streq(name, "memory")    ? memory_share(pipeline)
           : streq(name, "open")      ? open_inputs(hand->stage)
           : streq(name, "checking")  ? pipeline->mode == MODE_CHECK
           : streq(name, "complete")  ? pipeline->complete
           : streq(name, "committed") ? hand->stage->owns_token
                                      : 0;
}

static void **pointer(TrancheContext *context, char which) {
    return which == 'p' ? &hand_of(context)->stage->plan : &hand_of(context)->work;
}

static void *alloc(TrancheContext *context, size_t size) {
    return arena_alloc(hand_of(context)->arena, size);
}

static const TrancheColumn *columns(TrancheContext *context, uint32_t port, uint32_t *count) {
    const Stage *stage = hand_of(context)->stage;
    *count = port < stage->inlets->len ? INLET(stage, port)->schema.columns->len : 0;
    return *count ? COLUMN(&INLET(stage, port)->schema, 0) : NULL;
}

static int32_t column_type(TrancheContext *context, const char *name) {
    g_autofree char *word = g_strstrip(g_ascii_strdown(name, -1));
    Suggestion suggestion = {word};
    for (TrancheType type = 0; type <= TRANCHE_BYTES; type++) {
        if (streq(type_name(type), word) || (type == TRANCHE_STRING && streq(word, "text")))
            return (int32_t)type;
        suggestion_offer(&suggestion, type_name(type));
    }
    tranche_problem(context, "\"%.80s\" is not a type%s", name,
                    *suggestion.text
                        ? suggestion.text
                        : ": use string, integer, decimal, float, boolean, date, timestamp or bytes");
    return -1;
}

static const Cell *evaluate(TrancheContext *context, const Expr *expr, const TrancheBlock *block) {
    return expr_evaluate(expr, block->columns, block->rows, hand_of(context)->arena);
}

static const Cell *bound(TrancheContext *context, uint32_t index, TrancheType *type) {
    const Hand *hand = hand_of(context);
    const char *text;
    if (!bound_find(hand->stage->fields, index, type, &text))
        return NULL;
    Cell *cell = arena_array(hand->arena, Cell, 1);
    *cell = cell_parse(hand->arena, *type, text);
    return cell;
}

static Converter *converter(TrancheContext *context, TrancheType from, TrancheType to,
                            const TrancheSpelling *spelling) {
    Arena *arena = hand_of(context)->arena;
    Converter *made = arena_array(arena, Converter, 1);
    Fault fault;
    if (converter_init(made, from == TRANCHE_UNKNOWN ? TRANCHE_STRING : from, to, spelling, arena, &fault) <
        0)
        tranche_problem(context, "%s", fault.text);
    return made;
}

static void convert(TrancheContext *context, const Converter *how, const Cell *in, Cell *out,
                    uint32_t count) {
    cells_convert(how, in, out, count, hand_of(context)->arena);
}

static int32_t compare(TrancheType type, const Cell *a, const Cell *b) {
    return cell_compare(type, *a, *b);
}

static Cell add(TrancheContext *context, TrancheType type, Cell a, Cell b) {
    return cell_add(hand_of(context)->arena, type, a, b);
}

static void reject(TrancheContext *context, uint32_t row, const char *format, va_list arguments) {
    Hand *hand = hand_of(context);
    hand_reject(hand, row + (hand->sourcing && !hand->unpacked ? hand->input.view.rows : 0),
                arena_vprintf(hand->arena, format, arguments));
}

static void took(TrancheContext *context, uint32_t records) {
    hand_of(context)->took = records;
}

static void enough(TrancheContext *context, uint32_t rows) {
    Hand *hand = hand_of(context);
    if (hand->stage->viewport || rows > hand->input.view.rows)
        return;
    g_ptr_array_add(hand->worker->closers, hand->stage);
    hand->worker->cut = MAX(hand->worker->cut, rows ? (int64_t)hand->input.origins[rows - 1] : -1);
}

static const TrancheStageHost stage_host = {
    sizeof stage_host,
    problem,
    number,
    pointer,
    alloc,
    columns,
    columns_find,
    names_match,
    columns_keep,
    columns_add,
    columns_wanted,
    column_type,
    columns_compile,
    evaluate,
    bound,
    converter,
    convert,
    compare,
    add,
    block_put,
    reject,
    took,
    enough,
    block_pack,
    block_unpack,
    row_get,
    row_get_cell,
    row_get_text,
    row_set_cell,
    row_set_text,
    row_put,
};

static const TrancheHost host = {
    sizeof host,
    get_item,
    get_integer,
    get_float,
    log_line,
    explain,
    output,
    progress,
    stopping,
    id,
    attempt,
    data,
    state_get,
    state_set,
    .state_swap = state_swap,
    checkpoint,
    fact,
    note,
    .stages = &stage_host,
};

void hand_init(Hand *hand, Stage *stage, Worker *worker) {
    *hand = (Hand){&host, stage, worker, &stage->pipeline->arena,
                   .rejects = worker ? g_array_new(false, false, sizeof(Reject)) : NULL};
}

Hand *hand_for_copy(Stage *stage, unsigned copy) {
    Hand *hand = &stage->pipeline->workers->hands[stage->index];
    hand->copy = copy;
    hand->arena = &stage->pipeline->arena;
    return hand;
}

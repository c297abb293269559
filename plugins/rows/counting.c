/* Stages that count their rows, and those that show them. */
#include "stages.h"

typedef struct {
    uint64_t seen;
    TrancheExpression *message;
} Counter;

static TrancheResult counter_describe(TrancheContext *context) {
    tranche_set_plan(context, NEW_ZEROS(context, Counter, 1));
    tranche_keep_columns(context);
    return TRANCHE_FINISHED;
}

static TrancheResult counter_init(TrancheContext *context) {
    ((Counter *)tranche_plan(context))->seen = resume_number(context);
    return TRANCHE_FINISHED;
}

static TrancheResult counter_save(TrancheContext *context) {
    return checkpoint_number(context, ((Counter *)tranche_plan(context))->seen);
}

static TrancheResult sequence_describe(TrancheContext *context) {
    counter_describe(context);
    tranche_add_column(context, tranche_get_string(context, "column"), TRANCHE_INTEGER);
    return TRANCHE_FINISHED;
}

static TrancheResult sequence_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Counter *counter = tranche_plan(context);
    int64_t start = tranche_get_integer(context, "start"), step = tranche_get_integer(context, "step");
    Cell *cells = NEW(context, Cell, block->rows);
    for (uint32_t row = 0; row < block->rows; row++) {
        __int128 number = start + (__int128)step * (int64_t)(counter->seen + row);
        cells[row] = number == (int64_t)number ? (Cell){.integer = (int64_t)number}
                                               : cell_bad(context, g_strdup("the number is too large"));
    }
    counter->seen += block->rows;
    tranche_put_block(context, 0, NULL, block->rows, (const Cell *[]){cells});
    return TRANCHE_FINISHED;
}

const TrancheStage sequence_stage = {
    "sequence",
    "1",
    "Number the rows",
    (const TrancheParam[]){
        {"column", TRANCHE_STRING, TRANCHE_REQUIRED, "The new column"},
        {"start", TRANCHE_INTEGER, .description = "The first number", .default_value = "1"},
        {"step", TRANCHE_INTEGER, .description = "From one to the next", .default_value = "1"},
        {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY,
    .describe = sequence_describe,
    counter_init,
    .receive = sequence_receive,
    .save = counter_save,
};

static TrancheResult limit_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Counter *counter = tranche_plan(context);
    uint64_t first = (uint64_t)tranche_get_integer(context, "skip"),
             end = first + (uint64_t)tranche_get_integer(context, "rows");
    uint32_t from = (uint32_t)MIN(first - MIN(first, counter->seen), block->rows),
             to = (uint32_t)MIN(end - MIN(end, counter->seen), block->rows),
             *rows = NEW(context, uint32_t, to - from);
    for (uint32_t row = from; row < to; row++)
        rows[row - from] = row;
    tranche_put_block(context, 0, from ? rows : NULL, to - from, NULL);
    if ((counter->seen += to) >= end)
        tranche_enough(context, to);
    return TRANCHE_FINISHED;
}

const TrancheStage limit_stage = {
    "limit",
    "1",
    "Keep only the first rows, and stop reading after them",
    (const TrancheParam[]){{"rows", TRANCHE_INTEGER, TRANCHE_REQUIRED, "How many", .max = INT64_MAX},
                           {"skip", TRANCHE_INTEGER, 0, "Rows to pass over first", .max = INT64_MAX},
                           {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS,
    .describe = counter_describe,
    counter_init,
    .receive = limit_receive,
    .save = counter_save,
};

static TrancheResult log_describe(TrancheContext *context) {
    const char *message = tranche_get_string(context, "message");
    g_autofree char *as_text = message ? g_strdup_printf("concat(%s)", message) : NULL;
    counter_describe(context);
    if (message)
        ((Counter *)tranche_plan(context))->message = tranche_expression(context, as_text, NULL);
    else
        tranche_column(context, 0, NULL);
    return TRANCHE_FINISHED;
}

static TrancheResult log_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    Counter *counter = tranche_plan(context);
    uint64_t most = tranche_replaying(context) ? 0 : (uint64_t)tranche_get_integer(context, "rows");
    const Cell *messages =
        counter->message && counter->seen < most ? tranche_evaluate(context, counter->message, block) : NULL;
    for (uint32_t row = 0; counter->seen + row < most && tranche_get_row(context); row++) {
        g_autoptr(GString) line = g_string_new_len(messages && messages[row].size ? messages[row].text : "",
                                                   messages ? messages[row].size : 0);
        for (uint32_t i = 0; !messages && i < block->width; i++)
            g_string_append_printf(line, "%s%s=%s", i ? " " : "", column_at(context, 0, (int32_t)i).name,
                                   tranche_get_text(context, (int32_t)i) ?: "NULL");
        /* So that a cell cannot forge a line of the log. */
        tranche_log(context, TRANCHE_INFO, "%s", g_strdelimit(line->str, "\n\r\033", ' '));
    }
    counter->seen += block->rows;
    tranche_put_block(context, 0, NULL, block->rows, NULL);
    return TRANCHE_FINISHED;
}

const TrancheStage log_stage = {
    "log",
    "1",
    "Write the first rows to the log, and pass all on",
    (const TrancheParam[]){
        {"message", TRANCHE_STRING, TRANCHE_EXPRESSION, "What to write, if not all columns"},
        {"rows", TRANCHE_INTEGER, 0, "How many at most", "1000", .max = INT64_MAX},
        {0}},
    STOCK | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS | TRANCHE_STAGE_MAY_END,
    .describe = log_describe,
    counter_init,
    .receive = log_receive,
    .save = counter_save,
};

static TrancheResult outputs_describe(TrancheContext *context) {
    uint32_t width;
    const TrancheColumn *columns = tranche_columns(context, 0, &width);
    for (uint32_t i = 0; i < width; i++) {
        const char *name = columns[i].name;
        if (!g_regex_match_simple("^(?!(read|written|rejected|filtered)$)[A-Za-z_][\\w.-]{0,63}$", name,
                                  G_REGEX_RAW, 0))
            tranche_problem(
                context,
                "\"%.80s\" cannot be an output: rename it with select, to letters, digits, _ and -, and to "
                "none of the step's counts",
                name);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult outputs_write(TrancheContext *context) {
    uint32_t width;
    const TrancheColumn *columns = tranche_columns(context, 0, &width);
    for (uint32_t i = 0; i < width; i++)
        if (tranche_get_text(context, (int32_t)i))
            tranche_output(context, columns[i].name, "%s", tranche_get_text(context, (int32_t)i));
    return TRANCHE_FINISHED;
}

const TrancheStage outputs_stage = {
    "set-outputs",
    "1",
    "Make the columns of one row the outputs of the step",
    NULL,
    TRANCHE_JOB_REPEATABLE | TRANCHE_STAGE_ONE_COPY | TRANCHE_STAGE_NEVER_REJECTS |
        TRANCHE_STAGE_GIVES_OUTPUTS,
    (const TranchePort[]){{"in", TRANCHE_INPUT, 1, 1}, {0}},
    outputs_describe,
    .write = outputs_write,
};

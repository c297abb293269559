/* Stages that add, choose and convert columns. */
#include "formulas.h"
#include "stages.h"

Formulas formulas_describe(TrancheContext *context, const char *setting, TrancheColumn given) {
    uint32_t count = item_count(context, setting) / 2;
    Formulas formulas = {NEW(context, TrancheExpression *, count), count};
    TrancheColumn *known = NEW(context, TrancheColumn, count + 1);
    known[0] = given;
    for (uint32_t i = 0; i < count; i++) {
        TrancheColumn *column = &known[i + 1];
        column->name = tranche_get_key(context, setting, i);
        formulas.expressions[i] = tranche_expression_over(context, tranche_get_value(context, setting, i),
                                                          known, i + 1, &column->type);
        tranche_add_column(context, column->name, column->type);
    }
    return formulas;
}

const Cell **formulas_evaluate(TrancheContext *context, const Formulas *formulas, const TrancheBlock *block) {
    const Cell **columns = NEW(context, const Cell *, block->width + formulas->count);
    memcpy(columns, block->columns, block->width * sizeof *columns);
    for (uint32_t i = 0; i < formulas->count; i++)
        columns[block->width + i] = tranche_evaluate(context, formulas->expressions[i],
                                                     &(TrancheBlock){block->rows, block->width + i, columns});
    return columns;
}

static TrancheResult derive_describe(TrancheContext *context) {
    Formulas *formulas = NEW(context, Formulas, 1);
    tranche_keep_columns(context);
    *formulas = formulas_describe(context, "columns", (TrancheColumn){0});
    tranche_set_plan(context, formulas);
    return TRANCHE_FINISHED;
}

static TrancheResult derive_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    tranche_put_block(context, 0, NULL, block->rows,
                      formulas_evaluate(context, tranche_plan(context), block) + block->width);
    return TRANCHE_FINISHED;
}

const TrancheStage derive_stage = {
    "derive",
    "1",
    "Add or replace columns",
    (const TrancheParam[]){{"columns", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_MAP | TRANCHE_EXPRESSION,
                            "COLUMN: EXPRESSION"},
                           {0}},
    STOCK | TRANCHE_STAGE_PARALLEL,
    .describe = derive_describe,
    .receive = derive_receive,
};

static int32_t *columns_find(TrancheContext *context, const char *setting, uint32_t stride) {
    uint32_t count = item_count(context, setting) / stride;
    int32_t *found = NEW(context, int32_t, count);
    for (uint32_t i = 0; i < count; i++)
        found[i] = tranche_find_column(context, 0, tranche_get_item(context, setting, i * stride));
    return found;
}

static TrancheResult select_describe(TrancheContext *context) {
    const int32_t *chosen = columns_find(context, "columns", 1), *dropped = columns_find(context, "drop", 1),
                  *renamed = columns_find(context, "rename", 2);
    uint32_t listed = item_count(context, "columns"), drops = item_count(context, "drop"),
             renames = item_count(context, "rename") / 2, width;
    tranche_columns(context, 0, &width);
    for (uint32_t i = 0; i < (listed ?: width); i++) {
        int32_t column = listed ? chosen[i] : (int32_t)i;
        const char *name = tranche_get_item(context, "columns", i);
        for (uint32_t j = 0; j < renames; j++)
            name = renamed[j] == column ? tranche_get_value(context, "rename", j) : name;
        for (uint32_t j = 0; j < drops; j++)
            column = dropped[j] == column ? -1 : column;
        tranche_keep_column(context, column, name);
    }
    if (!listed)
        tranche_keep_others(context);
    return TRANCHE_FINISHED;
}

const TrancheStage select_stage = {
    "select",
    "1",
    "Choose, rename and drop columns",
    (const TrancheParam[]){
        {"columns", .flags = TRANCHE_LIST, .description = "Those to keep, in their new order"},
        {"rename", .flags = TRANCHE_MAP, .description = "OLD: NEW"},
        {"drop", .flags = TRANCHE_LIST, .description = "Those to leave out"},
        {0}},
    STOCK | TRANCHE_STAGE_PARALLEL | TRANCHE_STAGE_NEVER_REJECTS,
    .describe = select_describe,
};

typedef struct {
    int32_t column;
    TrancheConverter *converter;
} Conversion;

static TrancheResult convert_describe(TrancheContext *context) {
    TrancheSpelling spelling = spelling_of(context);
    Conversion *conversion = NEW_ZEROS(context, Conversion, item_count(context, "types") / 2 + 1);
    tranche_set_plan(context, conversion);
    tranche_keep_columns(context);
    for (uint32_t i = 0; tranche_get_key(context, "types", i); i++, conversion++) {
        const char *name = tranche_get_key(context, "types", i);
        int32_t column = tranche_column(context, 0, name),
                type = tranche_column_type(context, tranche_get_value(context, "types", i));
        if (type >= 0)
            *conversion = (Conversion){column, tranche_converter(context, column_at(context, 0, column).type,
                                                                 (TrancheType)type, &spelling)};
        tranche_add_column(context, name, type >= 0 ? (TrancheType)type : TRANCHE_UNKNOWN);
    }
    return TRANCHE_FINISHED;
}

static TrancheResult convert_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const Conversion *conversions = tranche_plan(context);
    const Cell **added = NEW(context, const Cell *, block->width);
    for (uint32_t i = 0; conversions[i].converter; i++) {
        Cell *cells = NEW(context, Cell, block->rows);
        tranche_convert(context, conversions[i].converter, block->columns[conversions[i].column], cells,
                        block->rows);
        added[i] = cells;
    }
    tranche_put_block(context, 0, NULL, block->rows, added);
    return TRANCHE_FINISHED;
}

const TrancheStage convert_stage = {
    "convert",
    "1",
    "Give columns other types",
    (const TrancheParam[]){
        {"types", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_MAP, "COLUMN: TYPE"}, SPELLING_SETTINGS, {0}},
    STOCK | TRANCHE_STAGE_PARALLEL,
    .describe = convert_describe,
    .receive = convert_receive,
};

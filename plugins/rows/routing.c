/* Stages that send each row on, aside or away by conditions. */
#include "stages.h"

typedef struct {
    TrancheExpression *condition;
    const char *text;
} Rule;

/* The plan is a list of rules that ends in one with no text. */
static Rule *rules_new(TrancheContext *context, uint32_t count) {
    Rule *rules = NEW_ZEROS(context, Rule, count + 1);
    tranche_set_plan(context, rules);
    tranche_keep_columns(context);
    return rules;
}

static Rule rule_make(TrancheContext *context, const char *condition, const char *text) {
    return (Rule){tranche_condition(context, condition), text ?: condition};
}

static void reject_for(TrancheContext *context, uint32_t row, const Rule *rule, Cell error) {
    tranche_reject(context, row, "%.200s: %.*s", rule->text, (int)error.size, error.text);
}

/* Gives the rows for which the rule holds to one port, and leaves the others in `rows`. */
static uint32_t rule_apply(TrancheContext *context, const Rule *rule, const TrancheBlock *block,
                           uint32_t port, uint32_t *rows, uint32_t count) {
    const Cell *cells = tranche_evaluate(context, rule->condition, block);
    uint32_t *chosen = NEW(context, uint32_t, count), taken = 0, left = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        bool holds = !cells[row].mark & (cells[row].integer != 0);
        if (G_UNLIKELY(cells[row].mark == TRANCHE_BAD))
            reject_for(context, row, rule, cells[row]);
        chosen[taken] = rows[left] = row;
        taken += holds;
        left += !holds;
    }
    tranche_put_block(context, port, taken == block->rows ? NULL : chosen, taken, NULL);
    return left;
}

/* Each rule has a port, from `first` on, and what is left goes to `rest`. */
static TrancheResult route(TrancheContext *context, const TrancheBlock *block, uint32_t first,
                           uint32_t rest) {
    uint32_t *rows = NEW(context, uint32_t, block->rows), count = block->rows;
    for (uint32_t row = 0; row < count; row++)
        rows[row] = row;
    for (const Rule *rule = tranche_plan(context); rule->text && count > 0; rule++)
        count = rule_apply(context, rule, block, first++, rows, count);
    tranche_put_block(context, rest, rows, count, NULL);
    return TRANCHE_FINISHED;
}

static TrancheResult filter_describe(TrancheContext *context) {
    *rules_new(context, 1) = rule_make(context, tranche_get_string(context, "where"), NULL);
    return TRANCHE_FINISHED;
}

static TrancheResult filter_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    return route(context, block, 0, 1);
}

const TrancheStage filter_stage = {
    "filter",
    "1",
    "Keep the rows for which a condition is true",
    (const TrancheParam[]){{"where", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_EXPRESSION, "The condition"},
                           {0}},
    STOCK | TRANCHE_STAGE_PARALLEL,
    (const TranchePort[]){{"in", TRANCHE_INPUT}, {"out", TRANCHE_OUTPUT}, {"rest", TRANCHE_OUTPUT}, {0}},
    filter_describe,
    .receive = filter_receive,
};

static TrancheResult switch_describe(TrancheContext *context) {
    Rule *rules = rules_new(context, item_count(context, "cases") / 2);
    for (uint32_t i = 0; tranche_get_key(context, "cases", i); i++)
        rules[i] = rule_make(context, tranche_get_value(context, "cases", i), NULL);
    return TRANCHE_FINISHED;
}

static TrancheResult switch_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    return route(context, block, 1, 0);
}

const TrancheStage switch_stage = {
    "switch",
    "1",
    "Send each row to the port of its first true condition, or else on",
    (const TrancheParam[]){{"cases", TRANCHE_STRING,
                            TRANCHE_REQUIRED | TRANCHE_MAP | TRANCHE_EXPRESSION | TRANCHE_NAMES_PORTS,
                            "PORT: CONDITION"},
                           {0}},
    STOCK | TRANCHE_STAGE_PARALLEL,
    .describe = switch_describe,
    .receive = switch_receive,
};

static TrancheResult validate_describe(TrancheContext *context) {
    Rule *rule = rules_new(context, item_count(context, "rules") + item_count(context, "reasons") / 2);
    for (uint32_t i = 0; tranche_get_item(context, "rules", i); i++) {
        const char *text = tranche_get_item(context, "rules", i);
        *rule++ =
            rule_make(context, text, string_taken(context, g_strdup_printf("it is not true that %s", text)));
    }
    for (uint32_t i = 0; tranche_get_key(context, "reasons", i); i++)
        *rule++ = rule_make(context, tranche_get_value(context, "reasons", i),
                            tranche_get_key(context, "reasons", i));
    return rule == tranche_plan(context) ? REFUSE(context, "it needs rules or reasons") : TRANCHE_FINISHED;
}

static TrancheResult validate_receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    for (const Rule *rule = tranche_plan(context); rule->text; rule++) {
        const Cell *cells = tranche_evaluate(context, rule->condition, block);
        for (uint32_t row = 0; row < block->rows; row++)
            if (G_UNLIKELY(cells[row].mark == TRANCHE_BAD))
                reject_for(context, row, rule, cells[row]);
            else if (G_UNLIKELY(cells[row].mark || !cells[row].integer))
                tranche_reject(context, row, "%s%s", rule->text,
                               cells[row].mark ? " (a value is missing)" : "");
    }
    tranche_put_block(context, 0, NULL, block->rows, NULL);
    return TRANCHE_FINISHED;
}

const TrancheStage validate_stage = {
    "validate",
    "1",
    "Reject the rows for which a condition is not true",
    (const TrancheParam[]){{"rules", TRANCHE_STRING, TRANCHE_LIST | TRANCHE_EXPRESSION, "Conditions"},
                           {"reasons", TRANCHE_STRING, TRANCHE_MAP | TRANCHE_EXPRESSION, "REASON: CONDITION"},
                           {0}},
    STOCK | TRANCHE_STAGE_PARALLEL | TRANCHE_STAGE_MAY_END,
    .describe = validate_describe,
    .receive = validate_receive,
};

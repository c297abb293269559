/* A stage that works on whole blocks. It rejects the rows whose number fails the Luhn check, as a mistyped
 * card number does, and adds the last four digits. */
#include <tranche/stage.h>

static TrancheResult describe(TrancheContext *context) {
    int32_t *column = tranche_alloc(context, sizeof *column);
    uint32_t width;
    *column = tranche_column(context, 0, tranche_get_string(context, "column"));
    TrancheType type = *column < 0 ? TRANCHE_UNKNOWN : tranche_columns(context, 0, &width)[*column].type;
    if (type != TRANCHE_STRING && type != TRANCHE_UNKNOWN)
        tranche_problem(context, "the column must be a string");
    tranche_set_plan(context, column);
    tranche_keep_columns(context);
    tranche_add_column(context, "last_four", TRANCHE_STRING);
    return TRANCHE_FINISHED;
}

static int is_valid(TrancheCell number) {
    unsigned sum = 0;
    for (uint32_t i = 0; i < number.size; i++) {
        unsigned digit = (unsigned)(number.text[number.size - 1 - i] - '0');
        if (digit > 9)
            return 0;
        sum += i % 2 ? 2 * digit % 10 + digit / 5 : digit;
    }
    return number.size >= 4 && sum % 10 == 0;
}

static TrancheResult receive(TrancheContext *context, uint32_t port, const TrancheBlock *block) {
    const TrancheCell *numbers = block->columns[*(int32_t *)tranche_plan(context)];
    TrancheCell *ends = tranche_alloc(context, block->rows * sizeof *ends);
    for (uint32_t row = 0; row < block->rows; row++) {
        ends[row] = (TrancheCell){.mark = TRANCHE_NULL};
        if (is_valid(numbers[row]))
            ends[row] = (TrancheCell){.text = numbers[row].text + numbers[row].size - 4, .size = 4};
        else
            tranche_reject(context, row, "the number is not valid");
    }
    tranche_put_block(context, 0, NULL, block->rows, (const TrancheCell *[]){ends});
    return TRANCHE_FINISHED;
}

static const TrancheStage stages[] = {
    {"luhn", "1", "Check numbers that end in a Luhn digit",
     (const TrancheParam[]){{"column", TRANCHE_STRING, TRANCHE_REQUIRED, "The numbers, as text"}, {0}},
     TRANCHE_JOB_REPEATABLE | TRANCHE_STAGE_PARALLEL | TRANCHE_STAGE_SPARSE, .describe = describe,
     .receive = receive},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_STAGES(stages));

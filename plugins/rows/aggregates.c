#include "aggregates.h"

#define FOLDS_MAX 1000

static bool is_word(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '.' || (guchar)c > 127;
}

/* Past a quoted text, a word or one character. */
static const char *next_token(const char *at) {
    const char *close = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
    if (close || !is_word(*at))
        return (close ?: at) + 1;
    while (is_word(*at))
        at++;
    return at;
}

static const char *closing_bracket(const char *at) {
    for (int depth = 0; *at; at = next_token(at))
        if ((depth += (*at == '(') - (*at == ')')) == 0)
            return at;
    return NULL;
}

/* Gives the index of its cell. */
static unsigned fold_add(TrancheContext *context, GArray *folds, FoldKind kind, const char *argument) {
    for (unsigned i = 0; i < folds->len; i++)
        if (g_array_index(folds, Fold, i).kind == kind && streq(g_array_index(folds, Fold, i).text, argument))
            return i;
    Fold fold = {kind, TRANCHE_UNKNOWN, .text = string_copy(context, argument)};
    if (kind != FOLD_COUNT || !streq(argument, "*"))
        fold.argument = tranche_expression(context, argument, &fold.type);
    if (kind == FOLD_SUM && fold.type != TRANCHE_UNKNOWN &&
        (fold.type < TRANCHE_INTEGER || fold.type > TRANCHE_FLOAT))
        tranche_problem(
            context, "%.80s is of type %s, and only numbers can be summed; declare its type where it is read",
            argument, type_name(fold.type));
    return g_array_append_vals(folds, &fold, 1)->len - 1;
}

/* A sum of integers is kept as a decimal, so that only its result can overflow. */
static bool call_rewrite(TrancheContext *context, GArray *folds, const char *name, char *argument,
                         GString *out) {
    static const char *const names[] = {[FOLD_COUNT] = "count", "sum", "min", "max", "first", "last"};
    bool distinct = streq(name, "count") && g_ascii_strncasecmp(argument, "distinct ", 9) == 0;
    FoldKind kind = distinct ? FOLD_DISTINCT : streq(name, "avg") ? FOLD_SUM : FOLD_KEY;
    for (FoldKind other = FOLD_COUNT; !kind && other <= FOLD_LAST; other++)
        kind = streq(name, names[other]) ? other : kind;
    if (!kind)
        return false;
    unsigned index = fold_add(context, folds, kind, argument + (distinct ? 9 : 0));
    if (streq(name, "avg"))
        g_string_append_printf(out, "(\"#%u\" / \"#%u\")", index,
                               fold_add(context, folds, FOLD_COUNT, argument));
    else
        g_string_append_printf(out,
                               kind == FOLD_SUM && g_array_index(folds, Fold, index).type == TRANCHE_INTEGER
                                   ? "CAST(\"#%u\" AS integer)"
                                   : "\"#%u\"",
                               index);
    return true;
}

static char *rewrite(TrancheContext *context, GArray *folds, const char *at) {
    GString *out = g_string_new(NULL);
    for (const char *end; *at; at = end) {
        end = next_token(at);
        const char *open = end + strspn(end, " "),
                   *close = is_word(*at) && *open == '(' ? closing_bracket(open) : NULL;
        g_autofree char *name = close ? g_ascii_strdown(at, end - at) : NULL,
                        *argument =
                            close ? g_strstrip(g_strndup(open + 1, (size_t)(close - open - 1))) : NULL;
        if (close && call_rewrite(context, folds, name, argument, out))
            end = close + 1;
        else
            g_string_append_len(out, at, end - at);
    }
    return string_taken(context, g_string_free(out, false));
}

static TrancheColumn fold_column(TrancheContext *context, const Fold *fold, unsigned index) {
    return (TrancheColumn){fold->kind == FOLD_KEY ? fold->text
                                                  : string_taken(context, g_strdup_printf("#%u", index)),
                           fold->kind == FOLD_COUNT || fold->kind == FOLD_DISTINCT   ? TRANCHE_INTEGER
                           : fold->kind == FOLD_SUM && fold->type == TRANCHE_INTEGER ? TRANCHE_DECIMAL
                                                                                     : fold->type};
}

Aggregates aggregates_describe(TrancheContext *context) {
    Aggregates all = {key_describe(context, 0, "by", false),
                      .result_count = item_count(context, "compute") / 2};
    g_autoptr(GArray) folds = g_array_new(false, false, sizeof(Fold));
    const char **texts = NEW(context, const char *, all.result_count);
    for (uint32_t i = 0; i < all.key.count; i++) {
        g_array_append_vals(
            folds, &(Fold){FOLD_KEY, all.key.parts[i].type, .text = tranche_get_item(context, "by", i)}, 1);
        tranche_add_column(context, tranche_get_item(context, "by", i), all.key.parts[i].type);
    }
    for (uint32_t i = 0; i < all.result_count; i++)
        texts[i] = rewrite(context, folds, tranche_get_value(context, "compute", i));
    if (all.key.count + all.result_count == 0 || folds->len > FOLDS_MAX)
        tranche_problem(context, "it needs by or compute, and may have %d aggregates", FOLDS_MAX);

    all.count = folds->len;
    all.folds = NEW(context, Fold, all.count);
    all.results = NEW(context, TrancheExpression *, all.result_count);
    TrancheColumn *columns = NEW(context, TrancheColumn, all.count + all.result_count);
    for (uint32_t i = 0; i < all.count; i++) {
        all.folds[i] = g_array_index(folds, Fold, i);
        columns[i] = fold_column(context, &all.folds[i], i);
    }
    for (uint32_t i = 0; i < all.result_count; i++) {
        TrancheColumn *column = &columns[all.count + i];
        column->name = tranche_get_key(context, "compute", i);
        all.results[i] = tranche_expression_over(context, texts[i], columns, all.count + i, &column->type);
        tranche_add_column(context, column->name, column->type);
    }
    return all;
}

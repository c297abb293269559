/* Schemas, and the calls with which describe looks up and declares columns. */
#include "rows/pipeline.h"

#include "common/steps.h"
#include "common/text.h"

void schema_init(Schema *schema) {
    *schema =
        (Schema){g_array_new(false, false, sizeof(TrancheColumn)), g_array_new(false, true, sizeof(bool))};
}

void schema_clear(Schema *schema) {
    g_array_unref(schema->columns);
    g_array_unref(schema->wanted);
}

static gunichar next_letter(const char **at) {
    for (;;) {
        gunichar c = (guchar) * *at < 0x80 ? (guchar) * *at : g_utf8_get_char_validated(*at, -1);
        if (c > 0x10ffff)
            return (guchar) * (*at)++;
        *at = c ? g_utf8_next_char(*at) : *at;
        if (c != '-' && c != '_' && !g_unichar_isspace(c))
            return g_unichar_tolower(c);
    }
}

int32_t names_match(const char *a, const char *b) {
    for (gunichar c; (c = next_letter(&a)) == next_letter(&b);)
        if (!c)
            return true;
    return false;
}

/* -1 if there is none, and -2 if several fit and none exactly. */
int schema_find(const Schema *schema, const char *name) {
    int found = -1;
    for (unsigned i = 0; i < schema->columns->len; i++)
        if (strcmp(COLUMN(schema, i)->name, name) == 0)
            return (int)i;
    for (unsigned i = 0; i < schema->columns->len; i++)
        if (names_match(COLUMN(schema, i)->name, name))
            found = found == -1 ? (int)i : -2;
    return found;
}

int schema_add(Schema *schema, const char *name, TrancheType type) {
    g_array_append_vals(schema->columns, &(TrancheColumn){name, type}, 1);
    g_array_set_size(schema->wanted, schema->columns->len);
    return (int)schema->columns->len - 1;
}

void schema_copy(Schema *schema, const Schema *from) {
    ARRAY_FOREACH(TrancheColumn, column, from->columns)
        schema_add(schema, column->name, column->type);
    schema->open |= from->open;
}

void schema_want_all(Schema *schema) {
    for (unsigned i = 0; i < schema->columns->len; i++)
        WANTED(schema, i) = true;
    schema->wants_rest = true;
}

static int look_up(Stage *stage, Schema *schema, const char *name, Fault *fault) {
    int index = schema_find(schema, name);
    if (index == -1 && schema->open)
        return schema_add(schema, cell_string(&stage->pipeline->arena, name).text, TRANCHE_UNKNOWN);
    if (index != -1)
        return index >= 0
                   ? index
                   : fault_invalid(fault, "several columns are named much like \"%.80s\": spell it exactly",
                                   name);
    Suggestion suggestion = {name};
    g_autoptr(GString) known = g_string_new(NULL);
    ARRAY_FOREACH(TrancheColumn, column, schema->columns) {
        suggestion_offer(&suggestion, column->name);
        if (known->len < 300 && *column->name != '#')
            g_string_append_printf(known, "%s%.60s", known->len ? ", " : "; there are ", column->name);
    }
    RECORD_FOREACH(param, stage->pipeline->plan, "job-param")
        if (streq(param, name))
            return fault_invalid(fault, "there is no column \"%s\"; in a pipeline the parameter is params.%s",
                                 name, name);
    return fault_invalid(fault, "there is no column \"%.80s\"%s", name,
                         *suggestion.text ? suggestion.text : known->str);
}

int32_t columns_find(TrancheContext *context, uint32_t port, const char *name, int32_t needed) {
    Stage *stage = hand_of(context)->stage;
    Fault fault = {.text = "it has no such input"};
    if (!name && port < stage->inlets->len) {
        schema_want_all(&INLET(stage, port)->schema);
        return -1;
    }
    int index = port < stage->inlets->len ? look_up(stage, &INLET(stage, port)->schema, name, &fault) : -1;
    if (index < 0)
        tranche_problem(context, "%s", fault.text);
    else if (needed)
        WANTED(&INLET(stage, port)->schema, index) = true;
    /* So that one mistake is not reported again by every later stage. */
    stage->output.open |= index < 0 && !needed;
    return MAX(index, -1);
}

static void declare(TrancheContext *context, const char *name, TrancheType type, Recipe recipe) {
    Stage *stage = hand_of(context)->stage;
    int index = schema_find(&stage->output, name);
    Recipe *other = index >= 0 ? &g_array_index(stage->recipes, Recipe, index) : NULL;
    name = cell_string(&stage->pipeline->arena, name).text;
    if (other && other->kept >= 0 && recipe.kept < 0) {
        *other = recipe;
        *COLUMN(&stage->output, index) = (TrancheColumn){name, type};
    } else if (other && streq(COLUMN(&stage->output, index)->name, name))
        tranche_problem(context, "there would be two columns named \"%.80s\"", name);
    else if (stage->recipes->len < COLUMNS_MAX) {
        schema_add(&stage->output, name, type);
        g_array_append_val(stage->recipes, recipe);
    } else if (!stage->unknown) {
        tranche_problem(context, "there may be %d columns", COLUMNS_MAX);
        stage->unknown = true;
    }
}

void columns_keep(TrancheContext *context, int32_t column, const char *name) {
    Stage *stage = hand_of(context)->stage;
    const Schema *input = stage_is_reader(stage) ? NULL : &INLET(stage, 0)->schema;
    for (int i = MAX(column, 0); input && i < (int)input->columns->len && (column == -1 || i == column); i++)
        declare(context, name ?: COLUMN(input, i)->name, COLUMN(input, i)->type, (Recipe){i, -1, -1, -1});
    if (input && column < 0) {
        stage->keeps_all = true;
        stage->output.open |= input->open;
    }
}

int32_t columns_add(TrancheContext *context, const char *name, TrancheType type, int32_t port,
                    int32_t column) {
    Stage *stage = hand_of(context)->stage;
    const Schema *from = port >= 0 && port < (int)stage->inlets->len ? &INLET(stage, port)->schema : NULL;
    bool copies = from && column >= 0 && column < (int)from->columns->len;
    if (port >= 0)
        type = copies ? COLUMN(from, column)->type : TRANCHE_UNKNOWN;
    if (type > TRANCHE_BYTES && type != TRANCHE_UNKNOWN)
        tranche_problem(context, "the column %.80s has a type that is only for parameters", name);
    declare(context, name, type, (Recipe){-1, (int)stage->added, copies ? port : -1, column});
    return (int32_t)stage->added++;
}

int32_t columns_wanted(TrancheContext *context, int32_t added) {
    const Stage *stage = hand_of(context)->stage;
    for (unsigned i = 0; added >= 0 && i < stage->recipes->len; i++)
        if (g_array_index(stage->recipes, Recipe, i).added == added)
            return WANTED(&stage->output, i);
    return added < 0 && stage->output.wants_rest;
}

typedef struct {
    Stage *stage;
    Schema *input, own; /* the slots of `own` come after those of the input */
} Scope;

/* A value of the job, which is a constant for the whole run. */
static bool bind_value(Stage *stage, const char *name, Binding *binding) {
    Record plan = stage->pipeline->plan;
    RECORD_FOREACH(known, plan, "bind") {
        if (!streq(known, name))
            continue;
        Record own = record_section(plan, "bind", known);
        int type = type_from_name(record_get(own, "bind-type"));
        Cell *cell = arena_array(&stage->pipeline->arena, Cell, 1);
        *binding = (Binding){(TrancheType)MAX(type, 0), type < 0, .constant = cell};
        *cell = cell_parse(&stage->pipeline->arena, binding->type, record_get(own, "bind-value"));
        return true;
    }
    return false;
}

static int bind(void *data, const char *name, Binding *binding, Fault *fault) {
    Scope *scope = data;
    Schema *schema = &scope->own;
    int index = schema_find(schema, name);
    unsigned base = scope->input ? scope->input->columns->len : 0;
    if (index < 0 && !(scope->input && schema_find(scope->input, name) >= 0) &&
        bind_value(scope->stage, name, binding))
        return 0;
    if (index < 0 && scope->input) {
        schema = scope->input;
        base = 0;
    }
    if ((index = look_up(scope->stage, schema, name, fault)) < 0)
        return -EINVAL;
    TrancheType type = COLUMN(schema, index)->type;
    WANTED(schema, index) = true;
    *binding = (Binding){type == TRANCHE_UNKNOWN ? TYPE_NULL
                         : type == TRANCHE_BYTES ? TRANCHE_STRING
                                                 : type,
                         .slot = base + (unsigned)index};
    return 0;
}

Expr *columns_compile(TrancheContext *context, const char *text, int32_t condition,
                      const TrancheColumn *columns, uint32_t count, TrancheType *type) {
    Stage *stage = hand_of(context)->stage;
    bool with_input = !stage_is_reader(stage) && (!columns || (count > 0 && !columns->name));
    Scope scope = {stage, with_input ? &INLET(stage, 0)->schema : NULL};
    Expr *expr = NULL;
    Fault fault;
    schema_init(&scope.own);
    for (uint32_t i = 0; columns && i < count; i++)
        if (columns[i].name)
            schema_add(&scope.own, columns[i].name, columns[i].type);
    int r = expr_compile(text, NULL, bind, &scope, &expr, &fault);
    schema_clear(&scope.own);
    if (r == 0)
        g_ptr_array_add(stage->pipeline->expressions, expr);
    if (r < 0 || (condition && (r = expr_make_condition(expr, &fault)) < 0))
        tranche_problem(context, "%s%s", fault.text,
                        strchr(text, '(') && !strchr(text, ')')
                            ? "; within {...} or [...] YAML splits at a comma: use block style, or quotes"
                        : strstr(fault.text, "no column") && text_is_name(text, "")
                            ? "; if this is text, YAML has taken its quotes: write \"'TEXT'\""
                            : "");
    bool known = r == 0 && expr_binding(expr).type != TYPE_NULL;
    if (type)
        *type = known ? expr_binding(expr).type
                : r < 0 || stage->pipeline->problems->len || stage->pipeline->mode == MODE_CHECK
                    ? TRANCHE_UNKNOWN
                    : TRANCHE_STRING;
    return r == 0 ? expr : NULL;
}

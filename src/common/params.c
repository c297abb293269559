#include "common/params.h"

#include "common/bounds.h"
#include "common/text.h"

Arguments *arguments_new(void) {
    Arguments *arguments = g_new0(Arguments, 1);
    arguments->given = g_array_new(false, false, sizeof(Given));
    arguments->text = g_string_chunk_new(512);
    return arguments;
}

void arguments_free(Arguments *arguments) {
    if (!arguments)
        return;
    g_array_unref(arguments->given);
    g_string_chunk_free(arguments->text);
    g_free(arguments);
}

void arguments_clear(Arguments *arguments) {
    g_array_set_size(arguments->given, 0);
    g_string_chunk_clear(arguments->text);
    arguments->bytes = 0;
}

void arguments_add(Arguments *arguments, const char *name, const char *value, GivenAs as) {
    Given given = {g_string_chunk_insert(arguments->text, name),
                   value ? g_string_chunk_insert(arguments->text, value) : NULL, as};
    g_array_append_val(arguments->given, given);
    arguments->bytes += strlen(name) + (value ? strlen(value) : 0) + 2;
}

int arguments_add_assignment(Arguments *arguments, const char *assignment, Fault *fault) {
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return fault_invalid(fault, "\"%.80s\" is not of the form KEY=VALUE", assignment);
    g_autofree char *name = g_strndup(assignment, (size_t)(equals - assignment));
    arguments_add(arguments, name, equals + 1, GIVEN_TEXT);
    return 0;
}

void arguments_add_pairs(Arguments *arguments, Record record, const char *key) {
    Fault ignored;
    RECORD_FOREACH(pair, record, key)
        arguments_add_assignment(arguments, pair, &ignored);
}

void arguments_add_missing(Arguments *arguments, Record record, const char *key) {
    unsigned there = arguments->given->len;
    RECORD_FOREACH(pair, record, key) {
        g_autofree char *name = g_strndup(pair, strcspn(pair, "="));
        bool given = false;
        for (unsigned i = 0; i < there; i++)
            given |= text_same_name(g_array_index(arguments->given, Given, i).name, name);
        if (!given)
            arguments_add_assignment(arguments, pair, &(Fault){0});
    }
}

const TrancheParam *param_find(const TrancheParam *params, const char *name) {
    for (const TrancheParam *param = params; param->name; param++)
        if (strcmp(param->name, name) == 0)
            return param;
    for (const TrancheParam *param = params; param->name; param++)
        if (text_same_name(param->name, name))
            return param;
    return NULL;
}

static int refuse_unknown(const ParamRules *rules, const char *name, Fault *fault) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const TrancheParam *param = rules->params; param->name; param++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", param->name);
    return fault_invalid(fault, "unknown %s \"%.80s\" (known: %s)", rules->noun, name,
                         known->len ? known->str : "none");
}

static bool suits(GivenAs as, TrancheType type) {
    if (as == GIVEN_BOOLEAN)
        return type == TRANCHE_BOOLEAN;
    return as == GIVEN_TEXT || type == TRANCHE_INTEGER || type == TRANCHE_DECIMAL || type == TRANCHE_FLOAT ||
           type == TRANCHE_DURATION || type == TRANCHE_SIZE;
}

static int put_value(const ParamRules *rules, const TrancheParam *param, const char *value, GString *out,
                     Fault *fault) {
    if (rules->key)
        g_string_append_c(g_string_append(out, rules->key), '=');
    g_string_append_c(g_string_append(out, param->name), '=');
    if (value_check(param, value, rules->base, out, fault) < 0)
        return fault_at(fault, "%s %s", rules->noun, param->name);
    g_string_append_c(out, '\0');
    return 0;
}

static int check_free_form(const ParamRules *rules, const Arguments *arguments, GString *out, Fault *fault) {
    g_autoptr(GHashTable) seen = arguments->given->len > 1 ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    ARRAY_FOREACH(Given, given, arguments->given) {
        if (!text_is_name(given->name, ""))
            return fault_invalid(fault, "%s \"%.80s\" is not a variable name: use letters, digits and _",
                                 rules->noun, given->name);
        if (!given->value || (seen && !g_hash_table_add(seen, (char *)given->name)))
            return fault_invalid(fault, "%s %s takes exactly one value", rules->noun, given->name);
        TrancheParam param = {.name = given->name, .type = TRANCHE_BYTES};
        if (put_value(rules, &param, given->value, out, fault) < 0)
            return -EINVAL;
    }
    return 0;
}

int params_check(const ParamRules *rules, const Arguments *arguments, GString *out, Fault *fault) {
    if (!rules->params)
        return check_free_form(rules, arguments, out, fault);

    bool seen[PARAMS_MAX] = {0};
    const TrancheParam *param = NULL;
    ARRAY_FOREACH(Given, given, arguments->given) {
        if (!param || strcmp(param->name, given->name) != 0)
            param = param_find(rules->params, given->name);
        if (!param)
            return refuse_unknown(rules, given->name, fault);
        if ((seen[param - rules->params] || !given->value) && !(param->flags & TRANCHE_LIST))
            return fault_invalid(fault, "%s %s takes exactly one value", rules->noun, param->name);
        if (!suits(given->as, param->type))
            return fault_invalid(fault, "%s %s is of type %s, and was given a %s", rules->noun, param->name,
                                 type_name(param->type), given->as == GIVEN_NUMBER ? "number" : "boolean");
        if (!given->value)
            continue;
        seen[param - rules->params] = true;
        if (put_value(rules, param, given->value, out, fault) < 0)
            return -EINVAL;
    }

    for (param = rules->params; param->name; param++) {
        if (seen[param - rules->params])
            continue;
        if (param->default_value && put_value(rules, param, param->default_value, out, fault) < 0)
            return -EINVAL;
        if (!param->default_value && (param->flags & TRANCHE_REQUIRED))
            return fault_invalid(fault, "%s %s (%s) is required", rules->noun, param->name,
                                 type_name(param->type));
    }
    return 0;
}

bool bound_find(Record fields, uint32_t index, TrancheType *type, const char **value) {
    RECORD_FOREACH(name, fields, "sql-type") {
        if (--index > 0)
            continue;
        *type = (TrancheType)MAX(type_from_name(name), 0);
        *value = record_get(record_section(fields, "sql-type", name), "sql-value");
        return true;
    }
    return false;
}

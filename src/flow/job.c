#include "flow/checker.h"
#include "flow/pipeline.h"

#include "common/bounds.h"
#include "common/options.h"
#include "common/text.h"

void job_free(Job *job) {
    if (!job)
        return;
    step_free(job->root);
    node_free(job->definition);
    g_hash_table_unref(job->named);
    g_array_unref(job->params);
    g_ptr_array_unref(job->texts);
    record_free(job->options);
    record_free(job->triggers);
    g_free(job->source);
    g_free(job);
}

bool take_option(Checker *checker, const Node *entry, Arguments *options) {
    const TrancheParam *option = file_option_find(entry->key);
    g_autoptr(Arguments) own = arguments_new();
    g_autoptr(GString) checked = g_string_new(NULL);
    Fault fault;
    for (unsigned i = 0; option && i < node_count(entry); i++) {
        const Node *item = node_at(entry, i);
        g_autofree char *value = entry->kind == NODE_MAP ? g_strconcat(item->key, "=", item->text, NULL)
                                                         : g_strdup(item->text ?: "");
        if (strstr(value, "${"))
            complain(checker, item, "%s is settled at submission, so nothing can be filled into it",
                     option->name);
        arguments_add(own, option->name, value, GIVEN_TEXT);
        arguments_add(options, option->name, value, GIVEN_TEXT);
    }
    if (options_check(own, checked, &fault) < 0)
        complain(checker, entry, "%s", fault.text);
    return option;
}

static bool check_option(Checker *checker, Node *entry, Step *root) {
    g_autoptr(Arguments) options = arguments_new();
    bool taken = take_option(checker, entry, options);
    ARRAY_FOREACH(Given, option, options->given)
        record_put_pair(checker->job->options, "option", option->name, option->value);
    return taken;
}

static void declare_param(Checker *checker, const Node *node) {
    Job *job = checker->job;
    const Node *choices = node_get(node, "choices");
    GString *joined = g_string_new(NULL);
    for (unsigned i = 0; i < node_count(choices); i++)
        g_string_append(g_string_append(joined, i ? "|" : ""), node_at(choices, i)->text ?: "");
    g_ptr_array_add(job->texts, g_string_free(joined, false));
    bool bounded = node_text(node, "min") || node_text(node, "max");
    TrancheParam param = {
        .name = node->key,
        .type = (TrancheType)MAX(type_from_name(node_text(node, "type")
                                                    ?: choices ? "choice"
                                                               : "string"),
                                 0),
        .flags = streq(node_text(node, "required"), "false") ? 0 : TRANCHE_REQUIRED,
        .description = node_text(node, "description"),
        .default_value = node_text(node, "default"),
        .choices = choices ? job->texts->pdata[job->texts->len - 1] : NULL,
        .min = !bounded                 ? 0
               : node_text(node, "min") ? value_integer(TRANCHE_INTEGER, node_text(node, "min"))
                                        : INT64_MIN,
        .max = !bounded                 ? 0
               : node_text(node, "max") ? value_integer(TRANCHE_INTEGER, node_text(node, "max"))
                                        : INT64_MAX,
    };
    g_autoptr(GString) canonical = g_string_new(NULL);
    Fault fault;
    if (!text_is_name(param.name, "") || job->params->len >= PARAMS_MAX ||
        param_find(job_params(job), param.name)) {
        complain(checker, node,
                 "\"%.80s\" cannot be a parameter: there may be %d, each with a variable's name of its own",
                 param.name, PARAMS_MAX);
        return;
    }
    if ((param.type == TRANCHE_CHOICE) != (choices != NULL) || (bounded && param.type != TRANCHE_INTEGER)) {
        complain(checker, node, "parameter %s: choices go with the type choice, and min and max with integer",
                 param.name);
        param.type = TRANCHE_STRING;
    } else if (param.default_value && value_check(&param, param.default_value, NULL, canonical, &fault) < 0)
        complain(checker, node_get(node, "default"), "the default of %s: %s", param.name, fault.text);
    g_array_append_val(job->params, param);
}

static void check_installation(Checker *checker) {
    Node *definition = checker->job->definition, *user = node_get(definition, "user"),
         *triggers = node_get(definition, "triggers");
    if (!checker->setting->installed && (user || triggers))
        complain(checker, user ?: triggers, "%s is only for an installed job, in /etc/tranche/jobs",
                 (user ?: triggers)->key);
    else if (triggers && !user)
        complain(checker, triggers, "triggers needs a user beside it, as whom they run");
    if (triggers && checker->setting->installed)
        check_triggers(checker, triggers);
}

GString *job_known_params(const Job *job, Record given) {
    GString *known = g_string_new(NULL);
    for (const TrancheParam *param = job_params(job); param->name; param++) {
        const char *value = param->default_value;
        g_autoptr(GString) checked = g_string_new(NULL);
        for (const char *field = NULL; (field = record_next_field(given, field));) {
            g_autofree char *name = g_strndup(field, strcspn(field, "="));
            value = param_find(job_params(job), name) == param ? field_value(field, name) : value;
        }
        if (value && value_check(param, value, NULL, checked, &(Fault){0}) == 0)
            record_put(known, param->name, checked->str);
    }
    return known;
}

Job *job_compile(Node *definition, const JobSetting *setting, Problems *problems) {
    if (!definition)
        return NULL;
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){definition,
                 g_array_sized_new(true, true, sizeof(TrancheParam), 4),
                 g_ptr_array_new_with_free_func(g_free),
                 .named = g_hash_table_new(g_str_hash, g_str_equal),
                 .options = g_string_new(NULL),
                 .triggers = g_string_new(NULL),
                 g_strdup(problems->source)};
    g_autoptr(GArray) pending = pending_new();
    Checker checker = {job, setting, problems, .pending = pending};
    job->root = build_sequence(&checker, NULL, "job", definition, node_get(definition, "steps"));
    check_map(&checker, definition, job_keys, job->root, check_option);

    const Node *params = node_get(definition, "params");
    for (unsigned i = 0; params && params->kind == NODE_MAP && i < node_count(params); i++)
        declare_param(&checker, node_at(params, i));
    for (const TrancheParam *param = setting->params; param && param->name; param++)
        g_array_append_vals(job->params, param, 1);
    check_formulas(&checker);
    check_commands(&checker, job->root);
    check_installation(&checker);
    if (setting->rows) {
        g_autoptr(GString) known = job_known_params(job, setting->given);
        pipelines_check_columns(job, setting->rows, record_of(known), problems);
    }
    return problems->found->len == 0 ? g_steal_pointer(&job) : NULL;
}

static void outline_write(const Step *step, int depth, GString *out) {
    if (step->parent && out->len < OUTPUT_BYTES_MAX) {
        g_string_append_printf(out, "outline=%d %s %s", depth, step_kind_name(step), step->name);
        g_string_append_c(out, '\0');
    }
    POINTERS_FOREACH(const Step, child, step->children)
        outline_write(child, depth + 1, out);
}

void job_describe(const Job *job, const char *name, GString *out) {
    const Node *definition = job->definition;
    Descriptor descriptor = {KIND_JOB,
                             name,
                             node_text(definition, "version"),
                             node_text(definition, "description"),
                             JOB_HAS_STEPS,
                             job_params(job),
                             .user = node_text(definition, "user")};
    descriptor_write(out, &descriptor, sizeof(TrancheParam));
    record_append(out, record_of(job->options));
    outline_write(job->root, -1, out);
    record_append(out, record_of(job->triggers));
}

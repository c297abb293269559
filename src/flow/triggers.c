/* The "triggers" of an installed job file. */
#include "flow/checker.h"
#include "flow/pipeline.h"

#include "common/builtin.h"
#include "common/calendar.h"
#include "common/feedback.h"
#include "common/paths.h"
#include "common/text.h"

/* As much of a path as is known before the job runs: NULL, or a folder and perhaps a name. */
static void check_target(Checker *checker, Record settings, const Node *node, const char *target,
                         bool is_folder) {
    g_autofree char *watched = g_canonicalize_filename(record_get(settings, "path"), "/");
    g_autoptr(GString) path = g_string_new(target);
    g_string_replace(path, "${dirname(FILE)}", watched, 0);
    for (const char *const *file = (const char *[]){"${FILE}", "$FILE", NULL}; *file; file++) {
        if (g_str_has_prefix(path->str, *file) && path->len > strlen(*file)) {
            g_string_insert(g_string_erase(path, 0, (gssize)strlen(*file)), 0, "/name");
            g_string_prepend(path, watched);
        }
    }
    if (*path->str != '/')
        return;
    g_autofree char *whole = g_canonicalize_filename(path->str, "/"),
                    *folder = is_folder ? g_strdup(whole) : g_path_get_dirname(whole);
    const char *name = is_folder ? NULL : strrchr(whole, '/') + 1;
    /* A name that ends in something filled in may end as the file's own does. */
    Fault fault;
    if (feedback_check(settings, folder,
                       name && (g_str_has_suffix(name, "}") || g_str_has_suffix(name, ")")) ? NULL : name,
                       &fault) < 0)
        complain(checker, node, "%s", fault.text);
}

/* What follows each ">" of a script, and the last word of a cp or an mv. */
static void check_script(Checker *checker, Record settings, const Node *script) {
    g_autoptr(GRegex) writes =
        g_regex_new("(?:>>?\\s*|\\b(?:cp|mv|tee|touch)\\s[^\\n;|&>]*?)([^\\s;|&<>]+)\\s*(?=$|[;|&<>\\n])",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(writes, script->text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 1), *target = g_shell_unquote(word, NULL);
        if (target)
            check_target(checker, settings, script, target, g_str_has_suffix(target, "/"));
    }
}

static void check_pipeline(Checker *checker, Record settings, const Step *step) {
    const Node *rejects = node_get(step->node, "rejects");
    if (rejects && rejects->text)
        check_target(checker, settings, rejects, rejects->text, false);
    POINTERS_FOREACH(const StageEntry, stage, step->stages) {
        for (const TrancheParam *param = stage->type ? stage->type->params : NULL; param && param->name;
             param++)
            if ((param->flags & TRANCHE_WRITES_FILE) && node_text(stage->own, param->name))
                check_target(checker, settings, node_get(stage->own, param->name),
                             node_text(stage->own, param->name), false);
    }
}

static void check_writes(Checker *checker, Record settings, const Step *step) {
    const Descriptor *offer = step->task
                                  ?: step->kind == STEP_JOB ? offer_find(checker, KIND_JOB, step->own->text)
                                                            : NULL;
    const Node *inputs = step->task ? step->own : node_get(step->node, "params");
    for (unsigned i = 0;
         offer && offer->plugin && inputs && inputs->kind == NODE_MAP && i < node_count(inputs); i++) {
        const Node *input = node_at(inputs, i);
        const TrancheParam *param = param_find(offer->params, input->key);
        if (param && (param->flags & TRANCHE_WRITES_INTO) && input->text)
            check_target(checker, settings, input, input->text, true);
    }
    if (step->kind == STEP_PIPELINE)
        check_pipeline(checker, settings, step);
    if (step->kind == STEP_SHELL && step->own && step->own->text)
        check_script(checker, settings, step->own);
    unsigned words =
        step->kind == STEP_RUN && step->own && step->own->kind == NODE_LIST ? node_count(step->own) : 0;
    const char *program = words > 1 ? node_at(step->own, 0)->text : NULL,
               *last = program ? node_at(step->own, words - 1)->text : NULL;
    if (last && text_in_list(strrchr(program, '/') ? strrchr(program, '/') + 1 : program,
                             "cp|mv|ln|install|rsync|touch|tee")) {
        g_autofree char *watched = g_canonicalize_filename(record_get(settings, "path"), "/");
        check_target(checker, settings, step->own, last, g_str_has_suffix(last, "/") || streq(last, watched));
    }
    POINTERS_FOREACH(const Step, child, step->children)
        check_writes(checker, settings, child);
}

static void check_supplied(Checker *checker, const Node *trigger, const Descriptor *type) {
    g_auto(GStrv) passed = g_strsplit(type->passes ?: "", "|", -1);
    const Node *params = node_get(trigger, "params");
    for (unsigned i = 0; i < node_count(params); i++)
        if (params->kind != NODE_MAP || !node_at(params, i)->text ||
            !param_find(job_params(checker->job), node_at(params, i)->key))
            complain(checker, node_at(params, i),
                     "a trigger's params are values for the job's own parameters");
    for (const TrancheParam *param = job_params(checker->job); param->name; param++) {
        bool supplied =
            !(param->flags & TRANCHE_REQUIRED) || param->default_value || node_get(params, param->name);
        for (char **name = passed; *name; name++)
            supplied |= text_same_name(*name, param->name);
        if (!supplied)
            complain(
                checker, trigger,
                "a %s trigger does not pass %s: give it a default, or a value under the trigger's params",
                type->name, param->name);
    }
}

static void put_pairs(GString *out, const char *key, const Node *map) {
    for (unsigned i = 0; map && map->kind == NODE_MAP && i < node_count(map); i++)
        for (unsigned j = 0; j < node_count(node_at(map, i)); j++)
            record_put_pair(out, key, node_at(map, i)->key, node_at(node_at(map, i), j)->text ?: "");
}

static void check_settings(Checker *checker, Node *settings, const Descriptor *type) {
    unsigned before = checker->problems->found->len;
    check_inputs(checker, settings, type, SHAPE_TEXT, checker->job->root);
    g_autoptr(GString) pairs = g_string_new(NULL), checked = g_string_new(NULL);
    g_autoptr(Arguments) given = arguments_new();
    put_pairs(pairs, "setting", settings);
    arguments_add_pairs(given, record_of(pairs), "setting");
    Fault fault;
    if (before < checker->problems->found->len)
        return;
    if (params_check(&(ParamRules){type->params, .noun = "setting"}, given, checked, &fault) < 0 ||
        (type == builtin_find(KIND_TRIGGER, "schedule") &&
         calendar_check_settings(record_of(checked), false, &fault) < 0))
        complain(checker, settings, "%s", fault.text);
    else if (streq(type->name, "file"))
        check_writes(checker, record_of(checked), checker->job->root);
}

static void check_trigger(Checker *checker, Node *trigger, unsigned number) {
    g_autoptr(Arguments) options = arguments_new();
    const Descriptor *type = NULL;
    Node *settings = NULL;
    POINTERS_FOREACH(Node, entry, trigger->children) {
        const Descriptor *offer = offer_find(checker, KIND_TRIGGER, entry->key);
        if (offer && !type) {
            type = offer;
            settings = entry;
        } else if (!text_in_list(entry->key, "queue|name|params") && !take_option(checker, entry, options))
            complain(checker, entry,
                     offer ? "a trigger has one type, and %.80s is a second"
                           : "unknown key or trigger type \"%.80s\"",
                     entry->key);
    }
    const char *queue = node_text(trigger, "queue") ?: "default", *job = checker->setting->name ?: "job";
    g_autofree char *name = node_text(trigger, "name")
                                ? g_strdup(node_text(trigger, "name"))
                                : g_strdup_printf(number > 1 ? "%.56s-%u" : "%.56s", job, number);
    bool taken = false;
    RECORD_FOREACH(other, record_of(checker->job->triggers), "trigger")
        taken |= streq(other, name);
    if (!queue_name_is_valid(queue) || !text_is_name(name, "-.") || taken)
        complain(checker, trigger, "a trigger needs a valid queue, and a valid name of its own");
    if (!type) {
        complain(checker, trigger, "the trigger has no type, such as file or schedule");
        return;
    }
    check_settings(checker, settings, type);
    check_supplied(checker, trigger, type);

    GString *out = checker->job->triggers;
    record_put(out, "trigger", name);
    record_put(out, "trigger-queue", queue);
    record_put(out, "trigger-type", type->name);
    put_pairs(out, "trigger-setting", settings);
    put_pairs(out, "trigger-param", node_get(trigger, "params"));
    ARRAY_FOREACH(Given, option, options->given)
        record_put_pair(out, "trigger-option", option->name, option->value);
}

void check_triggers(Checker *checker, Node *list) {
    for (unsigned i = 0; i < node_count(list); i++) {
        if (list->kind == NODE_LIST && node_at(list, i)->kind == NODE_MAP)
            check_trigger(checker, node_at(list, i), i + 1);
        else
            complain(checker, list, "triggers takes a list, as in \"- schedule: {calendar: daily}\"");
    }
}

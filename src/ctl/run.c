/* The verbs that need no queue. */
#include "common/paths.h"
#include "common/status.h"
#include "common/text.h"
#include "ctl/json.h"
#include "ctl/local.h"
#include "ctl/outline.h"
#include "ctl/preview.h"
#include "ctl/request.h"

static json_t *json_shown(const char *text) {
    g_autofree char *shown = text_display(text, SIZE_MAX);
    return json_string(text && text_is_valid(text) ? text : shown);
}

static void result_print(const Ctl *ctl, const char *job, Record result) {
    const char *status = record_get(result, "status"), *reason = record_get(result, "reason");
    g_autoptr(json_t) outputs = json_object();
    RECORD_FOREACH(pair, result, "output") {
        g_autofree char *name = g_strndup(pair, strcspn(pair, "=")), *shown = text_display(pair, SIZE_MAX);
        json_object_set_new(outputs, name, json_shown(field_value(pair, name)));
        if (!ctl->json)
            puts(shown);
    }
    if (ctl->json) {
        int64_t code = record_number(result, "exit-code", -1);
        g_autoptr(json_t) summary =
            json_pack("{sosssosOso}", "job", json_shown(job), "status", status, "reason", json_shown(reason),
                      "outputs", outputs, "exit_code", code < 0 ? json_null() : json_integer(code));
        json_print(summary);
    } else if (!streq(status, status_name(STATUS_FINISHED))) {
        g_autofree char *shown = text_display(reason, SIZE_MAX);
        fprintf(stderr, "%s: %s%s%s\n", job, status, reason ? ": " : "", shown);
    }
    if (!ctl->json && streq(status, status_name(STATUS_AWAITING_APPROVAL)))
        fputs("With --state, run it again with --approve or --reject.\n", stderr);
}

static int question_with_params(Ctl *ctl, const char *call, const char **job, GString **question) {
    g_autoptr(Arguments) params = arguments_new();
    if (request_read(ctl, 0, job, params) < 0 || local_question(ctl, call, *job, question) < 0)
        return -EINVAL;
    record_put(*question, "personal", "true");
    RECORD_FOREACH(path, record_of(ctl->flags), "plugin") {
        g_autofree char *whole = realpath(path, NULL);
        if (!whole)
            return fault_invalid(&ctl->fault, "cannot find the plugin %s: %m", path);
        if (!g_str_has_suffix(whole, PLUGIN_SUFFIX) && !g_file_test(whole, G_FILE_TEST_IS_DIR))
            return fault_invalid(&ctl->fault, "%s is neither a folder nor a file NAME" PLUGIN_SUFFIX, path);
        record_put(*question, "own-plugin", whole);
    }
    ARRAY_FOREACH(Given, given, params->given)
        record_put_pair(*question, "given", given->name, given->value);
    return 0;
}

static int verb_run(Ctl *ctl) {
    g_autoptr(GString) question = NULL, answer = NULL;
    g_autofree char *here = getcwd(NULL, 0);
    const char *job;
    if (ctl_flag(ctl, "approve") && ctl_flag(ctl, "reject"))
        return fault_invalid(&ctl->fault, "give --approve or --reject, and not both");
    if (ctl_flag(ctl, "debug") && !ctl_value(ctl, "plugin"))
        return fault_invalid(&ctl->fault, "--debug needs --plugin");
    if (question_with_params(ctl, CALL_RUN, &job, &question) < 0)
        return -EINVAL;
    for (char **word = ctl->command; word && *word; word++)
        record_put(question, "argv", *word);
    for (const char *const *flag = (const char *[]){"state", "fresh", "comment", "debug", NULL}; *flag;
         flag++)
        record_put(question, *flag, ctl_value(ctl, *flag));
    record_put(question, "directory", here);
    record_put(question, "decision",
               ctl_flag(ctl, "approve")  ? "approved"
               : ctl_flag(ctl, "reject") ? "rejected"
                                         : NULL);
    /* So that stdout is the JSON alone. */
    record_put(question, "quiet-stdout", ctl->json ? "true" : NULL);
    if (local_ask(ctl, question, &answer, NULL) < 0)
        return -EINVAL;
    result_print(ctl, job, record_of(answer));
    return status_is_success(status_from_name(record_get(record_of(answer), "status"))) ? EXIT_SUCCESS
                                                                                        : EXIT_BATCH_FAILED;
}

static int inspect(Ctl *ctl, const char *call, GString **answer, unsigned *problems) {
    g_autoptr(GString) question = NULL;
    const char *job;
    if (question_with_params(ctl, call, &job, &question) < 0)
        return -EINVAL;
    /* It may be about to be. */
    record_put(question, "installed", "true");
    record_put(question, "columns", streq(call, "preview") ? NULL : "true");
    for (const char *const *flag = (const char *[]){"step", "stage", "rows", NULL};
         streq(call, "preview") && *flag; flag++)
        record_put(question, *flag, ctl_value(ctl, *flag));
    return local_ask(ctl, question, answer, problems);
}

static json_t *problems_json(Record answer) {
    json_t *list = json_array();
    RECORD_FOREACH(problem, answer, "problem")
        json_array_append_new(list, json_shown(problem));
    return list;
}

static int verb_check(Ctl *ctl) {
    g_autoptr(GString) answer = NULL;
    unsigned problems;
    if (inspect(ctl, "check", &answer, &problems) < 0)
        return -EINVAL;
    g_autoptr(json_t) list = problems_json(record_of(answer));
    if (ctl->json)
        json_print(list);
    return problems ? EXIT_CALL_FAILED : EXIT_SUCCESS;
}

static int outline_print(Ctl *ctl) {
    g_autoptr(GString) answer = NULL;
    unsigned problems;
    if (inspect(ctl, "outline", &answer, &problems) < 0)
        return -EINVAL;
    g_autoptr(json_t) outline = json_pack("{soso}", "steps", outline_json(record_of(answer)), "problems",
                                          problems_json(record_of(answer)));
    json_print(outline);
    return problems ? EXIT_CALL_FAILED : EXIT_SUCCESS;
}

static int verb_graph(Ctl *ctl) {
    g_autoptr(GString) answer = NULL;
    if (ctl->json)
        return outline_print(ctl);
    if (inspect(ctl, "graph", &answer, NULL) < 0)
        return -EINVAL;
    const char *graph = record_get(record_of(answer), "text");
    return graph ? fputs(graph, stdout) < 0 : fault_invalid(&ctl->fault, "only a job file has a graph");
}

static int verb_preview(Ctl *ctl) {
    g_autoptr(GString) answer = NULL;
    if (inspect(ctl, "preview", &answer, NULL) < 0)
        return -EINVAL;
    if (!record_get(record_of(answer), "heading"))
        return fault_invalid(&ctl->fault, "there are no columns to show");
    preview_print(ctl, record_of(answer));
    return 0;
}

static int verb_schema(Ctl *ctl) {
    g_autoptr(GString) question = message_new(SAY_START), answer = NULL;
    record_put(question, "call", "schema");
    record_put(question, "personal", "true");
    return local_ask(ctl, question, &answer, NULL)
               ?: fputs(record_get(record_of(answer), "text") ?: "", stdout) < 0;
}

#define PLUGIN_FLAG                                                                                          \
    { "plugin", TRANCHE_PATH, TRANCHE_LIST, .description = "Also load this plugin, or those in this folder" }

static const TrancheParam run_flags[] = {
    PARAMS_FLAG,
    PLUGIN_FLAG,
    {"debug", TRANCHE_BOOLEAN, .description = "Wait for a debugger in each process that loads those"},
    {"state", TRANCHE_PATH, .description = "Keep the steps in this folder, so that a rerun resumes"},
    {"fresh", TRANCHE_BOOLEAN, .description = "Start over"},
    {"approve", TRANCHE_BOOLEAN, .description = "Approve what the last run asked"},
    {"reject", TRANCHE_BOOLEAN, .description = "Reject it"},
    {"comment", TRANCHE_STRING, .description = "Why"},
    {0},
};

static const TrancheParam check_flags[] = {
    PARAMS_FLAG,
    PLUGIN_FLAG,
    {0},
};

static const TrancheParam preview_flags[] = {
    PARAMS_FLAG,
    PLUGIN_FLAG,
    {"stage", TRANCHE_STRING, .description = "STAGE or STAGE.PORT, by name, type or number; else the last"},
    {"step", TRANCHE_STRING, .description = "The pipeline step, if not the first"},
    {"rows", TRANCHE_INTEGER, 0, "How many rows (10)", .min = 1, .max = 10000},
    {0},
};

const Verb run_verbs[] = {
    {"run", "[OPTIONS] JOB|FILE.yaml [KEY=VALUE...] | [KEY=VALUE...] -- COMMAND [ARG...]",
     "Run a job here and now, with no queue", verb_run, 0, ANY_NUMBER, run_flags, .takes_command = true},
    {"check", "FILE.yaml [KEY=VALUE...]", "Report all that is wrong with a job file", verb_check, 1,
     ANY_NUMBER, .flags = check_flags},
    {"preview", "FILE.yaml [KEY=VALUE...]", "Show a stage's columns and first rows, and write nothing",
     verb_preview, 1, ANY_NUMBER, .flags = preview_flags},
    {"graph", "FILE.yaml [KEY=VALUE...]", "Write a job file's steps and stages as Graphviz", verb_graph, 1,
     ANY_NUMBER, .flags = check_flags},
    {"schema", "", "Write the JSON Schema of job files", verb_schema},
    {0},
};

#include "worker/foreground.h"

#include "common/builtin.h"
#include "common/spool.h"
#include "common/status.h"
#include "flow/pipeline.h"
#include "worker/attempt.h"
#include "worker/debugger.h"
#include "worker/local.h"
#include "worker/notebook.h"
#include "worker/pipeline.h"
#include "worker/stepper.h"

#include <sys/stat.h>

/* Under these keys the notebook has what was asked for, and how far it has got. */
#define KEY_REQUEST "a"
#define KEY_PROGRESS "b"

typedef struct {
    Record given; /* from tranchectl */
    int signal_fd;
    GString *offers_text, *request, *result;
    GArray *offers;
    Notebook *notebook;
    Attempt *attempt;
} Foreground;

static void on_message(Record message, void *data) {
    Foreground *foreground = data;
    bool result = message_is(message, SAY_RESULT);
    if (result)
        record_append(g_string_truncate(foreground->result, 0), message);
    if (!message_is(message, SAY_ASK) && !(result && record_flag(message, "busy")))
        return;
    g_autoptr(GString) reply = message_new(result ? SAY_STORED : SAY_REPLY);
    Fault fault;
    if (streq(record_get(message, "op"), "fetch") &&
        local_put_job_file(record_get(message, "job"), true, reply, &fault) < 0)
        record_put(reply, "refused", fault.text);
    if (!result)
        notebook_answer(foreground->notebook, message, reply);
    attempt_tell(foreground->attempt, record_of(reply));
}

static Status carry_out(Foreground *foreground, const char *call, Record facts) {
    g_autoptr(GString) order = message_new(SAY_START);
    record_put(order, "call", call);
    record_append(order, facts);
    record_append(order, record_of(foreground->request));
    for (char **assignment = environ; *assignment; assignment++)
        record_put(order, "environment", *assignment);
    mode_t mask = umask(0);
    umask(mask);
    record_put_number(order, "umask", mask);
    record_append(order, record_of(foreground->offers_text));

    g_autoptr(Attempt) attempt = foreground->attempt =
        attempt_start(record_of(order), on_message, foreground);
    while (!attempt_is_over(attempt)) {
        int number = attempt_wait(attempt, foreground->signal_fd, NULL, 0);
        /* With a state folder, a kill is something to resume from, and only Ctrl-C is an abort. */
        if (number)
            attempt_stop(attempt,
                         number != SIGINT && record_get(foreground->given, "state") ? STOP_CUT_OFF
                                                                                    : STOP_ABORT,
                         "the run was killed");
    }
    return status_from_name(record_get(record_of(foreground->result), "status"));
}

static int preview(Foreground *foreground, const Job *job, Record given, Problems *problems, Fault *fault) {
    g_autoptr(GString) known = job_known_params(job, given);
    Record asked = foreground->given;
    return pipeline_preview(job, pipeline_host(foreground->offers, NULL), record_of(known),
                            record_get(asked, "step"), record_get(asked, "stage"),
                            (unsigned)record_number(asked, "rows", 10), problems, foreground->result, fault);
}

/* A job that is wrong only in its columns can still be drawn. */
static void outline(Foreground *foreground, const Job *job) {
    g_auto(Problems) told = problems_new("");
    g_autoptr(Job) bare =
        job ? NULL
            : stepper_compile(record_of(foreground->request), foreground->offers, NULL, (Record){0}, &told);
    if (job || bare)
        job_write_outline(job ?: bare, foreground->result);
}

/* Fills in the request's job, and describes it in `declared`. Problems go to the result. */
static int request_find_job(Foreground *foreground, GString *declared, Fault *fault) {
    GString *request = foreground->request;
    const char *name = record_get(record_of(request), "job");
    const Descriptor *offer =
        streq(name, command_job.name) ? &command_job : descriptors_find(foreground->offers, KIND_JOB, name);
    bool from_file = record_get(record_of(request), "definition");
    if (!from_file && offer && (offer->plugin || offer == &command_job)) {
        descriptor_write(declared, offer, sizeof(TrancheParam));
        record_put(request, "plugin", record_get(record_of(request), "plugin") ? NULL : offer->plugin);
        record_put(request, "steps", offer->flags & JOB_HAS_STEPS ? "true" : NULL);
        return 0;
    }
    if (!from_file && local_put_job_file(name, true, request, fault) < 0)
        return -EINVAL;

    record_put(request, "steps", "true");
    Record order = record_of(request);
    g_auto(Problems) problems = problems_new(record_get(order, "shown") ?: record_get(order, "source"));
    g_autoptr(GString) given = g_string_new(NULL);
    RECORD_FOREACH(pair, foreground->given, "given")
        record_put_field(given, pair);
    const RowsHost *rows = pipeline_host(foreground->offers, NULL);
    g_autoptr(Job) job =
        stepper_compile(order, foreground->offers, record_flag(foreground->given, "columns") ? rows : NULL,
                        record_of(given), &problems);
    int r = job && streq(record_get(foreground->given, "call"), "preview")
                ? preview(foreground, job, record_of(given), &problems, fault)
                : 0;
    problems_write(&problems, foreground->result);
    if (streq(record_get(foreground->given, "call"), "outline"))
        outline(foreground, job);
    if (r < 0 || problems.found->len > 0)
        return r ?: fault_invalid(fault, "the job file has problems");
    job_describe(job, "job", declared);
    if (streq(record_get(foreground->given, "call"), "graph")) {
        g_autoptr(GString) graph = g_string_new(NULL);
        job_write_graph(job, record_get(order, "job"), graph);
        record_put(foreground->result, "text", graph->str);
    }
    return 0;
}

/* Those that are given now replace those of an earlier run. */
static int request_check_params(Foreground *foreground, Record declared, Fault *fault) {
    g_autoptr(GArray) list = NULL;
    g_autoptr(Arguments) given = arguments_new();
    g_autoptr(GString) earlier = record_copy(record_of(foreground->request));
    g_autofree char *here = g_get_current_dir();
    const char *name = record_get(record_of(earlier), "job");
    if (descriptors_read(declared, NULL, &list, fault) < 0)
        return -EINVAL;
    const Descriptor *job = &g_array_index(list, Descriptor, 0);
    arguments_add_pairs(given, foreground->given, "given");
    arguments_add_missing(given, record_of(earlier), "param");
    record_remove(foreground->request, "param");
    if (params_check(
            &(ParamRules){streq(name, command_job.name) ? NULL : job->params, "parameter", "param", here},
            given, foreground->request, fault) < 0)
        return fault_at(fault, "job %s", name);
    return 0;
}

static void facts_put(GString *changes, const char *key, Record facts) {
    record_put(changes, "step", key);
    for (const char *field = NULL; (field = record_next_field(facts, field));)
        record_put_field(g_string_append_c(changes, '.'), field);
}

static GString *load_facts(const Foreground *foreground, const char *key) {
    Record saved = notebook_get(foreground->notebook, key);
    GString *facts = g_string_new(NULL);
    for (const char *field = NULL; (field = record_next_field(saved, field));)
        record_put_field(facts, field + 1);
    return facts;
}

/* Whoever runs the job is its submitter, so they may decide only what has no group. */
static int decide(Foreground *foreground, Record progress, Fault *fault) {
    const char *decision = record_get(foreground->given, "decision"), *key = record_get(progress, "approval");
    if (!decision)
        return 0;
    if (!key || record_get(step_fields(progress, key), ".group"))
        return fault_invalid(
            fault, key ? "a step with a group is never approved by its submitter: submit the job to a queue"
                       : "nothing is awaiting approval");
    g_autoptr(GString) changes = g_string_new(NULL);
    record_put(changes, "step", key);
    record_put(changes, ".decision", decision);
    record_put(changes, ".approver", g_get_user_name());
    record_put(changes, ".comment", record_get(foreground->given, "comment") ?: "");
    record_append(changes, notebook_get(foreground->notebook, key));
    int64_t expires = record_number(step_fields(progress, key), ".expires", INT64_MAX);
    if (g_get_real_time() > expires)
        g_string_insert_len(changes, (gssize)strlen(changes->str) + 1, ".decision=expired",
                            sizeof ".decision=expired");
    return notebook_save(foreground->notebook, record_of(changes), fault);
}

static int run(Foreground *foreground, Fault *fault) {
    Record given = foreground->given;
    if (notebook_open(record_get(given, "state"), &foreground->notebook, fault) < 0 ||
        (record_flag(given, "fresh") &&
         notebook_save(foreground->notebook, RECORD_LITERAL("forget="), fault) < 0))
        return -EINVAL;
    g_autoptr(GString) earlier = load_facts(foreground, KEY_REQUEST),
                       progress = load_facts(foreground, KEY_PROGRESS), declared = g_string_new(NULL);
    Record before = record_of(progress);
    if (earlier->len > 0 && !streq(record_get(record_of(earlier), "job"), record_get(given, "job")))
        return fault_invalid(fault, "%s holds a run of %s; use another folder, or --fresh",
                             record_get(given, "state"), record_get(record_of(earlier), "job"));
    if (earlier->len > 0)
        record_append(g_string_truncate(foreground->request, 0), record_of(earlier));
    if (request_find_job(foreground, declared, fault) < 0 ||
        request_check_params(foreground, record_of(declared), fault) < 0)
        return -EINVAL;
    if (status_is_success(status_from_name(record_get(before, "status")))) {
        fprintf(stderr, "%s has already finished; --fresh runs it again.\n", record_get(given, "job"));
        record_append(foreground->result, before);
        return 0;
    }

    g_autoptr(GString) facts = g_string_new(NULL), changes = g_string_new(NULL);
    int64_t attempt = record_number(before, "attempt", 0) + 1;
    record_put_number(facts, "attempt", attempt);
    record_put_number(facts, "round",
                      streq(record_get(before, "status"), status_name(STATUS_AWAITING_APPROVAL))
                          ? record_number(before, "round", 0)
                          : attempt);
    record_put_number(facts, "submitted", record_number(before, "submitted", g_get_real_time()));
    g_autofree char *folder = record_get(given, "state") ? realpath(record_get(given, "state"), NULL) : NULL;
    record_put(facts, "resumable", folder);
    facts_put(changes, KEY_REQUEST, record_of(foreground->request));
    facts_put(changes, KEY_PROGRESS, record_of(facts));
    if (decide(foreground, before, fault) < 0 ||
        notebook_save(foreground->notebook, record_of(changes), fault) < 0)
        return -EINVAL;
    /* Of a job file's options, these mean something without a queue. */
    for (const char *const *key = (const char *[]){"timeout", "directory", NULL}; *key; key++)
        record_put(foreground->request, *key, record_get_pair(record_of(declared), "option", *key));
    bool greets = attempt == 1 && (record_number(record_of(declared), "flags", 0) & JOB_HAS_AFTER_SUBMIT);
    if (!greets || status_is_success(carry_out(foreground, CALL_AFTER_SUBMIT, (Record){0})))
        carry_out(foreground, CALL_RUN, record_of(facts));
    record_append(facts, record_of(foreground->result));
    facts_put(g_string_truncate(changes, 0), KEY_PROGRESS, record_of(facts));
    return notebook_save(foreground->notebook, record_of(changes), fault);
}

/* For check, graph, and the submit of a file. */
static int inspect(Foreground *foreground, Fault *fault) {
    g_autoptr(GString) declared = g_string_new(NULL);
    if (request_find_job(foreground, declared, fault) < 0 ||
        (record_get(foreground->given, "given") &&
         request_check_params(foreground, record_of(declared), fault) < 0))
        return -EINVAL;
    record_nest(foreground->result, "declared", record_of(declared));
    return 0;
}

int foreground_run(int signal_fd) {
    g_autoptr(GString) given = spool_read(STDIN_FILENO), offers_text = g_string_new(NULL),
                       request = g_string_new(NULL), result = message_new(SAY_RESULT);
    Foreground foreground = {record_of(given), signal_fd, offers_text, request, result};
    const char *call = record_get(foreground.given, "call");
    if (!message_is(foreground.given, SAY_START))
        return EXIT_FAILURE;
    if (record_flag(foreground.given, "quiet-stdout"))
        dup2(STDERR_FILENO, STDOUT_FILENO);
    for (const char *const *key =
             (const char *[]){"job", "argv", "directory", "definition", "source", "shown", "installed", NULL};
         *key; key++)
        RECORD_FOREACH(value, foreground.given, *key)
            record_put(request, *key, value);
    if (!streq(record_get(foreground.given, "job"), command_job.name))
        local_offers(foreground.given, signal_fd, offers_text);
    if (record_flag(foreground.given, "debug"))
        debugger_expect(foreground.given);
    g_autoptr(GArray) offers = foreground.offers = stepper_offers(record_of(offers_text));

    Fault fault;
    if (streq(call, "schema")) {
        g_autoptr(GString) schema = g_string_new(NULL);
        schema_write(schema, offers);
        record_put(result, "text", schema->str);
    } else if (streq(call, "offers"))
        record_append(result, record_of(offers_text));
    else if ((streq(call, CALL_RUN) ? run(&foreground, &fault) : inspect(&foreground, &fault)) < 0)
        record_put(result, "refused", fault.text);
    notebook_close(foreground.notebook);
    return spool_write(STDIN_FILENO, record_of(result)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The methods that submit batches. */
#include "common/options.h"
#include "common/text.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/events.h"
#include "daemon/objects.h"
#include "queue/saved.h"
#include "queue/submit.h"

typedef struct {
    Call *call;
    GString *common; /* checked options */
    Submission *submission;
    GArray *ids;
    /* The job of the last batch, and the highest priority that it has been allowed. */
    const Descriptor *job;
    int64_t priority;
} Intake;

static void intake_clear(Intake *intake) {
    submission_free(intake->submission);
    record_free(intake->common);
    g_array_unref(intake->ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Intake, intake_clear)

static Intake intake_new(Call *call) {
    return (Intake){call, g_string_new(NULL), .ids = g_array_new(false, false, sizeof(int64_t))};
}

int call_read_options(Call *call, Arguments *given, GString *checked) {
    if (bus_read_arguments(call->message, given, &call->fault) < 0)
        return fault_at(&call->fault, "option");
    if (options_check(given, checked, &call->fault) < 0)
        return -EINVAL;
    if (!call->daemon->under_systemd && record_get(record_of(checked), "limit"))
        return fault_invalid(&call->fault, "option property: limits need a queue that runs under systemd");
    return 0;
}

int call_read_params(Call *call, Arguments *params) {
    return bus_read_arguments(call->message, params, &call->fault) < 0 ? fault_at(&call->fault, "parameter")
                                                                       : 0;
}

static int intake_allow(Intake *intake, const char *job, int64_t priority) {
    Call *call = intake->call;
    if (intake->job && streq(intake->job->name, job) && priority <= MAX(intake->priority, 0))
        return 0;
    if (!text_is_name(job, "-."))
        return fault_set(&call->fault, FAULT_NO_SUCH_JOB, "there is no job \"%.80s\"", job);
    int r =
        catalog_find_job(call->daemon->catalog, job, record_of(intake->common), &intake->job, &call->fault);
    if (r <= 0)
        return r < 0 ? r : call_park(call, PARK_CATALOG);
    if ((r = authorize_submit(call, job, job_user(intake->job, call->uid), priority)
                 ?: authorize_notify(call, intake->job, record_of(intake->common))) != 0)
        return r;
    intake->priority = priority;
    return 0;
}

static int intake_add(Intake *intake, const char *job, Request *request) {
    Call *call = intake->call;
    Record common = record_of(intake->common);
    int r =
        intake->job && request->item
            ? 0
            : intake_allow(intake, job,
                           record_number(request->options, "priority", record_number(common, "priority", 0)));
    if (r != 0 || (request->options.size && (r = authorize_notify(call, NULL, request->options)) != 0))
        return r;
    if (record_get(request->options, "definition") || record_get(request->options, "declared") ||
        record_get(request->options, "source"))
        return fault_invalid(&call->fault, "a job's definition can only be among the common options");
    if (!intake->submission)
        intake->submission = submission_begin(call->daemon->queue, call->uid,
                                              call->authenticated ? BATCH_AUTHENTICATED : 0, common);
    int64_t id;
    request->job = intake->job;
    if (submission_add(intake->submission, request, &id, &call->fault) < 0)
        return -EINVAL;
    g_array_append_val(intake->ids, id);
    return 0;
}

static int intake_keep(Intake *intake, bool single) {
    Call *call = intake->call;
    int64_t first = 0,
            count = intake->submission ? submission_keep(intake->submission, &first, &call->fault) : 0;
    if (count < 0)
        return -EINVAL;
    if (count > 0)
        events_note_submission(call->daemon, call->uid, intake->job->name, first, count);
    const int64_t *ids = (const int64_t *)(void *)intake->ids->data;
    if (single)
        bus_append(call_reply(call), "to", ids[0], object_path(BATCH_PATH, ids[0]).text);
    else
        bus_must(sd_bus_message_append_array(call_reply(call), 't', ids, intake->ids->len * sizeof *ids));
    return CALL_ANSWERED;
}

static int submit_one(Call *call, const char *job, bool by_name, const Arguments *params,
                      Arguments *options) {
    g_auto(Intake) intake = intake_new(call);
    if (call_read_options(call, options, intake.common) < 0)
        return -EINVAL;
    /* A job object is always the installed one. */
    g_autofree char *name =
        by_name ? saved_resolve(call->daemon->queue, call->uid, job, intake.common) : g_strdup(job);
    return intake_add(&intake, name, &(Request){.params = params}) ?: intake_keep(&intake, true);
}

static int submit_named(Call *call, const char *job, bool by_name) {
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    return call_read_params(call, params) ?: submit_one(call, job, by_name, params, options);
}

static const char *job_read(Call *call) {
    const char *job;
    return sd_bus_message_read_basic(call->message, 's', &job) > 0 ? job : "";
}

int method_submit(Call *call) {
    return submit_named(call, job_read(call), true);
}

int method_job_submit(Call *call) {
    g_autofree char *job = job_name_from_path(sd_bus_message_get_path(call->message));
    return submit_named(call, job, false);
}

int method_submit_command(Call *call) {
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    if (bus_read_list(call->message, "argv", options, &call->fault) < 0)
        return fault_at(&call->fault, "argv");
    return submit_one(call, command_job.name, false, params, options);
}

int method_submit_many(Call *call) {
    g_auto(Intake) intake = intake_new(call);
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    g_autoptr(GString) checked = g_string_new(NULL);
    sd_bus_message *message = call->message;
    if (sd_bus_message_skip(message, "a(sa{sv}a{sv})") < 0)
        return fault_invalid(&call->fault, "a name or a string is not valid text");
    if (call_read_options(call, options, intake.common) < 0)
        return -EINVAL;

    sd_bus_message_rewind(message, true);
    sd_bus_message_enter_container(message, 'a', "(sa{sv}a{sv})");
    while (sd_bus_message_enter_container(message, 'r', "sa{sv}a{sv}") > 0) {
        const char *job = job_read(call);
        g_autoptr(GString) saved = intake.job && streq(intake.job->name, job)
                                       ? NULL
                                       : saved_load(call->daemon->queue, call->uid, job, 0);
        if (saved)
            return fault_invalid(&call->fault, "entry %u: submit the saved job %s with Submit or SubmitEach",
                                 intake.ids->len + 1, job);
        arguments_clear(params);
        arguments_clear(options);
        int r = call_read_params(call, params) ?: call_read_options(call, options, g_string_truncate(checked, 0))
                ?: intake_add(&intake, job, &(Request){.params = params, .options = record_of(checked)});
        if (r != 0)
            return r < 0 ? fault_at(&call->fault, "entry %u", intake.ids->len + 1) : r;
        sd_bus_message_exit_container(message);
    }
    return intake_keep(&intake, false);
}

int method_submit_each(Call *call) {
    g_auto(Intake) intake = intake_new(call);
    g_autoptr(Arguments) params = arguments_new(), options = arguments_new();
    const char *named = job_read(call);
    Record items;
    if (call_read_params(call, params) < 0 || call_read_options(call, options, intake.common) < 0)
        return -EINVAL;
    g_autofree char *job = saved_resolve(call->daemon->queue, call->uid, named, intake.common);
    int r = intake_allow(&intake, job, record_number(record_of(intake.common), "priority", 0));
    if (r != 0)
        return r;
    if (sd_bus_message_read_array(call->message, 'y', (const void **)&items.data, &items.size) < 0 ||
        !record_is_whole(items))
        return fault_invalid(&call->fault, "each item must end in a NUL byte");
    const char *key = record_get(record_of(intake.common), "unique");
    if (key && !strstr(key, "{}"))
        return fault_invalid(&call->fault, "option unique needs a {}, or all the items would be one batch");

    for (const char *item = NULL; (item = record_next_field(items, item));)
        if (intake_add(&intake, job, &(Request){.params = params, .item = item, .item_variable = "ITEM"}) < 0)
            return fault_at(&call->fault, "item %u (%.40s)", intake.ids->len + 1, item);
    return intake_keep(&intake, false);
}

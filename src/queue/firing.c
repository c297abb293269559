#include "queue/firing.h"

#include "common/feedback.h"
#include "common/options.h"
#include "queue/submit.h"

static char *placeholder_name(const Descriptor *type) {
    return (type->flags & TRANCHE_TRIGGER_FILLS_BRACES) && type->passes
               ? g_strndup(type->passes, strcspn(type->passes, "|"))
               : NULL;
}

/* The job's parameters, with those that only a firing can tell made to accept anything. */
static GArray *params_relaxed(const Descriptor *job, const Descriptor *type, const Arguments *given) {
    GArray *params = g_array_sized_new(true, true, sizeof(TrancheParam), 4);
    g_auto(GStrv) passed = g_strsplit(type->passes ?: "", "|", -1);
    for (const TrancheParam *declared = job->params; declared->name; declared++) {
        TrancheParam param = *declared;
        for (char **name = passed; *name; name++)
            if (param_find(job->params, *name) == declared)
                param.flags &= ~(uint32_t)TRANCHE_REQUIRED;
        ARRAY_FOREACH(Given, value, given->given)
            if ((type->flags & TRANCHE_TRIGGER_FILLS_BRACES) && value->value && strstr(value->value, "{}") &&
                param_find(job->params, value->name) == declared)
                param = (TrancheParam){declared->name, TRANCHE_BYTES, .flags = declared->flags};
        g_array_append_val(params, param);
    }
    return params;
}

static int check_feedback(const Trigger *trigger, const Descriptor *job, const Arguments *given,
                          Fault *fault) {
    ARRAY_FOREACH(Given, value, given->given) {
        const TrancheParam *param = job->params ? param_find(job->params, value->name) : NULL;
        if (!param || !(param->flags & TRANCHE_WRITES_INTO) || !streq(trigger->type, "file"))
            continue;
        g_autofree char *folder = g_canonicalize_filename(
            value->value, record_get(record_of(trigger->options), "relative-to") ?: "/");
        if (feedback_check(record_of(trigger->settings), folder, NULL, fault) < 0)
            return fault_at(fault, "parameter %s", param->name);
    }
    return 0;
}

int firing_check(Queue *queue, const Trigger *trigger, const Descriptor *type, const Descriptor *job,
                 Fault *fault) {
    Record options = record_of(trigger->options);
    for (const TrancheParam *option = submit_options; option->name; option++)
        if ((option->flags & OPTION_ONE_BATCH) && record_get(options, option->name))
            return fault_invalid(fault, "option %s is for one batch, and makes no sense for a trigger",
                                 option->name);

    g_autoptr(Arguments) given = arguments_new();
    arguments_add_pairs(given, record_of(trigger->params), "param");
    g_autoptr(GArray) params = job->params ? params_relaxed(job, type, given) : NULL;
    g_autofree char *variable = placeholder_name(type);
    Descriptor relaxed = *job;
    relaxed.params = params ? (const TrancheParam *)(void *)params->data : NULL;
    /* A trial, which is undone. */
    g_autoptr(Submission) submission = submission_begin(queue, trigger->owner, 0, options);
    int64_t id;
    Request request = {&relaxed, given, .item = variable ? "/" : NULL, .item_variable = variable};
    return submission_add(submission, &request, &id, fault) ?: check_feedback(trigger, job, given, fault);
}

static void note_firing(Queue *queue, Trigger *trigger, const Firing *firing, int64_t batch, bool is_new) {
    g_autoptr(GString) text = g_string_new(NULL);
    ARRAY_FOREACH(Given, value, firing->values->given)
        g_string_append_printf(text, "%s%s=%.600s", text->len ? " " : "", value->name, value->value);
    if (firing->by)
        g_string_append_printf(text, "%sby %s", text->len ? ", " : "", firing->by);
    if (is_new)
        trigger_note(queue, trigger, batch, "%s", text->str);
    else
        trigger_note(queue, trigger, 0, "%s: batch %" PRId64 " already has the unique key", text->str, batch);
}

int firing_submit(Queue *queue, Trigger *trigger, const Firing *firing, int64_t *batch, Fault *fault) {
    g_autoptr(Arguments) params = arguments_new();
    g_autoptr(GString) extra = g_string_new(NULL);
    g_autofree char *variable = placeholder_name(firing->type);
    arguments_add_pairs(params, record_of(trigger->params), "param");
    record_put(extra, "trigger", trigger->name);
    record_append(extra, firing->extra);
    Request request = {firing->job,
                       params,
                       record_of(extra),
                       .item_variable = variable,
                       .offered = firing->values,
                       .trigger = trigger->id,
                       .from_job_file = trigger->flags & TRIGGER_FROM_FILE};
    ARRAY_FOREACH(Given, value, firing->values->given)
        if (streq(value->name, variable))
            request.item = value->value;
    if (variable && !request.item)
        return fault_invalid(fault, "a %s trigger fires with a value for %s", trigger->type, variable);

    g_autoptr(Submission) submission = submission_begin(
        queue, trigger->owner, trigger->flags & TRIGGER_BY_PASSWORD ? BATCH_AUTHENTICATED : 0,
        record_of(trigger->options));
    Fault refusal = {0};
    if (submission_add(submission, &request, batch, fault) < 0) {
        /* One bad value must not block those behind it. The failed batch keeps them, and says what is wrong.
         */
        if (!firing->keep_failure || fault->kind != FAULT_INVALID)
            return -EINVAL;
        refusal = *fault;
        Descriptor lenient = *firing->job;
        lenient.params = NULL;
        request.job = &lenient;
        if (submission_add(submission, &request, batch, fault) < 0)
            return -EINVAL;
    }
    int64_t first, count = trigger_save_state(queue, trigger, firing->state, fault)
                               ?: submission_keep(submission, &first, fault);
    if (count < 0)
        return -EINVAL;

    note_firing(queue, trigger, firing, *batch, count > 0);
    g_autoptr(Batch) failed = *refusal.text && count > 0 ? batch_load(queue, *batch) : NULL;
    if (failed)
        batch_end(queue, failed, STATUS_FUNCTIONAL_ERROR, "%s", refusal.text);
    return 0;
}

#include "common/bounds.h"
#include "common/lines.h"
#include "common/options.h"
#include "ctl/json.h"
#include "ctl/logs.h"
#include "ctl/request.h"
#include "ctl/wait.h"

typedef struct {
    const char *job;
    Arguments *params, *options;
    GString *items;
} Submission;

static void append_submission(sd_bus_message *message, const void *data) {
    const Submission *submission = data;
    bus_append(message, "s", submission->job);
    bus_append_arguments(message, submission->params);
    bus_append_arguments(message, submission->options);
    if (submission->items)
        bus_must(sd_bus_message_append_array(message, 'y', submission->items->str, submission->items->len));
}

static int items_read(Ctl *ctl, GString *items) {
    g_auto(Lines) lines = {0};
    if (lines_open(&lines, ctl_value(ctl, "each"), CALL_BYTES_MAX, ctl_flag(ctl, "null"), &ctl->fault) < 0)
        return -EINVAL;
    size_t count = 0;
    for (const char *line; (line = lines_next(&lines));) {
        if (++count > CALL_BATCHES_MAX)
            return fault_set(&ctl->fault, FAULT_LIMIT,
                             "%s has more than %d lines, which is the most for one call", lines.name,
                             CALL_BATCHES_MAX);
        /* Keeping it and dropping it could each name the wrong file. */
        if (!lines.nul_separated && strchr(" \t", line[strlen(line) - 1]))
            return fault_invalid(&ctl->fault,
                                 "%s:%u: \"%.80s\" ends in a blank: remove it, or use --null to keep it",
                                 lines.name, lines.number, line);
        record_put_field(items, line);
    }
    return 0;
}

static void ids_print(const Ctl *ctl, const int64_t *ids, size_t count, bool several) {
    for (size_t i = 0; i < count; i++)
        printf(ctl->json && several ? (i ? ",%" PRId64 : "[%" PRId64) : "%" PRId64 "\n", ids[i]);
    if (ctl->json && several)
        puts(count ? "]" : "[]");
    fflush(stdout);
}

static int verb_submit(Ctl *ctl) {
    g_autoptr(Arguments) params = arguments_new();
    g_autoptr(GString) items = ctl_value(ctl, "each") ? g_string_new(NULL) : NULL;
    Submission submission = {.params = params, .options = ctl->passed, .items = items};
    if (items && streq(ctl_value(ctl, "each"), "-") && streq(ctl_value(ctl, "params"), "-"))
        return fault_invalid(&ctl->fault, "--each and --params cannot both read stdin");
    if (request_read(ctl, 0, &submission.job, params) < 0 ||
        request_add_surroundings(ctl, &submission.job) < 0 || (items && items_read(ctl, items) < 0))
        return -EINVAL;

    g_autoptr(sd_bus_message) reply = NULL;
    if (client_call(ctl, ASK_QUEUE(items ? "SubmitEach" : "Submit", append_submission, &submission), &reply) <
        0)
        return -EINVAL;
    int64_t id = 0;
    const int64_t *ids = &id;
    size_t size = sizeof id;
    if ((items ? sd_bus_message_read_array(reply, 't', (const void **)&ids, &size)
               : sd_bus_message_read_basic(reply, 't', &id)) < 0)
        return fault_failed(&ctl->fault, "the queue's answer is malformed");
    size_t count = size / sizeof id;
    ids_print(ctl, ids, count, items);

    for (size_t i = 0; ctl_flag(ctl, "follow") && i < count; i++)
        if (logs_print(ctl, ids[i], true) < 0)
            return -EINVAL;
    return ctl_flag(ctl, "wait") || ctl_flag(ctl, "follow") ? wait_for_batches(ctl, ids, count, false) : 0;
}

static const TrancheParam submit_flags[] = {
    {"wait", TRANCHE_BOOLEAN, .description = "Wait for the end, and fail if the batch does"},
    {"follow", TRANCHE_BOOLEAN, .description = "The same, and show the output as it comes"},
    PARAMS_FLAG,
    {"each", TRANCHE_PATH, .description = "One batch for each line of this file, or of stdin (-)"},
    {"null", TRANCHE_BOOLEAN, .description = "The items of --each end in NUL"},
    {0},
};

const Verb submit_verbs[] = {
    {"submit", "[OPTIONS] JOB|FILE.yaml [KEY=VALUE...] | [KEY=VALUE...] -- COMMAND [ARG...]",
     "Queue a job or a command, and print its id", verb_submit, 0, ANY_NUMBER, submit_flags, submit_options,
     .takes_command = true},
    {0},
};

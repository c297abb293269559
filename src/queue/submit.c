#include "queue/submit.h"

#include "common/bounds.h"
#include "common/options.h"
#include "common/placeholder.h"
#include "queue/dependencies.h"

struct Submission {
    Queue *queue;
    uid_t owner;
    unsigned flags;
    Usec now;
    bool marked;
    Record common;
    char *job;                           /* whose options the next two include */
    GString *common_own, *common_shared; /* the common options that are stored per batch, and once */
    int64_t context, context_uses;       /* of common_shared */
    int64_t first, next;
    int64_t uncounted,
        held; /* the first of this job that is not in the counts yet; how many of those are held */
    size_t stored_bytes;
    unsigned changes_before;
    GArray *doomed;
    /* Reused from batch to batch. */
    GString *request, *text;
    Arguments *filled;
};

static bool field_is_shared(const char *field) {
    for (const TrancheParam *option = submit_options; option->name; option++)
        if ((option->flags & OPTION_SHARED) && field_value(field, option->name))
            return true;
    return false;
}

/* Appends the fields that are shared, or those that are not. */
static void put_fields(GString *out, Record options, bool shared) {
    for (const char *field = NULL; (field = record_next_field(options, field));)
        if (field_is_shared(field) == shared)
            record_put_field(out, field);
}

/* Appends the fields of `common` whose keys `own` lacks. */
static void put_missing(GString *out, Record common, Record own) {
    for (const char *field = NULL; (field = record_next_field(common, field));) {
        g_autofree char *key = own.size ? g_strndup(field, strcspn(field, "=")) : NULL;
        if (!key || !record_get(own, streq(key, "limit") ? "property" : key))
            record_put_field(out, field);
    }
}

Submission *submission_begin(Queue *queue, uid_t owner, unsigned flags, Record common) {
    Submission *submission = g_new(Submission, 1);
    *submission = (Submission){
        .queue = queue,
        .owner = owner,
        .flags = flags,
        .now = g_get_real_time(),
        .common = common,
        .common_own = g_string_new(NULL),
        .common_shared = g_string_sized_new(common.size),
        .changes_before = queue->changes->len,
        .doomed = g_array_new(false, false, sizeof(int64_t)),
        .request = g_string_new(NULL),
        .text = g_string_new(NULL),
        .filled = arguments_new(),
    };
    submission->first = submission->next = submission->uncounted =
        1 + store_number(queue->store, "SELECT max(coalesce((SELECT max(id) FROM batches), 0),"
                                       " coalesce((SELECT value FROM facts WHERE name = 'removed'), 0))");
    return submission;
}

static int64_t context_find_or_add(Submission *submission, Record record) {
    Store *store = submission->queue->store;
    if (record.size == 0)
        return 0;
    guint hash = g_string_hash(&(GString){(char *)record.data, record.size, 0});
    int64_t id =
        store_number(store, "SELECT id FROM contexts WHERE hash = ? AND record = ?", INT(hash), BLOB(record));
    if (id)
        return id;
    store_run(store, "INSERT INTO contexts VALUES(NULL, ?, 0, ?)", INT(hash), BLOB(record));
    submission->stored_bytes += record.size;
    return store_last_id(store);
}

static void context_use(Store *store, int64_t context, int64_t uses) {
    if (context)
        store_run(store, "UPDATE contexts SET uses = uses + ? WHERE id = ?", INT(uses), INT(context));
}

static int64_t context_for(Submission *submission, Record options) {
    GString *own = g_string_truncate(submission->text, 0);
    put_fields(own, options, true);
    if (own->len > 0) {
        put_missing(own, record_of(submission->common_shared), options);
        int64_t context = context_find_or_add(submission, record_of(own));
        context_use(submission->queue->store, context, 1);
        return context;
    }
    if (submission->context_uses++ == 0)
        submission->context = context_find_or_add(submission, record_of(submission->common_shared));
    return submission->context;
}

static void submission_count(Submission *submission) {
    int64_t first = submission->uncounted;
    counts_add(submission->queue, STATUS_HELD, submission->owner, submission->job, submission->held, first);
    counts_add(submission->queue, STATUS_WAITING, submission->owner, submission->job,
               submission->next - first - submission->held, first);
    submission->uncounted = submission->next;
    submission->held = 0;
}

/* A job file's options count where the submission gives none. */
static int take_job(Submission *submission, const Descriptor *job, Fault *fault) {
    if (streq(submission->job, job->name))
        return 0;
    g_autoptr(Arguments) given = arguments_new();
    g_autoptr(GString) own = g_string_new(NULL), all = record_copy(submission->common);
    arguments_add_pairs(given, job->fields, "option");
    if (options_check(given, own, fault) < 0)
        return fault_at(fault, "job %s", job->name);
    put_missing(all, record_of(own), submission->common);
    record_append(all, job->pinned);

    context_use(submission->queue->store, submission->context, submission->context_uses);
    submission->context = submission->context_uses = 0;
    put_fields(g_string_truncate(submission->common_own, 0), record_of(all), false);
    put_fields(g_string_truncate(submission->common_shared, 0), record_of(all), true);
    submission_count(submission);
    g_free(submission->job);
    submission->job = g_strdup(job->name);
    return 0;
}

/* The owner of a batch that runs as another user has a say in nothing but its declared parameters. */
static int check_harmless(const Submission *submission, const Request *request, Fault *fault) {
    bool restricted = !request->from_job_file;
    for (const TrancheParam *option = submit_options; option->name; option++) {
        bool own = !request->trigger && record_get(request->options, option->name);
        if (restricted && !(option->flags & OPTION_HARMLESS) &&
            (own || record_get(submission->common, option->name)))
            return fault_set(fault, FAULT_DENIED, "job %s runs as %s, so it does not take the option %s",
                             request->job->name, request->job->user, option->name);
    }
    return 0;
}

static int check_command(const Request *request, Record options, bool first, Fault *fault) {
    const char *program = record_get(options, "argv");
    if (!streq(request->job->name, command_job.name))
        return program ? fault_invalid(fault, "option argv is only for the job \"command\"") : 0;
    if (!program || !*program)
        return fault_invalid(fault, "the command line is empty");
    if (!request->item || !first)
        return 0;
    g_autoptr(GPtrArray) argv = record_values(options, "argv");
    return placeholder_check_command((const char *const *)argv->pdata, request->item_variable, fault);
}

static int fill_options(GString *out, Record options, const char *item, Fault *fault) {
    for (const char *field = NULL; (field = record_next_field(options, field));) {
        size_t start = out->len;
        if (item &&
            (field_value(field, "argv") || field_value(field, "lock") || field_value(field, "unique")))
            placeholder_fill(out, field, item);
        else
            g_string_append(out, field);
        g_string_append_c(out, '\0');
        if (item && out->len - start > VALUE_BYTES_MAX + sizeof "argv=")
            return fault_set(fault, FAULT_LIMIT, "with {} filled in, a value is longer than %zu KiB",
                             VALUE_BYTES_MAX / KIB);
    }
    return 0;
}

/* Adds a parameter that the job takes, unless it was given. */
static void offer_param(Arguments *params, const TrancheParam *declared, const char *name,
                        const char *value) {
    const TrancheParam *takes = declared ? param_find(declared, name) : NULL;
    bool wanted = takes || !declared;
    ARRAY_FOREACH(Given, given, params->given)
        wanted &= declared ? param_find(declared, given->name) != takes : !streq(given->name, name);
    if (wanted)
        arguments_add(params, name, value, GIVEN_TEXT);
}

static const Arguments *fill_params(Submission *submission, const Request *request) {
    Arguments *filled = submission->filled;
    if (!request->item && !request->offered)
        return request->params;
    arguments_clear(filled);
    ARRAY_FOREACH(Given, given, request->params->given) {
        bool fill = request->item && given->value && filled->bytes <= REQUEST_BYTES_MAX;
        if (fill)
            placeholder_fill(g_string_truncate(submission->text, 0), given->value, request->item);
        arguments_add(filled, given->name, fill ? submission->text->str : given->value, given->as);
    }
    if (request->item)
        offer_param(filled, request->job->params, request->item_variable, request->item);
    for (unsigned i = 0; request->offered && i < request->offered->given->len; i++) {
        const Given *offer = &g_array_index(request->offered->given, Given, i);
        offer_param(filled, request->job->params, offer->name, offer->value);
    }
    return filled;
}

/* Builds submission->request: the batch's own options and its checked parameters. */
static int request_build(Submission *submission, const Request *request, Fault *fault) {
    Record options = record_of(submission->common_own), shared = record_of(submission->common_shared);
    if (request->options.size > 0) {
        put_fields(g_string_truncate(submission->text, 0), request->options, false);
        put_missing(submission->text, options, request->options);
        options = record_of(submission->text);
    }
    GString *out = g_string_truncate(submission->request, 0);
    if (check_command(request, options, submission->next == submission->first, fault) < 0 ||
        fill_options(out, options, request->item, fault) < 0)
        return -EINVAL;

    ParamRules rules = {request->job->params, "parameter", "param"};
    if (rules.params)
        rules.base = record_get(request->options, "relative-to") ?: record_get(record_of(submission->common_own), "relative-to")
                     ?: record_get(request->options, "directory") ?: record_get(shared, "directory");
    const Arguments *params = fill_params(submission, request);
    if (params->bytes <= REQUEST_BYTES_MAX && params_check(&rules, params, out, fault) < 0)
        return fault_at(fault, "job %s", request->job->name);
    if (MAX(out->len, params->bytes) + shared.size > REQUEST_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "the request is larger than %zu MiB", REQUEST_BYTES_MAX / MIB);
    return 0;
}

static int batch_describe(Submission *submission, const Descriptor *job, Batch *batch, Fault *fault) {
    Record request = record_of(submission->request);
    *batch = (Batch){
        .id = submission->next,
        .status = record_flag(request, "hold") ? STATUS_HELD : STATUS_WAITING,
        .priority = (int)record_number(request, "priority", 0),
        .slots = (int)record_number(request, "slots", 1),
        .lock = (char *)(record_get(request, "lock") ?: record_get(request, "lock-unless-given")),
        .unique_key = (char *)record_get(request, "unique"),
        .not_before = value_integer(TRANCHE_TIMESTAMP, record_get(request, "at")),
        .flags = submission->flags,
    };
    bool repeatable = record_flag(request, "repeatable");
    batch->flags |= job->flags & TRANCHE_JOB_NO_RESTART ? BATCH_NO_RESTART : 0;
    batch->flags |= job->flags & TRANCHE_JOB_NO_ABORT ? BATCH_NO_ABORT : 0;
    batch->flags |= job->flags & JOB_HAS_STEPS ? BATCH_HAS_STEPS : 0;
    batch->flags |= job->flags & JOB_HAS_AFTER_SUBMIT ? BATCH_OWES_AFTER_SUBMIT : 0;
    batch->flags |= repeatable || (job->flags & TRANCHE_JOB_REPEATABLE) ? BATCH_REPEATABLE : 0;
    batch->flags |=
        record_get(request, "after") || record_get(request, "after-any") ? BATCH_HAS_DEPENDENCIES : 0;

    if ((batch->flags & BATCH_NO_RESTART) && (repeatable || record_number(request, "retry", 0)))
        return fault_set(fault, FAULT_REFUSED_BY_JOB,
                         "job %s must not run twice, so it takes neither retry nor repeatable", job->name);
    if (batch->slots > submission->queue->settings.slots)
        return fault_invalid(fault, "option slots: the queue has only %d", submission->queue->settings.slots);
    for (int i = 0; i < 2; i++) {
        const char *key = i ? batch->unique_key : batch->lock;
        if (key && (!*key || strlen(key) > KEY_BYTES_MAX))
            return fault_invalid(fault, "option %s must have 1 to %d bytes", i ? "unique" : "lock",
                                 KEY_BYTES_MAX);
    }
    return 0;
}

static void note_new_batch(Submission *submission, const Batch *batch) {
    Queue *queue = submission->queue;
    Change change = {.batch = batch->id, .owner = submission->owner, .to = batch->status, .is_new = true};
    if (queue->changes->len < CHANGES_LISTED_MAX)
        g_array_append_val(queue->changes, change);
    else
        queue->changes_omitted = true;
    submission->held += batch->status == STATUS_HELD;
    submission->next++;
}

int submission_add(Submission *submission, const Request *request, int64_t *id, Fault *fault) {
    Queue *queue = submission->queue;
    Batch batch;
    if ((request->job->user && check_harmless(submission, request, fault) < 0) ||
        take_job(submission, request->job, fault) < 0 || request_build(submission, request, fault) < 0 ||
        batch_describe(submission, request->job, &batch, fault) < 0)
        return -EINVAL;
    if (batch.unique_key &&
        (*id = store_number(queue->store, "SELECT id FROM batches WHERE owner = ? AND unique_key = ?",
                            INT(submission->owner), TEXT(batch.unique_key))))
        return 0;

    submission->stored_bytes += submission->request->len;
    if (submission->next - submission->first >= CALL_BATCHES_MAX ||
        submission->stored_bytes > CALL_STORED_MAX)
        return fault_set(fault, FAULT_LIMIT,
                         "one call takes at most %d batches, and %zu MiB once {} is filled in",
                         CALL_BATCHES_MAX, CALL_STORED_MAX / MIB);
    if (!submission->marked) {
        if (store_check_room(queue->store, fault) < 0)
            return -ENOSPC;
        store_mark(queue->store);
        submission->marked = true;
    }
    bool doomed = false;
    if ((batch.flags & BATCH_HAS_DEPENDENCIES) &&
        dependencies_add(queue, batch.id, record_of(submission->request), &doomed, fault) < 0)
        return -EINVAL;
    if (doomed)
        g_array_append_val(submission->doomed, batch.id);

    store_run(queue->store,
              "INSERT OR FAIL INTO batches(id, job, owner, user, status, gate, priority, slots, flags, lock,"
              " unique_key, not_before, submitted, trigger, context, request, token)"
              " VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, random())",
              INT(batch.id), TEXT(request->job->name), INT(submission->owner),
              INT(request->job->user ? request->job->uid : submission->owner), INT(batch.status),
              INT_OR_NULL(batch_due_gate(queue, &batch, submission->now)), INT(batch.priority),
              INT(batch.slots), INT(batch.flags), TEXT(batch.lock), TEXT(batch.unique_key),
              INT_OR_NULL(batch.not_before), INT(submission->now), INT_OR_NULL(request->trigger),
              INT(context_for(submission, request->options)), BLOB(record_of(submission->request)));
    note_new_batch(submission, &batch);
    *id = batch.id;
    return 0;
}

int64_t submission_keep(Submission *submission, int64_t *first, Fault *fault) {
    Queue *queue = submission->queue;
    int64_t count = submission->next - submission->first;
    *first = submission->first;
    if (count == 0)
        return 0;
    if (queue_check_cap(queue, submission->owner, submission->next - submission->uncounted, fault) < 0)
        return -EINVAL;
    submission_count(submission);

    context_use(queue->store, submission->context, submission->context_uses);
    store_unmark(queue->store, true);
    submission->marked = false;
    ARRAY_FOREACH(int64_t, id, submission->doomed) {
        g_autoptr(Batch) batch = batch_load(queue, *id);
        if (batch && !status_is_final(batch->status))
            dependencies_abort_if_failed(queue, batch);
    }
    return count;
}

void submission_free(Submission *submission) {
    if (!submission)
        return;
    if (submission->marked) {
        store_unmark(submission->queue->store, false);
        g_array_set_size(submission->queue->changes, submission->changes_before);
    }
    g_free(submission->job);
    record_free(submission->common_own);
    record_free(submission->common_shared);
    record_free(submission->request);
    record_free(submission->text);
    g_array_unref(submission->doomed);
    arguments_free(submission->filled);
    g_free(submission);
}

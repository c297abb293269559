/* The methods of the repository. The daemon parses no job file, so a worker checks what is to be saved. */
#include "common/paths.h"
#include "common/text.h"
#include "daemon/authorize.h"
#include "daemon/catalog.h"
#include "daemon/objects.h"
#include "queue/saved.h"

#define CHECKS_MAX 4
/* Its batches have ".yaml" after it. */
#define SAVED_NAME_MAX (NAME_BYTES_MAX - 5)

typedef struct {
    Call *call;
    Worker *worker;
    GString *order, *answer;
} Check;

static unsigned checks;

static void check_end(Check *check) {
    checks--;
    check->worker = NULL;
    calls_wake(check->call->daemon->calls, PARK_CATALOG);
}

static void check_free(void *data) {
    Check *check = data;
    if (check->worker) {
        worker_give_back(check->worker, false);
        checks--;
    }
    record_free(check->order);
    record_free(check->answer);
    g_free(check);
}

static void on_message(void *data, Record message) {
    Check *check = data;
    if (message_is(message, SAY_HELLO)) {
        worker_send(check->worker, record_of(check->order));
        worker_set_deadline(check->worker, 3 * DESCRIBE_TIMEOUT);
    } else if (message_is(message, SAY_RESULT)) {
        record_append(check->answer, message);
        worker_give_back(check->worker, false);
        check_end(check);
    }
}

static void on_ended(void *data, Record last_word, const char *cause) {
    Check *check = data;
    record_put(check->answer, "reason", "the worker that was to check it has ended");
    check_end(check);
}

static int check_start(Call *call, const char *name, Record parts) {
    static const WorkerClient client = {on_message, on_ended};
    if (checks >= CHECKS_MAX || !catalog_refresh(call->daemon->catalog))
        return call_park(call, PARK_CATALOG);
    Check *check = call->data = g_new(Check, 1);
    *check = (Check){call, .order = message_new(SAY_START), g_string_new(NULL)};
    call->data_free = check_free;
    order_put_describe(check->order);
    record_put(check->order, "job", name);
    record_append(check->order, parts);
    catalog_put_offers(call->daemon->catalog, check->order);
    if (describer_borrow(call->daemon, &client, check, &check->worker, &call->fault) < 0)
        return -EINVAL;
    checks++;
    return call_park(call, PARK_CATALOG);
}

static int saving_check(const char *name, const char *text, const char *comment, Fault *fault) {
    if (!text_is_name(name, "-") || strlen(name) > SAVED_NAME_MAX || streq(name, "command"))
        return fault_invalid(
            fault, "a saved job's name has up to %d letters, digits, _ and -, and is not \"command\"",
            SAVED_NAME_MAX);
    if (strlen(text) > DEFINITION_BYTES_MAX || strlen(comment) > KIB)
        return fault_set(fault, FAULT_LIMIT, "a definition may have %zu KiB, and its comment 1 KiB",
                         DEFINITION_BYTES_MAX / KIB);
    return 0;
}

int method_save_job(Call *call) {
    const char *name = "", *text = "", *comment = "";
    g_autoptr(GString) pinned = g_string_new(NULL), declared = g_string_new(NULL);
    g_autoptr(GArray) described = NULL;
    sd_bus_message_read(call->message, "sss", &name, &text, &comment);
    g_autofree char *job = g_strconcat(name, ".yaml", NULL);
    int r = saving_check(name, text, comment, &call->fault) ?: authorize_submit(call, job, call->uid, 0);
    if (r != 0)
        return r;
    definition_put(text, pinned);
    const Check *check = call->data;
    if (!check || check->worker)
        return check ? call_park(call, PARK_CATALOG) : check_start(call, name, record_of(pinned));

    Record answer = record_of(check->answer);
    if (descriptors_read(answer, NULL, &described, &call->fault) < 0)
        return fault_invalid(&call->fault, "%s", record_get(answer, "reason") ?: "it could not be checked");
    descriptor_write(declared, &g_array_index(described, Descriptor, 0), sizeof(TrancheParam));
    record_nest(pinned, "declared", record_of(declared));
    int64_t version =
        saved_add(call->daemon->queue, call->uid, name, record_of(pinned), comment, &call->fault);
    if (version < 0)
        return -EINVAL;
    bus_append(call_reply(call), "u", (uint32_t)version);
    return CALL_ANSWERED;
}

static unsigned append_versions(Call *call, Rows *rows) {
    unsigned count = 0;
    bus_open(call_reply(call), 'a', "(suts)");
    for (; rows_next(rows); count++)
        bus_append(call->reply, "(suts)", rows_text(rows, 0), (uint32_t)rows_int(rows, 1), rows_int(rows, 2),
                   rows_text(rows, 3));
    bus_close(call->reply);
    return count;
}

int method_list_saved_jobs(Call *call) {
    g_auto(Rows) rows =
        store_query(call->daemon->queue->store,
                    "SELECT name, max(version), saved, comment FROM saved_jobs WHERE owner = ? GROUP BY name",
                    INT(call->uid));
    append_versions(call, &rows);
    return CALL_ANSWERED;
}

int method_list_job_versions(Call *call) {
    const char *name = "";
    sd_bus_message_read(call->message, "s", &name);
    g_auto(Rows) rows = store_query(
        call->daemon->queue->store,
        "SELECT name, version, saved, comment FROM saved_jobs WHERE owner = ? AND name = ? ORDER BY version",
        INT(call->uid), TEXT(name));
    return append_versions(call, &rows) > 0 ? CALL_ANSWERED : saved_refuse_unknown(name, &call->fault);
}

int method_export_job(Call *call) {
    const char *name = "";
    uint32_t version = 0;
    const Descriptor *job;
    sd_bus_message_read(call->message, "su", &name, &version);
    g_autoptr(GString) saved = saved_load(call->daemon->queue, call->uid, name, version);
    if (!saved)
        return version ? fault_set(&call->fault, FAULT_NO_SUCH_JOB,
                                   "you have saved no version %u of \"%.80s\"", version, name)
                       : saved_refuse_unknown(name, &call->fault);
    g_autofree char *text = record_join(record_of(saved), "definition"),
                    *own = g_strconcat(name, ".yaml", NULL);
    if (catalog_find_job(call->daemon->catalog, own, record_of(saved), &job, &call->fault) < 0)
        return -EINVAL;
    bus_append(call_reply(call), "s", text);
    bus_append_params(call->reply, job->params);
    return CALL_ANSWERED;
}

int method_remove_job(Call *call) {
    const char *name = "";
    sd_bus_message_read(call->message, "s", &name);
    return saved_remove(call->daemon->queue, call->uid, name, &call->fault);
}

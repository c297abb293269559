#include "ctl/wait.h"

#include "common/status.h"
#include "ctl/json.h"

#define BAR_WIDTH 30

typedef struct {
    int64_t id;
    size_t done, count;
} Waiting;

static bool bar_shown;

static void bar_draw(int percent, const char *label) {
    int filled = percent * BAR_WIDTH / 100;
    fprintf(stderr, "\r[%.*s%*s] %3d%% %s\033[K", filled, "##############################",
            BAR_WIDTH - filled, "", percent, label);
    bar_shown = true;
}

static void bar_clear(void) {
    if (bar_shown)
        fputs("\r\033[K", stderr);
    bar_shown = false;
}

static bool wants_bar(void) {
    return isatty(STDERR_FILENO) && !streq(getenv("TERM"), "dumb");
}

static void on_batch_tick(Ctl *ctl, const void *data) {
    const Waiting *waiting = data;
    ObjectPath path = object_path(BATCH_PATH, waiting->id);
    g_autofree char *status = NULL;
    uint32_t percent = 0;
    if (sd_bus_get_property_string(ctl->bus, ctl->bus_name, path.text, BATCH_INTERFACE, "Status", NULL,
                                   &status) < 0 ||
        sd_bus_get_property_trivial(ctl->bus, ctl->bus_name, path.text, BATCH_INTERFACE, "Progress", NULL,
                                    'u', &percent) < 0)
        return;
    g_autofree char *label = waiting->count > 1
                                 ? g_strdup_printf("%zu of %zu done", waiting->done, waiting->count)
                                 : g_strdup_printf("batch %" PRId64 " %s", waiting->id, status);
    bar_draw((int)((waiting->done * 100 + MIN(percent, 100)) / waiting->count), label);
}

static void on_queue_tick(Ctl *ctl, const void *data) {
    static uint64_t most = 1;
    uint64_t running, waiting;
    if (sd_bus_get_property_trivial(ctl->bus, ctl->bus_name, QUEUE_PATH, QUEUE_INTERFACE, "Running", NULL,
                                    't', &running) < 0 ||
        sd_bus_get_property_trivial(ctl->bus, ctl->bus_name, QUEUE_PATH, QUEUE_INTERFACE, "Waiting", NULL,
                                    't', &waiting) < 0)
        return;
    most = MAX(most, running + waiting);
    g_autofree char *label = g_strdup_printf("%" PRIu64 " running, %" PRIu64 " waiting", running, waiting);
    bar_draw((int)((most - running - waiting) * 100 / most), label);
}

static void tell_why(Ctl *ctl, int64_t id, const char *status) {
    g_autoptr(json_t) batch = NULL;
    bar_clear();
    /* Another user's batch has a status, and no reason that this one may read. */
    json_call(ctl, ASK_BATCH(id, "Describe", .repeatable = true, .no_password = true), &batch);
    const char *reason = json_text(batch, "reason");
    fprintf(stderr, "Batch %" PRId64 ": %s%s%s\n", id, status, *reason ? ": " : "", reason);
}

int wait_for_batches(Ctl *ctl, const int64_t *ids, size_t count, bool list) {
    g_autoptr(json_t) results = list && ctl->json ? json_array() : NULL;
    int exit_status = EXIT_SUCCESS;
    bool bar = wants_bar();
    Usec drawn = g_get_monotonic_time();
    for (size_t i = 0; i < count; i++) {
        Waiting waiting = {ids[i], i, count};
        g_autoptr(json_t) name = NULL;
        if (json_call(ctl,
                      ASK_BATCH(ids[i], "Wait", .data = &waiting, .repeatable = true,
                                .on_tick = bar ? on_batch_tick : NULL),
                      &name) < 0) {
            bar_clear();
            if (!client_failed_with(ctl, FAULT_NO_SUCH_BATCH))
                return -EINVAL;
            ctl_complain(ctl);
            exit_status = EXIT_CALL_FAILED;
            continue;
        }
        int status = status_from_name(json_string_value(name));
        if (status != STATUS_FINISHED)
            tell_why(ctl, ids[i], json_string_value(name));
        if (!status_is_success(status))
            exit_status = MAX(exit_status, EXIT_BATCH_FAILED);
        if (results)
            json_array_append_new(results, json_pack("{sIsO}", "id", (json_int_t)ids[i], "status", name));
        if (bar && g_get_monotonic_time() - drawn > 200 * MSEC) {
            on_batch_tick(ctl, &waiting);
            drawn = g_get_monotonic_time();
        }
    }
    bar_clear();
    if (results)
        json_print(results);
    return exit_status;
}

static int verb_wait(Ctl *ctl) {
    if (ctl_flag(ctl, "all") == (ctl->words->len > 0))
        return fault_invalid(&ctl->fault, "give batch ids, or --all");
    if (ctl_flag(ctl, "all")) {
        int r = client_call(
            ctl, ASK_QUEUE("WaitIdle", .repeatable = true, .on_tick = wants_bar() ? on_queue_tick : NULL),
            NULL);
        bar_clear();
        return r;
    }
    g_autoptr(GArray) ids = NULL;
    return ctl_ids(ctl, 0, &ids) ?: wait_for_batches(ctl, (const int64_t *)(void *)ids->data, ids->len, true);
}

static const TrancheParam wait_flags[] = {
    {"all", TRANCHE_BOOLEAN, .description = "Until nothing is waiting or running"},
    {0},
};

const Verb wait_verbs[] = {
    {"wait", "ID... | --all", "Wait until batches have ended", verb_wait, 0, ANY_NUMBER, .flags = wait_flags},
    {0},
};

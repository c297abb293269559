#include "worker/pipeline.h"

#include "common/status.h"
#include "worker/plugin.h"
#include "worker/spawn.h"
#include "worker/uplink.h"

#include <poll.h>
#include <sys/prctl.h>

typedef struct {
    TrancheStage stage;
    const Descriptor *descriptor;
} StageType;

static const GArray *known_offers;

static int find(const char *name, TrancheStage *stage, const Descriptor **descriptor, Fault *fault) {
    static GHashTable *plugins, *types;
    plugins = plugins ?: g_hash_table_new(g_str_hash, g_str_equal);
    types = types ?: g_hash_table_new(g_str_hash, g_str_equal);
    const Descriptor *offer = descriptors_find(known_offers, KIND_STAGE, name);
    if (!offer)
        return fault_failed(fault, "no plugin offers the stage type %s", name);
    Plugin loaded, *plugin = g_hash_table_lookup(plugins, offer->plugin);
    StageType found, *type = g_hash_table_lookup(types, name);
    if (!plugin && plugin_load(offer->plugin, &loaded, fault) == 0)
        g_hash_table_insert(plugins, g_strdup(offer->plugin), plugin = g_memdup2(&loaded, sizeof loaded));
    if (plugin && !type && plugin_find(plugin, KIND_STAGE, name, &found.stage, &found.descriptor, fault) == 0)
        g_hash_table_insert(types, g_strdup(name), type = g_memdup2(&found, sizeof found));
    if (!type)
        return fault_at(fault, "plugin %s", offer->plugin);
    *stage = type->stage;
    *descriptor = type->descriptor;
    return 0;
}

const RowsHost *pipeline_host(const GArray *offers, TrancheContext *context) {
    static RowsHost host;
    known_offers = offers;
    host = (RowsHost){context, find, uplink_ask};
    return &host;
}

static void on_term(int number) {
    context_stop_requested = 1;
}

/* The signal at a parent's death comes when the thread that forked ends, which a kept process outlives. */
static void *end_with_engine(void *unused) {
    struct pollfd link = {SPAWN_KEPT_FD, POLLRDHUP, 0};
    while (poll(&link, 1, -1) <= 0)
        ;
    _exit(EXIT_FAILURE);
}

static void settle_in(TrancheContext *context, Record order) {
    const char *directory = record_get(order, "directory");
    RECORD_FOREACH(assignment, order, "variable") {
        g_autofree char *name = g_strndup(assignment, strcspn(assignment, "="));
        setenv(name, field_value(assignment, name) ?: "", true);
    }
    if (directory && chdir(directory) < 0)
        context_die(context, "cannot enter the directory %s: %s", directory, g_strerror(errno));
}

void pipeline_serve(TrancheContext *context, const GArray *offers) {
    const RowsHost *host = pipeline_host(offers, context);
    g_autoptr(GString) order = record_copy(context->order);
    Pipeline *pipeline = NULL;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
    signal(SIGXFSZ, SIG_IGN);
    if (record_flag(context->order, "kept")) {
        g_thread_unref(g_thread_new("lifeline", end_with_engine, NULL));
        prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
    }
    for (;;) {
        Record given = record_of(order);
        GString *result = message_new(SAY_RESULT);
        if (streq(record_get(given, "call"), CALL_PIPELINE))
            pipeline = rows_run(host, given, pipeline, result);
        else if (record_flag(given, "failed"))
            rows_abort(pipeline);
        bool kept = record_flag(given, "kept") && !context_stop_requested;
        if (!kept)
            rows_close(pipeline);
        record_put(result, "status", status_name(STATUS_FINISHED));
        record_put(result, "kept", kept ? "true" : NULL);
        record_append(result, record_of(context->outputs));
        g_string_truncate(context->outputs, 0);
        fflush(NULL);
        uplink_tell(result);
        if (!kept)
            return;
        record_append(g_string_truncate(order, 0), uplink_await(SAY_START));
        settle_in(context, record_of(order));
    }
}

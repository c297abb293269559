/* The loop that calls a plugin's triggers. */
#include "worker/resident.h"

#include "worker/context.h"
#include "worker/guard.h"
#include "worker/output.h"
#include "worker/plugin.h"

#include <poll.h>

#define EXECUTE_EVERY (3 * SECOND)
#define ALIVE_EVERY (30 * SECOND)
#define CHANGES_BYTES_MAX (256 * KIB)

typedef struct {
    TrancheContext context; /* first, so that a context is its instance */
    TrancheTrigger type;
    int64_t generation;
    Output output;
    GString *changes; /* to the state, not sent yet */
    char *trouble;
    bool started, trouble_is_news;
    int fd;
    Usec due;
} Instance;

static struct {
    Link *link;
    Activity *activity;
    Record order;
    Plugin plugin;
    GQueue instances;
} host;

static GString *instance_message(const char *kind, const Instance *instance) {
    GString *message = message_new(kind);
    record_put_number(message, "trigger", instance->context.id);
    record_put_number(message, "generation", instance->generation);
    return message;
}

static void send_with_changes(Instance *instance, GString *message) {
    record_append(message, record_of(instance->changes));
    g_string_truncate(instance->changes, 0);
    if (message->len > FRAME_FROM_WORKER_MAX)
        context_die(&instance->context, "the plugin made a firing of more than %zu KiB",
                    FRAME_FROM_WORKER_MAX / KIB);
    /* The first of a burst goes at once, and the rest together. */
    static Usec flushed_at;
    Usec now = g_get_monotonic_time();
    host.activity->since = now;
    link_put(host.link, record_of(message));
    record_free(message);
    if (now - flushed_at > MSEC) {
        link_flush(host.link);
        flushed_at = now;
    }
}

static void on_log(TrancheContext *context, TrancheLevel level, const char *text) {
    output_log(&((Instance *)context)->output, level, text);
}

static void on_progress(TrancheContext *context, int percent) {
    host.activity->since = g_get_monotonic_time();
}

static void on_death(TrancheContext *context, const char *reason) {
    g_strlcpy(host.activity->reason, reason, sizeof host.activity->reason);
}

static void on_state_set(TrancheContext *context, const char *key, const char *value) {
    Instance *instance = (Instance *)context;
    /* Before the change, so that it stays with the firing that may follow it. */
    if (instance->changes->len > CHANGES_BYTES_MAX)
        send_with_changes(instance, instance_message(SAY_SAVE, instance));
    record_put(instance->changes, "put", key);
    record_put(instance->changes, "to", value);
}

static void on_submit(TrancheContext *context, const char *const *values, const char *tag, const char *file) {
    Instance *instance = (Instance *)context;
    GString *message = instance_message(SAY_FIRE, instance);
    for (; values && values[0] && values[1]; values += 2)
        record_put_pair(message, "value", values[0], values[1]);
    record_put(message, "tag", instance->type.ended ? tag : NULL);
    if (file)
        guard_put(message, file);
    send_with_changes(instance, message);
}

static void on_watch(TrancheContext *context, int fd) {
    ((Instance *)context)->fd = fd;
}

static void on_wake(TrancheContext *context, int64_t delay) {
    Instance *instance = (Instance *)context;
    instance->due = usec_earliest(instance->due, g_get_monotonic_time() + CLAMP(delay, 0, DAY));
}

static void on_trouble(TrancheContext *context, const char *reason) {
    Instance *instance = (Instance *)context;
    if (streq(reason, instance->trouble))
        return;
    g_free(instance->trouble);
    instance->trouble = g_strdup(reason);
    instance->trouble_is_news = true;
}

static const ContextRole role = {on_log,    on_progress, on_death, on_state_set,
                                 on_submit, on_watch,    on_wake,  .trouble = on_trouble};

static TrancheContext *enter(Instance *instance) {
    g_clear_pointer(&instance->context.reason, g_free);
    host.activity->trigger = instance->context.id;
    host.activity->since = g_get_monotonic_time();
    return &instance->context;
}

static void instance_free(Instance *instance) {
    if (instance->started && instance->type.stop)
        instance->type.stop(enter(instance));
    host.activity->since = 0;
    host.activity->trigger = 0;
    g_queue_remove(&host.instances, instance);
    context_clear(&instance->context);
    output_close(&instance->output);
    record_free(instance->changes);
    g_free(instance->trouble);
    g_free(instance);
}

static void instance_fail(Instance *instance, const char *reason) {
    GString *message = instance_message(SAY_FAILED, instance);
    record_put(message, "reason", reason);
    g_string_truncate(instance->changes, 0);
    send_with_changes(instance, message);
    instance_free(instance);
}

/* After a call. `notice` is the one that it has dealt with, or 0. */
static void leave(Instance *instance, TrancheResult result, int64_t notice) {
    if (result != TRANCHE_FINISHED && result != TRANCHE_FINISHED_WITH_WARNINGS) {
        instance_fail(instance, instance->context.reason);
        return;
    }
    if (instance->changes->len > 0 || notice) {
        GString *message = instance_message(SAY_SAVE, instance);
        if (notice)
            record_put_number(message, "notice", notice);
        send_with_changes(instance, message);
    }
    if (instance->trouble_is_news && instance->due > 1) {
        GString *message = instance_message(SAY_CONDITION, instance);
        record_put(message, "reason", instance->trouble);
        send_with_changes(instance, message);
        instance->trouble_is_news = false;
    }
    host.activity->since = 0;
    host.activity->trigger = 0;
}

static void instance_start(Instance *instance, Record message) {
    Fault fault;
    const Descriptor *descriptor;
    g_autoptr(GString) destination = record_copy(host.order);
    if (record_get(host.order, "journal")) {
        record_put_pair(destination, "journal", "TRANCHE_TRIGGER", record_get(message, "name"));
        record_put_pair(destination, "journal", "SYSLOG_IDENTIFIER", record_get(message, "type"));
    }
    output_open(&instance->output, record_of(destination), true);
    if (plugin_find(&host.plugin, KIND_TRIGGER, record_get(message, "type"), &instance->type, &descriptor,
                    &fault) < 0 ||
        context_take_params(&instance->context, descriptor, message, &fault) < 0) {
        instance_fail(instance, fault.text);
        return;
    }
    TrancheResult result = instance->type.start ? instance->type.start(enter(instance)) : TRANCHE_FINISHED;
    instance->started = result == TRANCHE_FINISHED || result == TRANCHE_FINISHED_WITH_WARNINGS;
    /* It counts as active once its first execute, which is due at once, has returned. */
    instance->due = 1;
    instance->trouble_is_news = true;
    leave(instance, result, 0);
}

static Instance *instance_for(Record message) {
    int64_t generation = record_number(message, "generation", 0);
    LIST_FOREACH(Instance, instance, &host.instances)
        if (instance->generation == generation)
            return instance;
    if (!message_is(message, SAY_TRIGGER_STATE))
        return NULL;
    Instance *instance = g_new(Instance, 1);
    *instance =
        (Instance){.generation = generation, .output.file = -1, .changes = g_string_new(NULL), .fd = -1};
    context_init(&instance->context, &role, record_number(message, "trigger", 0), 0);
    g_queue_push_tail(&host.instances, instance);
    return instance;
}

static void on_order(Record message) {
    Instance *instance = instance_for(message);
    if (!instance)
        return;
    if (message_is(message, SAY_TRIGGER_STATE))
        context_load_state(&instance->context, message);
    else if (message_is(message, SAY_TRIGGER_START))
        instance_start(instance, message);
    else if (message_is(message, SAY_TRIGGER_STOP))
        instance_free(instance);
    else if (message_is(message, SAY_TRIGGER_NOTICE)) {
        TrancheResult result = instance->type.ended
                                   ? instance->type.ended(enter(instance), record_get(message, "tag"),
                                                          record_get(message, "status"))
                                   : TRANCHE_FINISHED;
        leave(instance, result, record_number(message, "notice", 0));
    } else if (message_is(message, SAY_TRIGGER_ASK)) {
        if (instance->type.explain)
            instance->type.explain(enter(instance), record_get(message, "subject"));
        GString *answer = instance_message(SAY_ANSWER, instance);
        record_put(answer, "question", record_get(message, "question"));
        record_put(answer, "reason",
                   instance->type.explain ? instance->context.reason
                                          : "this type of trigger gives no explanations");
        link_put(host.link, record_of(answer));
        record_free(answer);
        leave(instance, TRANCHE_FINISHED, 0);
    }
}

/* Gives false when the daemon has gone or has no more use for this host. */
static bool take_orders(bool readable) {
    Record message;
    int filled = readable ? link_fill(host.link) : 0, r;
    while ((r = link_take(host.link, &message)) > 0) {
        if (message_is(message, SAY_DISMISS))
            return false;
        on_order(message);
    }
    return filled >= 0 && r == 0;
}

static void execute_due(void) {
    Usec now = g_get_monotonic_time();
    LIST_FOREACH(Instance, instance, &host.instances) {
        if (!instance->started || instance->due > now)
            continue;
        /* All on one beat, so that a thousand triggers are one wake-up. */
        instance->due = (now / EXECUTE_EVERY + 1) * EXECUTE_EVERY;
        leave(instance, instance->type.execute(enter(instance)), 0);
    }
}

/* Gives whether the link is readable. */
static bool wait_for_work(Usec deadline) {
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(struct pollfd));
    g_autoptr(GPtrArray) watchers = g_ptr_array_new();
    g_array_append_vals(fds, &(struct pollfd){host.link->fd, POLLIN, 0}, 1);
    LIST_FOREACH(Instance, instance, &host.instances) {
        bool wanted = instance->fd >= 0;
        ARRAY_FOREACH(struct pollfd, other, fds)
            wanted &= other->fd != instance->fd;
        if (wanted) {
            g_array_append_vals(fds, &(struct pollfd){instance->fd, POLLIN, 0}, 1);
            g_ptr_array_add(watchers, instance);
        }
        deadline = usec_earliest(deadline, instance->started ? instance->due : 0);
    }
    struct pollfd *all = (struct pollfd *)(void *)fds->data;
    Usec left = MAX(deadline - g_get_monotonic_time(), 0);
    ppoll(all, fds->len, &(struct timespec){left / SECOND, left % SECOND * 1000}, NULL);
    for (unsigned i = 0; i < watchers->len; i++)
        if (all[i + 1].revents)
            on_wake(watchers->pdata[i], 0);
    return all[0].revents;
}

void triggers_serve(Link *link, Record order, Activity *activity) {
    Fault fault;
    host.link = link;
    host.activity = activity;
    host.order = record_of(record_copy(order));
    setvbuf(stdout, NULL, _IOLBF, 0);
    activity->since = g_get_monotonic_time();
    if (plugin_load(record_get(host.order, "plugin"), &host.plugin, &fault) < 0) {
        on_death(NULL, fault.text);
        _exit(EXIT_FAILURE);
    }
    activity->since = 0;

    Usec alive_at = g_get_monotonic_time() + ALIVE_EVERY;
    for (bool readable = false; take_orders(readable); readable = wait_for_work(alive_at)) {
        execute_due();
        if (g_get_monotonic_time() >= alive_at) {
            link_say(link, SAY_ALIVE);
            alive_at = g_get_monotonic_time() + ALIVE_EVERY;
        }
        link_flush(link);
    }
    LIST_FOREACH(Instance, instance, &host.instances)
        instance_free(instance);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

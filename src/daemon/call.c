#include "daemon/call.h"

#include "common/text.h"
#include "daemon/authorize.h"

#define SENDERS_MAX 1024

struct Calls {
    Daemon *daemon;
    GHashTable *senders; /* unique name to uid; the bus never reuses a name */
    GHashTable *bearers; /* unique name to the id of its token */
    GHashTable *parked;  /* what they wait for, to a GQueue of calls */
    GHashTable *counts;  /* uid to the number of its parked calls */
    GPtrArray *answered;
    Usec pruned_at;
};

void call_clear_data(Call *call) {
    if (call->data)
        call->data_free(g_steal_pointer(&call->data));
}

static void call_free(void *data) {
    Call *call = data;
    call_clear_data(call);
    sd_bus_message_unref(call->message);
    sd_bus_message_unref(call->reply);
    record_free(call->verdicts);
    g_free(call);
}

static void parked_free(void *calls) {
    g_queue_free_full(calls, call_free);
}

Calls *calls_new(Daemon *daemon) {
    Calls *calls = g_new0(Calls, 1);
    calls->daemon = daemon;
    calls->senders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    calls->bearers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    calls->parked = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, parked_free);
    calls->counts = g_hash_table_new(NULL, NULL);
    calls->answered = g_ptr_array_new_with_free_func(call_free);
    return calls;
}

void calls_free(Calls *calls) {
    g_hash_table_unref(calls->parked);
    g_ptr_array_unref(calls->answered);
    g_hash_table_unref(calls->senders);
    g_hash_table_unref(calls->bearers);
    g_hash_table_unref(calls->counts);
    g_free(calls);
}

sd_bus_message *call_reply(Call *call) {
    if (!call->reply)
        bus_must(sd_bus_message_new_method_return(call->message, &call->reply));
    return call->reply;
}

static void call_send(Call *call, const Fault *fault) {
    g_autofree char *text = fault ? text_display(fault->text, 2 * sizeof fault->text) : NULL;
    if (fault)
        sd_bus_reply_method_errorf(call->message, fault_bus_name(fault->kind), "%s", text);
    else
        sd_bus_send(NULL, call_reply(call), NULL);
}

void calls_answer_all(Calls *calls, const Fault *fault) {
    POINTERS_FOREACH(Call, call, calls->answered)
        call_send(call, fault ?: call->failed ? &call->fault : NULL);
    g_ptr_array_set_size(calls->answered, 0);
}

static void call_run(Call *call) {
    Daemon *daemon = call->daemon;
    if (!call->handler) {
        sd_bus_enqueue_for_read(daemon->bus, call->message);
        call_free(call);
        return;
    }
    const char *path = sd_bus_message_get_path(call->message);
    int64_t batch_id = object_path_id(BATCH_PATH, path), trigger_id = object_path_id(TRIGGER_PATH, path);
    g_autoptr(Batch) batch = call->batch = batch_id ? batch_load(daemon->queue, batch_id) : NULL;
    g_autoptr(Trigger) trigger = call->trigger = trigger_id ? trigger_load(daemon->queue, trigger_id) : NULL;
    sd_bus_message_rewind(call->message, true);
    g_clear_pointer(&call->reply, sd_bus_message_unref);

    int r;
    if (batch_id && !batch)
        r = fault_set(&call->fault, FAULT_NO_SUCH_BATCH, "there is no batch %" PRId64, batch_id);
    else if (trigger_id && !trigger)
        r = fault_set(&call->fault, FAULT_NO_SUCH_TRIGGER, "there is no trigger %" PRId64, trigger_id);
    else
        r = authorize_call(call) ?: call->handler(call);
    call->batch = NULL;
    call->trigger = NULL;
    call->failed = r < 0;
    bool dirty = store_is_dirty(daemon->queue->store);
    if (dirty)
        daemon_want_turn(daemon);
    if (r == CALL_PARKED)
        return;
    if (dirty) {
        g_ptr_array_add(daemon->calls->answered, call);
        return;
    }
    call_send(call, call->failed ? &call->fault : NULL);
    call_free(call);
}

static int64_t count_parked(Calls *calls, uid_t uid, int change) {
    int64_t count = GPOINTER_TO_INT(g_hash_table_lookup(calls->counts, GUINT_TO_POINTER(uid))) + change;
    g_hash_table_insert(calls->counts, GUINT_TO_POINTER(uid), GINT_TO_POINTER(count));
    return count;
}

/* Watching for clients that leave would wake the daemon for every client of the bus. So their calls are
 * dropped only when they stand in the way. */
static void drop_abandoned(Calls *calls) {
    g_auto(GStrv) names = NULL;
    Usec now = g_get_monotonic_time();
    if (now - calls->pruned_at < SECOND || sd_bus_list_names(calls->daemon->bus, &names, NULL) < 0)
        return;
    calls->pruned_at = now;
    GHashTableIter iterator;
    GQueue *parked;
    for (g_hash_table_iter_init(&iterator, calls->parked);
         g_hash_table_iter_next(&iterator, NULL, (void **)&parked);) {
        LIST_FOREACH(Call, call, parked) {
            if (g_strv_contains((const char *const *)names, sd_bus_message_get_sender(call->message)))
                continue;
            count_parked(calls, call->uid, -1);
            g_queue_remove(parked, call);
            call_free(call);
        }
        if (parked->length == 0)
            g_hash_table_iter_remove(&iterator);
    }
}

int call_park(Call *call, int64_t what) {
    Calls *calls = call->daemon->calls;
    int64_t most = call->daemon->queue->settings.max_pending_calls;
    if (count_parked(calls, call->uid, 0) >= most)
        drop_abandoned(calls);
    if (call->uid != 0 && count_parked(calls, call->uid, 0) >= most)
        return fault_set(&call->fault, FAULT_LIMIT,
                         "a user may have %" PRId64 " calls pending (MaxPendingCalls=)", most);

    GQueue *parked = g_hash_table_lookup(calls->parked, &what);
    if (!parked)
        g_hash_table_insert(calls->parked, g_memdup2(&what, sizeof what), parked = g_queue_new());
    g_queue_push_tail(parked, call);
    count_parked(calls, call->uid, 1);
    call->parked_on = what;
    return CALL_PARKED;
}

void call_resume(Call *call) {
    Calls *calls = call->daemon->calls;
    g_queue_remove(g_hash_table_lookup(calls->parked, &call->parked_on), call);
    count_parked(calls, call->uid, -1);
    call_run(call);
}

static GQueue calls_take(Calls *calls, int64_t what) {
    GQueue *parked = g_hash_table_lookup(calls->parked, &what), taken = G_QUEUE_INIT;
    if (!parked)
        return taken;
    taken = *parked;
    g_queue_init(parked);
    g_hash_table_remove(calls->parked, &what);
    LIST_FOREACH(Call, call, &taken)
        count_parked(calls, call->uid, -1);
    return taken;
}

void calls_wake(Calls *calls, int64_t what) {
    GQueue taken = calls_take(calls, what);
    for (Call *call; (call = g_queue_pop_head(&taken));)
        call_run(call);
}

void calls_answer_waits(Calls *calls, int64_t batch, Status status) {
    GQueue taken = calls_take(calls, batch);
    for (Call *call; (call = g_queue_pop_head(&taken));) {
        sd_bus_reply_method_return(call->message, "s", status_name(status));
        call_free(call);
    }
}

static int sender_uid(Calls *calls, sd_bus_message *message, uid_t *uid) {
    const char *sender = sd_bus_message_get_sender(message);
    void *known;
    if (g_hash_table_lookup_extended(calls->senders, sender, NULL, &known)) {
        *uid = GPOINTER_TO_UINT(known);
        return 0;
    }
    /* The effective uid is the only one that the bus itself vouches for. */
    g_autoptr(sd_bus_creds) creds = NULL;
    int r = sd_bus_query_sender_creds(message, SD_BUS_CREDS_EUID, &creds);
    if (r < 0 || (r = sd_bus_creds_get_euid(creds, uid)) < 0)
        return r;
    if (g_hash_table_size(calls->senders) >= SENDERS_MAX)
        g_hash_table_remove_all(calls->senders);
    g_hash_table_insert(calls->senders, g_strdup(sender), GUINT_TO_POINTER(*uid));
    return 0;
}

static gboolean has_left(void *name, void *token, void *names) {
    return !g_strv_contains(names, name);
}

void call_remember_token(const Call *call) {
    Calls *calls = call->daemon->calls;
    g_auto(GStrv) names = NULL;
    if (g_hash_table_size(calls->bearers) % SENDERS_MAX == SENDERS_MAX - 1 &&
        sd_bus_list_names(call->daemon->bus, &names, NULL) >= 0)
        g_hash_table_foreach_remove(calls->bearers, has_left, names);
    g_hash_table_insert(calls->bearers, g_strdup(sd_bus_message_get_sender(call->message)),
                        (void *)(intptr_t)call->token);
}

static int call_new(Daemon *daemon, sd_bus_message *message, Handler *handler, Call **call) {
    uid_t uid;
    int r = sender_uid(daemon->calls, message, &uid);
    if (r < 0)
        return r;
    *call = g_new(Call, 1);
    **call = (Call){daemon,
                    sd_bus_message_ref(message),
                    .handler = handler,
                    .uid = uid,
                    (intptr_t)g_hash_table_lookup(daemon->calls->bearers, sd_bus_message_get_sender(message)),
                    TRANCHE_ADMIN};
    return 1;
}

int call_on_method(sd_bus_message *message, void *handler, sd_bus_error *error) {
    Daemon *daemon = sd_bus_slot_get_userdata(sd_bus_get_current_slot(sd_bus_message_get_bus(message)));
    Call *call;
    int r = call_new(daemon, message, (Handler *)handler, &call);
    if (r > 0)
        call_run(call);
    return r;
}

int call_replay_later(Daemon *daemon, sd_bus_message *message, int64_t what) {
    Call *call;
    int r = call_new(daemon, message, NULL, &call);
    if (r > 0 && call_park(call, what) < 0) {
        call_send(call, &call->fault);
        call_free(call);
    }
    return r;
}

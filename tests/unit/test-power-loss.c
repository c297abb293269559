/* Drives a queue as the daemon does, and at random writes and syncs opens what a power loss would have left.
 * All that had been acted on by then must be in it. */
#include "unit.h"

#include "fragile-disk.h"
#include "queue/headstart.h"
#include "queue/order.h"
#include "queue/outcome.h"
#include "queue/submit.h"

#define SLOTS 2

typedef struct {
    bool repeatable, begun;
    int told; /* the final status that was made known, or -1 */
} Known;

static struct {
    GRand *chance;
    GArray *acknowledged; /* Known, for the ids from 1 on */
    int64_t running[SLOTS];
    int losses, broken_promises, head_starts;
    bool armed;
} world;

static Known *known(int64_t id) {
    return &g_array_index(world.acknowledged, Known, id - 1);
}

static void pretend_another_boot(const char *folder) {
    g_autoptr(Store) store = NULL;
    Fault fault;
    if (store_open(folder, &store, &fault) < 0)
        return;
    store_run(store, "UPDATE facts SET value = CAST(? || value AS BLOB) WHERE name = 'headstart'",
              BLOB(((Record){"boot=other", 11})));
    store_commit(store, NULL, NULL, &fault);
}

static bool promises_hold(const char *folder) {
    g_autoptr(Queue) queue = NULL;
    Fault fault;
    pretend_another_boot(folder);
    if (queue_open(folder, "/nonexistent", &queue, &fault) < 0)
        return false;
    for (int64_t id = 1; id <= world.acknowledged->len; id++) {
        int status = batch_status(queue, id);
        bool would_run_again = status == STATUS_WAITING && known(id)->begun && !known(id)->repeatable;
        if (status < 0 || would_run_again || (known(id)->told >= 0 && known(id)->told != status))
            return false;
    }
    return store_number(queue->store, "SELECT integrity_check = 'ok' FROM pragma_integrity_check") &&
           store_number(queue->store, "SELECT count(*) FROM batches") == queue_count(queue, STATUSES_ALL);
}

static void maybe_lose_power(void) {
    if (!world.armed || g_rand_int_range(world.chance, 0, 60) != 0)
        return;
    g_autofree char *folder = g_dir_make_tmp("tranche-salvage.XXXXXX", NULL);
    fragile_disk_salvage(folder, world.chance);
    world.losses++;
    world.broken_promises += !promises_hold(folder);
    remove_tree(folder);
}

static void submit_some(Queue *queue) {
    bool repeatable = g_rand_int_range(world.chance, 0, 4) == 0;
    g_autoptr(GString) options = g_string_new(NULL);
    g_autoptr(Arguments) params = arguments_new();
    record_put(options, "argv", "true");
    record_put(options, "repeatable", repeatable ? "true" : NULL);
    g_autoptr(Submission) submission = submission_begin(queue, 0, 0, record_of(options));
    Fault fault;
    int64_t id, count = g_rand_int_range(world.chance, 1, 12);
    for (int i = 0; i < count; i++)
        assert_int_equal(submission_add(submission, &(Request){&command_job, params}, &id, &fault), 0);
    assert_int_equal(submission_keep(submission, &id, &fault), count);
    assert_int_equal(queue_commit(queue, NULL, NULL, &fault), 0);
    while (count-- > 0)
        g_array_append_vals(world.acknowledged, &(Known){repeatable, .told = -1}, 1);
    queue_forget_changes(queue);
}

static void on_written(void *queue) {
    for (int slot = 0; slot < SLOTS; slot++) {
        int64_t id = world.running[slot];
        if (id && headstart_covers(queue, id)) {
            world.head_starts += !known(id)->begun;
            known(id)->begun = true;
        }
    }
}

static void take_turn(Queue *queue) {
    if (headstart_is_on(queue))
        store_sync_late(queue->store);
    for (int slot = 0; slot < SLOTS; slot++) {
        if (g_rand_boolean(world.chance))
            continue;
        g_autoptr(Batch) ended = batch_load(queue, world.running[slot]);
        if (ended)
            outcome_record(queue, ended,
                           g_rand_boolean(world.chance) ? (Record){"status=finished", 16}
                                                        : (Record){"status=functional-error", 24});
        g_autoptr(Batch) next = order_next(queue, NULL, &(bool){false});
        world.running[slot] = next ? next->id : 0;
        if (!next)
            continue;
        outcome_reserve(queue, next, slot + 1);
        outcome_open_attempt(next);
        outcome_start(queue, next);
    }
    if (g_rand_int_range(world.chance, 0, 5) > 0)
        headstart_offer(queue, 0, 1);
    else
        headstart_expire(queue, INT64_MAX);

    assert_int_equal(queue_commit(queue, on_written, queue, &(Fault){0}), 0);
    ARRAY_FOREACH(Change, change, queue->changes) {
        known(change->batch)->begun = true;
        if (status_is_final(change->to))
            known(change->batch)->told = (int)change->to;
    }
    queue_forget_changes(queue);
}

static void simulate(bool disk_lies, uint32_t seed) {
    g_autofree char *folder = g_dir_make_tmp("tranche-power.XXXXXX", NULL);
    g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
    g_autoptr(GArray) acknowledged = g_array_new(false, false, sizeof(Known));
    world = (typeof(world)){chance, acknowledged};
    fragile_disk_install(folder, disk_lies, maybe_lose_power);
    Queue *queue;
    assert_int_equal(queue_open(folder, "/nonexistent", &queue, &(Fault){0}), 0);
    queue->settings.slots = SLOTS;
    /* Often, so that power also fails in checkpoints and while the log starts over. */
    store_number(queue->store, "PRAGMA wal_autocheckpoint = 100");

    world.armed = true;
    for (int turn = 0; turn < 600; turn++)
        g_rand_int_range(chance, 0, 6) == 0 ? submit_some(queue) : take_turn(queue);
    world.armed = false;
    queue_close(queue);
    fragile_disk_remove();
    remove_tree(folder);
}

static void nothing_acted_on_is_lost(void **state) {
    for (int round = 0; round < test_rounds(3); round++) {
        simulate(false, test_seed() * 1000 + (uint32_t)round);
        assert_true(world.losses > 50 && world.head_starts > 50);
        assert_int_equal(world.broken_promises, 0);
    }
}

static void the_check_notices_a_disk_that_ignores_syncs(void **state) {
    simulate(true, test_seed());
    assert_true(world.broken_promises > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_acted_on_is_lost),
        cmocka_unit_test(the_check_notices_a_disk_that_ignores_syncs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

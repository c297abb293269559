/* for-each, while and until. */
#include "flow/engine.h"

#include <glob.h>

#define LOOP_TURNS_DEFAULT 1000
#define FOR_EACH_TURNS_DEFAULT 1000000

static Frame turn_frame(const Frame *loop, int64_t index) {
    Frame frame = *loop;
    frame.outer = loop;
    frame.is_turn = true;
    frame.index = index;
    return frame;
}

bool frame_spreads(const Frame *frame) {
    bool clustered = record_get(frame->flow->order, "cluster");
    for (; clustered && frame; frame = frame->outer)
        if (frame->is_turn && streq(node_text(frame->step->own, "spread"), "true"))
            return true;
    return false;
}

static Outcome turn_run(const Frame *loop, int64_t index, const char *item) {
    g_autofree char *key = turn_key(loop->key, index);
    g_autofree char *turns =
        item ? g_strdup_printf("%s[%.60s]", loop->turns, item + (strlen(item) > 60 ? strlen(item) - 60 : 0))
             : g_strdup_printf("%s[%" PRId64 "]", loop->turns, index + 1);
    Frame frame = turn_frame(loop, index);
    frame.key = key;
    frame.turns = turns;
    frame.item = item ?: loop->item;
    return run_sequence(&frame);
}

static int list_range(const char *text, int64_t most, GString *items, Fault *fault) {
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);
    g_autoptr(GString) item = g_string_new(NULL);
    for (const TrancheType *type = (const TrancheType[]){TRANCHE_INTEGER, TRANCHE_DATE, 0};
         *type && g_strv_length(ends) == 2; type++) {
        g_auto(Arena) arena = {0};
        Cell from = cell_parse(&arena, *type, ends[0]), to = cell_parse(&arena, *type, ends[1]);
        if (from.mark || to.mark)
            continue;
        /* One more than may be is enough to be refused. */
        for (int64_t count = 0; count <= most && (__int128)from.integer + count <= to.integer; count++) {
            cell_append(g_string_truncate(item, 0), *type, cell_integer(from.integer + count));
            record_put(items, "value", item->str);
        }
        return 0;
    }
    return fault_invalid(fault, "the range \"%.80s\" is not two integers or two dates, as in 1..10", text);
}

static int on_unreadable(const char *path, int error) {
    return error != ENOENT && error != ENOTDIR;
}

static int list_files(const Frame *frame, const char *pattern, GString *items, Fault *fault) {
    g_autofree char *here = g_get_current_dir(),
                    *base = g_canonicalize_filename(frame->directory ?: ".", here);
    g_autoptr(GString) whole = g_string_new(NULL);
    for (const char *at = *pattern == '/' ? "" : base; *at; at++)
        g_string_append_printf(whole, "%s%c%s", strchr("*?[\\", *at) ? "\\" : "", *at,
                               !at[1] && *at != '/' ? "/" : "");
    glob_t found = {0};
    int r = glob(g_string_append(whole, pattern)->str, 0, on_unreadable, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        record_put(items, "value", found.gl_pathv[i]);
    globfree(&found);
    return r == 0 || r == GLOB_NOMATCH ? 0
                                       : fault_failed(fault, "a folder of %.300s cannot be read", whole->str);
}

static int list_items(const Frame *frame, int64_t most, GString *items, Fault *fault) {
    const Node *own = frame->step->own, *files = node_get(own, "files"), *range = node_get(own, "range"),
               *output = node_get(own, "output");
    const Node *source = files ?: range ?: output ?: node_get(own, "items");
    for (unsigned i = 0; i < node_count(source); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        /* What is filled into a pattern matches only itself. */
        int r = value_text(frame, node_at(source, i), files ? "*?[\\" : NULL, text, fault);
        if (r < 0 || files || range)
            return r < 0   ? r
                   : files ? (r > 0 ? list_files(frame, text->str, items, fault) : 0)
                           : list_range(text->str, most, items, fault);
        if (!output) {
            record_put(items, "value", r > 0 ? text->str : NULL);
            continue;
        }
        const char *separator = node_text(own, "separator");
        g_auto(GStrv) parts = g_strsplit(text->str, separator && *separator ? separator : "\n", -1);
        for (char **part = parts; *part; part++)
            record_put(items, "value", **part ? *part : NULL);
    }
    return 0;
}

typedef struct {
    Frame *frame;
    GPtrArray *items;
    unsigned next, ended, failures, begun_before;
    Outcome worst;
} Turns;

static bool turns_go_on(const Turns *turns) {
    End end = turns->worst.end;
    /* After an abort, turns that had begun are still entered, for the sake of their finally. */
    if (end == END_STOPPED)
        return turns->worst.status == STATUS_ABORTED && turns->next < turns->begun_before;
    return end <= END_WARNED || (end == END_FAILED && !step_flag(turns->frame->step, "fail-fast") &&
                                 !frame_is_halted(turns->frame, &(Outcome){0}));
}

static void turns_work(void *data) {
    Turns *turns = data;
    Frame *frame = turns->frame;
    while (turns->next < turns->items->len && turns_go_on(turns)) {
        unsigned index = turns->next++;
        Outcome outcome = turn_run(frame, index, turns->items->pdata[index]);
        turns->failures += outcome.end == END_FAILED;
        outcome_merge(&turns->worst, &outcome);
        frame_progress(frame, (double)++turns->ended / turns->items->len);
    }
    ledger_flush(frame->flow->ledger, (Record){0}, &(Fault){0});
}

Outcome run_for_each(Frame *frame) {
    Ledger *ledger = frame->flow->ledger;
    const Key *keys = key_find(step_keys, "for-each")->within;
    int64_t width = 1, most = FOR_EACH_TURNS_DEFAULT;
    Fault fault;
    /* The items are listed once, so that a restart has the same ones. */
    bool listed = entry_get(ledger_find(ledger, frame->key), ".turns");
    g_autoptr(GString) list = listed ? ledger_get_list(ledger, frame->key) : g_string_new(NULL);
    if (value_number(frame, frame->step->own, keys, "parallel", &width, &fault) < 0 ||
        value_number(frame, frame->step->own, keys, "max", &most, &fault) < 0 ||
        (!listed && list_items(frame, most, list, &fault) < 0))
        return outcome_from_fault(frame, &fault);
    g_autoptr(GPtrArray) items = record_values(record_of(list), "value");
    if (items->len > most)
        return outcome_fail(frame, STATUS_FUNCTIONAL_ERROR, "limit",
                            "it has more than its max of %" PRId64 " items", most);
    if (!listed) {
        ledger_put_list(ledger, frame->key, record_of(list));
        /* Stored first, so that a count is never there without all its items. */
        if (ledger_flush(ledger, (Record){0}, &fault) < 0)
            return outcome_from_fault(frame, &fault);
        entry_set_number(ledger_edit(ledger, frame->key), ".turns", items->len);
    }

    Turns turns = {frame, items, .begun_before = frame->resumed ? items->len : 0};
    crew_run(MIN((unsigned)width, items->len), turns_work, &turns);
    if (turns.worst.end == END_FAILED && turns.failures > 1)
        g_snprintf(turns.worst.message + strlen(turns.worst.message),
                   sizeof turns.worst.message - strlen(turns.worst.message), " (%u of %u items failed)",
                   turns.failures, items->len);
    return turns.worst;
}

Outcome run_loop(Frame *frame) {
    Ledger *ledger = frame->flow->ledger;
    const Step *step = frame->step;
    const Key *keys = key_find(step_keys, "while")->within;
    int64_t most = LOOP_TURNS_DEFAULT, delay = 0,
            begun = entry_number(ledger_find(ledger, frame->key), ".turns");
    Fault fault;
    if (value_number(frame, step->own, keys, "max", &most, &fault) < 0 ||
        value_number(frame, step->own, keys, "delay", &delay, &fault) < 0)
        return outcome_from_fault(frame, &fault);
    /* A loop that ran out of turns gets as many again when it is restarted. */
    if (frame->had_failed || !begun)
        entry_set_number(ledger_edit(ledger, frame->key), ".first", MAX(begun - 1, 0));
    int64_t first = entry_number(ledger_find(ledger, frame->key), ".first");

    Outcome worst = {.end = entry_get(ledger_find(ledger, frame->key), ".warned") ? END_WARNED : END_OK,
                     .message = "an earlier turn had warnings"};
    for (int64_t index = MAX(begun - 1, 0); outcome_goes_on(&worst); index++) {
        /* Seen from the coming turn, a step is that of the turn before. */
        Frame test = turn_frame(frame, index);
        int holds = index < begun || (step->kind == STEP_UNTIL && index == 0)
                        ? step->kind == STEP_WHILE
                        : value_test(&test, node_get(step->own, "test"), &fault);
        if (holds < 0)
            return outcome_from_fault(frame, &fault);
        if (holds != (step->kind == STEP_WHILE))
            break;
        if (index - first >= most + (first > 0))
            return outcome_fail(frame, STATUS_FUNCTIONAL_ERROR, "limit",
                                "it has not ended after its max of %" PRId64 " turns", most);
        if (index >= MAX(begun, 1) && delay)
            frame_sleep(frame, delay);
        Outcome outcome;
        if (index >= begun && frame_is_halted(frame, &outcome))
            return outcome;
        entry_set_number(ledger_edit(ledger, frame->key), ".turns", index + 1);
        outcome = turn_run(frame, index, NULL);
        if (outcome.end == END_WARNED)
            entry_set(ledger_edit(ledger, frame->key), ".warned", "true");
        outcome_merge(&worst, &outcome);
    }
    return worst;
}

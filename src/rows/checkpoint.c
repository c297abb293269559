/* A checkpoint is the sources' positions, the counts and what each stage has saved, stored as one value.
 *
 * Files are synced before it is stored, and databases commit after. So a file is never behind it, and is cut
 * back on a resume; and a database is never ahead of it, and is given the rows that it lacks. */
#include "rows/pipeline.h"

#define FORMAT 1

static void checksum_add(GChecksum *sum, const char *text) {
    g_checksum_update(sum, (const guchar *)(text ?: ""), (gssize)strlen(text ?: "") + 1);
}

/* All that decides which rows go where. Limits and chunks may change between attempts. */
static char *settings_digest(const Pipeline *pipeline) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    POINTERS_FOREACH(const Stage, stage, pipeline->all)
        g_checksum_update(sum, (const guchar *)stage->fields.data, (gssize)stage->fields.size);
    RECORD_FOREACH(value, pipeline->plan, "bind-value")
        checksum_add(sum, value);
    return g_strdup(g_checksum_get_string(sum));
}

static char *columns_digest(const Pipeline *pipeline) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    POINTERS_FOREACH(const Stage, stage, pipeline->all) {
        ARRAY_FOREACH(TrancheColumn, column, stage->output.columns) {
            checksum_add(sum, column->name);
            checksum_add(sum, type_name(column->type));
        }
    }
    return g_strdup(g_checksum_get_string(sum));
}

static void stage_save(Stage *stage, Failure *failure) {
    for (unsigned i = 0; stage->calls.save && i < stage->copy_count && !failure->result; i++) {
        Hand *hand = hand_for_copy(stage, i);
        hand_judge(hand, stage->calls.save(context_of(hand)), failure);
    }
}

char *checkpoint_mark(Pipeline *pipeline, Phase *phase) {
    if (!stage_is_reader(phase->source) || phase->cut)
        return NULL;
    stage_save(phase->source, &pipeline->failure);
    return g_strdup_printf("%" PRIx64 " %s", phase->digest, phase->source->copies->saved ?: "");
}

static void stage_write(const Stage *stage, GString *out) {
    record_put(out, "stage", stage->name);
    record_put(out, "fingerprint", stage->fingerprint);
    for (unsigned i = 0; i < COUNTS; i++)
        record_put_number(out, "count", (int64_t)stage->counts[i]);
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        POINTERS_FOREACH(const Edge, edge, inlet->edges) {
            record_put_number(out, "count", (int64_t)edge->offered);
            record_put_number(out, "count", (int64_t)edge->taken);
        }
    }
    for (unsigned i = 0; i < stage->copy_count; i++) {
        char key[24];
        snprintf(key, sizeof key, "saved-%u", i);
        record_put(out, key, stage->copies[i].saved);
    }
}

static uint64_t next_count(Record fields, const char **at) {
    *at = record_next(fields, "count", *at);
    return g_ascii_strtoull(*at ?: "0", NULL, 10);
}

static void stage_read(Stage *stage, Record fields) {
    const char *at = NULL;
    for (unsigned i = 0; i < COUNTS; i++)
        stage->counts[i] = next_count(fields, &at);
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        POINTERS_FOREACH(Edge, edge, inlet->edges) {
            edge->seen = edge->offered = next_count(fields, &at);
            edge->passed = edge->taken = next_count(fields, &at);
        }
    }
    for (unsigned i = 0; i < stage->copy_count; i++) {
        char key[24];
        snprintf(key, sizeof key, "saved-%u", i);
        stage->copies[i].saved = g_strdup(record_get(fields, key));
    }
    stage->pipeline->rejected += stage->counts[COUNT_REJECTED];
}

static void store(Pipeline *pipeline) {
    g_autofree char *settings = settings_digest(pipeline), *columns = columns_digest(pipeline);
    g_autoptr(GString) out = g_string_new(NULL), fields = g_string_new(NULL);
    Totals totals = pipeline_totals(pipeline);
    record_put_number(out, "format", FORMAT);
    record_put(out, "settings", settings);
    record_put(out, "columns", columns);
    record_put(out, "nonce", pipeline->nonce);
    record_put_number(out, "at", pipeline->phase);
    record_put(out, "committed", pipeline->committed ? "true" : NULL);
    record_put(out, "first-reject", pipeline->first_reject);
    totals_write(totals, fields);
    record_append(out, record_of(fields));
    RECORD_FOREACH(pair, record_of(pipeline->outputs), "output")
        record_put(out, "gave", pair);
    POINTERS_FOREACH(const Phase, phase, pipeline->phases) {
        record_put_number(out, "phase", (int64_t)phase->done);
        record_put(out, "mark", phase->mark);
        record_put(out, "cut", phase->cut ? "true" : NULL);
    }
    POINTERS_FOREACH(const Stage, stage, pipeline->all)
        stage_write(stage, out);

    g_autofree char *text = g_base64_encode((const guchar *)out->str, out->len);
    record_put(fields, "data", text);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&pipeline->host_lock);
    const char *refusal = !record_get(pipeline->plan, "run") ? NULL
                          : out->len > CHECKPOINT_BYTES_MAX
                              ? "the stages have saved too much for one checkpoint"
                              : record_get(pipeline->host->ask("checkpoint", record_of(fields)), "refused");
    if (refusal)
        failure_set(&pipeline->failure, TRANCHE_TECHNICAL_ERROR, NULL, "%s", refusal);
    else
        pipeline->stored = totals;
}

/* The last stage first, so that one which takes another's errors is never the one left behind. */
static void commit(Pipeline *pipeline) {
    for (unsigned i = pipeline->stages->len; i-- > 0 && !pipeline->failure.result;) {
        Stage *stage = pipeline->stages->pdata[i];
        if (!stage->calls.commit || stage_is_reader(stage))
            continue;
        g_autofree char *token =
            g_strdup_printf("%s %" PRIu64, pipeline->nonce, inlet_rows_taken(INLET(stage, 0)));
        Hand *hand = hand_for_copy(stage, 0);
        hand_judge(hand, stage->calls.commit(context_of(hand), token), &pipeline->failure);
    }
}

void checkpoint_take(Pipeline *pipeline) {
    bool commits = false;
    if (!pipeline->complete) {
        Phase *phase = pipeline->phases->pdata[pipeline->phase];
        phase->done = phase->position;
        g_free(phase->mark);
        phase->mark = checkpoint_mark(pipeline, phase);
    }
    POINTERS_FOREACH(Stage, stage, pipeline->all) {
        commits |= stage->calls.commit != NULL;
        if (!stage_is_reader(stage) && !stage->viewport)
            stage_save(stage, &pipeline->failure);
    }
    pipeline->committed = pipeline->complete && !commits;
    if (!pipeline->failure.result)
        store(pipeline);
    commit(pipeline);
    if (!pipeline->failure.result && pipeline->complete && commits) {
        pipeline->committed = true;
        store(pipeline);
    }
}

void checkpoint_load(Pipeline *pipeline) {
    const char *text = record_get(pipeline->plan, "checkpoint");
    pipeline->nonce = arena_printf(&pipeline->arena, "%" PRIx64 "%x", g_get_real_time(), getpid());
    if (!text)
        return;
    size_t size;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    g_autofree char *settings = settings_digest(pipeline);
    Record saved = record_of(pipeline->checkpoint = record_copy((Record){(const char *)bytes, size}));
    if (!record_is_whole(saved) || record_number(saved, "format", 0) != FORMAT) {
        failure_set(&pipeline->failure, TRANCHE_TECHNICAL_ERROR, "changed",
                    "this version of Tranche cannot read its checkpoint; " FRESH_START);
        return;
    }
    pipeline->stored = totals_read(saved);
    if (!streq(record_get(saved, "settings"), settings))
        failure_set(
            &pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "changed",
            "a value in its stages has changed since its checkpoint, so it cannot resume; " FRESH_START);
    pipeline->nonce = record_get(saved, "nonce");
    pipeline->phase = (unsigned)record_number(saved, "at", 0);
    pipeline->committed = record_flag(saved, "committed");
    pipeline->first_reject = g_strdup(record_get(saved, "first-reject"));
    RECORD_FOREACH(pair, saved, "gave")
        record_put(pipeline->outputs, "output", pair);
    const char *at = NULL;
    for (unsigned i = 0; i < pipeline->phases->len && (at = record_next(saved, "phase", at)); i++) {
        Phase *phase = pipeline->phases->pdata[i];
        Record own = record_section(saved, "phase", at);
        phase->done = g_ascii_strtoull(at, NULL, 10);
        phase->mark = g_strdup(record_get(own, "mark"));
        phase->cut = record_flag(own, "cut");
    }
    at = NULL;
    for (unsigned i = 0; i < pipeline->all->len && (at = record_next(saved, "stage", at)); i++)
        stage_read(pipeline->all->pdata[i], record_section(saved, "stage", at));
}

void checkpoint_compare(Pipeline *pipeline) {
    Record saved = record_of(pipeline->checkpoint);
    g_autofree char *columns = columns_digest(pipeline);
    const char *at = NULL;
    if (!streq(record_get(saved, "columns"), columns))
        failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "changed",
                    "its input has changed since its checkpoint, and has other columns, so it cannot "
                    "resume; " FRESH_START);
    for (unsigned i = 0; i < pipeline->all->len && (at = record_next(saved, "stage", at)); i++) {
        Stage *stage = pipeline->all->pdata[i];
        stage->input_changed =
            !streq(record_get(record_section(saved, "stage", at), "fingerprint"), stage->fingerprint);
    }
}

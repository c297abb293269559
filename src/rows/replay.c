/* Resuming. What cannot be saved, such as a sort or a lookup's table, is rebuilt: its sources run again up to
 * the checkpoint, and only the stages that lead to it take part. The same pass proves that the input is
 * unchanged. */
#include "rows/pipeline.h"

static uint64_t rows_passed(const Stage *stage) {
    uint64_t rows = 0;
    POINTERS_FOREACH(const Edge, edge, INLET(stage, 0)->edges)
        rows += edge->passed;
    return rows;
}

void replay_take_token(Stage *stage, const char *token) {
    const char *nonce = stage->pipeline->nonce;
    stage->owns_token = token && nonce && g_str_has_prefix(token, nonce) && token[strlen(nonce)] == ' ';
    stage->has = stage->owns_token ? g_ascii_strtoull(token + strlen(nonce), NULL, 10) : 0;
}

static bool remembers(const Stage *stage) {
    bool has_table = false;
    ARRAY_FOREACH(Inlet, inlet, stage->inlets)
        has_table |= inlet->port->kind == TRANCHE_TABLE;
    return stage_has(stage, TRANCHE_STAGE_REMEMBERS) ||
           (!stage_is_reader(stage) && !stage_is_writer(stage) && (stage->calls.run || has_table));
}

static bool has_work_left(const Pipeline *pipeline, const Stage *stage) {
    for (unsigned i = pipeline->phase; i < pipeline->phases->len; i++) {
        Phase *phase = pipeline->phases->pdata[i];
        if (phase->source == stage || g_ptr_array_find(phase->stages, stage, NULL))
            return true;
    }
    return false;
}

static void stage_rewind(Stage *stage) {
    for (unsigned i = 0; i < stage->copy_count && !stage_is_writer(stage); i++)
        g_clear_pointer(&stage->copies[i].saved, g_free);
    ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
        POINTERS_FOREACH(Edge, edge, inlet->edges) {
            edge->seen = edge->passed = 0;
            edge->from->replayed = true;
        }
    }
}

void replay_plan(Pipeline *pipeline) {
    for (unsigned i = pipeline->stages->len; i-- > 0;) {
        Stage *stage = pipeline->stages->pdata[i];
        bool writes = stage_is_writer(stage) && !stage_is_reader(stage);
        if (writes && !stage->calls.commit && !remembers(stage))
            stage->has = inlet_rows_taken(INLET(stage, 0));
        stage->replayed |=
            (writes && stage->calls.commit && stage->has < inlet_rows_taken(INLET(stage, 0))) ||
            (remembers(stage) && has_work_left(pipeline, stage));
        stage->counts_intake |= writes && stage->replayed;
        if (stage->replayed || (stage_is_reader(stage) && !stage_has(stage, TRANCHE_STAGE_SEEKS)))
            stage_rewind(stage);
    }
}

static bool has_more(Pipeline *pipeline, Phase *phase) {
    Worker *worker = pipeline->workers;
    Hand *hand = &worker->hands[phase->source->index];
    worker_begin(worker, phase);
    hand_begin(hand, 0);
    return !hand_run(hand, 1) || hand->took > 0;
}

static void phase_replay(Pipeline *pipeline, Phase *phase, bool ended) {
    const Stage *source = phase->source;
    bool seeks = stage_has(source, TRANCHE_STAGE_SEEKS);
    if (!source->replayed && (seeks || (ended && !source->input_changed))) {
        phase->position = phase->done;
        return;
    }
    phase_drive(pipeline, phase);
    g_autofree char *mark = checkpoint_mark(pipeline, phase);
    bool reads = stage_is_reader(source);
    if (!phase->cut && (phase->position != phase->done || !streq(mark, phase->mark) ||
                        (ended && reads && has_more(pipeline, phase))))
        failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "changed",
                    "%s: its input has changed since the checkpoint, so it cannot resume; " FRESH_START,
                    source->name);
}

void replay_run(Pipeline *pipeline) {
    pipeline->replaying = true;
    for (unsigned i = 0; i <= pipeline->phase && i < pipeline->phases->len && !pipeline->failure.result; i++)
        phase_replay(pipeline, pipeline->phases->pdata[i], i < pipeline->phase);
    pipeline->replaying = false;
    POINTERS_FOREACH(const Stage, stage, pipeline->stages) {
        /* After a bad row, people mend the file. After a cut-off, nobody has asked for another input. */
        if (stage->input_changed && !record_flag(pipeline->plan, "mendable"))
            failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "changed",
                        "%s: its input has changed since the checkpoint, though not in the part that was "
                        "read; restart "
                        "once more to go on with it as it is now, or " FRESH_START,
                        stage->name);
        if (stage->replayed && stage_is_writer(stage) && !stage_is_reader(stage) &&
            rows_passed(stage) != inlet_rows_taken(INLET(stage, 0)))
            failure_set(
                &pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "changed",
                "%s: it lacks rows from before the checkpoint, and they cannot be had again; " FRESH_START,
                stage->name);
    }
}

/* The life of a pipeline and of its stages. */
#include "rows/pipeline.h"

#include "common/status.h"

static void copy_stop(Stage *stage, unsigned copy) {
    if (stage->copies[copy].started && stage->calls.stop)
        stage->calls.stop(context_of(hand_for_copy(stage, copy)));
    stage->copies[copy].started = false;
}

/* `before` is the same stage in the turn before. */
static void stage_start(Stage *stage, Stage *before) {
    Failure *failure = &stage->pipeline->failure;
    for (unsigned i = 0; i < stage->copy_count && !failure->result; i++) {
        Copy *copy = &stage->copies[i], *old = before && i < before->copy_count ? &before->copies[i] : NULL;
        bool resets = old && old->started && stage->calls.reset && stage->calls.reset == before->calls.reset;
        if (resets) {
            copy->data = old->data;
            old->started = false;
        } else if (old)
            copy_stop(before, i);
        TrancheResult (*call)(TrancheContext *) = resets ? stage->calls.reset : stage->calls.init;
        Hand *hand = hand_for_copy(stage, i);
        copy->started = true;
        if (call)
            hand_judge(hand, call(context_of(hand)), failure);
    }
}

bool stage_restart(Hand *hand) {
    const TrancheStage *calls = &hand->stage->calls;
    if (!calls->reset && calls->stop)
        calls->stop(context_of(hand));
    return !(calls->reset ?: calls->init) ||
           hand_judge(hand, (calls->reset ?: calls->init)(context_of(hand)), &hand->worker->failure);
}

static void stages_start(Pipeline *pipeline, const Pipeline *last, bool writers) {
    POINTERS_FOREACH(Stage, stage, pipeline->all)
        if (stage->described && stage_is_writer(stage) == writers)
            stage_start(stage, last && stage->index < last->all->len ? last->all->pdata[stage->index] : NULL);
}

static void check_enough_rows(Pipeline *pipeline) {
    POINTERS_FOREACH(const Stage, stage, pipeline->stages) {
        bool ended = true;
        for (unsigned i = pipeline->phase; i < pipeline->phases->len; i++)
            ended &= !g_ptr_array_find(((Phase *)pipeline->phases->pdata[i])->stages, stage, NULL);
        ARRAY_FOREACH(Inlet, inlet, stage->inlets) {
            uint64_t rows = inlet_rows_taken(inlet);
            if (ended && rows < inlet->port->min_rows)
                failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "cardinality",
                            "%s: its port %s takes %s %u row%s, and got %" PRIu64, stage->name,
                            inlet->port->name,
                            inlet->port->min_rows == inlet->port->max_rows ? "exactly" : "at least",
                            inlet->port->min_rows, inlet->port->min_rows == 1 ? "" : "s", rows);
        }
    }
}

void pipeline_work(Pipeline *pipeline, Pipeline *last) {
    const Failure *failure = &pipeline->failure;
    POINTERS_FOREACH(Phase, phase, pipeline->phases)
        phase->verifies = record_get(pipeline->plan, "run") && stage_is_reader(phase->source) &&
                          !stage_has(phase->source, TRANCHE_STAGE_SEEKS);
    if (pipeline->checkpoint)
        checkpoint_compare(pipeline);
    stages_start(pipeline, last, true);
    if (pipeline->checkpoint)
        replay_plan(pipeline);
    stages_start(pipeline, last, false);
    if (pipeline->checkpoint && !failure->result)
        replay_run(pipeline);
    progress_begin(pipeline);
    while (!failure->result && pipeline->phase < pipeline->phases->len) {
        Phase *phase = pipeline->phases->pdata[pipeline->phase];
        phase_drive(pipeline, phase);
        phase->done = phase->cut ? phase->done : phase->position;
        g_free(phase->mark);
        phase->mark = checkpoint_mark(pipeline, phase);
        pipeline->phase++;
        check_enough_rows(pipeline);
    }
}

static void report_problems(Pipeline *pipeline) {
    Record problems = record_of(pipeline->problems);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    RECORD_FOREACH(problem, problems, "problem")
        g_ptr_array_add(texts, g_strdup_printf("%s:%s: %s", record_get(pipeline->plan, "source") ?: "job",
                                               record_get(record_section(problems, "problem", problem), "at"),
                                               problem));
    for (unsigned i = 0; texts->len > 1 && i < texts->len; i++)
        pipeline_log(pipeline, TRANCHE_ERROR, "%s", (const char *)texts->pdata[i]);
    if (texts->len > 0)
        failure_set(&pipeline->failure, TRANCHE_FUNCTIONAL_ERROR, "columns",
                    texts->len > 1 ? "%s (and %u more, in the log)" : "%s", (const char *)texts->pdata[0],
                    texts->len - 1);
}

static void publish(Pipeline *pipeline) {
    /* The rejects come first, so that whoever finds the output finds them too. */
    for (unsigned i = pipeline->all->len; i-- > 0;) {
        Stage *stage = pipeline->all->pdata[i];
        for (unsigned copy = 0; stage->calls.publish && copy < stage->copy_count && !pipeline->failure.result;
             copy++) {
            Hand *hand = hand_for_copy(stage, copy);
            hand_judge(hand, stage->calls.publish(context_of(hand)), &pipeline->failure);
        }
    }
}

static void result_write(Pipeline *pipeline, GString *result) {
    const Failure *failure = &pipeline->failure;
    Totals totals = pipeline->stored;
    TrancheResult status = failure->result
                               ?: totals.rejected > 0 ? TRANCHE_FINISHED_WITH_WARNINGS
                                                      : TRANCHE_FINISHED;
    g_autofree char *warning =
        g_strdup_printf("%" PRIu64 " of %" PRIu64 " rows %s rejected; %s%s", totals.rejected, totals.read,
                        totals.rejected == 1 ? "was" : "were", totals.rejected == 1 ? "" : "the first is ",
                        pipeline->first_reject ?: "");
    record_put(result, "status", status_name(STATUS_FINISHED + status));
    record_put(result, "reason", failure->result ? failure->text : status ? warning : NULL);
    record_put(result, "code",
               !failure->result ? (status ? "bad-row" : NULL)
               : *failure->code ? failure->code
                                : NULL);
    totals_write(totals, result);
    /* The job's context checks their names and their size. */
    for (const char *pair = NULL;
         !failure->result && (pair = record_next(record_of(pipeline->outputs), "output", pair));) {
        g_autofree char *name = g_strndup(pair, strcspn(pair, "="));
        tranche_output(pipeline->host->context, name, "%s", field_value(pair, name));
    }
}

/* A stage that has no use for the next turn, or for news of a failure, gives back what it holds now. */
static void stages_stop(Pipeline *pipeline, bool all) {
    for (unsigned i = pipeline->all->len; i-- > 0;) {
        Stage *stage = pipeline->all->pdata[i];
        for (unsigned copy = 0;
             copy < stage->copy_count && (all || !(stage->calls.reset || stage->calls.abort)); copy++)
            copy_stop(stage, copy);
    }
}

Pipeline *rows_run(const RowsHost *host, Record plan, Pipeline *last, GString *result) {
    Pipeline *pipeline = pipeline_new(host, plan, MODE_RUN);
    const Failure *failure = &pipeline->failure;
    if (pipeline->problems->len == 0)
        phases_plan(pipeline);
    if (record_get(pipeline->plan, "rejects"))
        rejects_add_stage(pipeline);
    files_check_distinct(pipeline);
    pipeline_staff(pipeline);
    checkpoint_load(pipeline);
    if (!pipeline->committed && !failure->result)
        pipeline_describe(pipeline);
    report_problems(pipeline);

    if (!pipeline->committed && !failure->result) {
        pipeline_work(pipeline, last);
        rejects_judge_share(pipeline);
        pipeline->complete = !failure->result;
        if (pipeline->complete)
            checkpoint_take(pipeline);
    }
    publish(pipeline);
    result_write(pipeline, result);
    if (failure->result)
        rows_abort(pipeline);
    rows_close(last);
    stages_stop(pipeline, !record_flag(pipeline->plan, "kept"));
    pipeline_dismiss(pipeline);
    return pipeline;
}

void rows_abort(Pipeline *pipeline) {
    if (!pipeline || pipeline->aborted)
        return;
    pipeline->aborted = true;
    POINTERS_FOREACH(Stage, stage, pipeline->all)
        for (unsigned i = 0; stage->calls.abort && i < stage->copy_count; i++)
            if (stage->copies[i].started)
                stage->calls.abort(context_of(hand_for_copy(stage, i)));
}

void rows_close(Pipeline *pipeline) {
    if (!pipeline)
        return;
    stages_stop(pipeline, true);
    pipeline_free(pipeline);
}

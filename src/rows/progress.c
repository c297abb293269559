/* The step's counts, and how far it has got. */
#include "rows/pipeline.h"

#include "common/times.h"

#define REPORT_INTERVAL SECOND

static const char *const total_names[] = {"read", "written", "rejected", "filtered"};

/* What a stage still holds is not filtered. */
static bool has_given_all(const Pipeline *pipeline, const Stage *stage) {
    for (unsigned i = pipeline->phase; i < pipeline->phases->len; i++)
        if (((const Phase *)pipeline->phases->pdata[i])->source == stage)
            return false;
    return true;
}

uint64_t inlet_rows_taken(const Inlet *inlet) {
    uint64_t rows = 0;
    POINTERS_FOREACH(const Edge, edge, inlet->edges)
        rows += edge->taken;
    return rows;
}

Totals pipeline_totals(const Pipeline *pipeline) {
    Totals totals = {0};
    POINTERS_FOREACH(const Stage, stage, pipeline->stages) {
        const uint64_t *counts = stage->counts;
        uint64_t in = counts[stage_is_reader(stage) ? COUNT_MADE : COUNT_ARRIVED],
                 errors = counts[COUNT_REJECTED] + counts[COUNT_DIVERTED];
        uint64_t out = stage_is_writer(stage) && !stage_is_reader(stage) ? inlet_rows_taken(INLET(stage, 0))
                                                                         : counts[COUNT_GIVEN] + errors;
        totals.rejected += counts[COUNT_REJECTED];
        totals.read += stage->is_side ? counts[COUNT_REJECTED] : stage_is_reader(stage) ? in : 0;
        totals.written += stage_is_writer(stage) ? out - MIN(errors, out) : 0;
        if (!stage->is_side && (!stage_has(stage, TRANCHE_STAGE_HOLDS) || has_given_all(pipeline, stage)))
            totals.filtered += in - MIN(out, in);
    }
    return totals;
}

void totals_write(Totals totals, GString *out) {
    const uint64_t values[] = {totals.read, totals.written, totals.rejected, totals.filtered};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_string_append_printf(out, "output=%s=%" PRIu64, total_names[i], values[i]);
        g_string_append_c(out, '\0');
    }
}

Totals totals_read(Record record) {
    uint64_t values[G_N_ELEMENTS(total_names)];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        values[i] = g_ascii_strtoull(record_get_pair(record, "output", total_names[i]) ?: "0", NULL, 10);
    return (Totals){values[0], values[1], values[2], values[3]};
}

/* Each phase that passes over all the rows counts the same. */
static double fraction_done(const Pipeline *pipeline) {
    double done = 0, all = 0;
    for (unsigned i = 0; i < pipeline->phases->len; i++) {
        const Stage *source = ((const Phase *)pipeline->phases->pdata[i])->source;
        if (source->is_side || !(stage_is_reader(source) || stage_has(source, TRANCHE_STAGE_HOLDS)))
            continue;
        all++;
        done += i < pipeline->phase ? 1 : i == pipeline->phase ? source->fraction : 0;
    }
    return all > 0 ? done / all : 0;
}

void progress_begin(Pipeline *pipeline) {
    pipeline->started = pipeline->reported_at = g_get_monotonic_time();
    pipeline->log_at = pipeline->started + REPORT_INTERVAL;
    pipeline->read_at_start = pipeline->stored.read;
    pipeline->fraction_at_start = fraction_done(pipeline);
}

void progress_report(Pipeline *pipeline) {
    Usec now = g_get_monotonic_time(), spent = now - pipeline->started;
    if (now - pipeline->reported_at < REPORT_INTERVAL || pipeline->mode != MODE_RUN)
        return;
    pipeline->reported_at = now;
    Totals totals = pipeline_totals(pipeline);
    double fraction = fraction_done(pipeline), gained = fraction - pipeline->fraction_at_start;
    int64_t rate = (int64_t)((double)(totals.read - pipeline->read_at_start) * SECOND / (double)spent);
    Usec left = gained > 1e-9 ? (Usec)((double)spent * (1 - fraction) / gained) : -1;
    if (now >= pipeline->log_at) {
        pipeline->log_at = now + MIN(spent, MINUTE);
        g_autofree char *text = progress_text((int64_t)totals.read, rate, left);
        pipeline_log(pipeline, TRANCHE_INFO, "%s", text);
    }
    g_autoptr(GString) fields = g_string_new(NULL);
    totals_write(totals, fields);
    record_put_number(fields, "percent", (int64_t)(100 * fraction));
    record_put_number(fields, "rows", (int64_t)totals.read);
    record_put_number(fields, "rate", rate);
    if (left >= 0)
        record_put_number(fields, "left", left);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&pipeline->host_lock);
    pipeline->host->ask("status", record_of(fields));
}

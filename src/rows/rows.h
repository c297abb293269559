/* The engine for rows. See "Pipelines" in docs/architecture.md.
 *
 * It is given a plan: a record with the step's own fields, and then a section for each stage, in an order in
 * which rows only flow forwards.
 *
 *   of the step   source, job-param, chunk-rows, chunk-time, skip-rows, skip-percent, rejects, rejects-line,
 *                 memory, memory-limit, threads, clock, run, checkpoint, mendable, kept;
 *                 and "bind" with its "bind-type" and perhaps "bind-value"
 *   of a stage    stage (its name), type, line, copies, merge, distribute, within, unknown, port;
 *                 "wire" (an input) with its "wire-stage" and "wire-port"; "set" with its "at" and "to";
 *                 "sql-type" with perhaps "sql-value" */
#pragma once

#include "common/descriptor.h"

#include <tranche/stage.h>

#define STAGES_MAX 500
#define COLUMNS_MAX 4096
#define COPIES_MAX 64
#define PORTS_MAX 64
#define ERROR_PORT "error"
/* This field follows the last stage, since an order has more after its plan. */
#define PLAN_END "plan-end"
/* While checking, this stands for a path that is not known yet. */
#define UNKNOWN_PATH "/nonexistent/"
/* Stock stages that the engine adds by itself. */
#define HOLD_STAGE "sort"
#define REJECTS_STAGE "write-rejects"

typedef struct {
    /* For the log, the job's state and so on. NULL when nothing is run. */
    TrancheContext *context;
    int (*find)(const char *type, TrancheStage *stage, const Descriptor **descriptor, Fault *fault);
    /* "checkpoint" and "status". Gives the reply once that is durable. */
    Record (*ask)(const char *op, Record fields);
} RowsHost;

typedef struct Pipeline Pipeline;

/* The one stage that is not a plugin. */
extern const TrancheStage viewport_stage;
/* Its own, or those that its calls imply. */
const TranchePort *stage_ports(const TrancheStage *stage);
void stage_describe(GString *out, const TrancheStage *stage, size_t param_size);

/* Adds "problem" fields, each with its "at"; and for each stage "stage", "column" fields and perhaps "open".
 */
void rows_check(const RowsHost *host, Record plan, GString *out);
/* Runs only what leads to one port, and writes nothing. Adds problems, "heading" with its "type", "cell"
 * or "null", "rejected" and "refused" fields. A NULL port is the stage's first output, or a writer's input.
 */
void rows_preview(const RowsHost *host, Record plan, unsigned stage, const char *port, unsigned rows,
                  GString *out);

/* Adds the fields of a "result". `last` is what the turn before gave, or NULL, and is taken. */
Pipeline *rows_run(const RowsHost *host, Record plan, Pipeline *last, GString *result);
/* Something around the pipeline has failed. */
void rows_abort(Pipeline *pipeline);
/* Stops its stages. */
void rows_close(Pipeline *pipeline);

/* The engine's surroundings in a hosted process: it runs each step in a child, and logs what that says. */
#pragma once

#include "flow/flow.h"
#include "worker/context.h"

/* What a "start" says there is: step types, trigger types and jobs. Never NULL. */
/* Those that stepper_run() was given, in this process or in the one that forked it. */
const GArray *stepper_known_offers(Record order);
GArray *stepper_offers(Record order);
/* Compiles the job file of a "start". */
Job *stepper_compile(Record order, const GArray *offers, const RowsHost *rows, Record given,
                     Problems *problems);
/* Calls a plugin's build. Gives the definition, or NULL with the call's result. */
Node *stepper_build(TrancheContext *context, const TrancheJob *job, TrancheResult *result);
/* Appends to a "result". */
void stepper_run(const Job *job, const GArray *offers, Record order, Record params, GString *result);

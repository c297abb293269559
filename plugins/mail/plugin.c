#include "mail.h"

/* A message that was cut off is sent again. It keeps its Message-ID, by which mail programs know the copy. */
static const TrancheJob jobs[] = {
    {NAME, "1", "Send a message by SMTP", job_params, TRANCHE_JOB_REPEATABLE, .execute = job_execute,
     job_finish},
    {0},
};

static const TrancheTask tasks[] = {
    {NAME, "1", "Queue a message with the service mail", step_inputs,
     (const TrancheParam[]){{"id", TRANCHE_INTEGER}, {0}}, .run = step_run},
    {0},
};

static const TrancheService services[] = {
    {NAME, "1", "Queue messages, and manage their senders", service_settings, service_methods, service_start},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs), TRANCHE_TASKS(tasks), TRANCHE_SERVICES(services));

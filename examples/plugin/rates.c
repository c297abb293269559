/* A service beside its job. An admin sets exchange rates, the job reads them, and senders start it.
 *
 *     [Service rates]
 *     User=etl
 *     SenderGroup=finance
 *
 *     tranchectl call rates Set currency=USD rate=1.08
 */
#include <tranche/service.h>

#include <inttypes.h>

static TrancheResult get(TrancheContext *context) {
    const char *currency = tranche_get_string(context, "currency"),
               *rate = tranche_state_get(context, currency);
    if (!rate)
        return tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, "there is no rate for %s", currency);
    tranche_output(context, "rate", "%s", rate);
    return TRANCHE_FINISHED;
}

static TrancheResult set(TrancheContext *context) {
    const char *currency = tranche_get_string(context, "currency"),
               *rate = tranche_get_string(context, "rate");
    tranche_state_set(context, currency, rate);
    tranche_log(context, TRANCHE_INFO, "%s set %s to %s", tranche_caller(context), currency, rate);
    return TRANCHE_FINISHED;
}

static TrancheResult report(TrancheContext *context) {
    const char *params[] = {"currency", tranche_get_string(context, "currency"), NULL};
    uint64_t id = tranche_submit_job(context, "rates", params, NULL);
    tranche_output(context, "batch", "%" PRIu64, id);
    return id ? TRANCHE_FINISHED : TRANCHE_TECHNICAL_ERROR;
}

static const TrancheParam currency[] = {{"currency", TRANCHE_STRING, TRANCHE_REQUIRED, "Such as USD"}, {0}};
static const TrancheParam rate[] = {{"rate", TRANCHE_DECIMAL}, {0}};
static const TrancheParam both[] = {
    {"currency", TRANCHE_STRING, TRANCHE_REQUIRED, "Such as USD"},
    {"rate", TRANCHE_DECIMAL, TRANCHE_REQUIRED, "For one unit"},
    {0},
};

static const TrancheMethod methods[] = {
    {"Get", "Give a rate", TRANCHE_MONITOR, currency, rate, get},
    {"Report", "Submit the job", TRANCHE_SENDER, currency,
     (const TrancheParam[]){{"batch", TRANCHE_INTEGER}, {0}}, report},
    {"Set", "Set a rate", TRANCHE_ADMIN, both, NULL, set},
    {0},
};

static const TrancheService services[] = {{"rates", "1", "Keep exchange rates", .methods = methods}, {0}};
static const TrancheJob jobs[] = {{"rates", "1", "Give a rate as an output", currency, .execute = get}, {0}};

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs), TRANCHE_SERVICES(services));

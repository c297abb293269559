/* A plugin as an older or a newer header would have made it: every struct is shorter, or longer. */
#include <tranche/service.h>
#include <tranche/stage.h>

#if LONGER
#define LATER(Type)                                                                                          \
    typedef struct {                                                                                         \
        Type known;                                                                                          \
        const char *later[3];                                                                                \
    }
#define ENTRY(...)                                                                                           \
    {                                                                                                        \
        {__VA_ARGS__}, {                                                                                     \
            "not", "for", "you"                                                                              \
        }                                                                                                    \
    }
LATER(TrancheParam) Param;
LATER(TrancheJob) Job;
LATER(TrancheTask) Task;
LATER(TranchePort) Port;
LATER(TrancheStage) Stage;
LATER(TrancheMethod) Method;
LATER(TrancheService) Service;
LATER(TranchePlugin) Plugin;
#else
#define ENTRY(...)                                                                                           \
    { __VA_ARGS__ }
typedef struct {
    const char *name;
    TrancheType type;
    uint32_t flags;
} Param;

typedef struct {
    const char *name, *version, *description;
    const TrancheParam *params;
    uint32_t flags;
    TrancheResult (*after_submit)(TrancheContext *), (*init)(TrancheContext *), (*execute)(TrancheContext *);
} Job;

typedef struct {
    uint32_t size, abi, param_size, job_size;
    const TrancheJob *jobs;
} Plugin;
#endif

static TrancheResult add(TrancheContext *context) {
    int64_t sum = tranche_get_integer(context, "A") + tranche_get_integer(context, "B");
    tranche_output(context, "sum", "%lld", (long long)sum);
    return TRANCHE_HOST_HAS(context, bound_text) ? TRANCHE_FINISHED : TRANCHE_TECHNICAL_ERROR;
}

#define PARAMS(list) ((const TrancheParam *)(list))
static const Param terms[] = {ENTRY("A", TRANCHE_INTEGER), ENTRY("B", TRANCHE_INTEGER), ENTRY(0)};
static const Job jobs[] = {ENTRY("first", .params = PARAMS(terms), .execute = add),
                           ENTRY("second", .params = PARAMS(terms), .execute = add), ENTRY(0)};

#if LONGER
static TrancheResult pass(TrancheContext *context) {
    tranche_put_row(context, 1);
    return TRANCHE_FINISHED;
}

static const Param sums[] = {ENTRY("other"), ENTRY("sum", TRANCHE_INTEGER), ENTRY(0)};
static const Task tasks[] = {ENTRY("idle", .run = add),
                             ENTRY("add", .inputs = PARAMS(terms), .outputs = PARAMS(sums), .run = add),
                             ENTRY(0)};
static const Port ports[] = {ENTRY("in", TRANCHE_INPUT), ENTRY("out", TRANCHE_OUTPUT),
                             ENTRY("aside", TRANCHE_OUTPUT), ENTRY(0)};
static const Stage stages[] = {ENTRY("unused", .process = pass),
                               ENTRY("divert", .ports = (const TranchePort *)ports, .process = pass),
                               ENTRY(0)};
static const Method methods[] = {
    ENTRY("Idle", .call = add),
    ENTRY("Add", .arguments = PARAMS(terms), .results = PARAMS(sums + 1), .call = add), ENTRY(0)};
static const Service services[] = {ENTRY("unused"), ENTRY("adder", .methods = (const TrancheMethod *)methods),
                                   ENTRY(0)};
#endif

TRANCHE_EXPORT const Plugin tranche_plugin_v1 =
#if LONGER
    ENTRY(sizeof(Plugin), TRANCHE_ABI, sizeof(Param), sizeof(Job), (const TrancheJob *)jobs,
          .task_size = sizeof(Task), (const TrancheTask *)tasks, sizeof(Stage), sizeof(Port),
          (const TrancheStage *)stages, sizeof(Service), sizeof(Method), (const TrancheService *)services);
#else
    ENTRY(sizeof(Plugin), TRANCHE_ABI, sizeof(Param), sizeof(Job), (const TrancheJob *)jobs);
#endif

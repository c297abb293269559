/* A service with the methods of the JSON-RPC specification's examples, and some that misbehave. */
#include <tranche/service.h>

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define LIST(...)                                                                                            \
    (const TrancheParam[]) {                                                                                 \
        __VA_ARGS__, {                                                                                       \
            0                                                                                                \
        }                                                                                                    \
    }
#define NUMBER(name)                                                                                         \
    { name, TRANCHE_INTEGER, TRANCHE_REQUIRED }

static TrancheResult start(TrancheContext *context) {
    tranche_set_data(context, (void *)tranche_get_string(context, "greeting"));
    return tranche_get_boolean(context, "refuse")
               ? tranche_result(context, TRANCHE_TECHNICAL_ERROR, "told to refuse")
               : TRANCHE_FINISHED;
}

static TrancheResult subtract(TrancheContext *context) {
    tranche_output(context, "result", "%" PRId64,
                   tranche_get_integer(context, "minuend") - tranche_get_integer(context, "subtrahend"));
    return TRANCHE_FINISHED;
}

static TrancheResult sum(TrancheContext *context) {
    tranche_output(context, "result", "%" PRId64,
                   tranche_get_integer(context, "a") + tranche_get_integer(context, "b") +
                       tranche_get_integer(context, "c"));
    return TRANCHE_FINISHED;
}

static TrancheResult notify_hello(TrancheContext *context) {
    tranche_state_set(context, "heard", tranche_get_string(context, "n"));
    return TRANCHE_FINISHED;
}

static TrancheResult get_data(TrancheContext *context) {
    tranche_output(context, "data", "%s", (const char *)tranche_data(context));
    tranche_output(context, "data", "%s", tranche_state_get(context, "heard") ?: "");
    return TRANCHE_FINISHED;
}

static TrancheResult who(TrancheContext *context) {
    tranche_output(context, "caller", "%s", tranche_caller(context));
    tranche_output(context, "role", "%u", tranche_caller_role(context));
    tranche_output(context, "uid", "%u", getuid());
    tranche_output(context, "pid", "%d", getpid());
    return TRANCHE_FINISHED;
}

static TrancheResult echo(TrancheContext *context) {
    for (const char *const *name = (const char *[]){"real", "flag", "bytes", "day", "words", NULL}; *name;
         name++)
        for (uint32_t i = 0; tranche_get_item(context, *name, i); i++)
            tranche_output(context, *name, "%s", tranche_get_item(context, *name, i));
    return TRANCHE_FINISHED;
}

static TrancheResult crash(TrancheContext *context) {
    abort();
}

static TrancheResult hang(TrancheContext *context) {
    pause();
    return TRANCHE_FINISHED;
}

static const TrancheParam echoed[] = {
    {"real", TRANCHE_FLOAT, TRANCHE_REQUIRED},  {"flag", TRANCHE_BOOLEAN, TRANCHE_REQUIRED},
    {"bytes", TRANCHE_BYTES, TRANCHE_REQUIRED}, {"day", TRANCHE_DATE},
    {"words", TRANCHE_STRING, TRANCHE_LIST},    {0},
};

static const TrancheMethod methods[] = {
    {"subtract", "a < b & \"c\"", TRANCHE_MONITOR, LIST(NUMBER("minuend"), NUMBER("subtrahend")),
     LIST(NUMBER("result")), subtract},
    {"sum", "", TRANCHE_MONITOR, LIST(NUMBER("a"), NUMBER("b"), NUMBER("c")), LIST(NUMBER("result")), sum},
    {"notify_hello", "", TRANCHE_SENDER, LIST(NUMBER("n")), NULL, notify_hello},
    {"get_data", "", TRANCHE_MONITOR, NULL, LIST({"data", .flags = TRANCHE_LIST}), get_data},
    {"Who", "", TRANCHE_MONITOR, NULL, LIST({"caller"}, NUMBER("role"), NUMBER("uid"), NUMBER("pid")), who},
    {"Echo", "", TRANCHE_MONITOR, echoed, echoed, echo},
    {"Crash", .call = crash},
    {"Hang", .call = hang},
    {0},
};

static const TrancheService services[] = {
    {"sums", "1", "For the tests", LIST({"greeting", .default_value = "hello"}, {"refuse", TRANCHE_BOOLEAN}),
     methods, start},
    {0},
};

TRANCHE_PLUGIN(TRANCHE_SERVICES(services));

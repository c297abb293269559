/* The Tranche plugin interface. See tranche-plugin(3).
 *
 * A plugin is a shared object named NAME-plugin.so. It exports one descriptor with TRANCHE_PLUGIN() and
 * links against nothing of Tranche: each call below goes through a table that the host hands over.
 *
 * Every struct only ever grows at its end and its size is recorded, so a plugin runs on older and newer
 * hosts of the same TRANCHE_ABI. A new kind of extension is one more list at the end of TranchePlugin.
 *
 * Strings in a descriptor must live as long as the plugin. Strings passed to the host are copied. Strings
 * from the host belong to it, and last as long as the context unless stated otherwise. A context must not
 * be used by two threads at once. */
#ifndef TRANCHE_PLUGIN_H
#define TRANCHE_PLUGIN_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRANCHE_ABI 1

/* One run of a job, or one trigger. */
typedef struct TrancheContext TrancheContext;

typedef int32_t TrancheResult;
enum {
    TRANCHE_FINISHED = 0,
    TRANCHE_FINISHED_WITH_WARNINGS = 1,
    TRANCHE_FUNCTIONAL_ERROR = 2, /* the input or the request is wrong */
    TRANCHE_TECHNICAL_ERROR = 3   /* the machine or the program is */
};

typedef int32_t TrancheLevel;
enum {
    TRANCHE_ERROR = 3,
    TRANCHE_WARNING = 4,
    TRANCHE_INFO = 6,
    TRANCHE_DEBUG = 7
};

typedef uint32_t TrancheType;
enum {
    TRANCHE_STRING = 0, /* UTF-8 */
    TRANCHE_INTEGER,
    TRANCHE_DECIMAL, /* exact: read it as a string */
    TRANCHE_FLOAT,
    TRANCHE_BOOLEAN,
    TRANCHE_DATE,      /* YYYY-MM-DD */
    TRANCHE_TIMESTAMP, /* as an integer, microseconds since 1970 UTC */
    TRANCHE_BYTES,     /* any bytes but NUL */
    TRANCHE_PATH,
    TRANCHE_DURATION, /* as an integer, microseconds */
    TRANCHE_CHOICE,
    TRANCHE_SECRET, /* given as a file's name, read as that file's content */
    TRANCHE_SIZE    /* as an integer, bytes */
};

enum {
    TRANCHE_REQUIRED = 1 << 0,
    TRANCHE_LIST = 1 << 1 /* may be given several times */
};

/* A parameter of a job, or a setting of a trigger. An array of them ends with a NULL name. */
typedef struct TrancheParam {
    const char *name;
    TrancheType type;
    uint32_t flags;
    const char *description;
    const char *default_value; /* as a user would type it, or NULL */
    const char *choices;       /* for TRANCHE_CHOICE: "red|green|blue" */
    int64_t min, max;          /* bounds on the value as an integer; both 0 for none */
} TrancheParam;

enum {
    TRANCHE_JOB_NO_RESTART = 1 << 0, /* once started, it is never restarted or retried */
    TRANCHE_JOB_NO_ABORT = 1 << 1,   /* while it runs, it cannot be aborted */
    TRANCHE_JOB_REPEATABLE = 1 << 2, /* safe to run again after it was cut off */
    TRANCHE_JOB_POLLS_STOP = 1 << 3  /* SIGTERM only sets tranche_stopping() */
};

/* Only execute is required. An error from after_submit or init is the batch's result. */
typedef struct TrancheJob {
    const char *name;
    const char *version;
    const char *description;
    const TrancheParam *params;
    uint32_t flags;
    /* Soon after the batch is queued, without a slot, in a process of its own. */
    TrancheResult (*after_submit)(TrancheContext *context);
    /* The other three share a fresh process. The status is still "waiting" here. */
    TrancheResult (*init)(TrancheContext *context);
    /* Under "running". */
    TrancheResult (*execute)(TrancheContext *context);
    /* Once the result of init or execute is stored. */
    void (*finish)(TrancheContext *context, TrancheResult result);
} TrancheJob;

typedef struct TranchePlugin {
    uint32_t size;
    uint32_t abi;
    uint32_t param_size;
    uint32_t job_size;
    const TrancheJob *jobs; /* ends with a NULL name */
} TranchePlugin;

#ifdef __cplusplus
#define TRANCHE_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TRANCHE_EXPORT __attribute__((visibility("default")))
#endif

/* TRANCHE_PLUGIN(TRANCHE_JOBS(jobs)); */
#define TRANCHE_JOBS(list) .job_size = sizeof(TrancheJob), .jobs = (list)
#define TRANCHE_PLUGIN(...)                                                                                  \
    TRANCHE_EXPORT const TranchePlugin tranche_plugin_v1 = {                                                 \
        .size = sizeof(TranchePlugin), .abi = TRANCHE_ABI, .param_size = sizeof(TrancheParam), __VA_ARGS__}

/* The host's side. Plugins use the functions after it. */
typedef struct TrancheHost {
    uint32_t size;
    const char *(*get_item)(TrancheContext *, const char *name, uint32_t index);
    int64_t (*get_integer)(TrancheContext *, const char *name);
    double (*get_float)(TrancheContext *, const char *name);
    void (*log)(TrancheContext *, TrancheLevel level, const char *format, va_list arguments);
    void (*explain)(TrancheContext *, const char *format, va_list arguments);
    void (*output)(TrancheContext *, const char *name, const char *format, va_list arguments);
    void (*progress)(TrancheContext *, uint64_t done, uint64_t total);
    int32_t (*stopping)(TrancheContext *);
    uint64_t (*id)(TrancheContext *);
    uint32_t (*attempt)(TrancheContext *);
    void **(*data)(TrancheContext *);
} TrancheHost;

#define TRANCHE_HOST(context) (*(const TrancheHost *const *)(context))
#define TRANCHE_PRINTF(at) __attribute__((format(printf, (at), (at) + 1)))

/* Getters. Values were checked at submission. One that is unset and has no default reads as NULL or 0.
 * Asking for a name that was not declared is a technical error, and does not return. */
static inline const char *tranche_get_item(TrancheContext *context, const char *name, uint32_t index) {
    return TRANCHE_HOST(context)->get_item(context, name, index);
}

static inline const char *tranche_get_string(TrancheContext *context, const char *name) {
    return tranche_get_item(context, name, 0);
}

static inline int64_t tranche_get_integer(TrancheContext *context, const char *name) {
    return TRANCHE_HOST(context)->get_integer(context, name);
}

static inline int32_t tranche_get_boolean(TrancheContext *context, const char *name) {
    return tranche_get_integer(context, name) != 0;
}

static inline double tranche_get_float(TrancheContext *context, const char *name) {
    return TRANCHE_HOST(context)->get_float(context, name);
}

TRANCHE_PRINTF(3)
static inline void tranche_log(TrancheContext *context, TrancheLevel level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    TRANCHE_HOST(context)->log(context, level, format, arguments);
    va_end(arguments);
}

/* Gives the reason for a result, and returns that result: return tranche_result(context, ...); */
TRANCHE_PRINTF(3)
static inline TrancheResult tranche_result(TrancheContext *context, TrancheResult result, const char *format,
                                           ...) {
    va_list arguments;
    va_start(arguments, format);
    TRANCHE_HOST(context)->explain(context, format, arguments);
    va_end(arguments);
    return result;
}

/* Sets a named output of the batch, from init or execute. */
TRANCHE_PRINTF(3)
static inline void tranche_output(TrancheContext *context, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    TRANCHE_HOST(context)->output(context, name, format, arguments);
    va_end(arguments);
}

/* Cheap enough to call for every item. */
static inline void tranche_progress(TrancheContext *context, uint64_t done, uint64_t total) {
    TRANCHE_HOST(context)->progress(context, done, total);
}

/* With TRANCHE_JOB_POLLS_STOP: whether to tidy up and return an error now. */
static inline int32_t tranche_stopping(TrancheContext *context) {
    return TRANCHE_HOST(context)->stopping(context);
}

/* The id of the batch, or of the trigger. */
static inline uint64_t tranche_id(TrancheContext *context) {
    return TRANCHE_HOST(context)->id(context);
}

/* 1 for a batch's first run, and 0 in after_submit. */
static inline uint32_t tranche_attempt(TrancheContext *context) {
    return TRANCHE_HOST(context)->attempt(context);
}

/* A pointer of the plugin's own, kept from call to call. */
static inline void tranche_set_data(TrancheContext *context, void *data) {
    *TRANCHE_HOST(context)->data(context) = data;
}

static inline void *tranche_data(TrancheContext *context) {
    return *TRANCHE_HOST(context)->data(context);
}

#ifdef __cplusplus
}
#endif

#endif

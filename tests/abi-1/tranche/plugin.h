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

/* One run of a job or of a task, one trigger, one service, or one copy of a stage. */
typedef struct TrancheContext TrancheContext;
/* A list or a map in the steps that a job builds. It has the keys of a job file: see tranche.job(5). */
typedef struct TrancheNode TrancheNode;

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
    TRANCHE_LIST = 1 << 1,        /* may be given several times */
    TRANCHE_WRITES_INTO = 1 << 2, /* a folder that the job puts files in */
    /* For the settings of stages. */
    TRANCHE_MAP = 1 << 3,         /* NAME: VALUE pairs */
    TRANCHE_EXPRESSION = 1 << 4,  /* for tranche_expression(); nothing is filled into its text */
    TRANCHE_SQL = 1 << 5,         /* each ${...} becomes a placeholder: $1, $2 and so on; in tasks too */
    TRANCHE_PATTERN = 1 << 6,     /* for glob(3); what is filled into a longer text is escaped */
    TRANCHE_NAMES_PORTS = 1 << 7, /* the names of this map are further outputs */
    TRANCHE_WRITES_FILE = 1 << 8, /* a file that no other stage may write too */
    /* For the arguments of a service's methods. */
    TRANCHE_FILE = 1 << 9 /* the caller sends a file's name with its content */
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

/* It needs either execute or build. An error from after_submit or init is the batch's result. */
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
    /* Adds the job's steps to a list. It is called for each attempt, and must build the same ones each time.
     */
    TrancheResult (*build)(TrancheContext *context, TrancheNode *steps);
} TrancheJob;

/* A type of step. Each call has a fresh process. Of a job's flags it can have REPEATABLE and POLLS_STOP. */
typedef struct TrancheTask {
    const char *name;
    const char *version;
    const char *description;
    const TrancheParam *inputs;
    const TrancheParam *outputs; /* only their names and types count */
    uint32_t flags;
    TrancheResult (*run)(TrancheContext *context);
    /* Undoes a run that failed, was aborted, or was cut off before any checkpoint. It may be NULL. */
    TrancheResult (*rollback)(TrancheContext *context);
} TrancheTask;

enum {
    TRANCHE_TRIGGER_FILLS_BRACES = 1 << 0, /* the first value that it passes replaces "{}" in its command */
    TRANCHE_TRIGGER_NEEDS_NO_JOB = 1 << 1  /* it can act by itself */
};

/* A type of trigger. All of one user's triggers from one plugin share a process and a thread. Only execute
 * is required. After an error, a crash or a hang, the trigger starts again from its saved state. */
typedef struct TrancheTrigger {
    const char *name;
    const char *version;
    const char *description;
    const TrancheParam *settings;
    uint32_t flags;
    const char *passes; /* the names of the values that it fires with: "FILE|SIZE" */
    TrancheResult (*start)(TrancheContext *context);
    /* After start, then every few seconds, and as tranche_watch() and tranche_wake() ask. */
    TrancheResult (*execute)(TrancheContext *context);
    /* If start succeeded. Nothing that it submits or saves is kept. */
    void (*stop)(TrancheContext *context);
    /* A batch submitted with a tag has reached this final status. After a crash it may be told again. */
    TrancheResult (*ended)(TrancheContext *context, const char *tag, const char *status);
    /* Says, with tranche_result(), why `subject` has or has not fired. */
    TrancheResult (*explain)(TrancheContext *context, const char *subject);
} TrancheTrigger;

typedef struct TranchePlugin {
    uint32_t size;
    uint32_t abi;
    uint32_t param_size;
    uint32_t job_size;
    const TrancheJob *jobs; /* each list ends with a NULL name */
    uint32_t trigger_size;
    const TrancheTrigger *triggers;
    uint32_t task_size;
    const TrancheTask *tasks;
    uint32_t stage_size, port_size;
    const struct TrancheStage *stages; /* see stage.h */
    uint32_t service_size, method_size;
    const struct TrancheService *services; /* see service.h */
} TranchePlugin;

#ifdef __cplusplus
#define TRANCHE_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TRANCHE_EXPORT __attribute__((visibility("default")))
#endif

/* TRANCHE_PLUGIN(TRANCHE_JOBS(jobs), TRANCHE_TRIGGERS(triggers), TRANCHE_TASKS(tasks));
 * Any list may be left out. */
#define TRANCHE_JOBS(list) .job_size = sizeof(TrancheJob), .jobs = (list)
#define TRANCHE_TRIGGERS(list) .trigger_size = sizeof(TrancheTrigger), .triggers = (list)
#define TRANCHE_TASKS(list) .task_size = sizeof(TrancheTask), .tasks = (list)
#define TRANCHE_PLUGIN(...)                                                                                  \
    TRANCHE_EXPORT const TranchePlugin tranche_plugin_v1 = {                                                 \
        .size = sizeof(TranchePlugin), .abi = TRANCHE_ABI, .param_size = sizeof(TrancheParam), __VA_ARGS__}

typedef void TrancheVisitor(void *data, const char *key, const char *value);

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
    const char *(*state_get)(TrancheContext *, const char *key);
    void (*state_set)(TrancheContext *, const char *key, const char *value);
    void (*state_each)(TrancheContext *, TrancheVisitor *visit, void *data);
    void (*submit)(TrancheContext *, const char *const *values, const char *tag, const char *file);
    void (*watch)(TrancheContext *, int32_t fd);
    void (*wake)(TrancheContext *, int64_t microseconds);
    void (*trouble)(TrancheContext *, const char *reason);
    int32_t (*state_swap)(TrancheContext *, const char *key, const char *expected, const char *value);
    void (*checkpoint)(TrancheContext *, const char *data);
    const char *(*fact)(TrancheContext *, const char *name);
    void (*note)(TrancheContext *, const char *name, const char *value);
    void (*ask_approval)(TrancheContext *, const char *message, const char *group, int64_t expires);
    TrancheNode *(*node_add)(TrancheNode *parent, const char *key, char kind, const char *text);
    const struct TrancheStageHost *stages;
    const struct TrancheServiceHost *services;
    int32_t (*bound_text)(TrancheContext *, uint32_t index, TrancheType *type, const char **value);
} TrancheHost;

#define TRANCHE_HOST(context) (*(const TrancheHost *const *)(context))
/* Whether the host, which may be older than this header, has a member of its table. */
#define TRANCHE_HOST_HAS(context, member) (TRANCHE_HOST(context)->size > offsetof(TrancheHost, member))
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

/* Cheap enough to call for every item. In a trigger, it shows that a long call has not hung. */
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

/* Saved state: strings under keys, of one trigger or of all runs of a job. NULL means not set. A value lasts
 * until its key is next read or set. */
static inline const char *tranche_state_get(TrancheContext *context, const char *key) {
    return TRANCHE_HOST(context)->state_get(context, key);
}

/* In a job, a task or a service it is stored at once. In a trigger it is stored with the next
 * tranche_submit(), or else when the call returns without error. */
static inline void tranche_state_set(TrancheContext *context, const char *key, const char *value) {
    TRANCHE_HOST(context)->state_set(context, key, value);
}

/* Not in a trigger: sets it only if it still is `expected`, and gives whether it was. */
static inline int32_t tranche_state_swap(TrancheContext *context, const char *key, const char *expected,
                                         const char *value) {
    return TRANCHE_HOST(context)->state_swap(context, key, expected, value);
}

/* `visit` must not change the state. */
static inline void tranche_state_each(TrancheContext *context, TrancheVisitor *visit, void *data) {
    TRANCHE_HOST(context)->state_each(context, visit, data);
}

/* For tasks; the first three also for stages. */

/* Stores the step's own data, and returns when that is durable. */
static inline void tranche_checkpoint(TrancheContext *context, const char *data) {
    TRANCHE_HOST(context)->checkpoint(context, data);
}

/* The data of the last checkpoint before this call, or NULL. */
static inline const char *tranche_resume_data(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "checkpoint");
}

/* Names the error that is about to be returned, for catch and retry. */
static inline void tranche_error_code(TrancheContext *context, const char *code) {
    TRANCHE_HOST(context)->note(context, "code", code);
}

/* Makes the result that is about to be returned the whole job's: return tranche_exit(context, ...); */
static inline TrancheResult tranche_exit(TrancheContext *context, TrancheResult result) {
    TRANCHE_HOST(context)->note(context, "exits", "true");
    return result;
}

/* return tranche_ask_approval(...); parks the batch. Once that is approved, run is called again. `group` may
 * be NULL, and `expires` is microseconds from now or 0. */
static inline TrancheResult tranche_ask_approval(TrancheContext *context, const char *message,
                                                 const char *group, int64_t expires) {
    TRANCHE_HOST(context)->ask_approval(context, message, group, expires);
    return TRANCHE_FINISHED;
}

/* Whether the inputs with TRANCHE_SQL have a placeholder $index, from 1. `value` is NULL for null. */
static inline int32_t tranche_bound_text(TrancheContext *context, uint32_t index, TrancheType *type,
                                         const char **value) {
    return TRANCHE_HOST(context)->bound_text(context, index, type, value);
}

/* Who has approved this step, or NULL. */
static inline const char *tranche_approver(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "approver");
}

static inline const char *tranche_approval_comment(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "comment");
}

/* For a job's build. `key` is NULL where the parent is a list. */

static inline TrancheNode *tranche_add_map(TrancheContext *context, TrancheNode *parent, const char *key) {
    return TRANCHE_HOST(context)->node_add(parent, key, 'm', NULL);
}

static inline TrancheNode *tranche_add_list(TrancheContext *context, TrancheNode *parent, const char *key) {
    return TRANCHE_HOST(context)->node_add(parent, key, 'l', NULL);
}

/* A value, exactly as it is. Under "if", "when" and "test" it is the condition. */
static inline void tranche_add_text(TrancheContext *context, TrancheNode *parent, const char *key,
                                    const char *text) {
    TRANCHE_HOST(context)->node_add(parent, key, 't', text);
}

/* As it would stand in a job file, so ${...} is filled in. Never make one from a parameter's value. */
static inline void tranche_add_formula(TrancheContext *context, TrancheNode *parent, const char *key,
                                       const char *text) {
    TRANCHE_HOST(context)->node_add(parent, key, 'f', text);
}

/* The rest is for triggers. */

/* Submits the trigger's job. Set the state that records this first: the two are stored together or not at
 * all. `values` is NAME, VALUE, ..., NULL. With a `tag`, ended is called. With a `file`, the batch starts
 * only if that is still the same regular file. Any of the three may be NULL. */
static inline void tranche_submit(TrancheContext *context, const char *const *values, const char *tag,
                                  const char *file) {
    TRANCHE_HOST(context)->submit(context, values, tag, file);
}

/* Calls execute whenever this descriptor is readable; -1 for none. Of triggers that share one, only the
 * oldest is called. */
static inline void tranche_watch(TrancheContext *context, int32_t fd) {
    TRANCHE_HOST(context)->watch(context, fd);
}

/* Calls execute within this time. The context may be that of another of the plugin's triggers. */
static inline void tranche_wake(TrancheContext *context, int64_t microseconds) {
    TRANCHE_HOST(context)->wake(context, microseconds);
}

/* Shows the trigger as failing while it goes on; NULL when that is over. */
static inline void tranche_trouble(TrancheContext *context, const char *reason) {
    TRANCHE_HOST(context)->trouble(context, reason);
}

#ifdef __cplusplus
}
#endif

#endif

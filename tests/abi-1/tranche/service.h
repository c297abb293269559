/* Services: methods that a plugin publishes on D-Bus and as JSON-RPC. See tranche-service(3).
 *
 * The rules at the top of plugin.h hold here too. So do its getters, its log, its saved state and
 * tranche_result(). */
#ifndef TRANCHE_SERVICE_H
#define TRANCHE_SERVICE_H

#include <tranche/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each includes those before it. */
typedef uint32_t TrancheRole;
enum {
    TRANCHE_MONITOR = 1,
    TRANCHE_SENDER = 2,
    TRANCHE_ADMIN = 3
};

/* On the bus, the arguments with TRANCHE_REQUIRED or TRANCHE_FILE come in their order, and the others by name
 * in a last one, "options". */
typedef struct TrancheMethod {
    const char *name;
    const char *description;
    TrancheRole role; /* 0 counts as TRANCHE_ADMIN */
    const TrancheParam *arguments;
    const TrancheParam *results; /* only their names, types and TRANCHE_LIST count */
    /* The getters read its arguments. tranche_output() sets a result, or adds to one that is a list. */
    TrancheResult (*call)(TrancheContext *context);
} TrancheMethod;

/* It has one process for each queue, and gets its calls one at a time. Its saved state is that of the job
 * with the same name and user. */
typedef struct TrancheService {
    const char *name;
    const char *version;
    const char *description;
    const TrancheParam *settings;
    const TrancheMethod *methods; /* ends with a NULL name */
    /* Before its first call. The getters read its settings, which last until it stops. */
    TrancheResult (*start)(TrancheContext *context);
    /* If start succeeded, and it has not crashed. */
    void (*stop)(TrancheContext *context);
} TrancheService;

#define TRANCHE_SERVICES(list)                                                                               \
    .service_size = sizeof(TrancheService), .method_size = sizeof(TrancheMethod), .services = (list)

/* The host's side. Plugins use the functions after it. */
typedef struct TrancheServiceHost {
    uint32_t size;
    TrancheRole (*role)(TrancheContext *);
    const void *(*content)(TrancheContext *, const char *name, uint32_t index, size_t *size);
    uint64_t (*submit)(TrancheContext *, const char *job, const char *const *params,
                       const char *const *options);
    const char *(*batch_get)(TrancheContext *, uint64_t id, const char *name);
    TrancheResult (*batch_control)(TrancheContext *, uint64_t id, const char *method);
    const uint64_t *(*batch_list)(TrancheContext *, const char *job, const char *status, size_t *count);
} TrancheServiceHost;

/* What these give lasts until the method returns. */

/* An error is InvalidArgument on the bus if it is functional, and otherwise Failed. After
 * tranche_error_code(context, "denied") it is AccessDenied. */

/* The name of the calling user. */
static inline const char *tranche_caller(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "caller");
}

static inline TrancheRole tranche_caller_role(TrancheContext *context) {
    return TRANCHE_HOST(context)->services->role(context);
}

/* A folder of its own, which lasts. Its batches can read it. */
static inline const char *tranche_folder(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "folder");
}

/* The bytes of an argument with TRANCHE_FILE, or NULL. tranche_get_item() gives its name, which has no "/".
 */
static inline const void *tranche_get_content(TrancheContext *context, const char *name, uint32_t index,
                                              size_t *size) {
    return TRANCHE_HOST(context)->services->content(context, name, index, size);
}

/* The rest acts as the service's user, and on that user's batches. A failure gives 0 or NULL and sets the
 * reason, so a method can just return an error. */

/* Gives the id once the batch is on disk. Both lists are NAME, VALUE, ..., NULL; a NULL value is left out. */
static inline uint64_t tranche_submit_job(TrancheContext *context, const char *job, const char *const *params,
                                          const char *const *options) {
    return TRANCHE_HOST(context)->services->submit(context, job, params, options);
}

/* "job", "status", "reason", "params.NAME" or "outputs.NAME". Of a list, the first item. */
static inline const char *tranche_batch_get(TrancheContext *context, uint64_t id, const char *name) {
    return TRANCHE_HOST(context)->services->batch_get(context, id, name);
}

/* "Abort", "Restart", "Hold", "Release" or "Remove". */
static inline TrancheResult tranche_batch_control(TrancheContext *context, uint64_t id, const char *method) {
    return TRANCHE_HOST(context)->services->batch_control(context, id, method);
}

/* The ids of a job's batches that have a status; or one of "open", "final", "succeeded" and "failed"; or with
 * NULL any. */
static inline const uint64_t *tranche_batch_list(TrancheContext *context, const char *job, const char *status,
                                                 size_t *count) {
    return TRANCHE_HOST(context)->services->batch_list(context, job, status, count);
}

#ifdef __cplusplus
}
#endif

#endif

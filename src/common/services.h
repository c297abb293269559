/* Roles, and how a service's declared methods look on the bus. */
#pragma once

#include "common/bus.h"

#include <tranche/service.h>

#define SERVICE_PATH QUEUE_PATH "/service"
/* A service's interface is this, a dot and its name with "_" for "-". */
#define SERVICE_INTERFACE "io.tranche.Service1"
#define ANNOTATION_ABOUT "io.tranche.Description"
#define ANNOTATION_ROLE "io.tranche.Role"
/* Followed by an option's name. The value is its signature. */
#define ANNOTATION_OPTION "io.tranche.Option."
#define OPTIONS_ARGUMENT "options"
/* A name, and its content in Base64. */
#define FILE_SIGNATURE "(ss)"

#define ROLE_NAMES "monitor|sender|admin"

const char *role_name(TrancheRole role);
/* 0 if there is none. */
TrancheRole role_from_name(const char *name);

static inline bool argument_is_positional(const TrancheParam *param) {
    return param->flags & (TRANCHE_REQUIRED | TRANCHE_FILE);
}

const char *param_signature(const TrancheParam *param);
/* A method's results from its descriptor's `passes`. Free them with g_free(). */
TrancheParam *results_read(const char *passes);
char *service_path(const char *name);
char *service_interface(const char *name);

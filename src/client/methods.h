/* An object's methods as introspection gives them, and calls to them with JSON. */
#pragma once

#include "client/values.h"
#include "common/services.h"

#define INTROSPECTABLE "org.freedesktop.DBus.Introspectable"
#define PROPERTIES "org.freedesktop.DBus.Properties"

typedef struct {
    const char *name, *signature;
} Argument;

typedef struct {
    const char *interface, *name, *description, *role; /* the last two may be NULL */
    GArray *in, *out;
    GArray *options; /* a service's declared ones */
} Method;

typedef struct {
    GArray *list;
    GStringChunk *texts;
    const char *interface; /* the object's own, or NULL if it has none */
} Methods;

/* Those of Tranche's interfaces; and Get and GetAll for its properties. */
Methods *methods_parse(const char *xml);
void methods_free(Methods *methods);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Methods, methods_free)
const Method *methods_find(const Methods *methods, const char *name);

/* Letter case, "-" and "_" do not matter. */
const Argument *argument_find(const GArray *arguments, const char *name);

/* Dictionaries and lists may be left out. */
static inline bool argument_is_optional(const Argument *argument) {
    return *argument->signature == 'a' && argument->signature[1] != 'y';
}

/* `params` is NULL, an array or an object. In an object, a service's options may stand beside its arguments.
 */
int method_append(const Methods *methods, const Method *method, const json_t *params, sd_bus_message *message,
                  Fault *fault);
/* Null, the one value, or an object of several. */
json_t *method_result(const Method *method, sd_bus_message *reply);

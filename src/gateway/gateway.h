/* JSON-RPC over HTTP, as a plain client of the bus. Each connection has a process of its own, so everything
 * here may block, and a client can use up only its own memory and time. */
#pragma once

#include "client/methods.h"

typedef struct {
    int socket;
    bool user_bus;
    bool needs_token;
    const char *token; /* of the request that is being answered */
    sd_bus *bus;
    GHashTable *objects; /* Methods, by queue and kind of object */
    Usec objects_at;
    /* The daemon that was last shown a token. */
    char *shown_queue, *shown_token, *shown_to;
    Usec shown_at;
} Gateway;

/* What a URL names. */
typedef struct {
    char *queue, *path;
} Target;

static inline void target_clear(Target *target) {
    g_free(target->queue);
    g_free(target->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

/* A backup is no JSON, and the connection's token is the gateway's affair. */
static inline bool method_is_offered(const Method *method) {
    return !streq(method->interface, QUEUE_INTERFACE) ||
           (!streq(method->name, "Backup") && !streq(method->name, "Authenticate"));
}

/* queues.c. These give a negative errno with `error` set. */
bool target_parse(const char *url, Target *target);
int gateway_connect(Gateway *gateway, sd_bus_error *error);
/* Shows the queue the token, if one is needed. */
int gateway_admit(Gateway *gateway, const char *queue, sd_bus_error *error);
int gateway_message(Gateway *gateway, const Target *target, const char *interface, const char *member,
                    sd_bus_message **message, sd_bus_error *error);
/* It ends the process if the client leaves meanwhile. */
int gateway_call(Gateway *gateway, sd_bus_message *message, sd_bus_message **reply, sd_bus_error *error);
/* They last until the next call. */
int gateway_methods(Gateway *gateway, const Target *target, const Methods **methods, sd_bus_error *error);
void gateway_clear(Gateway *gateway);

/* http.c */
void http_serve(Gateway *gateway);
/* rpc.c. Adds nothing if there are only notifications. */
void rpc_answer(Gateway *gateway, const Target *target, Record body, GString *out);
/* For what goes wrong before a request is read. */
void rpc_refuse(const char *text, GString *out);
/* discover.c */
json_t *discover(const Methods *methods);
/* metrics.c. Gives how many queues have answered, or the error of one that has not. */
int metrics_write(Gateway *gateway, GString *out, sd_bus_error *error);

/* The job "mail" sends one message by SMTP. The service queues such batches, and the step calls the service.
 */
#pragma once

#include <tranche/service.h>

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define NAME "mail"
#define FAIL(context, ...) tranche_result(context, TRANCHE_TECHNICAL_ERROR, __VA_ARGS__)
#define REFUSE(context, ...) tranche_result(context, TRANCHE_FUNCTIONAL_ERROR, __VA_ARGS__)

/* What the job, the method Send and the step all take. */
#define MESSAGE_PARAMS                                                                                       \
    {"to", TRANCHE_STRING, TRANCHE_REQUIRED | TRANCHE_LIST, "An address, or NAME <ADDRESS>"},                \
        {"subject", TRANCHE_STRING, TRANCHE_REQUIRED, "One line"},                                           \
        {"text", .description = "The message as plain text"},                                                \
        {"html", .description = "The message as HTML"},                                                      \
        {"cc", .flags = TRANCHE_LIST, .description = "Further addresses"},                                   \
        {"bcc", .flags = TRANCHE_LIST, .description = "Addresses that the others do not see"}, {             \
        "reply-to", .description = "Where answers go"                                                        \
    }

#define NOT_BEFORE_PARAM                                                                                     \
    { "not-before", TRANCHE_TIMESTAMP, .description = "Send it no earlier than this" }

/* What the job and the service's settings both take. */
#define SERVER_PARAMS                                                                                        \
    {"from", TRANCHE_STRING, TRANCHE_REQUIRED, "The sender's address"},                                      \
        {"server", .description = "smtp://HOST:PORT, or smtps://HOST:PORT",                                  \
         .default_value = "smtp://localhost"},                                                               \
        {"tls",  TRANCHE_CHOICE,                                                                             \
         0,      "With auto it is required, except on loopback",                                             \
         "auto", .choices = "auto|required|none"},                                                           \
        {"ca-file", TRANCHE_PATH, .description = "Certificates to trust instead of the system's"}, {         \
        "username", .description = "To log in with"                                                          \
    }

extern const TrancheParam job_params[], step_inputs[], service_settings[];
extern const TrancheMethod service_methods[];

static inline bool streq(const char *a, const char *b) {
    return g_strcmp0(a, b) == 0;
}

/* headers.c */
/* The bare address, or NULL if the text is none. */
char *address_of(const char *text);
char *header_with_address(const char *text);
char *header_with_text(const char *text);
TrancheResult address_check(TrancheContext *context, const char *name);
/* Of MESSAGE_PARAMS. */
TrancheResult message_check(TrancheContext *context);

TrancheResult job_execute(TrancheContext *context);
void job_finish(TrancheContext *context, TrancheResult result);
TrancheResult step_run(TrancheContext *context);
TrancheResult service_start(TrancheContext *context);

/* spool.c: attachments wait in the service's folder, each in a folder of its own, to keep its name. */
/* Adds their paths. */
TrancheResult spool_store(TrancheContext *context, GPtrArray *paths);
void spool_discard(const char *path);
/* Notes which batch needs them. */
void spool_assign(const GPtrArray *paths, uint64_t batch);
/* Removes those that no batch needs any more. */
void spool_sweep(TrancheContext *context);

/* One asynchronous question to polkit. Without polkit, or on any error, the answer is no. */
#pragma once

#include "daemon/daemon.h"

typedef enum {
    POLKIT_NO,
    POLKIT_YES,
    POLKIT_YES_BY_PASSWORD,
    POLKIT_NEEDS_PASSWORD,
} PolkitAnswer;

typedef struct {
    const char *action, *job;
    const char *bus_name; /* the subject; or else a process and its uid */
    pid_t pid;
    uid_t uid;
    bool interactive;
    const char *role; /* for a service, whose name is then the job */
} PolkitQuestion;

/* Dropping the slot drops the question. */
int polkit_ask(Daemon *daemon, const PolkitQuestion *question, sd_bus_slot **slot,
               sd_bus_message_handler_t on_reply, void *data);
PolkitAnswer polkit_read_answer(sd_bus_message *reply);

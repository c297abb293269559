/* A method call, from its arrival to its answer.
 *
 * A handler may park its call. It is then run again from the start when what it waits for has happened, so
 * it looks everything up afresh. An answer is held back until the open transaction is committed. */
#pragma once

#include "common/services.h"
#include "daemon/daemon.h"
#include "queue/trigger.h"

typedef struct Call Call;

/* Gives CALL_ANSWERED, CALL_PARKED, or an error with `fault` set. */
typedef int Handler(Call *call);
enum {
    CALL_ANSWERED,
    CALL_PARKED,
};

/* What a call can wait for, besides the end of the batch with a given id. */
enum {
    PARK_QUEUE = -1,   /* any change of a batch */
    PARK_CATALOG = -2, /* a plugin has been described */
    PARK_POLKIT = -3,  /* room for another question */
    PARK_OWN = -4,     /* call_resume() */
};

struct Call {
    Daemon *daemon;
    sd_bus_message *message, *reply;
    Handler *handler; /* NULL for call_replay_later() */
    uid_t uid;
    int64_t token;       /* that its connection has shown, or 0. It then has the uid of that */
    TrancheRole ceiling; /* the role of the token; without one, TRANCHE_ADMIN */
    Batch *batch;        /* on a batch object, while the handler runs */
    Trigger *trigger;    /* the same on a trigger object */
    Fault fault;
    bool failed;
    int64_t parked_on;
    GString *verdicts;  /* polkit's, by action and job */
    bool authenticated; /* one of them took a password */
    void *data;         /* the handler's, or the authorizer's */
    GDestroyNotify data_free;
};

Calls *calls_new(Daemon *daemon);
void calls_free(Calls *calls);

/* Every method goes through this, which is what makes authorize_call() unavoidable. */
int call_on_method(sd_bus_message *message, void *handler, sd_bus_error *error);
#define METHOD(member, arguments, results, handler)                                                          \
    SD_BUS_METHOD_WITH_ARGS_OFFSET(member, SD_BUS_ARGS arguments, SD_BUS_RESULT results, call_on_method,     \
                                   (size_t)(handler),                                                        \
                                   SD_BUS_VTABLE_UNPRIVILEGED | SD_BUS_VTABLE_ABSOLUTE_OFFSET)

/* For a bus filter: hands the message to sd-bus again once `what` has happened. */
int call_replay_later(Daemon *daemon, sd_bus_message *message, int64_t what);

/* The reply, to append to. */
sd_bus_message *call_reply(Call *call);
int call_park(Call *call, int64_t what);
void call_resume(Call *call);
void call_clear_data(Call *call);
/* For all later calls on its connection. */
void call_remember_token(const Call *call);

void calls_wake(Calls *calls, int64_t what);
void calls_answer_waits(Calls *calls, int64_t batch, Status status);
/* After a commit. With a fault, that is every answer. */
void calls_answer_all(Calls *calls, const Fault *fault);

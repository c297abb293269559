/* The messages between the daemon, a worker and a plugin's process. Each is a record whose first field is
 * "say=KIND". Unknown kinds and keys are ignored, so a worker of an older release can see its batch out
 * under a newer daemon, and a new sort of work is a new "call" or a new kind. docs/architecture.md shows
 * them in order. */
#pragma once

#include "common/bounds.h"
#include "common/link.h"

#define FRAME_TO_WORKER_MAX (4 * REQUEST_BYTES_MAX)
#define FRAME_TO_SERVICE_MAX (CALL_BYTES_MAX + FRAME_TO_WORKER_MAX)
#define FRAME_FROM_WORKER_MAX (512 * KIB)

/* To a worker. */
#define SAY_START "start"   /* call, batch, attempt, job, plugin, token, grace, ... and the stored request */
#define SAY_GO "go"         /* "running" is stored: execute may begin */
#define SAY_STORED "stored" /* the result is stored: forget it, and run finish */
#define SAY_REPLY "reply"   /* to an "ask", with its serial */
#define SAY_ABORT "abort"   /* end the batch */
#define SAY_CUT_OFF "cut-off" /* end the batch because the queue stops */
#define SAY_DISMISS "dismiss" /* the daemon needs nothing more: end any work and leave */

/* From a worker, and from a plugin's process to it. */
#define SAY_HELLO "hello"       /* worker; batch and attempt, if it holds one */
#define SAY_READY "ready"       /* init has succeeded */
#define SAY_PROGRESS "progress" /* percent */
#define SAY_RESULT "result"     /* batch, attempt, status, reason, output, ...; busy, if "idle" will follow */
#define SAY_ASK "ask"           /* about steps or state: see steps.h */
#define SAY_EXTEND "extend"     /* span: after an abort, a finally needs this long */
#define SAY_IDLE "idle"         /* the last process is gone; lines */
#define SAY_LOG "log"           /* to the worker only: level, text */
#define SAY_NOTHING                                                                                          \
    "nothing" /* in the spool only. Any last word there has "left" if the worker then ended                  \
               */

/* To a host of triggers. Each names a trigger and the generation of its instance. */
#define SAY_TRIGGER_STATE "trigger-state" /* put and to, in one or more parts */
#define SAY_TRIGGER_START "trigger-start" /* name, type, param */
#define SAY_TRIGGER_STOP "trigger-stop"
#define SAY_TRIGGER_NOTICE "trigger-notice" /* notice, tag, status */
#define SAY_TRIGGER_ASK "trigger-ask"       /* question, subject */

/* From one. */
#define SAY_FIRE "fire"           /* value, tag, guard-*, put and to */
#define SAY_SAVE "save"           /* put and to; the notice that is dealt with */
#define SAY_CONDITION "condition" /* a reason if it is in trouble */
#define SAY_FAILED "failed"       /* reason */
#define SAY_ANSWER "answer"       /* question, reason */
#define SAY_ALIVE "alive"

/* To a service, which answers "result" with status, reason and output; and may first "ask" about its state.
 */
#define SAY_CALL "call" /* method, caller, role, param; "file" with its "content" */

/* For work on a Slurm node: see worker/courier.h. A result has "settled" if nothing can be running there. */
#define SAY_PLACE "place" /* to the daemon: place */
#define SAY_BEAT "beat"   /* sent, job, node, ready; it is returned as it is */
#define SAY_LINES "lines" /* text: a piece of the log */

/* Without systemd, this variable is how the processes of a lost worker are found. */
#define WORKER_MARK "TRANCHE_WORKER"

/* What "start" asks for. */
#define CALL_RUN "run"
#define CALL_AFTER_SUBMIT "after-submit"
#define CALL_DESCRIBE "describe"
#define CALL_TRIGGERS "triggers"
#define CALL_SERVICE "service"
/* Of the engine, for a step. */
#define CALL_TASK "task"
#define CALL_ROLLBACK "rollback"
#define CALL_PIPELINE "pipeline" /* with "kept", its process stays for more */
#define CALL_SETTLE "settle"     /* to such a process: perhaps "failed", and again "kept" */

static inline GString *message_new(const char *kind) {
    GString *message = g_string_sized_new(255);
    record_put(message, "say", kind);
    return message;
}

static inline bool message_is(Record message, const char *kind) {
    return message.size > 0 && streq(field_value(message.data, "say"), kind);
}

/* Queues a message with no other field. */
static inline void link_say(Link *link, const char *kind) {
    char field[32];
    int size = snprintf(field, sizeof field, "say=%s", kind);
    link_put(link, (Record){field, (size_t)size + 1});
}

/* The rest of a "start" that asks what a plugin or a job file offers. */
static inline void order_put_describe(GString *order) {
    record_put(order, "call", CALL_DESCRIBE);
    record_put_number(order, "timeout", DESCRIBE_TIMEOUT / SECOND);
    record_put_number(order, "grace", 0);
    record_put(order, "log-file", "/dev/null");
}

/* Who is told by mail of what: "ADDRESS... [on=EVENT,...] [overdue=SPAN]". */
#pragma once

#include "common/fault.h"

/* The service that takes the messages, and the job that sends them. */
#define MAIL_NAME "mail"

enum {
    NOTIFY_FAILURE = 1 << 0,
    NOTIFY_RECOVERY = 1 << 1,
    NOTIFY_APPROVAL = 1 << 2,
    NOTIFY_OVERDUE = 1 << 3,
};

typedef struct {
    GStrv addresses;
    unsigned events;
    Usec overdue;
} Notify;

/* NULL and "" give no events. Clear it even after an error. */
int notify_parse(const char *text, Notify *notify, Fault *fault);

static inline void notify_clear(Notify *notify) {
    g_strfreev(notify->addresses);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Notify, notify_clear)

int notify_check(const char *text, Fault *fault);

/* A hosted process's link to the one that supervises it. It blocks, and the process ends if it breaks. */
#pragma once

#include "common/protocol.h"

void uplink_open(int fd);
/* Takes the message. */
void uplink_tell(GString *message);
/* The next message of this kind. It lasts until the next call. */
Record uplink_await(const char *kind);
/* See common/steps.h. */
Record uplink_ask(const char *op, Record fields);
void uplink_progress(int percent);
/* Reports a result with no more than a status and a reason. */
void uplink_fail(const char *status, const char *reason);

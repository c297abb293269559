/* Who may do what. Every method has a row in authorize.c, and one without a row is denied.
 *
 * These give 0 if the caller may, CALL_PARKED while polkit is asked, or an error. */
#pragma once

#include "common/descriptor.h"
#include "daemon/call.h"

#define ACTION_SUBMIT "io.tranche.submit"
#define ACTION_SUBMIT_AS "io.tranche.submit-as"
#define ACTION_APPROVE "io.tranche.approve"
#define ACTION_CALL_SERVICE "io.tranche.call-service"
#define ACTION_READ "io.tranche.read"
#define ACTION_MANAGE_BATCHES "io.tranche.manage-batches"
#define ACTION_MANAGE_QUEUE "io.tranche.manage-queue"

/* By the method's row. */
int authorize_call(Call *call);
/* For what depends on a call's arguments. `job` may be "". */
int authorize_action(Call *call, const char *action, const char *job);
/* `user` is whom the batch would run as. */
int authorize_submit(Call *call, const char *job, uid_t user, int64_t priority);
/* Whether it may have mail sent, if these options or a job file that it brings ask for that. */
int authorize_notify(Call *call, const Descriptor *job, Record options);
/* Also gives the highest role that it is known to have. */
int authorize_role(Call *call, const char *service, TrancheRole needed, TrancheRole *held);
/* Gives the call the uid and the ceiling of its token, if that still holds. */
int authorize_token(Call *call);

/* Root, or the user whose own queue this is. */
bool authorize_is_master(const Daemon *daemon, uid_t uid);

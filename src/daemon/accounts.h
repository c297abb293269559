/* What the system says of a user. It is asked before every start, so answers are kept until a local
 * account file changes, and for a second at most. */
#pragma once

#include "daemon/daemon.h"

typedef struct {
    uid_t uid;
    char *name;   /* the number, if there is no such account */
    char *groups; /* every gid, as text: equal only where the rights are */
    bool exists;
    int64_t expires; /* a day since 1970, or -1 */
    bool may_submit; /* as a member of SubmitGroup=, or as the user of a service */
} Account;

Accounts *accounts_new(Daemon *daemon);
void accounts_free(Accounts *accounts);
void accounts_forget(Accounts *accounts);

/* It lasts until the next call. */
const Account *account_get(Accounts *accounts, uid_t uid);
bool account_is_in(Accounts *accounts, const Account *account, const char *group);
/* Of a service's section of the settings. */
int service_user(Accounts *accounts, Record settings, uid_t *uid, Fault *fault);
/* A name or a number. */
int account_parse(const char *text, uid_t *uid, Fault *fault);
/* Refuses an account that is gone or has expired with FAULT_DENIED. Any other fault means "not known". */
int account_check(Accounts *accounts, const Account *account, Fault *fault);

#include "daemon/accounts.h"

#include "common/link.h"
#include "common/paths.h"
#include "common/text.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <shadow.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FRESH_FOR SECOND

static const char *const files[] = {"/etc/passwd", "/etc/group", SHADOW};

typedef struct {
    ino_t inode;
    struct timespec changed;
} Stamp;

struct Accounts {
    Daemon *daemon;
    GHashTable *by_uid, *gids, *uids; /* the last two by name */
    Stamp stamps[G_N_ELEMENTS(files)];
    Usec since;
    bool shadow_is_closed;
    GString *expiries; /* from tranche-expiry, if it is */
};

static void account_free(void *data) {
    Account *account = data;
    g_free(account->name);
    g_free(account->groups);
    g_free(account);
}

Accounts *accounts_new(Daemon *daemon) {
    Accounts *accounts = g_new0(Accounts, 1);
    accounts->daemon = daemon;
    accounts->by_uid = g_hash_table_new_full(NULL, NULL, NULL, account_free);
    accounts->gids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    accounts->uids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return accounts;
}

void accounts_free(Accounts *accounts) {
    g_hash_table_unref(accounts->by_uid);
    g_hash_table_unref(accounts->gids);
    g_hash_table_unref(accounts->uids);
    record_free(accounts->expiries);
    g_free(accounts);
}

void accounts_forget(Accounts *accounts) {
    g_hash_table_remove_all(accounts->by_uid);
    g_hash_table_remove_all(accounts->gids);
    g_hash_table_remove_all(accounts->uids);
}

static void account_read_groups(Account *account, gid_t primary, const char *submit_group) {
    int count = 64;
    g_autofree gid_t *gids = g_new(gid_t, count);
    while (getgrouplist(account->name, primary, gids, &count) < 0)
        gids = g_renew(gid_t, gids, count);

    const struct group *submitters = *submit_group ? getgrnam(submit_group) : NULL;
    GString *text = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        g_string_append_printf(text, "%u|", gids[i]);
        account->may_submit |= submitters && submitters->gr_gid == gids[i];
    }
    account->groups = g_string_free(text, false);
}

static Account *account_read(const Daemon *daemon, uid_t uid) {
    Account *account = g_new0(Account, 1);
    const struct passwd *entry = getpwuid(uid);
    account->uid = uid;
    account->expires = -1;
    account->name = entry ? g_strdup(entry->pw_name) : g_strdup_printf("%u", uid);
    /* A user's own queue gives no right that the user lacks. */
    account->exists = entry || daemon->user_mode;
    if (!entry || daemon->user_mode) {
        account->groups = g_strdup("");
        return account;
    }
    account_read_groups(account, entry->pw_gid, daemon->queue->settings.submit_group);
    RECORD_FOREACH(user, record_of(daemon->queue->settings.services), "User")
        account->may_submit |= streq(user, account->name);
    const struct spwd *shadow = uid == 0 ? NULL : getspnam(account->name);
    account->expires = shadow ? shadow->sp_expire : -1;
    return account;
}

const Account *account_get(Accounts *accounts, uid_t uid) {
    Stamp stamps[G_N_ELEMENTS(files)] = {0};
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (stat(files[i], &status) == 0)
            stamps[i] = (Stamp){status.st_ino, status.st_ctim};
    Usec now = g_get_monotonic_time();
    bool changed = memcmp(stamps, accounts->stamps, sizeof stamps) != 0;
    if (changed) {
        memcpy(accounts->stamps, stamps, sizeof stamps);
        accounts->shadow_is_closed =
            !accounts->daemon->user_mode && access(SHADOW, R_OK) < 0 && errno == EACCES;
        g_clear_pointer(&accounts->expiries, record_free);
    }
    if (changed || now - accounts->since > FRESH_FOR) {
        accounts_forget(accounts);
        accounts->since = now;
    }

    Account *account = g_hash_table_lookup(accounts->by_uid, GUINT_TO_POINTER(uid));
    if (!account)
        g_hash_table_insert(accounts->by_uid, GUINT_TO_POINTER(uid),
                            account = account_read(accounts->daemon, uid));
    return account;
}

bool account_is_in(Accounts *accounts, const Account *account, const char *name) {
    char *number = g_hash_table_lookup(accounts->gids, name);
    if (!number) {
        const struct group *group = getgrnam(name);
        g_hash_table_insert(accounts->gids, g_strdup(name),
                            number = group ? g_strdup_printf("%u", group->gr_gid) : g_strdup("none"));
    }
    return text_in_list(number, account->groups);
}

int service_user(Accounts *accounts, Record settings, uid_t *uid, Fault *fault) {
    const char *name = record_get(settings, "User");
    void *known;
    if (g_hash_table_lookup_extended(accounts->uids, name, NULL, &known))
        *uid = GPOINTER_TO_UINT(known);
    else if (account_parse(name, uid, fault) < 0)
        return -EINVAL;
    else
        g_hash_table_insert(accounts->uids, g_strdup(name), GUINT_TO_POINTER(*uid));
    return 0;
}

int account_parse(const char *text, uid_t *uid, Fault *fault) {
    const struct passwd *entry = getpwnam(text);
    guint64 number = 0;
    if (!entry && !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL))
        return fault_invalid(fault, "there is no user \"%.80s\"", text);
    *uid = entry ? entry->pw_uid : (uid_t)number;
    return 0;
}

/* This holds up the daemon for one unit's start, once after each change of the account files. */
static int expiries_fetch(Accounts *accounts, Fault *fault) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fault_failed(fault, "cannot check whether accounts have expired: %m");
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 5}, sizeof(struct timeval));
    Link link;
    link_open(&link, ends[0], 16 * MIB);

    g_autofree char *program = path_beside_program("tranche-expiry");
    g_autofree char *unit = g_strdup_printf("tranche-%s-expiry-%" PRId64 ".service", accounts->daemon->name,
                                            g_get_monotonic_time());
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    int r = sd_bus_call_method(accounts->daemon->bus, SYSTEMD_MANAGER, "StartTransientUnit", &error, NULL,
                               "ssa(sv)a(sa(sv))", unit, "fail", 6, "Description", "s",
                               "Tranche account expiry check", "CollectMode", "s", "inactive-or-failed",
                               "CapabilityBoundingSet", "t", UINT64_C(1) << CAP_DAC_READ_SEARCH,
                               "StandardError", "s", "journal", "StandardOutputFileDescriptor", "h", ends[1],
                               "ExecStart", "a(sasb)", 1, program, 1, program, false, 0);
    close(ends[1]);
    Record days;
    if (r >= 0 && link_fill(&link) > 0 && link_receive(&link, &days) > 0)
        accounts->expiries = record_copy(days);
    link_close(&link);
    return accounts->expiries ? 0
                              : fault_failed(fault, "cannot check whether accounts have expired: %s",
                                             error.message ?: "tranche-expiry gave no answer");
}

int account_check(Accounts *accounts, const Account *account, Fault *fault) {
    if (!account->exists)
        return fault_set(fault, FAULT_DENIED, "there is no account with the uid %u", account->uid);
    bool ask = accounts->shadow_is_closed && account->uid != 0;
    if (ask && !accounts->expiries && expiries_fetch(accounts, fault) < 0)
        return -EINVAL;
    int64_t expires = ask ? record_number(record_of(accounts->expiries), account->name, account->expires)
                          : account->expires;
    if (expires >= 0 && g_get_real_time() / DAY >= expires)
        return fault_set(fault, FAULT_DENIED, "the account %s has expired", account->name);
    return 0;
}

tranche-worker(8)

# NAME

tranche-worker, tranche-logs, tranche-backup, tranche-expiry - the programs that
a Tranche queue starts

# DESCRIPTION

These are in _/usr/lib/tranche_, and are not run by hand.

*tranche-worker* runs one batch at a time as that batch's user, logs its output
and holds its result until the queue has stored it. It is reused for batches
with the same user, groups and limits, and leaves after five idle minutes.
Workers also host trigger plugins, and load plugins to describe them.

A batch starts with stdin from /dev/null, default signals, a process group of
its own and no other open file. It ends when its main process does; whatever
that leaves behind gets SIGTERM, and SIGKILL after *GracePeriod=*. No PAM
session is opened, so _limits.conf_ does not apply.

Stopping or killing a worker's unit cuts its batch off.

*tranche-logs* streams a batch's output to a client, and *tranche-backup* copies
the store. *tranche-expiry* reports account expiry dates on systems where
_/etc/shadow_ has mode 0, which the daemon cannot read.

# SEE ALSO

*tranched*(8), *tranchectl*(1)

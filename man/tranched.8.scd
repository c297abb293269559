tranched(8)

# NAME

tranched - the daemon of one batch queue

# SYNOPSIS

*systemctl* [*--user*] *enable --now tranche@*_QUEUE_

*/usr/lib/tranche/tranched* [*--user*] _QUEUE_

# DESCRIPTION

A queue is one daemon, one unit, one SQLite file and one bus name. Its name is a
lower-case letter and up to 31 of those, digits, *\_* and *-*. The bus starts the
queue *default* when it is first used.

As the unit *tranche@*_QUEUE_, the daemon runs batches in transient units named
*tranche-*_QUEUE_*-worker-...*, in one slice for each queue. Started in any other
way it runs them as its own children, for its own user only, and without *-p*
limits. A user's queue stops at logout unless *loginctl enable-linger* is on.

# STOPPING AND RESTARTING

*systemctl reload*, or SIGHUP
	Rereads the settings and the job files, and tries broken plugins again.

*systemctl restart*, a crash or an upgrade
	Running batches go on, and their outcomes are recorded.

*systemctl stop*, a shutdown, or SIGTERM outside the unit
	Running batches get SIGTERM and are cut off, as they also are by a lost
	worker or a power loss. Repeatable ones run again; the others become
	*interrupted*. *tranchectl drain* first avoids this.

When the machine goes down amid a stream of batches shorter than 25 ms, the next
few in line (one for each slot, four at most) count as cut off too.

# RIGHTS

Root and members of *SubmitGroup=* may submit. Owners control their own batches
and triggers. Anything else takes one of these polkit actions, whose rules can
look up the details *queue* and *job*. By default each asks for an
administrator's password.

*io.tranche.submit*
	Submit batches and add triggers.

*io.tranche.submit-as*
	Submit an installed job that runs as another user.

*io.tranche.approve*
	Approve or reject another user's batch without being in the step's group.

*io.tranche.read*
	Show another user's batch or trigger, and read its log.

*io.tranche.manage-batches*
	Control another user's batch or trigger; use a priority above 0.

*io.tranche.manage-queue*
	Pause, resume, drain, set and reload.

*io.tranche.call-service*
	Call a method whose role no group gives. It also has the details *service* and
	*role*.

The account and its right to submit are checked again at each start and firing.
A batch whose owner has lost either ends as a *technical-error*. At that point
polkit is asked about a process without a session, so a rule for submitting must
not depend on *subject.active*. A password stands for the batch or trigger that
it was given for.

# THE JOURNAL

A batch's output is logged under its own uid, with the fields *TRANCHE_QUEUE*,
*TRANCHE_BATCH*, *TRANCHE_JOB*, *TRANCHE_ATTEMPT*, *TRANCHE_STEP*, *TRANCHE_LINE*
and *TRANCHE_STREAM* (*stdout*, *stderr* or *log*). Changes of status have a
*MESSAGE_ID*, which *journalctl -x* explains.

	journalctl TRANCHE_QUEUE=default TRANCHE_BATCH=42

Anyone can write those fields. *tranchectl logs* also matches the uid and the
batch's random *TRANCHE_TOKEN*, and works for users who cannot open the journal.

A system queue is exempt from the journal's rate limit. A user's queue cannot
be, so it also keeps each batch's output in a file until the batch is removed.
Without systemd there is only that file.

# A FULL OR FAILING DISK

Submissions are refused with the cause. A small reserve is released so that
accepted work can go on. If nothing can be written, nothing starts, and results
wait until it can.

# BACKUP

*tranchectl backup* _FILE_ copies a live queue; it needs room for one copy beside
the store. To restore, stop the queue, delete _queue.db_, _queue.db-wal_ and
_queue.db-shm_, and put the copy there as _queue.db_. Batches that were waiting
in the copy will run, even if they have run since it was made.

# FILES

_/etc/tranche/queues/QUEUE.conf_, or _~/.config/tranche/queues/QUEUE.conf_
	The settings.

_/var/lib/tranche/QUEUE/queue.db_, or in _~/.local/state/tranche/QUEUE_
	The store. It holds the batches' environments, and must be on a local disk.

_/var/lib/tranche-services/QUEUE/SERVICE_, or _services_ beside a user's store
	A service's own files, such as attachments that wait. A backup lacks them.

_/usr/lib/tranche/ext_, _/usr/local/lib/tranche/ext_, _~/.local/lib/tranche/ext_
	Plugins; a later folder wins. The last is only for a user's own queue.

_/usr/lib/tranche/jobs_, _/etc/tranche/jobs_, _~/.config/tranche/jobs_
	Job files, in the same way.

# EXIT STATUS

78 if the name or the settings are wrong, or the store is from a newer version,
which is left untouched. The unit is not restarted then.

# SEE ALSO

*tranchectl*(1), *tranche.conf*(5), *io.tranche.Queue1*(5), *tranche-worker*(8)

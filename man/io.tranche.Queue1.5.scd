io.tranche.Queue1(5)

# NAME

io.tranche.Queue1 - the D-Bus interface of a Tranche queue

# SYNOPSIS

```
busctl call io.tranche.Queue1.default /io/tranche/Queue1 io.tranche.Queue1 \\
    Submit 'sa{sv}a{sv}' checksum 1 FILE s /etc/hosts 0
busctl call io.tranche.Queue1.default /io/tranche/Queue1/batch/1 io.tranche.Batch1 Wait
```

# DESCRIPTION

A queue has the bus name *io.tranche.Queue1.*_QUEUE_. The signatures and the
names of all arguments are in _/usr/share/dbus-1/interfaces_, and in
*busctl introspect*.

Times are microseconds since 1970, or 0 for none. Any value in an *a{sv}* may be
given as a string, or as *ay* if it is not UTF-8, and is returned in the same
way. Numbers and booleans may also be given as such, and lists as arrays.

Properties and signals are public. Parameters, command lines, reasons and
outputs go only to the owner or an authorized caller, and an environment to
nobody. *tranched*(8) says who may do what. A change is answered only once it is
on disk. Calls that wait have no time limit, so lift the client's, and call
again if the daemon restarts.

*Options* are the long options of *submit* in *tranchectl*(1) from *hold* on,
and these: *argv*, the command line of the job *command*; *environment*, a list
of _NAME_=_VALUE_; *umask*; and *relative-to*, the folder at which relative path
parameters start. A *filter* has the keys *status*, *job*, *owner*, *before* and
*newest-first*. A job file is submitted by name once it is installed or
saved.

# /io/tranche/Queue1

The interface *io.tranche.Queue1*, with the properties *Name*, *Version*,
*Paused*, *Slots*, *Running* and *Waiting*.

*Submit*, *SubmitCommand*
	Queue one batch, and give its id and path.

*SubmitMany*
	Queues several, all or none. A batch's own options override the common ones.

*SubmitEach*
	As *--each*. Every item ends in a NUL byte.

*ListBatches*
	Gives a page of (id, job, owner, status, priority, submitted, started, ended,
	reason, summary), of at most 1000. Pass 0 as _after_, and then the _next_ of
	the page before, until that is 0. A page may be empty before the end.

*ControlBatches*
	Does *abort*, *restart*, *hold*, *release* or *remove* to one page of what a
	filter matches.

*ListJobs*, *ListPlugins*, *ListTriggerTypes*
	(name, version, description, path); (file, state, reason, offers); (name,
	version, description, passes, settings).

*AddTrigger*, *FindTrigger*
	Give a trigger's id and path. The job is "" for one that acts by itself.

*ListTriggers*
	(id, name, owner, type, job, state, last fired, next firing, reason).

*Describe*
	The queue's state, counts and settings.

*WaitIdle*
	Returns when nothing is waiting or running.

*Pause*, *Resume*, *Drain*, *Set*, *Reload*
	As the verbs of the same names. *Reload* gives the problems of job files.

*ListApprovals*
	(batch, job, owner, step, message, group, expiry), of one batch or with 0 of
	all.

*Backup*
	Gives a descriptor from which to read a copy of the store.

*ListServices*
	(name, version, state, user, detail, path).

*ListStatistics*
	(job, status, batches now, batches ever, time of the last); and for each job,
	since when its oldest batch that is due has waited.

*ListOutcomes*
	(hour, status, batches that ended), for the last week.

*ListSlots*
	The next five slots of a schedule with these settings.

*SaveJob*, *ListSavedJobs*, *ListJobVersions*, *ExportJob*, *RemoveJob*
	As *tranchectl job*. The lists have (name, version, time, comment). The version
	0 is the last. *Submit*, *SubmitEach* and *AddTrigger* take a saved job's name.

*CreateToken*, *ListTokens*, *RevokeToken*
	As *tranchectl token*. The list has (id, name, owner, role, created, expires).

*Authenticate*
	From now on, this connection acts as the token does.

*Tick*
	Called by the schedules' timers.

*BatchesChanged* (signal)
	The latest status of each batch that changed in the last 50 ms, or
	*removed*. An id of 0 means that there were too many to name.

*TriggersChanged* (signal)
	One was added or removed, or changed its state.

# /io/tranche/Queue1/batch/ID

The interface *io.tranche.Batch1*, with the properties *Id*, *Job*, *Owner*,
*OwnerUid*, *Status*, *Priority*, *Progress* (per cent), *SubmittedAt*,
*StartedAt* and *EndedAt*. Ids are never reused. Introspection lists only the
first 100 open batches, and the rest are there all the same.

*Wait*
	Gives the final status.

*Describe*
	What *tranchectl --json show* prints.

*OpenLog*
	Gives a pipe. Each line is the time, the attempt, the line's number, its
	stream, its priority, *.* (or *+* if it goes on in the next), its step and its
	text, separated by tabs. A line that starts with *end* is the last. If the pipe
	closes before it, open it again with the options *after-attempt* and
	*after-line*. The option *follow* keeps it open until the batch is over.

*ListSteps*, *ListStepsAfter*
	A page of the tree, as in *tranchectl --json show*. Pass _next_ on until it
	is empty. A running pipeline has *rows*, *rows_per_second* and *left_usec*.

*Approve*, *Reject*
	The step may be "" if only one is waiting.

*RestartWith*
	Takes changed parameters, and the option *fresh*.

*Abort*, *Restart*, *Hold*, *Release*, *Remove*, *SetPriority*
	*Abort* returns at once, and a running batch ends when its processes have.

# /io/tranche/Queue1/job/NAME

The interface *io.tranche.Job1*, with the properties *Name*, *Version*,
*Description*, *Parameters*, *Restartable*, *Abortable*, *Repeatable*, *User* and
*Steps* (depth, name, kind), and the method *Submit*. The name is escaped as by *sd_bus_path_encode*(3).

# /io/tranche/Queue1/trigger/ID

The interface *io.tranche.Trigger1*, with the properties *Id*, *Name*, *Owner*,
*Type*, *State*, *LastFired* and *NextFire*.

*Describe*, *Enable*, *Disable*, *Fire*, *Backfill*, *Remove*
	As the verbs of *tranchectl trigger*.

*Change*
	Replaces its settings and parameters, and those options that are given. It
	keeps its state. Only for the owner.

*FireWith*
	Fires with values, such as *FILE*. Only for the owner and root.

*Explain*
	Says why a file has or has not fired.

# /io/tranche/Queue1/service/NAME

The interface *io.tranche.Service1.*_NAME_, with *\_* for *-*, and the methods
that the plugin declares: see *tranche-service*(3).

# ERRORS

Each names the thing and the cause in its message.

*io.tranche.Error.InvalidArgument*, *.LimitExceeded*
	The request is wrong or too large. Nothing was queued.

*io.tranche.Error.NoSuchJob*, *.NoSuchBatch*, *.NoSuchTrigger*, *.NoSuchService*, *.AlreadyExists*, *.BadToken*
	As they say. So does *org.freedesktop.DBus.Error.UnknownMethod*.

*io.tranche.Error.WrongStatus*, *.RefusedByJob*
	The batch's status, or its job, does not allow it.

*io.tranche.Error.StoreFailed*, *.Failed*
	The disk is full or failing; anything else.

*org.freedesktop.DBus.Error.AccessDenied*, *.InteractiveAuthorizationRequired*
	Not allowed; allowed only with a password.

# SEE ALSO

*busctl*(1), *tranchectl*(1), *tranched*(8), *tranche-rpc*(8)

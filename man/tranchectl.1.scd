tranchectl(1)

# NAME

tranchectl - submit and manage batches

# SYNOPSIS

*tranchectl* [_OPTIONS_] _VERB_ ...

# DESCRIPTION

A *job* is something that can be run. A *batch* is one queued run of a job, and
runs as the user who submitted it. A plain command line is the job *command*.
Wherever a _JOB_ is named, a file _NAME_*.yaml* will do: see *tranche.job*(5).

Root and members of the queue's *SubmitGroup=* may submit. Owners control their
own batches. Everything else asks polkit; see *tranched*(8).

# OPTIONS

*-q*, *--queue* _NAME_
	The queue. The default is $TRANCHE_QUEUE, or else *default*.

*--user*
	Your own queue, on your user bus.

*-H*, *--host* [_USER_@]_HOST_[:_PORT_]
	Runs the same words there, over *ssh*(1). Files, the directory and the
	environment are then those of that machine.

*--json*
	Print JSON. Times are RFC 3339 in UTC, or null. Bytes that are not UTF-8
	appear as \\xNN. *logs* prints an object for each line.

*-h*, *--help*; *--version*
	With a verb, *--help* lists that verb's options.

A _SPAN_ is like *30s*, *5min* or *"1h 30min"*; a bare number is seconds. A
_TIME_ is like *"2027-01-31 22:00"* with an optional zone, *22:00* (the next
one), *tomorrow*, *+10min* or *@SECONDS*.

# SUBMITTING

*submit* [_OPTIONS_] _JOB_ [_KEY_=_VALUE_...]++
*submit* [_OPTIONS_] [_KEY_=_VALUE_...] *--* _COMMAND_ [_ARG_...]

Queues a batch and prints its id, which by then is on disk. A command runs in
your current directory, with your environment and file mode mask. A job runs in
your home directory, and its relative paths start from the current one.

*--wait*, *--follow*
	Wait for the end. *--follow* also prints the output.

*--params* _FILE_
	Parameters, one _KEY_=_VALUE_ a line. Blank lines, *#* comments, a leading
	*export* and one pair of quotes around a value are dropped. Nothing is
	expanded. A value needs the quotes if a blank and *#* follow. The command line
	wins.

*--each* _FILE_
	One batch for each line that is not blank, all or none; *-* is stdin. The
	line is the parameter *ITEM*, and replaces *{}* in arguments, parameters,
	*--lock* and *--unique*. In the script of a shell's *-c* it would become
	code, so *{}* is refused there: write *"$ITEM"*.

*--null*
	The items of *--each* end in NUL, as from *find -print0*. Only then may one
	end in a blank.

*--hold*
	Queue it as held.

*--priority* _N_
	From -1000 to 1000; higher starts first. Above 0 takes the polkit action
	*io.tranche.manage-batches*.

*--at* _TIME_
	Start no earlier.

*--after* _ID_,...
	Start when those have succeeded. If one does not, this batch is aborted.

*--after-any* _ID_,...
	Start when those have ended, however they did.

*--timeout* _SPAN_
	End an attempt that takes longer, as a *technical-error*.

*--retry* _N_, *--retry-delay* _SPAN_
	Try again up to _N_ times after an error of either kind. The delay starts
	at one second by default, and doubles up to an hour.

*--retry-on* *any*|*technical-error*
	Which errors those are.

*--notify* _LINE_
	Who gets mail about it: see *tranche-mail*(7).

*--warn-exit* _CODE_,...
	Count these exit codes as *finished-with-warnings*.

*--lock* _NAME_
	Never run beside another batch of the same user with this lock. It is held
	from the start to the final status, between retries too.

*--unique* _KEY_
	If you already have a batch with this key, print its id and queue nothing.
	That includes one that has ended, until it is removed or expires.

*--repeatable*
	It is safe to run again from the start if it is cut off. Otherwise it
	becomes *interrupted*.

*--slots* _N_
	Take several slots. Batches behind it do not overtake it.

*--directory* _PATH_
	Run there.

*-p*, *--property* _NAME_=_VALUE_
	A limit, as in *systemd.resource-control*(5) and *systemd.exec*(5):
	*MemoryMax* and *MemoryHigh* (8M or more), *CPUQuota* (a percentage),
	*CPUWeight* and *IOWeight* (up to 100), *TasksMax*, *Nice* (0 or more),
	*PrivateTmp* or *PrivateNetwork*. The worker counts against them too, and
	batches with the same limits may share a private /tmp one after another.

*run* [*--params* _FILE_] _JOB_ [_KEY_=_VALUE_...] | [_KEY_=_VALUE_...] *--* _COMMAND_...

Runs a job on this terminal, with no queue, and prints its outputs. Killing
*run* ends the work. With *--json*, the job's own stdout goes to stderr.

*--state* _FOLDER_
	Keep the steps and the job's state there, so that the same command resumes a
	run that did not finish. *--fresh* starts over.

*--approve*, *--reject*, *--comment* _TEXT_
	Answer what the last run with this *--state* asked.

*--plugin* _PATH_
	Load this plugin, or those in this folder, before the installed ones. *check*,
	*graph* and *preview* take it too.

*--debug*
	Each process that has loaded one of those prints its id and waits for a
	debugger to attach.

*check* _FILE_, *graph* _FILE_, *schema*

Report all that is wrong with a job file, with status 2 if anything is; write its
steps and stages for *dot*(1); write the JSON Schema of job files. With the
parameters as _KEY_=_VALUE_, the first two also know the columns of input files.
With *--json*, *graph* gives the steps and stages with their lines, columns and
wires, and the problems.

*preview* [*--step* _NAME_] [*--stage* _STAGE_[._PORT_]] [*--rows* _N_] _FILE_ [_KEY_=_VALUE_...]

Shows the columns and first rows (10) of a pipeline's stage, and writes nothing.
_STAGE_ is a name, a type or a number; by default it is the last.

These verbs and *run* keep what plugins offer in _~/.cache/tranche_.

# SAVED JOBS

The queue keeps each user's own jobs, with all their versions. *submit* and
*trigger add* take such a job's name, before an installed job's. No other user
sees it. Its batches are called _NAME_.yaml, keep the version that they were
submitted with, and run in your home unless it or *--directory* says otherwise.
Triggers follow the last version. It cannot have *user* or *triggers*.

*job save* [*--comment* _TEXT_] _FILE_ [_NAME_]
	Checks it, and prints its version. The name is by default the file's.

*job list*, *job history* _NAME_, *job export* _NAME_ [_VERSION_], *job remove* _NAME_
	List them; list one's versions; print one; remove one that no trigger uses.

# LOOKING

*list* [_FILTER_] [*-a*, *--all*] [*-n*, *--limit* _N_]
	Lists batches that have not ended, or with *--all* every one. With no
	option, the table stops at 20. Another user's command and reason are blank.

*show* _ID_
	The status and its reason, the request, outputs, steps, attempts, and who did
	what. A running pipeline has its rows, rate and time left, which it also logs.
	Peak memory is that of the largest single process.

*logs* [*-f*, *--follow*] [*--stream* *stdout*|*stderr*|*log*] [*--step* _NAME_] _ID_
	The batch's own output, of all its attempts. It says on stderr if the
	journal has already discarded some.

*wait* _ID_... | *--all*
	Waits for a final status. *--all* returns, with status 0, when nothing is
	waiting or running.

*status*, *queues*, *jobs* [_JOB_], *plugins*
	The queue's counts and settings; all running queues; the jobs, or one with
	its parameters; each plugin file, and why any is broken or skipped.

*wait* and *logs* ride through a restart of the daemon, and give up after it has
been away for two minutes.

A _FILTER_ is any of *--status* _S_,..., *--job* _JOB_, *--owner* _USER_,
*--before* _TIME_ (of submission) and *--newest-first*. Besides the statuses,
_S_ may be *open*, *final*, *succeeded* or *failed* (the two errors and
*interrupted*).

# CONTROLLING

*abort*, *restart*, *hold*, *release*, *remove* _ID_... | _FILTER_ | *--all*
	*abort* sends SIGTERM to every process of the batch, and SIGKILL after
	*GracePeriod=*. *restart* keeps the id and adds an attempt. *remove* forgets
	a batch that is not running.

	A filter covers only your own batches unless it has *--owner*; for root it
	covers everyone's. Without *--status*, *restart* takes the failed ones and
	*remove* those that have ended.

*restart* [*--fresh*] _ID_... [_KEY_=_VALUE_...]
	Changes parameters. *--fresh* also forgets the steps that have finished.

*approvals* [_ID_]
	Lists the requests that you may answer or see.

*approve*, *reject* [*--comment* _TEXT_] [*--step* _NAME_] _ID_...
	Answers a request; *--step* says which, if a batch has several.

*priority* _N_ _ID_...
	Changes the priority of waiting or held batches.

*pause*, *resume*, *drain*
	A paused queue accepts batches and starts none, across restarts too. *drain*
	pauses it and returns when the running ones have ended.

*set* _SETTING_=_VALUE_..., *reload*
	See *tranche.conf*(5).

*backup* _FILE_
	Writes a consistent copy of the store; for root only. See *tranched*(8).

# SERVICES AND TOKENS

*call* [_SERVICE_ [_METHOD_ [_KEY_=_VALUE_...]]]
	Calls a method, and prints its results. A key of a list may be given several
	times. With fewer words it lists the services, or one's methods.

*token create* [*--role* *monitor*|*sender*|*admin*] [*--expires* _SPAN_] _NAME_
	Prints a token for *tranche-rpc*(8), which cannot be shown again. By default it
	is a monitor's, and does not expire.

*token list*, *token revoke* _NAME_|_ID_
	Your own; for root, everyone's.

# TRIGGERS

See *tranche-triggers*(7). A _NAME_ is one of your own triggers; another user's
is _USER_/_NAME_.

*trigger add* _NAME_ _TYPE_ [*-o*, *--option* _SETTING_=_VALUE_]... [_OPTIONS_] _JOB_... | *--* _COMMAND_...
	Takes *--params* and the options of *submit* from *--hold* on, but for
	*--at*, *--after* and *--after-any*.

*trigger list*, *trigger types*
	The triggers; the types with their settings.

*trigger show* _NAME_ [_FILE_]
	Its state, next firings and history; or why a file has or has not fired.

*trigger enable*, *trigger disable*, *trigger remove* _NAME_...
	Batches that it has submitted are not affected.

*trigger fire* _NAME_ [_KEY_=_VALUE_...]
	Submits its batch now. A *file* trigger needs *FILE*.

*trigger backfill* _NAME_ _FROM_ _TO_
	Queues each past slot of a schedule in that range that has no batch in the
	store. A date as _TO_ includes that whole day.

# STATUSES

*waiting*, *held*, *running*, *awaiting-approval*
	Not final. *show* says what a waiting batch waits for.

*finished*, *finished-with-warnings*
	It succeeded. For a command, it exited with 0 or a *--warn-exit* code.

*functional-error*
	The work refused its input. For a command, any other exit code.

*technical-error*
	It could not start, died of a signal, timed out or ran out of memory.

*aborted*
	By a person, or because a batch that it needed did not succeed.

*interrupted*
	It was cut off and may have done part of its work. It is kept, and not run
	again, until someone restarts or removes it.

# EXIT STATUS

0 on success, 1 if a batch that was waited for did not succeed, and 2 if the
call failed.

# SEE ALSO

*tranched*(8), *tranche.conf*(5), *tranche.job*(5), *tranche-stock-jobs*(7),
*tranche-triggers*(7), *tranche-pipelines*(7), *io.tranche.Queue1*(5), *tranche-plugin*(3)

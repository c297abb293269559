tranche-plugin(3)

# NAME

tranche-plugin - write jobs, step types and triggers for Tranche

# SYNOPSIS

```
#include <tranche/plugin.h>

TRANCHE_PLUGIN(TRANCHE_JOBS(jobs), TRANCHE_TASKS(tasks), TRANCHE_TRIGGERS(triggers));
```

*cc -shared -fPIC -o hello-plugin.so hello.c*

# DESCRIPTION

A plugin is a shared object whose name ends in *-plugin.so*. It links against
nothing of Tranche. The header is C99, also compiles as C++, and has the exact
contract of each call. Short examples are in
_/usr/share/doc/tranche/examples/plugin_.

Put the file into one of the folders that *tranched*(8) lists. The next call
finds it, and a replaced file too; replace it by a rename, as *install* does. A
system queue loads only files that root alone can change. *tranchectl plugins*
says why a file is not in use, and *tranchectl run --plugin* tries one from its
build folder. The pkg-config file *tranche* has the folder as *plugindir*, and
_/usr/share/doc/tranche/plugin-tutorial.md_ leads from an empty folder to a package.

Plugin code never runs in the daemon. It is first loaded by an unprivileged user
to be described, which may take five seconds, and then as the user of each batch
or trigger. A crash or a call of *exit*(3) fails that batch alone.

Structs only grow at their end, and the descriptor records their sizes. A plugin
runs on any host with the same *TRANCHE_ABI* that has the calls that it uses.
*TRANCHE_HOST_HAS* says whether an older host has one. A host passes over members
and lists that it does not know, and takes those that a plugin lacks as zero.

# PARAMETERS

A *TrancheParam* has a name, a type, and perhaps a default, choices, bounds and
the flags *TRANCHE_REQUIRED*, *TRANCHE_LIST* and *TRANCHE_WRITES_INTO*. Values
are checked at submission. Users may write a name in any letter case.

The types are *string*, *bytes*, *integer*, *decimal*, *float*, *boolean*,
*date*, *timestamp*, *duration*, *size*, *path*, *choice* and *secret*. A secret
is given as a file's name; the getter reads that file with the batch's own
rights, so the value is never stored or shown.

*tranche_get_string*, *tranche_get_item*
	The value as text, or one item of a list; NULL if there is none.

*tranche_get_integer*, *tranche_get_boolean*, *tranche_get_float*
	Times and durations are microseconds, and sizes bytes.

# JOBS

A *TrancheJob* has up to four calls. Each but the last returns
*TRANCHE_FINISHED*, *TRANCHE_FINISHED_WITH_WARNINGS*, *TRANCHE_FUNCTIONAL_ERROR*
or *TRANCHE_TECHNICAL_ERROR*, and an error ends the batch.

*after_submit*
	Soon after the batch is queued, even if it is held, without a slot and in a
	process of its own. After a crash of the queue it may be called again.

*init*
	In the fresh process of an attempt, while the status is still *waiting*. If
	it is cut off it is simply run again, so it must do nothing that cannot be.

*execute*
	Under *running*.

*finish*
	Once the result is stored; not if the process has died. It keeps the slot.

*after_submit* and *finish* may each take a minute. The job's flags are its say:

*TRANCHE_JOB_NO_RESTART*, *TRANCHE_JOB_NO_ABORT*
	Refuse a restart or a retry once it has started; refuse an abort while it
	runs. A timeout and a stop of the queue still end it.

*TRANCHE_JOB_REPEATABLE*
	Run it again if it is cut off.

*TRANCHE_JOB_POLLS_STOP*
	SIGTERM does not kill it, and sets *tranche_stopping* instead. It should then
	return an error within *GracePeriod=*.

These are for any call:

*tranche_result*
	Gives the reason for a result.

*tranche_log*
	At *TRANCHE_ERROR*, *TRANCHE_WARNING*, *TRANCHE_INFO* or *TRANCHE_DEBUG*.
	What a job prints is logged as well.

*tranche_output*, *tranche_progress*
	Set a named output of the batch; say how far it is.

*tranche_id*, *tranche_attempt*, *tranche_set_data*, *tranche_data*
	The batch's or trigger's id; the attempt; a pointer of the plugin's own.

*tranche_state_get*, *tranche_state_set*, *tranche_state_swap*, *tranche_state_each*
	State that all runs of the job share. A swap sets a value only if no other
	run has changed it.

# STEPS

In place of *execute*, a job may have *build*, which makes the tree that a job
file would, with the keys of *tranche.job*(5).

*tranche_add_map*, *tranche_add_list*
	Add a node and give it.

*tranche_add_text*, *tranche_add_formula*
	Add a value as it is; or one in which *${...}* is filled in.

A *TrancheTask* is a type of step, with typed inputs and outputs and the calls
*run* and *rollback*. Each call has a fresh process. It has the calls of a job,
and these:

*tranche_checkpoint*, *tranche_resume_data*
	Store the step's own data; get it back on a retry, a restart or an approval.

*tranche_error_code*
	Names the error for *catch* and *retry*.

*tranche_bound_text*
	The values of the placeholders in inputs that have the flag *TRANCHE_SQL*.

*tranche_exit*
	Ends the whole job with a result.

*tranche_ask_approval*, *tranche_approver*, *tranche_approval_comment*
	Park the batch. Once it is approved, *run* is called again.

# TRIGGERS

A *TrancheTrigger* is a type of trigger. All the triggers that one user has from
one plugin share a process and a thread, so calls should be short. After an
error, a crash or *TriggerTimeout=*, the trigger starts again from its saved
state, after a delay that doubles up to a minute. It is also started again when
the queue restarts, and within 30 seconds of a change to the plugin's file or to
its owner's groups.

*start*, *execute*, *stop*
	*execute* is called after *start*, then every three seconds, and whenever
	*tranche_watch* or *tranche_wake* asks for it.

*ended*, *explain*
	A batch with a tag has ended; someone asks why a thing has not fired.

*tranche_state_get*, *tranche_state_set*, *tranche_state_each*
	Saved state. What is set before a submit is stored with that batch, or not at
	all, which is how to fire exactly once.

*tranche_submit*
	Submits the trigger's job with values that *passes* declares. It does not
	wait. If the queue refuses, the trigger starts again from its saved state.

*tranche_trouble*
	Shows the trigger as failing while it goes on.

With the flag *TRANCHE_TRIGGER_FILLS_BRACES* the first value replaces *{}*. With
*TRANCHE_TRIGGER_NEEDS_NO_JOB* a trigger can be added without a job.

# SEE ALSO

*tranche-stage*(3), *tranche-service*(3), *tranched*(8), *tranche-triggers*(7), *tranchectl*(1)

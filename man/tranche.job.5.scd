tranche.job(5)

# NAME

tranche.job - jobs as trees of steps, in YAML

# SYNOPSIS

*tranchectl* *check*|*run*|*submit* _FILE_*.yaml* [_KEY_=_VALUE_...]

# DESCRIPTION

A file that is submitted is read by the submitter and stored with the batch,
which keeps that definition and its parameters. Its steps run in the submitter's
current directory and environment. A longer example is in
_/usr/share/doc/tranche/examples/jobs_.

A value is text until its key gives it a type, so *no*, *02:30* and *010* stay
as they are. *${*_EXPRESSION_*}* in a value is filled in, and the result is never
split or read again; *$${* stands for *${*. Conditions are expressions by
themselves: see *tranche-expressions*(7). Write expressions on lines of their
own, because YAML splits at commas within braces, and strips outer quotes.

For completion in an editor, give it the output of *tranchectl schema*.

# THE JOB

*steps*
	Run one after another, until one fails.

*params*
	Each has a *type* (see *tranche-plugin*(3)) and perhaps a *description*,
	*default*, *required*, *choices*, *min* and *max*. _NAME_*:* _TYPE_ is short
	for that. Commands get them as environment variables. For a *secret* that is
	the file's content; an expression sees only the file's name.

*outputs*
	The batch's outputs, as expressions.

*env*, *description*, *version*
	Variables for every step; text for people.

The options of *submit* that do not concern one single batch are keys too, such
as *lock*, *timeout*, *retry*, *repeatable*, *directory* and *property*.

# TASKS

## run

A command line, with no shell. It gives outputs as _KEY_=_VALUE_ lines in the
file $TRANCHE_OUTPUT; _KEY_+=_VALUE_ adds a line to one. *outputs* may declare
them all with their types, and *warn-exit* lists exit codes that count as
warnings. Processes that a step leaves behind are ended with it.

```
params:
  WHO: {default: world}
steps:
  - run: [echo, "Hello, ${upper(WHO)}"]
# prints: Hello, WORLD
```

## shell

The same with a script for *sh -e*. Nothing is filled in, so pass values in *env*.

```
steps:
  - name: count
    shell: echo rows=21 >>"$TRANCHE_OUTPUT"
    outputs: {rows: integer}
  - shell: echo "$TOTAL"
    env:
      TOTAL: ${steps.count.rows * 2}
# prints: 42
```

## pipeline

Streams rows through stages, with checkpoints: see *tranche-pipelines*(7).

```
steps:
  - name: sum
    pipeline:
      - generate: 100
      - filter: n % 2 = 0
      - group: {compute: {total: sum(n)}}
      - set-outputs
  - run: [echo, "${steps.sum.total} from ${steps.sum.read} rows"]
# prints: 2550 from 100 rows
```

## job

Runs another job within this batch, as this batch's user, with *params*. Its
outputs are the step's. A plugin's step type is written *-* _TYPE_*:* with a map
of its inputs.

```
steps:
  - shell: printf abc >letters
  - {name: sum, job: checksum, params: {FILE: letters}}
  - run: [echo, "${left(steps.sum.sha256, 8)}"]
# prints: ba7816bf
```

## set-state

Saves values for all later runs of the job by the same user, as *state.*_KEY_.
If another run changes a value that an expression has read, the expression is
evaluated again. A submitted file is known by its base name.

```
steps:
  - set-state:
      runs: coalesce(state.runs, 0) + 1
  - run: [echo, "run ${state.runs}"]
# prints: run 1
```

## approve

Steps that are running finish. The batch is then *awaiting-approval*, with no
slot and no process, until *tranchectl approve* or *reject*. With a *group*, a
member of it decides, and never the submitter; without one, the owner may. So
may anyone else who has the polkit action *io.tranche.approve*. The step fails
with the code *rejected*, or *expired* after *expires*. Meanwhile the batch keeps
its *lock*, and timeouts start anew when it goes on.

```
steps:
  - name: sign-off
    approve: {message: "Pay 12 invoices?", expires: 3d}
  - run: [echo, "paid: ${steps.sign-off.comment}"]
# prints: paid: checked
```

## exit

Ends the job with a *status*. Steps that are running finish, and only *finally*
steps start.

```
steps:
  - if: NOT file_exists('orders.csv')
    exit: {status: finished, message: no orders today}
  - run: [echo, loading]
# prints:
```

# CONTAINERS

## steps

```
steps:
  - directory: /
    steps:
      - run: [pwd]
# prints: /
```

## parallel

At most *limit* at once. A step's *needs* names others of the same *parallel*
that must succeed first. After a failure the rest still run, unless *fail-fast*
is set.

```
steps:
  - limit: 2
    parallel:
      - {name: extract, run: [echo, extract]}
      - {name: report, needs: [extract], run: [echo, report]}
# prints: extract report
```

## choose

```
steps:
  - choose:
      - when: weekday(DATE '2027-01-03') = 7
        steps: [run: [echo, full]]
      - otherwise: [run: [echo, incremental]]
# prints: full
```

## for-each

Over *items*, a *range* of integers or dates, the *files* that match a pattern,
or the lines of an *output* (or its parts between *separator*). The items are
fixed when the loop starts. Each is *item* in expressions and $ITEM in commands.
*parallel* is how many run at once, and more than *max* items are an error. After
a failure the rest still run, unless the step has *fail-fast*. With *spread*, the
items use a whole cluster: see *tranche-slurm*(7).

```
steps:
  - for-each:
      range: 2027-02-28..2027-03-01
      steps:
        - run: [echo, "${item}"]
# prints: 2027-02-28 2027-03-01
```

## while

Tests before each turn. More than *max* turns (1000) are an error. *delay* is a
pause between turns.

```
steps:
  - while:
      test: NOT file_exists('ready')
      steps: [shell: touch ready; echo once]
# prints: once
```

## until

The same, but tests after each turn.

```
steps:
  - until:
      test: steps.poll.lines = 2
      delay: 10ms
      steps:
        - name: poll
          shell: echo again | tee -a seen; echo lines=$(wc -l <seen) >>"$TRANCHE_OUTPUT"
# prints: again again
```

## try

*catch* is steps, or clauses of which the first with the error's code under *on*
runs. *finally* runs however the rest ends. After an abort or a timeout it has
*finally-timeout* (5min).

```
steps:
  - try:
      - shell: exit 75
    catch:
      - on: [75, timeout]
        steps: [run: [echo, "busy (${error.code})"]]
    finally:
      - run: [echo, released]
# prints: busy (75) released
```

An error's code is a command's exit code, a plugin's own code, or one of
*signal*, *timeout*, *value* (an expression or an output was wrong), *limit*,
*rejected*, *expired* and *rollback*. *functional-error* and *technical-error*
stand for every error of that kind.

# ON ANY STEP

*name*, *description*
	A name is unique in the file.

*if*
	Skip the step unless this is true.

*retry*
	Up to *times* more tries, perhaps only *on* some codes. *delay* (1s) doubles.

*timeout*
	For each try.

*on-failure*
	*stop*, or *continue* with a warning.

*rollback*
	Steps that undo this one. They run when it fails or is aborted, before each
	retry, and before a task that was cut off runs again.

*repeatable*
	It, and the steps within it, may run again unasked after being cut off.

*on-restart*
	*resume*; or *redo* to run all of a container again after it has failed.

*directory*, *env*
	Also for the steps within it.

# RESTARTS

Each step's start and end are on disk before the next begins. *tranchectl
restart* and the job's *retry* keep the steps and turns that have finished, with
their outputs. A batch that was cut off goes on by itself, unless a step that is
not *repeatable* was running; then it is *interrupted*.

*restart --fresh* starts over. It is needed for a batch that has finished, and to
change parameters after an approval.

# INSTALLED JOBS

_NAME.yaml_ in one of the folders that *tranched*(8) lists is the job _NAME_. It
runs in its user's home directory. A change takes effect at *tranchectl reload*.
A broken file is reported, and its last good version and triggers stay in force.

*user*
	The job runs as this user. For anyone else but root, submitting it takes the
	polkit action *io.tranche.submit-as*, and only its parameters and the options
	that concern its place in the queue can be given.

*triggers*
	It needs *user*. Each has one type from *tranche-triggers*(7) as a key, with
	its settings; and perhaps a *queue* (default), a *name*, *params* and options
	of *submit*. *check* reports steps that are seen to write into the watched
	folder.

```
user: etl
params:
  FILE: path
steps:
  - run: [gzip, --test, "${FILE}"]
triggers:
  - file: {path: /srv/drop, match: "*.gz", done: /srv/done}
```

# SEE ALSO

*tranche-expressions*(7), *tranche-pipelines*(7), *tranchectl*(1),
*tranche-plugin*(3)

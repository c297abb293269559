tranche-triggers(7)

# NAME

tranche-triggers - folders, schedules and other things that submit batches

# SYNOPSIS

```
tranchectl trigger add inbox file -o path=in -o match='*.csv' -o done=done -- wc -l {}
tranchectl trigger add archive file -o path=spool -o min-size=100M move TO=archive
tranchectl trigger add nightly schedule -o calendar=02:30 -o timezone=Europe/Berlin -- date
tranchectl trigger add alert batch -o status=failed -- sh -c 'logger "batch $BATCH: $STATUS"'
```

# DESCRIPTION

A trigger belongs to the user who added it, and its batches run as that user. A
firing and its batch are stored together or not at all. A command gets the
values that the trigger passes as variables; a job gets those that it declares.

A trigger is *starting*, *active*, *disabled*, *elapsed* (a schedule with no more
slots), or *failing* with a reason. A failing trigger tries again by itself, at
least once a minute. Its history keeps the last 100 entries.

# file

Fires once for each regular file, and again when a file of that name has new
content. It passes *FILE*, the absolute path, which also replaces *{}*. Files
that are there when it is added fire too.

A file that is renamed into the folder fires at once. One that is written in
place fires when it is closed and has been unchanged for *settle*. Only a rename
or a marker can prove that an upload did not break off.

*path*
	The folder. It is watched with the owner's rights, and may be missing for a
	while.

*match*, *exclude*
	Shell patterns, in any letter case, and as many as needed. One with a slash
	is for the path below the folder. Hidden names and those of unfinished
	uploads (_.tmp_, _.part_, _.filepart_, _.crdownload_ and the like) are
	ignored unless a *match* spells out the dot or the ending.

*recursive* (no)
	Also the folders below, but not links to folders.

*settle* (2s), *min-size*
	How long a file must be unchanged, and how large it must be.

*marker*
	Wait for another file, which must not be older. *.done* means the file's
	name with that ending; *{stem}.ok* replaces its extension; *READY* is one
	marker for its whole folder. With a marker, *settle* does not apply.

*poll*
	Scan this often instead of using inotify. A network file system is polled
	every 5 seconds by itself. A poll cannot see writers on other machines.

*done*, *failed*
	Move the file there when its batch has succeeded, or has ended in an error.
	Nothing is overwritten: a second _a.csv_ becomes _a.1.csv_. The file of an
	aborted or interrupted batch stays. To run a failed file again, move it
	back.

Just before the batch starts, the file is checked once more. If it has gone or
become a link, the batch is a *technical-error*. If it has new content, the
batch is aborted in favour of the new one. Whoever can write to the folder can
still swap the file after that, while the job runs.

The kernel tells only a file's owner whether it is open for writing. Other
users' files are followed through their events, so a writer that opened its file
before the trigger first saw it, and then pauses for longer than *settle*, is
not noticed. If the trigger stops while such a file is open, the file must be
unchanged for a minute after it starts again.

# schedule

Fires at each slot, and passes *SCHEDULED*: the slot's time, such as
2027-03-28T03:00:00+02:00, or its date if the job declares a date. The next slot
is a timer named *tranche-*_QUEUE_*:*_NAME_*-...* in *systemctl list-timers*.

*calendar*
	As *OnCalendar=* in *systemd.time*(7), to the whole second.

*cron*
	As in *crontab*(5), with an optional sixth field for the year.

*timezone*
	By default the machine's.

*missed* (latest)
	After an outage, make up for the *latest* slot, for *all*, or for *none*.

*overlap* (queue-one)
	While an earlier batch has not ended: *queue-one* lets one wait and skips
	the rest, *skip* skips the slot, *queue* lets all wait, and *replace* aborts
	the earlier one. A schedule's batches never run side by side.

A slot in the hour that daylight saving skips fires at the change. One in the
hour that is repeated fires once, unless the schedule also runs in the hours
before and after: then it keeps its pace.

# batch

Fires when a batch reaches a final status, which is after its retries. It passes
*BATCH* and *STATUS*. It sees its owner's batches; root's sees everyone's.

*job*
	Only batches of this installed job.

*status* (final)
	A final status, *succeeded*, *failed* or *awaiting-approval*; it may be given
	several times.

Such triggers cannot loop. One never fires for a batch that stems from itself.
It fires for a batch from another *batch* trigger only if *job* is set, and is
not the job that it submits.

# SEE ALSO

*tranchectl*(1), *tranche-stock-jobs*(7), *tranche-plugin*(3)

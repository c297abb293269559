tranche-pipelines(7)

# NAME

tranche-pipelines - steps that stream rows through stages, and resume

# DESCRIPTION

A *pipeline* step of *tranche.job*(5) is a list of stages from
*tranche-stages*(7) or from plugins. Wiring, columns and types are checked before
a row moves. *tranchectl check* does the same beforehand, *preview* shows the
rows at any stage, and *graph* draws ports and columns.

```
steps:
  - pipeline:
      - name: orders
        generate:
          rows: 6
          columns:
            id: n
            amount: 12 / (n - 3)
      - name: split
        switch:
          refunds: amount < 0
      - write-csv: sales.csv
      - {from: split.refunds, write-csv: refunds.csv}
      - {from: orders.error, select: [error_reason]}
      - write-csv: problems.csv
  - run: [cat, refunds.csv, problems.csv]
# prints: id,amount 1,-6 2,-12 error_reason amount: division by zero
```

A stage is *-* _TYPE_*:* and a map of its settings. A value or a list in place of
the map is its first setting. Column names match whatever their letter case,
spaces, *-* and *\_*.

Expressions are those of *tranche-expressions*(7), over the columns. A parameter
is *params.*_NAME_ there, and *${...}* is one value, never a piece of the text.
*now()* is fixed for the step, across restarts too.

Values come through unchanged, in any locale. An overflow or a division by zero
is an error of its row.

# KEYS OF ANY STAGE

*name*, *description*
	A name is for *from*, messages and previews.

*from*
	_STAGE_ or _STAGE_*.*_PORT_, or a list of them with the same columns. By
	default a stage reads the one before it; after a writer, what that reads.
	Every reader of a port gets every row.

*distribute*
	Deal this stage's rows out among its readers in turn instead.

*merge*
	For several sources. *mixed* keeps rows that stem from one reader in that
	reader's order. *ordered* takes all rows of each source in turn. *priority*
	takes only those of the first source that has any.

*copies*
	So many work side by side, as for a stage that waits for a network. The rows
	keep their order. Stock stages use every thread by themselves.

# KEYS OF THE STEP

*chunk*
	Rows, or a time, from one checkpoint to the next (1s).

*skip-limit*
	How many rows may be rejected (0), or a share of those read, such as *1%*,
	which is judged at the end. Within it the step ends with a warning, and
	beyond it with the error *bad-row*.

*rejects*
	A file for the rejected rows.

*transient-retries*
	How often it goes back to the last checkpoint after an error that may pass,
	such as a busy database (5). The pause starts at 200 ms and doubles.

*memory*
	For each stage that holds rows (256M; under *MemoryMax*, they share half of
	that). The rest spills to a nameless file in $TMPDIR or _/var/tmp_.

*threads*
	By default one for each processor, up to 8.

The step's outputs are *read*, *written*, *rejected* and *filtered*. In a plain
chain the first is the sum of the others; rows that a *group* or a *distinct*
folds away count as filtered. Each writer counts its own rows, and the table of
a lookup is not counted. After a failure they are those of the last checkpoint.

# BAD ROWS

Every stage has the port *error*. If something reads it, the stage's bad rows go
there and are not rejected. They have the columns of the stage's input, and
*error_file*, *error_line*, *error_reason* and *error_raw*.

The file of rejects is CSV with the columns line, reason, raw, stage, file and
header, and is safe to open in a spreadsheet. Mend its raw texts and give it to
the same *read-csv* or *read-jsonl*: they read it as the rows that it stands for.
It is written even if the step fails. With no rejects it is not created, and an
older one is emptied.

# RESTARTS

A pipeline of stock stages that is killed at any moment and resumed gives the
result of an undisturbed run, so it goes on by itself after a cut-off. With
*tranchectl run* that needs *--state*.

A file is written as _.NAME.\*.part_ beside its place, and renamed when the step
has succeeded. That file stays after a failure, for the restart; delete it if you
give the batch up. Rows that are appended to a table appear at each checkpoint.
A device or a pipe cannot take rows back, and may get some twice.

A resume reads the input again up to the checkpoint, to prove it unchanged and to
rebuild sorts, groups and lookups. It refuses, with the error *changed*, if that
part or a stage's settings differ; *restart --fresh* then starts over, and leaves
rows that were appended to a table. A change beyond the checkpoint is taken
after a bad row, so a file can be mended in place. After a cut-off it takes a
second restart.

Other codes are *columns*, *cardinality* (a port got too few or too many rows)
and *transient*.

# SEE ALSO

*tranche-stages*(7), *tranche.job*(5), *tranche-stage*(3)

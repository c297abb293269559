tranche-stage(3)

# NAME

tranche-stage - write stages for pipelines

# SYNOPSIS

```
#include <tranche/stage.h>

TRANCHE_PLUGIN(TRANCHE_STAGES(stages));
```

# DESCRIPTION

A *TrancheStage* is part of a plugin: see *tranche-plugin*(3). The header has the
exact contract of each call. The example _initials.c_ works a row at a time, and
_luhn.c_ on whole blocks.

Its calls come in this order:

*describe*
	Declares the output's columns from the input's. It is also called to check a
	job, so it must change nothing.

*init*
	For each copy.

*read*, *process*, *write*
	The easy forms, for one row. *TRANCHE_FUNCTIONAL_ERROR* rejects that row.

*receive*, *run*
	Instead: a block has come to a port; all inputs have ended, so give rows.
	*prepare* and *decode* take the share of each that any thread may do.

*save*, *commit*, *publish*
	Before a checkpoint is stored; after it; after the last.

*reset*, *abort*, *stop*
	Between the turns of a loop; its pipeline or a container around it has failed,
	after which it may be reset and run again; at the end.

By default a stage gets its rows in order, one call at a time. With
*TRANCHE_STAGE_PARALLEL* it works on every thread. A pipeline goes on by itself
after a cut-off only if all its stages have *TRANCHE_JOB_REPEATABLE*.

# SETTINGS AND MEMORY

*tranche_get_key*, *tranche_get_value*, *tranche_bound*
	The pairs of a map; the values of a query's placeholders.

*tranche_location*, *tranche_copy*, *tranche_run_name*
	Its file and line; which copy it is; a name that is the same in every attempt.

*tranche_alloc*, *tranche_memory*
	Memory that the engine frees; how much it may hold before it spills.

*tranche_set_plan*, *tranche_plan*, *tranche_set_work*, *tranche_work*
	A pointer from *describe* to all copies; one that goes with a block.

# COLUMNS

*tranche_columns*, *tranche_column*, *tranche_find_column*
	An input's columns; one that it reads; one that it only passes on.

*tranche_keep_column*, *tranche_keep_columns*, *tranche_keep_others*
	Pass columns on, at no cost.

*tranche_add_column*, *tranche_add_copy*, *tranche_wanted*
	Declare columns that it fills; ask whether anything reads one.

*tranche_expression*, *tranche_condition*, *tranche_expression_over*, *tranche_converter*
	Compile what *tranche_evaluate* and *tranche_convert* then apply to blocks.

*tranche_same_name*, *tranche_column_type*
	Names and types as users spell them.

*tranche_problem*
	Reports a mistake at its line. Go on, so that all are reported.

*tranche_checking*, *tranche_more_columns*, *tranche_has_more_columns*
	While a job is only checked, a file and its columns may not be known yet.

# ROWS

*tranche_get_row*, *tranche_get_cell*, *tranche_get_text*
	Step through a block, and read the current row.

*tranche_set_cell*, *tranche_set_integer*, *tranche_set_text*
	Fill its added columns.

*tranche_put_row*, *tranche_drop_row*
	Give it to a port, or to none.

# BLOCKS

*tranche_put_block*, *tranche_reject*
	Give some of the input's rows with their added cells; refuse one.

*tranche_compare*, *tranche_add*
	For values of any size.

*tranche_took*, *tranche_enough*
	Leave records to *decode*; say that reading may stop.

*tranche_pack*, *tranche_unpack*
	Rows as bytes, for a stage that holds them.

A writer with *TRANCHE_STAGE_ALL_OR_NOTHING* may simply fail a block. The engine
halves it until the bad rows stand alone. With *TRANCHE_STAGE_REMOTE*, the blocks
of its pipeline are eight times as large.

# RESTARTS

A stage that keeps a little state calls *tranche_checkpoint* in *save*, and reads
*tranche_resume_data* in *init*. One that keeps much sets
*TRANCHE_STAGE_REMEMBERS*, and is shown its rows again. A reader needs neither:
it runs again, and the engine passes over the rows that it has had.

*tranche_fingerprint*
	A reader's text that changes when its input does.

*tranche_seeks*
	This reader goes on from its own checkpoint.

*tranche_replaying*, *tranche_complete*
	Whether these rows come again; whether this *save* is the last.

*tranche_committed*
	A database's writer stores the token of *commit* in the transaction of its
	rows, and hands it back in *init*. It then gets exactly the rows that it lacks.

*tranche_transient*
	Marks an error as one that may pass.

# SEE ALSO

*tranche-plugin*(3), *tranche-pipelines*(7)

tranche-stages(7)

# NAME

tranche-stages - the stock stages of pipelines

# DESCRIPTION

See *tranche-pipelines*(7) for how stages are put together. Each one's first
setting is named first. A column's type is *string*, *integer*, *decimal*,
*float*, *boolean*, *date*, *timestamp* or *bytes*.

Where a value could be read in two ways, such as 03/04/2027 or 1,234, its row is
bad, and the reason names the setting that decides it. Readers, *convert* and
*write-csv* have these:

*decimal*
	*.* or *,* before a fraction. Separators of thousands are then understood.

*date-format*
	Such as DD/MM/YYYY, or as for *strptime*(3).

*timezone*
	Of times that name none; by default the local one, and for SQLite UTC.

# READERS

*read-csv* and *read-jsonl* share these settings:

*path*
	A file, a pattern, or a list of them. gzip is unpacked. The files of a
	pattern are read in the order of their names, and their columns are matched
	by name.

*types*
	_COLUMN_*:* _TYPE_. A declared column is checked on every row.

*encoding*
	As *iconv -l* lists them, if the file is not UTF-8 and has no byte order mark.

*file-column*
	A further column, for the file's path.

*read-csv*

A column is a string unless it is declared. An empty field is null, and *""* is
empty text. The line ends, the separator (comma, semicolon, tab or bar) and a
title above the header are found from the file. If the header has a space after
each separator, so may the rows. A quote counts only at the start of a field.

*separator*, *skip*
	One character, or *tab*; the lines above the header.

*header*, *columns*
	With *no*, the first row is data; names in place of the header's.

*null*, *trim*, *empty-rows*
	A word for null; drop spaces around fields; *keep* rows with no value at all.

*read-jsonl*

Each member of the objects is a column. One that is not declared has the type of
its values in the first MiB, and a later row that does not fit is bad. An object
or an array stays JSON. *fields* adds columns as _COLUMN_*:* _PATH_, such as
_address.city_ or _items[0].price_.

*read-sqlite*

*path*, and a *table* or a *query*, in which each *${...}* is a bound value.
*types* is as above, and *busy-timeout* is how long to wait for a lock (5s). To
resume, the query must give the same rows in the same order.

*generate*

So many *rows*, with the column n from 1, or with *columns* that are expressions
over it.

*list-files*

The path, name, size and modified time of each file in the folder or the pattern
*path*.

# IN BETWEEN

*filter*
	Keeps the rows for which *where* is true. The others go to the port *rest*.

*switch*
	*cases* are _PORT_*:* _CONDITION_. A row goes to the first that is true, or
	else on.

*validate*
	A row is bad unless all *rules* are true. *reasons* are _REASON_*:*
	_CONDITION_, for words of your own.

*derive*
	*columns* are _COLUMN_*:* _EXPRESSION_. Each may read those before it.

*select*
	Keeps *columns* in their order; *rename* is _OLD_*:* _NEW_; *drop* leaves out.

*convert*
	*types* are _COLUMN_*:* _TYPE_.

*sequence*
	Numbers the rows in *column*, from *start* by *step*.

*limit*
	Keeps so many *rows* after *skip*, and then stops the reading.

*sort*
	*by* columns, each perhaps with _desc_ and _nulls first_. It is stable, and
	text sorts by its code points.

*distinct*
	Keeps the first row with each value of *by*, or of all columns.

*group*
	One row for each value of *by*, in that order. *compute* has expressions over
	count(\*), count(X), count(DISTINCT X), sum, avg, min, max, first and last.

*lookup*
	Adds the columns of the row with the same *key* in the stage named *table*.
	*table-key* has the key's names there, and *columns* and *prefix* choose and
	name what is added. *missing* is *keep*, *drop* or *reject*. A key that the
	table has twice is an error, unless *duplicates* is *first*.

*viewport*
	Splits *column* at *separator*, runs *stages* on the parts, and joins their
	column *result* with *join* into the same column, or *into* another. The inner
	stages see part, part_number and the row's columns. Those that sort or count
	see one row's parts at a time.

*log*
	Logs the first *rows* (1000), or a *message* for each, and passes all on.

*sort*, *distinct*, *group* and *lookup* may each have their own *memory*.

# WRITERS

A file's *path* that ends in .gz is packed. A file that is replaced keeps its mode.

*write-csv*

*separator*, *header*, *null*
	As for reading.

*line-end*, *quote*
	*lf* or *crlf*; *needed* or *all*.

*spreadsheet*
	For a file that people open. It starts with a byte order mark, and text such
	as =1+1 gets an apostrophe before it.

*write-jsonl*

Decimals keep their digits, and bytes are written as Base64.

*write-sqlite*

*table* is made if it is missing, with *key* as its primary key. Decimals, dates
and timestamps are stored as text. A row that breaks a constraint, or that its
column would round or not hold, is bad. Until the step has ended, the database
also has tables whose names start with tranche\_.

*mode*
	*append*; *upsert*, by *key* or any unique index; or *replace*, which swaps all
	rows in one transaction at the end, and checks no foreign keys.

*set-outputs*

Takes exactly one row, and makes its columns outputs of the step.

*write-rejects*

CSV as a step's *rejects* is written: guarded for spreadsheets, and only if there
are rows.

# SEE ALSO

*tranche-pipelines*(7), *tranche-expressions*(7), *tranche-postgres*(7)

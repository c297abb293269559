tranche-postgres(7)

# NAME

tranche-postgres - read and load PostgreSQL in pipelines

# DESCRIPTION

The package *tranche-plugin-postgres* brings the stages *read-postgres* and
*write-postgres*, and lets the step *sql* of *tranche-stock-jobs*(7) reach a
server.

```
steps:
  - pipeline:
      - read-csv: orders.csv
      - write-postgres: {service: shop, table: orders, mode: upsert, key: id}
  - sql: {service: shop, query: ANALYZE orders}
```

# CONNECTIONS

*service* names a section of _~/.pg_service.conf_ or of the system's
_pg_service.conf_. *database*, *host*, *port* and *user* override it. What none
of them gives comes from libpq's variables and defaults. The batch connects as
its own user, and finds its password in the service or in _~/.pgpass_: there is
no setting for one.

A lost connection, a deadlock, and a lock that is not had within *busy-timeout*
(1min) are errors that may pass, so a pipeline goes back to its last checkpoint.
With the default *transient-retries* a server may be away for six seconds; raise
that, or restart the batch. A pooler must keep sessions.

A *table* is _NAME_ or _SCHEMA_*.*_NAME_, as it is spelt or in lower case.

# read-postgres

Streams all of a *table*, or the rows of a *query*, in which each *${...}* is a
bound value. It cannot change anything.

*key*
	Columns that are unique together and never null; both are checked. Rows then
	come in that order, and a resume reads those after the last, as they are by
	then. Without a key, a resume runs the query again, which must give the same
	rows in the same order.

*timezone*
	Of the type timestamp without time zone (UTC).

Integers, numeric, floats, booleans, dates, timestamps and bytea keep their
types. Other types are text, and jsonb is nested in JSON Lines. A value that a
column cannot hold, such as a date of infinity, makes its row bad.

# write-postgres

Loads rows with COPY. *table* is made if it is missing, with *key* as its primary
key. Text is read as the type of its column by the rules of *convert*, and a
timestamp without time zone gets UTC.

A row is bad if the server refuses it, or if its column would round it. The
others of its block are stored. A deferred constraint is checked at each
checkpoint, where it fails the step.

*mode*
	*append* adds rows, which appear at each checkpoint.

	*upsert* also updates those that have the same *key*, by default the primary
	key. Of rows with one key the last wins.

	*replace* gathers the rows in a table tranche\_..., and at the end swaps them
	for the old ones in one transaction, which also checks foreign keys. It
	refuses a table whose deletes cascade. If you give up a failed batch, drop that
	table.

Each checkpoint is stored in the transaction of its rows, in the table
tranche_progress\__ROLE_ of the same schema. So no crash of the batch or of the
server loses or repeats a row. A role that may not make that table is told what
to ask for. The writers of one pipeline to one database commit together.

# SEE ALSO

*tranche-pipelines*(7), *tranche-stages*(7), *psql*(1)

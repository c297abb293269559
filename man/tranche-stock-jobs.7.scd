tranche-stock-jobs(7)

# NAME

tranche-stock-jobs - the jobs that come with Tranche

# command

Runs a command line, without a shell. Its parameters may have any name, and are
added to its environment together with these:

*TRANCHE_QUEUE*, *TRANCHE_BATCH*, *TRANCHE_ATTEMPT*
	The queue's name, the batch's id, and 1 for the first attempt.

*TRANCHE_BUS*
	*system* or *user*, where the queue is.

*TRANCHE_OUTPUT*
	A file. Lines of _KEY_=_VALUE_ written to it become the batch's outputs.
	_KEY_+=_VALUE_ adds a line to one.

Submitted over D-Bus with no *environment* option, it gets only *PATH*, *HOME*,
*USER*, *LOGNAME*, *SHELL*, *LANG* and the like, and runs in the home directory.

# checksum

Gives the SHA-256 of *FILE* as the output *sha256*. It is repeatable.

# copy, move

Put *FILE* into the folder *TO*, which is created if missing. The file appears
there whole and synced, or not at all, with its time of change. Across file
systems, a move removes the original only after that. The output *path* is where
it went.

*NAME*
	A new name.

*EXISTING*
	If the name is taken: *keep-both* (the default) calls the new file
	_NAME.1.EXT_ and so on; *replace*; or *fail*.

*copy* is repeatable: a later attempt recognizes the copy that an earlier one
made. *move* is not.

# mail

Sends one message by SMTP, and is what the service of *tranche-mail*(7) submits.
By itself it runs with your own rights, so it needs your own *from*, *server*,
*tls*, *ca-file*, *username* and *password* (a file). The message is *to*, *cc*,
*bcc*, *reply-to*, *subject*, *text*, *html* and *attach*. The service also sets
*message-id*, *sender* and *discard*, which deletes the attached files once they
are sent.

# THE STEP sql

Runs statements on the SQLite database *path*, or on the server that the settings
of *tranche-postgres*(7) name.

```
steps:
  - name: sum
    sql:
      path: shop.db
      query:
        - CREATE TABLE t(n INTEGER); INSERT INTO t VALUES (1), (2), (39)
        - SELECT sum(n) FROM t WHERE n > ${1 + 1 - 2}
  - run: [echo, "${steps.sum.value}"]
# prints: 42
```

*query*
	Statements, or a list of them. Each *${...}* is a bound value, so it cannot be
	a name and takes no quotes. For PostgreSQL, a statement that has one must be an
	item by itself.

*transaction*
	They run all or none, unless this is *false*, as for VACUUM.

*busy-timeout*
	How long to wait for a lock (1min).

The outputs are of the last statement: *rows* is how many it changed or gave, and
*value* is the first that it gave. An error that may pass has the code
*transient*, and another of PostgreSQL has its SQLSTATE. If the step is cut off,
nobody knows whether it has committed, so it runs again unasked only if it is
declared *repeatable*.

# SEE ALSO

*tranchectl*(1), *tranche-triggers*(7), *tranche-plugin*(3)

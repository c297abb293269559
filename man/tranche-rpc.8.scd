tranche-rpc(8)

# NAME

tranche-rpc - JSON-RPC 2.0 and Prometheus metrics for Tranche

# SYNOPSIS

*systemctl* [*--user*] *enable --now tranche-rpc.socket*

```
curl -sS --unix-socket /run/tranche/rpc.sock http://localhost/default \\
    -d '{"jsonrpc": "2.0", "id": 1, "method": "SubmitCommand", "params": {"argv": ["id"]}}'
```

# DESCRIPTION

The gateway passes each HTTP *POST* on to a queue over D-Bus. The methods are
those of *io.tranche.Queue1*(5) but *Backup*, and *rpc.discover* describes those
of a path as OpenRPC. Batches of requests and notifications work as the
specification says.

*/*_QUEUE_, */*_QUEUE_*/*_SERVICE_
	A queue; one of its services.

*/*_QUEUE_*/batch/*_ID_, */*_QUEUE_*/job/*_NAME_, */*_QUEUE_*/trigger/*_ID_
	Its objects. *Get* and *GetAll* read their properties.

Arguments go by name or by position. A list or a dictionary may be left out, and
a service's options may stand beside its arguments. A struct is an array, and
bytes are a string. The result is null, the one value, or an object of several.
*OpenLog* gives *lines*, and *more* if it must be called again.

An error's *data* has its *detail*, and the *name* that it has on D-Bus. Beside
the codes of the specification, -32001 means that the caller may not, and -32000
any other refusal.

# RIGHTS

On the Unix socket (a user's own is _$XDG_RUNTIME_DIR/tranche/rpc.sock_), each
connection's process becomes the connecting user before it reads a byte.

*tranche-rpc-tcp.socket* listens on 127.0.0.1:7380, and is off by default. It has
no TLS, so for other machines put a proxy in front. There the gateway has no
right of its own, and each request needs a header with a token from
*tranchectl token create*:

	Authorization: Bearer TOKEN

A token is of one queue. It acts as its creator, as long as that account holds,
and at most within its role:

*monitor*
	Reads and waits.

*sender*
	Also submits, and controls the creator's own batches and triggers. So it can
	run any command as the creator.

*admin*
	Also approves, and does what polkit allows the creator without a password.

In a service the same roles apply. No token can create another.

# METRICS

*GET /metrics* covers every running queue, or over TCP that of the token. The
labels are *queue*, *job_name* and *status*.

*tranche_batches*, *tranche_outcomes_total*
	Stored now; ever ended.

*tranche_oldest_wait_seconds*, *tranche_last_success_timestamp_seconds*
	For each job.

# LIMITS

A request must arrive within 5 seconds, and one more for each 100 kB (408). It may
have 24 MiB (413) and 10,000 calls. A user or an address may have 64 connections
(503), and one that is idle is closed after a minute.

# SEE ALSO

*io.tranche.Queue1*(5), *tranchectl*(1), *tranche-service*(3)

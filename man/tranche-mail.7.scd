tranche-mail(7)

# NAME

tranche-mail - send mail from jobs and programs, and be told of failures

# SYNOPSIS

```
[Queue]
Notify=ops@example.org overdue=26h

[Service mail]
User=tranche-mail
SenderGroup=tranche
Server=smtp://localhost
From=Tranche <tranche@example.org>
```

*tranchectl call mail Send to=*_ADDRESS_ *subject=*_TEXT_ [_KEY_=_VALUE_...]

# DESCRIPTION

A queued message is a batch of the job *mail*, as the service's user. It is on
disk when *Send* returns, and takes a slot like any other. After a temporary
error it is tried again. One that is cut off is sent again with the same
Message-ID.

# SETTINGS

Beside those of any service in *tranche.conf*(5):

*From=*, *Server=* (smtp://localhost)
	With *smtp://* and perhaps a port, or *smtps://*.

*TLS=* (auto)
	*required* or *none*. With *auto* it is required, except on loopback. The
	certificate is always verified, against the system's or those in *CAFile=*.

*Username=*, *PasswordFile=*
	Only the service's user need be able to read the file.

*Retries=* (30), *RetryDelay=* (30s)
	The delay doubles up to an hour.

A message keeps the settings with which it was queued.

# METHODS

For senders:

*Send*
	Takes *to*, *cc* and *bcc*, each once for every address; *reply-to*;
	*subject*; *text* and *html*; *attach*, for each file; *not-before*; and a
	*unique* key. It gives an id. The caller reads the files, of 17 MiB in all. A
	line break in a subject or an address is refused.

*Status*, *Cancel*
	Of one's own message with that *id*.

For monitors:

*Counts*
	Queued, sent and failed.

For admins:

*Outbox*, *Resend*
	The last 500 that are *open*, *failed* or *succeeded*; try one again.

*SetSender*, *BlockSender*, *RemoveSender*, *ListSenders*
	Give a *user* an *address* of their own, or refuse their messages.

# THE STEP

It takes what *Send* does, and perhaps another *queue*. The batch's user must be a
sender. Its output is the *id*.

	- mail: {to: finance@example.org, subject: Payments, attach: payments.csv}

# NOTIFICATIONS

*Notify=* in a queue's settings, *notify:* in a job file and *--notify* for a batch
or a trigger all take one line. Outside the queue's settings and installed jobs,
it takes the role sender.

	ADDRESS... [on=failure,recovery,approval] [overdue=SPAN]

*failure*
	A batch has failed for good or is interrupted. The message has the reason with
	its step, and the last 30 lines of the log.

*recovery*
	The job or the trigger has succeeded after that, or after being overdue.

*approval*
	A batch awaits one.

*overdue*
	An installed job or a trigger has not succeeded for this long. In the queue's
	settings it is for every schedule. An installed job is watched on the queue of
	its first trigger, or else on *default*.

Without *on=*, the first three all apply. One job or trigger causes at most ten
messages of failure and recovery in an hour. A notification is stored together
with its cause, and waits up to a week for the service.

# SEE ALSO

*tranche.conf*(5), *tranche-service*(3), *tranchectl*(1)

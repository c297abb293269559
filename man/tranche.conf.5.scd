tranche.conf(5)

# NAME

tranche.conf - the settings of a batch queue

# SYNOPSIS

_/etc/tranche/queues/QUEUE.conf_++
_~/.config/tranche/queues/QUEUE.conf_

# DESCRIPTION

The file is optional, and is read at the start and on *systemctl reload*. If it
is wrong, a reload fails with the line and keeps the settings as they were.

```
[Queue]
Slots=4
Order=fair
KeepFor=7d
```

*tranchectl set slots=8* overrides any of [Queue] but *SubmitGroup=*, *Executor=*
and *Notify=*. The override is stored, and lasts until it is set to nothing or
the file's value changes.

# SETTINGS

*Slots=* (1)
	How many batches run at once, up to 1024.

*SubmitGroup=* (tranche)
	Its members may submit. Empty for none.

*Executor=* (local)
	With *slurm*, batches run on a cluster, and the section [Slurm] says where: see
	*tranche-slurm*(7).

*Order=* (fifo)
	Among equal priorities, *fifo* starts the oldest. *fair* starts that of the
	user with the fewest slots in use, taking turns.

*KeepFor=* (30d)
	How long a batch is kept after its end; two seconds at the least. One that
	is *interrupted*, or that an open batch names with *--after*, stays.

*GracePeriod=* (5s)
	From SIGTERM to SIGKILL.

*TriggerTimeout=* (30s)
	How long one call of a trigger plugin may take before it counts as hung.

*Notify=*
	Who gets mail about every job: see *tranche-mail*(7).

*MaxLoad=* (0)
	Start nothing while the one-minute load is above this. 0 is no limit.

*MaxPressure=* (0)
	Start nothing while CPU, memory or I/O pressure (*some avg10* in
	_/proc/pressure_) is above this percentage. 0 is no limit.

*MaxWaiting=* (2000000), *MaxTriggers=* (10000), *MaxPendingCalls=* (4096)
	For each user but root: batches that are waiting or held, triggers, and
	calls such as *Wait* that have not been answered.

# SERVICES

A section *[Service* _NAME_*]* enables that service of a plugin. Any other key
in it than these is a setting of the plugin's own.

*User=*
	Required: whom it runs as, and the batches that it submits. This user may
	submit, and is its admin.

*MonitorGroup=*, *SenderGroup=*, *AdminGroup=*
	Their members have that role, and those before it. Each may be given several
	times. Anyone else needs the polkit action *io.tranche.call-service*.

*CallTimeout=*
	How long one call may take, if not 20 seconds.

# SEE ALSO

*tranched*(8), *tranchectl*(1)

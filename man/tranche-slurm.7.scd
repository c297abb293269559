tranche-slurm(7)

# NAME

tranche-slurm - queues that run their batches on a Slurm cluster

# SYNOPSIS

```
[Queue]
Executor=slurm
Slots=200

[Slurm]
Partition=batch
Account=finance
```

# DESCRIPTION

Each attempt is then a Slurm job of the batch's user, started with *srun*(1).
Steps, pipelines, checkpoints, approvals, outputs, logs and abort work as they do
locally. Triggers, services and a plugin's *after_submit* stay on the queue's
machine. *Slots=* is how many batches are with Slurm at once. One that Slurm
holds is *waiting*, with Slurm's reason, and *tranchectl show* gives its job and
node. One that awaits approval has no job.

The queue's machine needs Slurm's commands. Nodes need the same version of
Tranche at the same path, with the plugins that jobs use, the same users, and the
jobs' files on a shared file system. They run no queue. A node checks its
version, the plugins, the directory and the paths among the parameters before
any work starts. So drain the queue before you upgrade.

# THE REQUEST

*--timeout*
	Counts from the start on the node. Slurm's limit is up to two minutes more.

*CPUQuota=*, *MemoryMax=*
	The job's CPUs, rounded up, and its memory. Without a quota it has a CPU for
	each of its slots.

*PrivateTmp=*, *PrivateNetwork=* and *TasksMax=* fail the batch, since Slurm
cannot give them. The other properties have no effect. Slurm's variables, such
as $SLURM_JOB_ID, are added to the environment.

# SETTINGS

*Partition=*, *Account=*, *QOS=*, *Constraint=*, *Reservation=*, *Gres=*
	As the options of *srun*.

*Option=*
	Any other, as in *--exclusive=user*. It may be given several times.

*Lease=*
	How long a node may work without word from the queue's machine (20s).

# SPREADING A LOOP

```
steps:
  - for-each:
      files: /data/in/*.csv
      parallel: 64
      spread: true
      steps:
        - run: [convert-one, "${item}"]
          repeatable: true
```

With *spread*, each command, task and pipeline of a turn is a Slurm job of its
own, with the batch's CPUs and memory and the partition's time limit. Up to
*parallel* of them, and at most 128, are with Slurm at once. A restart redoes
only the unfinished items. On other queues *spread* does nothing.

The batch keeps its own job meanwhile, and nodes must be allowed to call *srun*.
Keep *Slots=* below what the cluster can run, or the batches leave their items no
room.

# LOSSES

A lost node, a job that is cancelled or pre-empted, and a lost *srun* cut the
work off. It goes on by itself only from a checkpoint or if it is repeatable, and
is otherwise *interrupted*. Such a spread step is run again alone; any other cuts
its whole batch off. A restart of the daemon disturbs nothing.

A node that has no word for *Lease=* kills its work and cancels its job. The next
attempt starts only after that time, or twice that for a job with steps, so two
never write at once. This needs the node's kernel to run: a machine that is
frozen and then woken may go on for a moment. A job that Slurm suspends for
longer than the lease is cancelled.

# SEE ALSO

*tranche.conf*(5), *tranche.job*(5), *srun*(1)

"""What a Slurm queue adds to a bare srun, and what a batch that is with Slurm costs the queue's machine."""
import time
from pathlib import Path

from harness.machine import until
from harness.slurm import start_slurm

from .measure import medians, row, seconds, sh, start_queue

SRUN = "srun --unbuffered --ntasks=1 --mpi=none"


def memory_of_workers():
    """Their proportional share, in MiB."""
    pids = sh("find /sys/fs/cgroup/tranche.slice -name cgroup.procs -exec cat {} +").split()
    return sum(int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]) for pid in pids) / 1024


def slurm():
    start_slurm(sh)
    start_queue(slots="100\nExecutor=slurm")
    for command, rounds in [("true", 41), ("sleep 1", 5)]:
        ours, bare = medians(
            lambda: seconds(f"tranchectl submit --wait -- {command}", "alice"),
            lambda: seconds(f"{SRUN} {command} 2>&1", "alice"),
            rounds=rounds,
        )
        row(
            f"`{command}` on Slurm",
            f"{ours * 1000:.1f} ms",
            f"srun: {bare * 1000:.1f} ms",
            f"{(ours - bare) * 1000:+.1f} ms",
        )

    sh("seq 100 | tranchectl submit --each - -- sleep 600", "alice")
    until(lambda: len(sh("squeue -h").splitlines()) == 100, 60)
    time.sleep(2)
    row("Memory for each of 100 batches that are with Slurm", f"{memory_of_workers() / 100:.1f} MiB")
    sh("tranchectl abort --all; tranchectl wait --all")


GROUPS = [slurm]

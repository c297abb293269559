"""Jobs of many steps, beside a shell loop."""
import json
from pathlib import Path

from .measure import compare, daemon_status, medians, row, seconds, sh, start_queue


def steps():
    start_queue()
    Path("many.yaml").write_text("steps:\n" + "  - run: [/bin/true]\n" * 1000)
    queued, local, loop = medians(
        lambda: seconds("tranchectl submit --wait many.yaml", "alice"),
        lambda: seconds("rm -rf state; tranchectl run --state state many.yaml", "alice"),
        lambda: seconds("for i in {1..1000}; do /bin/true; done", "alice"),
    )
    compare("1,000 steps of /bin/true, in a queue", "s", queued, "bash loop", loop)
    compare("1,000 steps of /bin/true, run --state", "s", local, "bash loop", loop)


def loop():
    start_queue()
    Path("loop.yaml").write_text(
        "params: {N: integer}\nsteps: [for-each: {range: '1..${N}', parallel: 2, steps: [run: [/bin/true]]}]"
    )
    for count in [1000, 10_000, 100_000]:
        took = seconds(f"tranchectl submit --wait loop.yaml N={count} >id")
        peak = daemon_status("VmHWM") / 1024
        shown = json.loads(sh("tranchectl --json show $(cat id)"))
        assert shown["status"] == "finished"
        memory = f"{shown['peak_memory_bytes'] / 2**20:.1f} MiB in the engine, {peak:.1f} in the daemon"
        row(f"for-each of {count:,} x /bin/true, two at a time", f"{took / count * 1000:.2f} ms an item; peak {memory}")


GROUPS = [steps, loop]

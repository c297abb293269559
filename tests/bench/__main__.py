"""Boots a container and runs each group of measurements inside it, where no nsenter is in the way."""
import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

from harness.container import Container
from harness.machine import PYTHON

from . import folders, postgres, queues, rows, services, slurm, steps

GROUPS = {
    group.__name__: group
    for module in [queues, folders, steps, rows, postgres, services, slurm]
    for group in module.GROUPS
}

parser = argparse.ArgumentParser(prog="tests/bench/run")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}")
parser.add_argument("--broker", action="store_true", help="use dbus-broker")
parser.add_argument("--inside", help=argparse.SUPPRESS)
options = parser.parse_args()

if options.inside:
    GROUPS[options.inside]()
else:
    print("| Work | Tranche | Peer | Ratio |\n| --- | --- | --- | --- |", flush=True)
    for name in options.groups or GROUPS:
        with tempfile.TemporaryDirectory(prefix="tranche-bench.", dir="/var/tmp") as folder:
            work = Path(folder)
            work.chmod(0o777)
            with contextlib.closing(Container("release", work, options.broker)) as machine:
                for tool in [
                    "stamp",
                    "latency",
                    "calls",
                    "orders",
                    "faulty-disk.so",
                    "sums-plugin.so",
                    "../examples/initials-plugin.so",
                ]:
                    shutil.copy(machine.build / "tests" / tool, work)
                machine.run(
                    PYTHON,
                    "-B",
                    "-m",
                    "bench",
                    "--inside",
                    name,
                    env={"PYTHONPATH": "/srv/tranche/tests"},
                    stdout=None,
                    timeout=3600,
                )

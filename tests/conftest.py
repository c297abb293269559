"""The fixtures. Each test gets a machine of its own.

private  tranched by hand on a private bus, sanitized
system   the system's queue under systemd, on dbus-daemon
broker   the same on dbus-broker, sanitized
user     alice's own queue under her user manager
"""
import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.container import Container
from harness.private import PrivateBus
from harness.queue import DirectQueue, SystemdQueue


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long forms of the random tests")
    parser.addoption("--seed", type=int, default=1, help="for the random tests")


@pytest.fixture
def work():
    # Not tmp_path: sockets need a short path, and every user must be able to write here.
    path = Path(tempfile.mkdtemp(prefix="tranche-work.", dir="/var/tmp"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@contextlib.contextmanager
def open_queue(flavour, work):
    if flavour == "private":
        machine = PrivateBus("sanitized", work)
    else:
        machine = Container("sanitized" if flavour == "broker" else "release", work, broker=flavour == "broker")
    with contextlib.closing(machine):
        queue = DirectQueue(machine) if flavour == "private" else SystemdQueue(machine, user_mode=flavour == "user")
        yield queue
        # Leaks are reported at an orderly exit.
        if flavour == "private" and queue.daemon.poll() is None:
            queue.stop()
        log = queue.daemon_log()
        print(log[-6000:])
        assert machine.sanitizer_reports() == ""
        assert "code=dumped" not in log and "status=6/ABRT" not in log and "status=11/SEGV" not in log


def queue_fixture(*flavours):
    @pytest.fixture(params=flavours)
    def fixture(request, work):
        with open_queue(request.param, work) as queue:
            yield queue

    return fixture


queue = queue_fixture("private", "system")
every_queue = queue_fixture("private", "system", "broker", "user")
private = queue_fixture("private")
system = queue_fixture("system")
both_buses = queue_fixture("system", "broker")
under_systemd = queue_fixture("system", "broker", "user")

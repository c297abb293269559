"""A private dbus-daemon with the system bus's limits. It needs neither systemd nor root."""
import os
import re
import signal
import subprocess
from pathlib import Path

from .machine import ASAN_OPTIONS, REPOSITORY, UBSAN_OPTIONS, Machine


class PrivateBus(Machine):
    def __init__(self, build, work):
        super().__init__(build, work)
        self.home = work / "home"
        self.home.mkdir()
        self.env = {
            "PATH": f"{self.stage}/usr/bin:/usr/sbin:/usr/bin",
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(work),
            "LANG": "C.UTF-8",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={work}/bus",
            "ASAN_OPTIONS": f"{ASAN_OPTIONS}:log_path={work}/sanitizer",
            "UBSAN_OPTIONS": f"{UBSAN_OPTIONS}:log_path={work}/sanitizer",
            "G_SLICE": "always-malloc",
            "G_DEBUG": "fatal-criticals",
        }
        bus = self.start(
            "dbus-daemon",
            f"--config-file={REPOSITORY}/tools/private-bus.conf",
            "--print-address",
            "--address",
            self.env["DBUS_SESSION_BUS_ADDRESS"],
            stderr=subprocess.DEVNULL,
        )
        assert bus.stdout.readline(), "dbus-daemon did not start"

    def command_line(self, argv, user, env, cwd):
        return ["env", "-i", "-C", cwd, *(f"{name}={value}" for name, value in {**self.env, **env}.items()), *argv]

    def processes(self):
        """The pid and command line of each process of this machine, known by its environment."""
        mark = f"XDG_RUNTIME_DIR={self.work}\0".encode()
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if mark in (entry / "environ").read_bytes():
                    yield int(entry.name), (entry / "cmdline").read_bytes().decode(errors="replace").split("\0")[:-1]
            except OSError:
                pass

    def sanitizer_reports(self):
        reports = "".join(path.read_text() for path in self.work.glob("sanitizer.*"))
        # The leak checker says this when a test kills a process in the middle of its exit.
        return re.sub(r"==\d+==Unable to get registers from thread \d+\.\n", "", reports)

    def close(self):
        self.end_started()
        for pid, _ in self.processes():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass

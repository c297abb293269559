"""What a private bus and a container have in common: running commands, and waiting for things."""
import subprocess
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"
# The tests crash plugins on purpose, and expect to see the signal.
ASAN_OPTIONS = "handle_segv=0:handle_abort=0:abort_on_error=1:detect_stack_use_after_return=0"
UBSAN_OPTIONS = "print_stacktrace=1:halt_on_error=1"


def build_folder(kind):
    """tools/build leaves "release" and "sanitized" here, each installed into its own stage."""
    return REPOSITORY / "build" / kind


def until(condition, timeout=20, what=None):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout
    delay = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(delay)
        delay = min(delay * 1.5, 0.1)
    return value


class Machine:
    """`work` is a folder that has the same path outside and inside."""

    def __init__(self, build, work):
        self.build = build_folder(build)
        self.stage = self.build / "stage"
        self.work = work
        self.started = []

    def command_line(self, argv, user, env, cwd):
        raise NotImplementedError

    def start(self, *argv, user=None, env=None, cwd=None, **options):
        argv = [word if isinstance(word, bytes) else str(word) for word in argv]
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "errors": "surrogateescape",
            **options,
        }
        process = subprocess.Popen(self.command_line(argv, user, env or {}, cwd or self.work), **options)
        self.started = [other for other in self.started if other.poll() is None] + [process]
        return process

    def run(self, *argv, status=0, stdin="", timeout=60, **options):
        """`status` is what it must exit with, or None for anything."""
        process = self.start(*argv, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(stdin, timeout)
        assert status in (None, process.returncode), f"{argv} gave {process.returncode}:\n{out}\n{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def sh(self, script, *arguments, **options):
        return self.run("sh", "-ec", script, "sh", *arguments, **options).stdout

    def end_started(self):
        for process in self.started:
            process.kill()
            process.wait()

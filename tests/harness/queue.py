"""A queue as its users see it: through tranchectl and busctl."""
import json
import os
import signal
import textwrap
from pathlib import Path

from .container import USERS
from .machine import PYTHON, until

QUEUE_PATH = "/io/tranche/Queue1"
# Runs until the file named by $1 exists, and then exits with $2.
GATED = 'while [ ! -e "$1" ]; do sleep 0.02; done; exit "$2"'


class Queue:
    def __init__(self, machine, name, user, user_mode):
        self.machine = machine
        self.work = machine.work
        self.name = name
        self.user = user
        self.admin = user if user_mode else None
        self.scope = ["--user"] if user_mode else []
        self.bus_name = f"io.tranche.Queue1.{name}"

    def ctl_line(self, *words):
        return ["tranchectl", *self.scope, "-q", self.name, *words]

    def ctl(self, *words, user=None, **options):
        return self.machine.run(*self.ctl_line(*words), user=user or self.user, **options)

    def ctl_start(self, *words, user=None, **options):
        return self.machine.start(*self.ctl_line(*words), user=user or self.user, **options)

    def manage(self, *words, **options):
        return self.ctl(*words, user=self.admin or "root", **options)

    def refused(self, *words, **options):
        result = self.ctl(*words, status=2, **options)
        assert result.stdout == ""
        return result.stderr

    def json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options).stdout)

    def submit(self, *words, **options):
        return int(self.ctl("submit", *words, **options).stdout)

    def sh(self, script, *options, **more):
        return self.submit(*options, "--", "sh", "-c", script, **more)

    def each(self, items, *words, **options):
        lines = "".join(f"{item}\n" for item in items)
        return [int(line) for line in self.ctl("submit", "--each", "-", *words, stdin=lines, **options).stdout.split()]

    def gated(self, *options, code=0, gate="gate", **more):
        return self.submit(*options, "--", "sh", "-c", GATED, "sh", self.work / gate, code, **more)

    def job_file(self, text, name="job.yaml"):
        (self.work / name).write_text(textwrap.dedent(text))
        return self.work / name

    def job(self, text, *words, **options):
        return self.submit(self.job_file(text), *words, **options)

    def install_job(self, name, text):
        folder = self.settings.parent.with_name("jobs")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.yaml").write_text(textwrap.dedent(text))

    def steps(self, batch, **options):
        return {step["name"] + step["turn"]: step for step in self.show(batch, **options)["steps"]}

    def trace(self):
        """The words that steps have added to the file "trace"."""
        return (self.work / "trace").read_text().split() if (self.work / "trace").exists() else []

    def open_gate(self, gate="gate"):
        (self.work / gate).touch()

    def show(self, batch, **options):
        return self.json("show", batch, **options)

    def wait(self, batch, **options):
        assert self.ctl("wait", batch, status=None, **options).returncode in (0, 1)
        return self.show(batch, **options)

    def outcome(self, batch, **options):
        shown = self.wait(batch, **options)
        return shown["status"], shown["reason"]

    def statuses(self, *batches):
        known = {row["id"]: row["status"] for row in self.json("list", "--all")}
        return [known.get(batch) for batch in batches] if batches else list(known.values())

    def reach(self, status, *batches):
        until(lambda: set(self.statuses(*batches)) == {status}, what=f"{batches} to be {status}")

    def logs(self, batch, **options):
        return self.ctl("logs", batch, **options).stdout

    def busctl(self, verb, path, *words, user=None, **options):
        return self.machine.run(
            "busctl",
            *self.scope,
            "--json=short",
            "--",
            verb,
            self.bus_name,
            QUEUE_PATH + path,
            *words,
            user=user or self.user,
            **options,
        )

    def call(self, path, interface, member, *arguments, **options):
        out = self.busctl("call", path, f"io.tranche.{interface}", member, *arguments, **options).stdout
        return json.loads(out)["data"] if out else None

    def get(self, path, interface, name, **options):
        return json.loads(self.busctl("get-property", path, f"io.tranche.{interface}", name, **options).stdout)["data"]

    def client(self, code, user=None, **options):
        """Runs Python with the names of bus_client.py, and gives what it prints as JSON."""
        prelude = Path(__file__).with_name("bus_client.py").read_text()
        out = self.machine.run(
            PYTHON, "-c", f"{prelude}\n{code}", self.bus_name, *self.scope, user=user or self.user, **options
        ).stdout
        return json.loads(out)

    def pids(self, word):
        """Of the processes that have this word in their command line, or as their program's name."""
        return [
            pid for pid, argv in self.machine.processes() if argv and (word in argv or argv[0].endswith("/" + word))
        ]

    def workers(self):
        return [pid for pid, argv in self.machine.processes() if argv[1:2] == ["serve"]]

    def kill(self, *pids, name="KILL"):
        if pids:
            self.machine.run("kill", f"-{name}", *pids, status=None)

    def configure(self, text):
        self.settings.parent.mkdir(parents=True, exist_ok=True)
        self.settings.write_text(f"[Queue]\n{text}\n")
        self.reload()

    def add_plugin(self, name, as_name=None):
        """Puts a test plugin, or an example, into the plugin folder as a package manager would."""
        source = next(self.machine.build.glob(f"[te]*/{name}-plugin.so"))
        self.plugins.mkdir(parents=True, exist_ok=True)
        hidden = self.plugins / ".new"
        hidden.write_bytes(source.read_bytes())
        hidden.rename(self.plugins / f"{as_name or name}-plugin.so")


class DirectQueue(Queue):
    """tranched started by hand, on a private bus."""

    def __init__(self, machine, name="test"):
        super().__init__(machine, name, None, True)
        self.state = self.state_inside = machine.home / ".local/state/tranche" / name
        self.settings = machine.home / f".config/tranche/queues/{name}.conf"
        self.plugins = machine.home / ".local/lib/tranche/ext"
        self.program = machine.stage / "usr/lib/tranche/tranched"
        self.daemon = None
        self.env = {}
        self.start()

    def start(self):
        with open(self.work / "daemon.log", "a") as log:
            self.daemon = self.machine.start(self.program, "--user", self.name, stdout=log, stderr=log, env=self.env)

        def answers():
            assert self.daemon.poll() is None, self.daemon_log()
            return self.ctl("status", status=None).returncode == 0

        until(answers)

    def preload(self, library, **env):
        """For the next start."""
        self.env = {
            "LD_PRELOAD": self.machine.build / f"tests/{library}.so",
            **env,
            "ASAN_OPTIONS": self.machine.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def daemon_log(self):
        return (self.work / "daemon.log").read_text()

    def daemon_pid(self):
        return self.daemon.pid

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait(60) == 0, self.daemon_log()

    def kill_daemon(self):
        os.kill(self.daemon.pid, signal.SIGKILL)
        self.daemon.wait()

    def restart(self):
        self.kill_daemon()
        self.start()

    def reload(self):
        self.manage("reload")


class SystemdQueue(Queue):
    """The unit tranche@NAME, of the system or of alice's own manager."""

    def __init__(self, machine, name="test", user_mode=False):
        super().__init__(machine, name, "alice", user_mode)
        self.unit = f"tranche@{name}.service"
        self.state_inside = Path("/home/alice/.local/state/tranche" if user_mode else "/var/lib/tranche", name)
        if user_mode:
            machine.run("loginctl", "enable-linger", "alice")
            machine.run("systemctl", "start", f"user@{USERS['alice']}.service")
        self.systemctl("enable", "--now", self.unit)

    @property
    def state(self):
        return self.machine.path(self.state_inside)

    @property
    def settings(self):
        return self.machine.path(f"{'/home/alice/.config' if self.scope else '/etc'}/tranche/queues/{self.name}.conf")

    @property
    def plugins(self):
        return self.machine.path(f"{'/home/alice/.local' if self.scope else '/usr'}/lib/tranche/ext")

    def systemctl(self, *words, **options):
        return self.machine.run("systemctl", *self.scope, *words, user=self.admin, **options)

    def unit_property(self, name, unit=None):
        return self.systemctl("show", "--value", "-p", name, unit or self.unit).stdout.strip()

    def units(self, pattern):
        return [row["unit"] for row in json.loads(self.systemctl("list-units", "--all", "-o", "json", pattern).stdout)]

    def journal(self, *matches, user=None):
        self.machine.run("journalctl", "--sync")
        out = self.machine.run("journalctl", "-q", "--all", "-o", "json", *matches, user=user).stdout
        return [json.loads(line) for line in out.splitlines()]

    def daemon_log(self):
        return "\n".join(str(entry["MESSAGE"]) for entry in self.journal("-t", "tranched", "-t", "systemd"))

    def daemon_pid(self):
        return int(self.unit_property("MainPID"))

    def start(self):
        self.systemctl("start", self.unit)

    def stop(self):
        self.systemctl("stop", self.unit)

    def kill_daemon(self):
        """systemd starts it again by itself."""
        pid = until(self.daemon_pid)
        self.kill(pid)
        until(lambda: self.daemon_pid() != pid)

    def restart(self):
        self.systemctl("restart", self.unit)

    def reload(self):
        self.systemctl("reload", self.unit)

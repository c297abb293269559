"""A throw-away container with real systemd, journald, D-Bus and polkit.

Its /usr is the host's, with the staged installation laid over it. /etc and /var are new, and the network
is loopback only. alice and bob are in the group tranche, and carol is not.
"""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .machine import ASAN_OPTIONS, REPOSITORY, UBSAN_OPTIONS, Machine, until

USERS = {"alice": 1000, "bob": 1001, "carol": 1002}
FROM_HOST = ["pam.d", "security", "nsswitch.conf", "alternatives", "ld.so.cache", "login.defs"]


class Container(Machine):
    def __init__(self, build, work, broker=False):
        assert os.geteuid() == 0, "the tests under systemd need root, to boot a container"
        super().__init__(build, work)
        self.folder = Path(tempfile.mkdtemp(prefix="tranche-machine.", dir="/var/tmp"))
        self.root = self.folder / "root"
        self.spawner = self.init = None
        # Without systemd on the host, each container needs a cgroup of its own to be told from the others.
        trees = [] if Path("/run/systemd/system").exists() else ["systemd", "unified"]
        self.cgroups = [
            Path("/sys/fs/cgroup", tree, self.folder.name) for tree in trees if Path("/sys/fs/cgroup", tree).is_dir()
        ]
        try:
            self.make_root(broker)
            self.boot()
        except BaseException:
            self.close()
            raise

    def make_root(self, broker):
        root = self.root
        for path in ["usr/lib", "etc/systemd/system", "etc/polkit-1/rules.d", "etc/tranche/queues", "var/log/journal"]:
            (root / path).mkdir(parents=True)
        (root / "var/tmp").mkdir()
        (root / "var/tmp").chmod(0o1777)
        self.folder.chmod(0o755)
        for path in ["upper", "scratch"]:
            (self.folder / path).mkdir()
        for name in ["bin", "lib", "lib64", "sbin"]:
            (root / name).symlink_to(f"usr/{name}")
        shutil.copy("/usr/lib/os-release", root / "usr/lib")
        subprocess.run(["cp", "-a", *(f"/etc/{name}" for name in FROM_HOST), root / "etc"], check=True)
        (root / "etc/machine-id").write_text(os.urandom(16).hex() + "\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        # The leak checker needs ptrace, which the daemon's sandbox forbids.
        (root / "etc/systemd/system.conf").write_text(
            f"[Manager]\nDefaultEnvironment=ASAN_OPTIONS={ASAN_OPTIONS}:detect_leaks=0"
            f" UBSAN_OPTIONS={UBSAN_OPTIONS} G_DEBUG=fatal-criticals\n"
        )
        (root / "etc/systemd/system/console-getty.service").symlink_to("/dev/null")
        if broker:
            (root / "etc/systemd/system/dbus.service").symlink_to("/usr/lib/systemd/system/dbus-broker.service")

        accounts = "".join(
            path.read_text()
            for top in [Path("/"), self.stage]
            for path in sorted(top.glob("usr/lib/sysusers.d/*.conf"))
        )
        accounts += "".join(f"u {name} {uid} - /home/{name} /bin/bash\n" for name, uid in USERS.items())
        accounts += "m alice tranche\nm bob tranche\n"
        subprocess.run(
            ["systemd-sysusers", f"--root={root}", "-"], input=accounts, text=True, check=True, capture_output=True
        )
        for name, uid in USERS.items():
            (root / "home" / name).mkdir(mode=0o700, parents=True)
            os.chown(root / "home" / name, uid, uid)

    def join_cgroups(self):
        for cgroup in self.cgroups:
            cgroup.mkdir(exist_ok=True)
            (cgroup / "cgroup.procs").write_text("0")

    def mounts(self):
        return [f"--overlay=/usr:{self.stage}/usr:{self.folder}/upper:/usr"]

    def boot(self):
        options = [] if Path("/run/systemd/system").exists() else ["--keep-unit"]
        with open(self.folder / "log", "w") as log:
            self.spawner = subprocess.Popen(
                [
                    "systemd-nspawn",
                    "--quiet",
                    "--boot",
                    f"--directory={self.root}",
                    "--register=no",
                    *options,
                    "--machine",
                    self.folder.name.replace("_", "x").replace(".", "-"),
                    "--private-network",
                    "--link-journal=no",
                    "--timezone=off",
                    "--resolv-conf=off",
                    "--console=passive",
                    *self.mounts(),
                    f"--bind={self.work}",
                    f"--bind-ro={REPOSITORY}:/srv/tranche",
                    "systemd.firstboot=off",
                    "systemd.unit=multi-user.target",
                ],
                env={**os.environ, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"},
                preexec_fn=self.join_cgroups,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def find_init():
            assert self.spawner.poll() is None, (self.folder / "log").read_text()
            pid = subprocess.run(["pgrep", "-x", "systemd", "-P", str(self.spawner.pid)], capture_output=True).stdout
            return pid and Path(f"/proc/{int(pid)}/root/run/dbus/system_bus_socket").exists() and int(pid)

        self.init = until(find_init, what="the container's bus")
        self.run("systemctl", "is-system-running", "--wait", status=None)

    def power_off(self, cut=False):
        """With `cut`, every process dies at once."""
        if cut and self.init:
            os.kill(self.init, signal.SIGKILL)
        else:
            self.spawner.terminate()
        self.spawner.wait(60)
        self.spawner = self.init = None
        for cgroup in self.cgroups:
            subprocess.run(["find", cgroup, "-depth", "-type", "d", "-delete"], check=True)

    def reboot(self, cut=False):
        self.power_off(cut)
        self.boot()

    def command_line(self, argv, user, env, cwd):
        user = user or "root"
        env = {
            "PATH": "/usr/sbin:/usr/bin",
            "HOME": f"/home/{user}",
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": f"/run/user/{USERS.get(user, 0)}",
            "ASAN_OPTIONS": ASAN_OPTIONS,
            "UBSAN_OPTIONS": UBSAN_OPTIONS,
            "G_SLICE": "always-malloc",
            **env,
        }
        return [
            "nsenter",
            "--target",
            str(self.init),
            "--all",
            "setpriv",
            f"--reuid={user}",
            f"--regid={user}",
            "--init-groups",
            "--pdeathsig=KILL",
            "env",
            "-i",
            "-C",
            cwd,
            *(f"{name}={value}" for name, value in env.items()),
            *argv,
        ]

    def path(self, inside):
        """Where a path of the container is seen from outside."""
        return Path(f"/proc/{self.init}/root{inside}")

    def processes(self):
        """The pid, as seen inside, and the command line of each process."""
        for entry in self.path("/proc").glob("[0-9]*"):
            try:
                yield int(entry.name), (entry / "cmdline").read_bytes().decode(errors="replace").split("\0")[:-1]
            except OSError:
                pass

    def add_polkit_rule(self, body):
        self.path("/etc/polkit-1/rules.d/50-test.rules").write_text(
            f"polkit.addRule(function(action, subject) {{ {body} }});\n"
        )
        self.run("systemctl", "restart", "polkit")

    def sanitizer_reports(self):
        return self.run(
            "journalctl", "-q", "-o", "cat", "--grep", "Sanitizer|runtime error:|GLib-|^ERROR:", status=None
        ).stdout

    def close(self):
        if self.spawner:
            self.power_off(cut=True)
        self.end_started()
        shutil.rmtree(self.folder)

"""A container with nothing but Debian 12's own base, from the mirrors that the host uses."""
import os
import shutil
import subprocess

from .container import USERS, Container

BASE = "systemd-sysv,dbus,libpam-systemd,sudo,procps"


class CleanDebian(Container):
    def make_root(self, broker):
        query = ["apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian"]
        sources = set(subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines())
        own = subprocess.run(["apt-config", "dump", "Acquire"], capture_output=True, text=True, check=True).stdout
        settings = [f"--aptopt={line}" for line in own.splitlines() if "::Check-" in line or "::Proxy" in line]
        self.folder.chmod(0o755)
        subprocess.run(
            ["mmdebstrap", "--quiet", "--variant=apt", f"--include={BASE}", "--dpkgopt=force-unsafe-io", *settings]
            + ["bookworm", self.root, *sorted(sources)],
            check=True,
        )
        for name in ["resolv.conf", "hosts"]:
            shutil.copy(f"/etc/{name}", self.root / "etc")
        (self.root / "etc/systemd/system/console-getty.service").symlink_to("/dev/null")
        (self.root / "etc/sudoers.d/alice").write_text("Defaults env_keep += *_proxy\nalice ALL=NOPASSWD: ALL\n")
        subprocess.run(["chroot", self.root, "useradd", "-m", "-u", str(USERS["alice"]), "alice"], check=True)

    def mounts(self):
        return []

    def command_line(self, argv, user, env, cwd):
        """With ONLINE in its environment, a command has the host's network, to fetch packages."""
        if "ONLINE" not in env:
            return super().command_line(argv, user, env, cwd)
        proxies = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
        line = super().command_line(argv, user, {**env, **proxies}, cwd)
        line[line.index("--all") : line.index("--all") + 1] = ["--mount", "--pid", "--uts", "--ipc", "--cgroup"]
        return line

    def apt(self, *words):
        env = {"ONLINE": 1, "DEBIAN_FRONTEND": "noninteractive"}
        return self.run("apt-get", "-y", "--no-install-recommends", *words, env=env, timeout=600)

"""Debian's PostgreSQL on a socket of its own, with passwords. Users know it as the service "shop"."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

from .machine import until

PROGRAMS = Path("/usr/lib/postgresql/15/bin")
PASSWORD = "open sesame"


class Postgres:
    def __init__(self, work, *settings):
        self.folder = work / "postgres"
        self.folder.mkdir(mode=0o755)
        shutil.chown(self.folder, "postgres")
        self.settings = settings
        self.account = {"user": "postgres", "group": "postgres", "extra_groups": [], "cwd": self.folder}
        subprocess.run(
            [PROGRAMS / "initdb", "--no-sync", "-E", "UTF8", "--locale=C.UTF-8", "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **self.account,
        )
        (self.folder / "data/pg_hba.conf").write_text("local all postgres peer\nlocal all all scram-sha-256\n")
        self.start()
        self.sql(f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'", database="postgres", role="postgres")
        self.sql("CREATE DATABASE shop OWNER clerk", database="postgres", role="postgres")

    def start(self):
        options = [f"--{setting}" for setting in ["listen_addresses=", *self.settings]]
        with open(self.folder / "log", "a") as log:
            self.server = subprocess.Popen(
                [PROGRAMS / "postgres", "-D", "data", "-k", self.folder, *options], stderr=log, **self.account
            )
        until(lambda: subprocess.run([PROGRAMS / "pg_isready", "-q", "-h", self.folder]).returncode == 0, 60)

    def kill(self):
        self.server.send_signal(signal.SIGSTOP)
        children = Path(f"/proc/{self.server.pid}/task/{self.server.pid}/children").read_text().split()
        for pid in children:
            os.kill(int(pid), signal.SIGKILL)
        until(lambda: all(") Z " in Path(f"/proc/{pid}/stat").read_text() for pid in children))
        self.server.kill()
        self.server.wait()

    def close(self):
        self.server.send_signal(signal.SIGQUIT)
        self.server.wait()

    def sql(self, script, database="shop", role="clerk"):
        """Gives the lines that it prints, with "|" between values."""
        line = [PROGRAMS / "psql", "-XAtq", "-vON_ERROR_STOP=1", "-Pnull=NULL", "-h", self.folder, database, role]
        env = {"PGPASSWORD": PASSWORD, "PGTZ": "UTC", "PGCLIENTENCODING": "UTF8", "PGDATESTYLE": "ISO"}
        done = subprocess.run(line, input=script, env=env, capture_output=True, text=True, **self.account)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def introduce(self, machine, user):
        machine.sh(
            'umask 077; echo "$1" >~/.pg_service.conf; echo "$2" >~/.pgpass',
            f"[shop]\nhost={self.folder}\ndbname=shop\nuser=clerk",
            f"*:*:shop:clerk:{PASSWORD}",
            user=user,
        )

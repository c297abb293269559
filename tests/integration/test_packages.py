"""The Debian packages, and the README's way from a clone, each on a machine that has only Debian's base."""
import contextlib
import re
import shutil
import subprocess

import pytest

from harness.debian import CleanDebian
from harness.machine import REPOSITORY, until
from harness.postgres import Postgres
from harness.queue import Queue
from harness.rows import counts, ended, job_text, put

DEBS = REPOSITORY / "build/debs"


@pytest.fixture
def debian(work):
    with contextlib.closing(CleanDebian("release", work)) as machine:
        yield machine


def next_version(folder):
    """The same source, built again under a higher number."""
    source = DEBS / "source"
    subprocess.run(
        ["sed", "-i", r"0,/[0-9]\+\.[0-9]\+\.[0-9]\+/s//99.0.0/", "meson.build", "debian/changelog"], cwd=source
    )
    (source / "debian/debhelper-build-stamp").unlink()
    line = "DEB_BUILD_OPTIONS=noautodbgsym dpkg-buildpackage --build=binary --no-sign --no-pre-clean"
    subprocess.run(line, shell=True, cwd=source, check=True, capture_output=True)
    return [shutil.copy(path, folder) for path in DEBS.glob("*_99.0.0_*.deb")]


def test_install_add_a_plugin_upgrade_in_mid_batch_and_remove(debian, work):
    subprocess.run([REPOSITORY / "tools/debs"], check=True)
    subprocess.run(["lintian", "--fail-on", "error", *DEBS.glob("*.changes")], check=True)
    old = {path.name.split("_")[0]: shutil.copy(path, work) for path in DEBS.glob("*.deb")}
    new = next_version(work)
    queue = Queue(debian, "default", "alice", False)

    def unit(*words):
        return debian.run("systemctl", *words, status=None).stdout.strip()

    debian.apt("update")
    debian.apt("install", old["tranche"])
    assert (unit("is-enabled", "tranche@default"), unit("is-active", "tranche@default")) == ("enabled", "active")
    assert not re.search("libpq|libcurl|microhttpd", debian.sh("dpkg -l"))
    debian.run("gpasswd", "-a", "alice", "tranche")
    assert queue.ctl("submit", "--follow", "--", "id", "-un").stdout == "1\nalice\n"

    with contextlib.closing(Postgres(work)) as server:
        server.introduce(debian, "alice")
        server.sql(
            """CREATE TABLE t(n int); CREATE TABLE gate AS SELECT 1 AS shut;
            CREATE FUNCTION pause() RETURNS trigger AS $$ BEGIN
                WHILE NEW.n = 5500 AND EXISTS (TABLE gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW;
            END $$ LANGUAGE plpgsql; CREATE TRIGGER pause BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pause()"""
        )
        put(queue, "in.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 10001)))
        job = job_text("[read-csv: in.csv, write-postgres: {service: shop, table: t}]", chunk=1000)
        job += "  - sql: {service: shop, query: SELECT sum(n) FROM t}\n"
        assert 'stage type "write-postgres"' in queue.refused("submit", queue.job_file(job))
        daemon = unit("show", "--value", "-p", "MainPID", "tranche@default")
        debian.apt("install", *old.values())
        assert unit("show", "--value", "-p", "MainPID", "tranche@default") == daemon
        assert (unit("is-active", "tranche-rpc.socket"), unit("is-active", "tranche-rpc-tcp.socket")) == (
            "active",
            "inactive",
        )

        load, waiting = queue.job(job), queue.submit("--hold", "--", "true")
        until(lambda: server.sql("SELECT count(*) FROM t") == ["5000"])
        debian.apt("install", *new)
        assert unit("show", "--value", "-p", "MainPID", "tranche@default") != daemon
        assert queue.ctl("--version").stdout == "tranchectl 99.0.0\n" and queue.statuses(load) == ["running"]
        assert any("(deleted)" in debian.sh(f"readlink /proc/{pid}/exe || true") for pid in queue.workers())
        server.sql("DELETE FROM gate")
        assert counts(ended(queue, load)) == [10000, 10000, 0, 0]
        shown = queue.show(load)
        assert shown["attempt"] == 1 and shown["steps"][1]["outputs"]["value"] == "50005000"

    held = [queue.job(text, "--hold") for text in [job, "steps: [sql: {service: shop, query: SELECT 1}]"]]
    debian.apt("remove", "tranche-plugin-postgres")
    queue.ctl("release", waiting, *held)
    assert queue.outcome(waiting)[0] == "finished"
    status, reason = queue.outcome(held[0])
    assert status == "technical-error" and '"write-postgres"' in reason and "plugin" in reason
    assert "needs the package tranche-plugin-postgres" in queue.outcome(held[1])[1]

    before = queue.statuses()
    debian.apt("purge", "tranche")
    assert unit("is-active", "tranche@default") == "inactive" and queue.workers() == []
    debian.apt("install", *(path for path in new if "/tranche_" in path))
    assert queue.statuses() == before


def test_a_clone_builds_installs_and_runs_by_the_readme(debian, work):
    files = "git ls-files -z --cached --others --exclude-standard"
    subprocess.run(f"mkdir {work}/up; {files} | xargs -0 cp --parents -t {work}/up", shell=True, cwd=REPOSITORY)
    debian.apt("update")
    debian.apt("install", "git")
    debian.sh("chown -R alice up")
    debian.sh("cd up; git init; git add .; git -c user.name=a -c user.email=a commit -m all", user="alice")
    blocks = re.findall(r"^```sh\n(.*?)^```", (REPOSITORY / "README.md").read_text(), re.M | re.S)
    installing = next(block for block in blocks if "meson install" in block)
    script = f"git clone file://{work}/up tranche; cd tranche\n{installing}"
    debian.sh(script, user="alice", env={"ONLINE": 1, "USER": "alice"}, timeout=900)
    using = next(block for block in blocks if block.startswith("tranchectl"))
    assert "sha256=" in debian.sh(using, user="alice")

"""Queues that run their batches on Slurm, and tranchectl over ssh."""
import re

import pytest

from harness.machine import until
from harness.rows import counts, ended, get, start
from harness.slurm import start_slurm

SETTINGS = "Executor=slurm\nSlots=8\nGracePeriod=1s\n[Slurm]\nLease=%s\n"
# A second at the same time would find the lock taken.
ALONE = """exec 9>lock; flock -n 9 || echo twice >>trace
echo $TRANCHE_ATTEMPT >>trace; test $TRANCHE_ATTEMPT -gt 1 || sleep 60"""


def cluster(queue, *second, lease="3s", more=""):
    start_slurm(queue.machine.sh, *second)
    queue.configure(SETTINGS % lease + more)


def squeue(queue, form="%i"):
    return queue.machine.sh(f"squeue -h -o '{form}'").splitlines()


def place(queue, batch):
    return until(lambda: re.fullmatch(r"Slurm job (\d+) on (n\d)", queue.show(batch).get("place", ""))).groups()


def test_batches_run_on_both_nodes_as_they_do_locally(both_buses):
    queue = both_buses
    cluster(queue, lease="20s")
    script = 'echo "$(id -un) $SLURMD_NODENAME $A"; printf "a\\0\\1b\\n" >&2; echo out=1 >$TRANCHE_OUTPUT; exit 3'
    batch = queue.sh(script, "A=b c")
    shown = queue.wait(batch)
    assert (shown["status"], shown["exit_code"], shown["outputs"]) == ("functional-error", 3, {"out": "1"})
    assert queue.logs(batch) == f"alice {place(queue, batch)[1]} b c\na\0\1b\n"
    assert "sha256" in queue.wait(queue.submit("checksum", "FILE=/etc/hosts"))["outputs"]
    chatty = queue.submit("--wait", "--", "seq", 20000)
    assert queue.logs(chatty).split() == [str(n) for n in range(1, 20001)]

    wide = [queue.gated("-pCPUQuota=150%", "-pMemoryMax=100M", "--timeout=10min") for _ in range(2)]
    queue.reach("running", *wide)
    assert {place(queue, batch)[1] for batch in wide} == {"n1", "n2"} and set(squeue(queue, "%C %m %l")) == {
        "2 100M 12:00"
    }
    late, dropped = queue.sh("echo late"), queue.sh("echo never >>trace")
    for batch in [late, dropped]:
        until(lambda: re.fullmatch(r"Slurm job \d+ is pending: (Resources|Priority)", queue.show(batch)["reason"]))
    queue.restart()
    until(lambda: "is pending" in queue.show(late)["reason"])
    assert queue.statuses(*wide, late) == ["running", "running", "waiting"]
    queue.ctl("abort", dropped, wide[0])
    assert [queue.outcome(batch)[0] for batch in [dropped, wide[0], late]] == ["aborted", "aborted", "finished"]
    queue.open_gate()
    assert queue.wait(wide[1])["attempt"] == 1 and queue.trace() == []
    assert queue.outcome(queue.submit("--timeout=200ms", "--", "sleep", 9)) == (
        "technical-error",
        "timed out after 200ms",
    )

    job = queue.job(
        "steps: [{run: [echo, one], name: a}, approve: go?, {try: [run: [sleep, 60]], finally: [run: [echo, two]]}]"
    )
    queue.reach("awaiting-approval", job)
    until(lambda: squeue(queue) == [])
    queue.ctl("approve", job)
    until(lambda: queue.pids("sleep"))
    queue.ctl("abort", job)
    assert queue.outcome(job)[0] == "aborted" and queue.logs(job).split() == ["one", "two"]
    assert queue.ctl("logs", "--step", "a", job).stdout == "one\n"
    until(lambda: squeue(queue) == [])


def test_a_pipeline_resumes_after_its_node_is_killed(system):
    system.add_plugin("stages")
    cluster(system, lease="2s")
    batch = start(system, "[generate: 3000, nap: 1ms, select: [n], write-csv: out.csv]", chunk=100)
    job, node = place(system, batch)
    until(
        lambda: int(system.show(batch)["steps"] and system.show(batch)["steps"][0]["outputs"].get("read", 0) or 0)
        >= 200
    )
    system.machine.sh(f"systemctl kill -s KILL {node}; scontrol update nodename={node} state=down reason=test")
    assert counts(ended(system, batch)) == [3000, 3000, 0, 0]
    assert get(system).split() == ["n", *map(str, range(1, 3001))]
    assert place(system, batch)[1] != node and system.show(batch)["attempts"][0]["status"] == "interrupted"


@pytest.mark.parametrize("loss", ["scancel", "srun", "frozen srun", "worker"])
def test_cut_off_work_is_never_run_twice_at_once(system, loss):
    cluster(system, lease="2s")
    again = system.sh(ALONE, "--repeatable")
    # Like many programs, it gives 0 on SIGTERM.
    once = system.sh("trap 'exit 0' TERM; touch begun; sleep 60 & wait")
    until(lambda: system.trace() and (system.work / "begun").exists())
    if loss == "scancel":
        system.machine.run("scancel", *squeue(system))
    elif loss == "worker":
        system.kill(*system.pids("srun"), name="STOP")
        system.kill(*system.workers(), *system.pids("srun"))
    else:
        system.kill(*system.pids("srun"), name="KILL" if loss == "srun" else "STOP")
    assert system.outcome(once)[0] == "interrupted" and system.outcome(again)[0] == "finished"
    assert system.trace() == ["1", "2"]
    until(lambda: squeue(system) == [] and system.pids("sleep") == [], 60)


def test_a_for_each_spreads_and_redoes_only_what_is_unfinished(system):
    cluster(system, lease="2s")
    batch = system.job(
        """
        steps:
          - for-each:
              range: 1..6
              parallel: 3
              spread: true
              steps:
                - name: work
                  repeatable: true
                  shell: |
                    echo $ITEM >>trace; echo "$SLURMD_NODENAME $SLURM_JOB_ID" | tee at$ITEM
                    while test $ITEM -le 3 -a ! -e gate; do sleep 0.05; done
                    test $ITEM != 5 -o -e mended; echo rows=$ITEM >$TRANCHE_OUTPUT
                  outputs: {rows: integer}
                - pipeline: [generate: "${steps.work.rows}", write-csv: "${item}.csv"]
        """
    )
    until(lambda: len(system.logs(batch).splitlines()) == 3)
    assert {get(system, f"at{n}").split()[0] for n in [1, 2, 3]} == {"n1", "n2"}
    system.machine.run("scancel", get(system, "at2").split()[1])
    until(lambda: system.trace().count("2") == 2)
    system.open_gate()
    assert system.outcome(batch)[0] == "functional-error"
    system.open_gate("mended")
    system.ctl("restart", batch)
    assert system.outcome(batch)[0] == "finished" and sorted(system.trace()) == list("12234556")
    assert [len(get(system, f"{n}.csv").split()) - 1 for n in range(1, 7)] == [1, 2, 3, 4, 5, 6]

    unsafe = system.job(
        "steps: [for-each: {items: [a], spread: true, steps: [shell: 'echo $SLURM_JOB_ID >job; sleep 60']}]"
    )
    system.machine.run("scancel", until(lambda: (system.work / "job").exists() and get(system, "job").strip()))
    status, reason = system.outcome(unsafe)
    assert status == "interrupted" and "cut off" in reason and system.show(unsafe)["attempt"] == 1


def test_what_a_node_lacks_is_told_before_work_starts(system):
    system.machine.sh(
        "mkdir -p /srv/here /var/other; touch /srv/here/file; cp -a /usr/lib/tranche/. /var/other;"
        "rm /var/other/ext/sqlite-plugin.so"
    )
    cluster(system, "BindPaths=/var/other:/usr/lib/tranche", "TemporaryFileSystem=/srv", more="Partition=second")
    work = ["sh", "-c", "echo ran >>trace"]

    def failure(batch):
        status, reason = system.outcome(batch)
        assert status == "technical-error" and system.trace() == []
        return reason

    job = "steps: [shell: echo ran >>trace, sql: {path: db, query: SELECT 1}]"
    assert failure(system.job(job)) == "the node n2 lacks the plugin /usr/lib/tranche/ext/sqlite-plugin.so"
    assert "n2 cannot reach /srv/here:" in failure(system.submit("--directory=/srv/here", "--", *work))
    assert "n2 cannot reach /srv/here/file" in failure(system.submit("checksum", "FILE=/srv/here/file"))
    assert "PrivateNetwork" in failure(system.submit("-pPrivateNetwork=yes", "--", *work))
    version = system.ctl("--version").stdout.split()[1]
    system.machine.sh(f"sed -i 's/{version}/{'9' * len(version)}/g' /var/other/tranche-worker")
    assert f"has Tranche 99999, and the queue has {version}" in failure(system.submit("--", *work))
    system.machine.sh("rm /var/other/tranche-worker")
    assert "tranche-worker: No such file" in failure(system.submit("--", *work))
    system.configure(SETTINGS % "3s" + "Partition=none")
    assert "invalid partition" in failure(system.submit("--", *work))
    system.settings.write_text("[Slurm]\nPartitoin=a\n")
    assert 'test.conf:2: unknown setting "Partitoin"' in system.manage("reload", status=2).stderr


def test_another_machine_over_ssh(system):
    system.machine.sh(
        "useradd -r sshd; mkdir -p /run/sshd /etc/ssh; ssh-keygen -qt ed25519 -N '' -f /etc/ssh/key;"
        "usermod -p '*' bob; /usr/sbin/sshd -f /dev/null -h /etc/ssh/key -o ListenAddress=127.0.0.1:2222"
    )
    key = system.machine.sh(
        "ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519;"
        "ssh-keyscan -p 2222 127.0.0.1 >~/.ssh/known_hosts; cat ~/.ssh/*.pub",
        user="alice",
    )
    system.machine.sh('mkdir -m700 ~/.ssh; echo "$1" >~/.ssh/authorized_keys', key, user="bob")
    host, odd = ["-H", "bob@127.0.0.1:2222"], "it's $(id) -H *"
    assert system.ctl(*host, "submit", "--follow", "--", "echo", odd, "-H").stdout == f"1\n{odd} -H\n"
    assert system.json("list", "--all", *host)[0]["owner"] == "bob"
    system.ctl(*host, "submit", "--wait", "--", "false", status=1)

"""Restarts, kills, stops, reboots and a failing disk."""
import sqlite3
import time

import pytest

from harness.machine import until

COUNTED = 'echo "$TRANCHE_BATCH" >>ran; while [ ! -e gate ]; do sleep 0.02; done; exit "$1"'


def counted(queue, code=0, *options):
    return queue.submit(*options, "--", "sh", "-c", COUNTED, "sh", code)


def starts(queue):
    path = queue.work / "ran"
    return sorted(int(word) for word in path.read_text().split()) if path.exists() else []


@pytest.mark.parametrize("way", ["kill_daemon", "restart"])
def test_running_batches_outlive_the_daemon(every_queue, way):
    queue = every_queue
    queue.configure("Slots=2")
    batches = [counted(queue, code) for code in [0, 7, 0, 1, 2, 3]]
    until(lambda: starts(queue) == batches[:2])
    waiter = queue.ctl_start("wait", *batches)
    time.sleep(0.3)
    getattr(queue, way)()
    queue.open_gate()
    if way == "kill_daemon" and hasattr(queue, "daemon"):
        until(lambda: not queue.pids(COUNTED))
        queue.start()
    assert waiter.wait(30) == 1
    assert [queue.show(batch)["exit_code"] for batch in batches] == [0, 7, 0, 1, 2, 3]
    assert starts(queue) == batches


def test_running_batches_outlive_replaced_programs(system):
    batch = counted(system, 5)
    until(lambda: starts(system))
    system.machine.sh("cd /usr/lib/tranche; for f in tranched tranche-worker; do cp $f new; mv new $f; done")
    old = system.workers()
    system.restart()
    system.open_gate()
    assert system.outcome(batch) == ("functional-error", "exited with status 5")
    system.submit("--wait", "--", "true")
    until(lambda: not set(old) & set(system.workers()))


def test_a_result_in_the_spool_survives_its_worker(private):
    batch = counted(private, 6)
    until(lambda: starts(private))
    private.kill_daemon()
    private.open_gate()
    until(lambda: any(b"exit-code=6" in path.read_bytes() for path in (private.state / "spool").iterdir()))
    private.kill(*private.workers())
    private.start()
    assert private.outcome(batch) == ("functional-error", "exited with status 6")
    until(lambda: list((private.state / "spool").iterdir()) == [])


def test_a_start_that_never_reached_the_worker_is_made_again(private):
    private.submit("--wait", "--", "true")
    until(lambda: len(private.workers()) == 1)
    private.open_gate()
    batch = counted(private, 0, "--hold")
    private.kill_daemon()
    # As if the daemon had died between its commit and its message.
    worker = int(next((private.state / "spool").iterdir()).name, 16)
    with sqlite3.connect(private.state / "queue.db") as store:
        store.execute(
            "UPDATE batches SET status = 2, attempt = 1, started = 1, worker = ? WHERE id = ?", (worker, batch)
        )
        store.execute("UPDATE OR REPLACE counts SET status = 2 WHERE status = 1")
    store.close()
    private.start()
    assert private.outcome(batch) == ("finished", "") and private.show(batch)["attempt"] == 1
    assert starts(private) == [batch]


def two_running(queue):
    queue.configure("Slots=2")
    batches = counted(queue, 0, "--repeatable"), counted(queue), counted(queue)
    until(lambda: starts(queue) == [1, 2])
    return batches


def check_cut_off(queue, batches, reason):
    repeatable, other, waiting = batches
    until(lambda: starts(queue) == [repeatable, repeatable, other, waiting])
    assert len([pid for pid, argv in queue.machine.processes() if COUNTED in argv]) >= 2
    queue.open_gate()
    status, said = queue.outcome(other)
    assert status == "interrupted" and reason in said
    assert [row["status"] for row in queue.wait(repeatable)["attempts"]] == ["interrupted", "finished"]
    assert queue.outcome(waiting) == ("finished", "")
    queue.ctl("restart", other)
    assert queue.outcome(other) == ("finished", "")


def test_stop_cuts_work_off(every_queue):
    batches = two_running(every_queue)
    every_queue.stop()
    assert every_queue.pids(COUNTED) == every_queue.workers() == []
    every_queue.start()
    check_cut_off(every_queue, batches, "the queue was stopped")


def test_a_lost_worker_cuts_work_off(every_queue):
    queue = every_queue
    batches = two_running(queue)
    queue.kill(*queue.workers())
    check_cut_off(queue, batches, "its worker was killed")


def test_nothing_of_a_lost_workers_batch_runs_on(queue):
    batch = queue.sh("setsid sleep 307 & sleep 307")
    until(lambda: len(queue.pids("307")) == 2)
    queue.kill(*queue.workers())
    assert queue.outcome(batch)[0] == "interrupted" and queue.pids("307") == []


def test_a_stopped_worker_cuts_work_off(system):
    batches = two_running(system)
    system.systemctl("stop", "tranche-test.slice")
    check_cut_off(system, batches, "its worker was stopped")


def test_killing_everything_together(queue):
    batches = two_running(queue)
    queue.kill(queue.daemon_pid(), *queue.workers(), *queue.pids(COUNTED))
    if hasattr(queue, "daemon"):
        queue.daemon.wait()
        queue.start()
    check_cut_off(queue, batches, "its worker was killed")


@pytest.mark.parametrize("cut", [False, True])
def test_a_reboot_cuts_work_off(under_systemd, cut):
    batches = two_running(under_systemd)
    under_systemd.machine.reboot(cut)
    check_cut_off(under_systemd, batches, "the machine went down" if cut else "the queue was stopped")


def test_an_abort_is_kept_across_a_restart(private):
    private.configure("GracePeriod=0")
    batch = counted(private, 0, "--repeatable")
    until(lambda: starts(private))
    workers = private.workers()
    private.kill(*workers, name="STOP")
    private.ctl("abort", batch)
    private.kill_daemon()
    private.kill(*workers)
    private.start()
    assert private.outcome(batch)[0] == "aborted" and starts(private) == [batch]


def test_follow_rides_through_restarts(every_queue):
    queue = every_queue
    batch = queue.sh("i=0; until [ -e gate ]; do i=$((i + 1)); echo $i; sleep 0.005; done; echo end")
    follower = queue.ctl_start("logs", "-f", batch)
    lines = []
    for _ in range(2):
        lines += [follower.stdout.readline() for _ in range(5)]
        queue.restart()
    queue.open_gate()
    lines += follower.stdout.readlines()
    assert follower.wait() == 0 and follower.stderr.read() == ""
    assert lines == [f"{number}\n" for number in range(1, len(lines))] + ["end\n"]


def test_a_paused_backlog_is_kept_in_order_and_costs_no_process(system):
    system.manage("pause")
    system.each(range(100_000), "--", "sh", "-c", "echo $ITEM >>ran")
    system.restart()
    assert system.json("status")["paused"] and system.json("status")["counts"]["waiting"] == 100_000
    assert len(list(system.machine.processes())) < 30
    system.manage("resume")
    until(lambda: len(starts(system)) > 300)
    system.manage("drain")
    ran = [int(word) for word in (system.work / "ran").read_text().split()]
    assert ran == list(range(len(ran)))


def test_a_full_disk_loses_nothing(system):
    system.stop()
    system.machine.run("mount", "-t", "tmpfs", "-o", "size=6M,mode=700", "tmpfs", system.state_inside)
    system.start()
    running = counted(system, 4)
    until(lambda: starts(system))
    system.machine.sh('cat /dev/zero >"$1/filler"', system.state_inside, status=1)
    accepted = []
    while (result := system.ctl("submit", "--", "true", "x" * 20000, status=None)).returncode == 0:
        accepted.append(int(result.stdout))
    assert result.returncode == 2 and "full" in result.stderr and result.stdout == ""
    system.machine.sh('cat /dev/zero >>"$1/filler"', system.state_inside, status=1)
    system.open_gate()
    assert "full" in system.refused("submit", "--", "true")
    until(lambda: not system.pids(COUNTED))
    system.machine.sh('rm "$1/filler"', system.state_inside)
    assert system.outcome(running) == ("functional-error", "exited with status 4")
    last = system.submit("--wait", "--", "true")
    assert system.statuses() == ["functional-error"] + ["finished"] * (len(accepted) + 1) and last == len(accepted) + 2


def test_io_errors_refuse_new_work_and_lose_no_result(private):
    failing = private.work / "failing"
    private.stop()
    private.preload("faulty-disk", FAULTY_DISK_FLAG=failing)
    private.start()
    running, waiting = counted(private, 4), counted(private)
    until(lambda: starts(private))
    failing.touch()
    assert "disk I/O error" in private.refused("submit", "--", "true")
    assert "disk I/O error" in private.refused("pause")
    private.open_gate()
    until(lambda: not private.pids(COUNTED))
    time.sleep(1.2)
    assert private.statuses() == ["running", "waiting"] and starts(private) == [running]
    assert "disk I/O error" in private.show(waiting)["reason"]
    failing.unlink()
    private.ctl("wait", "--all")
    assert private.statuses() == ["functional-error", "finished"] and starts(private) == [running, waiting]


@pytest.mark.parametrize(
    "damage, expected",
    [
        ("PRAGMA user_version = 99", "has format 99, from a newer version of Tranche"),
        ("PRAGMA application_id = 1", "is not a store of Tranche"),
        (None, "file is not a database"),
    ],
)
def test_a_store_that_cannot_be_used_is_left_alone(private, damage, expected):
    private.stop()
    path = private.state / "queue.db"
    if damage:
        private.machine.run("sqlite3", path, damage)
    else:
        path.write_bytes(b"not a database " * 500)
    before = path.read_bytes()
    result = private.machine.run(private.program, "--user", "test", status=None)
    assert result.returncode != 0 and expected in result.stderr and path.read_bytes() == before


def test_a_second_daemon_is_refused(private):
    assert "another tranched is using" in private.machine.run(private.program, "--user", "test", status=1).stderr
    private.submit("--wait", "--", "true")


def test_a_backup_of_a_busy_queue_can_be_restored(queue):
    held = queue.sh("echo $WORD", "--hold", env={"WORD": "restored"})
    queue.each(range(1500), "--", "true")
    queue.manage("backup", "copy.db")
    copy = queue.work / "copy.db"
    assert copy.stat().st_mode & 0o777 == 0o600
    assert (
        queue.machine.run("sqlite3", copy, "PRAGMA integrity_check; SELECT count(*) FROM batches").stdout
        == "ok\n1501\n"
    )
    assert "cannot write" in queue.manage("backup", "/nowhere/copy.db", status=2).stderr
    queue.stop()
    queue.machine.sh('rm -f "$1"/queue.db*; cp copy.db "$1/queue.db"', queue.state_inside)
    queue.start()
    queue.ctl("release", held)
    queue.wait(held)
    assert queue.logs(held) == "restored\n" and sum(queue.json("status")["counts"].values()) == 1501

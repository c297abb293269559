"""What starts when: slots, priorities, times, dependencies, locks, retries and keys."""
import datetime
import time

from harness.machine import until


def noting(queue, word, *options, **more):
    return queue.sh(f"echo {word} >>order", *options, **more)


def order(queue):
    queue.ctl("wait", "--all")
    return (queue.work / "order").read_text().split()


def moment(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def test_priority_then_arrival(private):
    private.manage("pause")
    batches = [
        noting(private, name, "--priority", priority)
        for name, priority in [("a", 0), ("b", -1), ("c", 5), ("d", 0), ("e", 5), ("f", 0)]
    ]
    private.ctl("priority", 9, batches[-1])
    private.ctl("priority", -2, batches[0])
    assert private.show(batches[0])["reason"] == "the queue is paused"
    private.manage("resume")
    assert order(private) == list("fcedba")
    assert "only a waiting or held one" in private.refused("priority", 1, batches[0])


def test_slots_bound_what_runs(queue):
    queue.configure("Slots=2")
    batches = [queue.gated() for _ in range(4)]
    queue.reach("running", *batches[:2])
    assert queue.statuses(*batches[2:]) == ["waiting"] * 2 and queue.show(batches[2])["reason"] == "no slot is free"
    queue.manage("set", "slots=3")
    queue.reach("running", *batches[:3])
    assert queue.json("status")["slots_used"] == 3 and queue.statuses(batches[3]) == ["waiting"]
    queue.open_gate()
    queue.ctl("wait", *batches)


def test_a_wide_batch_takes_its_slots_and_is_not_overtaken(private):
    private.configure("Slots=3")
    first = private.gated()
    wide = private.gated("--slots", 3, gate="wide")
    last = private.submit("--", "true")
    private.reach("running", first)
    assert private.show(wide)["reason"] == "it needs 3 slots, and not enough slots are free"
    assert private.show(last)["reason"] == "a batch ahead of it starts first"
    private.open_gate()
    private.reach("running", wide)
    assert private.show(last)["reason"] == "no slot is free"
    private.open_gate("wide")
    private.ctl("wait", last)


def test_hold_release_restart_and_remove_leave_a_history(queue):
    batch = queue.sh("echo $TRANCHE_ATTEMPT; test -e gate", "--hold")
    assert queue.show(batch)["reason"] == "it was submitted as held"
    queue.ctl("wait", "--all")
    assert "is held, and only one that has ended" in queue.refused("restart", batch)
    queue.ctl("release", batch)
    assert queue.outcome(batch)[0] == "functional-error"
    assert "has nothing left to abort" in queue.refused("abort", batch)
    queue.open_gate()
    queue.manage("restart", batch)
    shown = queue.wait(batch)
    assert [(row["attempt"], row["status"], row["exit_code"]) for row in shown["attempts"]] == [
        (1, "functional-error", 1),
        (2, "finished", 0),
    ]
    admin = "root" if queue.user else shown["owner"]
    assert [(row["action"], row["user"]) for row in shown["history"]] == [
        ("submit", shown["owner"]),
        ("release", shown["owner"]),
        ("restart", admin),
    ]
    assert abs(moment(shown["history"][-1]["done_at"]) - time.time()) < 60
    assert queue.logs(batch) == "1\n2\n"
    queue.ctl("remove", batch)
    queue.restart()
    assert queue.submit("--", "true") == batch + 1


def test_removing_a_waiting_batch_answers_those_who_wait(private):
    batch = private.submit("--hold", "--", "true")
    running = private.gated()
    private.reach("running", running)
    assert "must be aborted first" in private.refused("remove", running)
    assert (
        private.client(
            f"""
bus.send(message("Wait", path="/batch/{batch}", interface="Batch1"), serial=77)
bus.send(message("Remove", path="/batch/{batch}", interface="Batch1"))
while (reply := bus.receive()).header.fields.get(HeaderFields.reply_serial) != 77:
    pass
done(answer(reply))"""
        )
        == ["aborted"]
    )


def test_at(private):
    batch = private.submit("--at", "+700ms", "--", "true")
    far = private.submit("--at", "2099-01-01 10:00", "--", "true", env={"TZ": "Asia/Tokyo"})
    assert private.show(far)["options"]["at"] == "2099-01-01T01:00:00Z"
    assert private.show(far)["reason"].startswith("it starts at 2099-01-01")
    private.restart()
    shown = private.wait(batch)
    assert moment(shown["started_at"]) >= moment(shown["options"]["at"])
    assert private.statuses(far) == ["waiting"]


def test_after_needs_success_and_after_any_does_not(private):
    private.configure("Slots=4")
    good, bad = private.gated(), private.gated(code=1)
    needs_good = private.submit("--after", good, "--", "true")
    needs_both = private.submit("--after", f"{good},{bad}", "--hold", "--", "true")
    needs_that = private.submit("--after", needs_both, "--", "true")
    any_end = private.submit("--after-any", bad, "--after-any", needs_that, "--", "true")
    assert private.show(needs_good)["reason"] == f"it starts after batch {good}"
    private.restart()
    private.open_gate()
    private.ctl("wait", "--all")
    assert private.statuses(needs_good, needs_both, needs_that, any_end) == [
        "finished",
        "aborted",
        "aborted",
        "finished",
    ]
    assert private.show(needs_both)["reason"] == f"it needs batch {bad} to succeed, which ended as functional-error"
    assert private.outcome(private.submit("--after", bad, "--", "true"))[0] == "aborted"
    assert private.outcome(private.submit("--after", good, "--", "true"))[0] == "finished"


def test_a_failed_chain_can_be_restarted(private):
    first = private.sh("test -e gate")
    second = noting(private, "second", "--after", first)
    assert private.outcome(second)[0] == "aborted"
    assert "restart that one first" in private.refused("restart", second)
    private.open_gate()
    assert private.json("restart", "--status", "failed,aborted") == {"done": 2, "skipped": 0}
    assert order(private) == ["second"]


def test_a_long_chain_is_aborted_whole(private):
    first = private.submit("--hold", "--", "true")
    private.client(
        f"""done(call("SubmitMany", "a(sa{{sv}}a{{sv}})a{{sv}}",
        [("command", {{}}, {{"after": ("t", {first} + i)}}) for i in range(20000)], {{"argv": ("as", ["true"])}}))"""
    )
    private.ctl("abort", first)
    assert private.json("status")["counts"]["aborted"] == 20001


def test_retries_back_off(private):
    third_time = private.sh('test "$TRANCHE_ATTEMPT" = 3', "--retry", 2, "--retry-delay", "200ms")
    never = private.submit("--retry", 2, "--retry-delay", "0", "--", "false")
    dependant = private.submit("--after", third_time, "--", "true")
    attempts = private.wait(third_time)["attempts"]
    assert [row["status"] for row in attempts] == ["functional-error", "functional-error", "finished"]
    gaps = [moment(after["started_at"]) - moment(before["ended_at"]) for before, after in zip(attempts, attempts[1:])]
    assert gaps[0] >= 0.2 and gaps[1] >= 0.4
    assert (private.wait(never)["attempt"], private.outcome(never)[0]) == (3, "functional-error")
    assert private.outcome(dependant)[0] == "finished"

    slow = private.submit("--retry", 1, "--retry-delay", "1h", "--", "false")
    assert until(lambda: "next retry at" in (reason := private.show(slow)["reason"]) and reason).endswith(
        "(last time: exited with status 1)"
    )


def test_a_lock_keeps_batches_apart_and_in_order(private):
    private.configure("Slots=4")
    holder = private.gated("--lock", "db")
    waiting = private.each(
        range(30), "--lock", "db", "--", "sh", "-c", "mkdir held && echo $ITEM >>order && rmdir held"
    )
    assert private.outcome(private.submit("--lock", "other", "--", "true"))[0] == "finished"
    assert private.show(waiting[5])["reason"] == f'batch {holder} holds the lock "db"'
    private.ctl("abort", waiting[0])
    private.ctl("hold", waiting[1])
    private.ctl("priority", 1, waiting[29])
    private.restart()
    private.open_gate()
    assert order(private) == [str(item) for item in [29, *range(2, 29)]]


def test_a_lock_is_kept_between_retries(private):
    private.configure("Slots=2")
    private.sh('echo a >>order; test "$TRANCHE_ATTEMPT" = 2', "--lock", "x", "--retry", 1, "--retry-delay", "500ms")
    noting(private, "b", "--lock", "x")
    assert order(private) == ["a", "a", "b"]


def test_twenty_clients_with_one_key_get_one_batch(queue):
    clients = [queue.ctl_start("submit", "--unique", "pay-01", "--", "true") for _ in range(20)]
    assert {client.communicate()[0] for client in clients} == {"1\n"}
    assert queue.each(["01", "02", "02"], "--unique", "pay-{}", "--wait", "--", "true") == [1, 2, 2]
    queue.ctl("remove", 1)
    assert queue.submit("--unique", "pay-01", "--", "true") == 3


def test_keys_and_locks_belong_to_a_user(system):
    system.configure("Slots=2")
    batches = [system.gated("--lock", "x", "--unique", "x", user=user) for user in ["alice", "bob"]]
    assert batches == [1, 2]
    system.reach("running", *batches)


def test_fair_order_takes_turns(system):
    (system.work / "order").touch()
    (system.work / "order").chmod(0o666)
    for setting, expected in [("fifo", "aaabbr"), ("fair", "abraba")]:
        system.configure(f"Order={setting}")
        system.restart()
        system.manage("pause")
        (system.work / "order").write_text("")
        for user, count in [("alice", 3), ("bob", 2), ("root", 1)]:
            system.each(user[0] * count, "--", "sh", "-c", "echo $ITEM >>order", user=user)
        system.manage("resume")
        assert "".join(order(system)) == expected


def test_drain_waits_for_what_runs_and_starts_no_more(queue):
    running, waiting = queue.gated(), queue.gated()
    queue.reach("running", running)
    drain = queue.ctl_start("drain", user=queue.admin or "root")
    until(lambda: queue.json("status")["paused"])
    assert drain.poll() is None
    queue.open_gate()
    assert drain.wait(20) == 0
    assert queue.statuses(running, waiting) == ["finished", "waiting"]


def test_nothing_starts_while_the_machine_is_busy(system):
    figures = {"/proc/loadavg": "9.50 1.00 1.00 1/1 1\n", "/proc/pressure/io": "some avg10=55.00 avg60=0.00\n"}
    for path, text in figures.items():
        (system.work / path.split("/")[-1]).write_text(text)
    drop_in = system.machine.path(f"/etc/systemd/system/{system.unit}.d")
    drop_in.mkdir()
    (system.work / "pressure").mkdir()
    (system.work / "io").rename(system.work / "pressure/io")
    (drop_in / "figures.conf").write_text(
        f"[Service]\nBindReadOnlyPaths={system.work}/loadavg:/proc/loadavg {system.work}/pressure:/proc/pressure\n"
    )
    system.systemctl("daemon-reload")
    system.restart()
    system.configure("MaxLoad=4\nMaxPressure=20")
    batch = system.submit("--", "true")
    assert system.show(batch)["reason"] == "the load is 9.50, above MaxLoad=4"
    (system.work / "loadavg").write_text("3.00 1.00 1.00 1/1 1\n")
    assert system.show(batch)["reason"] == "io pressure is 55.00%, above MaxPressure=20"
    (system.work / "pressure/io").write_text("some avg10=5.00 avg60=0.00\n")
    assert system.outcome(batch) == ("finished", "")


def test_control_by_filter(private):
    private.manage("pause")
    private.each(range(2500), "--", "true")
    sums = private.each("ab", "checksum", "FILE={}")
    assert private.json("hold", "--job", "checksum") == {"done": 2, "skipped": 0}
    assert private.json("abort", "--status", "waiting") == {"done": 2500, "skipped": 0}
    assert private.json("restart", "--all") == {"done": 0, "skipped": 0}
    assert private.json("restart", "--status", "aborted,held") == {"done": 2500, "skipped": 2}
    assert private.ctl("abort", "--job", "command").stdout == "Abort: 2500 done.\n"
    assert private.json("remove", "--all") == {"done": 2500, "skipped": 0}
    assert [row["id"] for row in private.json("list", "--all")] == sums


def test_retention_removes_only_what_nothing_needs(private):
    private.configure("Slots=2\nGracePeriod=0")
    interrupted = private.gated()
    private.reach("running", interrupted)
    private.stop()
    private.start()
    needed = private.sh("echo kept", "--wait")
    dependant = private.submit("--hold", "--after", needed, "--", "true")
    private.each(range(250), "--wait", "--", "echo")
    running = private.gated()
    private.configure("KeepFor=0")
    until(lambda: len(private.statuses()) == 4)
    assert private.statuses(interrupted, needed, dependant, running) == ["interrupted", "finished", "held", "running"]
    assert [path.name for path in (private.state / "logs").iterdir()] == [str(needed)]
    private.open_gate()
    private.ctl("release", dependant)
    until(lambda: private.statuses() == ["interrupted"])
    assert "exited with status 1" in private.ctl("submit", "--wait", "--", "false", status=1).stderr

"""The trigger type "schedule"."""
import datetime
import json
import random
import re
import time

from harness.machine import until

DAY = 86400


def add(queue, name, *settings, job=("--", "true"), **options):
    return queue.json(
        "trigger", "add", name, "schedule", *(word for one in settings for word in ("-o", one)), *job, **options
    )


def seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def slots(queue, name):
    shown = [queue.show(row["id"]) for row in queue.json("list", "--all")]
    return [seconds(batch["params"]["SCHEDULED"]) for batch in shown if batch.get("trigger") == name]


def daily_at(moment):
    return time.strftime("calendar=%H:%M:%S UTC", time.gmtime(moment))


def move_cursors(queue, by):
    """As if the queue had been down for that long, or the clock had been set back."""
    queue.stop()
    queue.machine.run("sqlite3", queue.state_inside / "queue.db", f"UPDATE triggers SET cursor = cursor + {by * 10**6}")
    queue.start()


def timers(queue):
    rows = json.loads(queue.systemctl("list-timers", "--all", "-o", "json", "tranche*").stdout)
    return {row["unit"].split(":")[1].split("-")[0]: row["next"] for row in rows}


def test_each_slot_gives_one_batch_that_is_told_its_slot(every_queue):
    queue = every_queue
    add(queue, "tick", "calendar=*:*:*", "overlap=queue", job=["--", "find", "/etc/passwd", "-exec", "echo", "{}", "+"])
    until(lambda: queue.statuses().count("finished") >= 3)
    queue.ctl("trigger", "disable", "tick")
    found = slots(queue, "tick")
    assert found == [found[0] + step for step in range(len(found))]
    assert all(seconds(row["submitted_at"]) >= slot for row, slot in zip(queue.json("list", "--all"), found))
    assert queue.logs(1) == "/etc/passwd\n"
    time.sleep(2)
    enabled = time.time()
    queue.ctl("trigger", "enable", "tick")
    assert until(lambda: slots(queue, "tick")[len(found) :])[0] > enabled


def test_the_alarm_is_a_systemd_timer_that_survives_a_reboot_and_leaves_nothing(under_systemd):
    queue = under_systemd
    slot = seconds(add(queue, "far", daily_at(time.time() + 3600))["next_fire_at"])
    until(lambda: timers(queue) == {"far": slot * 10**6})
    unit = queue.units("tranche-test:far*.timer")[0]
    assert queue.unit_property("AccuracyUSec", unit) == "1ms"
    # A tick too many, or too early, does nothing.
    for _ in range(2):
        queue.systemctl("start", unit.replace(".timer", ".service"))
    assert queue.unit_property("ExecMainStatus", unit.replace(".timer", ".service")) == "0"
    for disturb in [queue.restart, queue.kill_daemon, queue.machine.reboot]:
        disturb()
        until(lambda: queue.ctl("status", status=None).returncode == 0)
        until(lambda: timers(queue) == {"far": slot * 10**6})
    assert queue.statuses() == []
    queue.stop()
    until(lambda: timers(queue) == {})
    queue.start()
    add(queue, "once", time.strftime("calendar=%F %T UTC", time.gmtime(time.time() + 2)))
    until(lambda: queue.json("trigger", "show", "once")["state"] == "elapsed")
    assert queue.statuses() != []
    queue.ctl("trigger", "remove", "far", "once")
    until(lambda: queue.units("tranche-test:*") == [])
    assert queue.machine.sh("find /run/systemd /run/user /var/lib/systemd /home -name '*tranche-test:*'") == ""


def test_it_is_the_timer_that_ticks(system):
    monitor = system.machine.start("busctl", "monitor", "--match", "member=Tick")
    add(system, "tick", "calendar=*:*:*")
    assert any("Member=Tick" in line for line in monitor.stdout)


def test_missed_slots(queue):
    last = int(time.time()) - 3600
    for policy in ["none", "latest", "all"]:
        add(queue, policy, daily_at(last), f"missed={policy}")
    move_cursors(queue, -3 * DAY)
    until(lambda: queue.statuses() == ["finished"] * 4)
    queue.restart()
    assert [slots(queue, policy) for policy in ["none", "latest", "all"]] == [
        [],
        [last],
        [last - 2 * DAY, last - DAY, last],
    ]
    assert queue.json("trigger", "show", "none")["history"][-1]["text"].startswith("missed ")


def test_a_long_outage_of_a_fast_schedule(private):
    add(private, "fast", "calendar=*:*:*", job=["--hold", "--", "true"])
    move_cursors(private, -400 * DAY)
    until(lambda: "skipped" in private.json("trigger", "show", "fast")["history"][-1]["text"])
    assert private.statuses() == ["held"]


def test_a_clock_that_steps_back_gives_no_slot_twice(private):
    add(private, "tick", "calendar=*:*:*", "overlap=queue")
    until(private.statuses)
    move_cursors(private, 3)
    before = slots(private, "tick")
    assert until(lambda: slots(private, "tick")[len(before) :])[0] >= before[-1] + 3


def test_overlap(private):
    private.configure("Slots=9\nGracePeriod=0")
    for policy in ["skip", "queue-one", "queue", "replace"]:
        add(private, policy, "calendar=*:*:*", f"overlap={policy}", job=["--", "sleep", "308"])

    def statuses(policy):
        return [row["status"] for row in private.json("trigger", "show", policy)["history"] if row["batch"]]

    until(lambda: len(statuses("queue")) >= 4)
    private.ctl("trigger", "disable", "queue", "replace")
    assert statuses("skip") == ["running"] and statuses("queue-one") == ["running", "waiting"]
    assert statuses("queue")[0] == "running" and set(statuses("queue")[1:]) == {"waiting"}
    until(lambda: statuses("replace")[-1] == "running")
    assert set(statuses("replace")[:-1]) == {"aborted"}


def test_backfill_gives_each_slot_once_and_in_order(queue):
    queue.configure("Slots=4")
    add(queue, "night", "cron=30 2 * * *", "timezone=Europe/Berlin", job=["--", "sh", "-c", "echo $SCHEDULED >>days"])
    assert queue.json("trigger", "backfill", "night", "2025-03-29", "2025-03-30") == [1, 2]
    assert queue.ctl("trigger", "backfill", "night", "2025-03-28", "2025-03-31").stdout == "3\n4\n"
    queue.ctl("wait", "--all")
    assert (queue.work / "days").read_text().split() == [
        "2025-03-29T02:30:00+01:00",
        "2025-03-30T03:00:00+02:00",
        "2025-03-28T02:30:00+01:00",
        "2025-03-31T02:30:00+02:00",
    ]
    assert queue.json("trigger", "backfill", "night", "+1h", "+30d") == []
    assert "more than 10000 slots" in queue.refused("trigger", "backfill", "night", "1980-01-01", "now")
    assert (
        abs(seconds(queue.show(int(queue.ctl("trigger", "fire", "night").stdout))["params"]["SCHEDULED"]) - time.time())
        < 60
    )


def test_add_and_show_print_the_next_firings(private):
    added = private.ctl(
        "trigger", "add", "a", "schedule", "-ocalendar=2099-12-24 18:00", "-otimezone=Asia/Tokyo", "--", "true"
    )
    for out in [added.stdout, private.ctl("trigger", "show", "a").stdout]:
        assert "Next: Thu 2099-12-24 18:00:00 JST (in " in out
    assert private.get("/trigger/1", "Trigger1", "NextFire") == seconds("2099-12-24T09:00Z") * 10**6
    assert len(add(private, "b", "cron=@daily")["next"]) == 5


def random_calendar(chance):
    def field(least, most):
        low, high = sorted(chance.sample(range(least, most + 1), 2))
        step = chance.randint(1, max(1, (most - low) // 2))
        return chance.choice(
            ["*", "*", f"{low}", f"{low:02},{high}", f"{low}..{high}", f"{low}/{step}", f"{low}..{high}/{step}"]
        )

    days = chance.choice([f"-{field(1, 31)}"] * 3 + [f"~{chance.randint(1, 27)}", "~07/1", "~9/2", "~1..3"])
    parts = [
        chance.choice(["", "", "", "Mon", "sat,Sun", "Tue..Fri", "Monday-Wednesday,Sat"]),
        chance.choice(["", f"{field(1, 12)}{days}", f"*-{field(1, 12)}{days}", f"{field(2090, 2110)}-*{days}"]),
        chance.choice(["", f"{field(0, 23)}:{field(0, 59)}", f"{field(0, 23)}:{field(0, 59)}:{field(0, 59)}"]),
    ]
    words = "minutely hourly daily weekly monthly quarterly semiannually yearly".split()
    return f"{' '.join(filter(None, parts)) or chance.choice(words)} {chance.choice(['UTC', 'Asia/Kolkata'])}"


def test_slots_agree_with_systemd_analyze(private, request):
    """In zones without daylight saving, where the two are meant to differ."""
    chance = random.Random(request.config.getoption("--seed"))
    private.manage("pause")
    compared = 0
    for number in range(3000 if request.config.getoption("--long") else 150):
        text = random_calendar(chance)
        result = private.ctl(
            "--json", "trigger", "add", f"t{number}", "schedule", f"-ocalendar={text}", "--", "true", status=None
        )
        ours = [seconds(slot["fires_at"]) for slot in json.loads(result.stdout or "{}").get("next", [])]
        base = int(min(time.time() - 1, ours[0] - 1) if ours and ours[0] < time.time() + 5 else time.time())
        theirs = private.machine.run(
            "systemd-analyze",
            "calendar",
            "--iterations=9",
            f"--base-time=@{base}",
            text,
            env={"TZ": "UTC"},
            status=None,
        )
        if theirs.returncode != 0:
            continue
        expected = [seconds(f"{slot}Z") for slot in re.findall(r"(?:elapse|#\d): \w+ (\S+ \S+) UTC", theirs.stdout)]
        assert ours == [slot for slot in expected if not ours or slot >= min(ours[0], base + 5)][:5], text
        private.ctl("trigger", "remove", f"t{number}", status=None)
        compared += 1
    assert compared > 100


def test_a_thousand_schedules(system):
    system.client(
        """
for number in range(1000):
    call("AddTrigger", "ssa{sv}sa{sv}a{sv}", f"t{number}", "schedule", {"cron": ("s", f"{number % 60} 3 1 1 * 2099")},
         "command", {}, {"argv": ("as", ["true"])})
done(None)"""
    )
    system.submit("--wait", "--", "true")
    until(lambda: len(timers(system)) == 1000, timeout=120)
    system.restart()
    system.stop()
    system.start()
    until(lambda: len(timers(system)) == 1000, timeout=120)
    assert "Cannot set a timer" not in system.daemon_log()

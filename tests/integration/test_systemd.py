"""Units, limits, settings and the journal."""
import re
import time

from harness.machine import REPOSITORY, until
from harness.queue import SystemdQueue


def worker_unit(queue, batch):
    return until(lambda: re.search(r"tranche-[^/]*-worker-\w+\.service", queue.logs(batch)))[0]


def test_the_unit_is_sandboxed_and_reports_its_state(system):
    report = system.machine.run("systemd-analyze", "security", system.unit).stdout
    assert float(re.search(r"exposure level for .*: ([\d.]+)", report)[1]) <= 2.5
    assert system.machine.run("systemd-analyze", "verify", "--man=no", system.unit).stderr == ""
    assert "CapEff:\t0000000000000000" in system.machine.sh('cat "/proc/$1/status"', system.daemon_pid())
    assert system.unit_property("Type") == "notify" and system.unit_property("WatchdogUSec") == "3min"
    system.gated()
    system.gated()
    until(lambda: system.unit_property("StatusText") == "1 running, 1 waiting, 1 of 1 slots in use")
    system.manage("pause")
    until(lambda: system.unit_property("StatusText").startswith("Paused; "))


def test_the_watchdog_is_fed(system):
    drop_in = system.machine.path(f"/etc/systemd/system/{system.unit}.d")
    drop_in.mkdir()
    (drop_in / "watchdog.conf").write_text("[Service]\nWatchdogSec=2s\n")
    system.systemctl("daemon-reload")
    system.restart()
    first = system.unit_property("WatchdogTimestampMonotonic")
    until(lambda: system.unit_property("WatchdogTimestampMonotonic") != first)
    assert system.unit_property("NRestarts") == "0"


def test_an_idle_queue_never_wakes(system):
    system.submit("--wait", "--", "true")
    until(lambda: len(system.workers()) == 1)

    def wake_ups():
        return [
            system.machine.path(f"/proc/{pid}/status").read_text().split("voluntary_ctxt_switches:")[1].split()[0]
            for pid in pids
        ]

    pids = [system.daemon_pid(), *system.workers()]

    def quiet():
        before = wake_ups()
        system.machine.run("busctl", "list")
        time.sleep(2)
        return wake_ups() == before

    until(quiet)


def test_workers_are_units_in_the_queues_slice_and_are_reused(under_systemd):
    queue = SystemdQueue(under_systemd.machine, "night-run", bool(under_systemd.scope))
    first, second = queue.each(
        "ab", "--wait", "--", "sh", "-c", "grep ^0:: /proc/self/cgroup; grep NoNew /proc/self/status"
    )
    assert queue.logs(first) == queue.logs(second)
    assert "/tranche.slice/tranche-night\\x2drun.slice/tranche-night-run-worker-" in queue.logs(first)
    assert "NoNewPrivs:\t0" in queue.logs(first)
    queue.stop()
    until(lambda: queue.units("tranche-night*worker*") == [])


def test_limits_reach_the_unit(system):
    limits = [
        "MemoryMax=1G",
        "memoryhigh=512M",
        "CPUQuota=50%",
        "CPUWeight=20",
        "IOWeight=30",
        "TasksMax=40",
        "Nice=7",
        "PrivateTmp=yes",
        "PrivateNetwork=yes",
    ]
    system.machine.sh("touch /tmp/outside")
    batch = system.sh(
        "cat /proc/self/cgroup; nice; ls /tmp; readlink /proc/self/ns/net",
        "--wait",
        *(f"-p{limit}" for limit in limits),
        cwd="/",
    )
    unit = worker_unit(system, batch)
    expected = {
        "MemoryMax": str(2**30),
        "MemoryHigh": str(2**29),
        "CPUQuotaPerSecUSec": "500ms",
        "CPUWeight": "20",
        "IOWeight": "30",
        "TasksMax": "40",
        "User": "1000",
        "KillMode": "mixed",
    }
    assert {name: system.unit_property(name, unit) for name in expected} == expected
    nice, network = system.logs(batch).splitlines()[-2:]
    assert nice == "7" and network != system.machine.sh("readlink /proc/self/ns/net").strip()
    assert worker_unit(system, system.submit("--wait", "--", "cat", "/proc/self/cgroup")) != unit


def test_no_other_unit_property_gets_through(system):
    for given, expected in [
        ("User=root", 'unknown property "User"'),
        ("ExecStartPre=/bin/id", "unknown property"),
        ("Nice=-5", "at least 0"),
        ("CPUWeight=5000", "at most 100"),
        ("CPUQuota=2", "a percentage"),
        ("MemoryMax=1G\nUser=root", "is not a size"),
        ("MemoryMax", "not of the form KEY=VALUE"),
    ]:
        assert expected in system.refused("submit", "-p", given, "--", "true")
    assert (
        'unknown option "limit"'
        in system.busctl(
            "call", "", "io.tranche.Queue1", "SubmitCommand", "asa{sv}", 1, "true", 1, "limit", "s", "Nice=-5", status=1
        ).stderr
    )


def test_a_kill_for_lack_of_memory_is_reported_as_such(system):
    """The container may have no memory controller, so the kernel's count is a file of ours."""
    events = system.work / "cgroup/memory.events"
    events.parent.mkdir()
    events.write_text("oom 0\noom_kill 0\n")
    unit = worker_unit(system, system.submit("--wait", "-pMemoryMax=64M", "--", "cat", "/proc/self/cgroup"))
    system.machine.run("mount", "--bind", events.parent, "/sys/fs/cgroup" + system.unit_property("ControlGroup", unit))
    assert "signal 9" in system.outcome(system.sh("kill -KILL $$", "-pMemoryMax=64M"))[1]
    events.chmod(0o666)
    batch = system.sh(
        f"sleep 0.1; cat /proc/$$/oom_score_adj; printf 'oom 1\\noom_kill 1\\n' >{events}; kill -KILL $$",
        "-pMemoryMax=64M",
    )
    assert system.outcome(batch) == ("technical-error", "killed because it ran out of memory")
    assert system.logs(batch) == "900\n"


def test_no_line_is_lost_to_the_rate_limit(both_buses):
    queue = both_buses
    queue.configure("Slots=2")
    loud = queue.submit("--", "seq", 200000)
    short = queue.each(range(200), "--", "sh", "-c", "echo last; exit 1")
    queue.ctl("wait", "--all", timeout=120)
    assert queue.logs(loud, timeout=120) == "".join(f"{number}\n" for number in range(1, 200001))
    assert sorted(int(entry["TRANCHE_BATCH"]) for entry in queue.journal("MESSAGE=last")) == short
    assert queue.logs(short[-1]) == "last\n"


def test_events_have_ids_with_catalog_entries(system):
    batch = system.sh("exit 1", "--hold")
    system.ctl("release", batch)
    system.wait(batch)
    entries = system.journal("TRANCHE_QUEUE=test", f"TRANCHE_BATCH={batch}")
    assert [entry["MESSAGE"] for entry in entries] == [
        "Batch 1 (command) submitted by alice",
        "Batch 1 (command): waiting",
        "Batch 1 (command): running",
        "Batch 1 (command): functional-error: exited with status 1",
    ]
    system.machine.run("journalctl", "--update-catalog")
    explained = system.machine.run("journalctl", "-x", f"MESSAGE_ID={entries[-1]['MESSAGE_ID']}").stdout
    assert "Batch 1 of the queue test has ended: functional-error" in explained
    in_code = set(re.findall(r'"([0-9a-f]{32})"', (REPOSITORY / "src/daemon/events.h").read_text()))
    assert in_code == set(re.findall(r"^-- (\w+)$", (REPOSITORY / "units/tranche.catalog").read_text(), re.M))
    assert {entry["MESSAGE_ID"] for entry in entries} <= in_code


def test_settings_are_read_as_people_type_them(every_queue):
    queue = every_queue
    queue.configure("")
    queue.settings.write_bytes(
        b"\xef\xbb\xbf; note\r\n\r\n[queue]\r\n  slots = 2\r\n  Slots=3 \r\n# x\r\nOrder=Fair\r\n"
    )
    queue.reload()
    assert (queue.json("status")["slots"], queue.json("status")["settings"]["Order"]) == (3, "fair")
    for text, expected in [
        ("[Queue]\n\nSlots=many\n", 'test.conf:3: setting Slots: "many" is not an integer'),
        ("[Queue]\nSlot=2\n", 'test.conf:2: unknown setting "Slot"'),
        ("Slots=2\n", "test.conf:1: Slots is not in a [Queue], [Slurm] or [Service NAME] section"),
        ("\n\n[Queue]\n\nSlots 2\n", "test.conf:5: expected [Queue] or Name=value"),
    ]:
        queue.settings.write_text(text)
        assert expected in queue.manage("reload", status=2).stderr
    assert queue.json("status")["slots"] == 3


def test_wrong_settings_stop_a_start_with_the_reason(system):
    system.settings.write_text("[Queue]\nKeepFor=long\n")
    system.systemctl("restart", system.unit, status=1)
    assert "test.conf:2: setting KeepFor" in system.unit_property("StatusText")
    assert system.unit_property("ActiveState") == "failed"


def test_set_lasts_until_the_file_says_otherwise(private):
    private.configure("Slots=2")
    private.manage("set", "slots=5", "keep-for=1d")
    private.restart()
    private.configure("Slots=2\nOrder=fair")
    assert private.json("status")["slots"] == 5
    private.configure("Slots=3")
    private.configure("Slots=2")
    assert (private.json("status")["slots"], private.json("status")["settings"]["KeepFor"]) == (2, "1d")
    private.manage("set", "KeepFor=")
    assert private.json("status")["settings"]["KeepFor"] == "30d"

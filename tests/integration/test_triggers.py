"""What all triggers have in common, trigger plugins, and the type "batch"."""
import os
import time

from harness.machine import until


def state(queue, name, **options):
    shown = queue.json("trigger", "show", name, **options)
    return shown["state"], shown["reason"]


class Pulse:
    """See tests/plugins/pulse.c."""

    def __init__(self, queue, name, *job, **options):
        if not (queue.plugins / "pulse-plugin.so").exists():
            queue.add_plugin("pulse")
        self.fifo = queue.work / name
        os.mkfifo(self.fifo)
        self.fifo.chmod(0o666)
        self.writer = os.open(self.fifo, os.O_RDWR)
        assert queue.json("trigger", "add", name, "pulse", f"-ofifo={name}", *job, **options)["state"] == "active"

    def send(self, letters):
        os.write(self.writer, letters.encode())

    def calls(self, without="poll"):
        return [
            line.split()[0]
            for line in self.fifo.with_suffix(".calls").read_text().splitlines()
            if not line.startswith(without)
        ]


def counts(queue):
    return [queue.show(row["id"])["params"]["COUNT"] for row in queue.json("list", "--all")]


def test_what_is_wrong_is_refused_when_a_trigger_is_added(private):
    private.add_plugin("probe")
    private.ctl("trigger", "add", "taken", "batch", "--", "true")
    for words, expected in [
        ("taken batch -- true", "you already have a trigger named taken"),
        ("a/b batch -- true", "is not a name for a trigger"),
        ("t nope -- true", 'there is no trigger type "nope"'),
        ("t batch", "needs a job or a command"),
        ("t batch nope", 'there is no job "nope"'),
        ("t batch -o job=nope -- true", 'there is no job "nope"'),
        ("t batch -o status=running -- true", "is not one of awaiting-approval|finished|"),
        ("t batch checksum", "parameter FILE (path) is required"),
        ("t batch --at +1h -- true", "option at is for one batch"),
        ("t batch --slots 9 -- true", "the queue has only 1"),
        ("t file -- true", "setting path (path) is required"),
        ("t file -o path=. -o setle=1s -- true", 'unknown setting "setle"'),
        ("t file -o path=. -o settle=soon -- true", 'setting settle: "soon" is not a time span'),
        ("t file -o path=. copy", "parameter TO (path) is required"),
        ("t file -o path=. types S={} I=x", "parameter I"),
        ("t file -o path=. -- sh -c cat{}", '"$FILE"'),
        ("t file -o path -- true", "not of the form KEY=VALUE"),
        ("t schedule -- true", "either the setting calendar or the setting cron"),
        ("t schedule -o calendar=*-02-30 -- true", "never fires: there is no such date"),
        ("t schedule -o calendar=2020-01-01 -- true", "never fires: all its times are past"),
        ("t schedule -o calendar=25:00 -- true", 'calendar "25:00": the hour must be'),
        ("t schedule -o cron=@daily -o timezone=Berlin -- true", "is not a time zone"),
    ]:
        assert expected in private.refused("trigger", "add", *words.split()), words
    assert [row["name"] for row in private.json("trigger", "list")] == ["taken"] and private.statuses() == []
    assert 'there is no trigger "t"' in private.refused("trigger", "show", "t")


def test_a_triggers_batches_get_its_options_directory_and_environment(queue):
    queue.ctl(
        "trigger",
        "add",
        "t",
        "file",
        "-opath=in",
        "--retry",
        1,
        "--retry-delay",
        0,
        "--priority",
        -2,
        "--lock",
        "{}",
        "A=param",
        "--",
        "sh",
        "-c",
        'echo "$A $B $FILE"; pwd; false',
        env={"B": "hush"},
    )
    assert "fires with a value for FILE" in queue.refused("trigger", "fire", "t")
    shown = queue.wait(int(queue.ctl("trigger", "fire", "t", "FILE=x").stdout))
    assert (shown["priority"], shown["attempt"], shown["options"]["lock"]) == (-2, 2, f"{queue.work}/x")
    assert queue.logs(1) == f"param hush {queue.work}/x\n{queue.work}\n" * 2
    assert "hush" not in queue.ctl("--json", "trigger", "show", "t").stdout
    assert [queue.get("/trigger/1", "Trigger1", name) for name in ["Name", "Type", "State", "NextFire"]] == [
        "t",
        "file",
        "failing",
        0,
    ]
    assert queue.get("/trigger/1", "Trigger1", "LastFired") > 0
    queue.ctl("trigger", "remove", "t")
    assert queue.json("trigger", "list") == [] and queue.statuses() == ["functional-error"]
    assert queue.json("trigger", "add", "t", "batch", "--", "true")["id"] == 2
    assert {row["name"] for row in queue.json("trigger", "types")} == {"batch", "file", "schedule"}


def test_a_plugins_calls_and_its_saved_state(every_queue):
    queue = every_queue
    pulse = Pulse(queue, "p", "--", "true")
    pulse.send("f")
    until(lambda: pulse.calls() == ["start", "ended:1:finished"])
    queue.ctl("trigger", "disable", "p")
    until(lambda: pulse.calls()[-1] == "stop" and state(queue, "p") == ("disabled", ""))
    queue.restart()
    queue.ctl("trigger", "enable", "p")
    pulse.send("f")
    until(lambda: pulse.calls() == ["start", "ended:1:finished", "stop", "start", "ended:2:finished"])
    assert counts(queue) == ["1", "2"]


def test_a_plugin_is_polled_and_may_act_by_itself_as_its_owner(system):
    pulse = Pulse(system, "p", user="bob")
    pulse.send("l")
    until(lambda: pulse.calls(without="start").count("poll") >= 2)
    assert pulse.fifo.with_suffix(".calls").read_text().startswith("start 1001\n")
    assert [
        (entry["MESSAGE"], entry["_UID"]) for entry in system.journal("TRANCHE_QUEUE=test", "TRANCHE_TRIGGER=p")
    ] == [("acted by itself", "1001")]
    pulse.send("f")
    until(lambda: "has no job to submit" in system.daemon_log())


def test_a_plugin_that_fails_crashes_or_hangs_is_started_again(queue):
    queue.configure("TriggerTimeout=1s")
    culprit, bystander = Pulse(queue, "culprit", "--", "true"), Pulse(queue, "bystander", "--", "true")
    for letter, reason in [
        ("e", "told to fail"),
        ("c", "the plugin was killed by signal 11"),
        ("h", "the plugin did not return within 1s"),
        ("u", "passed UNDECLARED, which it does not"),
    ]:
        starts = culprit.calls().count("start")
        culprit.send(letter)
        until(lambda: reason in queue.daemon_log())
        until(lambda: culprit.calls().count("start") > starts and state(queue, "culprit") == ("active", ""))
    assert "bystander" not in queue.daemon_log()
    culprit.send("e")
    until(lambda: state(queue, "culprit") == ("failing", "told to fail"))
    bystander.send("f")
    queue.reload()
    culprit.send("f")
    until(lambda: counts(queue) == ["1", "1"])


def test_a_trigger_waits_for_its_plugin_and_its_job_to_come_back(private):
    private.add_plugin("probe")
    pulse = Pulse(private, "p", "plain")
    (private.plugins / "probe-plugin.so").unlink()
    pulse.send("f")
    until(lambda: 'there is no job "plain"' in private.daemon_log())
    (private.plugins / "pulse-plugin.so").unlink()
    private.reload()
    until(lambda: 'there is no trigger type "pulse"' in state(private, "p")[1])
    for name in ["probe", "pulse"]:
        private.add_plugin(name)
    private.ctl("plugins")
    until(lambda: state(private, "p") == ("active", ""))
    pulse.send("f")
    until(lambda: pulse.calls()[-1] == "ended:1:finished")


def test_a_firing_that_cannot_be_stored_is_made_again(private):
    private.stop()
    private.preload("faulty-disk", FAULTY_DISK_FLAG=private.work / "failing")
    private.start()
    (private.work / "in").mkdir()
    private.ctl("trigger", "add", "t", "file", "-opath=in", "-osettle=0", "checksum")
    (private.work / "failing").touch()
    (private.work / "in/a").touch()
    until(lambda: "Trigger t (1) is failing: cannot use the store" in private.daemon_log())
    (private.work / "failing").unlink()
    until(lambda: private.statuses() == ["finished"])


def test_the_example_trigger(private):
    private.add_plugin("low-space")
    private.ctl("trigger", "add", "t", "low-space", "-opath=/", "-obelow=900P", "--", "true")
    assert int(private.wait(until(lambda: len(private.statuses())))["params"]["FREE"]) > 0
    private.restart()
    until(lambda: state(private, "t") == ("active", ""))
    assert private.statuses() == ["finished"]


def test_a_batch_trigger_fires_once_after_the_retries(queue):
    queue.ctl(
        "trigger", "add", "alert", "batch", "-ostatus=failed", "--", "sh", "-c", "echo $BATCH $STATUS >>alerts; false"
    )
    options = ["--retry", 2, "--retry-delay", 0]
    queue.sh('test "$TRANCHE_ATTEMPT" = 3', *options)
    always = queue.submit(*options, "--", "false")
    queue.ctl("wait", "--all")
    queue.restart()
    queue.ctl("wait", "--all")
    assert (queue.work / "alerts").read_text() == f"{always} functional-error\n"


def test_batch_triggers_chain_and_never_loop(private):
    private.add_plugin("probe")
    for name, settings, job in [
        ("a", ["-ojob=checksum"], ["plain"]),
        ("b", ["-ojob=plain"], ["checksum", "FILE=x"]),
        ("c", [], ["--", "true"]),
        ("d", ["-ojob=command"], ["--", "true"]),
    ]:
        private.ctl("trigger", "add", name, "batch", *settings, *job)
    private.submit("checksum", "FILE=x")
    private.ctl("wait", "--all")
    assert sorted(private.show(row["id"]).get("trigger", "") for row in private.json("list", "--all")) == [
        "",
        "a",
        "b",
        "c",
    ]


def test_triggers_belong_to_their_users(both_buses):
    queue = both_buses
    for user in ["alice", "bob", "root"]:
        queue.ctl("trigger", "add", "same", "batch", "-ojob=checksum", "--", "id", "-un", user=user)
    assert "may not submit" in queue.refused("trigger", "add", "t", "batch", "--", "true", user="carol")
    queue.submit("checksum", "FILE=x")
    queue.ctl("wait", "--all")
    assert (
        sorted(queue.logs(batch, user="root") for batch in [2, 3]) == ["alice\n", "root\n"]
        and len(queue.statuses()) == 3
    )
    for verb in ["show", "fire", "disable", "remove"]:
        assert "polkit action" in queue.refused("trigger", verb, "alice/same", user="bob")
    queue.ctl("trigger", "remove", "same", "bob/same", user="root")
    assert queue.json("trigger", "show", "same", user="root")["owner"] == "alice"
    queue.configure("MaxTriggers=1")
    assert "(MaxTriggers=)" in queue.refused("trigger", "add", "t", "batch", "--", "true")


def test_nothing_fires_while_the_owner_may_not_submit(system):
    system.machine.sh("mkdir in", user="alice")
    system.ctl("trigger", "add", "folder", "file", "-opath=in", "-osettle=0", "checksum")
    # Renamed in: a trigger that stops between an open and its close waits a minute for that writer.
    system.machine.sh("touch a; gpasswd -d alice tranche; mv a in/")
    until(lambda: state(system, "folder") == ("failing", "alice may no longer submit to this queue"))
    until(lambda: system.workers() == [])
    assert system.statuses() == []
    system.machine.sh("gpasswd -a alice tranche")
    until(lambda: system.statuses() == ["finished"])

    system.ctl("trigger", "add", "clock", "schedule", "-ocalendar=*:*:*", "--", "true")
    system.machine.sh("chage -E 2020-01-01 alice")
    until(lambda: state(system, "clock") == ("failing", "the account alice has expired"))
    before = len(system.statuses())
    time.sleep(1.5)
    assert len(system.statuses()) == before


def test_a_folder_trigger_comes_back_after_a_reboot(under_systemd):
    queue = under_systemd
    queue.machine.sh("mkdir in; touch in/old", user="alice")
    queue.ctl("trigger", "add", "folder", "file", "-opath=in", "-osettle=0", "checksum")
    until(lambda: queue.statuses() == ["finished"])
    queue.machine.power_off()
    (queue.work / "in/new").touch()
    queue.machine.boot()
    until(lambda: queue.ctl("status", status=None).returncode == 0)
    until(lambda: queue.statuses() == ["finished"] * 2)
    assert queue.show(2)["params"] == {"FILE": f"{queue.work}/in/new"}

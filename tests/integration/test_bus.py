"""The D-Bus interface, through busctl and through a client that is not built on sd-bus."""
import hashlib
import json
import os
import xml.etree.ElementTree as tree

from harness.machine import REPOSITORY, until


def test_the_main_job_with_busctl_and_journalctl(both_buses):
    """`default` is not running: the bus starts it."""
    machine = both_buses.machine

    def busctl(path, *words):
        return machine.run(
            "busctl", "--", "call", "io.tranche.Queue1.default", f"/io/tranche/Queue1{path}", *words, user="alice"
        ).stdout

    assert busctl("", "io.tranche.Queue1", "SubmitCommand", "asa{sv}", 3, "sh", "-c", "id -un; pwd", 0) == (
        'to 1 "/io/tranche/Queue1/batch/1"\n'
    )
    busctl("", "io.tranche.Queue1", "Submit", "sa{sv}a{sv}", "checksum", 1, "FILE", "s", "/etc/hosts", 0)
    assert busctl("/batch/2", "io.tranche.Batch1", "Wait") == 's "finished"\n'
    assert hashlib.sha256(machine.path("/etc/hosts").read_bytes()).hexdigest() in busctl(
        "/batch/2", "io.tranche.Batch1", "Describe"
    )
    entries = both_buses.journal("TRANCHE_QUEUE=default", "TRANCHE_BATCH=1", user="alice")
    assert [(entry["MESSAGE"], entry["_UID"], entry["TRANCHE_STREAM"], entry["TRANCHE_JOB"]) for entry in entries] == [
        ("alice", "1000", "stdout", "command"),
        ("/home/alice", "1000", "stdout", "command"),
    ]
    assert [queue["name"] for queue in both_buses.json("queues")] == ["default", "test"]


def test_the_xml_files_match_the_daemon(private):
    """With UPDATE_XML=1 in the environment, this writes them."""
    private.submit("--hold", "--", "true")
    private.ctl("trigger", "add", "t", "batch", "--", "true")
    for path, name in [("", "Queue1"), ("/batch/1", "Batch1"), ("/job/checksum", "Job1"), ("/trigger/1", "Trigger1")]:
        live = json.loads(private.busctl("call", path, "org.freedesktop.DBus.Introspectable", "Introspect").stdout)[
            "data"
        ][0]
        node = tree.Element("node")
        node.append(tree.fromstring(live).find(f"interface[@name='io.tranche.{name}']"))
        node[0].tail = None
        tree.indent(node)
        text = live[: live.index("<node")] + tree.tostring(node, encoding="unicode") + "\n"
        file = REPOSITORY / f"dbus/io.tranche.{name}.xml"
        if os.environ.get("UPDATE_XML"):
            file.write_text(text)
        assert file.read_text() == text
        assert all(argument.get("name") for argument in node.iter("arg"))


def test_objects_can_be_found_and_read(queue):
    queue.add_plugin("probe")
    batch, path = queue.call(
        "/job/types", "Job1", "Submit", "a{sv}a{sv}", 1, "S", "s", "x", 2, "hold", "b", "true", "priority", "i", -3
    )
    found = queue.machine.run("busctl", *queue.scope, "--list", "tree", queue.bus_name, user=queue.user).stdout.split()
    assert {path, "/io/tranche/Queue1/job/checksum", "/io/tranche/Queue1/job/command"} <= set(found)
    assert [
        queue.get(f"/batch/{batch}", "Batch1", name) for name in ["Id", "Job", "Status", "Priority", "EndedAt"]
    ] == [batch, "types", "held", -3, 0]
    assert queue.get("/batch/1", "Batch1", "Owner") == queue.machine.sh("id -un", user=queue.user).strip()
    assert queue.json("jobs", "types")["parameters"][:2] == [
        {"name": "S", "type": "string", "description": "Some text", "required": True, "list": False},
        {
            "name": "I",
            "type": "integer",
            "description": "",
            "required": False,
            "list": False,
            "default": "7",
            "min": -5,
            "max": 1000,
        },
    ]


def test_submit_many_lets_each_batch_override_the_common_options(private):
    [ids] = private.client(
        """
show = lambda extra: ("command", {}, {"argv": ("as", ["sh", "-c", "echo $A $PWD"]), **extra})
done(call("SubmitMany", "a(sa{sv}a{sv})a{sv}",
    [show({}), show({"directory": ("s", "/usr")}), show({"environment": ("aay", [b"A=own"]), "priority": ("i", 2)}),
     ("checksum", {"FILE": ("ay", b"passwd")}, {})],
    {"directory": ("s", "/etc"), "environment": ("as", ["A=common"]), "priority": ("i", -1)}))"""
    )
    private.ctl("wait", *ids)
    assert [private.logs(batch) for batch in ids[:3]] == ["common /etc\n", "common /usr\n", "own /etc\n"]
    assert [row["priority"] for row in private.json("list", "--all")] == [-1, -1, 2, -1]
    assert private.show(ids[3])["params"] == {"FILE": "/etc/passwd"}


def test_lists_come_in_pages(private):
    private.manage("pause")
    private.each(range(12000), "--", "true")
    private.ctl("hold", *range(2, 200, 3))
    last = private.submit("checksum", "FILE=x")
    pages = """
def pages(filter, limit):
    found, after = [], 0
    while True:
        rows, after = call("ListBatches", "a{sv}tu", filter, after, limit)
        found.append([row[0] for row in rows])
        if not after:
            return found
"""
    every, backwards, rare = private.client(
        pages
        + """
done([pages({}, 5000), pages({"status": ("as", ["held"]), "newest-first": ("b", True)}, 7),
      pages({"job": ("s", "checksum")}, 0)])"""
    )
    assert sum(every, []) == list(range(1, last + 1)) and max(map(len, every)) == 1000
    assert sum(backwards, []) == list(range(2, 200, 3))[::-1] and len(backwards[0]) == 7
    assert rare == [[], [last]]
    glance = private.ctl("list")
    assert len(glance.stdout.splitlines()) == 21 and "These are the first 20" in glance.stderr
    assert len(private.json("list")) == last and len(private.json("list", "-n", 3)) == 3


def test_signals_are_merged(queue):
    queue.configure("Slots=2")
    signals = queue.client(
        """
from jeepney.bus_messages import message_bus
bus.send_and_get_reply(message_bus.AddMatch("type='signal',member='BatchesChanged'"))
bus.send(message("SubmitEach", "sa{sv}a{sv}ay", "command", {}, {"argv": ("as", ["true"])}, b"x\\0" * 200))
signals, finished = [], set()
while len(finished) < 200:
    if (got := bus.receive(timeout=30)).header.fields.get(HeaderFields.member) == "BatchesChanged":
        signals.append(got.body[0])
        finished |= {batch for batch, status in got.body[0] if status == "finished"}
bus.send(message("SubmitEach", "sa{sv}a{sv}ay", "command", {}, {"argv": ("as", ["true"]), "hold": ("b", True)},
                 b"x\\0" * 5000))
while (got := bus.receive(timeout=30)).header.fields.get(HeaderFields.member) != "BatchesChanged":
    pass
done(signals + [got.body[0]])"""
    )
    assert len(signals) < 200
    assert all(len({batch for batch, _ in signal}) == len(signal) for signal in signals)
    assert signals[-1][0] == [0, ""] and len(signals[-1]) <= 1025


def test_caps_on_an_ordinary_user(system):
    system.configure("MaxWaiting=5\nMaxPendingCalls=3")
    system.each(range(4), "--hold", "--", "true")
    assert "5 batches waiting or held (MaxWaiting=)" in system.refused(
        "submit", "--hold", "--each", "-", "--", "true", stdin="a\nb\n"
    )
    system.each(range(5), "--hold", "--", "true", user="bob")
    system.each(range(9), "--hold", "--", "true", user="root")
    waits = """
for _ in range(3):
    bus.send(message("Wait", path="/batch/1", interface="Batch1"))
done([call("Wait", path="/batch/1", interface="Batch1"), call("Describe")[0]["name"]])"""
    refusal, name = system.client(waits)
    assert refusal["error"] == "io.tranche.Error.LimitExceeded" and name == ["s", "test"]
    # That client has gone, so its calls no longer count.
    batch = system.submit("--at", "+2s", "--", "true")
    until(lambda: system.ctl("wait", batch, status=None).returncode == 0)


def test_tables_are_aligned_and_coloured_on_a_terminal(private):
    private.sh("echo '日本語'; exit 1", "--priority", -1)
    private.submit("--", "echo", "\033[31m\nred")
    private.ctl("wait", "--all")
    lines = private.ctl("list", "--all").stdout.splitlines()
    assert lines[0].split() == ["ID", "JOB", "OWNER", "STATUS", "AGE", "TOOK", "WHAT", "REASON"]
    assert lines[0].index("STATUS") == lines[1].index("functional-error") == lines[2].index("finished")
    assert "\033" not in "".join(lines) + private.ctl("show", 2).stdout and "\\x1b[31m\\x0ared" in lines[2]

    def on_terminal(*words):
        return private.machine.run(
            "script", "-qec", " ".join(private.ctl_line(*words)), "/dev/null", env={"TERM": "xterm", "COLUMNS": "150"}
        ).stdout

    assert "\033[1;31mfunctional-error" in on_terminal("list", "--all")
    assert "0% batch 3 running" in on_terminal("submit", "--wait", "--", "sleep", "1")
    assert json.loads(on_terminal("--json", "show", "3"))["status"] == "finished"

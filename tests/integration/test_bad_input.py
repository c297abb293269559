"""What is refused, and with what words. Nothing is queued."""
import json


def test_tranchectl_names_what_is_wrong(private):
    private.add_plugin("probe")
    for words, expected in [
        (["submit", "nope"], 'there is no job "nope"'),
        (["submit"], "name a job"),
        (["submit", "--"], "name a job"),
        (["submit", "--", ""], "the command line is empty"),
        (["submit", "echo", "hello"], "a command line goes after --"),
        (["submit", "ls", "-l"], "a command line goes after --"),
        (["submit", "--colour", "--", "true"], "unknown option --colour"),
        (["submit", "--priority"], "option --priority needs a value"),
        (["submit", "--priority", "high", "--", "true"], 'option --priority: "high" is not an integer'),
        (["submit", "--priority", "1001", "--", "true"], "must be at most 1000"),
        (["submit", "--priority=1", "--priority=2", "--", "true"], "option priority takes exactly one value"),
        (["submit", "--timeout", "5 parsecs", "--", "true"], "is not a time span"),
        (["submit", "--at", "03/04/2027", "--", "true"], '"03/04/2027" is not a time'),
        (["submit", "--after", "77", "--", "true"], "option after: there is no batch 77"),
        (["submit", "--after", "1", "--", "true"], "option after: there is no batch 1"),
        (["submit", "--slots", "2", "--", "true"], "the queue has only 1"),
        (["submit", "--lock", "", "--", "true"], "option lock must have 1 to 1024 bytes"),
        (["submit", "-p", "MemoryMax=1G", "--", "true"], "limits need a queue that runs under systemd"),
        (["submit", "1A=b", "--", "true"], '"1A" is not a variable name'),
        (["submit", "checksum"], "parameter FILE (path) is required"),
        (["submit", "checksum", "FILE=a", "FLIE=b"], 'unknown parameter "FLIE" (known: FILE)'),
        (["submit", "checksum", "FILE=a", "file=b"], "parameter FILE takes exactly one value"),
        (["submit", "types", "S=x", "I=12x"], 'parameter I: "12x" is not an integer'),
        (["submit", "types", "S=x", "D=1,5"], 'parameter D: "1,5" is not a decimal number'),
        (["submit", "types", "S=x", "DAY=2027-02-30"], 'parameter DAY: "2027-02-30" is not a date'),
        (["submit", "types", "S=x", "C=blue"], "is not one of red|green"),
        (["submit", "types", b"S=\xff"], 'parameter S: "\\xff" is not UTF-8 text'),
        (["submit", "--", "true", "x" * 131_000], "longer than 127 KiB"),
        (["submit", "--", "true", *["x" * 100_000] * 11], "larger than 1 MiB"),
        (["submit", "--each", "missing", "--", "true"], "cannot read missing: No such file"),
        (["submit", "--each", "/dev/zero", "--", "true"], "larger than 24 MiB"),
        (["show", "abc"], '"abc" is not a batch id'),
        (["show", "5"], "there is no batch 5"),
        (["wait", "5"], "there is no batch 5"),
        (["logs", "5"], "there is no batch 5"),
        (["abort"], "give either batch ids, or a filter"),
        (["list", "--status", "done"], "is not one of waiting|held|"),
        (["list", "--owner", "nobody-at-all"], 'there is no user "nobody-at-all"'),
        (["jobs", "nope"], 'there is no job "nope"'),
        (["set", "slots=0"], "setting Slots: 0 is out of range"),
        (["set", "speed=9"], 'unknown setting "speed"'),
        (["set", "SubmitGroup=users"], "only in the queue's settings file"),
        (["frobnicate"], 'unknown verb "frobnicate"'),
    ]:
        assert expected in private.refused(*words), words
    assert private.statuses() == []


def test_one_bad_line_refuses_the_whole_file(private):
    private.add_plugin("probe")
    error = private.refused("submit", "--each", "-", "types", "S=x", "I={}", stdin="1\n2\nthree\n4\n")
    assert 'item 3 (three): job types: parameter I: "three" is not an integer' in error
    assert "needs a {}" in private.refused("submit", "--each", "-", "--unique", "k", "--", "true", stdin="a\nb\n")
    assert "more than 1000000 lines" in private.refused("submit", "--each", "-", "--", "true", stdin="a\n" * 1_000_001)
    assert private.statuses() == [] and private.json("status")["counts"]["waiting"] == 0
    assert private.submit("--", "true") == 1


def test_a_queue_that_is_not_there_says_how_to_make_it(queue):
    scope = queue.scope
    error = queue.machine.run("tranchectl", *scope, "-q", "other", "list", status=2).stderr
    assert "the queue other is not running" in error and "enable --now tranche@other" in error
    assert "not a queue name" in queue.machine.run("tranchectl", *scope, "-q", "A.b", "list", status=2).stderr


def test_the_bus_gives_named_errors(queue):
    results = queue.client(
        """
submit = lambda job, params={}, options={}: call("Submit", "sa{sv}a{sv}", job, params, options)
done([
    submit("nope"),
    submit("checksum", {"FILE": ("i", 5)}),
    submit("checksum", {"FILE": ("ay", b"a\\0b")}),
    submit("checksum", {"FILE": ("a{ss}", {"a": "b"})}),
    submit("checksum", {"FILE": ("s", "\\ufffe")}),
    submit("checksum", {"FILE": ("s", "/a")}, {"user": ("s", "root")}),
    submit("checksum", {"FILE": ("s", "/a")}, {"hold": ("d", 0.5)}),
    submit("checksum", {"FILE": ("s", "/a")}, {"directory": ("s", "here")}),
    submit("checksum", {"FILE": ("s", "/a")}, {"argv": ("as", ["x"])}),
    submit("checksum", {"FILE": ("s", "x" * 200000)}),
    call("SubmitCommand", "asa{sv}", [], {}),
    call("SubmitMany", "a(sa{sv}a{sv})a{sv}", [("checksum", {"FILE": ("s", "/a")}, {}), ("checksum", {}, {})], {}),
    call("SubmitEach", "sa{sv}a{sv}ay", "command", {}, {"argv": ("as", ["true"])}, b"no end"),
    call("Abort", path="/batch/9", interface="Batch1"),
])"""
    )
    expected = [
        ("NoSuchJob", "nope"),
        ("InvalidArgument", "parameter FILE is of type path, and was given a number"),
        ("InvalidArgument", "FILE: the value holds a NUL byte"),
        ("InvalidArgument", "FILE: expected"),
        ("InvalidArgument", "FILE: expected"),
        ("InvalidArgument", 'unknown option "user"'),
        ("InvalidArgument", "option hold is of type boolean"),
        ("InvalidArgument", "must be absolute"),
        ("InvalidArgument", "option argv is only for"),
        ("LimitExceeded", "longer than 127 KiB"),
        ("InvalidArgument", "the command line is empty"),
        ("InvalidArgument", "entry 2: job checksum: parameter FILE (path) is required"),
        ("InvalidArgument", "must end in a NUL"),
        ("NoSuchBatch", "there is no batch 9"),
    ]
    for result, (name, text) in zip(results, expected, strict=True):
        assert result["error"] == f"io.tranche.Error.{name}" and text in result["text"], json.dumps(result)
    assert queue.statuses() == []


def test_nonsense_on_the_workers_socket_harms_nothing(private):
    code = """
import socket, struct, sys
frame = lambda body: struct.pack("<I", len(body)) + body
for data in [b"\\xff" * 9, frame(b"no end"), frame(b"say=result\\0batch=1\\0"), frame(b"say=hello\\0worker=1\\0")]:
    with socket.socket(socket.AF_UNIX) as door:
        door.connect(sys.argv[1])
        door.sendall(data)
        print(door.recv(99)[4:])
"""
    batch = private.gated()
    private.reach("running", batch)
    out = private.machine.run("python3", "-c", code, private.work / "tranche/test/worker.sock").stdout
    assert out.splitlines() == ["b''", "b''", "b''", "b'say=dismiss\\x00'"]
    private.open_gate()
    assert private.outcome(batch) == ("finished", "")

"""Job plugins: the life cycle, parameters, the catalog, and plugins that are broken."""
import hashlib
import json

import pytest

from harness.machine import until


class Trace:
    """See tests/plugins/probe.c."""

    def __init__(self, queue):
        queue.add_plugin("probe")
        self.path = queue.work / "trace"
        self.param = f"TRACE={self.path}"

    def calls(self):
        return self.path.read_text().splitlines() if self.path.exists() else []

    def block(self, *calls):
        for call in calls:
            self.path.with_suffix(f".{call}").touch()

    def unblock(self, call):
        self.path.with_suffix(f".{call}").unlink()

    def reach(self, call):
        until(lambda: any(line.startswith(call) for line in self.calls()), what=call)


def test_checksum(every_queue):
    queue = every_queue
    data = bytes(range(256)) * 5000
    (queue.work / "data").write_bytes(data)
    assert queue.wait(queue.submit("checksum", "FILE=data"))["outputs"] == {"sha256": hashlib.sha256(data).hexdigest()}
    assert queue.outcome(queue.submit("checksum", "file=/nope")) == (
        "functional-error",
        "cannot read /nope: No such file or directory",
    )
    assert queue.outcome(queue.submit("checksum", "FILE=/dev/zero")) == (
        "functional-error",
        "/dev/zero is not a regular file",
    )


def test_each_call_comes_in_order_under_its_status(every_queue):
    queue = every_queue
    trace = Trace(queue)
    trace.block("init", "execute", "finish")
    blocker = queue.gated()
    batch = queue.submit("cycle", trace.param)
    trace.reach("after_submit")
    assert queue.statuses(batch) == ["waiting"] and trace.calls() == ["after_submit 0"]
    queue.open_gate()
    for call, status in [("init", "waiting"), ("execute", "running"), ("finish", "finished")]:
        trace.reach(call)
        assert queue.statuses(blocker, batch) == ["finished", status]
        if call == "execute":
            until(lambda: queue.get(f"/batch/{batch}", "Batch1", "Progress") == 40)
        trace.unblock(call)
    assert queue.ctl("logs", "-f", batch).stdout == "finished with 0\n"
    assert trace.calls() == ["after_submit 0", "init 1", "execute 1", "finish 0"]
    assert queue.show(batch)["outputs"]["data"] == "kept"


def test_after_submit_also_runs_when_held_or_paused(private):
    trace = Trace(private)
    private.manage("pause")
    batches = private.each(range(9), "--hold", "cycle", trace.param)
    until(lambda: trace.calls() == ["after_submit 0"] * 9)
    assert private.statuses(*batches) == ["held"] * 9


def test_the_four_results_from_each_call(private):
    trace = Trace(private)
    names = ["finished", "finished-with-warnings", "functional-error", "technical-error"]
    for result, name in enumerate(names):
        assert private.outcome(private.submit("plain", f"execute={result}")) == (name, "execute said so" * bool(result))
    assert private.outcome(private.submit("cycle", "init=1")) == ("finished-with-warnings", "init said so")
    assert private.outcome(private.submit("cycle", trace.param, "after_submit=2")) == (
        "functional-error",
        "after_submit: after_submit said so",
    )
    assert private.outcome(private.submit("cycle", trace.param, "init=3")) == ("technical-error", "init said so")
    private.ctl("wait", "--all")
    assert trace.calls() == ["after_submit 0", "after_submit 0", "init 1", "finish 3"]


@pytest.mark.parametrize("call", ["after_submit", "init", "execute"])
def test_a_plugin_that_misbehaves_fails_its_own_batch(queue, call):
    queue.add_plugin("probe")
    for act, reason in [
        ("crash", "the plugin was killed by signal 11 (SIGSEGV"),
        ("exit", "the plugin called exit(0) instead of returning"),
        ("9", "the plugin returned 9, which is not a result"),
        ("undeclared", "the parameter NOPE, which it does not declare"),
        ("flood", "the outputs are larger than 64 KiB"),
    ]:
        status, said = queue.outcome(queue.submit("cycle", f"{call}={act}"))
        assert status == "technical-error" and reason in said
    assert queue.outcome(queue.submit("cycle")) == ("finished", "")


def test_each_run_has_a_fresh_process(private):
    private.add_plugin("probe")
    assert [private.wait(batch)["outputs"]["runs"] for batch in private.each("abc", "plain")] == ["1"] * 3


def test_typed_parameters_and_their_getters(queue):
    queue.add_plugin("probe")
    (queue.work / "secret").write_text("hunter2\n")
    shown = queue.wait(
        queue.submit(
            "types",
            "s= é ",
            "D=+125.00",
            "F=1e-3",
            "B=Yes",
            "DAY=31.01.2027",
            "AT=2027-01-31 22:00 +01:00",
            b"RAW=\xff",
            "P=a/b",
            "SPAN=1h 30min",
            "C=GREEN",
            "SECRET=secret",
            "SIZE=1.5K",
            "L=a",
            "L=b",
        )
    )
    assert shown["outputs"] == {
        "S": " é ",
        "I": "7",
        "D": "125.00",
        "F": "0.001",
        "B": "1",
        "DAY": "2027-01-31",
        "AT": "1801429200000000",
        "RAW": "\\xff",
        "P": f"{queue.work}/a/b",
        "SPAN": "5400000000",
        "C": "green",
        "SECRET": "7 bytes",
        "SIZE": "1536",
        "L": "a+b",
    }
    assert shown["params"]["I"] == "7" and "hunter2" not in json.dumps(shown)
    batch, _ = queue.call(
        "",
        "Queue1",
        "Submit",
        "sa{sv}a{sv}",
        "types",
        4,
        "S",
        "s",
        "x",
        "I",
        "i",
        -5,
        "B",
        "b",
        "true",
        "F",
        "d",
        0.1,
        0,
    )
    assert [queue.wait(batch)["outputs"][name] for name in "IBF"] == ["-5", "1", "0.1"]


def test_the_log_has_four_levels(queue):
    queue.add_plugin("probe")
    batch = queue.submit("--wait", "talk")
    lines = [json.loads(line) for line in queue.ctl("--json", "logs", batch).stdout.splitlines()]
    assert [(line["stream"], line["priority"], line["text"]) for line in lines] == [
        ("stdout", 6, "printed"),
        ("log", 7, "debug"),
        ("log", 6, "info"),
        ("log", 6, "in two lines"),
        ("log", 4, "warning"),
        ("log", 3, "error"),
        ("log", 3, "emergency"),
    ]
    # The fourth is the link to the worker, and closes on exec.
    assert queue.show(batch)["outputs"] == {"descriptors": "4"}


def test_the_plugin_has_its_say_on_restart_and_abort(private):
    trace = Trace(private)
    assert "must not run twice" in private.refused("submit", "--retry", "1", "once")
    waiting = private.submit("--hold", "once")
    private.ctl("abort", waiting)
    private.ctl("restart", waiting)
    trace.block("execute")
    batch = private.submit("once", trace.param, "execute=2")
    trace.reach("execute")
    assert "job once cannot be aborted while it runs" in private.refused("abort", batch)
    trace.unblock("execute")
    assert private.outcome(batch)[0] == "functional-error"
    assert "job once cannot be restarted" in private.refused("restart", batch)
    job = private.json("jobs", "once")
    assert (job["restartable"], job["abortable"]) == (False, False)


def test_abort_kills_a_plugin_unless_it_stops_by_itself(private):
    trace = Trace(private)
    trace.block("execute")
    for job, calls in [("plain", ["execute 1"]), ("tidy", ["execute 1", "finish 3"])]:
        trace.path.write_text("")
        batch = private.submit(job, trace.param)
        trace.reach("execute")
        private.ctl("abort", batch)
        assert private.outcome(batch)[0] == "aborted"
        private.ctl("wait", "--all")
        assert trace.calls() == calls


@pytest.mark.parametrize("verb, status", [("abort", "aborted"), ("hold", "held")])
def test_a_batch_stopped_during_init_never_executes(private, verb, status):
    trace = Trace(private)
    trace.block("init")
    batch = private.submit("cycle", trace.param)
    trace.reach("init")
    private.ctl(verb, batch)
    private.ctl("wait", "--all")
    assert private.statuses(batch) == [status] and trace.calls() == ["after_submit 0", "init 1"]


@pytest.mark.parametrize("call", ["after_submit", "init", "execute", "finish"])
def test_the_life_cycle_rides_through_a_restart(private, call):
    trace = Trace(private)
    trace.block(call)
    batch = private.submit("cycle", trace.param)
    trace.reach(call)
    private.kill_daemon()
    trace.unblock(call)
    private.start()
    assert private.outcome(batch) == ("finished", "")
    trace.reach("finish")
    assert [line for line in trace.calls() if line != "after_submit 0"] == ["init 1", "execute 1", "finish 0"]


def test_a_plugin_is_picked_up_replaced_and_removed_without_a_restart(every_queue):
    queue = every_queue
    assert "there is no job" in queue.refused("submit", "plain")
    queue.add_plugin("probe")
    assert queue.wait(queue.submit("plain"))["outputs"]["version"] == "1"
    queue.add_plugin("probe2", "probe")
    assert queue.get("/job/plain", "Job1", "Version") == "2"
    assert queue.wait(queue.submit("plain"))["outputs"]["version"] == "2"
    held = queue.submit("--hold", "plain")
    (queue.plugins / "probe-plugin.so").unlink()
    queue.ctl("release", held)
    status, reason = queue.outcome(held)
    assert status == "technical-error" and 'there is no job "plain"' in reason
    assert "plain" not in [job["name"] for job in queue.json("jobs")]


def test_broken_plugins_are_listed_with_their_reasons(queue):
    expected = {
        "crashes": "killed by signal 11",
        "exits": "called exit(0)",
        "hangs": "it hangs while loading",
        "abi": "it is built for ABI 2, and this Tranche has ABI 1",
        "short": "its descriptor is too short",
        "empty": 'job "broken" has no execute',
        "name": 'job "two words": a name has',
        "default": 'parameter "N": its default: "many" is not an integer',
    }
    for name in [*expected, "probe", "probe2"]:
        queue.add_plugin(name)
    (queue.plugins / "text-plugin.so").write_text("This is no library. " * 10)
    (queue.plugins / "other-plugin.so").write_bytes((queue.machine.build / "tests/faulty-disk.so").read_bytes())
    (queue.plugins / "hello.so").write_text("")
    expected.update(text="invalid ELF header", other="no symbol tranche_plugin_v1")

    assert queue.outcome(queue.submit("checksum", "FILE=/etc/passwd")) == ("finished", "")
    files = {row["path"].split("/")[-1]: row for row in queue.json("plugins")}
    for name, reason in expected.items():
        assert files[f"{name}-plugin.so"]["state"] == "broken" and reason in files[f"{name}-plugin.so"]["reason"]
    assert files["hello.so"]["reason"] == "its name does not end in -plugin.so"
    assert "job plain" in files["probe-plugin.so"]["offers"] and files["probe2-plugin.so"]["state"] == "skipped"
    assert "ext/probe-plugin.so instead" in files["probe2-plugin.so"]["reason"]
    assert "it hangs while loading" in queue.ctl("plugins").stdout
    assert queue.outcome(queue.submit("plain")) == ("finished", "")


def test_a_plugin_that_users_can_change_is_not_loaded(system):
    system.add_plugin("probe")
    system.machine.run("chown", "bob", "/usr/lib/tranche/ext/probe-plugin.so")
    assert "a user other than root can change it" in system.ctl("plugins").stdout
    assert "there is no job" in system.refused("submit", "plain")


def test_neither_the_daemon_nor_root_loads_a_plugin(system):
    system.add_plugin("hangs")
    listing = system.ctl_start("plugins")
    loader = until(
        lambda: [
            pid
            for pid in system.workers()
            if "hangs-plugin" in system.machine.sh('cat "/proc/$1/maps"', pid, status=None)
        ]
    )[0]
    assert system.machine.sh('ps -o user:20= "$1"', loader).strip() == "tranche-catalog"
    assert "-plugin.so" not in system.machine.sh('cat "/proc/$1/maps"', system.daemon_pid())
    system.kill(loader)
    assert "broken" in listing.communicate()[0]


def test_the_example_plugin(private):
    private.add_plugin("hello")
    assert private.ctl("submit", "--follow", "hello", "NAME=Ada", "TIMES=2").stdout == "1\n" + "Hello, Ada!\n" * 2
    assert private.ctl("jobs", "hello").stdout.splitlines()[0] == "● hello 1.0 - Greet someone"


def test_run_needs_no_daemon(private):
    trace = Trace(private)
    private.stop()
    digest = hashlib.sha256(b"").hexdigest()
    (private.work / "empty").touch()
    assert private.ctl("run", "checksum", "FILE=empty").stdout == f"sha256={digest}\n"
    result = private.ctl("--json", "run", "cycle", trace.param, "execute=2", status=1)
    assert json.loads(result.stdout)["reason"] == "execute said so" and result.stderr == "finished with 2\n"
    assert trace.calls() == ["after_submit 0", "init 1", "execute 1", "finish 2"]
    result = private.ctl("run", "A=1", "--", "sh", "-c", "echo $A; exit 4", status=1)
    assert (result.stdout, result.stderr) == ("1\n", "command: functional-error: exited with status 4\n")
    assert "parameter FILE (path) is required" in private.refused("run", "checksum")
    assert 'there is no job "nope"' in private.refused("run", "nope")


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_killing_run_ends_its_work(private, how):
    process = private.ctl_start("run", "--", "sh", "-c", "setsid sleep 306 & sleep 306")
    until(lambda: len(private.pids("306")) == 2)
    getattr(process, how)()
    until(lambda: not private.pids("306"))
    assert process.wait() != 0

"""Commands: what they are given, and what is recorded of them."""
import json
import os
import time

import pytest

from harness.machine import until


def test_a_command_runs_and_its_outcome_and_output_are_kept(every_queue):
    queue = every_queue
    good = queue.sh("echo out; echo err >&2")
    bad = queue.sh("exit 3")
    assert queue.ctl("wait", good).stderr == ""
    assert queue.ctl("wait", bad, status=1).stderr == f"Batch {bad}: functional-error: exited with status 3\n"
    shown = queue.show(good)
    assert (shown["id"], shown["job"], shown["status"], shown["exit_code"]) == (good, "command", "finished", 0)
    assert shown["reason"] == "" and shown["steps"] == [] and shown["params"] == {} == shown["outputs"]
    assert queue.show(bad)["exit_code"] == 3
    assert sorted(queue.logs(good).splitlines()) == ["err", "out"]
    assert queue.ctl("logs", "--stream", "stderr", good).stdout == "err\n"


def test_each_way_to_fail_has_its_status_and_reason(queue):
    (queue.work / "plain").write_text("")
    (queue.work / "gone").mkdir()
    queue.manage("pause")
    cases = {
        queue.submit("--", "no-such-program"): "cannot run no-such-program: No such file or directory",
        queue.submit("--", "./plain"): "cannot run ./plain: Permission denied",
        queue.sh("kill -SEGV $$"): "killed by signal 11 (SIGSEGV, Segmentation fault)",
        queue.submit("--timeout", "50ms", "--", "sleep", "60"): "timed out after 50ms",
        queue.submit(
            "--", "true", cwd=queue.work / "gone"
        ): f"cannot enter the directory {queue.work}/gone: No such file or directory",
        queue.sh('echo nonsense >"$TRANCHE_OUTPUT"'): "$TRANCHE_OUTPUT: line 1 is not KEY=VALUE",
    }
    (queue.work / "gone").rmdir()
    queue.manage("resume")
    for batch, reason in cases.items():
        assert queue.outcome(batch) == ("technical-error", reason)
    assert queue.outcome(queue.sh("exit 127")) == ("functional-error", "exited with status 127")


def test_chosen_exit_codes_are_warnings(private):
    warned = private.sh("exit 24", "--warn-exit", "23,24", "--retry", "3")
    assert "finished-with-warnings" in private.ctl("wait", warned).stderr
    assert private.show(warned)["attempt"] == 1
    assert private.outcome(private.sh("exit 25", "--warn-exit", "24"))[0] == "functional-error"


def test_a_batch_starts_clean(every_queue):
    queue = every_queue
    signals = queue.submit("--wait", "--", "grep", "^Sig[BI]", "/proc/self/status")
    assert queue.logs(signals) == f"SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n"
    files = queue.sh("ls /proc/$$/fd; readlink /proc/$$/fd/0", "--wait")
    assert queue.logs(files).split() == ["0", "1", "2", "/dev/null"]


def test_a_command_has_the_callers_directory_environment_and_mask(queue):
    (queue.work / "bin").mkdir()
    (queue.work / "bin/own").write_text('pwd; umask; echo "$A|$B|$TRANCHE_BATCH|$TRANCHE_QUEUE|$INVOCATION_ID"\n')
    (queue.work / "bin/own").chmod(0o755)
    line = queue.ctl_line("submit", "--follow", "B=param", "--", "own")
    out = queue.machine.sh(
        'umask 027; PATH=$PWD/bin:$PATH; exec "$@"',
        *line,
        user=queue.user,
        env={"A": "x y", "B": "lost", "TRANCHE_BATCH": "99"},
    )
    assert out == f"1\n{queue.work}\n0027\nx y|param|1|test|\n"
    assert "x y" not in queue.ctl("show", 1).stdout + json.dumps(queue.show(1))


def test_bytes_that_are_not_utf8_arrive_untouched(every_queue):
    queue = every_queue
    odd = os.fsdecode(b"\xff\xfe %n $(x) \xef\xbf\xbe")
    (queue.work / odd).mkdir()
    batch = queue.submit(
        "--wait",
        f"P={odd}",
        "--",
        "sh",
        "-c",
        'printf "%s\\n" "$1" "$E" "$P" "${PWD##*/}"',
        "sh",
        odd,
        env={"E": odd},
        cwd=queue.work / odd,
    )
    assert queue.logs(batch) == f"{odd}\n" * 4
    assert queue.show(batch)["argv"][-1] == "\\xff\\xfe %n $(x) \\xef\\xbf\\xbe"
    assert queue.outcome(queue.submit("--", odd))[1].startswith("cannot run \\xff\\xfe")
    assert len(queue.json("list", "--all")) == 2


def test_a_command_gives_outputs(queue):
    batch = queue.sh('printf "N=1\\nwords=a b=c\\nN=42\\n" >"$TRANCHE_OUTPUT"')
    assert queue.wait(batch)["outputs"] == {"N": "42", "words": "a b=c"}
    assert queue.wait(queue.submit("--", "true"))["outputs"] == {}


def test_what_a_batch_leaves_behind_is_ended(every_queue):
    queue = every_queue
    queue.configure("GracePeriod=200ms")
    batch = queue.sh("(setsid sleep 301 &); trap '' TERM; sleep 302 & echo done")
    assert queue.outcome(batch) == ("finished", "")
    assert queue.pids("301") == queue.pids("302") == []
    assert queue.logs(batch) == "done\n"


@pytest.mark.parametrize("way", ["abort", "timeout"])
def test_the_whole_tree_gets_term_then_kill_and_the_slot_is_freed_after(queue, way):
    queue.configure("GracePeriod=700ms")
    script = "trap 'echo got TERM' TERM; (trap '' TERM; exec setsid sleep 303) & sleep 304 & while :; do wait; done"
    batch = queue.sh(script, *(["--timeout", "1s"] if way == "timeout" else []))
    after = queue.sh("! pgrep -f '^sleep 30[34]'")
    until(lambda: queue.pids("303") and queue.pids("304"))
    if way == "abort":
        queue.ctl("abort", batch)
    status, reason = queue.outcome(batch)
    assert (status, reason[:10]) == (("aborted", "aborted by") if way == "abort" else ("technical-error", "timed out "))
    assert "got TERM" in queue.logs(batch)
    assert queue.show(batch)["signal"] == 9
    assert queue.outcome(after) == ("finished", "")


def test_exit_0_on_sigterm_is_not_success(private):
    batch = private.sh("trap 'exit 0' TERM; touch up; sleep 60 & wait")
    until((private.work / "up").exists)
    private.ctl("abort", batch)
    assert private.outcome(batch)[0] == "aborted"


def test_abort_works_when_the_worker_does_not_answer(system):
    system.configure("GracePeriod=0")
    batch = system.sh("kill -STOP $PPID; touch up; sleep 305")
    until((system.work / "up").exists)
    system.ctl("abort", batch)
    assert system.outcome(batch) == ("aborted", "aborted by alice")
    assert system.pids("305") == []


def test_cpu_time_and_peak_memory_are_recorded(private):
    code = "import time\nx = bytearray(b'x') * 80_000_000\nwhile time.process_time() < 0.2: pass"
    shown = private.wait(private.submit("--", "python3", "-c", code))
    assert shown["cpu_usec"] >= 200_000 and 80e6 < shown["peak_memory_bytes"] < 200e6


def test_each_makes_a_batch_of_every_line(queue):
    items = ["a b", "$(touch pwned)", "'; touch pwned; '", "{}", "-n"]
    batches = queue.each(items, "--wait", "--", "sh", "-c", 'printf "%s|%s\\n" "$ITEM" "$1"', "sh", "<{}>")
    assert [queue.logs(batch) for batch in batches] == [f"{item}|<{item}>\n" for item in items]
    assert not (queue.work / "pwned").exists()
    assert queue.each([], "--", "true") == []
    assert queue.each(["a"], "--wait", "--", "true") == [6]


def test_each_reads_files_as_people_save_them(private):
    (private.work / "items").write_bytes(b"\xef\xbb\xbfone\r\n\r\n  \r\ntwo\rthree")
    assert private.ctl("submit", "--each", "items", "--follow", "--", "echo", "<{}>").stdout == (
        "1\n2\n3\n<one>\n<two>\n<three>\n"
    )
    out = private.ctl("submit", "--each", "-", "--null", "--follow", "--", "echo", "{}", stdin="a\nb\0").stdout
    assert out == "4\na\nb\n"
    assert 'stdin:2: "b " ends in a blank' in private.refused("submit", "--each", "-", "--", "true", stdin="a\nb \n")
    (private.work / "items").write_text("one\n", encoding="utf-16")
    assert "UTF-16" in private.refused("submit", "--each", "items", "--", "true")


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo {}"],
        ["/bin/bash", "-euo", "pipefail", "-c", "cat {}"],
        ["env", "A=1", "bash", "-lc", "-o", "pipefail", "{}"],
        ["python3.11", "-c", "print('{}')"],
        ["flock", "lock", "--command={}"],
    ],
)
def test_a_placeholder_in_a_script_is_refused(private, command):
    assert '"$ITEM"' in private.refused("submit", "--each", "-", "--", *command, stdin="x\n")
    assert private.statuses() == []


def test_a_params_file_is_read_as_people_type_it(private):
    (private.work / "params").write_bytes(
        b'\xef\xbb\xbf# note\r\n\r\nA = 1 \r\nexport B="two words" # why\r\nC=$HOME=x\r\nD=from file\r\n'
    )
    batch = private.submit("--params", "params", "D=typed", "--", "true")
    assert private.show(batch)["params"] == {"A": "1", "B": "two words", "C": "$HOME=x", "D": "typed"}
    (private.work / "params").write_text("A=order #5\n")
    assert "params:1: the # may start a comment" in private.refused("submit", "--params=params", "--", "true")
    (private.work / "params").write_text("A=1\n\nB: 2\n")
    assert 'params:3: "B: 2" is not of the form KEY=VALUE' in private.refused("submit", "--params=params", "--", "true")


def test_logs_keep_long_empty_and_unfinished_lines(every_queue):
    text = "first\n\n" + "é" * 100_000 + "\n\ttab\r\n  last"
    (every_queue.work / "text").write_text(text)
    process = every_queue.ctl_start("submit", "--follow", "--", "cat", "text", errors=None)
    assert process.communicate()[0] == f"1\n{text}\n".encode()


def test_follow_shows_output_as_it_comes(every_queue):
    queue = every_queue
    batch = queue.sh("echo early; while [ ! -e gate ]; do sleep 0.02; done; echo late")
    follower = queue.ctl_start("logs", "-f", batch)
    assert follower.stdout.readline() == "early\n"
    time.sleep(0.1)
    queue.open_gate()
    assert follower.communicate(timeout=20) == ("late\n", "") and follower.returncode == 0

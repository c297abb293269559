"""The trigger type "file", and the jobs copy and move."""
import os
import time
from pathlib import Path

import pytest

from harness.machine import until

SETTLE = 0.3
# Notes each file's name and content.
NOTE = 'printf "%s=%s\\0" "${FILE#$PWD/in/}" "$(cat "$1")" >>seen; [ "$(cat "$1")" != bad ]'


class Drop:
    """The folder "in". The test writes there as root, so under systemd its files are not the owner's."""

    def __init__(self, queue):
        self.queue = queue
        self.path = self.folder(queue.work / "in")

    @staticmethod
    def folder(path):
        path.mkdir()
        path.chmod(0o777)
        return path

    def add(self, *settings, job=("--", "sh", "-c", NOTE, "sh", "{}"), name="drop", settle=SETTLE):
        options = [word for setting in ["path=in", f"settle={settle}", *settings] for word in ("-o", setting)]
        return self.queue.json("trigger", "add", name, "file", *options, *job)

    def deliver(self, name, text="x"):
        (self.queue.work / "next").write_text(text)
        (self.queue.work / "next").rename(self.path / name)

    def seen(self):
        path = self.queue.work / "seen"
        return sorted(os.fsdecode(path.read_bytes()).split("\0")[:-1]) if path.exists() else []

    def expect(self, *entries):
        """These and, after a while, no others."""
        until(lambda: len(self.seen()) >= len(entries), what=entries)
        time.sleep(2 * SETTLE)
        self.queue.ctl("wait", "--all")
        assert self.seen() == sorted(entries)

    def why(self, name):
        return self.queue.json("trigger", "show", "drop", name)["explanation"]

    def state(self):
        shown = self.queue.json("trigger", "show", "drop")
        return shown["state"], shown["reason"]

    def remembered(self):
        sql = "SELECT key FROM trigger_state WHERE key != '' ORDER BY key"
        return self.queue.machine.run("sqlite3", self.queue.state_inside / "queue.db", sql).stdout.split()


def names_in(path):
    return sorted(str(entry.relative_to(path)) for entry in path.rglob("*") if entry.is_file())


def test_a_renamed_file_fires_at_once_under_any_name(every_queue):
    drop = Drop(every_queue)
    assert drop.add(settle="1h")["state"] == "active"
    names = ["plain.csv", "-rf *", "$(touch pwned)\n'", os.fsdecode(b"\xff\xfe"), "x" * 255]
    for name in names:
        drop.deliver(name)
    drop.expect(*(f"{name}=x" for name in names))
    shown = every_queue.show(1)
    assert (shown["trigger"], shown["params"]) == ("drop", {"FILE": f"{drop.path}/plain.csv"})
    history = every_queue.json("trigger", "show", "drop")["history"]
    assert (history[1]["batch"], history[1]["status"], history[1]["text"]) == (
        1,
        "finished",
        f"FILE={drop.path}/plain.csv",
    )


@pytest.mark.parametrize("restart", [False, True])
def test_a_file_held_open_is_not_taken(queue, restart):
    drop = Drop(queue)
    drop.add()
    with open(drop.path / "a", "w") as file:
        print("half", end="", file=file, flush=True)
        time.sleep(SETTLE)
        if restart:
            queue.restart()
        (drop.path / "a").read_text()
        time.sleep(4 * SETTLE)
        assert drop.seen() == [] and drop.why("a") == "it is open for writing"
        file.write(" and whole")
    drop.expect("a=half and whole")


def test_a_file_renamed_while_open_is_not_taken(queue):
    drop = Drop(queue)
    drop.add()
    with open(drop.path / "a.part", "w") as file:
        print("half", end="", file=file, flush=True)
        (drop.path / "a.part").rename(drop.path / "a")
        time.sleep(3 * SETTLE)
        file.write(" and whole")
    drop.expect("a=half and whole")


def test_created_empty_then_written_slowly(queue):
    drop = Drop(queue)
    drop.add(settle="1s")
    (drop.path / "a").touch()
    time.sleep(0.1)
    with open(drop.path / "a", "w") as file:
        for part in "abc":
            time.sleep(0.6)
            print(part, end="", file=file, flush=True)
    drop.expect("a=abc")


@pytest.mark.parametrize("marker, name", [(".done", "a.csv.done"), ("{stem}.ok", "a.ok"), ("READY", "READY")])
def test_a_marker_proves_an_upload(private, marker, name):
    drop = Drop(private)
    drop.add(f"marker={marker}")
    (drop.path / "a.csv").write_text("broken off")
    drop.expect()
    assert drop.why("a.csv") == "its marker has not come"
    (drop.path / "a.csv").write_text("whole")
    (drop.path / name).touch()
    drop.expect("a.csv=whole")
    (drop.path / "a.csv").write_text("broken off again")
    drop.expect("a.csv=whole")
    assert drop.why("a.csv") == "its marker is older than it is"
    (drop.path / name).touch()
    drop.expect("a.csv=whole", "a.csv=broken off again")


def test_only_final_names_and_regular_files_count(queue):
    drop = Drop(queue)
    drop.add()
    (drop.path / "a.csv.filepart").write_text("a")
    (drop.path / ".b.csv.Xy12").write_text("b")
    (queue.work / "c").write_text("c")
    (drop.path / "link").symlink_to("/etc/passwd")
    os.mkfifo(drop.path / "fifo")
    (drop.folder(drop.path / "below") / "d").write_text("d")
    drop.expect()
    assert [drop.why(name) for name in ["a.csv.filepart", ".b.csv.Xy12", "link", "below/d", "none", "/etc/passwd"]] == [
        "its name is a temporary one",
        "it is hidden",
        "it is not a regular file",
        "the trigger is not recursive",
        "there is no such file",
        "it is not in the trigger's folder",
    ]
    (drop.path / "a.csv.filepart").rename(drop.path / "a.csv")
    (drop.path / ".b.csv.Xy12").rename(drop.path / "b.csv")
    os.link(queue.work / "c", drop.path / "c.csv")
    drop.expect("a.csv=a", "b.csv=b", "c.csv=c")
    (drop.path / "a.csv").chmod(0o664)
    open(drop.path / "b.csv", "a").close()
    drop.expect("a.csv=a", "b.csv=b", "c.csv=c")
    assert drop.why("in/a.csv") == "it has fired, and has not changed since"


def test_patterns_and_a_size_threshold(private):
    drop = Drop(private)
    drop.add("match=*.csv", "match=*.tmp", "exclude=test*", "min-size=3")
    for name in ["a.csv", "B.CSV", "c.tmp", "test.csv", "d.txt", ".e.csv", "~$f.csv"]:
        drop.deliver(name, "big")
    drop.deliver("small.csv")
    drop.expect("a.csv=big", "B.CSV=big", "c.tmp=big")
    assert [drop.why(name) for name in ["test.csv", "d.txt", "small.csv"]] == [
        "its name is excluded",
        "its name does not match",
        "it is smaller than min-size",
    ]
    with open(drop.path / "small.csv", "a") as file:
        file.write("xx")
    drop.expect("a.csv=big", "B.CSV=big", "c.tmp=big", "small.csv=xxx")


def test_recursion_follows_new_and_moved_folders(queue):
    drop = Drop(queue)
    drop.add("recursive=yes", "exclude=skip")
    queue.machine.sh(
        """mkdir -p in/a/b/c in/skip in/.git tree/sub; echo 1 >in/a/b/c/f; echo 2 >in/skip/f
        echo 3 >in/.git/f; echo 4 >tree/sub/f; ln -s /etc in/link; mv tree in/""",
        user=queue.user,
    )
    drop.expect("a/b/c/f=1", "tree/sub/f=4")
    (drop.path / "a").rename(queue.work / "away")
    (queue.work / "away/b/c/g").write_text("5")
    (drop.path / "tree/sub/g").write_text("6")
    drop.expect("a/b/c/f=1", "tree/sub/f=4", "tree/sub/g=6")
    until(lambda: drop.remembered() == ["tree/sub/f", "tree/sub/g"])


def test_nothing_is_missed_or_repeated_across_a_stop(every_queue):
    queue = every_queue
    drop = Drop(queue)
    drop.add()
    drop.deliver("a", "old")
    drop.expect("a=old")
    queue.stop()
    drop.deliver("b")
    with open(drop.path / "c", "w") as file:
        queue.start()
        file.write("c")
    drop.expect("a=old", "b=x", "c=c")
    drop.deliver("a", "new")
    drop.expect("a=old", "b=x", "c=c", "a=new")


def test_files_that_are_gone_are_forgotten(private):
    drop = Drop(private)
    drop.add()
    for name in "ab":
        drop.deliver(name)
    until(lambda: drop.remembered() == ["a", "b"])
    private.ctl("wait", "--all")
    (drop.path / "a").unlink()
    until(lambda: drop.remembered() == ["b"])
    private.stop()
    (drop.path / "b").unlink()
    private.start()
    until(lambda: drop.remembered() == [])


def test_an_overflow_gives_a_rescan(system):
    drop = Drop(system)
    drop.add(job=["--hold", "checksum"])
    count = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 500
    hosts = system.workers()
    system.kill(*hosts, name="STOP")
    for number in range(count):
        os.mknod(drop.path / str(number), 0o644)
    system.kill(*hosts, name="CONT")
    until(lambda: system.json("status")["counts"]["held"] >= count, timeout=100)
    time.sleep(2 * SETTLE)
    assert sorted(row["summary"] for row in system.json("list")) == sorted(
        f"FILE={drop.path}/{number}" for number in range(count)
    )


def test_a_missing_folder_is_a_state_that_mends_itself(queue):
    drop = Drop(queue)
    drop.path.rmdir()
    assert drop.add()["reason"] == f"cannot find the folder {drop.path}: No such file or directory"
    for expected in [["1=x"], ["1=x", "2=x"]]:
        until(lambda: drop.state()[0] == "failing")
        drop.folder(drop.path)
        drop.deliver(str(len(expected)))
        drop.expect(*expected)
        assert drop.state() == ("active", "")
        drop.path.rename(queue.work / f"old{len(expected)}")


def test_an_unreadable_or_covered_folder(system):
    drop = Drop(system)
    drop.add()
    drop.path.chmod(0o700)
    until(lambda: drop.state() == ("failing", f"cannot read the folder {drop.path}: Permission denied"))
    drop.deliver("secret")
    drop.expect()
    drop.path.chmod(0o777)
    drop.expect("secret=x")
    system.machine.sh("mount -t tmpfs tmpfs in; echo y >in/mounted")
    drop.expect("secret=x", "mounted=y")


def test_a_polled_mount_that_is_away_for_a_while(system):
    drop = Drop(system)
    drop.add("poll=100ms")
    drop.deliver("a")
    drop.expect("a=x")
    system.machine.sh("mount -t tmpfs tmpfs in")
    drop.expect("a=x")
    drop.deliver("b")
    system.restart()
    drop.expect("a=x")
    system.machine.sh("umount in")
    drop.expect("a=x", "b=x")
    (drop.path / "a").unlink()
    until(lambda: drop.remembered() == ["b"])


def test_a_network_file_system_is_polled_by_itself(private):
    private.stop()
    private.preload("fake-nfs")
    private.start()
    drop = Drop(private)
    drop.add()
    assert not any(
        "inotify" in os.readlink(fd) for pid in private.workers() for fd in Path(f"/proc/{pid}/fd").iterdir()
    )
    drop.deliver("a")
    drop.expect("a=x")


def test_a_file_swapped_while_its_batch_waits(queue):
    drop = Drop(queue)
    drop.add("recursive=yes", "failed=failed")
    queue.manage("pause")
    drop.folder(drop.path / "sub")
    (drop.folder(queue.work / "private") / "deep").write_text("secret")
    for name in ["link", "new", "gone", "sub/deep"]:
        drop.deliver(name)
        until(lambda: name in drop.remembered())
    (drop.path / "link").unlink()
    (drop.path / "link").symlink_to(queue.work / "private/deep")
    drop.deliver("new", "second")
    (drop.path / "gone").unlink()
    (drop.path / "sub").rename(queue.work / "away")
    (drop.path / "sub").symlink_to(queue.work / "private")
    queue.manage("resume")
    drop.expect("new=second")
    assert queue.statuses() == ["technical-error", "aborted", "technical-error", "technical-error", "finished"]
    assert "has been replaced by a link" in queue.show(1)["reason"] and "is gone" in queue.show(3)["reason"]
    assert not (queue.work / "failed").exists()


def test_done_and_failed_never_overwrite(queue):
    drop = Drop(queue)
    drop.add("recursive=yes", "done=in/done", "failed=failed", "marker=.ok")
    drop.folder(drop.path / "sub")
    for name, text in [("a.csv", "1"), ("a.csv", "2"), ("sub/b", "bad"), ("a.csv", "3")]:
        drop.deliver(name, text)
        drop.deliver(f"{name}.ok")
        until(lambda: not (drop.path / f"{name}.ok").exists())
    drop.expect("a.csv=1", "a.csv=2", "a.csv=3", "sub/b=bad")
    assert [(drop.path / "done" / name).read_text() for name in ["a.csv", "a.1.csv", "a.2.csv"]] == ["1", "2", "3"]
    assert names_in(queue.work / "failed") == ["sub/b", "sub/b.ok"] and drop.remembered() == []


def test_a_move_that_cannot_be_made_yet_is_made_later(system):
    """The other file system makes it a copy."""
    drop = Drop(system)
    system.machine.sh("mkdir done; mount -t tmpfs -o mode=755 tmpfs done")
    drop.add("done=done")
    drop.deliver("a")
    until(lambda: "cannot move" in drop.state()[1])
    system.restart()
    system.machine.sh("chmod 777 done")
    until(lambda: names_in(drop.path) == [])
    assert system.machine.sh("ls -A done; cat done/a") == "a\nx" and drop.seen() == ["a=x"]
    until(lambda: drop.state() == ("active", ""))


def test_one_file_gives_one_batch_whatever_is_killed(private, request):
    drop = Drop(private)
    drop.add(job=["--hold", "checksum"], settle="50ms")
    rounds = 200 if request.config.getoption("--long") else 12
    for round_number in range(rounds):
        for number in range(50):
            drop.deliver(f"{round_number}-{number}")
        if round_number % 3:
            private.restart()
        else:
            private.kill(*private.workers())
        time.sleep(round_number % 7 * 0.02)
    until(lambda: len(private.statuses()) >= 50 * rounds, timeout=90)
    time.sleep(SETTLE)
    assert sorted(row["summary"].split("/")[-1] for row in private.json("list")) == names_in(drop.path)


def test_a_value_that_the_job_refuses_fails_its_own_batch(private):
    private.add_plugin("probe")
    drop = Drop(private)
    drop.add(job=["types", "S={}"])
    drop.deliver(os.fsdecode(b"\xff"))
    drop.deliver("good")
    until(lambda: private.statuses() == ["functional-error", "finished"])
    assert "is not UTF-8 text" in private.show(1)["reason"]


def test_a_thousand_folders_share_one_inotify_instance(system):
    system.machine.sh("mkdir $(seq 1000)", user="alice")
    system.client(
        f"""
for number in range(1, 1001):
    call("AddTrigger", "ssa{{sv}}sa{{sv}}a{{sv}}", f"t{{number}}", "file",
         {{"path": ("s", f"{system.work}/{{number}}"), "settle": ("s", "0")}}, "checksum", {{}}, {{}})
done(None)"""
    )
    system.restart()
    until(lambda: [row["state"] for row in system.json("trigger", "list")] == ["active"] * 1000)
    system.machine.sh("for n in $(seq 1000); do echo $n >$n/file; done")
    until(lambda: system.statuses() == ["finished"] * 1000)
    links = "".join(system.machine.sh('ls -l "/proc/$1/fd"', pid, status=None) for pid in system.workers())
    assert links.count("inotify") == 1


def test_move_needs_no_code_and_must_not_feed_its_own_trigger(queue):
    drop = Drop(queue)
    for settings, target in [([], "in"), (["-o", "recursive=yes"], "in/sub/")]:
        assert "its own trigger" in queue.refused(
            "trigger", "add", "x", "file", "-o", "path=in", *settings, "copy", f"TO={target}"
        )
    drop.add("min-size=2", job=["move", "TO=in/out"])
    drop.deliver("small")
    drop.deliver("big", "big")
    until(lambda: names_in(drop.path) == ["out/big", "small"])
    assert queue.wait(1)["outputs"] == {"path": f"{drop.path}/out/big"}


def test_copy_and_move_keep_both_replace_or_fail(private):
    source, out = private.work / "a.tar.gz", private.work / "out"

    def run(job, text, *params, status=0):
        source.write_text(text)
        return private.ctl("run", job, "FILE=a.tar.gz", "TO=out", *params, status=status)

    run("copy", "1")
    assert (out / "a.tar.gz").stat().st_mtime_ns == source.stat().st_mtime_ns
    assert run("move", "2").stdout == f"path={out}/a.tar.1.gz\n" and not source.exists()
    assert "File exists" in run("move", "3", "EXISTING=fail", status=1).stderr and source.exists()
    run("copy", "4", "EXISTING=replace")
    run("move", "5", "NAME=b")
    assert "without a folder" in run("copy", "6", "NAME=../b", status=1).stderr
    assert {name: (out / name).read_text() for name in names_in(out)} == {"a.tar.gz": "4", "a.tar.1.gz": "2", "b": "5"}
    assert "Is a directory" in private.ctl("run", "move", "FILE=out", "TO=other", status=1).stderr


def test_a_copy_is_whole_or_not_there(system):
    system.machine.sh("mkdir small; mount -t tmpfs -o size=1M,mode=777 tmpfs small; head -c 2M /dev/zero >big")
    status, reason = system.outcome(system.submit("move", "FILE=big", "TO=small"))
    assert status == "technical-error" and "No space left" in reason
    assert system.machine.sh("ls -A small") == "" and (system.work / "big").exists()
    batch = system.submit("--wait", "copy", "FILE=big", "TO=out")
    system.ctl("restart", batch)
    assert system.outcome(batch) == ("finished", "") and names_in(system.work / "out") == ["big"]

"""A pipeline that fails or is killed goes on from its checkpoint, and ends as an undisturbed run does."""
import contextlib
import sqlite3

import pytest

from harness.machine import until
from harness.rows import counts, ended, get, job_text, leftovers, put, run, sql, start

ROWS = '\ufeff"id",name\r\n' + "".join(f'{n},"row\r\n{n}"\r\n' for n in range(1, 31))
CLEAN = "id,name\n" + "".join(f'{n},"row\r\n{n}"\n' for n in range(1, 31))


def blow(queue, at, how="fail", rows=ROWS, then="write-csv: out.csv", **keys):
    queue.add_plugin("stages")
    queue.reload()
    put(queue, "in.csv", rows)
    put(queue, "fuse", "")
    stages = f"[read-csv: in.csv, fuse: {{at: {at}, how: {how}}}, {then}]"
    return run(queue, stages, "technical-error", **{"chunk": 7, **keys})


def restart(queue, step, *options, status="finished"):
    queue.ctl("restart", *options, step["batch"])
    return ended(queue, step["batch"], status)


def test_a_restart_goes_on_from_the_last_chunk(queue):
    step = blow(queue, 12, then="write-csv: out.csv, write-sqlite: {path: db, table: t}")
    assert (
        counts(step)[0] == 7
        and sql(queue, "SELECT count(*) FROM t") == [(7,)]
        and not (queue.work / "out.csv").exists()
    )
    assert counts(restart(queue, step)) == [30, 60, 0, 0]
    assert queue.trace() == [f"commit-{n}" for n in [7, 14, 21, 28, 30]] and get(queue) == CLEAN


@pytest.mark.parametrize("at", ["3", "save-14", "commit-14", "save-30", "commit-30", "publish"])
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_kill_just_before_or_after_a_checkpoint(private, at, mode):
    sql(private, "CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT); INSERT INTO t VALUES(0, 'old');")
    private.add_plugin("stages")
    private.reload()
    put(private, "in.csv", ROWS)
    put(private, "fuse", "")
    # Commits go from the last stage to the first, so one database is behind the checkpoint and one is not.
    step = run(
        private,
        f"""
        - read-csv: in.csv
        - write-sqlite: {{path: db, table: t, mode: {mode}}}
        - fuse: {{at: {at}, how: kill}}
        - write-sqlite: {{path: other, table: t}}
        - write-csv: out.csv
        """,
        "technical-error",
        chunk=7,
    )
    assert mode == "append" or sql(private, "SELECT id FROM t") == [(0,)]
    assert counts(restart(private, step)) == [30, 90, 0, 0] and get(private) == CLEAN and leftovers(private) == []
    assert sql(private, "SELECT id FROM t") == [(n,) for n in range(mode == "replace", 31)]
    assert sql(private, "SELECT count(*) FROM t", "other") == [(30,)]
    assert sql(private, "SELECT name FROM sqlite_schema") == [("t",)]


def test_a_crash_fails_only_its_batch(queue):
    assert "the plugin was killed" in blow(queue, 12, "crash")["reason"]


def test_a_replaced_input_is_refused(queue):
    step = blow(queue, 12)
    put(queue, "in.csv", ROWS.replace("row", "wor"))
    for _ in range(2):
        assert "--fresh" in restart(queue, step, status="functional-error")["reason"]
    restart(queue, step, "--fresh")
    assert get(queue) == CLEAN.replace("row", "wor") and leftovers(queue) == []


def test_a_change_beyond_the_checkpoint_is_taken_only_when_asked(queue):
    step = blow(queue, 12)
    put(queue, "in.csv", ROWS + "31,new\r\n")
    assert "restart once more" in restart(queue, step, status="functional-error")["reason"]
    restart(queue, step)
    assert get(queue) == CLEAN + "31,new\n"


def test_a_bad_row_is_mended_in_place(queue):
    put(queue, "in.csv", ROWS.replace("\n12,", "\nx,"))
    step = run(
        queue, "[read-csv: {path: in.csv, types: {id: integer}}, write-csv: out.csv]", "functional-error", chunk=7
    )
    assert 'in.csv, line 24: read-csv: id: "x"' in step["reason"]
    put(queue, "in.csv", ROWS)
    restart(queue, step)
    assert get(queue) == CLEAN


def test_rejects_and_counts_add_up_across_a_restart(queue):
    then = "convert: {id: integer}, validate: [id % 4 <> 0], filter: id % 5 <> 0, write-csv: out.csv"
    step = restart(
        queue, blow(queue, 20, "kill", then=then, skip_limit=7, rejects="bad"), status="finished-with-warnings"
    )
    assert counts(step) == [30, 18, 7, 5] and get(queue, "bad").count("validate") == 7


def test_a_query_with_equal_keys_resumes(queue):
    queue.add_plugin("stages")
    queue.reload()
    sql(queue, "CREATE TABLE t(id INTEGER, k INTEGER); INSERT INTO t VALUES(1, 10), (2, 20), (3, 20), (4, 30);")
    stages = """
        - read-sqlite: {path: db, query: SELECT * FROM t ORDER BY k}
        - fuse: {at: 3, how: kill}
        - write-sqlite: {path: db, table: copy}
        """
    put(queue, "fuse", "")
    restart(queue, run(queue, stages, "technical-error", chunk=2))
    assert sql(queue, "SELECT k FROM copy") == [(10,), (20,), (20,), (30,)]
    put(queue, "fuse", "")
    step = run(queue, stages, "technical-error", chunk=2)
    sql(queue, "UPDATE t SET k = 11 WHERE id = 1;")
    assert "has changed" in restart(queue, step, status="functional-error")["reason"]


def test_a_busy_database_is_tried_again(queue):
    sql(queue, "CREATE TABLE t(n INTEGER);")
    with contextlib.closing(sqlite3.connect(queue.work / "db", isolation_level=None)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM t").fetchall()
        batch = start(queue, "[generate: 30, write-sqlite: {path: db, table: t, busy-timeout: 10ms}]", chunk=7)
        until(lambda: queue.logs(batch).count("database is locked") >= 2)
    assert counts(ended(queue, batch)) == [30, 30, 0, 0]
    assert sql(queue, "SELECT n FROM t") == [(n,) for n in range(1, 31)]


def test_it_goes_on_by_itself_after_a_power_loss(system):
    system.add_plugin("stages")
    system.reload()
    batch = start(system, "[generate: 600, nap: 2ms, select: [n], write-csv: out.csv]", chunk=50)
    until(lambda: system.steps(batch).get("p", {}).get("outputs", {}).get("read"))
    system.machine.reboot(cut=True)
    until(lambda: system.ctl("status", status=None).returncode == 0)
    assert counts(ended(system, batch)) == [600, 600, 0, 0] and len(system.show(batch)["attempts"]) == 2
    assert get(system).split() == ["n", *map(str, range(1, 601))]


def test_a_large_sort_in_little_memory(system):
    rows = 200_000
    system.add_plugin("stages")
    (system.work / "spill").mkdir()
    (system.work / "spill").chmod(0o777)
    stages = [
        {"generate": {"rows": rows, "columns": {"id": "n", "k": "n * 7919 % 1000", "pad": "lpad('', 1040, 'x')"}}},
        {"sort": {"by": ["k desc"], "memory": "1M"}},
        {"fuse": {"at": "100000", "how": "kill"}},
        {"derive": {"pad": "length(pad)"}},
        {"write-csv": "out.csv"},
    ]
    line = f"ulimit -n 64; TMPDIR=spill tranchectl run --state state {system.job_file(job_text(stages, chunk=10000))}"
    put(system, "fuse", "")
    assert "killed" in system.machine.run("sh", "-c", line, user="alice", status=1).stderr
    assert list((system.work / "spill").iterdir()) == []
    system.machine.sh("mount -t tmpfs -o size=2M,mode=777 none spill")
    assert "No space left" in system.machine.run("sh", "-c", line, user="alice", status=1).stderr
    system.machine.sh("umount spill")
    system.machine.sh(line, user="alice")
    order = sorted(range(1, rows + 1), key=lambda n: -(n * 7919 % 1000))
    assert get(system).split()[1:] == [f"{n},{n * 7919 % 1000},1040" for n in order] and leftovers(system) == []

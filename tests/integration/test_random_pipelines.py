"""Random pipelines, killed at random moments, equal both an undisturbed run and a query that SQLite answers."""
import csv
import io
import random
import sqlite3
import time

import pytest

from harness.rows import get, job_text, leftovers, put, sql

WORDS = ["a", "b,c", 'q"', "line\nbreak", "é", "zz", "long " * 9, None]
COLUMNS = "id, k, v, w"


def random_stage(chance, number):
    """Gives stages, and a query over {0} that numbers its rows in "o"."""
    n = chance.randrange(2, 9)
    order = f"SELECT {COLUMNS}, row_number() OVER (ORDER BY %s) o FROM {{0}}"
    branch = [{"name": f"s{number}", "switch": {"yes": f"id % {n} = 0"}}]
    sources = [f"s{number}.yes", f"s{number}"]
    return chance.choice(
        [
            ([{"filter": f"v % {n} <> 0 OR w = 'a'"}], f"SELECT * FROM {{0}} WHERE v % {n} <> 0 OR w = 'a'"),
            (
                [{"derive": {"v": f"coalesce(v, 0) % 1000 * {n} - k"}}],
                f"SELECT id, k, coalesce(v, 0) % 1000 * {n} - k v, w, o FROM {{0}}",
            ),
            ([{"validate": [f"id % {n + 90} <> 0"]}], f"SELECT * FROM {{0}} WHERE id % {n + 90} <> 0"),
            ([{"sort": ["w desc", "v"]}], order % "w DESC NULLS LAST, v NULLS LAST, o"),
            ([{"distinct": ["k", "w"]}], "SELECT * FROM {0} WHERE o IN (SELECT min(o) FROM {0} GROUP BY k, w)"),
            ([{"sequence": "id"}], "SELECT row_number() OVER (ORDER BY o) id, k, v, w, o FROM {0}"),
            ([{"limit": {"rows": 700 * n, "skip": n}}], f"SELECT * FROM {{0}} ORDER BY o LIMIT {700 * n} OFFSET {n}"),
            ([*branch, {"from": sources, "merge": "ordered", "select": {}}], order % f"id % {n} <> 0, o"),
            ([*branch, {"from": sources, "select": {}}], "SELECT * FROM {0}"),
            (
                [
                    {
                        "group": {
                            "by": ["k"],
                            "compute": {"n": "min(id) + count(DISTINCT w)", "v": "sum(v)", "w": "max(w)"},
                        }
                    },
                    {"select": {"columns": ["n", "k", "v", "w"], "rename": {"n": "id"}}},
                ],
                "SELECT min(id) + count(DISTINCT w) id, k, sum(v) v, max(w) w, k o FROM {0} GROUP BY k",
            ),
            (
                [
                    {"name": f"m{number}", "select": {}},
                    {"name": f"t{number}", "read-sqlite": {"path": "source.db", "table": "extra"}},
                    {"from": f"m{number}", "lookup": {"table": f"t{number}", "key": ["k"], "missing": "drop"}},
                    {"derive": {"v": "v + more"}},
                    {"select": {"drop": ["more"]}},
                ],
                "SELECT id, k, v + more v, w, o FROM {0} JOIN extra USING (k)",
            ),
        ]
    )


def as_text(rows):
    return [["" if cell is None else str(cell) for cell in row] for row in rows]


def make_case(queue, chance):
    rows = [
        (n, chance.randrange(3000), chance.choice([None, *chance.sample(range(-999, 999), 5)]), chance.choice(WORDS))
        for n in range(1, 8001)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS.split(", "), *rows])
    put(queue, "in.csv", text.getvalue())
    (queue.work / "source.db").unlink(missing_ok=True)
    database = sqlite3.connect(queue.work / "source.db")
    database.executescript(
        "CREATE TABLE extra(k INTEGER PRIMARY KEY, more INTEGER); CREATE TEMP TABLE t0(id, k, v, w, o)"
    )
    database.executemany("INSERT INTO t0 VALUES(?, ?, ?, ?, ?1)", rows)
    database.executemany("INSERT INTO extra VALUES(?, ?)", [(k, k % 11) for k in range(3000) if k % 9])
    database.commit()
    stages = [{"read-csv": {"path": "in.csv", "types": {"id": "integer", "k": "integer", "v": "integer"}}}]
    count = chance.randrange(1, 6)
    for number in range(count):
        more, query = random_stage(chance, number)
        stages += more
        database.execute(f"CREATE TEMP TABLE t{number + 1} AS {query.format(f't{number}')}")
    expected = database.execute(f"SELECT {COLUMNS} FROM t{count} ORDER BY o").fetchall()
    database.close()
    stages += [
        {"write-csv": "out.csv"},
        {"write-sqlite": {"path": "db", "table": "t", "mode": chance.choice(["append", "replace"])}},
    ]
    keys = {
        "chunk": chance.choice([97, 300, "2ms"]),
        "memory": chance.choice(["64K", "256M"]),
        "threads": chance.randrange(1, 5),
    }
    return queue.job_file(job_text(stages, skip_limit="100%", rejects="bad.csv", **keys)), expected


def results(queue):
    bad = queue.work / "bad.csv"
    found = (
        get(queue),
        sql(queue, "SELECT * FROM t"),
        sql(queue, "SELECT name FROM sqlite_schema"),
        bad.exists() and get(queue, "bad.csv"),
    )
    for name in ["out.csv", "db", "bad.csv"]:
        (queue.work / name).unlink(missing_ok=True)
    return found


@pytest.mark.parametrize("part", range(2))
def test_killed_and_resumed(queue, pytestconfig, part):
    kills = 0
    for case in range(100 if pytestconfig.getoption("long") else 8):
        chance = random.Random(f"{pytestconfig.getoption('seed')} {part} {case} {queue.user}")
        job, expected = make_case(queue, chance)
        began = time.monotonic()
        clean = queue.ctl("run", "--state", f"clean{case}", job).stderr.splitlines()[-1:], results(queue)
        took = time.monotonic() - began
        assert list(csv.reader(io.StringIO(clean[1][0], newline="")))[1:] == as_text(expected), job.read_text()
        assert clean[1][1] == expected, job.read_text()

        line = ["run", "--state", f"state{case}", job]
        for _ in range(4):
            process = queue.ctl_start(*line)
            time.sleep(chance.uniform(0.1, 0.7) * took)
            victims = [pid for pid, argv in queue.machine.processes() if argv[1:] == ["run"]]
            queue.kill(*victims)
            kills += process.wait() != 0
        queue.ctl(*line)
        assert results(queue) == clean[1] and leftovers(queue) == [], job.read_text()
    assert kills > 0

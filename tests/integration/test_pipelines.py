"""The engine: graphs, ports, rejects, the life of a stage, and what people see of it."""
import csv
import io
import re
import subprocess

import pytest

from harness.machine import REPOSITORY, until
from harness.rows import counts, ended, get, job_text, put, run, sql, start


def numbers(queue, name="out.csv"):
    return [int(line.split(",")[0]) for line in get(queue, name).split()[1:]]


def test_the_orders_example_runs_from_a_drop_folder(system):
    system.machine.sh("useradd etl; groupadd -f finance; usermod -aG finance bob; usermod -aG tranche etl")
    for name in ["drop", "done", "rejects"]:
        (system.work / name).mkdir()
        (system.work / name).chmod(0o777)
    sql(system, "CREATE TABLE orders(id TEXT PRIMARY KEY, qty INTEGER, price TEXT, total TEXT);", "shop.db")
    text = (REPOSITORY / "examples/jobs/orders.yaml").read_text()
    system.install_job("orders", text.replace("/srv", str(system.work)).replace("queue: default", "queue: test"))
    system.reload()
    until(lambda: system.json("trigger", "list", user="root"))
    put(system, "new", "id,qty,price\n007,3,0.335\n8,x,1\n9,0,2\n")
    (system.work / "new").rename(system.work / "drop/a.csv")
    batch = until(lambda: system.json("approvals", user="bob"))[0]
    assert batch["message"] == "1 rows were rejected"
    system.ctl("approve", batch["id"], user="bob")
    shown = system.wait(batch["id"], user="root")
    assert (shown["status"], shown["user"], counts(shown["steps"][0])) == (
        "finished-with-warnings",
        "etl",
        [3, 1, 1, 1],
    )
    assert sql(system, "SELECT * FROM orders", "shop.db") == [("007", 3, "0.335", "1.01")]
    assert '"8,x,1"' in get(system, "rejects/a.csv")
    until((system.work / "done/a.csv").exists)


@pytest.mark.parametrize(
    "merge, expected",
    [("mixed", [1, 2, 3, 4, 5, 6]), ("ordered", [2, 4, 6, 1, 3, 5]), ("priority", [2, 4, 6])],
)
def test_branches_of_one_source_merge(queue, merge, expected):
    step = run(
        queue,
        [
            {"generate": 6},
            {"name": "s", "switch": {"none": "n > 9", "even": "n % 2 = 0"}},
            {"from": ["s.none", "s.even", "s"], "merge": merge, "write-csv": "out.csv"},
        ],
    )
    assert numbers(queue) == expected and counts(step) == [6, len(expected), 0, 6 - len(expected)]


def test_rows_are_copied_or_dealt_out(queue):
    run(queue, "[{generate: 9000, distribute: true}, write-csv: a.csv, write-csv: b.csv]")
    assert numbers(queue, "a.csv") == list(range(1, 9001, 2)) and numbers(queue, "b.csv") == list(range(2, 9001, 2))
    run(queue, "[generate: 9000, write-csv: a.csv, write-csv: b.csv]")
    assert numbers(queue, "a.csv") == numbers(queue, "b.csv") == list(range(1, 9001))


def test_a_table_made_from_its_own_rows_cannot_deadlock(queue):
    run(
        queue,
        """
        - {name: all, generate: {rows: 50000, columns: {id: n, k: n % 7}}}
        - {name: sums, group: {by: [k], compute: {total: sum(id)}}}
        - {from: all, lookup: {table: sums, key: [k]}}
        - write-csv: out.csv
        """,
        memory="64K",
    )
    sums = {k: sum(range(k, 50001, 7)) for k in range(7)}
    assert get(queue).split()[1:] == [f"{n},{n % 7},{sums[n % 7]}" for n in range(1, 50001)]


def test_copies_keep_the_order(queue):
    queue.add_plugin("stages")
    queue.reload()
    run(queue, "[generate: 200, {nap: 1ms, copies: 4}, write-csv: out.csv]")
    assert numbers(queue) == list(range(1, 201))
    assert {line.split(",")[1] for line in get(queue).split()[1:]} == set("0123")


def test_an_error_port_takes_the_rows_that_would_be_rejected(queue):
    step = run(
        queue,
        """
        - generate: 3
        - {name: d, derive: {x: 6 / (n - 2), y: 4611686018427387904 * n}}
        - write-csv: out.csv
        - {from: d.error, select: [n, error_line, error_reason]}
        - write-csv: bad.csv
        """,
    )
    assert get(queue) == "n,x,y\n1,-6,4611686018427387904\n" and counts(step) == [3, 3, 0, 0]
    assert get(queue, "bad.csv").splitlines()[1:] == ["2,2,x: division by zero", "3,3,y: the result of * is too large"]


def test_rejects_are_mended_and_fed_in_again(queue):
    sql(queue, "CREATE TABLE t(id INTEGER PRIMARY KEY, n INTEGER);")
    put(queue, "in.csv", "id,n\n1,5\n2,x\n1,7\n")
    stages = "[read-csv: in.csv, sort: [id], write-sqlite: {path: db, table: t}]"
    step = run(queue, stages, "finished-with-warnings", skip_limit=2, rejects="bad.csv")
    rejects = list(csv.DictReader(io.StringIO(get(queue, "bad.csv"))))
    assert sorted((row["line"], row["raw"]) for row in rejects) == [("3", "2,x"), ("4", "1,7")]
    assert "UNIQUE" in rejects[0]["reason"] and 'n: "x" is not a valid integer' in rejects[1]["reason"]
    assert counts(step) == [3, 1, 2, 0]
    put(queue, "in.csv", get(queue, "bad.csv").replace("2,x", "2,6").replace('"1,7"', '"3,7"'))
    run(queue, stages, rejects="bad.csv")
    assert sql(queue, "SELECT * FROM t") == [(1, 5), (2, 6), (3, 7)] and get(queue, "bad.csv").count("\n") == 1


@pytest.mark.parametrize("limit, fits", [(3, True), (2, False), ("10%", True), ("9.9%", False)])
def test_skip_limit(queue, limit, fits):
    stages = "[generate: 30, validate: [n % 10 <> 0], write-csv: out.csv]"
    step = run(queue, stages, "finished-with-warnings" if fits else "functional-error", skip_limit=limit, rejects="bad")
    assert (queue.work / "out.csv").exists() == fits and get(queue, "bad").count("\n") == 4
    assert ("row 30" if limit == 2 else "row 10") in step["reason"]


@pytest.mark.parametrize("rows", [0, 2])
def test_an_exactly_one_port(queue, rows):
    assert "takes exactly 1 row" in run(queue, f"[generate: {rows}, set-outputs]", "functional-error")["reason"]


def test_values_of_the_job_stay_values(queue):
    sql(
        queue,
        "CREATE TABLE t(name TEXT, n INTEGER); INSERT INTO t VALUES('a', 1), ('a', 5), ('b', 9), (\"' OR ''='\", 7);",
    )
    text = """
        params: {WHO: string, MIN: integer}
        steps:
          - name: p
            pipeline:
              - read-sqlite: {path: db, query: "SELECT * FROM t WHERE name = ${WHO}"}
              - filter: n > params.MIN AND name = ${WHO}
              - group: {compute: {total: sum(n), rows: count(*)}}
              - set-outputs
          - run: [echo, "${steps.p.total + 1}/${steps.p.rows}/${steps.p.read}"]
        """
    for who, expected in [("a", "6/1/2"), ("' OR ''='", "8/1/1")]:
        batch = queue.job(text, f"WHO={who}", "MIN=2")
        ended(queue, batch)
        assert queue.logs(batch).split()[-1] == expected


def test_a_limit_stops_the_reading(queue):
    step = run(
        queue, "[generate: 1000000000000, filter: n % 3 = 0, derive: {x: 1 / (n - 15)}, limit: 3, write-csv: out.csv]"
    )
    assert numbers(queue) == [3, 6, 9] and counts(step) == [9, 3, 0, 6]


def test_a_viewport(queue):
    put(queue, "in.csv", "id,tags\n1,b;a;x;b\n2,\n3,x\n4,c\n")
    inner = [{"filter": "part <> 'x'"}, {"derive": {"part": "upper(part) || id"}}]
    for more, first in [
        ([], "B1;A1;B1"),
        (["distinct"], "B1;A1;B1"),
        ([{"distinct": ["part"]}, {"sort": ["part"]}], "A1;B1"),
    ]:
        viewport = {"column": "tags", "separator": ";", "stages": inner + more}
        run(queue, [{"read-csv": "in.csv"}, {"viewport": viewport}, {"write-csv": "out.csv"}])
        assert get(queue) == f'id,tags\n1,{first}\n2,\n3,""\n4,C4\n'


def test_a_stage_is_reset_in_a_loop_and_aborted_in_a_failed_try(queue):
    queue.add_plugin("stages")
    queue.reload()
    batch = queue.job(
        """
        steps:
          - for-each:
              items: [a, b]
              steps:
                - try:
                    - pipeline:
                        - generate: {rows: 1, columns: {x: item}}
                        - life
                    - run: [test, "${item}", =, b]
                  catch: [shell: echo caught >>trace]
          - shell: echo after >>trace
        """
    )
    ended(queue, batch)
    assert queue.trace() == "describe init:9 row:a run abort caught describe reset:own row:b run stop after".split()


def test_a_bad_row_is_found_within_a_failed_block(queue):
    queue.add_plugin("stages")
    queue.reload()
    step = run(queue, "[generate: 100, picky]", "finished-with-warnings", skip_limit=10)
    assert queue.trace() == [str(n) for n in range(1, 101) if n % 10 != 7] and counts(step) == [100, 90, 10, 0]


def test_the_example_plugins(queue):
    queue.add_plugin("initials")
    queue.add_plugin("luhn")
    queue.reload()
    step = run(queue, "[accounts, filter: uid = 0, initials: login, select: [initial], tally]")
    assert queue.logs(step["batch"]).split()[0] == "R"
    put(queue, "in.csv", "card\n79927398713\n79927398710\n")
    run(queue, "[read-csv: in.csv, luhn: card, write-csv: out.csv]", "finished-with-warnings", skip_limit=1)
    assert get(queue) == "card,last_four\n79927398713,8713\n"


def test_check_gives_every_mistake_with_its_line(queue):
    put(queue, "in.csv", "id,qty\n")
    text = job_text(
        """
        - {name: r, read-csv: {path: in.csv, types: {qty: integer}}}
        - filter: qyt > 1
        - derive: {x: id * 2}
        - {sort: [id], from: r.nothing}
        - {name: a, limit: 1, from: b}
        - {name: b, limit: 1, from: a}
        - {wirte-csv: out.csv}
        - {from: r, write-csv: {path: out.csv, seperator: ";"}}
        - {from: r, group: {compute: {s: sum(id)}}}
        """
    )
    said = queue.refused("check", queue.job_file(text))
    for line, words in {
        4: "did you mean qty",
        5: r"\* does not take \(string",
        6: "no port nothing",
        8: "cycle",
        9: "did you mean write-csv",
        10: "did you mean separator",
        11: "only numbers",
    }.items():
        assert re.search(rf"job.yaml:{line}: .*{words}", said), said
    assert len(said.splitlines()) == 7


def test_columns_are_checked_before_a_row_moves(queue):
    put(queue, "in.csv", "id\n1\n")
    step = run(queue, "- read-csv: in.csv\n- write-csv: out.csv\n- sort: [a]\n- select: [b]", "functional-error")
    assert re.search(r"job.yaml:5: .*\"a\".*\n.*job.yaml:6: .*\"b\"", queue.logs(step["batch"]))
    assert not (queue.work / "out.csv").exists()


def test_preview_and_graph_write_nothing(queue):
    put(queue, "in.csv", 'id,a|b\n1,\n2,""\nx,y\n4,z\n')
    job = queue.job_file(
        "params: {FILE: path}\n"
        + job_text(
            """
            - {name: r, read-csv: {path: "${FILE}", types: {id: integer}}}
            - {name: f, filter: id < 3}
            - write-sqlite: {path: db, table: t}
            """,
            rejects="bad.csv",
        )
    )
    shown = queue.json("preview", job, "FILE=in.csv")
    assert shown["columns"] == [{"name": "id", "type": "integer"}, {"name": "a|b", "type": "string"}]
    assert shown["rows"] == [["1", None], ["2", ""]] and "line 4" in shown["rejected"][0]
    assert queue.ctl("preview", "--stage", "f.rest", job, "FILE=in.csv").stdout.split()[-2:] == ["4", "z"]
    assert len(queue.json("preview", "--stage", "r", "--rows", "1", job, "FILE=in.csv")["rows"]) == 1
    assert "give the parameters" in queue.refused("preview", job)
    queue.ctl("check", job)
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=queue.ctl("graph", job, "FILE=in.csv").stdout, capture_output=True, text=True
    )
    assert drawn.stderr == "" and all(
        word in drawn.stdout for word in ["id: integer", "a|b: string", ">rest<", ">error<"]
    )
    assert not (queue.work / "db").exists() and not (queue.work / "bad.csv").exists()


def test_show_and_the_log_give_rows_rate_and_time_left(queue):
    queue.add_plugin("stages")
    queue.reload()
    batch = start(queue, "[generate: 100000, nap: 1ms, write-csv: out.csv]")
    progress = r"\d+ rows read, \d+ rows/s, about \w+.* left"
    until(lambda: re.search(progress, queue.ctl("show", batch).stdout) and re.search(progress, queue.logs(batch)))
    assert queue.steps(batch)["p"]["rows_per_second"] > 0
    queue.ctl("abort", batch)
    ended(queue, batch, "aborted")
    assert not (queue.work / "out.csv").exists()

"""The stages for PostgreSQL and the step sql, on a real server."""
import contextlib
import json
import re

import pytest

from harness.machine import REPOSITORY, until
from harness.postgres import PASSWORD, Postgres
from harness.rows import counts, ended, get, job_text, put, run, sql, start


@contextlib.contextmanager
def server_for(queue, *settings):
    with contextlib.closing(Postgres(queue.work, *settings)) as server:
        server.introduce(queue.machine, queue.user)
        yield server


def into(table="t", **more):
    return {"write-postgres": {"service": "shop", "table": table, **more}}


def out_of(**more):
    return {"read-postgres": {"service": "shop", **more}}


def refusal(queue, stages):
    done = queue.ctl("run", queue.job_file(job_text(stages)), status=1)
    return done.stderr


def test_values_come_through_unchanged(queue):
    text = (
        "Id,name,price,share,paid,day,at,blob\n"
        '9223372036854775807,"tab\t\\N back\\slash\r\n\\.\n""é😀",12345678901234567890123.450,0.1,true,2027-02-28,'
        "2027-01-02T03:04:05.678901Z,\\x41\n"
        '-1,"",-0.50,1e-300,false,0001-01-01,1969-12-31T23:59:59Z,""\n'
        "0,,,,,,,\n"
    )
    kinds = ["integer", "string", "decimal", "float", "boolean", "date", "timestamp", "bytes"]
    reader = {"read-csv": {"path": "in.csv", "types": dict(zip(text.split("\n")[0].split(","), kinds))}}
    put(queue, "in.csv", text)
    with server_for(queue, "DateStyle=German", "TimeZone=Asia/Kolkata", "extra_float_digits=-5") as server:
        table = 'Odd"; DROP TABLE x; --'
        run(queue, [reader, into(table), {"write-csv": "direct.csv"}])
        run(queue, [out_of(table=table), {"write-csv": "out.csv"}])
        assert get(queue) == get(queue, "direct.csv") and "12345678901234567890123.450" in get(queue)
        assert server.sql('SELECT pg_typeof(price), length(name), length(blob) FROM "Odd""; DROP TABLE x; --"') == [
            "numeric|25|4",
            "numeric|0|0",
            "numeric|NULL|NULL",
        ]
        # With a type that it does not know, the rows go as text.
        server.sql('CREATE TABLE t (LIKE "Odd""; DROP TABLE x; --"); ALTER TABLE t ALTER share TYPE real')
        run(queue, [reader, {"derive": {"share": "share + 0.5"}}, into()])
        others = 'SELECT "Id", name, price, paid, day, at, blob FROM '
        assert server.sql(others + "t") == server.sql(others + '"Odd""; DROP TABLE x; --"')
        numbers = ["0", "0.00", "-0.00001", "10000", "9999.9999", "-12345.00010", "100000000.5", "0.000000012"]
        put(queue, "in.csv", "\n".join(["n", *numbers]))
        run(queue, [{"read-csv": {"path": "in.csv", "types": {"n": "decimal"}, "decimal": "."}}, into("numbers")])
        assert server.sql("TABLE numbers") == numbers
        query = """SELECT '{"a": [1]}'::jsonb AS j, ${'it''s'} AS t, left('abc', ${1 + 1}) AS l, -- don't ${mind}
            '2027-01-02 03:04'::timestamp AS at, ARRAY[1] AS list;"""
        run(queue, [out_of(query=query), {"write-jsonl": "out.jsonl"}])
        row = {"j": {"a": [1]}, "t": "it's", "l": "ab", "at": "2027-01-02T03:04:00Z", "list": "{1}"}
        assert json.loads(get(queue, "out.jsonl")) == row


@pytest.mark.parametrize("mode", ["append", "replace", "upsert"])
def test_bad_rows_are_found_and_the_others_stored(private, mode):
    bad = {
        7: ("7,x,03/04/2027,1", "day: "),
        100: ("100,x,2027-01-01,1.005", "would be rounded"),
        101: ("101,too long,2027-01-01,1", "too long for type"),
        2500: ("2500,x,2027-01-01,-1", 'relation "t" violates check constraint'),
        2998: ("2147483648,x,2027-01-01,1", "range"),
        2999: (",x,2027-01-01,1", "null value"),
    }
    rows = [bad[n][0] if n in bad else f"{n},x,2027-01-01,1.500" for n in range(1, 3001)]
    put(private, "in.csv", "ID,Short Name,day,price\n" + "\n".join(rows))
    with server_for(private) as server:
        server.sql(
            """CREATE DOMAIN money2 AS numeric(8, 2);
            CREATE TABLE t(id int PRIMARY KEY, short_name varchar(3), day date, price money2 CHECK (price > 0),
                serial int GENERATED ALWAYS AS IDENTITY, twice numeric GENERATED ALWAYS AS (2 * price) STORED);
            CREATE VIEW v AS SELECT * FROM t; INSERT INTO t VALUES (0, 'old')"""
        )
        stages = [{"read-csv": "in.csv"}, into("T", mode=mode)]
        step = run(private, stages, "finished-with-warnings", skip_limit=6, rejects="rejects.csv")
        assert counts(step) == [3000, 2994, 6, 0]
        for line, (number, (_, reason)) in zip(get(private, "rejects.csv").splitlines()[1:], bad.items(), strict=True):
            assert line.startswith(f"{number + 1},") and reason in line.replace('""', '"').replace('"T"', '"t"')
        assert server.sql("SELECT count(*), sum(twice) FROM v") == [f"{2994 + (mode != 'replace')}|8982.00"]
        assert server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1") == [
            "t",
            "tranche_progress_clerk",
        ]
        assert server.sql("TABLE tranche_progress_clerk") == []


def test_upserts_and_writers_that_share_a_table(private):
    put(private, "in.csv", "id,name\n1,a\n2,b\n1,c\n,d\n,e\n1,f\n")
    with server_for(private) as server:
        server.sql("CREATE TABLE t(id int UNIQUE, name text, kept text); INSERT INTO t VALUES (2, 'old', 'yes')")
        assert "an upsert needs key" in refusal(private, [{"read-csv": "in.csv"}, into(mode="upsert")])
        run(private, [{"read-csv": "in.csv"}, into(mode="upsert", key="id")])
        assert server.sql("TABLE t ORDER BY 1, 2") == ["1|f|NULL", "2|b|yes", "NULL|d|NULL", "NULL|e|NULL"]
        twice = into("new", mode="upsert", key="n")
        run(private, [{"generate": {"rows": 5000}}, twice, twice])
        run(private, [out_of(table="new"), {"filter": "n <= 10"}, into("new", mode="replace")])
        private.ctl("run", private.job_file(job_text([out_of(table="new"), into("copy", mode="replace")])))
        assert server.sql("SELECT count(*) FROM new; SELECT sum(n) FROM copy") == ["10", "55"]


def test_what_cannot_work_is_refused_with_its_cause(private):
    one, out = {"generate": {"rows": 1}}, {"write-csv": "out.csv"}
    with server_for(private) as server:
        server.sql(
            """CREATE TABLE t(n int PRIMARY KEY); CREATE TABLE child(n int REFERENCES t ON DELETE CASCADE);
            INSERT INTO t VALUES (5); INSERT INTO child VALUES (5), (5), (NULL)"""
        )
        server.sql("CREATE SCHEMA s; CREATE TABLE s.t(n int); GRANT USAGE ON SCHEMA s TO clerk", role="postgres")
        for stages, cause in [
            ([one, into(mode="replace")], "would change child too"),
            ([one, into("s.t")], "permission denied for table t"),
            ([one, into(service="none")], 'definition of service "none" not found'),
            ([one, into(user="nobody")], "no password supplied"),
            ([one, into(database="dbname=shop")], "no password supplied"),
            ([out_of(query="DELETE FROM t RETURNING n"), out], "read-only transaction"),
            ([out_of(table="child", key="n"), out], "the key is not unique: two rows have n = 5"),
            ([out_of(query="SELECT DISTINCT n FROM child", key="n"), out], "the key n is null"),
        ]:
            assert cause in refusal(private, stages)
        assert "ask for: CREATE TABLE" in run(private, [one, into("s.t")], "functional-error")["reason"]
        assert server.sql("SELECT count(*) FROM child") == ["3"]
        for stages, problem in [
            ([{"generate": {"rows": 1, "columns": {"m": "n"}}}, into()], 'has no column "m"'),
            ([out_of(query="SELECT m FROM t"), out], 'column "m" does not exist'),
            ([one, into(password=PASSWORD)], 'takes no "password"'),
        ]:
            assert problem in private.refused("check", private.job_file(job_text(stages)))
        private.ctl("check", private.job_file(job_text([out_of(table="later"), into(host="/nowhere")])))


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_kill_just_before_or_after_a_checkpoint(private, mode):
    private.add_plugin("stages")
    private.reload()
    with server_for(private) as server:
        server.sql("CREATE TABLE source AS SELECT n AS a, (n % 3)::text AS b FROM generate_series(1, 30) n")
        for at in ["3", "save-14", "commit-14", "commit-30", "publish"]:
            server.sql("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT 0 AS a, 'old' AS b")
            put(private, "fuse", "")
            stages = [out_of(table="source", key=["A", "b"]), into(mode=mode), {"fuse": {"at": at, "how": "kill"}}]
            step = run(private, [*stages, {"write-csv": "out.csv"}], "technical-error", chunk=7)
            assert mode == "append" or server.sql("SELECT b FROM t") == ["old"]
            private.ctl("restart", step["batch"])
            assert counts(ended(private, step["batch"])) == [30, 60, 0, 0]
            assert server.sql("TABLE t EXCEPT ALL TABLE source") == (["0|old"] if mode == "append" else [])
            assert get(private).split()[1:] == [
                row.replace("|", ",") for row in server.sql("TABLE source ORDER BY 1, 2")
            ]


def test_a_keyed_resume_does_not_read_the_old_rows_again(private):
    private.add_plugin("stages")
    private.reload()
    put(private, "fuse", "")
    with server_for(private) as server:
        server.sql("CREATE TABLE t AS SELECT generate_series(1, 20) AS n")
        stages = [out_of(table="t", key="n"), {"fuse": {"at": 10, "how": "kill"}}, {"write-csv": "out.csv"}]
        step = run(private, stages, "technical-error", chunk=7)
        server.sql("DELETE FROM t WHERE n <= 7")
        private.ctl("restart", step["batch"])
        ended(private, step["batch"])
        assert get(private).split() == ["n", *map(str, range(1, 21))]


@pytest.mark.parametrize("kind", ["", "UNLOGGED"])
def test_killing_the_batch_and_the_server_in_mid_load(system, kind):
    total = 400_000
    with server_for(system, "synchronous_commit=off", "wal_writer_delay=10s") as server:
        server.sql(
            f"""CREATE TABLE source AS SELECT n, md5(n::text) FROM generate_series(1, {total}) n;
            CREATE {kind} TABLE t (LIKE source); CREATE TABLE gate AS SELECT 1 AS open;
            CREATE FUNCTION pause() RETURNS trigger AS $$ BEGIN PERFORM pg_sleep(0.05) FROM gate; RETURN NULL; END $$
                LANGUAGE plpgsql;
            CREATE TRIGGER pause BEFORE INSERT ON t EXECUTE FUNCTION pause()"""
        )
        server.sql("CHECKPOINT", role="postgres")

        def grows():
            before = int(server.sql("SELECT count(*) FROM t")[0])
            until(lambda: int(server.sql("SELECT count(*) FROM t")[0]) > before)
            assert before < total

        batch = start(system, [out_of(table="source", key="n"), into()], chunk=2000, transient_retries=20)
        grows()
        system.kill(*system.workers())
        grows()
        server.kill()
        server.start()
        grows()
        server.sql("DELETE FROM gate")
        assert counts(ended(system, batch)) == [total, total, 0, 0]
        assert server.sql("SELECT count(*) FROM t; TABLE source EXCEPT ALL TABLE t") == [str(total)]
        assert PASSWORD not in json.dumps(system.show(batch)) + system.logs(batch)


@pytest.mark.parametrize("where", [{"service": "shop"}, {"path": "db"}], ids=["postgres", "sqlite"])
def test_the_step_sql(queue, where):
    def statements(query, *params, status="finished", **more):
        job = {"params": {"NAME": {"required": False}}, "steps": [{"sql": {**where, "query": query, **more}}]}
        return ended(queue, queue.job(json.dumps(job), *params), status)

    with server_for(queue):
        name = "x'); DROP TABLE t; -- ${1}"
        step = statements(
            [
                "CREATE TABLE t(name text UNIQUE, price numeric); -- it's new\nCREATE TABLE other(n int)",
                "INSERT INTO t VALUES (${NAME}, ${1.25 * 2}), ('b', ${null})",
                "SELECT name FROM t WHERE price * 1 > ${2.25} AND ${1 < 2}",
            ],
            f"NAME={name}",
        )
        assert step["outputs"] == {"rows": "1", "value": name}
        failing = ["DELETE FROM t", "INSERT INTO t(name) VALUES ('c'), ('c')"]
        assert "unique" in statements(failing, status="functional-error")["reason"].lower()
        assert statements("UPDATE t SET price = ${NAME}")["outputs"] == {"rows": "2"}
        statements("VACUUM", status="functional-error")
        statements("VACUUM", transaction=False)
        job = queue.job_file("params: {A: string}\nsteps: [sql: {path: db, query: \"SELECT '${A}'\"}]")
        assert "takes no quotes" in queue.refused("check", job)
        if "path" in where:
            assert sql(queue, "SELECT count(*) FROM t WHERE price IS NULL") == [(2,)]
            assert "give either path" in statements("SELECT 1", service="shop", status="functional-error")["reason"]
        else:
            assert "an item of the list" in statements("SELECT 1; SELECT ${2}", status="functional-error")["reason"]
            assert statements("SELECT 1 / 0", status="functional-error")["error"] == "22012"


def test_the_examples_of_the_manual(private):
    def example(name):
        return private.job_file(
            re.search(r"^```\n(steps.*?)^```", (REPOSITORY / "man" / name).read_text(), re.M | re.S)[1]
        )

    assert private.ctl("run", example("tranche-stock-jobs.7.scd")).stdout == "42\n"
    put(private, "orders.csv", "id\n1\n1\n")
    with server_for(private) as server:
        private.ctl("run", example("tranche-postgres.7.scd"))
        assert server.sql("TABLE orders") == ["1"]

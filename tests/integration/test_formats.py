"""Files as people save them, and values that come through unchanged."""
import csv
import gzip
import io
import json
import random

import pytest

from harness.rows import counts, get, job_text, leftovers, put, run, sql

TYPES = {"qty": "integer", "unit_price": "decimal", "day": "date"}
CLEAN = 'id,qty,unit_price,day,note\n007,5,125.00,2027-01-31,"a, ""b"""\n008,6,0.10,2027-02-28,größe\n'
SEMICOLONS = 'id;qty;unit_price;day;note\n007;5;125.00;2027-01-31;"a, ""b"""\n008;6;0.10;2027-02-28;größe\n'
SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("id,", '"id",').replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "sep=": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("\n0", '\n\n,,,,\n  \n"","","","",""\n0') + "\n\n",
    "title": "Orders, January 2027\n\n" + CLEAN,
    "padded title": "Orders;;;;\n;;;;\n" + SEMICOLONS,
    "title with a comma": "Orders, January\n" + SEMICOLONS,
    "names": CLEAN.replace("qty,unit_price", " QTY ,Unit Price"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "dates and spaces": CLEAN.replace("2027-01-31", "31.01.2027")
    .replace("2027-02-28", "28 Feb 2027")
    .replace(",5,", ", 5 ,"),
    "a space after each separator": SEMICOLONS.replace(";", ", "),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip of two members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
}


def convert(queue, data, reader="read-csv", writer="write-csv", status=0, step=None, **settings):
    """Gives the output, or with a status what was said."""
    put(queue, "in", data)
    settings = {key.replace("_", "-"): value for key, value in settings.items()}
    job = queue.job_file(job_text([{reader: {"path": "in", **settings}}, {writer: "out"}], **(step or {})))
    said = queue.ctl("run", job, status=status).stderr
    assert leftovers(queue) == []
    return said if status else get(queue, "out")


def test_a_file_as_people_save_it_gives_the_clean_result(queue):
    for name, data in SAVED.items():
        assert convert(queue, data, types=TYPES) == CLEAN, name
        if "title" in name or name in ["semicolons", "tabs", "bars"]:
            assert convert(queue, data) == CLEAN, name
    assert convert(queue, 'a,b\n5" disk,"Big" box\n') == 'a,b\n"5"" disk","""Big"" box"\n'
    assert convert(queue, CLEAN.encode("cp1252"), encoding="windows-1252") == CLEAN
    assert (
        convert(
            queue,
            "a;b\n1.234,56;03/04/2027\n",
            types={"a": "decimal", "b": "date"},
            decimal=",",
            date_format="DD/MM/YYYY",
        )
        == "a,b\n1234.56,2027-04-03\n"
    )


def test_what_is_wrong_or_ambiguous_names_its_place_and_cause(queue):
    for data, words in [
        (CLEAN.replace("2027-02-28", "03/04/2027"), ["line 3", "day", "03/04/2027", "date-format"]),
        (CLEAN.replace("2027-02-28", "2027-02-30"), ["line 3", "day", "2027-02-30"]),
        (CLEAN.replace(",6,", ",12x,"), ["line 3", "qty", "12x"]),
        (CLEAN.replace("0.10", '"1,234"'), ["line 3", "unit_price", "1,234", "set decimal"]),
        (CLEAN.replace(",6,", ",9223372036854775808,"), ["line 3", "64 bits"]),
        (CLEAN.encode("cp1252"), ["line 3", "set encoding"]),
        (CLEAN.replace(",6,", ","), ["line 3", "4 fields"]),
        (CLEAN.replace("größe", '"open'), ["line 3", "never closed"]),
        (CLEAN.replace('"a, ""b"""', '"open').replace("größe", '"x"'), ["line 2", "quote"]),
        (CLEAN + '9,1,1,,"' + "x\n" * 9_000_000, ["line 4", "16 MiB"]),
        (CLEAN.replace("qty", "amount"), ["no column", "qty"]),
        (gzip.compress(CLEAN.encode())[:-9], ["gzip", "cut short"]),
        ("", ["empty"]),
    ]:
        said = convert(queue, data, status=1, types=TYPES)
        assert all(word in said for word in words), said
    assert "set separator" in convert(queue, "a,b;c\n1,2;3\n", status=1)
    assert not (queue.work / "out").exists()


@pytest.mark.parametrize("chunk", [997, 10**6])
def test_any_byte_may_fall_on_a_boundary(private, pytestconfig, chunk):
    chance = random.Random(pytestconfig.getoption("seed"))
    pieces = ['"', ",", "\r\n", "\n", "\r", "😀", "é", "x", "yz", "\\"]
    rows = [
        [str(n), *("".join(chance.choices(pieces, k=chance.randrange(1, 9))) for _ in range(2))] for n in range(60000)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["a", "b", "c"], *rows])
    lines = convert(private, text.getvalue(), writer="write-jsonl", step={"chunk": chunk})
    assert [list(json.loads(line).values()) for line in lines.split("\n")[:-1]] == rows
    back = convert(private, lines, reader="read-jsonl", step={"chunk": chunk})
    assert list(csv.reader(io.StringIO(back, newline="")))[1:] == rows


def test_values_come_through_every_format(queue):
    text = (
        "s,i,d,f,b,day,at\n"
        "007,9223372036854775807,12345678901234567890123456789.012345670,0.1,true,"
        "0001-01-01,2027-01-31T21:00:00.000500Z\n"
        '"",-9223372036854775808,-0.50,1e+300,false,9999-12-31,1969-12-31T23:59:59Z\n'
        "x,,,,,,\n,0,125.00,0.30000000000000004,,2028-02-29,\n"
    )
    put(queue, "in.csv", text)
    types = dict(zip("i d f b day at".split(), "integer decimal float boolean date timestamp".split()))
    env = {"LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Tokyo"}
    run(queue, [{"read-csv": {"path": "in.csv", "types": types}}, {"sort": {}}, {"write-jsonl": "a.jsonl.gz"}], env=env)
    assert b'"d":125.00,' in gzip.decompress((queue.work / "a.jsonl.gz").read_bytes())
    run(
        queue,
        [
            {"read-jsonl": {"path": "a.jsonl.gz", "types": {"f": "float"}}},
            {"write-sqlite": {"path": "db", "table": 'a"b'}},
        ],
    )
    run(queue, [{"read-sqlite": {"path": "db", "table": 'a"b'}}, {"write-csv": "out.csv"}], env=env)
    assert get(queue) == text


def test_json_lines(queue):
    text = '{"id":1,"at":{"city":"K\\u00f6ln\\ud83d\\ude00"},"tags":["a",2]}\n\n{"tags":null, "id" : 2}\n'
    fields = {"city": "at.city", "second": "tags[1]"}
    assert convert(queue, text, "read-jsonl", "write-jsonl", fields=fields).splitlines() == [
        '{"id":1,"at":{"city":"K\\u00f6ln\\ud83d\\ude00"},"tags":["a",2],"city":"Köln😀","second":2}',
        '{"id":2,"at":null,"tags":null,"city":null,"second":null}',
    ]
    late = '{"id":1}\n' * 130000
    for data, words in [
        ('{"id":1}\n{"id":1,}\n', ["line 2", "byte 9"]),
        ('[{"id":1}]', ["line 1", "array"]),
        ('{"id":' + "[" * 100000, ["nested"]),
        (late + '{"id":2,"new":1}', ["line 130001", "new", "types"]),
        (late + '{"id":"007"}', ["line 130001", "007", "types"]),
    ]:
        said = convert(queue, data, "read-jsonl", status=1)
        assert all(word in said for word in words), said


def test_the_files_of_a_pattern_are_mapped_by_name(queue):
    put(queue, "a.in", "id,name\n1,x\n")
    put(queue, "b.in", gzip.compress(b"Name;ID\ny;2\n"))
    put(queue, "c.in", "")
    run(queue, "[read-csv: {path: '*.in', file-column: file}, write-csv: out.csv]")
    assert get(queue) == "id,name,file\n1,x,a.in\n2,y,b.in\n"
    put(queue, "d.in", "id\n3\n")
    assert (
        'd.in has no column "name"'
        in run(queue, "[read-csv: '*.in', write-csv: out.csv]", "functional-error")["reason"]
    )
    run(
        queue,
        "[list-files: '*.in', filter: size = 0, select: {drop: [modified, path], rename: {name: file}},"
        " write-csv: out.csv]",
    )
    assert get(queue) == "file,size\nc.in,0\n"


def test_a_spreadsheet_gets_text_and_a_file_keeps_its_mode(queue):
    put(queue, "in.csv", "a,n\n=1+1,-5\n")
    run(queue, "[generate: 0, write-csv: out.csv]")
    (queue.work / "out.csv").chmod(0o600)
    run(queue, "[read-csv: {path: in.csv, types: {n: integer}}, write-csv: {path: out.csv, spreadsheet: yes}]")
    assert get(queue) == '\ufeffa,n\n"\'=1+1",-5\n' and (queue.work / "out.csv").stat().st_mode & 0o777 == 0o600


def test_replace_and_upsert(queue):
    sql(
        queue,
        "CREATE TABLE t(id INTEGER, v TEXT CHECK(v <> 'no')); CREATE UNIQUE INDEX i ON t(id);"
        "INSERT INTO t VALUES(9, 'old');",
    )
    put(queue, "in.csv", "id,v\n1,a\n1,b\n2,no\n")
    stages = "[read-csv: in.csv, write-sqlite: {path: db, table: t, mode: %s, key: [id]}]"
    run(queue, stages % "replace", "functional-error")
    assert sql(queue, "SELECT * FROM t") == [(9, "old")]
    assert counts(run(queue, stages % "upsert", "finished-with-warnings", skip_limit=1)) == [3, 2, 1, 0]
    assert sql(queue, "SELECT * FROM t ORDER BY id") == [(1, "b"), (9, "old")]
    assert "failed: t.id" in run(queue, stages % "replace", "finished-with-warnings", skip_limit=2)["reason"]
    assert sql(queue, "SELECT * FROM t") == [(1, "a")] and sql(queue, "SELECT name FROM sqlite_schema") == [
        ("t",),
        ("i",),
    ]

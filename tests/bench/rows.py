"""Pipelines beside DuckDB, Miller and the sqlite3 shell. Every peer's output is synced, as ours is."""
import json
import os
import shlex
import shutil
from pathlib import Path

from . import works
from .measure import HERE, medians, row, seconds, sh, start_queue

DUCKDB = f"{Path(__file__).parents[2]}/build/duckdb/bin/duckdb -init /dev/null -bail"
THREADS = len(os.sched_getaffinity(0))
USER = "alice"
LOCAL = "tranchectl run --state state job.yaml"


def timed(command, removes, synced=None):
    def measure():
        sh(f"rm -rf {removes}; sync")
        return seconds(
            f"{command} 2>said || {{ cat said >&2; exit 1; }}" + (f"; sync {synced}" if synced else ""), USER
        )

    return measure


def peak(command, removes):
    """Of its largest process, in MiB."""
    sh(f"rm -rf {removes}; /usr/bin/time -o peak -f %M {command} >said 2>&1", USER)
    return round(int(Path("peak").read_text()) / 1024)


def set_up(work):
    for name in [work.input, "customers.csv"]:
        if not any(HERE.glob(name)):
            sh(works.INPUTS[name] if "*" in name else f"({works.INPUTS[name]}) >{name}")
    sh("rm -f job.yaml query.sql")
    Path("job.yaml").write_text(json.dumps(work.job()))
    Path("query.sql").write_text(work.duckdb(THREADS))


def digest(path, ordered):
    """Of the values, so that quoting and spacing do not count."""
    source = f"read_csv('{path}', header = true, all_varchar = true, quote = '\"', escape = '\"')"
    if path.endswith(".jsonl"):
        source = f"read_json('{path}', columns = {dict.fromkeys(works.NAMES, 'VARCHAR')})"
        source = f"(SELECT * REPLACE (price::DECIMAL(12,2) AS price) FROM {source})"
    numbered = f"SELECT {'row_number() OVER (), ' if ordered else ''}* FROM {source}"
    return sh(f"{DUCKDB} -csv -c {shlex.quote(f'SELECT count(*), sum(hash(t)) FROM ({numbered}) t')}")


def span(time):
    return f"{time:.3g} s" if time >= 0.1 else f"{time * 1000:.3g} ms"


def beside_duckdb(work, rounds, in_queue=False):
    set_up(work)
    ours, theirs = f"ours.{work.output}", f"peer.{work.output}"
    peer = f"{DUCKDB} -f query.sql"
    measures = [timed(LOCAL, f"state {ours}"), timed(peer, theirs, theirs)]
    measures += [timed("tranchectl submit --wait job.yaml", ours)] if in_queue else []
    local, duck, *queued = medians(*measures, rounds=rounds)
    assert digest(ours, work.ordered) == digest(theirs, work.ordered), f"{work.name}: the results differ"
    memory = peak(LOCAL, f"state {ours}"), peak(peer, theirs)
    row(work.name, f"{span(local)}, {memory[0]} MiB", f"DuckDB: {span(duck)}, {memory[1]} MiB", f"{duck / local:.2f} x")
    for time in queued:
        row(f"{work.name}, in a queue", span(time), f"DuckDB: {span(duck)}", f"{duck / time:.2f} x")
    if work.miller and in_queue:
        formats = f"--i{work.input.split('.')[-1]} --o{work.output}"
        miller = timed(f"mlr {formats} {work.miller} {work.input} >{theirs}", theirs, theirs)()
        row(work.name, span(local), f"Miller, once: {span(miller)}", f"{miller / local:.1f} x")


def beside_sqlite(work):
    set_up(work)
    table = (
        "CREATE TABLE t(id TEXT, date TEXT, customer TEXT, country TEXT, sku TEXT, qty INTEGER, price TEXT, note TEXT)"
    )
    peer = f"sqlite3 peer.db '{table}' '.import --csv --skip 1 orders.csv t'"
    local, queued, shell = medians(
        timed(LOCAL, "state ours.db"),
        timed("tranchectl submit --wait job.yaml", "ours.db"),
        timed(peer, "peer.db", "peer.db"),
        rounds=3,
    )
    # The shell has no null in CSV.
    dump = "SELECT id, date, customer, country, sku, qty, price, coalesce(note, '') FROM t"
    assert len({sh(f'sqlite3 {name}.db "{dump}" | md5sum') for name in ["ours", "peer"]}) == 1
    memory = peak(LOCAL, "state ours.db"), peak(peer, "peer.db")
    row(
        work.name,
        f"{span(local)}, {memory[0]} MiB",
        f"sqlite3: {span(shell)}, {memory[1]} MiB",
        f"{shell / local:.2f} x",
    )
    row(f"{work.name}, in a queue", span(queued), f"sqlite3: {span(shell)}", f"{shell / queued:.2f} x")


def rows():
    start_queue()
    for work in works.MAIN:
        beside_duckdb(work, 5, in_queue=True)
    beside_duckdb(works.SMALL, 31, in_queue=True)
    beside_sqlite(works.LOAD)
    set_up(out := works.copy("SQLite to CSV", input="orders.db"))
    local, shell = medians(
        timed(LOCAL, "state ours.csv"),
        timed("sqlite3 -csv -header orders.db 'SELECT * FROM t' >peer.csv", "peer.csv", "peer.csv"),
        rounds=3,
    )
    assert digest("ours.csv", True) == digest("peer.csv", True)
    row(out.name, span(local), f"sqlite3: {span(shell)}", f"{shell / local:.2f} x")


def shapes():
    shutil.copy("initials-plugin.so", "/usr/lib/tranche/ext")
    for work in works.SHAPES:
        beside_duckdb(work, 3)


def functions():
    for work in works.FUNCTIONS:
        beside_duckdb(work, 3)


def scale():
    for pair in zip(works.scaled("orders.csv"), works.scaled("large.csv")):
        figures = []
        for work in pair:
            set_up(work)
            figures.append((*medians(timed(LOCAL, "state ours.csv"), rounds=2), peak(LOCAL, "state ours.csv")))
        small, large = (f"{span(time)}, {memory} MiB" for time, memory in figures)
        row(
            f"{pair[0].name}, 50 million rows",
            large,
            f"5 million: {small}",
            f"{figures[1][0] / figures[0][0]:.1f} x as long",
        )


GROUPS = [rows, shapes, functions, scale]

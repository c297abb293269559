"""Loading and reading PostgreSQL beside psql. The server has its default settings, and shares the cores."""
import contextlib
import json
from pathlib import Path

from harness.postgres import PASSWORD, Postgres

from . import works
from .measure import HERE, compare, medians, seconds, sh, start_queue
from .rows import LOCAL, USER, digest, peak, set_up

COLUMNS = "id bigint, date date, customer text, country text, sku text, qty int, price numeric(12, 2), note text"


def postgres():
    sh("useradd postgres")
    start_queue()
    set_up(works.LOAD)
    with contextlib.closing(Postgres(HERE)) as server:
        Path("service").write_text(f"[shop]\nhost={server.folder}\ndbname=shop\nuser=clerk\npassword={PASSWORD}\n")
        given = f"PGSERVICEFILE={HERE}/service"

        def timed(command, before):
            def measure():
                server.sql(before)
                server.sql("CHECKPOINT", role="postgres")
                sh("rm -rf state ours.csv peer.csv; sync")
                return seconds(f"export {given}; {command} 2>/dev/null", USER)

            return measure

        def job(*stages):
            Path("job.yaml").write_text(json.dumps({"steps": [{"pipeline": stages}]}))

        job({"read-csv": "orders.csv"}, {"write-postgres": {"service": "shop", "table": "ours"}})
        for name, key in [("CSV into PostgreSQL", ""), ("the same with a primary key", ", PRIMARY KEY (id)")]:
            ours, peer = (
                f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table}({COLUMNS}{key})" for table in ["ours", "peer"]
            )
            local, queued, shell = medians(
                timed(LOCAL, ours),
                timed("tranchectl submit --wait job.yaml", ours),
                timed(r"psql service=shop -c '\copy peer FROM orders.csv CSV HEADER'", peer),
                rounds=3,
            )
            assert (
                len({server.sql(f"SELECT sum(hashtext(t::text)) FROM {name} t")[0] for name in ["ours", "peer"]}) == 1
            )
            compare(name, "s", local, "psql", shell)
            compare(f"{name}, in a queue", "s", queued, "psql", shell)

        job({"read-postgres": {"service": "shop", "table": "peer"}}, {"write-csv": "ours.csv"})
        dump = r"psql service=shop -c '\copy peer TO peer.csv CSV HEADER'; sync peer.csv"
        local, shell = medians(timed(LOCAL, ""), timed(dump, ""), rounds=3)
        memory = peak(f"env {given} {LOCAL}", "state")
        assert digest("ours.csv", False) == digest("peer.csv", False)
        compare(f"PostgreSQL to CSV, in {memory} MiB", "s", local, "psql", shell)


GROUPS = [postgres]

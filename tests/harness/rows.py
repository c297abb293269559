"""Pipelines, as a queue's user runs them."""
import contextlib
import json
import sqlite3
import textwrap

COUNTS = ["read", "written", "rejected", "filtered"]


def job_text(stages, **keys):
    """`stages` is YAML or a list. The step is called "p", and "_" in its keys stands for "-"."""
    own = "".join(f"    {key.replace('_', '-')}: {json.dumps(value)}\n" for key, value in keys.items())
    text = textwrap.dedent(stages).strip() if isinstance(stages, str) else json.dumps(stages)
    return f"steps:\n  - pipeline:\n{textwrap.indent(text, '      ')}\n    name: p\n{own}"


def put(queue, name, data):
    (queue.work / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    (queue.work / name).chmod(0o666)


def get(queue, name="out.csv"):
    return (queue.work / name).read_bytes().decode()


def start(queue, stages, **keys):
    return queue.job(job_text(stages, **keys))


def run(queue, stages, status="finished", **keys):
    """Gives the step, once its batch has ended with that status."""
    return ended(queue, start(queue, stages, **keys), status)


def ended(queue, batch, status="finished"):
    shown = queue.wait(batch)
    assert shown["status"] == status, shown["reason"]
    return {**shown["steps"][0], "batch": batch}


def counts(step):
    return [int(step["outputs"][name]) for name in COUNTS]


def sql(queue, script, name="db"):
    with contextlib.closing(sqlite3.connect(queue.work / name, timeout=20)) as database:
        (queue.work / name).chmod(0o666)
        return database.executescript(script) if ";" in script else database.execute(script).fetchall()


def leftovers(queue):
    return [path.name for path in queue.work.glob(".*.part")]

"""Reading, checking and installing job files."""
import json
import re
import subprocess

import jsonschema
import pytest
import yaml

from harness.machine import REPOSITORY, until

BACKUP = REPOSITORY / "examples/jobs/backup.yaml"


def test_check_reports_everything_with_its_line(private):
    job = private.job_file(
        """\
        steps:
          - {name: first, run: ['true'], timout: 1s}
          - run: [echo, "${steps.frist.N}"]
          - parallel:
              - {name: a, needs: b, run: ['true']}
              - {name: b, needs: a, run: ['true']}
          - run: [echo, "${steps.last.N}"]
          - {name: last, run: ['true'], run: [id]}
          - {run: ['true'], retry: {times: often}}
        """
    )
    problems = json.loads(private.ctl("--json", "check", job, status=2).stdout)
    lines = {int(re.search(r"job.yaml:(\d+)", problem)[1]): problem for problem in problems}
    assert "timeout" in lines[2] and "first" in lines[3] and "cycle" in lines.get(5, lines.get(6))
    assert {7, 8, 9} < set(lines)
    assert "job.yaml:2" in private.refused("submit", job) and private.statuses() == []


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
BAD = {
    "empty": ("", "empty"),
    "size": ("#" * 600_000, "0.5 MiB"),
    "depth": ("steps: " + "[" * 10_000, "64"),
    "aliases": (BOMB, "300000"),
    "tab": ("steps:\n\t- run: [id]", "job.yaml:2"),
    "space": ("description:\u00a0Load\nsteps: [run: [id]]", "no-break space"),
    "fence": ("```yaml\nsteps: [run: [id]]\n```", "Markdown"),
    "string": ("steps: [run: echo hi]", "shell"),
    "comma": ("steps: [set-state: {a: round(1.5, 2)}]", "comma"),
    "quotes": ("steps:\n  - set-state:\n      a: 'DE'", "quotes"),
    "types": ("steps: [{if: 1 + 'a' > today(), run: [id]}]", "job.yaml:1"),
    "user": ("user: root\nsteps: [run: [id]]", "installed"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_cause(private, case):
    assert BAD[case][1] in private.refused("submit", private.job_file(BAD[case][0]))


def test_words_mean_what_was_typed(private):
    job = private.job_file("\ufeffsteps:\r\n  - run: [echo, no, 02:30, 010, 1.10, null]\r\n")
    assert private.ctl("run", job).stdout == "no 02:30 010 1.10 null\n"


def test_the_schema_and_the_graph(private):
    schema = json.loads(private.ctl("schema").stdout)
    jsonschema.validate(yaml.safe_load(BACKUP.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [{"run": ["id"], "timout": "1s"}]}, schema)
    drawn = subprocess.run(
        ["dot", "-Tplain"], input=private.ctl("graph", BACKUP).stdout, text=True, capture_output=True
    )
    assert drawn.returncode == 0 and all(name in drawn.stdout for name in ["snapshot", "pack", "release"])


def test_an_installed_job_has_its_user_and_triggers_and_survives_a_bad_edit(system):
    drop = system.work / "drop"
    drop.mkdir()
    text = f"""
        user: bob
        directory: {system.work}
        params: {{FILE: path}}
        steps: [shell: 'echo %s $(id -un) $(basename "$FILE") >>trace']
        triggers:
          - queue: test
            file: {{path: {drop}, match: "*.csv"}}
        """
    for version, change in [("v1", text % "v1"), ("v2", text % "v2"), ("v2", "steps: [rnu: x]")]:
        system.install_job("load", change)
        reload = system.manage("reload", status=None)
        assert ("load.yaml:1" in reload.stderr) == ("rnu" in change)
        name = f"{len(system.trace())}.csv"
        (drop / name).touch()
        until(lambda: system.trace()[-3:] == [version, "bob", name])
    system.restart()
    (drop / "last.csv").touch()
    until(lambda: system.trace()[-3:] == ["v2", "bob", "last.csv"])
    assert system.get("/job/load", "Job1", "User") == "bob"
    assert "submit-as" in system.refused("submit", "load", "FILE=/x")
    (system.settings.parent.with_name("jobs") / "load.yaml").unlink()
    system.reload()
    assert system.json("trigger", "list", user="root") == []


def test_whoever_submits_as_another_user_gives_only_parameters(system):
    system.install_job("whoami", "user: bob\nparams: {A: string}\nsteps: [shell: echo $(id -un) $A $PWD $LEAK]")
    system.reload()
    system.machine.add_polkit_rule('if (action.id == "io.tranche.submit-as") return polkit.Result.YES;')
    system.ctl("submit", "--wait", "whoami", "A=1", env={"LEAK": "x"})
    assert system.logs(1) == "bob 1 /home/bob\n"
    system.refused("submit", "whoami", "A=1", "LD_PRELOAD=/tmp/x")
    system.refused("submit", "--directory=/tmp", "whoami", "A=1")
    options = '{"environment": ("as", ["LEAK=x"])}'
    assert "error" in system.client(
        f'done(call("Submit", "sa{{sv}}a{{sv}}", "whoami", {{"A": ("s", "1")}}, {options}))'
    )


def test_a_job_calls_another(queue):
    queue.install_job("square", "params: {N: integer}\nsteps: [run: ['true']]\noutputs: {result: N * N}")
    queue.reload()
    batch = queue.job("steps: [{name: s, job: square, params: {N: 12}}]\noutputs: {got: steps.s.result + 1}")
    assert queue.wait(batch)["outputs"] == {"got": "145"}
    assert "square" in queue.refused("submit", queue.job_file("steps: [job: sqare]"))


def test_check_sees_a_job_that_would_feed_its_own_trigger(private):
    job = private.job_file(
        """
        user: root
        params: {FILE: path}
        steps: [shell: 'sort "$FILE" >/srv/drop/sorted.csv']
        triggers: [file: {path: /srv/drop, match: "*.csv"}]
        """
    )
    assert "/srv/drop" in private.ctl("check", job, status=2).stderr


# Stands in for each step's program: waits once in the step that STOP_IN names, and fails the first upload.
SHIM = """#!/bin/sh
if [ "${TRANCHE_STEP%%%%[[]*}" = "$(cat %(work)s/stop-in)" ] && mkdir %(work)s/stopped 2>/dev/null; then sleep 600; fi
echo "$TRANCHE_STEP" >>%(work)s/trace
if [ "$TRANCHE_STEP" = upload ] && mkdir %(work)s/flaked 2>/dev/null; then exit 1; fi
exec /usr/bin/"${0##*/}" "$@"
"""


def test_the_backup_resumes_after_a_kill_in_each_step(system):
    work, order = system.work, ["snapshot", "pack", "upload", "verify", "prune", "release"]
    (work / "backup.yaml").write_text(BACKUP.read_text())
    (work / "shim").write_text(SHIM % {"work": work})
    system.machine.sh(
        "mkdir bin target; install shim bin; for p in cp tar sha256sum head rm; do ln -s shim bin/$p; done;"
        "for part in orders people stock; do mkdir -p data/$part; seq 1000 >data/$part/rows; done",
        user="alice",
    )
    words = ["backup.yaml", "SOURCE=data", "TARGET=target", "SCRATCH=scratch", "KEEP=2"]
    for step in order:
        system.machine.sh("rm -rf stopped flaked trace; echo $1 >stop-in", step)
        batch = system.submit(*words, env={"PATH": f"{work}/bin:/usr/bin"})
        until((work / "stopped").exists)
        before = len(system.trace())
        system.systemctl("kill", "--signal=KILL", system.unit, "tranche-test.slice")
        shown = system.wait(batch)
        assert (shown["status"], shown["attempt"]) == ("finished", 2), step
        again = {name.split("[")[0] for name in system.trace()[before:]}
        assert again == set(order[order.index(step) :])
        assert system.machine.sh('tar -xOf "$1"/stock.tar.gz | wc -l', shown["outputs"]["backup"]) == "1000\n"
        assert list((work / "scratch").iterdir()) == []
    assert len(list((work / "target").iterdir())) == 2


def test_a_failed_backup_releases_its_snapshot_and_a_restart_takes_a_new_one(private):
    private.machine.sh("mkdir -p data/orders data/people target")
    batch = private.submit(BACKUP, "SOURCE=data", "TARGET=target", "SCRATCH=scratch")
    assert "pack[stock]" in private.outcome(batch)[1] and list((private.work / "scratch").iterdir()) == []
    (private.work / "data/stock").mkdir()
    private.ctl("restart", batch)
    assert private.outcome(batch) == ("finished", "") and len(list(private.work.glob("target/*/verified"))) == 1

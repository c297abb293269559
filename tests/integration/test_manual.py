"""The manual names all that the product has, and its examples work."""
import json
import re
import subprocess
import xml.etree.ElementTree as tree

from harness.machine import REPOSITORY


def page(name):
    return (REPOSITORY / f"man/{name}.scd").read_text()


def missing(names, text):
    return {name for name in names if not re.search(rf"\*\.?{re.escape(name)}=?\*", text)}


def examples(text):
    return re.findall(r"^```(?:sh)?\n(.*?)^```", text, re.M | re.S)


def test_every_verb_and_option(private):
    overview = private.ctl("--help").stdout
    verbs = re.findall(r"^  (\w+(?: \w+)?) +[A-Z]", overview, re.M)
    helps = "".join(private.ctl(*verb.split(), "--help").stdout for verb in verbs)
    options = set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", helps, re.M))
    assert len(verbs) > 25 and missing([*verbs, *options], page("tranchectl.1")) == set()
    assert set(re.findall(r"\*(--\w[\w-]*)\*", page("tranchectl.1"))) == options


def test_every_setting_job_and_trigger_type(private):
    assert missing(private.json("status")["settings"], page("tranche.conf.5")) == set()
    for name, default in re.findall(r"\*(\w+)=\* \((\w+)\)", page("tranche.conf.5")):
        assert private.json("status")["settings"][name] == default
    for kind in private.json("trigger", "types"):
        assert (
            missing([*kind["passes"], *(one["name"] for one in kind["settings"])], page("tranche-triggers.7")) == set()
        )
    for job in private.json("jobs"):
        names = [one["name"] for one in private.json("jobs", job["name"])["parameters"]]
        assert job["name"] in page("tranche-stock-jobs.7") and missing(names, page("tranche-stock-jobs.7")) == set()


def test_every_member_error_and_plugin_call():
    members = [
        element.get("name")
        for file in REPOSITORY.glob("dbus/*.xml")
        for element in tree.parse(file).iter()
        if element.tag in ("method", "property", "signal")
    ]
    assert missing(members, page("io.tranche.Queue1.5")) == set()
    for error in re.findall(r"Error(\.\w+)\"", (REPOSITORY / "src/common/fault.c").read_text()):
        assert f"{error}*" in page("io.tranche.Queue1.5")
    for header in REPOSITORY.glob("src/include/tranche/*.h"):
        calls = re.findall(r"^(?:static inline .*?)?(tranche_\w+)\(", header.read_text(), re.M)
        assert missing(calls, page(f"tranche-{header.stem}.3")) == set()
    actions = [action.get("id") for action in tree.parse(REPOSITORY / "policy/io.tranche.policy").iter("action")]
    assert missing(actions, page("tranched.8")) == set()


def test_the_examples_run(system):
    def run(text, user="alice"):
        return system.machine.sh(text.replace("\\\\", "\\"), user=user)

    assert 's "finished"' in run(examples(page("io.tranche.Queue1.5"))[0])
    run(examples(page("tranche-triggers.7"))[0])
    assert run("tranchectl trigger list").count("alice") == 4
    system.systemctl("start", "tranche-rpc.socket")
    assert '"result":{"id":' in run(examples(page("tranche-rpc.8"))[0])
    system.configure(examples(page("tranche-mail.7"))[0])
    assert missing([method["name"] for method in system.json("call", "mail")], page("tranche-mail.7")) == set()
    system.ctl("call", "mail", "Counts")
    system.configure(examples(page("tranche.conf.5"))[0])
    assert system.json("status")["slots"] == 4
    readme = (REPOSITORY / "README.md").read_text()
    assert "sha256=" in run(next(text for text in examples(readme) if text.startswith("tranchectl")))


def test_each_step_type_has_an_example_that_prints_what_it_says(private):
    *sections, installed = re.findall(r"^```\n(.*?)^```", page("tranche.job.5"), re.M | re.S)
    kinds = re.findall(
        r'^    \{\{"([\w-]+)"[^\n]*(?:\n     [^\n]*)*STEP_', (REPOSITORY / "src/flow/grammar.c").read_text(), re.M
    )
    assert sorted(re.findall(r"^## (.*)", page("tranche.job.5"), re.M)) == sorted(kinds)
    for kind, text in zip(re.findall(r"^## (.*)", page("tranche.job.5"), re.M), sections, strict=True):
        batch = private.job(text)
        if kind == "approve":
            private.reach("awaiting-approval", batch)
            private.ctl("approve", "--comment", "checked", batch)
        assert private.outcome(batch)[0].startswith("finished"), kind
        assert private.logs(batch).split() == text.split("# prints:")[1].split(), kind
    private.ctl("check", private.job_file(installed))


def test_every_stage_and_its_settings(private):
    stages = json.loads(private.ctl("schema").stdout)["definitions"]["stage"]["properties"]
    settings = [name for stage in stages.values() for name in stage.get("properties", stage.get("definitions", []))]
    text = page("tranche-pipelines.7") + page("tranche-stages.7") + page("tranche-postgres.7")
    assert len(settings) > 80 and missing([*stages, *settings], text) == set()
    example = examples(text)[0]
    assert private.ctl("run", private.job_file(example)).stdout.split() == example.split("# prints:")[1].split()


def test_each_expression_has_the_value_that_is_given(private):
    cases = re.findall(r"^(.*?) +=> (.*)", page("tranche-expressions.7"), re.M)
    job = {"steps": [{"run": ["echo", "${%s}" % expression]} for expression, _ in cases]}
    values = private.ctl("run", private.job_file(json.dumps(job))).stdout.splitlines()
    assert [(expression, value) for (expression, _), value in zip(cases, values, strict=True)] == cases
    source = "".join(file.read_text() for file in REPOSITORY.glob("src/expr/*.c"))
    for function in re.findall(r'^    (?:\{|EITHER\()"(\w+)", "', source, re.M):
        assert re.search(rf"\b{function}\b", str(cases), re.I), function


def test_try_shows_a_true_outcome_after_a_kill():
    out = subprocess.run([REPOSITORY / "tools/try"], capture_output=True, text=True, check=True, timeout=300).stdout
    assert "Hello, world!" in out and re.search(r"4 command .* functional-error .* exited with status 3", out)

"""What a plugin's author uses: the header's stability, the installed examples, the tutorial, and debuggers."""
import getpass
import re
import subprocess

import pytest

from harness.machine import REPOSITORY
from harness.rows import get, put, run

FROZEN = REPOSITORY / "tests/abi-1"
EXAMPLES = "/usr/share/doc/tranche/examples/plugin"


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / "docs" / name).read_text(), re.M | re.S)


def serve(queue, name):
    queue.configure(f"[Service {name}]\nUser={queue.user or getpass.getuser()}")


@pytest.mark.parametrize("shape", ["shorter", "longer"])
def test_a_descriptor_of_another_size(private, shape):
    private.add_plugin(shape)
    assert private.wait(private.submit("second", "A=2", "B=40"))["outputs"] == {"sum": "42"}
    assert [param["name"] for param in private.json("jobs", "second")["parameters"]] == ["A", "B"]
    if shape == "longer":
        assert private.wait(private.job("steps: [add: {A: 1, B: 2}]"))["steps"][0]["outputs"] == {"sum": "3"}
        run(private, "[generate: 1, {divert: , name: d}, {write-csv: out.csv, from: d.aside}, {log: , from: d}]")
        assert get(private) == "n\n1\n"
        serve(private, "adder")
        assert private.json("call", "adder", "Add", "A=4", "B=5") == 9


def use_the_examples(queue):
    put(queue, "two", "a\nb\n")
    assert queue.wait(queue.submit("hello", "NAME=you"))["outputs"] == {"greeted": "you"}
    assert queue.outcome(queue.submit("pack", "FILE=two"))[0] == "finished" and (queue.work / "two.gz").exists()
    assert queue.wait(queue.job("steps: [count-lines: two]"))["steps"][0]["outputs"] == {"lines": "2"}
    run(queue, "[accounts, filter: uid = 0, initials: login, write-csv: out.csv]")
    assert get(queue).split()[1] == "root,0,R"
    queue.ctl("trigger", "add", "full", "low-space", "-opath=.", "-obelow=1000T", "--", "true")
    queue.reach("finished", 5)
    serve(queue, "rates")
    assert "Set" in [method["name"] for method in queue.json("call", "rates")]


def test_plugins_that_were_built_with_the_frozen_header(private):
    private.plugins.mkdir(parents=True)
    for source in (REPOSITORY / "examples/plugin").glob("*.c"):
        private.machine.run(
            "cc", "-shared", "-fPIC", f"-I{FROZEN}", "-o", private.plugins / f"{source.stem}-plugin.so", source
        )
    assert {plugin["state"] for plugin in private.json("plugins")} == {"loaded"}
    use_the_examples(private)


def test_no_member_or_constant_of_the_frozen_header_has_moved(private):
    text = "".join(path.read_text() for path in FROZEN.glob("tranche/*.h"))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    facts = [f"{name}" for name in re.findall(r"^    (TRANCHE_[A-Z_]+)(?: =|,|\s*$)", text, re.M)]
    for body, struct in re.findall(r"^typedef struct \w+ \{(.*?)^\} (\w+);", text, re.M | re.S):
        members = re.findall(r"(\w+)[,;]", re.sub(r"\(\*(\w+)\)\([^;]*\);", r"\1;", body))
        facts += [f"offsetof({struct}, {member})" for member in members]
    lines = "".join(f'printf("{fact} %ld\\n", (long){fact});' for fact in [*facts, "sizeof(TrancheCell)"])
    heads = "".join(f"#include <{name}.h>\n" for name in ["stdio", "tranche/stage", "tranche/service"])
    put(private, "facts.c", f"{heads}int main(void) {{ {lines} }}")
    then, now = (
        private.machine.sh('cc -I"$1" facts.c; ./a.out', folder) for folder in [FROZEN, REPOSITORY / "src/include"]
    )
    assert then == now and len(facts) > 200


def test_the_installed_examples_build_outside_the_tree(system):
    system.machine.sh(f"meson setup build {EXAMPLES}; ninja -C build", user="alice")
    assert "Hello, you!" in system.ctl("run", "--plugin", "build", "hello", "NAME=you").stderr
    assert "cannot find the plugin" in system.refused("run", "--plugin", "none", "hello")
    assert "there is no job" in system.refused("submit", "hello", "NAME=you")
    system.machine.run("meson", "install", "--no-rebuild", "-C", "build")
    use_the_examples(system)


def test_the_tutorial(system):
    known = ["/etc/dpkg", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/var/lib/dpkg"]
    subprocess.run(["cp", "-a", "--parents", *known, system.machine.path("/")], check=True)
    # Here Tranche is not installed as a package.
    script = "".join(blocks("plugin-tutorial.md", "sh")).replace("--no-sign", "--no-sign --no-check-builddeps")
    env = {"DEB_BUILD_OPTIONS": "noautodbgsym"}
    done = system.machine.run("sh", "-ec", script, user="alice", env=env, timeout=120)
    assert re.search(r"hello +HELLO", done.stdout) and "==" not in done.stderr

    waiting = system.ctl_start("run", "--debug", "--plugin", "shout/build", "shout/test.yaml")
    pid = re.search(r"gdb -p (\d+)", waiting.stderr.readline())[1]
    session = ["gdb", "-batch", "-p", pid, "-ex", "break shout", "-ex", "continue", "-ex", "detach"]
    assert re.search(r"Breakpoint 1, shout .* at .*shout.c", system.machine.run(*session, user="alice").stdout)
    assert waiting.wait(20) == 0

    system.machine.sh("sed -i 's/strlen(text) + 1), text);/&free(loud);/; 1i#include <stdlib.h>' shout/shout.c")
    faulty = system.machine.run(
        "sh", "-c", "cd shout; ninja -C build;" + blocks("plugin-tutorial.md", "sh")[2], user="alice", status=None
    )
    assert re.search(r"Invalid free.*shout\.c", faulty.stderr, re.S)
    system.machine.sh("rm /var/lib/dpkg/statoverride; dpkg --force-depends -i tranche-plugin-shout_1.0_*.deb")
    run(system, "[generate: 1, shout: n, write-csv: out.csv]")
    assert get(system) == "n,loud\n1,1\n"


def test_the_forms_in_the_guide_to_migrating(system):
    system.machine.sh(
        "mkdir incoming;" + "".join(blocks("migrating.md", "sh")), user="alice", env={"TRANCHE_QUEUE": "test"}
    )
    assert [trigger["name"] for trigger in system.json("trigger", "list")] == ["report", "load"]
    put(system, "orders.csv", "customer,qty,price\na,2,1.50\nb,0,1\na,1,4\n")
    put(system, "customers.csv", "customer,region\na,north\nb,south\n")
    spring, kettle = blocks("migrating.md", "yaml")
    assert system.wait(system.job(spring, "FILE=orders.csv"))["steps"][0]["outputs"]["written"] == "2"
    system.wait(system.job(kettle))
    assert get(system, "revenue.csv") == "region,revenue\nnorth,7.00\n"
    system.ctl("abort", 1)
    for line in re.findall(r"\| `tranchectl (.*)` \|$", (REPOSITORY / "docs/migrating.md").read_text(), re.M):
        if line.startswith("restart"):
            system.ctl(*line.split())
            system.ctl("abort", 1, status=None)
        else:
            said = system.manage(*line.split(), status=None).stderr
            assert "unknown" not in said and "usage" not in said, line

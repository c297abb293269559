"""A plugin's methods on the bus and in tranchectl, and who may call them."""
import pytest

from harness.machine import until
from harness.services import enable


def test_the_example_shares_its_state_with_its_job(every_queue):
    queue = every_queue
    enable(queue, "rates", plugin="rates")

    def states():
        return {row["name"]: row["state"] for row in queue.json("call")}

    assert states() == {"rates": "enabled", "mail": "disabled"}
    queue.ctl("call", "rates", "Set", "currency=USD", "rate=1.080")
    assert states()["rates"] == "running"
    queue.restart()
    assert queue.ctl("call", "rates", "get", "Currency=USD").stdout == "1.080\n"
    batch = queue.call("/service/rates", "Service1.rates", "Report", "s", "USD")[0]
    assert queue.wait(batch, user=queue.admin or "root")["outputs"] == {"rate": "1.080"}
    assert "there is no rate for EUR" in queue.refused("call", "rates", "Get", "currency=EUR")
    shown = queue.machine.run(
        "busctl", *queue.scope, "introspect", queue.bus_name, "/io/tranche/Queue1/service/rates", user=queue.user
    )
    assert [".Set", "method", "ss", "-", "-"] in [line.split() for line in shown.stdout.splitlines()]
    assert (
        "/service/rates"
        in queue.machine.run("busctl", *queue.scope, "--list", "tree", queue.bus_name, user=queue.user).stdout
    )
    queue.stop()
    until(lambda: queue.workers() == [])
    queue.start()


def test_arguments_and_results_have_their_types(queue):
    enable(queue, "sums", plugin="sums")
    words = ["real=0.1", "flag=yes", "bytes=é", "day=31.01.2027", "words=a b", "words="]
    assert queue.json("call", "sums", "Echo", *words) == {
        "real": 0.1,
        "flag": True,
        "bytes": "é",
        "day": "2027-01-31",
        "words": ["a b", ""],
    }
    assert queue.json("call", "sums")[0]["description"] == 'a < b & "c"'
    for words, said in [
        (["subtract", "minuend=1"], "needs the argument subtrahend"),
        (["subtract", "minuend=x", "subtrahend=1"], "argument minuend"),
        (["sum", "d=1"], 'no argument "d" (known: a, b, c)'),
        (["sum", "a=1", "a=2"], "exactly one value"),
        (["Echo", "real=1", "flag=no", "bytes=", "day=2027-02-30"], "argument day"),
        (["subtrakt"], "did you mean subtract"),
    ]:
        assert said in queue.refused("call", "sums", *words)
    assert "needs a section [Service mail]" in queue.refused("call", "mail", "Counts")
    assert (
        'signature "xx"'
        in queue.client('done(call("subtract", "s", "1", path="/service/sums", interface="Service1.sums"))')["text"]
    )


@pytest.mark.parametrize("method, said", [("Crash", "killed by"), ("Hang", "did not return within 1s")])
def test_a_crash_or_a_hang_fails_that_call_alone(queue, method, said):
    enable(queue, "sums", "CallTimeout=1s", plugin="sums")
    first, *rest = queue.client(
        f"""
where = dict(path="/service/sums", interface="Service1.sums")
call("notify_hello", "x", 5, **where)
for member in ["{method}", "get_data", "get_data"]:
    bus.send(message(member, **where))
replies = (bus.receive(timeout=30) for _ in range(9))
done([answer(next(one for one in replies if one.header.message_type != MessageType.signal)) for _ in range(3)])
"""
    )
    assert said in first["text"] and rest == [[["hello", "5"]]] * 2


def test_its_settings_are_checked_and_follow_a_reload(queue):
    enable(queue, "sums", "Greting=hi", plugin="sums")
    assert (
        'unknown setting "Greting"' in queue.refused("call", "sums", "Who")
        and queue.json("call")[0]["state"] == "broken"
    )
    enable(queue, "sums", "Refuse=yes")
    assert "told to refuse" in queue.refused("call", "sums", "Who")
    for word in ["hi", "ho"]:
        enable(queue, "sums", f"Greeting={word}")
        assert queue.json("call", "sums", "get_data")[0] == word
    pid = queue.json("call", "sums", "Who")["pid"]
    assert queue.json("call", "sums", "Who")["pid"] == pid
    queue.add_plugin("sums")
    assert queue.json("call", "sums", "Who")["pid"] != pid
    queue.settings.write_text("[Service sums]\nGreeting=hi\n")
    assert "needs User=" in queue.manage("reload", status=2).stderr


def test_each_role_is_refused_what_it_lacks(both_buses):
    queue = both_buses
    enable(queue, "rates", plugin="rates")
    queue.machine.sh("useradd dave")
    calls = [["Set", "currency=USD", "rate=1"], ["Report", "currency=USD"], ["Get", "currency=USD"]]
    for lacks, user in enumerate(["alice", "bob", "carol", "dave"]):
        results = [queue.ctl("call", "rates", *words, user=user, status=None) for words in calls]
        assert [result.returncode for result in results] == [2] * lacks + [0] * (3 - lacks), user
        assert all("lacks the role" in result.stderr for result in results[:lacks])
    assert {row["owner"] for row in queue.json("list", "--all")} == {"keeper"}
    assert "alice set USD to 1" in [entry["MESSAGE"] for entry in queue.journal("TRANCHE_SERVICE=rates")]
    queue.machine.add_polkit_rule(
        'if (action.id == "io.tranche.call-service" && action.lookup("service") == "rates"'
        ' && action.lookup("role") == "sender" && subject.user == "dave") return "yes";'
    )
    assert [queue.ctl("call", "rates", *words, user="dave", status=None).returncode for words in calls] == [2, 0, 2]
    queue.machine.sh("gpasswd -d bob senders")
    queue.refused("call", "rates", *calls[1], user="bob")


def test_it_runs_as_its_user_and_knows_its_caller(system):
    enable(system, "sums", plugin="sums")
    who = system.json("call", "sums", "Who", user="bob")
    assert (who["caller"], who["role"], who["uid"]) == ("bob", 2, int(system.machine.sh("id -u keeper")))
    system.machine.sh("usermod --expiredate 1 keeper")
    assert "has expired" in system.refused("call", "sums", "Who")

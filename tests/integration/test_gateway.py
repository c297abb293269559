"""JSON-RPC over HTTP, by curl and by a client library that is not ours."""
import json
import time

import jsonschema
from prometheus_client.parser import text_string_to_metric_families

from harness.machine import until
from harness.services import Gateway, enable

DENIED = -32001


def request(method, params=None, **more):
    return {"jsonrpc": "2.0", "method": method, **({} if params is None else {"params": params}), **more}


def outcome(response):
    assert response["jsonrpc"] == "2.0" and len(response) == 3
    return response["id"], response["result"] if "result" in response else response["error"]["code"]


def test_queues_batches_jobs_and_triggers_are_reached(every_queue):
    gateway = Gateway(every_queue)
    batch = gateway.call("SubmitCommand", {"argv": ["id", "-un"]})["id"]
    assert gateway.call("Wait", path=f"/batch/{batch}") == "finished"
    log = gateway.call("OpenLog", path=f"/batch/{batch}")
    assert [line["text"] for line in log["lines"]] == [every_queue.user or "root"] and not log["more"]
    assert gateway.call("Get", ["Status"], f"/batch/{batch}") == "finished"
    assert gateway.call("GetAll", path="/job/checksum")["Name"] == "checksum"
    held = gateway.call(
        "Submit", [{"FILE": "/x"}, {"hold": True, "priority": -2, "after": [batch], "lock": None}], "/job/checksum"
    )
    assert every_queue.show(held["id"])["priority"] == -2
    added = gateway.call("AddTrigger", {"name": "t", "type": "batch", "job": "command", "options": {"argv": ["true"]}})
    assert gateway.call("Disable", path=f"/trigger/{added['id']}") is None
    assert len(gateway.call("SubmitEach", ["command", {}, {"argv": ["echo", "{}"], "hold": True}, "a\0b\0"])) == 2
    assert len(gateway.call("SubmitMany", {"batches": [["command", {}, {"argv": ["true"], "hold": True}]]})) == 1
    assert gateway.call("Describe", path="/batch/99")["data"]["name"] == "io.tranche.Error.NoSuchBatch"
    assert gateway.call("Backup")["code"] == -32601


def test_the_examples_of_the_specification(queue):
    enable(queue, "sums", plugin="sums")
    gateway = Gateway(queue)
    for body, expected in [
        (request("subtract", [42, 23], id=1), (1, 19)),
        (request("subtract", [23, 42], id=2), (2, -19)),
        (request("subtract", {"subtrahend": 23, "minuend": 42}, id=3), (3, 19)),
        (request("foobar", id="1"), ("1", -32601)),
        ('{"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz]', (None, -32700)),
        ({"jsonrpc": "2.0", "method": 1, "params": "bar"}, (None, -32600)),
        (
            '[{"jsonrpc": "2.0", "method": "sum", "params": [1,2,4], "id": "1"}, {"jsonrpc": "2.0", "method"]',
            (None, -32700),
        ),
        ([], (None, -32600)),
        (request("subtract", [1, 1], id=None), (None, 0)),
        (request("subtract", [1, 1], id=1.5), (1.5, 0)),
        (request("subtract", [1, 1], id=[]), (None, -32600)),
        ({"method": "sum", "id": 7}, (7, -32600)),
        (request("subtract", [1], id=1), (1, -32602)),
        (request("subtract", [1, "2"], id=1), (1, -32602)),
        (request("subtract", [1, 2, 3], id=1), (1, -32602)),
        (request("subtract", {"minuend": 1, "other": 2}, id=1), (1, -32602)),
    ]:
        assert outcome(gateway.post("/sums", body)) == expected, body
    assert gateway.post("/sums", request("update", [1, 2, 3, 4, 5])) is None
    assert gateway.post("/sums", [request("notify_sum", [1, 2, 4]), request("notify_hello", [5])]) is None
    assert list(map(outcome, gateway.post("/sums", [1, 2, 3]))) == [(None, -32600)] * 3
    mixed = [
        request("sum", [1, 2, 4], id="1"),
        request("notify_hello", [7]),
        request("subtract", [42, 23], id="2"),
        {"foo": "boo"},
        request("foo.get", {"name": "myself"}, id="5"),
        request("get_data", id="9"),
    ]
    assert list(map(outcome, gateway.post("/sums", mixed))) == [
        ("1", 7),
        ("2", 19),
        (None, -32600),
        ("5", -32601),
        ("9", ["hello", "7"]),
    ]


def test_a_client_library_drives_a_queue_and_the_example(system):
    enable(system, "rates", plugin="rates")
    gateway = Gateway(system)
    token = system.ctl("token", "create", "--role", "admin", "t").stdout.strip()
    assert (
        gateway.python(
            f"""
from jsonrpclib import MultiCall, ServerProxy
def at(path):
    return ServerProxy("http://127.0.0.1:7380/test" + path, headers={{"Authorization": "Bearer {token}"}})
batch = at("").SubmitCommand(argv=["true"])["id"]
rates = at("/rates")
rates._notify.Set("USD", "1.5")
both = MultiCall(rates)
both.Get(currency="USD")
both.Report("USD")
print(json.dumps([at(f"/batch/{{batch}}").Wait(), at(f"/batch/{{batch}}").Describe()["user"], list(both())]))
"""
        )
        == ["finished", "alice", ["1.5", 2]]
    )
    assert gateway.call("Get", {"currency": "USD"}, "/rates", user="carol") == "1.5"
    assert gateway.call("Set", ["USD", "2"], "/rates", user="bob")["code"] == DENIED


def test_discover_describes_what_is_taken_and_given(queue):
    enable(queue, "sums", plugin="sums")
    gateway = Gateway(queue)
    for path, name, params in [("", "ListBatches", [{}, 0, 0]), ("/sums", "Echo", [1.5, True, "x", {"words": ["a"]}])]:
        queue.sh("true")
        document = gateway.call("rpc.discover", path=path)
        assert document["openrpc"].startswith("1.") and document["info"]["title"].startswith("io.tranche.")
        for method in document["methods"]:
            for part in [*method["params"], method["result"]]:
                jsonschema.Draft7Validator.check_schema(part["schema"])
        method = next(method for method in document["methods"] if method["name"] == name)
        for param, value in zip(method["params"], params, strict=True):
            jsonschema.Draft7Validator(param["schema"]).validate(value)
        result = gateway.call(name, params, path)
        assert set(result) == set(method["result"]["schema"]["properties"])
        jsonschema.Draft7Validator(method["result"]["schema"]).validate(result)
    assert (
        gateway.call("Echo", {"real": 1, "flag": False, "bytes": "", "day": "2027-01-31"}, "/sums")["day"]
        == "2027-01-31"
    )


def test_on_the_socket_it_is_the_connecting_user(system):
    gateway = Gateway(system)
    batch = gateway.call("SubmitCommand", [["true"]], user="bob")["id"]
    assert system.show(batch, user="bob")["owner"] == "bob"
    assert gateway.call("Describe", path=f"/batch/{batch}")["code"] == DENIED
    assert gateway.call("SubmitCommand", [["true"]], user="carol")["code"] == DENIED
    silent = system.machine.start(
        "/usr/bin/python3",
        "-c",
        f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{gateway.socket}'); s.recv(1)",
        user="carol",
    )

    def statuses():
        return [system.machine.path(f"/proc/{pid}/status").read_text() for pid in system.pids("tranche-rpc")]

    status = until(lambda: [text for text in statuses() if "Uid:\t1002\t1002\t1002\t1002" in text])[0]
    assert "CapPrm:\t0000000000000000" in status and "Gid:\t1002\t1002\t1002\t1002" in status and silent.poll() is None


def test_a_token_acts_as_its_creator_within_its_role(both_buses):
    queue = both_buses
    enable(queue, "rates", plugin="rates")
    gateway = Gateway(queue)
    queue.ctl("call", "rates", "Set", "currency=USD", "rate=1")
    queue.machine.add_polkit_rule(
        'if (action.id == "io.tranche.manage-queue" && subject.user == "alice") return "yes";'
    )
    own = queue.submit("--hold", "--", "true")
    tiers = [
        [("Describe", None, f"/batch/{own}"), ("Get", ["USD"], "/rates")],
        [("SubmitCommand", [["true"]], ""), ("SetPriority", [0], f"/batch/{own}"), ("Report", ["USD"], "/rates")],
        [("Resume", None, ""), ("Set", ["USD", "2"], "/rates")],
        [("CreateToken", ["more"], ""), ("SubmitCommand", [["true"], {"priority": 1}], "")],
    ]

    def allowed(token):
        answers = [[gateway.call(*call, token=token) for call in tier] for tier in tiers]
        return [{not isinstance(one, dict) or one.get("code") != DENIED for one in tier} for tier in answers]

    tokens = {
        role: queue.ctl("token", "create", "--role", role, role).stdout.strip()
        for role in ["monitor", "sender", "admin"]
    }
    for has, token in enumerate(tokens.values(), 1):
        assert allowed(token) == [{True}] * has + [{False}] * (4 - has)
    assert (
        allowed(queue.ctl("token", "create", "--role", "admin", "t", user="carol").stdout.strip())[1:] == [{False}] * 3
    )
    assert allowed(queue.ctl("token", "create", "t", user="root").stdout.strip()) == [{True}] + [{False}] * 3
    assert [row["name"] for row in queue.json("token", "list")] == list(tokens)
    assert not any(tokens["admin"].encode() in file.read_bytes() for file in queue.state.glob("queue.db*"))

    brief = queue.ctl("token", "create", "--expires", "1ms", "brief").stdout.strip()
    assert "no token" in queue.refused("token", "revoke", "1", user="bob")
    queue.ctl("token", "revoke", "monitor")
    body = json.dumps(request("Describe", id=1))
    for token, said in [("", "Bearer"), ("wrong", "wrong"), (tokens["monitor"], "revoked"), (brief, "expired")]:
        for path, text in [("/test", body), ("/metrics", None)]:
            status, answer = gateway.http(path, text, token=token)
            assert status == 401 and said in answer
    assert gateway.http("/other", body, token=tokens["admin"])[0] == 401
    queue.machine.sh("usermod --expiredate 1 alice")
    assert gateway.http("/test", body, token=tokens["admin"], user="bob")[0] == 401


def test_a_kept_connection_follows_a_restart_and_a_revocation(system):
    gateway = Gateway(system)
    token = system.ctl("token", "create", "--role", "sender", "t").stdout.strip()
    assert (
        gateway.python(
            f"""
import http.client, subprocess
connection = http.client.HTTPConnection("127.0.0.1", 7380)
def submit():
    body = {json.dumps(request("SubmitCommand", [["true"]], id=1))!r}
    connection.request("POST", "/test", body, {{"Authorization": "Bearer {token}"}})
    return "result" in json.load(connection.getresponse())
said = [submit()]
for line in ["systemctl restart tranche@test", "tranchectl -q test token revoke 1"]:
    subprocess.run(line.split(), check=True)
    said.append(submit())
print(json.dumps(said))
""",
            user="root",
        )
        == [True, True, False]
    )
    assert [row["owner"] for row in system.json("list", "--all")] == ["alice"] * 2


def test_metrics(queue):
    gateway = Gateway(queue)
    for script in ["true", "true", "false"]:
        last = queue.wait(queue.sh(script))["id"]
    queue.ctl("remove", last)
    queue.manage("pause")
    queue.submit("--at", "+1h", "checksum", "FILE=/x")
    began = time.time()
    queue.submit("checksum", "FILE=/x")
    status, text = gateway.http("/metrics")
    found = {
        (sample.name, sample.labels["job_name"], sample.labels.get("status")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels["queue"] == "test"
    }
    assert status == 200 and found["tranche_batches", "checksum", "waiting"] == 2
    assert found["tranche_outcomes_total", "command", "finished"] == 2
    assert found["tranche_outcomes_total", "command", "functional-error"] == 1
    assert 0 < found["tranche_oldest_wait_seconds", "checksum", None] < time.time() - began
    assert began - 60 < found["tranche_last_success_timestamp_seconds", "command", None] < began


def test_bad_requests_get_a_proper_error(queue):
    gateway = Gateway(queue)
    for body, code, said in [
        ("", -32700, "line 1"),
        ("[" * 100_000, -32700, "depth"),
        ('{"a": "\udcff"}', -32700, "decode"),
        ("[" + "[]," * 7_000_000 + "[]]", -32600, "too many values"),
        ("[" + "1," * 10_000 + "1]", -32600, "10000"),
        (request("SubmitCommand", [["a\0b"]], id=1), -32602, "item 1: it holds a NUL"),
        (request("SubmitCommand", [["a"], {"lock": {}}], id=1), -32602, "lock"),
        (request("SubmitCommand", [["a"], {"\uffff": 1}], id=1), -32602, "name"),
        (request("SubmitCommand", [["a"], {"after": [1, "x"]}], id=1), -32602, "after: item 2"),
        (request("SubmitCommand", [["a"], {"colour": 1}], id=1), -32602, "colour"),
        (request("SubmitMany", [[["command"]]], id=1), -32602, "one item for each"),
        (request("ListBatches", [{}, -1, 0], id=1), -32602, "from 0"),
        (request("SubmitMany", [[["command", {}, {"after": [0] * 400}]] * 12000], id=1), -32600, "too many values"),
    ]:
        error = gateway.post("", body)["error"]
        assert error["code"] == code and said in error["data"]["detail"], error
    large = " " * (25 << 20)
    assert gateway.http("/test", large)[0] == gateway.http("/test", large, "-H", "Transfer-Encoding: chunked")[0] == 413
    assert [gateway.http("/test")[0], gateway.http("/../x", "{}", "--path-as-is")[0]] == [405, 404]
    assert "no such queue" in gateway.http("/other", json.dumps(request("Describe", id=1)))[1]
    assert (
        gateway.python(
            r"""
starts = [b"", b"POST /test HTTP/1.1\r\nHo", b"POST /test HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"]
slow = [socket.socket(socket.AF_UNIX) for _ in range(70)]
for one, start in zip(slow, starts + [b""] * 70):
    one.connect(SOCKET)
    if start:
        one.send(start)
print(json.dumps([one.recv(12).decode()[-3:] for one in [*slow[:3], slow[-1]]]))
"""
        )
        == ["408", "408", "408", "503"]
    )

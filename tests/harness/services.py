"""Services and the gateway, set up as an administrator would."""
import json
import sys

from .machine import PYTHON, until

ROLES = "MonitorGroup=watchers\nSenderGroup=senders\nAdminGroup=admins\n"
TCP = "http://127.0.0.1:7380"


def enable(queue, name, settings="", plugin=None, before=""):
    """Under systemd it runs as "keeper"; alice is its admin, bob a sender and carol a monitor."""
    if queue.user:
        queue.machine.sh(
            "id keeper || useradd keeper; for pair in admins:alice senders:bob watchers:carol; do"
            " groupadd -f ${pair%:*}; usermod -aG ${pair%:*} ${pair#*:}; done"
        )
    if plugin:
        queue.add_plugin(plugin)
    user = "keeper" if queue.user and not queue.scope else queue.machine.sh("id -un", user=queue.user).strip()
    queue.configure(f"{before}\n[Service {name}]\nUser={user}\n{ROLES}{settings}")


class Gateway:
    def __init__(self, queue):
        self.queue = queue
        if queue.user:
            queue.systemctl("start", "tranche-rpc.socket", *([] if queue.scope else ["tranche-rpc-tcp.socket"]))
            self.socket = "/run/user/1000/tranche/rpc.sock" if queue.scope else "/run/tranche/rpc.sock"
        else:
            self.socket = queue.work / "rpc.sock"
            kept = [f"--setenv={name}" for name in queue.machine.env]
            program = queue.program.with_name("tranche-rpc")
            queue.machine.start(
                "systemd-socket-activate", "-l", self.socket, *kept, program, "--user", stderr=sys.stderr
            )
            until(self.socket.exists)

    def http(self, path, body=None, *options, user=None, token=None):
        """Gives the status and the text. With a token, even an empty one, it goes over TCP."""
        where = ["--unix-socket", self.socket, f"http://localhost{path}"] if token is None else [TCP + path]
        where += ["-H", f"Authorization: Bearer {token}"] if token else []
        where += [] if body is None else ["--data-binary", "@-"]
        line = ["curl", "-sS", "--noproxy", "*", "-w", "%{http_code}", *options, *where]
        out = self.queue.machine.run(*line, stdin=body or "", user=user or self.queue.user).stdout
        return int(out[-3:]), out[:-3]

    def post(self, path, body, **options):
        status, text = self.http(f"/test{path}", body if isinstance(body, str) else json.dumps(body), **options)
        assert status == 200, text
        return json.loads(text) if text else None

    def call(self, method, params=None, path="", **options):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, **({} if params is None else {"params": params})}
        answer = self.post(path, request, **options)
        return answer["error"] if "error" in answer else answer["result"]

    def python(self, code, user=None):
        prelude = f"import json, socket, time\nSOCKET = {str(self.socket)!r}\n"
        return json.loads(self.queue.machine.run(PYTHON, "-c", prelude + code, user=user or self.queue.user).stdout)

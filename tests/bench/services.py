"""Calls through the gateway and to a service, beside a plain call on the bus."""
import json
import shlex
import shutil
from pathlib import Path

from .measure import compare, medians, sh, start_queue

QUEUE = "/io/tranche/Queue1"


def timed(*how):
    return lambda: int(sh(f"./calls 3000 {shlex.join(how)}", "alice")) / 1000


def http(where, path, method, token=""):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method})
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
    return timed("http", where, f"{head}\r\n\r\n{body}")


def services():
    shutil.copy("sums-plugin.so", "/usr/lib/tranche/ext")
    start_queue()
    with Path("/etc/tranche/queues/default.conf").open("a") as settings:
        settings.write("[Service sums]\nUser=bob\nMonitorGroup=tranche\n")
    sh("tranchectl reload; systemctl start tranche-rpc.socket tranche-rpc-tcp.socket")
    token = sh("tranchectl token create bench", "alice").strip()
    for method in ["ListTriggers", "Describe"]:
        plain, local, tcp = medians(
            timed("bus", QUEUE, "io.tranche.Queue1", method),
            http("/run/tranche/rpc.sock", "/default", method),
            http("7380", "/default", method, token),
        )
        compare(f"`{method}` by JSON-RPC on the Unix socket", "µs", local, "D-Bus", plain)
        compare(f"`{method}` by JSON-RPC over TCP, with a token", "µs", tcp, "D-Bus", plain)
    plain, service, both = medians(
        timed("bus", QUEUE, "io.tranche.Queue1", "ListTriggers"),
        timed("bus", f"{QUEUE}/service/sums", "io.tranche.Service1.sums", "Who"),
        http("/run/tranche/rpc.sock", "/default/sums", "Who"),
    )
    compare("A service's method on D-Bus", "µs", service, "`ListTriggers`", plain)
    compare("A service's method by JSON-RPC", "µs", both, "D-Bus", service)


GROUPS = [services]

"""A queue beside task-spooler and xargs."""
import json
import time
from pathlib import Path

from .measure import HERE, compare, daemon_status, latency, medians, row, seconds, sh, start_queue

USERS = {"root": "as root", "alice": "as a member"}
EACH = "tranchectl submit --each thousand {}; tranchectl wait --all"
TRUE = EACH.format("-- /bin/true")


def spooler(command, user):
    sh("tsp -K 2>/dev/null || true; rm -f ts-out.*; tsp -S 2", user)
    return seconds(f"for i in {{1..1000}}; do tsp {command}; done; tsp -w; tsp -w 998", user)


def prepare():
    start_queue()
    sh("seq 1000 >thousand; echo tiny >tiny")


def all_finished(count):
    counts = json.loads(sh("tranchectl --json status"))["counts"]
    assert counts["finished"] == sum(counts.values()) == count, counts


def throughput():
    prepare()
    for user, who in USERS.items():
        ours, tsp, xargs, checksum, tsp_checksum = medians(
            lambda: seconds(TRUE, user),
            lambda: spooler("/bin/true", user),
            lambda: seconds("xargs -P2 -n1 /bin/true <thousand", user),
            lambda: seconds(EACH.format("checksum FILE=tiny"), user),
            lambda: spooler("sha256sum tiny", user),
        )
        compare(f"1,000 x /bin/true, {who}", "s", ours, "task-spooler", tsp)
        compare(f"1,000 x /bin/true, {who}", "s", ours, "xargs -P2", xargs)
        compare(f"1,000 x checksum, {who}", "s", checksum, "task-spooler, sha256sum", tsp_checksum)
        compare(f"1,000 x checksum, {who}", "s", checksum, "task-spooler, /bin/true", tsp)
    all_finished(32_000)


def start():
    prepare()
    stamp = f"{HERE}/stamp {HERE}/fifo"
    for user, who in USERS.items():
        sh("tsp -S 2", user)
        bare, connected, process, tsp = medians(
            lambda: latency(f"spawn {stamp}", user),
            lambda: latency(f"bus io.tranche.Queue1.default {HERE}/stamp", user),
            lambda: latency(f"spawn /usr/bin/tranchectl submit -- {stamp}", user),
            lambda: latency(f"spawn /usr/bin/tsp {stamp}", user),
            rounds=5,
        )
        compare(f"submit to first instruction, connected client, {who}", "ms", connected, "task-spooler", tsp)
        compare(f"submit to first instruction, tranchectl, {who}", "ms", process, "task-spooler", tsp)

    row("the same with no queue at all (posix_spawn)", f"{bare:.3g} ms")

    def cold():
        sh("systemctl stop tranche-default.slice; sleep 0.2")
        return latency(f"bus io.tranche.Queue1.default {HERE}/stamp", "alice", count=1)

    row("the same with no worker (a new unit), connected client", f"{medians(cold)[0]:.3g} ms")


def backlog():
    start_queue()
    start_queue("empty")
    sh("seq 100000 >many; tranchectl pause; tranchectl -q empty pause")
    times = sorted(seconds("tranchectl submit --each many -- /bin/true {}", "alice") for _ in range(10))
    row("accepting 100,000 batches in one call, median and worst of 10", f"{times[5]:.2f} s, {times[-1]:.2f} s")
    time.sleep(1)
    row(
        "daemon with a million waiting, resident and peak",
        f"{daemon_status('VmRSS') / 1024:.1f} MiB, {daemon_status('VmHWM') / 1024:.1f} MiB",
    )

    def both(work, script, count, peer="empty queue"):
        full, empty = medians(
            *(
                lambda name=name: seconds(f"for i in {{1..{count}}}; do {script.format(name)}; done", "root")
                * 1000
                / count
                for name in ["default", "empty"]
            )
        )
        compare(f"{work}, with a million waiting", "ms", full, peer, empty)

    both("start-up", "systemctl restart tranche@{}", 3)
    both("first page of list", "tranchectl -q {} list 2>&1", 50)
    both("submit", "tranchectl -q {} submit -- true", 50, "a few hundred waiting")
    both("first page of list", "tranchectl -q {} list 2>&1", 50, "a few hundred waiting")


def disk():
    """The daemon's syncs, counted and slowed by a preloaded library."""
    prepare()
    count = Path("/var/lib/tranche/default/syncs")

    def preload(setting):
        sh(
            f"""mkdir -p /etc/systemd/system/tranche@default.service.d; cp faulty-disk.so /usr/lib/
            printf '[Service]\\nEnvironment=LD_PRELOAD=/usr/lib/faulty-disk.so {setting}\\n' \
                >/etc/systemd/system/tranche@default.service.d/disk.conf
            systemctl daemon-reload; systemctl restart tranche@default; tranchectl submit --wait -- true"""
        )

    for slots in [2, 16]:
        sh(f"tranchectl set slots={slots}")
        for delay, disk in [(0, "this disk"), (5000, "each sync slowed by 5 ms")]:
            preload(f"FAULTY_DISK_SYNC_USEC={delay} FAULTY_DISK_COUNT={count}")
            sh(TRUE)
            count.write_text("")
            took = seconds(TRUE)
            row(
                f"1,000 x /bin/true, {slots} slots, {disk}",
                f"{1000 / took:.0f} a second, {count.stat().st_size / 1000:.2f} syncs a batch",
            )


def idle():
    prepare()
    sh("tranchectl submit --wait -- true; sleep 3")
    before = daemon_status("voluntary_ctxt_switches")
    time.sleep(60)
    row("wake-ups of an idle daemon in 60 s", daemon_status("voluntary_ctxt_switches") - before)


GROUPS = [throughput, start, backlog, disk, idle]

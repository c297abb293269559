"""File triggers beside a loop on inotifywait."""
import json
import os
import signal
import subprocess
import time

from .measure import HERE, account, compare, latency, medians, seconds, sh, start_queue

BURST = 5000


def loop(folder, command, count):
    """Runs the command for each file, and ends after `count` of them."""
    script = f"""inotifywait -m -e moved_to --format %w%f {folder} |
        {{ n=0; while [ $n -lt {count} ] && read -r f; do {command} "$f"; n=$((n + 1)); done; echo; }}"""
    process = subprocess.Popen(
        ["sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True, **account("alice")
    )
    while b"established" not in process.stderr.readline():
        pass
    return process


def end(process):
    os.killpg(process.pid, signal.SIGTERM)
    process.wait()


def burst():
    start_queue()
    sh("mkdir ours theirs; tranchectl trigger add burst file -o path=ours -- /bin/true {}", "alice")

    def timed(folder, wait):
        sh(f"rm -rf new {folder}/*; mkdir new; cd new; touch $(seq {BURST}); sleep 0.5", "alice")
        start = time.monotonic()
        sh(f"cd new; mv * ../{folder}/", "alice")
        wait()
        return time.monotonic() - start

    def finished():
        return json.loads(sh("tranchectl wait --all; tranchectl --json status"))["counts"]["finished"]

    def ours():
        goal = finished() + BURST
        took = timed("ours", lambda: next(True for _ in iter(int, 1) if finished() >= goal))
        assert finished() == goal
        return took

    def theirs():
        process = loop("theirs", "/bin/true", BURST)
        took = timed("theirs", process.stdout.readline)
        end(process)
        return took

    def bare():
        return seconds(f"seq {BURST} | xargs -P2 -n1 /bin/true", "alice")

    tranche, peer, floor = medians(ours, theirs, bare, rounds=5)
    compare("5,000 renamed files, 2 slots", "s", tranche, "inotifywait loop", peer)
    compare("5,000 renamed files, 2 slots", "s", tranche, "xargs -P2, with no files to watch", floor)


def arrival():
    start_queue()
    stamp = f"{HERE}/stamp {HERE}/fifo"
    sh(f"mkdir ours theirs; tranchectl trigger add arrival file -o path=ours -- {stamp}", "alice")
    process = loop("theirs", stamp, 10**6)
    tranche, peer = medians(
        *(lambda folder=folder: latency(f"rename new {folder}", "alice") for folder in ["ours", "theirs"]), rounds=5
    )
    end(process)
    compare("rename to first instruction", "ms", tranche, "inotifywait loop", peer)


def handled():
    start_queue()
    sh("mkdir full; cd full; seq -f orders-%g.csv 100000 | xargs touch", "alice")
    sh("tranchectl trigger add full file -o path=full -o settle=0 --hold checksum", "alice")
    while json.loads(sh("tranchectl --json status"))["counts"]["held"] < 100_000:
        time.sleep(0.2)

    def start():
        sh("tranchectl trigger disable full; sleep 0.3", "alice")
        return seconds("tranchectl trigger enable full", "alice")

    tranche, names, long = medians(start, lambda: seconds("ls full", "alice"), lambda: seconds("ls -l full", "alice"))
    compare("starting on 100,000 handled files", "s", tranche, "ls -l", long)
    compare("starting on 100,000 handled files", "s", tranche, "ls", names)


GROUPS = [burst, arrival, handled]

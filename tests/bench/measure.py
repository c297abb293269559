"""Tools for the groups. They run inside the container, as root, in a folder that anyone can write."""
import os
import statistics
import subprocess
import time
from pathlib import Path

ROUNDS = 7
HERE = Path.cwd()


def account(user):
    env = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "TS_SOCKET": f"{HERE}/{user}.sock", "TMPDIR": str(HERE)}
    return {"env": env, "user": user, "group": user, "extra_groups": ["tranche"]}


def sh(script, user="root"):
    return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True, check=True, **account(user)).stdout


def seconds(script, user="root"):
    """Timed by the shell itself, so that starting it does not count."""
    out = subprocess.run(
        ["bash", "-ec", f"start=$EPOCHREALTIME; {{ {script}; }} >/dev/null; echo $start $EPOCHREALTIME"],
        stdout=subprocess.PIPE,
        check=True,
        **account(user),
    ).stdout
    start, end = map(float, out.split())
    return end - start


def medians(*measures, rounds=ROUNDS):
    """Runs the measures in turn, round after round, so that a noisy moment falls on all of them."""
    results = [[] for _ in measures]
    for _ in range(rounds + 1):
        for result, measure in zip(results, measures):
            time.sleep(0.1)
            result.append(measure())
    return [statistics.median(result[1:]) for result in results]


def latency(how, user="root", count=60):
    """The median, in milliseconds. See latency.c."""
    if not (HERE / "fifo").exists():
        os.mkfifo(HERE / "fifo")
        os.chmod(HERE / "fifo", 0o666)
    return statistics.median(map(int, sh(f"./latency {count} {HERE}/fifo {how}", user).split())) / 1000


def start_queue(name="default", slots=2):
    Path(f"/etc/tranche/queues/{name}.conf").write_text(f"[Queue]\nSlots={slots}\n")
    sh(f"systemctl start tranche@{name}; tranchectl -q {name} jobs")


def daemon_status(field, name="default"):
    pid = sh(f"systemctl show --value -p MainPID tranche@{name}").strip()
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{field}:")[1].split()[0])


def row(work, ours, peer="", ratio=""):
    print(f"| {work} | {ours} | {peer} | {ratio} |", flush=True)


def compare(work, unit, ours, peer_name, peer):
    verdict = f"{peer / ours:.2f} x as fast" if ours <= peer else f"{ours / peer:.2f} x as long"
    row(work, f"{ours:.3g} {unit}", f"{peer_name}: {peer:.3g} {unit}", verdict)

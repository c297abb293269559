"""Kills the daemon and its workers at random moments under load, then checks every acknowledged batch."""
import collections
import random
import threading
import time

# Each attempt leaves its own record of how far it got.
WORK = '''echo "begin $TRANCHE_BATCH $TRANCHE_ATTEMPT" >>ledger; [ "${ITEM#* }" = 0 ] || sleep "0.0${ITEM#* }"
echo "end $TRANCHE_BATCH $TRANCHE_ATTEMPT" >>ledger; exit "${ITEM% *}"'''


def feed(queue, chance, acknowledged, enough):
    while not enough.is_set():
        status = queue.ctl("--json", "status", status=None)
        if status.returncode != 0 or '"waiting":0,' not in status.stdout and chance.random() < 0.8:
            continue
        codes = [chance.randrange(4) for _ in range(chance.randint(1, 30))]
        repeatable = chance.random() < 0.5
        result = queue.ctl(
            "submit",
            "--each",
            "-",
            f"--repeatable={repeatable}",
            "--",
            "sh",
            "-c",
            WORK,
            status=None,
            stdin="".join(f"{code} {chance.choice([0, 0, 1, 4])}\n" for code in codes),
        )
        if result.returncode == 0:
            for batch, code in zip(result.stdout.split(), codes, strict=True):
                assert acknowledged.setdefault(int(batch), (code, repeatable, result)) == (code, repeatable, result)


def workers_alone(queue):
    """Without their children, which look like them until they have become the command."""
    pids = queue.workers()
    table = queue.machine.run("ps", "-o", "pid=,ppid=", "-p", ",".join(map(str, pids)), status=None).stdout
    return [pid for pid, parent in map(str.split, table.splitlines()) if int(parent) not in pids]


def strike(queue, chance, workers_too, engine_too=False):
    target = chance.choice(["daemon", "daemon", "worker", "both"]) if workers_too else "daemon"
    workers = queue.workers() if engine_too else workers_alone(queue)
    if target != "daemon" and workers:
        queue.kill(
            *chance.sample(workers, chance.randint(1, len(workers))), name=chance.choice(["KILL", "KILL", "TERM"])
        )
    if target != "worker":
        queue.kill_daemon()
        time.sleep(chance.choice([0, 0, 0.05]))
        queue.start()


def run_under_fire(queue, request, kills, workers_too):
    seed = request.config.getoption("--seed")
    chance = random.Random(seed)
    queue.configure("Slots=3")
    acknowledged, enough = {}, threading.Event()
    feeder = threading.Thread(target=feed, args=(queue, random.Random(-seed), acknowledged, enough))
    feeder.start()
    try:
        for _ in range(kills):
            time.sleep(chance.uniform(0, 0.15))
            strike(queue, chance, workers_too)
        assert feeder.is_alive()
    finally:
        enough.set()
        feeder.join()
    queue.ctl("wait", "--all", timeout=600)

    ledger = collections.defaultdict(lambda: {"begin": [], "end": []})
    for line in (queue.work / "ledger").read_text().splitlines():
        event, batch, attempt = line.split()
        ledger[int(batch)][event].append(int(attempt))
    rows = {row["id"]: row for row in queue.json("list", "--all")}
    assert len(acknowledged) > kills and set(ledger) <= set(rows)
    for batch, (code, repeatable, _) in acknowledged.items():
        row, begun, ended = rows[batch], ledger[batch]["begin"], ledger[batch]["end"]
        assert len(begun) == len(set(begun)), row
        assert len(begun) <= 1 or (repeatable and workers_too), row
        if row["status"] == "interrupted":
            assert workers_too and not repeatable, row
        else:
            assert ended and ended[-1] == begun[-1], str(row)
            assert (row["status"], row["reason"]) == (
                ("functional-error", f"exited with status {code}") if code else ("finished", "")
            ), row
    counts = collections.Counter(row["status"] for row in rows.values())
    assert {status: count for status, count in queue.json("status")["counts"].items() if count} == counts
    print(f"seed {seed}: {kills} kills, {len(acknowledged)} acknowledged, {dict(counts)}")


def test_killing_the_daemon_costs_no_outcome(queue, request):
    run_under_fire(queue, request, 300 if request.config.getoption("--long") else 15, workers_too=False)


def test_killing_anything_gives_only_true_outcomes(queue, request):
    run_under_fire(queue, request, 1000 if request.config.getoption("--long") else 30, workers_too=True)


def test_a_step_is_repeated_only_if_it_was_cut_off_and_someone_asked(queue, request):
    chance = random.Random(request.config.getoption("--seed"))
    batch = queue.job(
        """
        steps:
          - for-each:
              range: 1..50000
              parallel: 2
              steps:
                - {name: copy, repeatable: true, shell: "test -e gate || sleep 0.00$(($ITEM % 9))"}
                - {name: pay, shell: "echo $ITEM >>trace"}
                - set-state:
                    paid: coalesce(state.paid, 0) + 1
                - if: file_exists('gate')
                  exit: {status: finished, message: "${state.paid}"}
        """
    )
    doubtful = collections.Counter()

    def restart_if_interrupted():
        if queue.statuses(batch) != ["interrupted"]:
            return
        doubtful.update(
            name[4:-1]
            for name, step in queue.steps(batch).items()
            if name.startswith("pay[") and step["status"] == "interrupted"
        )
        queue.ctl("restart", batch)

    for _ in range(300 if request.config.getoption("--long") else 30):
        time.sleep(chance.uniform(0, 0.15))
        strike(queue, chance, True, engine_too=True)
        restart_if_interrupted()
    queue.open_gate()
    while queue.outcome(batch)[0] == "interrupted":
        restart_if_interrupted()
    assert queue.outcome(batch)[0] == "finished"
    paid = collections.Counter(queue.trace())
    # The exit may stop the other turn halfway.
    assert len(paid) > 10 and max(map(int, paid)) - len(paid) <= 1
    assert all(count <= 1 + doubtful[item] for item, count in paid.items())
    counted = sum(step["kind"] == "set-state" and step["status"] == "finished" for step in queue.steps(batch).values())
    assert counted - 1 <= int(queue.outcome(batch)[1]) <= counted

"""The queue's repository of jobs, and changing a trigger."""
import sqlite3

from harness.machine import until

FIRST = "# größer\nparams: {WHO: {default: you}}\nsteps:\n  - set-state: {n: 'coalesce(state.n, 0) + 1'}\n"
SAYS = "  - run: [echo, '%s ${WHO} ${state.n}']\n"


def save(queue, word, *more, **options):
    return queue.ctl("job", "save", queue.job_file(FIRST + SAYS % word, "greet.yaml"), *more, **options).stdout


def said(queue, batch, **options):
    queue.wait(batch, **options)
    return queue.logs(batch, **options)


def test_versions_are_kept_and_submitted_by_name(every_queue):
    queue = every_queue
    assert [save(queue, "hello"), save(queue, "hello")] == ["1\n", "1\n"]
    held = queue.submit("--hold", "greet", "who=Ann")
    queue.ctl("trigger", "add", "t", "schedule", "-ocalendar=yearly", "greet")
    assert save(queue, "bye", "--comment", "shorter") == "2\n"
    queue.restart()
    queue.ctl("release", held)
    assert said(queue, held) == "hello Ann 1\n" and said(queue, queue.submit("greet")) == "bye you 2\n"
    assert said(queue, queue.each(["x"], "greet", "WHO={}")[0]) == "bye x 3\n"
    assert said(queue, int(queue.ctl("trigger", "fire", "t").stdout)) == "bye you 4\n"
    assert "WHAT" in queue.refused("submit", "greet", "WHAT=1")

    assert queue.ctl("job", "export", "greet", 1).stdout == FIRST + SAYS % "hello"
    history = queue.json("job", "history", "greet")
    assert [(row["version"], row["comment"]) for row in history] == [(1, ""), (2, "shorter")]
    assert queue.json("job") == history[1:]
    assert "no version 3" in queue.refused("job", "export", "greet", 3)
    assert "the trigger t submits it" in queue.refused("job", "remove", "greet")
    queue.ctl("trigger", "remove", "t")
    queue.ctl("job", "remove", "greet")
    assert "there is no job" in queue.refused("submit", "greet") and queue.json("job", "list") == []


def test_a_saved_job_is_its_owners_alone(system):
    save(system, "mine", "checksum")
    assert said(system, system.submit("checksum")) == "mine you 1\n"
    assert "sha256" in system.wait(system.submit("checksum", "FILE=/etc/hosts", user="bob"), user="bob")["outputs"]
    for user in ["bob", "root"]:
        assert "you have saved no job" in system.refused("job", "export", "checksum", user=user)
        assert "you have saved no job" in system.refused("job", "remove", "checksum", user=user)
    assert "may not submit" in system.refused("job", "save", "greet.yaml", user="carol")


def test_the_queue_checks_what_is_saved(queue):
    for name, text, cause in [
        ("a", "steps:\n  - rnu: [id]", 'a:2: unknown key or step type \\"rnu\\"'),
        ("a", "user: root\nsteps: [run: [id]]", "installed"),
        ("a", "", "a:"),
        ("a.yaml", "steps: [run: [id]]", "name has up to"),
        ("command", "steps: [run: [id]]", "name has up to"),
    ]:
        refusal = queue.busctl("call", "", "io.tranche.Queue1", "SaveJob", "sss", name, text, "", status=1).stderr
        assert cause.replace("\\", "") in refusal
    assert queue.json("job", "list") == []


def test_a_changed_trigger_keeps_its_state_and_its_command(queue):
    queue.machine.sh("mkdir in; touch in/a.csv in/b.txt", user=queue.user)
    words = ["trigger", "add", "t", "file", "-opath=in", "-omatch=*.csv", "-osettle=50ms", "--", "echo", "{}"]
    path = f"/trigger/{queue.json(*words)['id']}"
    until(lambda: queue.statuses() == ["finished"])
    queue.call(path, "Trigger1", "Change", "a{sv}a{sv}a{sv}", 2, "path", "s", "in", "settle", "s", "50ms", 0, 0)
    until(lambda: queue.statuses() == ["finished"] * 2)
    assert queue.logs(2).endswith("/in/b.txt\n")
    assert [row[1:] for row in queue.call("", "Queue1", "ListOutcomes")[0]] in (
        [["finished", 2]],
        [["finished", 1]] * 2,
    )


def test_a_store_of_the_first_format_is_migrated(private):
    batches = [private.submit("--wait", "--", "true"), private.submit("--hold", "--", "true")]
    private.stop()
    with sqlite3.connect(next(private.state.glob("*.db"))) as store:
        store.executescript(
            """DROP TABLE saved_jobs; DROP TABLE outcomes; DROP TABLE tokens; DROP TABLE alerts; DROP TABLE letters;
            CREATE TABLE old AS SELECT status, owner, batches FROM counts; DROP TABLE counts;
            ALTER TABLE batches DROP place; ALTER TABLE batches DROP fence;
            ALTER TABLE old RENAME TO counts; PRAGMA user_version = 1"""
        )
    store.close()
    private.start()
    counts = private.json("status")["counts"]
    assert private.statuses(*batches) == ["finished", "held"] and (counts["finished"], counts["held"]) == (1, 1)
    assert save(private, "hello") == "1\n"

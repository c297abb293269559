"""Who may do what, as ordinary users under real polkit."""
import xml.etree.ElementTree as tree

import pytest

from harness.machine import REPOSITORY, until

DENIED = {"org.freedesktop.DBus.Error.AccessDenied", "org.freedesktop.DBus.Error.InteractiveAuthorizationRequired"}
EVERYONE, MEMBERS, OWNER, ROOT = "alice bob carol root", "alice bob root", "alice root", "root"
TRUE = '{"argv": ("as", ["true"]), "hold": ("b", True)}'
# Each method's arguments, and who may call it. The batch and the trigger are alice's.
METHODS = {
    "Queue1.Submit": (f'"sa{{sv}}a{{sv}}", "command", {{}}, {TRUE}', MEMBERS),
    "Queue1.SubmitCommand": ('"asa{sv}", ["true"], {}', MEMBERS),
    "Queue1.SubmitMany": (f'"a(sa{{sv}}a{{sv}})a{{sv}}", [("command", {{}}, {{}})], {TRUE}', MEMBERS),
    "Queue1.SubmitEach": (f'"sa{{sv}}a{{sv}}ay", "command", {{}}, {TRUE}, b"x\\0"', MEMBERS),
    "Queue1.ListBatches": ('"a{sv}tu", {}, 0, 0', EVERYONE),
    "Queue1.ControlBatches": ('"sa{sv}t", "hold", {"owner": ("s", "alice")}, 0', OWNER),
    "Queue1.AddTrigger": (f'"ssa{{sv}}sa{{sv}}a{{sv}}", "t", "batch", {{}}, "command", {{}}, {TRUE}', MEMBERS),
    "Queue1.ListTriggers": ("None", EVERYONE),
    "Queue1.FindTrigger": ('"s", "alice/own"', EVERYONE),
    "Queue1.ListTriggerTypes": ("None", EVERYONE),
    "Queue1.ListServices": ("None", EVERYONE),
    "Queue1.ListStatistics": ("None", EVERYONE),
    "Queue1.ListOutcomes": ("None", EVERYONE),
    "Queue1.ListSlots": ('"a{sv}", {"calendar": ("s", "daily")}', EVERYONE),
    "Queue1.SaveJob": ('"sss", "own", "steps: [run: [id]]", ""', MEMBERS),
    # These see only the caller's own. See test_saved_jobs.py.
    "Queue1.ListSavedJobs": ("None", EVERYONE),
    "Queue1.ListJobVersions": ('"s", "own"', EVERYONE),
    "Queue1.ExportJob": ('"su", "own", 0', EVERYONE),
    "Queue1.RemoveJob": ('"s", "own"', EVERYONE),
    "Queue1.CreateToken": ('"sa{sv}", "t", {}', EVERYONE),
    "Queue1.ListTokens": ("None", EVERYONE),
    "Queue1.RevokeToken": ('"s", "t"', EVERYONE),
    "Queue1.Tick": ("None", ROOT),
    "Queue1.ListJobs": ("None", EVERYONE),
    "Queue1.ListPlugins": ("None", EVERYONE),
    "Queue1.ListApprovals": ('"t", 0', EVERYONE),
    "Queue1.Describe": ("None", EVERYONE),
    "Queue1.WaitIdle": ("None", EVERYONE),
    "Queue1.Pause": ("None", ROOT),
    "Queue1.Drain": ("None", ROOT),
    "Queue1.Resume": ("None", ROOT),
    "Queue1.Set": ('"a{sv}", {"Slots": ("u", 2)}', ROOT),
    "Queue1.Reload": ("None", ROOT),
    "Queue1.Backup": ("None", ROOT),
    "Batch1.Wait": ("None", EVERYONE),
    "Batch1.Describe": ("None", OWNER),
    "Batch1.OpenLog": ('"a{sv}", {}', OWNER),
    "Batch1.Abort": ("None", OWNER),
    "Batch1.Hold": ("None", OWNER),
    "Batch1.Release": ("None", OWNER),
    "Batch1.SetPriority": ('"i", 0', OWNER),
    "Batch1.Restart": ("None", OWNER),
    "Batch1.RestartWith": ('"a{sv}a{sv}", {}, {}', OWNER),
    "Batch1.ListSteps": ("None", OWNER),
    "Batch1.ListStepsAfter": ('"s", ""', OWNER),
    # These first say that nothing awaits approval. See test_approvals.py.
    "Batch1.Approve": ('"ss", "", ""', EVERYONE),
    "Batch1.Reject": ('"ss", "", ""', EVERYONE),
    "Batch1.Remove": ("None", OWNER),
    "Job1.Submit": ('"a{sv}a{sv}", {"FILE": ("s", "/x")}, {}', MEMBERS),
    "Trigger1.Describe": ("None", OWNER),
    "Trigger1.Explain": ('"ay", b"x"', OWNER),
    "Trigger1.Change": ('"a{sv}a{sv}a{sv}", {"calendar": ("s", "2098-01-01")}, {}, {}', "alice"),
    "Trigger1.Disable": ("None", OWNER),
    "Trigger1.Enable": ("None", OWNER),
    "Trigger1.Fire": ("None", OWNER),
    "Trigger1.FireWith": ('"a{sv}", {}', OWNER),
    "Trigger1.Backfill": ('"tt", 1, 2', OWNER),
    "Trigger1.Remove": ("None", OWNER),
    # Last, since a wrong token leaves the connection with no rights. See test_gateway.py.
    "Queue1.Authenticate": ('"s", "none"', EVERYONE),
}


def test_every_method_has_a_row():
    declared = {
        f"{interface.get('name').split('.')[-1]}.{method.get('name')}"
        for file in REPOSITORY.glob("dbus/*.xml")
        for interface in tree.parse(file).iter("interface")
        for method in interface.iter("method")
    }
    assert declared == set(METHODS)


def test_each_method_as_each_kind_of_user(both_buses):
    queue = both_buses
    for user in ["carol", "bob", "alice", "root"]:
        paths = {"Queue1": "", "Batch1": f"/batch/{queue.submit('--wait', '--', 'true')}", "Job1": "/job/checksum"}
        trigger = queue.json("trigger", "add", f"for-{user}", "schedule", "-ocalendar=2099-01-01", "--", "true")
        paths["Trigger1"] = f"/trigger/{trigger['id']}"
        calls = [
            f'call("{name.split(".")[1]}", {arguments}, path="{paths[name.split(".")[0]]}",'
            f' interface="{name.split(".")[0]}")'
            for name, (arguments, _) in METHODS.items()
        ]
        results = queue.client(f"done([{', '.join(calls)}])", user=user)
        for (name, (_, allowed)), result in zip(METHODS.items(), results, strict=True):
            denied = isinstance(result, dict) and result["error"] in DENIED
            assert denied == (user not in allowed.split()), (user, name, result)


def test_each_batch_runs_as_its_user_and_no_other_can_read_it(both_buses):
    queue = both_buses
    script = 'id -un; id -Gn; echo "$TOKEN"; exit 3'
    batches = {user: queue.sh(script, "PARAM=hush", user=user, env={"TOKEN": "hush"}) for user in ["alice", "bob"]}
    for user, other in [("alice", "bob"), ("bob", "alice")]:
        queue.wait(batches[user], user=user)
        assert queue.logs(batches[user], user=user) == f"{user}\n{user} tranche\nhush\n"
        for verb in ["show", "logs", "abort", "restart", "remove", "hold"]:
            assert "it takes the polkit action" in queue.refused(verb, batches[user], user=other)
        row = next(row for row in queue.json("list", "--all", user=other) if row["id"] == batches[user])
        assert (row["owner"], row["status"], row["reason"], row["summary"]) == (user, "functional-error", "", "")
        assert queue.journal(f"TRANCHE_BATCH={batches[user]}", user=other) == []
    assert queue.json("remove", "--all", user="bob") == {"done": 1, "skipped": 0}
    assert "hush" not in queue.machine.sh(
        "cat /run/systemd/transient/*; ps axww; systemctl show 'tranche*'", user="carol"
    )
    assert "Permission denied" in queue.machine.run("ls", "/var/lib/tranche/test", user="alice", status=2).stderr
    assert "membership of the group tranche" in queue.refused("submit", "--", "true", user="carol")


def test_a_priority_above_0_takes_a_right(system):
    assert "manage-batches" in system.refused("submit", "--priority", 1, "--", "true")
    batch = system.submit("--hold", "--priority", -5, "--", "true")
    system.ctl("priority", 0, batch)
    assert "manage-batches" in system.refused("priority", 1, batch)
    smuggled = system.client(
        """done(call("SubmitMany", "a(sa{sv}a{sv})a{sv}",
        [("command", {}, {}), ("command", {}, {"priority": ("i", 1)})], {"argv": ("as", ["true"])}))"""
    )
    assert smuggled["error"] in DENIED and system.statuses() == ["held"]


def test_polkit_rules_see_the_queue_and_the_job(both_buses):
    queue = both_buses
    queue.machine.add_polkit_rule(
        """
        if (subject.user == "carol" && action.lookup("queue") == "test" && action.lookup("job") == "checksum")
            return polkit.Result.YES;
        if (subject.user == "bob" && action.id == "io.tranche.manage-queue")
            return polkit.Result.YES;"""
    )
    clients = [queue.ctl_start("submit", "--wait", "checksum", "FILE=/etc/hosts", user="carol") for _ in range(12)]
    assert [client.wait(30) for client in clients] == [0] * 12
    assert "may not submit" in queue.refused("submit", "--", "true", user="carol")
    queue.ctl("pause", user="bob")
    assert "only root" in queue.refused("backup", "copy", user="bob")
    readable, private = queue.submit("checksum", "FILE=x"), queue.submit("--", "true")
    queue.ctl("abort", readable, user="carol")
    assert queue.show(readable, user="carol")["reason"] == "aborted by carol"
    queue.refused("show", private, user="carol")


def test_without_polkit_the_answer_is_no(system):
    system.systemctl("mask", "--now", "polkit")
    assert "may not submit" in system.refused("submit", "--", "true", user="carol")
    system.submit("--wait", "--", "true")


@pytest.mark.parametrize(
    "change, reason",
    [
        ("gpasswd -d alice tranche", "alice may no longer submit to this queue"),
        ("chmod 0 /etc/shadow; chage -E 2020-01-01 alice", "the account alice has expired"),
        ("chmod 640 /etc/shadow; chage -E 2020-01-01 alice", "the account alice has expired"),
        ("sed -i /^alice:/d /etc/passwd", "there is no account with the uid 1000"),
    ],
)
def test_nothing_starts_with_a_right_that_is_gone(system, change, reason):
    system.submit("--wait", "--", "true")
    system.manage("pause")
    waiting = system.each("ab", "--", "touch", "ran")
    system.machine.sh(change)
    system.manage("resume")
    assert [system.outcome(batch, user="root") for batch in waiting] == [("technical-error", reason)] * 2
    assert not (system.work / "ran").exists()
    system.submit("--wait", "--", "true", user="bob")


def test_a_polkit_rule_is_asked_again_at_the_start(system):
    system.machine.add_polkit_rule('if (action.id == "io.tranche.submit") return polkit.Result.YES;')
    system.submit("--wait", "--", "true", user="carol")
    batch = system.submit("--at", "+1s", "--hold", "--", "true", user="carol")
    system.machine.add_polkit_rule("")
    system.ctl("release", batch, user="carol")
    assert system.outcome(batch, user="carol") == ("technical-error", "carol may no longer submit to this queue")
    assert "may not submit" in system.refused("restart", batch, user="carol")


def test_a_warm_worker_does_not_keep_an_old_group(system):
    system.machine.sh("groupadd payroll; gpasswd -a alice payroll")
    assert "payroll" in system.ctl("submit", "--follow", "--", "id").stdout
    system.machine.sh("gpasswd -d alice payroll")
    assert "payroll" not in system.ctl("submit", "--follow", "--", "id").stdout


def test_the_submit_group_is_a_setting(system):
    system.configure("SubmitGroup=carol")
    system.submit("--wait", "--", "true", user="carol")
    assert "membership of the group carol" in system.refused("submit", "--", "true")


def test_logs_ignore_lines_that_others_wrote(system):
    batch = system.sh("echo real", "--wait")
    entry = system.journal(f"TRANCHE_BATCH={batch}", "TRANCHE_STREAM=stdout")[0]
    fields = {name: value for name, value in entry.items() if name.startswith("TRANCHE_")}
    for user, token in [("bob", fields["TRANCHE_TOKEN"]), ("alice", "1")]:
        forged = {**fields, "MESSAGE": "forged", "TRANCHE_LINE": "2", "TRANCHE_TOKEN": token}
        system.machine.run("logger", "--journald", stdin="".join(f"{k}={v}\n" for k, v in forged.items()), user=user)
    assert len(system.journal(f"TRANCHE_BATCH={batch}", "TRANCHE_STREAM=stdout")) == 3
    assert system.logs(batch) == "real\n"


def test_logs_work_for_a_user_who_cannot_open_the_journal(system):
    system.machine.sh("useradd --system --groups tranche etl")
    batch = system.sh("echo mine", "--wait", user="etl")
    assert "mine" not in system.machine.run("journalctl", "-q", "-o", "cat", user="etl", status=None).stdout
    assert system.logs(batch, user="etl") == "mine\n"


def test_without_systemd_only_the_daemons_own_user_is_served(system):
    daemon = system.machine.start("/usr/lib/tranche/tranched", "byhand")
    line = ["tranchectl", "-q", "byhand", "submit", "--follow", "--", "id", "-un"]
    until(lambda: system.machine.run("tranchectl", "-q", "byhand", "status", status=None).returncode == 0)
    assert system.machine.run(*line).stdout == "1\nroot\n"
    assert "can run batches only as uid 0" in system.machine.run(*line, user="alice", status=2).stderr
    assert daemon.poll() is None

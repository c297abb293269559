"""Batches that wait for a person."""
from harness.machine import until

GATED = """
    steps:
      - shell: echo before >>trace
      - name: ask
        approve: {message: "Pay ${6 * 7}?"%s}
      - run: [sh, -c, 'echo "$@" >>trace', sh, "${steps.ask.approver}", "${steps.ask.comment}"]
    """


def test_a_group_member_approves_and_never_the_submitter(both_buses):
    queue = both_buses
    queue.configure("Slots=1\nKeepFor=0")
    batch = queue.job(GATED % ", group: tranche")
    queue.reach("awaiting-approval", batch)
    queue.ctl("submit", "--wait", "--", "true")
    queue.restart()
    queue.configure("Slots=1")
    assert [row["message"] for row in queue.json("approvals", user="bob")] == ["Pay 42?"]
    assert queue.json("approvals", user="carol") == []
    for user in ["alice", "carol"]:
        queue.refused("approve", batch, user=user)
        assert queue.statuses(batch) == ["awaiting-approval"]
    queue.ctl("approve", "--comment", "checked", batch, user="bob")
    queue.refused("approve", batch, user="bob")
    assert queue.outcome(batch) == ("finished", "") and queue.trace() == ["before", "bob", "checked"]
    step = queue.steps(batch)["ask"]
    assert (step["approver"], step["comment"]) == ("bob", "checked") and step["decided_at"] > step["started_at"]


def test_with_no_group_the_owner_approves_after_a_reboot(system):
    batch = system.job(GATED % "")
    system.reach("awaiting-approval", batch)
    system.machine.reboot()
    system.refused("approve", batch, user="bob")
    system.ctl("approve", batch)
    assert system.outcome(batch) == ("finished", "") and system.trace() == ["before", "alice"]


def test_rejection_expiry_and_abort_have_their_paths(queue):
    job = """
        steps:
          - try: [approve: {message: "Sure?"%s}]
            catch: [run: [sh, -c, 'echo $0 >>trace', "${error.code}"]]
            finally: [shell: echo end >>trace]
        """
    for verb in ["reject", "abort"]:
        batch = queue.job(job % "")
        queue.reach("awaiting-approval", batch)
        queue.ctl(verb, batch)
        status = queue.outcome(batch)[0]
    assert status == "aborted"
    queue.wait(queue.job(job % ", expires: 300ms"))
    assert queue.trace() == ["rejected", "end", "end", "expired", "end"]


def test_concurrent_steps_finish_first_and_a_trigger_announces_it(private):
    private.ctl("trigger", "add", "tell", "batch", "-ostatus=awaiting-approval", "--", "sh", "-c", "echo told >>trace")
    batch = private.job("steps: [parallel: [shell: sleep 0.3; echo slow >>trace, approve: {message: Sure}]]")
    until(lambda: private.trace() == ["slow", "told"])
    private.ctl("approve", batch)
    assert private.outcome(batch) == ("finished", "") and private.trace() == ["slow", "told"]


def test_polkit_can_name_an_approver_but_not_the_submitter(system):
    batch = system.job(GATED % ", group: root")
    system.reach("awaiting-approval", batch)
    system.refused("approvals", batch, user="carol")
    system.machine.add_polkit_rule('if (action.id == "io.tranche.approve") return polkit.Result.YES;')
    assert "Pay 42?" in system.ctl("approvals", batch, user="carol").stdout
    assert "never for the submitter" in system.refused("approve", batch)
    system.ctl("approve", batch, user="carol")
    assert system.outcome(batch) == ("finished", "") and system.trace() == ["before", "carol"]


def test_each_branch_and_item_has_its_own_request(private):
    batch = private.job(
        """
        steps:
          - for-each:
              items: [a, b]
              steps:
                - parallel: [{name: cost, approve: {message: "${item}?"}}, {name: law, approve: {message: Legal}}]
                - shell: echo $ITEM >>trace
        """
    )
    private.reach("awaiting-approval", batch)
    assert "name one of the steps" in private.refused("approve", batch)
    for verb, step in [("approve", "law[a]"), ("approve", "cost[a]"), ("approve", "law[b]"), ("reject", "cost[b]")]:
        private.reach("awaiting-approval", batch)
        private.ctl(verb, "--step", step, "--comment", "too dear", batch)
    assert "too dear" in private.outcome(batch)[1] and private.trace() == ["a"]


def test_an_approval_does_not_stand_for_other_parameters(private):
    batch = private.job(
        """
        params: {SUM: integer}
        steps:
          - shell: test $SUM -gt 0
          - approve: {message: "Pay ${SUM}?"}
          - shell: test $SUM -gt 99
        """,
        "SUM=0",
    )
    private.wait(batch)
    private.ctl("restart", batch, "SUM=1")
    private.reach("awaiting-approval", batch)
    private.ctl("approve", batch)
    assert private.outcome(batch)[0] == "functional-error"
    assert "--fresh" in private.refused("restart", batch, "SUM=1000")
    private.ctl("restart", "--fresh", batch, "SUM=1000")
    until(lambda: [row["message"] for row in private.json("approvals")] == ["Pay 1000?"])


def test_a_request_lapses_when_another_branch_fails(private):
    batch = private.job("steps: [parallel: [shell: test -e gate, {name: ask, approve: {message: Sure}}]]")
    assert private.outcome(batch)[0] == "functional-error"
    assert private.steps(batch)["ask"]["status"] == "waiting" and private.json("approvals") == []
    private.open_gate()
    private.ctl("restart", batch)
    private.reach("awaiting-approval", batch)

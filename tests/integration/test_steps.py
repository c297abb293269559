"""What each kind of step does, and what a restart does again."""
import pytest

from harness.machine import until

WAIT = "while [ ! -e gate ]; do sleep 0.02; done"


def say(word):
    return f"{{shell: 'echo {word} >>trace'}}"


def test_a_restart_keeps_outputs_parameters_and_the_definition(every_queue):
    queue = every_queue
    batch = queue.job(
        """
        params: {WHO: string}
        steps:
          - name: one
            shell: echo one >>trace; echo N=42 >>"$TRANCHE_OUTPUT"
          - name: two
            env: {N: "${steps.one.N}"}
            shell: echo "$N-$WHO" >>trace; test -e gate
        """,
        "WHO=me",
    )
    assert queue.outcome(batch)[0] == "functional-error"
    queue.restart()
    queue.job_file("steps: [{run: ['false']}]")
    queue.open_gate()
    queue.ctl("restart", batch, cwd="/")
    assert queue.outcome(batch) == ("finished", "")
    assert queue.trace() == ["one", "42-me", "42-me"]
    assert queue.steps(batch)["one"]["outputs"] == {"N": "42"}
    queue.ctl("restart", "--fresh", batch, "WHO=you")
    assert queue.outcome(batch) == ("finished", "") and queue.trace()[3:] == ["one", "42-you"]


def test_only_the_failed_branch_or_item_runs_again(queue):
    batch = queue.job(
        f"""
        steps:
          - parallel: [{say("good")}, {{shell: 'echo bad >>trace; test -e gate'}}]
          - for-each:
              items: [a, b, c]
              steps: [{{shell: 'echo $ITEM >>trace; test $ITEM != b -o -e second'}}]
          - for-each: {{items: [], steps: [{say("never")}]}}
          - {say("publish")}
        """
    )
    assert queue.outcome(batch)[0] == "functional-error" and sorted(queue.trace()) == ["bad", "good"]
    for gate, status, trace in [("gate", "functional-error", "bad a b c"), ("second", "finished", "b publish")]:
        (queue.work / "trace").unlink()
        queue.open_gate(gate)
        queue.ctl("restart", batch)
        assert queue.outcome(batch)[0] == status and queue.trace() == trace.split()


def test_choose_while_and_until(queue):
    guards = ", ".join(f"{{when: N + {n} >= 5, steps: [{say(n)}]}}" for n in range(1, 8))
    job = f"""
        params: {{N: integer}}
        steps:
          - choose: [{guards}]
          - while: {{test: "false", steps: [{say("while")}]}}
          - until: {{test: "true", steps: [{say("until")}]}}
        """
    for n in [0, -9]:
        assert queue.outcome(queue.job(job, f"N={n}")) == ("finished", "")
    assert queue.trace() == ["5", "until", "until"]
    status, reason = queue.outcome(queue.job("steps: [{while: {test: 'true', max: 3, steps: [run: ['true']]}}]"))
    assert status == "functional-error" and "3" in reason


@pytest.mark.parametrize("code, trace", [(0, "end"), (4, "A4 end"), (9, "B9 end")])
def test_catch_and_finally(queue, code, trace):
    batch = queue.job(
        f"""
        steps:
          - try: [{{shell: exit {code}}}]
            catch:
              - on: [3, 4]
                steps: [{{env: {{E: "${{error.code}}"}}, shell: 'echo A$E >>trace'}}]
              - steps: [{{env: {{E: "${{error.code}}"}}, shell: 'echo B$E >>trace'}}]
            finally: [{say("end")}]
        """
    )
    assert queue.outcome(batch)[0].startswith("finished") and queue.trace() == trace.split()


def test_finally_runs_after_an_abort_under_its_own_deadline(queue):
    batch = queue.job(
        f"""
        steps:
          - try: [{{shell: 'echo in >>trace; sleep 600', rollback: [{say("undo")}]}}]
            catch: [{say("caught")}]
            finally: [{{shell: 'echo end >>trace; sleep 600'}}]
            finally-timeout: 1s
          - {say("later")}
        """
    )
    until(queue.trace)
    queue.ctl("abort", batch)
    assert queue.outcome(batch)[0] == "aborted" and queue.trace() == ["in", "undo", "end"]
    until(lambda: not queue.pids("sleep"))


def test_retry_timeout_rollback_and_going_on(queue):
    batch = queue.job(
        f"""
        steps:
          - shell: echo try >>trace; test $(grep -c try trace) = 3
            retry: {{times: 5, delay: 10ms}}
            rollback: [{say("undo")}]
          - {{name: slow, run: [sleep, 600], timeout: 100ms, on-failure: continue}}
          - {{if: steps.slow.error = 'timeout', shell: echo late >>trace}}
          - {{name: not, if: steps.slow.status = 'finished', shell: echo never >>trace}}
        """
    )
    assert queue.outcome(batch)[0] == "finished-with-warnings"
    assert queue.trace() == "try undo try undo try late".split()
    assert queue.steps(batch)["not"]["status"] == "skipped"


def test_parallel_keeps_its_limit_and_its_needs(queue):
    turn = "{shell: 'echo + >>trace; sleep 0.1; echo - >>trace'}"
    batch = queue.job(
        f"""
        steps:
          - {{parallel: [{turn}, {turn}, {turn}, {turn}, {turn}], limit: 2}}
          - parallel:
              - {{name: c, needs: [a, b], shell: echo c >>trace}}
              - {{name: a, shell: '{WAIT}; echo a >>trace'}}
              - {{name: b, shell: echo b >>trace; touch gate}}
        """
    )
    assert queue.outcome(batch) == ("finished", "")
    trace = queue.trace()
    assert max(trace[:n].count("+") - trace[:n].count("-") for n in range(11)) == 2 and trace[10:] == list("bac")


def test_for_each_over_a_range_dates_files_and_an_output(queue):
    for name in ["b 1.csv", "a.csv", "c.txt"]:
        (queue.work / name).touch()
    body = "steps: [{run: [echo, '${item}']}]"
    batch = queue.job(
        f"""
        steps:
          - for-each: {{range: 8..10, {body}}}
          - for-each: {{range: 2024-02-28..2024-03-01, {body}}}
          - for-each: {{files: "*.csv", steps: [{{run: [echo, "${{basename(item)}}"]}}]}}
          - {{name: list, shell: 'printf "L+=x y\\nL+=z\\n" >>$TRANCHE_OUTPUT'}}
          - for-each: {{output: steps.list.L, {body}}}
        """
    )
    assert queue.outcome(batch) == ("finished", "")
    assert queue.logs(batch).splitlines() == "8,9,10,2024-02-28,2024-02-29,2024-03-01,a.csv,b 1.csv,x y,z".split(",")


def test_exit_lets_concurrent_steps_finish_and_starts_no_more(queue):
    batch = queue.job(
        f"""
        steps:
          - parallel:
              - shell: touch gate; sleep 0.3; echo slow >>trace
              - steps: [{{shell: '{WAIT}'}}, {{exit: {{status: finished-with-warnings, message: enough}}}}]
          - {say("never")}
        """
    )
    assert queue.outcome(batch) == ("finished-with-warnings", "enough") and queue.trace() == ["slow"]


def test_a_payment_that_was_cut_off_is_not_sent_again_unasked(queue):
    batch = queue.job(f"steps: [{say('first')}, {{name: pay, shell: 'echo pay >>trace; {WAIT}'}}]")
    until(lambda: "pay" in queue.trace())
    queue.stop()
    queue.kill(*queue.workers(), *queue.pids("sh"))
    queue.start()
    assert queue.outcome(batch)[0] == "interrupted" and queue.trace() == ["first", "pay"]
    assert queue.steps(batch)["pay"]["status"] == "interrupted"
    queue.open_gate()
    queue.ctl("restart", batch)
    assert queue.outcome(batch) == ("finished", "") and queue.trace() == ["first", "pay", "pay"]


def test_after_a_power_cut_only_repeatable_steps_go_on(system):
    job = f"steps: [{say('first')}, {{repeatable: %s, shell: 'echo %s >>trace; {WAIT}'}}]"
    system.configure("Slots=2")
    payment, copy = system.job(job % ("no", "pay")), system.job(job % ("yes", "copy"))
    until(lambda: len(system.trace()) == 4)
    system.machine.power_off(cut=True)
    system.open_gate()
    system.machine.boot()
    assert (system.outcome(payment)[0], system.outcome(copy)[0]) == ("interrupted", "finished")
    assert sorted(system.trace()) == ["copy", "copy", "first", "first", "pay"]


def test_an_abort_ends_a_pause_and_a_restart_takes_up_the_loop(queue):
    batch = queue.job(
        """
        steps:
          - until:
              test: index = 3
              steps:
                - shell: echo $N >>trace; test $N != 2 -o -e gate
                  env: {N: "${index}"}
                  retry: {times: 1, delay: 1h}
        """
    )
    until(lambda: "trying again" in queue.logs(batch))
    queue.ctl("abort", batch)
    assert queue.outcome(batch)[0] == "aborted"
    queue.open_gate()
    queue.ctl("restart", batch)
    assert queue.outcome(batch) == ("finished", "") and queue.trace() == ["1", "2", "2", "3"]


def test_steps_go_on_while_the_daemon_is_replaced(queue):
    batch = queue.job("steps: [{for-each: {range: 1..300, parallel: 3, steps: [{shell: echo $ITEM >>trace}]}}]")
    for seen in [1, 100, 200]:
        until(lambda: len(queue.trace()) >= seen)
        queue.kill_daemon()
        queue.start()
    assert queue.outcome(batch) == ("finished", "") and sorted(map(int, queue.trace())) == list(range(1, 301))


def test_state_is_safe_under_concurrent_runs(queue):
    queue.configure("Slots=4")
    job = """
        steps:
          - for-each:
              range: 1..10
              steps:
                - set-state:
                    n: coalesce(state.n, 0) + 1
        outputs: {n: state.n}
        """
    batches = [queue.job(job) for _ in range(4)]
    assert max(int(queue.wait(batch)["outputs"]["n"]) for batch in batches) == 40


def test_no_value_becomes_code(queue):
    value = "$(touch made) `touch made`; ${1 + 1} 'a\" *\n- run: [touch, made]"
    batch = queue.job(
        """
        params: {V: string}
        steps:
          - run: [sh, -c, 'printf %s "$1" >first', sh, "${V}"]
          - shell: printf %s "${V}" >second
        """,
        f"V={value}",
    )
    assert queue.outcome(batch) == ("finished", "") and not (queue.work / "made").exists()
    assert (queue.work / "first").read_text() == (queue.work / "second").read_text() == value


def test_a_secret_reaches_the_step_and_nothing_else(private):
    (private.work / "token").write_text("hush\n")
    job = """
        params: {TOKEN: secret}
        steps: [shell: echo "$TOKEN" >>trace, run: [echo, "${TOKEN}"]]
        """
    batch = private.job(job, "TOKEN=token")
    assert "hush" not in str(private.wait(batch)) + private.logs(batch) and private.trace() == ["hush"]
    assert not any(b"hush" in file.read_bytes() for file in private.state.rglob("*") if file.is_file())


def test_the_tree_is_live_and_lines_carry_their_step(system):
    batch = system.job(f"steps: [{{name: a, run: [echo, hi]}}, {{name: b, shell: '{WAIT}'}}, {{name: c, run: [id]}}]")
    until(lambda: [step["status"] for step in system.steps(batch).values()] == ["finished", "running", "waiting"])
    assert "running" in str(system.call(f"/batch/{batch}", "Batch1", "ListSteps"))
    system.open_gate()
    system.wait(batch)
    assert [entry["MESSAGE"] for entry in system.journal("TRANCHE_STEP=a")] == ["hi"]
    assert system.ctl("logs", "--step", "a", batch).stdout == "hi\n"


def test_run_with_a_state_folder_resumes_with_no_daemon(private):
    private.stop()
    job = private.job_file(f"steps: [{say('a')}, {{shell: test -e gate}}, {{approve: {{message: Sure}}}}, {say('b')}]")
    assert "functional-error" in private.ctl("run", "--state", "state", job, status=1).stderr
    private.open_gate()
    assert "awaiting-approval" in private.ctl("run", "--state", "state", job, status=1).stderr
    private.ctl("run", "--state", "state", "--approve", job)
    assert private.trace() == ["a", "b"]


def test_a_plugin_adds_steps_and_builds_a_job(queue):
    queue.add_plugin("tasks")
    queue.reload()
    batch = queue.submit("built", "WORD=${1 + 1}")
    assert queue.outcome(batch) == ("finished", "") and queue.logs(batch) == "${1 + 1} 42\n"
    batch = queue.job(
        f"""
        steps:
          - try: [twice: {{number: -1}}]
            catch: [{{on: negative, steps: [{say("caught")}]}}]
          - {{walk: {{}}, retry: {{times: 1, delay: 1ms}}}}
          - {{name: many, for-each: {{range: 1..8, parallel: 4, steps: [count: {{}}]}}}}
          - {{name: bill, pay: {{}}}}
          - twice: {{number: 0}}
          - {say("never")}
        """
    )
    queue.reach("awaiting-approval", batch)
    queue.ctl("approve", "--comment", "fine", batch)
    assert queue.outcome(batch)[1] == "nothing to do" and queue.trace() == ["caught"]
    steps = queue.steps(batch)
    assert steps["bill"]["outputs"] == {"paid": "invoice 7 (fine)"}
    assert sorted(int(step["outputs"]["count"]) for step in steps.values() if "count" in step["outputs"]) == [
        *range(1, 9)
    ]
    lines = queue.logs(batch).splitlines()
    assert "undone" in lines and [line for line in lines if line.startswith("at ")] == [f"at {n}" for n in "1234"]

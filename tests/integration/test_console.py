"""The console in real Cockpit. With SCREENSHOTS=FOLDER, every view is photographed."""
import contextlib

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from harness.browser import Browser, network_of, start_cockpit
from harness.machine import until
from harness.queue import SystemdQueue
from harness.rows import put

MARKUP = '<img src=x onerror="document.body.remove()">'
PAYROLL = """
description: Pay the month's wages
params:
  MONTH: {type: date, description: Its first day}
  NOTE: {default: none}
  MODE: {type: choice, choices: [trial, real], default: trial}
directory: %s
steps:
  - name: load
    pipeline: [generate: 5000, filter: n > 200, write-csv: wages.csv]
  - name: checks
    parallel:
      - {name: totals, run: [echo, "${NOTE} in ${MODE}"]}
      - {name: bank, shell: 'until test -e gate; do sleep 0.05; done; echo the bank is open'}
  - name: sign-off
    approve: {message: "Pay ${steps.load.written} people? ${NOTE}", group: tranche}
  - name: pay
    run: [echo, paid]
"""


@pytest.fixture
def browser(system):
    start_cockpit(system.machine)
    with network_of(system.machine), contextlib.closing(Browser()) as browser:
        browser.log_in("alice")
        yield browser
        assert browser.faults() == []


def test_start_follow_and_approve(system, browser):
    browser.see("No batch has ended", "Nothing is scheduled")
    system.install_job("payroll", PAYROLL % system.work)
    system.reload()
    browser.press("Batches")
    browser.see("This queue has no batches yet")
    browser.press("Start")
    browser.fill(job="payroll", MONTH="January", NOTE=MARKUP, MODE="real")
    browser.press("Start")
    browser.see("MONTH", '"January" is not a date')
    browser.photograph("start")
    browser.fill(MONTH="2027-01-01\n")
    browser.see("Batch 1: payroll", "5,000 read, 4,800 written", f"totals: {MARKUP} in real")
    system.restart()
    browser.photograph("batch")
    system.open_gate()
    browser.see("bank: the bank is open", "For another member of tranche")
    assert browser.scope().text.count("totals: <img") == 1

    browser.log_in("carol")
    browser.press("Approvals")
    browser.see("Nothing waits for your approval")
    browser.press("Batches", "1")
    browser.see("carol may not do this", "polkit action")
    browser.press("Overview", "Pause")
    browser.see("io.tranche.manage-queue")

    browser.log_in("bob")
    browser.press("Approvals")
    browser.see(f"Pay 4800 people? {MARKUP}")
    browser.photograph("approvals")
    browser.press("Approve")
    browser.fill(comment="checked")
    browser.confirm()
    browser.see("Nothing waits for your approval")
    assert system.outcome(1)[0] == "finished"
    assert [system.steps(1)["sign-off"][key] for key in ["approver", "comment"]] == ["bob", "checked"]

    browser.press("Start")
    browser.fill(script='echo "$A, $B"')
    browser.press("Paste parameters")
    browser.fill(lines='# pasted\nexport A="one two"\n\nB=3')
    browser.press("Start")
    browser.see("one two, 3")


def test_the_list_the_overview_and_triggers(system, browser):
    system.machine.add_polkit_rule('if (action.id == "io.tranche.manage-queue") return polkit.Result.YES;')
    system.each(range(120), "--", "sh", "-c", "exit $((ITEM % 40 == 7))")
    system.ctl("wait", "--all")
    browser.press("Pause")
    until(lambda: system.json("status")["paused"])
    system.each(range(3), "--", "true")

    browser.press("Triggers", "Add a trigger")
    browser.fill(name="report", calendar="Mon..Fri 25:00")
    browser.see("25")
    browser.fill(calendar="2099-03-01 06:00", script="echo reported")
    browser.see("Next firings", "Sun 2099-03-01 06:00:00")
    browser.photograph("add-trigger")
    browser.confirm()
    browser.press("Edit")
    browser.fill(calendar="*-03-01 07:30")
    browser.see("03-01 07:30:00")
    browser.confirm()
    browser.press("Disable")
    browser.see("disabled")
    browser.press("Enable", "Fire")
    browser.see("Queued batch 124", "active")
    browser.photograph("triggers")
    assert system.json("trigger", "show", "report")["settings"]["calendar"] == "*-03-01 07:30"

    browser.press("Batches", "Select batch 121", "Select batch 122", "Hold")
    browser.confirm()
    until(lambda: system.statuses(121, 122, 123) == ["held", "held", "waiting"])
    browser.see("Hold: 2 done")
    browser.photograph("batches")
    browser.press("121", "Priority")
    browser.fill(priority="-3")
    browser.confirm()
    browser.press("Abort")
    browser.confirm()
    browser.see("aborted")
    assert system.show(121)["priority"] == -3
    browser.press("Overview")
    browser.see("exited with status 1", "report", "finished 117")
    browser.photograph("overview")
    browser.driver.execute_script("dispatchEvent(new CustomEvent('cockpit-style', {detail: {style: 'dark'}}))")
    assert browser.scope().value_of_css_property("background-color") == "rgba(27, 29, 33, 1)"
    browser.photograph("dark")
    browser.press("Resume", "Batches", "Older", "Older", "1")
    browser.see("Batch 1:")
    browser.press("Batches")
    browser.fill(status="failed")
    browser.see("sh -c", present=False)
    browser.press("Remove")
    browser.see("every batch, on all pages, with status failed and owner alice")
    browser.confirm()
    browser.see("Remove: 3 done", "No batch matches")

    system.stop()
    browser.see("The queue test does not answer")
    system.start()
    browser.see("does not answer", present=False)
    browser.press("Overview")
    browser.see("slots in use")
    ActionChains(browser.driver).send_keys(Keys.TAB, Keys.ENTER).perform()
    browser.see("All that match")


def test_design_preview_save_and_start(system, browser):
    system.add_plugin("initials")
    put(system, "orders.csv", f"customer,qty,price\nann,2,1.50\nbo,0,9\nx{MARKUP.replace(chr(34), '')},3,2\n")
    browser.press("Design")
    browser.see("No problems", "squares")
    text = f"""# the orders
steps:
  - name: load
    pipeline:
      - read-csv: {{path: {system.work}/orders.csv, types: {{qty: integer, price: decimal}}}}
      - filter: qyt > 0  # no returns
      - write-csv: out.csv
"""
    browser.fill(**{"The job as YAML": text})
    browser.see("Line 6", "qyt")
    browser.photograph("problem")
    browser.press("filter", "Settings")
    browser.fill(where="qty > 0")
    browser.confirm()
    browser.see("No problems")
    browser.press("Add a stage after it")
    browser.fill(type="derive", columns="total: round(qty * price, 2)")
    browser.photograph("add-stage")
    browser.confirm()
    browser.press("derive", "Add a stage after it")
    browser.fill(type="initials", column="customer")
    browser.confirm()
    browser.press("initials", "derive", "Preview")
    browser.see("Columns in", "total: decimal", "ann 2 1.50 3.00", "<img src=x")
    browser.photograph("design")
    browser.press("Add a step")
    browser.fill(run="echo\n${steps.load.written} orders: yes")
    browser.confirm()

    browser.press("run", "Save")
    browser.fill(name="orders", comment="first")
    browser.confirm()
    browser.see("Saved version 1 of orders")
    saved = system.ctl("job", "export", "orders").stdout
    assert saved.startswith("# the orders\n") and "no returns" in saved and "types: { qty: integer," in saved
    browser.press("Save")
    browser.fill(where="file", file="orders.yaml")
    browser.confirm()
    assert system.machine.sh("cat ~/orders.yaml", user="alice") == saved
    browser.press("Open")
    browser.photograph("open")
    browser.press("History", "orders")
    browser.attempt(lambda: browser.find("self::body"))
    browser.press("Start")
    browser.see("Start a batch")
    browser.attempt(lambda: browser.find(".//form//button").click())
    browser.see("2 orders: yes", "3 read, 2 written")


def test_containers_from_dialogs_on_a_queue_of_ones_own(system, browser):
    own = SystemdQueue(system.machine, "own", user_mode=True)
    browser.log_in("alice")
    browser.attempt(lambda: Select(browser.find(".//header//select")).select_by_value("~own"))
    browser.press("Design")
    for kind, values in {
        "for-each": {"range": "1..2"},
        "parallel": {"name": "both"},
        "choose": {},
        "try": {},
        "pipeline": {},
        "sql": {"path": "db", "query": "SELECT ${1 + 1}"},
        "shell": {"shell": "echo one\necho 'two: 2'"},
        "approve": {"message": "Go on?"},
    }.items():
        browser.press("Add a step")
        browser.fill(type=kind, **values)
        browser.confirm()
        browser.press(values.get("name", kind))
        browser.see("No problems")
    browser.press("for-each", "Settings")
    browser.fill(range="1..3")
    browser.confirm()
    browser.press("squares", "Settings", "Delete", "both", "Save")
    browser.photograph("containers")
    browser.fill(name="all")
    browser.confirm()
    batch = own.submit("all")
    browser.press("Approvals", "Reject")
    browser.fill(comment="no")
    browser.confirm()
    assert own.outcome(batch)[1].endswith("rejected by alice: no") and own.logs(batch).endswith("one\ntwo: 2\n")
    assert "squares" not in own.steps(batch) and sum(step["turn"] != "" for step in own.show(batch)["steps"]) == 3

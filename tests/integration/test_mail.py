"""Mail that arrives at a real SMTP server, from the service, a step and the queue's notifications."""
import base64
import email
import email.policy
import json
import os
import shutil
from pathlib import Path

from harness.machine import PYTHON, until
from harness.services import Gateway, enable


def serve(queue, settings="", before="", tls=False):
    shutil.copy(Path(__file__).parents[1] / "harness/smtp_server.py", queue.work)
    queue.machine.start(PYTHON, "smtp_server.py", queue.work, *(["tls"] if tls else []))
    until(lambda: (queue.work / "port").exists() and (queue.work / "port").read_text())
    configure(queue, settings, before)


def configure(queue, settings="", before=""):
    server = f"smtp://localhost:{(queue.work / 'port').read_text()}"
    enable(
        queue,
        "mail",
        f"Server={server}\nFrom=Tranche <queue@example.org>\nRetryDelay=100ms\n{settings}",
        before=f"Slots=2\n{before}",
    )


def arrived(queue, count=0):
    def read():
        file = queue.work / "messages"
        return [json.loads(line) for line in (file.read_text() if file.exists() else "").split("\n")[:-1]]

    until(lambda: len(read()) >= count)
    return [{**one, "mail": email.message_from_string(one["text"], policy=email.policy.default)} for one in read()]


def subjects(queue, count=0):
    return [one["mail"]["Subject"].split("] ")[-1] for one in arrived(queue, count)]


def send(queue, *words, **options):
    return queue.json("call", "mail", "Send", "to=ops@example.org", "subject=Hello", *words, **options)


def state(queue, message, **options):
    return queue.json("call", "mail", "Status", f"id={message}", **options)


def test_a_message_arrives_whole(every_queue):
    queue = every_queue
    serve(queue)
    content = os.urandom(3 << 20)
    (queue.work / 'Größe "1".bin').write_bytes(content)
    (queue.work / "empty.txt").touch()
    text, subject = "größer\n.\nFrom me\n" + "x" * 2000 + "\n", "Größe =?x?= " + "😀" * 30
    message = queue.json(
        *["call", "mail", "Send", "to=Müller, Zoë <zoe@example.org>", "cc=c@example.org", "bcc=hidden@example.org"],
        *[f"subject={subject}", f"text={text}", "html=<p>é</p>", 'attach=Größe "1".bin', "attach=empty.txt"],
    )
    (got,) = arrived(queue, 1)
    mail = got["mail"]
    assert (got["from"], got["to"]) == ("queue@example.org", ["zoe@example.org", "c@example.org", "hidden@example.org"])
    assert (mail["Subject"], mail["To"].addresses[0].display_name) == (subject, "Müller, Zoë")
    assert "hidden@" not in got["text"] and got["text"].isascii() and mail["Date"].datetime and mail["Message-ID"]
    assert mail.get_body(["plain"]).get_content().replace("\r\n", "\n") == text
    assert mail.get_body(["html"]).get_content() == "<p>é</p>"
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in mail.iter_attachments()] == [
        ('Größe "1".bin', content),
        ("empty.txt", b""),
    ]
    until(lambda: state(queue, message)["status"] == "finished")
    folder = queue.state / "services/mail" if queue.scope else queue.machine.path("/var/lib/tranche-services/test/mail")
    until(lambda: list(folder.iterdir()) == [])


def test_it_is_retried_after_a_temporary_failure_only(queue):
    serve(queue)
    (queue.work / "answer").write_text("451 4.3.0 try later")
    message = send(queue)
    until(lambda: "451 4.3.0 try later" in state(queue, message)["reason"])
    queue.restart()
    (queue.work / "answer").unlink()
    assert subjects(queue, 1) == ["Hello"]
    until(lambda: state(queue, message)["status"] == "finished")

    (queue.work / "answer").write_text("550 no such mailbox")
    message = send(queue)
    until(lambda: state(queue, message)["status"] == "functional-error")
    assert queue.show(message, user=queue.admin or "root")["attempt"] == 1
    assert queue.json("call", "mail", "Outbox", "status=failed")["ids"] == [message]
    (queue.work / "answer").unlink()
    queue.ctl("call", "mail", "Resend", f"id={message}")
    later = send(queue, "not-before=+1h", "unique=k")
    assert send(queue, "unique=k") == later
    until(lambda: queue.json("call", "mail", "Counts") == {"queued": 1, "sent": 2, "failed": 0})
    queue.ctl("call", "mail", "Cancel", f"id={later}")
    assert state(queue, later)["status"] == "aborted" and len(arrived(queue)) == 2


def test_tls_is_verified_and_the_password_stays_in_its_file(system):
    system.machine.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        " -subj /CN=localhost -config /dev/null -addext subjectAltName=DNS:localhost;"
        " useradd keeper; echo s3cret >password; chown keeper password; chmod 600 password"
    )
    login = f"TLS=required\nUsername=robot\nPasswordFile={system.work}/password\n"
    serve(system, login, tls=True)
    message = send(system)
    until(lambda: "certificate" in state(system, message)["reason"])
    configure(system, f"{login}CAFile={system.work}/cert.pem")
    message = send(system)
    until(lambda: state(system, message)["status"] == "finished")
    assert len(arrived(system)) == 1 and "s3cret" not in json.dumps(
        [system.show(message, user="root"), system.journal()]
    )


def test_a_line_break_adds_no_header(queue):
    serve(queue)
    for words in [
        ["to=a@example.org", "subject=x\r\nBcc: evil@example.org"],
        ["to=a@example.org\nBcc: evil@example.org", "subject=x"],
        ["to=a@example.org", "subject=x", "reply-to=Me\rBcc: evil@example.org <a@example.org>"],
        ["to=a@example.org", "subject=x", "cc=a@example.org> NOTIFY=NEVER"],
        ["to=a@example.org, b@example.org", "subject=x"],
    ]:
        assert "one " in queue.refused("call", "mail", "Send", *words)
    gateway = Gateway(queue)
    for name, content in [("../x", "eA=="), ("a\r\nX: y", "eA=="), ("x", "not base64")]:
        assert gateway.call("Send", [["a@example.org"], "x", [[name, content]]], "/mail")["code"] == -32602
    assert queue.statuses() == []
    gateway.call(
        "Send",
        {"to": ["a@example.org"], "subject": "x", "text": "y", "attach": [["a.csv", base64.b64encode(b"1").decode()]]},
        "/mail",
    )
    assert next(arrived(queue, 1)[0]["mail"].iter_attachments()).get_payload(decode=True) == b"1"


def test_senders_have_only_their_own_rights(system):
    serve(system)
    system.machine.sh(
        "echo secret >keepers; chown keeper keepers; chmod 600 keepers; echo mine >bobs; chown bob bobs; chmod 600 bobs"
    )
    words = ["call", "mail", "Send", "to=a@example.org", "subject=x"]
    assert "Permission denied" in system.refused(*words, "attach=keepers", user="bob")
    step = "steps: [mail: {to: a@example.org, subject: x, cc: [b@example.org, c@example.org], attach: %s}]"
    assert "Permission denied" in system.outcome(system.job(step % "keepers", user="bob"), user="bob")[1]
    system.ctl("call", "mail", "SetSender", "user=bob", "address=bob@example.org")
    message = system.wait(system.job(step % "bobs", user="bob"), user="bob")["steps"][0]["outputs"]["id"]
    (got,) = arrived(system, 1)
    assert (got["from"], len(got["to"])) == ("bob@example.org", 3) and next(
        got["mail"].iter_attachments()
    ).get_content() == b"mine\n"

    assert state(system, message, user="bob") and state(system, message)
    assert "you have no message" in system.refused("call", "mail", "Status", f"id={send(system)}", user="bob")
    assert "sent" in system.json("call", "mail", "Counts", user="carol")
    for user, refused in [("carol", words[2:]), ("bob", ["Outbox"]), ("bob", ["RemoveSender", "user=bob"])]:
        assert "lacks the role" in system.refused("call", "mail", *refused, user=user)
    system.ctl("call", "mail", "BlockSender", "user=bob")
    assert "blocked" in system.refused(*words, user="bob")
    assert system.json("call", "mail", "ListSenders") == {"users": ["bob"], "addresses": ["blocked"]}
    system.machine.sh("usermod -aG tranche carol")
    assert "lacks the role" in system.refused("submit", "--notify", "a@example.org", "--", "true", user="carol")
    assert "lacks the role" in system.refused(
        "submit", system.job_file("notify: a@example.org\nsteps: [run: [id]]"), user="carol"
    )


def test_a_job_tells_of_failure_recovery_and_approval(queue):
    serve(queue)
    text = """
        notify: ops@example.org
        retry: 1
        retry-delay: 1ms
        steps:
          - {name: load, shell: seq 100; test -e mended}
        """
    queue.wait(queue.job(text))
    (got,) = arrived(queue, 1)
    body = got["mail"].get_body().get_content().split()
    assert got["to"] == ["ops@example.org"] and "load:" in body and body[-2:] == ["99", "100"] and "50" not in body
    (queue.work / "mended").touch()
    second = queue.wait(queue.job(text))["id"]
    queue.wait(queue.job(text))
    third = queue.job(text + "  - approve: {message: Pay?}")
    assert subjects(queue, 3) == [
        "job.yaml has failed (batch 1)",
        f"job.yaml has recovered (batch {second})",
        f"job.yaml awaits approval (batch {third})",
    ]
    assert "Pay?" in arrived(queue)[2]["mail"].get_body().get_content()
    assert "not a mail address" in queue.refused("submit", "--notify", "ops", "--", "true")


def test_a_queue_tells_of_failures_but_not_without_end(queue):
    queue.configure("Notify=ops@example.org on=failure")
    failed = queue.each(range(25), "--", "false")
    queue.ctl("wait", *failed, status=1)
    queue.restart()
    serve(queue, before="Notify=ops@example.org on=failure")
    assert "ten messages" in " ".join(one["mail"].get_body().get_content() for one in arrived(queue, 10))
    queue.wait(queue.submit("checksum", "FILE=/nonexistent"))
    arrived(queue, 11)
    queue.ctl("wait", "--all")
    assert sorted(subject.split()[0] for subject in subjects(queue)) == ["checksum"] + ["command"] * 10
    assert "only in the queue's settings file" in queue.manage("set", "notify=a@example.org", status=2).stderr


def test_what_has_not_succeeded_for_a_time_is_overdue(queue):
    serve(queue)
    user = queue.user or "root"
    queue.install_job(
        "nightly",
        f"user: {user}\nnotify: ops@example.org overdue=2s\nsteps: [run: [id]]\n"
        "triggers: [{queue: test, schedule: {calendar: yearly}}]",
    )
    queue.reload()
    queue.ctl(
        "trigger",
        "add",
        "report",
        "schedule",
        "-o",
        "calendar=yearly",
        "--notify",
        "ops@example.org overdue=2s",
        "--",
        "true",
    )
    assert sorted(subjects(queue, 2)) == ["nightly is overdue", "report is overdue"]
    queue.restart()
    batch = queue.submit("nightly")
    assert subjects(queue, 4)[2:] == [f"nightly has recovered (batch {batch})", "nightly is overdue"]

"""The notice command, and the shipped mailer against a real SMTP server on loopback."""

import email
import email.policy
import json
import socket
import sys

import pytest
from aiosmtpd.controller import Controller
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import notices
from ansible_collections.jobwarden.hpc.plugins.module_utils.logs import mail

# smtplib would ask the name server for this machine's full name.
OFFLINE = "import runpy, socket, sys; socket.getfqdn = lambda: 'a'; runpy.run_path(sys.argv.pop(1), None, '__main__')"
MAILER = f'{sys.executable} -c "{OFFLINE}" {sys.prefix}/bin/jobwarden mail --domain example.org --server'


def row(job="7", user="alice", **changes):
    process = {"host": "node1", "pid": 5, "command": "solve", "signals": ["TERM"], "why": "its ssh"}
    return {"job": job, "user": user, **process, "cpu_seconds": 1, "memory_bytes": 1, "gpus": [], **changes}


def send(command, *rows, **log_fields):
    head = Head()
    head.facts = head.facts._replace(settings={"notice_command": command})
    head.log_fields.update(log_fields)
    by_job = {each["job"]: [other for other in rows if other["job"] == each["job"]] for each in rows}
    return notices.send(head, [notices.notice(head, "slurm", some, "ssh") for some in by_job.values()])


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@pytest.fixture
def smtp():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port, server_hostname="test", ready_timeout=60)
    server.start()
    yield server
    server.stop()


def test_command_gets_one_notice_for_each_job(tmp_path):
    rows = row(host="node10"), row("8", "bob"), row(host="node2")
    assert send(f"sh -c 'cat >>\"$0\"' '{tmp_path}/a b'", *rows, reason="ticket 1") == []
    got = sorted(map(json.loads, (tmp_path / "a b").read_text().splitlines()), key=lambda notice: notice["job"])
    assert [(each["job"], each["user"], each["hosts"], len(each["processes"]), each["reason"]) for each in got] == [
        ("7", "alice", ["node2", "node10"], 2, "ticket 1"),
        ("8", "bob", ["node1"], 1, "ticket 1"),
    ]


@pytest.mark.parametrize(
    ("command", "words"),
    [("false", "job 7 of alice: exit status 1"), ("/no/such", "No such file"), ("echo 'open", "No closing quotation")],
)
def test_command_that_fails_gives_only_a_note(command, words):
    (note,) = send(command, row())
    assert words in note


def test_command_that_hangs_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(notices, "TIME_LIMIT", 0.05)
    notes = send("sleep 600", *(row(str(job)) for job in range(20)))
    assert (len(notes), notes[-1]) == (9, "notice_command hangs, so it was not run for 12 more jobs.")


def test_owner_is_mailed_and_her_text_stays_text(smtp):
    hostile = "é\r\n.\r\nBcc: eve@example.org"
    rows = row(command=hostile, job="7\nBcc: eve@example.org"), row("8", "bob")
    assert send(f"{MAILER} 127.0.0.1:{smtp.port}", *rows, via="timer", reason=hostile) == []
    (to_alice, odd), (to_bob, plain) = sorted(smtp.handler, key=lambda each: each[0])
    assert (to_alice, to_bob, odd["Bcc"]) == (["alice@example.org"], ["bob@example.org"], None)
    assert odd.get_content().count("é\\r\\n.\\r\\nBcc:") == 2
    assert (plain["From"], plain["Subject"]) == ("root@example.org", "Ended 1 process that your job 8 left on node1")
    text = " ".join(plain.get_content().split())
    assert all(words in text for words in ("ended by the timer", "node1 5 TERM solve", "in place of ssh"))


def test_mail_is_not_sent_in_the_clear_when_tls_was_asked_for(smtp):
    (note,) = send(f"{MAILER} 127.0.0.1:{smtp.port} --starttls", row())
    assert ("did not take the mail for alice@example.org" in note, smtp.handler) == (True, [])


@pytest.mark.parametrize("user", ["a,eve@example.org", "a b", "a\nBcc: eve", "a@b@c", ""])
def test_user_name_cannot_choose_another_recipient(user):
    with pytest.raises(UsageError, match="not a plain mail address"):
        mail.compose(json.dumps(notices.notice(Head(), "slurm", [row(user=user)], "ssh")), "root@head", "example.org")


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_what_is_no_notice_is_refused(text):
    with pytest.raises(UsageError, match="notice"):
        mail.compose(text, "root@head", None)

# SPDX-License-Identifier: GPL-3.0-or-later
"""A notice as a mail to the job's owner."""

from __future__ import annotations

import json
import re
import smtplib
import ssl
import textwrap
from collections.abc import Mapping
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any
from urllib.parse import urlsplit

from ..errors import JobwardenError, UsageError
from ..hostlist import fold
from ..leftovers.notices import TIME_LIMIT, VERSION
from ..text import count, printable, shorten, table
from .history import actor

_MOST_ROWS = 20
_COMMAND_WIDTH = 60
# One plain address. With a comma, a space or a second @ in it, a user's name could choose another recipient.
_ADDRESS = re.compile(r"[\w.+'-]+(@[\w.-]+)?", re.ASCII)


def compose(text: str, sender: str, domain: str | None) -> EmailMessage:
    """The mail for the JSON of a notice."""
    try:
        notice = json.loads(text)
        if notice["version"] != VERSION:
            raise UsageError(f"the notice is of version {notice['version']}, and this jobwarden reads {VERSION}")
        recipient = notice["user"] if "@" in notice["user"] or not domain else f"{notice['user']}@{domain}"
        ended = count(len(notice["processes"]), "process", "processes")
        subject, body = f"Ended {ended} that your job {notice['job']} left on {fold(notice['hosts'])}", _body(notice)
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"the standard input is not a notice of jobwarden's: {error!r}") from None
    for address in (sender, recipient):
        if not _ADDRESS.fullmatch(address):
            raise UsageError(f"{address!r} is not a plain mail address, so nothing was sent")
    message = EmailMessage()
    message["From"], message["To"] = sender, recipient
    message["Subject"] = shorten(printable(subject), 150)
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(body, cte="quoted-printable")
    return message


def _body(notice: Mapping[str, Any]) -> str:
    processes = notice["processes"]
    rows = [
        (row["host"], row["pid"], ",".join(row["signals"]), shorten(row["command"], _COMMAND_WIDTH))
        for row in processes[:_MOST_ROWS]
    ]
    listing = table(("HOST", "PID", "SIGNALS", "COMMAND"), rows)
    if len(processes) > _MOST_ROWS:
        listing.append(f"and {len(processes) - _MOST_ROWS} more")
    opening = f"These processes of your job {notice['job']} outlived it, and were ended by {actor(notice)}."
    paragraphs = [
        _wrapped(opening + (f" The reason given was: {notice['reason']}" if notice["reason"] else "")),
        "\n".join(listing),
        _wrapped(f"{notice['meaning']} {notice['fix']}"),
        "To see it all, run: jobwarden history",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), 76, break_on_hyphens=False)


def deliver(message: EmailMessage, server: str, starttls: bool) -> None:
    """Hand a mail to the SMTP server at HOST or HOST:PORT."""
    try:
        place = urlsplit(f"//{server}")
        host, port = place.hostname, place.port or smtplib.SMTP_PORT
    except ValueError:
        host = None
    if not host:
        raise UsageError(f"the server is {server!r}; write it like mail.example.org or mail.example.org:25")
    try:
        with smtplib.SMTP(host, port, timeout=TIME_LIMIT) as smtp:
            if starttls:
                smtp.starttls(context=ssl.create_default_context())
            smtp.send_message(message)
    except OSError as error:  # smtplib's errors too
        raise JobwardenError(f"{server} did not take the mail for {message['To']}: {error}") from None

# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden mail`."""

from __future__ import annotations

import argparse
import os
import sys

from ..logs import mail
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--server", default="localhost", metavar="HOST[:PORT]", help="the SMTP server (default %(default)s)")
    add("--starttls", action="store_true", help="require TLS, and verify the server's certificate")
    add("--domain", metavar="DOMAIN", help="mail USER@DOMAIN; by default the server completes the bare user name")
    add("--sender", metavar="ADDRESS", help="by default root at the domain, or else at this host")


def run(arguments: argparse.Namespace) -> int:
    sender = arguments.sender or f"root@{arguments.domain or os.uname().nodename}"
    message = mail.compose(sys.stdin.read(), sender, arguments.domain)
    mail.deliver(message, arguments.server, arguments.starttls)
    result = {"version": 1, "to": str(message["To"]), "subject": str(message["Subject"])}
    show(arguments, result, lambda: [f"Mailed {result['to']}."])
    return 0

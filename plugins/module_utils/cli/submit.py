# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden submit`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from typing import Any

from ..errors import UsageError
from ..schedulers import description
from ..submit import following, workflow
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "jobwarden submit [-n PROCESSES] [options] -- COMMAND..."
    add = parser.add_argument
    add("--site", metavar="NAME", help="a site profile (default: the one that claims this host)")
    add("--user", help="submit as this user; root has to say so, even for itself")
    add("--dry-run", "--check", action="store_true", help="print the script and submit nothing")
    add("--wait", action="store_true", help="show the job's output until it ends, and exit with its status")
    add("--wait-timeout", type=seconds, metavar="SECONDS", help="give up waiting after this long (default: never)")
    add("--timeout", type=seconds, default=workflow.TIMEOUT, metavar="SECONDS", help="for each scheduler command")

    add = parser.add_argument_group("the job").add_argument
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program and its arguments")
    add("-n", "--processes", metavar="N", help="(default 1)")
    add("--per-node", metavar="N", help="processes on each node")
    add("-t", "--walltime", metavar="TIME", help="such as 24:00:00, 2h30m or 1-12:00:00")
    add("--memory", metavar="SIZE", help="on each node, such as 4G")
    add("--memory-per-process", metavar="SIZE")
    add("--gpus", metavar="N", help="on each node")
    add("-q", "--queue", "--partition", metavar="NAME")
    add("-A", "--account", metavar="NAME")
    add("-J", "--name", help="(default job)")
    add("--constraint", metavar="FEATURE", help="that the nodes must have")
    add("--parallel-environment", metavar="NAME", help="Grid Engine's (default: one that fits)")
    add("--exclusive", action="store_true", default=None, help="share no node with another job")
    add("--mail", action="append", metavar="EVENTS", help="start, end, fail or all, with commas between")
    add("--email", metavar="ADDRESS")
    add("-e", "--env", dest="environment", action="append", metavar="NAME=VALUE", help="may be repeated")
    add("--array", metavar="TASKS", help="such as 1-100, 1-99:2 or 1-100%%10; the index is in $JOBWARDEN_TASK")
    add("-I", "--placeholder", metavar="TEXT", help="this text in COMMAND, such as {}, becomes the array's index")
    add("--after", action="append", metavar="ID", help="start once this job has ended")
    add("--after-ok", action="append", metavar="ID", help="start once this job has succeeded")
    add("--prefix", metavar="COMMAND", help="a profiler to put before the launcher")
    add("--launcher", help=f"{', '.join(description.LAUNCHERS)} (default: mpirun for more than one process)")
    add("--launcher-options", action="append", metavar="WORDS", help="write it as --launcher-options='-x A'")
    add("--scheduler-options", action="append", metavar="WORDS", help="write it as --scheduler-options='--qos=low'")
    add("--site-parameter", dest="site_parameters", action="append", metavar="NAME=VALUE", help="of the site profile")
    add("--allocate", action="store_true", default=None, help="use salloc, so that the script runs on this host")
    add("-i", "--interactive", action="store_true", default=None, help="run here and wait; with no COMMAND, a shell")
    add("-C", "--directory", metavar="PATH", help="where the command runs and its run directory is made")
    add("--key", help="submit only if no job was submitted with this key before")


def run(arguments: argparse.Namespace) -> int:
    request = {name: getattr(arguments, name) for name in description.OPTIONS}
    request["command"] = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    for name in ("environment", "site_parameters"):
        request[name] = request[name] and dict(map(_assignment, request[name]))
    for name in ("launcher_options", "scheduler_options"):
        request[name] = request[name] and [word for each in request[name] for word in description.words(each)]
    order = workflow.SubmitOptions(
        [request], arguments.scheduler, arguments.site, arguments.user, arguments.dry_run, arguments.timeout, here()
    )
    if arguments.wait_timeout is not None and not arguments.wait:
        raise UsageError("--wait-timeout goes with --wait")
    result = workflow.submit(order)
    if arguments.wait and not arguments.dry_run and "exit_status" not in result:  # an interactive job is over by now
        result = _wait(result, arguments)
        show(arguments, result, lambda: [result["msg"]])
    else:
        show(arguments, result, lambda: workflow.lines(result))
    return result.get("exit_status") or int(result["failed"])


def _wait(submitted: dict[str, Any], arguments: argparse.Namespace) -> dict[str, Any]:
    """Ctrl-C leaves the job in the queue, so its id is printed first."""
    is_for_a_person = not (arguments.json or arguments.query)
    print(*workflow.lines(submitted), sep="\n", file=sys.stdout if is_for_a_person else sys.stderr, flush=True)
    with contextlib.ExitStack() as stack:
        if is_for_a_person:
            stack.enter_context(following.output_copied(submitted["output"], sys.stdout.buffer))
        try:
            return following.until_ended(submitted, arguments.wait_timeout, arguments.timeout)
        except KeyboardInterrupt:
            print(f"jobwarden: job {submitted['job']} goes on; `jobwarden cleanup` would end it", file=sys.stderr)
            raise


def here() -> str:
    try:
        return os.getcwd()
    except OSError as error:
        raise UsageError(f"the current directory cannot be used: {error.strerror}") from None


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"{text!r} is not of the form NAME=VALUE")
    return name, value

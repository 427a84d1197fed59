# SPDX-License-Identifier: GPL-3.0-or-later
"""`ugsubmit`: a submission with the flags, variables and files that its users' scripts expect."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence

from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..node.commands import Command
from ..schedulers import description
from ..schedulers.base import Scheduler
from ..schedulers.description import Description
from ..submit import directives, dispatch, following, policy, waiting, workflow
from ..submit.profiles import Profile
from ..submit.run_directory import RunDirectory, stamped
from ..text import printable
from . import front, ugfiles, ugflags, ugtable
from .submit import here
from .ugflags import Call


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    return front.guarded("ugsubmit", lambda: _submit(words))


def _submit(words: Sequence[str]) -> int:
    asked = ugflags.asks_for_help(words)
    if asked or len(words) < 2:
        print(ugflags.usage(), file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    call = ugflags.parse(words, ugflags.FLAGS, site_flags=True)
    flags, head, start = call.flags, Head(timeout=workflow.TIMEOUT), here()
    testing = "-test" in flags
    if head.facts.uid == 0 and not (testing or "-allow-root" in flags):
        raise UsageError("the job would run as root. Submit it as its user, or give -allow-root.")
    scheduler, site = ugflags.cluster(call, head)
    dialect = scheduler.dialect()
    job = policy.fit(ugflags.request(call, site), site, dialect.packs)
    job = job._replace(
        name=job.name if "-nosuffix" in flags else stamped(job),
        command=(_program(job.command[0]), *job.command[1:]) if job.command else (),
    )
    _warn(
        site.warning, *site.unused, "-email sends nothing without a -mail option" * ("-email" in flags and not job.mail)
    )

    with _run_directory(call, job, site, head, start) as place:
        job = _furnish(call, job, place, start)
        submission = (dispatch.write_script if testing else dispatch.send)(job, place, dialect)
    _warn(*submission.notes, *directives.notes(job))
    directory, job_id = submission.receipt.run_dir, submission.receipt.job
    print(f"Created directory: {printable(directory)}")
    if not testing:
        _warn(submission.remarks, *workflow.record([submission], dialect, head.facts.who.split()[0]))
        if not job.interactive:
            job_id = ugtable.job_id(scheduler.name, job_id)
            submission = submission._replace(receipt=submission.receipt._replace(job=job_id))
            print(f"Received job id: {job_id}")
    info = ugfiles.info(words, job, submission, site.name or scheduler.name, ugflags.email(call))
    _warn(*ugfiles.leave(start, submission, info, listed=not (testing or "-nosubdir" in flags)))
    if flags.keys() & {"-test", "-verbose", "-v"}:
        print(info, end="")
    if "-tail" in flags and not (testing or job.interactive):
        _follow(submission.receipt.files.path("output"), scheduler, job_id)
    return submission.exit_status or 0


def _warn(*messages: str) -> None:
    sys.stderr.writelines(f"ugsubmit: warning: {printable(message)}\n" for message in messages if message)


def _program(name: str) -> str:
    """Its full path, since the job runs in another directory."""
    found = shutil.which(name) or shutil.which(os.path.join(".", name))
    if not found:
        raise UsageError(f"the program {name!r} is neither on the PATH nor here, or is not executable")
    return os.path.abspath(found)


@contextlib.contextmanager
def _run_directory(call: Call, job: Description, site: Profile, head: Head, start: str) -> Iterator[RunDirectory]:
    days = description.count(ugflags.site_values(call, site).get("workspace", 0), 0)
    if not days:
        parent = os.path.normpath(os.path.join(start, call.flags.get("-dir", "")))
        with RunDirectory(parent, None if "-nosubdir" in call.flags else job.name) as place:
            yield place
        return
    if days > site.workspace_days:
        raise UsageError(f"{site.name} gives a workspace for at most {site.workspace_days} days")
    if call.flags.keys() & {"-dir", "-nosubdir"}:
        raise UsageError("a workspace is the run directory, so it goes with neither -dir nor -nosubdir")
    output = head.run(Command(["ws_allocate", job.name, str(1 if "-test" in call.flags else days)]))
    workspace = output.stdout.strip().rpartition("\n")[2]
    if output.status != 0 or not os.path.isabs(workspace) or not os.path.isdir(workspace):
        raise JobwardenError(f"ws_allocate gave no workspace: {output.words}")
    used = bool(os.listdir(workspace))  # an old name gives the old workspace, which is not ours to release
    try:
        with RunDirectory(workspace, None) as place:
            yield place
    except JobwardenError:
        if not used and not os.listdir(workspace):
            head.run(Command(["ws_release", job.name]))
        raise
    _warn(*ugfiles.link(workspace, os.path.join(start, job.name)))


def _furnish(call: Call, job: Description, place: RunDirectory, start: str) -> Description:
    directory = place.files.directory
    for name in filter(None, map(str.strip, call.flags.get("-mkdirs", "").split(";"))):
        place.make(os.path.normpath(os.path.join(directory, name)))
    variables = {
        "UGS_JOBNAME": job.name,
        "UGS_OUTDIR": directory,
        "UGS_NP": str(job.processes),
        "UGS_NPPN": str(job.per_node or job.processes),
        "UGS_MYDIR": start,
    }
    command = _with_script_copied(job.command, place) if "-copyScript" in call.flags else job.command
    return job._replace(command=command, directory=directory, environment={**job.environment, **variables})


def _with_script_copied(command: tuple[str, ...], place: RunDirectory) -> tuple[str, ...]:
    if "-ex" not in command[:-1]:
        _warn("no script follows -ex, so none was copied")
        return command
    index = command.index("-ex") + 1
    named = command[index]
    places = [named, *([os.path.join(os.environ["UG4_ROOT"], "apps", named)] if "UG4_ROOT" in os.environ else [])]
    source = next(filter(os.path.isfile, places), None)
    if not source:
        _warn(f"the script is not at {' or '.join(places)}, so it was not copied")
        return command
    name = os.path.basename(source)
    copy = os.path.join(place.files.directory, name)
    if not (os.path.exists(copy) and os.path.samefile(source, copy)):
        if os.path.lexists(copy) or name in (*map(place.files.name, ("sh", "output", "status")), "info.txt", "jobid"):
            raise UsageError(f"-copyScript would overwrite {copy}; rename the script")
        with open(source, "rb") as file:
            place.write(name, file.read(), os.fstat(file.fileno()).st_mode & 0o777)
    return (*command[:index], f"./{name}", *command[index + 1 :])


def _follow(path: str, scheduler: Scheduler, job: str) -> None:
    """Copy the output to ours until the job has ended."""
    sys.stdout.flush()
    try:
        with following.output_copied(path, sys.stdout.buffer):
            ended = waiting.wait(scheduler, [job])
        if ended["failed"]:
            _warn(ended["msg"])
    except JobwardenError as error:
        _warn(str(error))
    except KeyboardInterrupt:
        pass

# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line of ugsubmit, uginfo and ugcancel, whose flags are whole words after one dash."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..errors import ChoiceError, UsageError
from ..hosts.head import Head
from ..schedulers import description
from ..schedulers.base import Scheduler
from ..submit import profiles
from ..submit.profiles import Profile

# Each with the name of its value, if it takes one, and its line in the help.
FLAGS = {
    "-cluster": ("NAME", "a site profile or a scheduler (default: UGSUBMIT_TYPE, or what this host has)"),
    "-nppn": ("N", "processes on each node (default: as many as the site allows)"),
    "-walltime": ("TIME", "such as 24:00:00, 2h30m or 1-12:00:00"),
    "-name": ("NAME", "the job is called NAME.PROCESSES.DATE (default: job)"),
    "-nosuffix": ("", "the job is called just NAME"),
    "-queue": ("NAME", "the queue"),
    "-partition": ("NAME", "the same as -queue"),
    "-account": ("NAME", "the project to charge"),
    "-mem": ("SIZE", "memory on each node, such as 4G; a bare number is in MiB"),
    "-exclusive": ("", "share no node with another job"),
    "-email": ("ADDRESS", "(default: UGSUBMIT_EMAIL)"),
    "-mail-start": ("", "send mail when the job starts"),
    "-mail-end": ("", "when it ends"),
    "-mail-error": ("", "when it fails"),
    "-mail-all": ("", "at all three"),
    "-dir": ("PATH", "where the run directory is made"),
    "-nosubdir": ("", "run there directly, with no directory of the job's own"),
    "-mkdirs": ("'A;B'", "directories to make inside the run directory"),
    "-copyScript": ("", "copy the file after -ex into the run directory, and run the copy"),
    "-test": ("", "prepare the run directory and show info.txt, but do not submit"),
    "-verbose": ("", "show info.txt"),
    "-v": ("", "the same as -verbose"),
    "-tail": ("", "follow job.output until the job ends; Ctrl-C leaves the job running"),
    "-i": ("", "run on this terminal; with no program, open a shell"),
    "-so": ("WORDS", "raw options for the scheduler"),
    "-profilePrefix": ("WORDS", "a command to put before the launcher"),
    "-scan": ("", "the prefix scalasca -analyze"),
    "-scant": ("", "the prefix scalasca -analyze -t"),
    "-runjobarg": ("WORDS", "more options for runjob"),
    "-scorep": ("", "have runjob set Score-P's variables"),
    "-allow-root": ("", "submit even though the job will run as root"),
}
_SITE_FLAG = re.compile(r"-(?!mail-)(\w[\w-]*)-(\w+)")
_PREFIXES = {"-scan": "scalasca -analyze", "-scant": "scalasca -analyze -t"}
_EVENTS = {"-mail-start": "start", "-mail-end": "end", "-mail-error": "fail", "-mail-all": "all"}
_SCOREP = (
    *("--envs", "SCOREP_EXPERIMENT_DIRECTORY=ScoreP"),
    "SCOREP_METRIC_PAPI=PAPI_FP_OPS,PAPI_LD_INS,PAPI_SR_INS,PAPI_INT_INS",
    *("SCOREP_MPI_MAX_GROUPS=100", "SCOREP_MPI_MAX_COMMUNICATORS=100", "SCOREP_PROFILING_MAX_CALLPATH_DEPTH=60"),
)


class Call(NamedTuple):
    flags: Mapping[str, str]  # the last of each; one that takes no value has an empty one
    operands: Sequence[str]
    command: Sequence[str]  # what follows ---


def asks_for_help(argv: Sequence[str]) -> bool:
    return not {"-h", "-help", "--help"}.isdisjoint(argv[: argv.index("---")] if "---" in argv else argv)


def parse(argv: Sequence[str], known: Collection[str], site_flags: bool = False) -> Call:
    flags: dict[str, str] = {}
    operands = []
    words = iter(argv)
    for word in words:
        if word == "---":
            break
        if not word.startswith("-"):
            operands.append(word)
            continue
        if word not in known and not (site_flags and _SITE_FLAG.fullmatch(word)):
            raise UsageError(f"there is no option {word}; -help lists them")
        value = next(words, "---") if word not in FLAGS or FLAGS[word][0] else ""
        if value == "---":
            raise UsageError(f"{word} needs a value")
        flags.pop(word, None)  # so that the order is that of the last mentions
        flags[word] = value
    return Call(flags, operands, list(words))


def cluster(call: Call, head: Head) -> tuple[Scheduler, Profile]:
    try:
        return profiles.locate(head, call.flags.get("-cluster") or os.environ.get("UGSUBMIT_TYPE"), None, shipped=True)
    except ChoiceError as error:
        raise ChoiceError(error.host, error.names, "-cluster {0} or UGSUBMIT_TYPE={0}") from None


def email(call: Call) -> str:
    return call.flags.get("-email") or os.environ.get("UGSUBMIT_EMAIL", "")


def request(call: Call, site: Profile) -> dict[str, object]:
    """The job that ugsubmit's flags ask for."""
    flags = call.flags
    if len(call.operands) != 1:
        raise UsageError("write the number of processes, then the options, then --- and the program")
    events = [event for flag, event in _EVENTS.items() if flag in flags]
    if events and not email(call):
        raise UsageError("mail needs an address; give -email or set UGSUBMIT_EMAIL")
    prefixes = [_PREFIXES.get(flag, value) for flag, value in flags.items() if flag in (*_PREFIXES, "-profilePrefix")]
    runjob = [*description.words(flags.get("-runjobarg", "")), *(_SCOREP if "-scorep" in flags else ())]
    if runjob and site.defaults.get("launcher") != "runjob":
        raise UsageError(f"-runjobarg and -scorep are for runjob, which {site.name or 'this cluster'} does not use")
    own = site_values(call, site)
    queues = {flags.get("-queue"), flags.get("-partition"), own.pop("partition", None)} - {None}
    if len(queues) > 1:
        raise UsageError(f"the job can have one queue or partition, not {' and '.join(sorted(map(str, queues)))}")
    own.pop("workspace", None)
    memory = flags.get("-mem")
    return {
        "command": call.command,
        "processes": call.operands[0],
        "per_node": None if flags.get("-nppn") == "max" else flags.get("-nppn"),
        "walltime": None if flags.get("-walltime") == "unlimited" else flags.get("-walltime"),
        "name": flags.get("-name"),
        "queue": queues.pop() if queues else None,
        "account": own.pop("project", flags.get("-account")),
        "memory": f"{memory}M" if memory and memory.isdigit() else memory,
        "exclusive": "-exclusive" in flags or None,
        "interactive": "-i" in flags or None,
        "mail": events or None,
        "email": email(call) if events else None,
        # The original needed a backslash to join the prefix to the next line.
        "prefix": prefixes[-1].rstrip().removesuffix("\\") if prefixes else None,
        "launcher_options": runjob,
        "scheduler_options": flags.get("-so"),
        "site_parameters": own or None,
    }


def site_values(call: Call, site: Profile) -> dict[str, str]:
    """Flags such as -Jureca-memory, by their last word."""
    values = {}
    for flag, value in call.flags.items():
        if flag not in FLAGS:
            name, _, what = flag[1:].rpartition("-")
            if name != site.name:
                raise UsageError(f"{flag} is for the cluster {name}, and this is {site.name or 'another'}")
            values[what] = value
    return values


def usage() -> str:
    options = [f"  {f'{flag} {value}':<22} {line}" for flag, (value, line) in FLAGS.items()]
    return "\n".join(
        [
            "usage: ugsubmit PROCESSES [options] --- PROGRAM [ARGUMENT...]",
            "",
            *options,
            "",
            "Options of one cluster:",
            "  -Jugene-mode VN|DUAL|SMP   -Jugene-mapfile NAME   -Jugene-verbose LEVEL",
            "  -Jureca-partition NAME     -Jureca-memory 128|256|512",
            "  -Juwels-partition NAME     -Juwels-project NAME   -Shaheen-project NAME",
            "  -Hermit-workspace DAYS     (default 0: none)",
            "",
            f"Clusters: {', '.join(profiles.names())}",
            "",
            "The job runs in a new directory, with info.txt, job.sh, jobid and job.output, and is given UGS_JOBNAME,",
            "UGS_OUTDIR, UGS_NP, UGS_NPPN and UGS_MYDIR. The links lastRun and jobid.ID lead there; ugjobs lists them.",
        ]
    )

# SPDX-License-Identifier: GPL-3.0-or-later
"""Manual pages and shell completion, derived from the commands' own parsers and help."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import importlib.util
import io
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ..version import VERSION
from . import entry, front
from .main import SUBCOMMANDS, USAGE

# What may be typed next, by "SUBCOMMAND:PREVIOUS WORD" as a shell pattern. The first that matches counts.
Words = Mapping[str, Sequence[str]]

_BASH = """\
_{function}() {{
    local words=
    case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]##*/}} in
{cases}
    esac
    COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _{function} {command}
"""
_ZSH = """\
#compdef {command}
local offered=
case ${{words[2]}}:${{words[CURRENT - 1]:t}} in
{cases}
esac
compadd -- ${{=offered}} || _files
"""


def files(command: str) -> dict[str, str]:
    """The texts for one command, by kind: man, bash and zsh."""
    if command == "jobwarden":
        parsers = dict(_parsers())
        body, words = _describe_subcommands(parsers), _subcommand_words(parsers)
    else:
        text = _help(command)
        body = [".SH DESCRIPTION", ".nf", *map(_roff, text.splitlines()), ".fi", ".SH SEE ALSO", ".BR jobwarden (1)"]
        words = {"*": sorted(set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text)))}
    title = [f'.TH {command.upper()} 1 "" "jobwarden {VERSION}"', ".SH NAME"]
    names = {"command": command, "function": command.replace("-", "_")}
    return {
        "man": "\n".join([*title, _roff(f"{command} - {entry.COMMANDS[command][1]}"), *body, ""]),
        "bash": _BASH.format(cases=_cases("words", words), **names),
        "zsh": _ZSH.format(cases=_cases("offered", words), **names),
    }


def _parsers() -> Iterator[tuple[str, argparse.ArgumentParser]]:
    for name, summary in SUBCOMMANDS.items():
        if importlib.util.find_spec(f"{__package__}.{name}"):
            parser = front.Parser(f"jobwarden {name}", summary)
            importlib.import_module(f"{__package__}.{name}").add_arguments(parser)
            yield name, parser


def _help(command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        entry.run(command, ["--help"])
    return output.getvalue()


def _describe_subcommands(parsers: Mapping[str, argparse.ArgumentParser]) -> list[str]:
    lines = [".SH SYNOPSIS", _roff(USAGE.removeprefix("usage: ")), ".SH SUBCOMMANDS"]
    for parser in parsers.values():
        lines += [f".SS {parser.prog}", _roff(parser.description or "")]
        formatter = parser._get_formatter()
        for action in parser._actions:
            if action.dest != "help" and action.help != argparse.SUPPRESS:
                explained = formatter._expand_help(action) if action.help else ""
                lines += [".TP", rf"\fB{_roff(formatter._format_action_invocation(action))}\fR", _roff(explained)]
    return [*lines, ".SH EXIT STATUS", "0 if the work is done and verified, 1 if it is not, and 2 for a wrong call."]


def _subcommand_words(parsers: Mapping[str, argparse.ArgumentParser]) -> Words:
    from ..schedulers import NAMES

    words: dict[str, Sequence[str]] = {"*:jobwarden": [*parsers, "--help", "--version"]}
    words["*:--scheduler"] = ["auto", *NAMES]
    for name, parser in parsers.items():
        for action in parser._actions:
            if action.nargs != 0:  # a value comes next: one of its choices, or else a file
                words.update({f"{name}:{flag}": list(map(str, action.choices or ())) for flag in action.option_strings})
        words[f"{name}:*"] = [flag for action in parser._actions for flag in action.option_strings]
    return words


def _cases(variable: str, words: Words) -> str:
    return "\n".join(f"        {when}) {variable}={shlex.quote(' '.join(some))} ;;" for when, some in words.items())


def _roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")

# SPDX-License-Identifier: GPL-3.0-or-later
"""Ansible ignores a variable that nothing reads, so `-e dryrun=true` would delete the job. We refuse such names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ..module_utils.errors import UsageError

PREFIX = "jobwarden_"

_HOSTS = "host hosts node nodes nodelist hostlist limit"
# What people type for an option, beyond a slip of the fingers. Each counts only where the playbook has that option.
_OTHER_WORDS = {
    "dry_run": "check check_mode check_only ansible_check_mode noop dry pretend simulate preview what_if report_only "
    "test_only enforce",
    "jobwarden_enforce": "enforce",
    "job": "job_id job_ids id ids jid job_number job_list",
    "owner": "user users user_name uid job_owner job_user",
    "user": "users user_name uid as_user run_as",
    "all_jobs": "all",
    "leftovers_only": "leftovers no_delete keep_job orphans_only",
    "exempt_users": "exempt exemptions exclude exclude_user exclude_users ignore_users skip_users spare_users",
    "exempt_groups": "exclude_groups ignore_groups skip_groups",
    "exempt_commands": "exempt_cmds exempt_programs exempt_processes exclude_commands ignore_commands skip_commands",
    "strays": "kill_strays keep_strays",
    "min_age": "age minimum_age older_than",
    "job_hosts": _HOSTS,
    "sweep_hosts": f"{_HOSTS} job_hosts exclude_hosts exempt_hosts",
    "rank_hosts": _HOSTS,
    "--limit": f"{_HOSTS} target targets",
}


def refuse_typed(names: Iterable[str], options: Collection[str]) -> None:
    """Stop at a variable of the caller's that is not one of `options`, but was plainly meant to be."""
    for name in names:
        if name == "_raw_params":
            raise UsageError("-e has a word with no value. Write NAME=VALUE, and quote a value that has spaces")
        if not _is_exact(name, options) and (meant := _by_another_word(name, options) or _misspelt(name, options)):
            raise UsageError(f"there is no option {name}. Did you mean {meant}? If not, give it another name")


def refuse_in_inventory(names: Iterable[str], options: Collection[str]) -> None:
    """Most of an inventory is not meant for us, so only names that plainly are get a look."""
    for name in sorted(names):
        is_ours = name.startswith((PREFIX, "exempt_"))
        if is_ours and not _is_exact(name, options) and (meant := _misspelt(name, options)):
            meant = PREFIX + meant.removeprefix(PREFIX)
            raise UsageError(f"the inventory sets {name}, and there is no such option. Did you mean {meant}?")


def _is_exact(name: str, options: Collection[str]) -> bool:
    return name in options or name.removeprefix(PREFIX) in options


def _misspelt(name: str, options: Collection[str]) -> str | None:
    """The option that has the same words, in any case or order, or is a slip or two away."""
    words = _words(name)
    for option in options:
        its_words = _words(option)
        letters = "".join(its_words)
        slips = 0 if len(letters) < 3 else 1 if len(letters) < 11 else 2
        if sorted(words) == sorted(its_words) or is_within("".join(words), letters, slips):
            return option
    return None


def _by_another_word(name: str, options: Collection[str]) -> str | None:
    letters = "".join(_words(name))
    for option in options:
        if letters in [word.replace("_", "") for word in _OTHER_WORDS.get(option, "").split() if word not in options]:
            return option
    return None


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", name.lower()) if word != "jobwarden"]


def is_within(one: str, other: str, slips: int) -> bool:
    """Whether that many letters added, dropped, changed or swapped turn one text into the other."""
    if abs(len(one) - len(other)) > slips:
        return False
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if not one or not other:
        return True
    if not slips:
        return False
    mended = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        mended.append((one[2:], other[2:]))
    return any(is_within(first, second, slips - 1) for first, second in mended)

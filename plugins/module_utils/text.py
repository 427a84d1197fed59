# SPDX-License-Identifier: GPL-3.0-or-later
"""Text for people: tables, counts, and users' words made harmless to a terminal."""

from __future__ import annotations

import contextlib
import contextvars
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple


class _Terminal(NamedTuple):
    width: int
    has_colour: bool


_NO_TERMINAL = _Terminal(sys.maxsize, False)
_TERMINAL = contextvars.ContextVar("terminal", default=_NO_TERMINAL)
_NARROWEST = 80
_GAP = "  "
_COMMAND = "COMMAND"
# The columns that go below their row if a table is too wide, the first to go first.
_MOVABLE = ("WHY", "REASON", "WAITS IN", "NAME", "COMMAND", "PROGRAM", "HOSTS", "HOST", "JOB")
_NARROW_COLUMN = 13  # so narrow that it is not worth a line of its own
_RESULT_COLUMNS = ("RESULT", "TROUBLE")
_RED, _GREEN, _YELLOW = 31, 32, 33
_COLOURS = {
    **dict.fromkeys(("ended", "killed", "clean"), _GREEN),
    **dict.fromkeys(("would end", "spared", "stray", "reported", "left", "idle"), _YELLOW),
    **dict.fromkeys(("survived", "stopped", "zombie", "blocked", "not clean", "unknown"), _RED),
}


def printable(text: str) -> str:
    """Spell out control characters, so that a job's name cannot move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def shorten_command(command: str, width: int) -> str:
    """Drop the program's directory before anything else, so that its name is the last to be cut."""
    return command if len(command) <= width else shorten(_without_directory(command), width)


def _without_directory(command: str) -> str:
    program, space, arguments = command.partition(" ")
    return program.rpartition("/")[2] + space + arguments


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number} {singular if number == 1 else plural or singular + 's'}"


def size(number: float) -> str:
    """Bytes."""
    for unit in "BKMG":
        if number < 1000:
            return f"{number:.{1 if number < 10 and unit != 'B' else 0}f}{unit}"
        number /= 1024
    return f"{number:.1f}T"


def span(seconds: float) -> str:
    """Hours, minutes and seconds."""
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def spans(numbers: Iterable[int]) -> str:
    """Such as 0,2-63."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


@contextlib.contextmanager
def on_terminal(width: int, has_colour: bool) -> Iterator[None]:
    """Lay out the tables that are made meanwhile for a terminal. Any other table has one line for each row."""
    token = _TERMINAL.set(_Terminal(max(width, _NARROWEST), has_colour))
    try:
        yield
    finally:
        _TERMINAL.reset(token)


def terminal_width() -> int:
    """The room that a table has. It is endless unless the table goes to a terminal."""
    return _TERMINAL.get().width


def coloured(text: str, result: str) -> str:
    """The text in the colour of a result, such as "ended", if it goes to a terminal that has colour."""
    if _TERMINAL.get().has_colour and result in _COLOURS:
        return f"\x1b[{_COLOURS[result]}m{text}\x1b[0m"
    return text


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Container[str] = ()) -> list[str]:
    """Lay rows out in columns, of which those named in `right` align to the right. A str as a row is a subheading.

    Where a terminal is too narrow, commands lose their directory and arguments, and then columns move below each row.
    """
    shown = [printable(row) if isinstance(row, str) else [printable(str(cell)) for cell in row] for row in rows]
    widths = _fitted(list(zip(header, *(row for row in shown if not isinstance(row, str)))), _TERMINAL.get().width)
    lines = [_row_line(header, header, widths, right)]
    for row in shown:
        if isinstance(row, str):
            lines += _wrapped(row, "")
            continue
        lines.append(_row_line(header, row, widths, right))
        for place, name in enumerate(header):
            if place not in widths and row[place] not in ("", "-"):
                lines += _wrapped(f"{name.lower()}: {row[place]}", _GAP)
    return lines


def _fitted(columns: Sequence[Sequence[str]], room: int) -> dict[int, int]:
    """The width of each column that stays in the table, by its place. A column's first cell is its heading."""
    widths = {place: max(map(len, cells)) for place, cells in enumerate(columns)}
    places = {cells[0]: place for place, cells in enumerate(columns)}
    movable = [places[name] for name in _MOVABLE if name in places and widths[places[name]] > _NARROW_COLUMN]
    command = places.get(_COMMAND, -1)
    while (excess := sum(widths.values()) + len(_GAP) * (len(widths) - 1) - room) > 0:
        if command in widths and widths[command] - excess >= max(map(_least_width, columns[command])):
            widths[command] -= excess
        elif movable:
            del widths[movable.pop(0)]
        else:
            break
    return widths


def _least_width(command: str) -> int:
    """That in which `shorten_command` keeps the program's whole name."""
    return min(len(command), len(_without_directory(command).partition(" ")[0] + " ..."))


def _row_line(header: Sequence[str], cells: Sequence[str], widths: Mapping[int, int], right: Container[str]) -> str:
    parts = []
    for place, width in widths.items():
        name = header[place]
        cell = shorten_command(cells[place], width) if name == _COMMAND else cells[place]
        padding = " " * (width - len(cell))
        if name in _RESULT_COLUMNS:
            cell = coloured(cell, cell)
        parts.append(padding + cell if name in right else cell + padding)
    return _GAP.join(parts).rstrip()


def _wrapped(line: str, indent: str) -> list[str]:
    width = _TERMINAL.get().width
    if len(indent + line) <= width:
        return [indent + line]
    import textwrap

    return textwrap.wrap(line, width, initial_indent=indent, subsequent_indent=indent + _GAP, break_on_hyphens=False)

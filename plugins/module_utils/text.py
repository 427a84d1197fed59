# SPDX-License-Identifier: GPL-3.0-or-later
"""Text for people: tables, counts, and users' words made harmless to a terminal."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence


def printable(text: str) -> str:
    """Spell out control characters, so that a job's name cannot move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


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


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Container[str] = ()) -> list[str]:
    """Lay rows out in columns. No cell is cut. Columns whose heading is in `right` align to the right."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    layout = "  ".join(f"{{:{'>' if name in right else '<'}{width}}}" for name, width in zip(header, widths))
    return [layout.format(*row).rstrip() for row in cells]

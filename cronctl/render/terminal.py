"""Text for a terminal or a CI log. Whatever a user wrote goes through `plain`, and so stays text."""

import json
import re
import shutil
from collections.abc import Sequence
from typing import Any, NamedTuple

# Control characters, line separators, text-direction overrides and half surrogates.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36, "bold": 1, "dim": 2}
FORMAT_VERSION = 1


def plain(text: object) -> str:
    """On one line, with no escape sequence, and nothing that a GitHub runner would take for a command."""
    shown = _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text)).replace("##[", "##\\[")
    return f"\\{shown.lstrip()}" if shown.lstrip().startswith("::") else shown


def to_json(document: dict[str, Any]) -> str:
    text = json.dumps({"formatVersion": FORMAT_VERSION, **document}, ensure_ascii=False, indent=2)
    text = _ACTIVE.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)
    return text.replace("##[", "##\\u005b")


class Paint(NamedTuple):
    on: bool = False

    def __call__(self, text: str, colour: str | None) -> str:
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if self.on and colour and text else text


def compact(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + suffix
    return f"{number:.0f}"


def some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(map(plain, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, width: int) -> str:
    """Exactly `width` columns wide."""
    if (own := width_of(text)) <= width:
        return text + " " * (width - own)
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def wrap(text: str, width: int) -> list[str]:
    """Unlike textwrap, this counts columns. A word that is too long for a line is cut short."""
    lines: list[str] = []
    for word in text.split():
        if lines and width_of(joined := f"{lines[-1]} {word}") <= width:
            lines[-1] = joined
        else:
            lines.append(fit(word, width).rstrip())
    return lines


def screen_width() -> int:
    return shutil.get_terminal_size().columns


Cell = str | tuple[str, str | None]
"""A text, or a text and its colour."""


def table(headers: Sequence[str], rows: Sequence[Sequence[Cell]], paint: Paint, flexible: Sequence[int]) -> list[str]:
    """The `flexible` columns are cut short, widest first, until the table fits the screen."""
    cells: list[list[tuple[str, str | None]]] = [
        [(name, "dim") for name in headers],
        *([(plain(c), None) if isinstance(c, str) else (plain(c[0]), c[1]) for c in row] for row in rows),
    ]
    room = screen_width()
    widths = [min(room, max(width_of(row[column][0]) for row in cells)) for column in range(len(headers))]
    while sum(widths) + 2 * (len(widths) - 1) > room and widths[widest := max(flexible, key=widths.__getitem__)] > 6:
        widths[widest] -= 1
    return [
        "  ".join(paint(fit(text, width), colour) for (text, colour), width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]

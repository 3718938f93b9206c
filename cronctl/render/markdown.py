"""A plan as a pull request comment. What a user wrote is inside a code fence or a code element, so it stays text."""

import re
from collections.abc import Sequence

from cronctl.jobs.problems import plural
from cronctl.jobs.secrets import MASK
from cronctl.plan.summary import Entry, Summary
from cronctl.render import problems
from cronctl.render.plan import Block, blocks, forecast_line, note_lines, tally
from cronctl.render.terminal import Paint, plain, some

LIMIT = 60_000
"""In bytes. GitHub refuses a comment of more than 65,536 characters, and the action adds a little."""
_LONGEST_BLOCK = 6000
_KEPT_FOR_THE_END = 3000
_OPEN_UP_TO = 5


def as_markdown(summary: Summary, remarks: Sequence[str] = ()) -> str:
    summary = summary._replace(
        entries=[_without_live_recipients(entry) for entry in summary.entries], currency=_escaped(summary.currency)
    )
    parts = [f"### cronctl plan: {_code(summary.project)} → {_code(summary.target)}", f"**{tally(summary)}**"]
    if summary.forecast:
        parts.append(forecast_line(summary.forecast, summary.currency))
    if remarks:
        parts.append(_fenced([f"warning: {plain(remark)}" for remark in remarks]))
    # What destroys something comes first, so that it is never what has to be left out.
    folded = sorted(blocks(summary, Paint()), key=lambda block: block.label not in ("delete", "drift"))
    sections = [
        (block, _details(_title(block), block.text(Paint()), shut=len(folded) > _OPEN_UP_TO)) for block in folded
    ]
    extras = [
        _details(title, lines, shut=True)
        for title, lines in (
            (plural(len(summary.warnings), "lint warning"), list(problems.as_text(summary.warnings, Paint()))),
            ("Left alone", list(note_lines(summary.notes))),
        )
        if lines
    ]
    room = LIMIT - _KEPT_FOR_THE_END - sum(len(part.encode()) + 2 for part in parts + extras)
    left_out: list[str] = []
    for block, section in sections:
        if left_out or (room := room - len(section.encode()) - 2) < 0:
            left_out += block.ids
        else:
            parts.append(section)
    if left_out:
        which = f"{plural(len(left_out), 'more change')} ({_code(some(left_out))})"
        parts.append(f"Left out, to fit a comment: {which}. `cronctl plan` shows them all.")
    return "\n\n".join(parts + extras)


def _without_live_recipients(entry: Entry) -> Entry:
    """A comment may be public, and a live recipient has never been in the repository."""
    private = ("to", "threadId", "sessionKey")
    return entry._replace(
        fields=[f._replace(before=MASK) if f.path[-1] in private and f.before is not None else f for f in entry.fields]
    )


def _title(block: Block) -> str:
    return f"{block.label} {_code(block.ids[0]) if len(block.ids) == 1 else plural(len(block.ids), 'job')}"


def _details(title: str, lines: list[str], *, shut: bool) -> str:
    return f"<details{'' if shut else ' open'}><summary>{title}</summary>\n\n{_fenced(lines)}\n\n</details>"


def _fenced(lines: list[str]) -> str:
    whole = "\n".join(lines)
    text = whole.encode()[:_LONGEST_BLOCK].decode(errors="ignore")
    if text != whole:
        text += f"\n… {plural(len(whole) - len(text), 'more character')} left out"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}diff\n{text}\n{fence}"


def _code(text: str) -> str:
    return f"<code>{_escaped(text[:200])}</code>"


def _escaped(text: str) -> str:
    return re.sub(r"[!-+:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", plain(text))

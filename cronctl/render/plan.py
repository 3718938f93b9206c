"""A plan as text and as JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cronctl.jobs.problems import KeyPath, dotted
from cronctl.jobs.secrets import MASK
from cronctl.jobs.tree import Json
from cronctl.plan.fields import FieldChange, list_items
from cronctl.plan.forecast import Forecast
from cronctl.plan.summary import Entry, Note, Summary
from cronctl.render import problems
from cronctl.render.terminal import Paint, compact, fit, plain, some, to_json, width_of
from cronctl.schedule.durations import format_duration
from cronctl.schedule.instants import utc_time
from cronctl.schedule.words import when

_LOOKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "delete": ("-", "red"),
    "adopt": ("=", "blue"),
    "drift": ("!", "red"),
}
_PROSE = ("message", "text", "script", "input", "description")
_GOES_WITHOUT_SAYING: dict[KeyPath, object] = {
    ("enabled",): True,
    ("wakeMode",): "now",
    ("deleteAfterRun",): True,
    ("sessionTarget",): "isolated",
}
_LONG_LIST = 4


class Block(NamedTuple):
    """One change, or the same change to several jobs."""

    label: str
    ids: list[str]
    headline: str
    lines: list[str]

    def text(self, paint: Paint, id_width: int = 0) -> list[str]:
        sign, colour = _LOOKS[self.label]
        who = plain(self.ids[0]) if len(self.ids) == 1 else f"{len(self.ids):,} jobs"
        who = fit(who, max(id_width, width_of(who)))
        head = f"{paint(f'{sign} {self.label:<6}', colour)}  {paint(who, 'bold')}  {self.headline}".rstrip()
        names = [f"    jobs: {some(self.ids, len(self.ids))}"] if len(self.ids) > 1 else []
        return [head, *names, *(f"    {line}" for line in self.lines)]


def blocks(summary: Summary, paint: Paint) -> list[Block]:
    folded: dict[object, Block] = {}
    for number, entry in enumerate(summary.entries):
        block = _block(entry, summary.now, paint)
        key = (block.label, block.headline, *block.lines) if entry.action in ("update", "adopt") else number
        folded.setdefault(key, block._replace(ids=[])).ids.append(entry.id)
    return sorted(
        folded.values(), key=lambda block: ("create", "update", "drift", "adopt", "delete").index(block.label)
    )


def _block(entry: Entry, now: int, paint: Paint) -> Block:
    remark = plain(entry.remark)
    if entry.action == "create":
        first = (
            f", first on {when(entry.next_after[0], now, entry.zone)}"
            if entry.next_after and not entry.words.startswith("Once")
            else ""
        )
        rows = [
            (dotted(field.path), _value(field, field.after)) for field in entry.fields if _worth_saying(field, entry)
        ]
        return Block(
            "create", [entry.id], "; ".join(filter(None, [plain(entry.words) + first, remark])), _aligned(rows)
        )
    if entry.action == "delete":
        return Block("delete", [entry.id], "; ".join(filter(None, [plain(entry.words), paint(remark, "red")])), [])
    rows = [(dotted(field.path), _changed(field, paint)) for field in entry.fields]
    if entry.words != entry.old_words:
        rows.append(("runs", f"{plain(entry.old_words)}  →  {plain(entry.words)}"))
    if entry.next_before != entry.next_after:
        after, before = (
            when(times[0], now, entry.zone) if times else "never" for times in (entry.next_after, entry.next_before)
        )
        rows.append(("next", f"{after}, {'as before' if after == before else f'was {before}'}"))
    if entry.drift:
        rows.append(("to keep it", f"cronctl pull {plain(entry.id)}"))
    return Block("drift" if entry.drift else entry.action, [entry.id], remark, _aligned(rows))


def _worth_saying(field: FieldChange, entry: Entry) -> bool:
    in_words = field.path[0] == "schedule" and field.path[1] not in ("command", "cwd", "match")
    usual = _GOES_WITHOUT_SAYING.get(field.path) == field.after or (field.path, field.after) == (("name",), entry.id)
    return not (in_words or usual or field.path == ("payload", "kind"))


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(name) for name, _ in rows), default=0)
    return [f"{plain(name):<{width}}  {text}" for name, text in rows]


def _value(field: FieldChange, value: Any) -> str:
    if value is None:
        return "(none)"
    if field.path == ("schedule", "everyMs"):
        return format_duration(value)
    return plain(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _changed(field: FieldChange, paint: Paint) -> str:
    before, after = field.before, field.after
    if (
        field.path[-1] in _PROSE
        and isinstance(before, str)
        and isinstance(after, str)
        and MASK not in (before, after)
        and before != after
    ):
        from cronctl.render.word_diff import word_diff

        return "".join(_marked(sign, plain(text), paint) for sign, text in word_diff(before, after))
    if (
        isinstance(before, list)
        and len(before) > _LONG_LIST
        and field.path[-1] != "argv"
        and (items := list_items(field))
    ):
        return " ".join(
            _marked(sign, plain(item), paint) for sign, group in zip("-+", items, strict=True) for item in group
        )
    return f"{_value(field, before)}  →  {_value(field, after)}"


def _marked(sign: str, text: str, paint: Paint) -> str:
    return text if sign == "=" else paint(f"[-{text}-]", "red") if sign == "-" else paint(f"{{+{text}+}}", "green")


def note_lines(notes: Sequence[Note]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for note in notes:
        groups.setdefault((note.kind, note.reason), []).append(note.id)
    for (kind, reason), ids in groups.items():
        yield f"  {kind.replace('-', ' ')}: {some(ids, 20)} ({plain(reason)})"


def tally(summary: Summary) -> str:
    actions = Counter(entry.action for entry in summary.entries)
    todo = ", ".join(
        f"{actions[action]:,} to {action}" for action in ("create", "update", "adopt", "delete") if actions[action]
    )
    if drifted := sum(entry.drift for entry in summary.entries):
        todo += f" ({drifted:,} with drift)"
    kinds = Counter(note.kind for note in summary.notes)
    rest = {
        "unchanged": summary.unchanged,
        "past": kinds["past"] + kinds["never-scheduled"],
        "unmanaged": kinds["unmanaged"] + kinds["broken"],
    }
    return (
        "; ".join(
            filter(
                None, [todo or "No changes", ", ".join(f"{count:,} {name}" for name, count in rest.items() if count)]
            )
        )
        + "."
    )


def forecast_line(forecast: Forecast, currency: str) -> str:
    before, after = forecast
    parts = [f"Agent runs per 30 days: {before.agent_runs:,} → {after.agent_runs:,}."]
    if (before.runs, after.runs) != (before.agent_runs, after.agent_runs):
        parts.append(f"All runs: {before.runs:,} → {after.runs:,}.")
    if before.tokens is not None or after.tokens is not None:
        gap = f" (no history for {after.no_history:,})" if after.no_history else ""
        parts.append(f"Tokens, from history: {compact(before.tokens or 0)} → {compact(after.tokens or 0)}{gap}.")
    if before.cost is not None or after.cost is not None:
        gap = f" (no price for {unpriced:,})" if (unpriced := max(before.no_price, after.no_price)) else ""
        parts.append(f"Cost: {plain(currency)}{before.cost or 0:,.2f} → {plain(currency)}{after.cost or 0:,.2f}{gap}.")
    return "  ".join(parts)


def as_text(summary: Summary, paint: Paint) -> str:
    folded = blocks(summary, paint)
    width = min(32, max((width_of(block.ids[0]) for block in folded if len(block.ids) == 1), default=0))
    sections = [
        [f"{paint(plain(summary.project), 'bold')} → {plain(summary.target)}"],
        [line for block in folded for line in block.text(paint, width)],
        [paint(line, "dim") for line in note_lines(summary.notes)],
        [tally(summary), *([forecast_line(summary.forecast, summary.currency)] if summary.forecast else [])],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def as_json(summary: Summary, **more: Any) -> str:
    forecast = summary.forecast and {
        key: {"before": before, "after": after}
        for key, before, after in zip(
            ("runs", "agentRuns", "tokens", "cost", "jobsWithoutHistory", "jobsWithoutPrice"),
            *summary.forecast,
            strict=True,
        )
    }
    return to_json(
        {
            "project": summary.project,
            "target": summary.target,
            "changes": [_entry_json(entry) for entry in summary.entries],
            "unchanged": summary.unchanged,
            "notes": [note._asdict() for note in summary.notes],
            "forecast": forecast,
            "warnings": problems.as_json(summary.warnings),
            **more,
        }
    )


def _entry_json(entry: Entry) -> Json:
    return {
        "id": entry.id,
        "action": entry.action,
        "drift": entry.drift,
        "name": entry.name,
        "fields": [
            {"path": dotted(field.path), "before": field.before, "after": field.after} for field in entry.fields
        ],
        "schedule": entry.words,
        "next": {"before": list(map(utc_time, entry.next_before)), "after": list(map(utc_time, entry.next_after))},
        "remark": entry.remark,
    }

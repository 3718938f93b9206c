"""What a plan means over the next 30 days, counted from the slots that the scheduler itself uses."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from cronctl.jobs import runs
from cronctl.jobs.job import LiveJob, uses_agent
from cronctl.jobs.normal import Definition
from cronctl.jobs.tree import Json
from cronctl.plan.changes import Change, Plan
from cronctl.schedule.durations import DAY
from cronctl.schedule.slots import Slots, slots_of

SPAN = 30 * DAY
SAMPLE = 20


class Usage(NamedTuple):
    """One job's mean tokens per run."""

    total: float
    output: float
    model: str


def usage_of(history: Iterable[runs.Run]) -> Usage | None:
    sample = [run for run in islice(history, SAMPLE) if runs.tokens(run)]
    if not sample:
        return None
    output = sum(runs.figure(run, "usage", "output_tokens") for run in sample)
    return Usage(sum(map(runs.tokens, sample)) / len(sample), output / len(sample), runs.model_of(sample[0]))


class Totals(NamedTuple):
    runs: int = 0
    agent_runs: int = 0
    tokens: int | None = None
    cost: float | None = None
    no_history: int = 0
    """Agent jobs that `tokens` leaves out."""
    no_price: int = 0
    """Jobs with tokens that `cost` leaves out."""


class Forecast(NamedTuple):
    before: Totals
    after: Totals


class Timed(NamedTuple):
    definition: Definition
    slots: Slots
    live_id: str | None = None


def timed(live: LiveJob | None) -> Timed | None:
    return Timed(live.definition, live.slots(), live.id) if live and live.active else None


def timed_after(change: Change, now: int) -> Timed | None:
    if change.action == "adopt":
        return timed(change.live)
    if not change.after.get("enabled"):
        return None
    live_id = change.live.id if change.live else None
    return Timed(change.after, slots_of(change.after["schedule"], live_id, now), live_id)


def forecast(plan: Plan, now: int, usage: Mapping[str, Usage], prices: Json) -> Forecast:
    steady = [timed(pair.live) for pair in (*plan.unchanged, *plan.past)] + [
        timed(change.live) for change in plan.deferred
    ]
    before = steady + [timed(change.live) for change in plan.changes]
    after = steady + [timed_after(change, now) for change in plan.changes]
    return Forecast(totals(before, now, usage, prices), totals(after, now, usage, prices))


def totals(jobs: Iterable[Timed | None], now: int, usage: Mapping[str, Usage], prices: Json) -> Totals:
    count = agent_count = no_history = no_price = 0
    tokens: list[float] = []
    costs: list[float] = []
    for definition, slots, live_id in filter(None, jobs):
        count += (times := slots.between(now, now + SPAN))
        if not times or not uses_agent(definition):
            continue
        agent_count += times
        if (used := usage.get(live_id or "")) is None:
            no_history += 1
            continue
        tokens.append(times * used.total)
        if price := prices.get(definition["payload"].get("model") or used.model):
            costs.append(times * ((used.total - used.output) * price["input"] + used.output * price["output"]) / 1e6)
        else:
            no_price += 1
    known = round(sum(tokens)) if tokens else None
    return Totals(count, agent_count, known, round(sum(costs), 2) if costs else None, no_history, no_price)

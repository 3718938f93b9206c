"""Jobs that are valid, but of the kinds that fail in real stores. Each code is described in docs/lint.md."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cronctl.jobs import secrets
from cronctl.jobs.job import Job, uses_agent
from cronctl.jobs.normal import Definition, fingerprint
from cronctl.jobs.problems import Fault, KeyPath, did_you_mean, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import leaves, without
from cronctl.project.resolve import JobFile
from cronctl.schedule.cron import parse_cron
from cronctl.schedule.durations import MINUTE, format_duration
from cronctl.schedule.slots import gap_below

CODES = (
    "question-mark",
    "no-recipient",
    "no-zone",
    "no-timeout",
    "clock-change",
    "day-and-weekday",
    "skips-march-1",
    "cut-by-comment",
    "frequent-turn",
    "timeout-over-interval",
    "clone",
    "secret",
    "env-not-expanded",
    "read-only-key",
    "unknown-lint-code",
)
_FREQUENT = 15 * MINUTE
_PROMPTS = (("payload", "message"), ("payload", "text"), ("payload", "script"), ("payload", "input"))
# Each branch starts with a literal, which lets the search skip through long prompts.
_TOKENS = re.compile(
    r"sk-(?<![A-Za-z]sk-)[\w-]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|xox[abprs]-[\w-]{10}|AKIA[0-9A-Z]{16}"
    r"|AIza[\w-]{30}|:AA(?<=[0-9]{8}:AA)[\w-]{30}|PRIVATE KEY-----|Bearer [\w.~+/-]{24}"
    r"|/services/T[A-Z0-9]+/B|/api/webhooks/[0-9]",
    re.ASCII,
)


def _warn(path: KeyPath, code: str, message: str, hint: str) -> Fault:
    return Fault(path, code, message, hint, "warning")


def errors(definition: Definition) -> Iterator[Fault]:
    if "?" in (expr := definition["schedule"].get("expr", "")):
        day, _, weekday = parse_cron(expr).fields[3:6]
        if parse_cron(expr).days.either and (day == "?") != (weekday == "?"):
            message = "beside the other day field, ? makes this fire every day"
            yield Fault(("schedule", "expr"), "question-mark", message, "write * instead of ?")


def job_warnings(definition: Definition, now: int) -> Iterator[Fault]:
    schedule, payload, delivery = definition["schedule"], definition["payload"], definition.get("delivery", {})
    if delivery.get("mode") == "announce" and "to" not in delivery:
        message = "announce has no recipient, so it goes to whoever wrote last, or fails"
        yield _warn(("delivery",), "no-recipient", message, "set delivery.channel and to, or delivery: {mode: none}")
    timeout = payload.get("timeoutSeconds")
    if payload["kind"] == "agentTurn" and not timeout:
        message = "the agent turn has no timeout of its own, so a stuck one goes on spending"
        yield _warn(("payload",), "no-timeout", message, "set payload.timeoutSeconds, here or in defaults")
    if "expr" in schedule:
        yield from _cron_warnings(schedule["expr"], schedule.get("tz"), now)
    if (gap := gap_below(schedule, max(_FREQUENT, (timeout or 0) * 1000))) is None:
        return
    if (
        gap < _FREQUENT
        and uses_agent(definition)
        and (payload["kind"] == "agentTurn" or definition["wakeMode"] == "now")
    ):
        message = f"an agent turn starts as often as every {format_duration(gap)}"
        yield _warn(("schedule",), "frequent-turn", message, "run it less often, or poll with a command job")
    if timeout and timeout * 1000 > gap:
        message = f"the timeout is longer than the {format_duration(gap)} between runs, so slots can be skipped"
        yield _warn(("payload", "timeoutSeconds"), "timeout-over-interval", message, "shorten it, or run less often")


def _cron_warnings(expr: str, tz: str | None, now: int) -> Iterator[Fault]:
    from cronctl.schedule.hazards import meets_clock_change, skips_march_first

    path, cron = ("schedule", "expr"), parse_cron(expr)
    if tz is None and not (cron.every_hour and cron.fields[3:6] == ("*",) * 3):
        message = "the schedule has no zone, so it follows whichever host runs it"
        yield _warn(("schedule",), "no-zone", message, "set schedule.tz, or timezone in cronctl.yaml")
    if tz and "${env:" not in tz and (change := meets_clock_change(cron, tz, now)):
        effect = "OpenClaw skips that run, and serve runs it late" if change.skipped else "it runs on the first pass"
        message = (
            f"the clocks {'skip' if change.skipped else 'repeat'} {change.wall:%H:%M on %Y-%m-%d} in {tz}: {effect}"
        )
        yield _warn(path, "clock-change", message, "choose a time outside the change")
    if cron.days.either and "?" not in cron.fields[3:6]:
        message = "with both a day and a weekday, it fires when either one matches"
        yield _warn(path, "day-and-weekday", message, "for both at once, put + before the weekday")
    if skips_march_first(cron.days):
        message = "OpenClaw can skip 1 March with this day field, though serve does not"
        yield _warn(path, "skips-march-1", message, "list the days, keeping to the 28th or earlier, or use L")


def file_warnings(file: JobFile, now: int) -> Iterator[Fault]:
    definition, document, schema = file.job.definition, file.document, job_schema()
    yield from job_warnings(definition, now)
    for key in document.data:
        if schema.fields[key].read_only:
            yield _warn((key,), "read-only-key", f"{key} is read-only and is ignored", "remove it")._replace(
                at_key=True
            )
    for path, node, rest in document.cut_values():
        if node.value and (field := schema.at(path)) and field.types & {str, list}:
            message = f"{dotted(path)} ends before {rest.split()[0][:20]}, because # starts a comment"
            yield _warn(path, "cut-by-comment", message, "quote the whole value; for a comment, put a space after #")
    for code in file.silenced:
        if code not in CODES:
            hint = did_you_mean(code, CODES) or "docs/lint.md lists the codes"
            yield _warn(("lint", "ignore"), "unknown-lint-code", f"there is no lint code {code!r}", hint)
    yield from _text_warnings(file)


def _text_warnings(file: JobFile) -> Iterator[Fault]:
    hidden = secrets.secret_fields(file.job.definition)
    texts = file.document.text + (file.job.definition["payload"]["message"] if file.prompt_file else "")
    if not (hidden or "${env:" in texts or holds_token(texts)):
        return
    for path, value in leaves(file.job.definition):
        text = value if type(value) is str else " ".join(value) if type(value) is list else ""
        if "${env:" in text:
            if path not in file.job.templates and path not in _PROMPTS:
                hint = "it works in recipients, payload.env and cronctl.yaml"
                yield _warn(path, "env-not-expanded", f"${{env:…}} is not expanded in {dotted(path)}", hint)
        elif path in hidden and re.search(r"(?i)token|secret|passw|key\b", path[-1] if "env" in path else text):
            yield _secret(path)
            continue
        if len(text) > 15 and holds_token(text):
            yield _secret(("payload", "messageFile") if file.prompt_file and path == _PROMPTS[0] else path)


def holds_token(text: str) -> bool:
    return _TOKENS.search(text) is not None


def _secret(path: KeyPath) -> Fault:
    hint = "keep it out of git: use ${env:NAME} in recipients and payload.env, and revoke it if it was pushed"
    return _warn(path, "secret", f"{dotted(path)} seems to hold a secret", hint)


def likeness(definition: Definition) -> int:
    """The same for two jobs that could be clones, and quick to find."""
    schedule, payload = definition["schedule"], definition["payload"]
    when = schedule.get("expr") or schedule.get("everyMs") or schedule.get("at")
    return hash((when, payload.get("message") or payload.get("text") or str(payload.get("argv"))))


def clones(among: Iterable[Job]) -> dict[str, list[Fault]]:
    jobs = [(likeness(job.definition), job) for job in among if job.definition["enabled"]]
    alike = Counter(look for look, _ in jobs)
    seen: dict[str, str] = {}
    found = {}
    for job in (job for look, job in jobs if alike[look] > 1):
        behaviour = fingerprint(without(job.definition, "name", "displayName", "description"))
        if (first := seen.setdefault(behaviour, job.id)) != job.id:
            message = f"{job.id} does the same as {first}, at the same times, so it all happens twice"
            found[job.id] = [_warn((), "clone", message, "delete one of them")]
    return found

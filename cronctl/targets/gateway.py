"""A running OpenClaw gateway, of any release from 2026.2.19."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from itertools import count
from typing import Any

from cronctl.jobs import runs
from cronctl.jobs.job import LiveJob
from cronctl.jobs.mark import remarked
from cronctl.jobs.normal import fingerprint, one_shot_time
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.secrets import Redactor, secret_fields
from cronctl.jobs.tree import Json, get
from cronctl.openclaw.access import Access
from cronctl.openclaw.rpc import Gateway, Refused, patiently
from cronctl.openclaw.stored import marked, read_jobs
from cronctl.plan.changes import Change
from cronctl.system.clock import Clock
from cronctl.targets.base import Progress
from cronctl.targets.gateway_features import Features
from cronctl.targets.gateway_patches import patches

_LIST_TRIES = 5
_FIRST_RUNS = 50
_LONGEST_RUN = 3700


class GatewayTarget:
    keeps_runtime = False
    binds_env = True

    def __init__(self, access: Access, clock: Clock) -> None:
        self._access, self._clock = access, clock
        self.url, self.label, self.identity = access.url, access.label, access.identity
        self._raws: list[Json] = []

    @cached_property
    def _gateway(self) -> Gateway:
        return Gateway(self._access)

    @cached_property
    def _features(self) -> Features:
        return Features(self._gateway)

    def read(self) -> list[LiveJob]:
        for _ in range(_LIST_TRIES):
            if (raws := self._list()) is not None:
                self._raws = raws
                return read_jobs(raws)
        raise CronctlError("the gateway's jobs kept changing while they were read", "try again")

    def _list(self) -> list[Json] | None:
        """None when a job came or went between two pages, which could hide another."""
        # The default order is by next run, which every run changes. Old releases refuse any option that they lack.
        options = {"includeDisabled": True} | (
            {"sortBy": "name", "includeDeliveryPreviews": False} if self._features.current else {}
        )
        pages = [self._gateway.call("cron.list", options)]
        while pages[-1].get("hasMore"):
            pages.append(self._gateway.call("cron.list", options | {"offset": pages[-1]["nextOffset"]}))
        raws = [raw for page in pages for raw in page["jobs"]]
        distinct = len({raw.get("id") for raw in raws})
        return raws if len(pages) == 1 or all(page["total"] == distinct == len(raws) for page in pages) else None

    def warnings(self) -> list[str]:
        return [] if self.scheduler() else [f"cron is switched off on {self.label} (cron.enabled), so it runs no job"]

    def scheduler(self) -> str | None:
        return "the gateway" if self._features.status.get("enabled", True) else None

    def refusals(self, change: Change) -> list[str]:
        return list(self._features.refusals(change, self._clock()))

    def writing(self) -> AbstractContextManager[object]:
        return nullcontext()

    def carry_out(self, changes: Sequence[Change], now: int, progress: Progress) -> None:
        def wait(seconds: float) -> None:
            progress.waiting(f"the gateway's rate limit lifts in {seconds:.0f}s")
            self._gateway.wait(seconds)

        for change in changes:
            revision = change.live.raw.get("configRevision") if change.live else None
            try:
                for method, params in self._requests(change):
                    revision = get(
                        patiently(partial(self._write, change, method, params, revision), wait), ("configRevision",)
                    )
            except _TooLate:
                continue
            except Refused as error:
                if error.code == "CRON_JOB_CHANGED":
                    raise CronctlError(f"{change.id} was edited live during the apply, and was left as it is") from None
                private = (
                    [*secret_fields(change.after).values(), *(get(change.after, path) for path in change.job.templates)]
                    if change.job
                    else []
                )
                raise CronctlError(f"{change.id}: {Redactor(private)(str(error))}") from None
            progress.done(change)

    def _requests(self, change: Change) -> Iterator[tuple[str, Json]]:
        if change.live is None:
            assert change.mark
            yield "cron.add", marked(change.after, change.mark) | self._declaration(change)
        elif change.mark is None:
            yield "cron.remove", {"id": change.live.id}
        elif change.action == "adopt":
            yield (
                "cron.update",
                {"id": change.live.id, "patch": {"description": remarked(change.live.raw, change.mark)}},
            )
        else:
            for patch in patches(change, takes_null=self._features.current):
                yield "cron.update", {"id": change.live.id, "patch": patch}

    def _declaration(self, change: Change) -> Json:
        """Two applies that race choose the same key, and so make one job. A key in use would overwrite its job."""
        if not self._features.current:
            return {}
        used = {raw.get("declarationKey") for raw in self._raws}
        keys = (f"cronctl:{fingerprint((change.mark, number))}" for number in count())
        return {"declarationKey": next(key for key in keys if key not in used)}

    def _write(self, change: Change, method: str, params: Json, revision: str | None) -> Any:
        at = one_shot_time(change.after) if "schedule" in params.get("patch", params) else None
        if at is not None and at <= self._clock():
            raise _TooLate
        if method != "cron.remove":
            return self._gateway.call(method, params | ({"expectedConfigRevision": revision} if revision else {}))
        try:
            # A remove has no compare-and-swap, and a rate limit may have kept us waiting for minutes.
            if revision and self._gateway.call("cron.get", params).get("configRevision", revision) != revision:
                raise CronctlError(f"{change.id} was edited live during the apply, and was not deleted")
            return self._gateway.call(method, params)
        except Refused as error:
            if error.code != "CRON_JOB_NOT_FOUND":
                raise
            return None

    def history(self, job_id: str) -> Iterator[runs.Run]:
        return self._runs({"id": job_id})

    def _runs(self, which: Json) -> Iterator[runs.Run]:
        page = self._gateway.call("cron.runs", which | {"limit": _FIRST_RUNS})
        yield from sorted(page["entries"], key=runs.ended, reverse=True)
        if "hasMore" not in page and len(page["entries"]) == _FIRST_RUNS:  # no paging: oldest first, up to 5,000
            yield from self._gateway.call("cron.runs", which | {"limit": 5000})["entries"][::-1][_FIRST_RUNS:]
        while page.get("hasMore"):
            page = self._gateway.call("cron.runs", which | {"limit": 200, "offset": page["nextOffset"]})
            yield from page["entries"]

    def latest_runs(self, limit: int) -> list[runs.Run]:
        logs = (
            [self._runs({"scope": "all"})]
            if self._features.current
            else [self.history(raw["id"]) for raw in self._raws if get(raw, ("state", "lastRunAtMs"))]
        )
        return runs.newest(logs, limit)

    def run_now(self, job: LiveJob, *, only_if_due: bool) -> Json:
        at = one_shot_time(job.definition) if job.definition else None
        if at and at > self._clock() and not only_if_due and not self._features.current:
            hint = "let it fire at its time, or upgrade OpenClaw"
            raise CronctlError(f"this gateway would use up the one-shot {job.label} by running it now", hint)
        earlier = next(self.history(job.id), None)
        request = {"id": job.id, "mode": "due" if only_if_due else "force"}
        answer = patiently(partial(self._gateway.call, "cron.run", request, _LONGEST_RUN), self._gateway.wait)
        if not (answer.get("ran") or answer.get("enqueued")):
            reason = str(answer.get("reason", "refused"))
            return {"reason": f"it is {reason.replace('-', ' ')}", "expected": reason == "not-due"}
        deadline = time.monotonic() + _LONGEST_RUN
        while time.monotonic() < deadline:
            run = next(self.history(job.id), None)
            if run and run != earlier and answer.get("runId") in (None, run.get("runId", answer.get("runId"))):
                return {"run": run}
            self._gateway.wait(0.25)
        raise CronctlError(f"{job.label} was started, but has not finished", "cronctl runs shows it when it has")

    def close(self) -> None:
        if gateway := self.__dict__.pop("_gateway", None):
            gateway.close()
        self.__dict__.pop("_features", None)


class _TooLate(Exception):
    pass

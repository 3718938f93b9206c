"""Which live job is which job in git."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.normal import Definition, digest
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import without

T = TypeVar("T")


class AmbiguousPairing(CronctlError):
    def __init__(self, causes: dict[str, str], hint: str) -> None:
        super().__init__("\n".join(f"{job_id}: {cause}" for job_id, cause in causes.items()), hint)
        self.causes = causes


class Pairing(NamedTuple):
    paired: dict[str, LiveJob]
    copies: list[LiveJob]
    """Younger jobs with the mark of a paired one."""
    orphans: list[LiveJob]
    """Ours, but no longer in git."""
    unmanaged: list[LiveJob]


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _nameless(definition: Definition) -> str | None:
    return digest(without(definition, "name")) if definition else None


def pair(jobs: Sequence[Job], live: Sequence[LiveJob], project: str, take_over: str | None = None) -> Pairing:
    ids = {job.id for job in jobs}
    paired: dict[str, LiveJob] = {}
    copies, orphans, unmarked, foreign = [], [], [], []
    for other in sorted(live, key=lambda other: other.created):
        if other.mark is None:
            unmarked.append(other)
        elif other.mark.project != project:
            foreign.append(other)
        elif other.mark.id not in ids:
            orphans.append(other)
        elif paired.setdefault(other.mark.id, other) is not other:
            copies.append(other)
    causes: dict[str, str] = {}

    def match(
        pool: list[LiveJob], ours: Callable[[Job], Hashable], theirs: Callable[[LiveJob], Hashable], by: str
    ) -> None:
        waiting = [job for job in jobs if job.id not in paired and job.id not in causes] if pool else []
        candidates = _grouped(pool, theirs) if waiting else {}
        for key, group in _grouped(waiting, ours).items():
            found = candidates.get(key, [])
            if len(found) == len(group) == 1:
                paired[group[0].id] = found[0]
            elif found:
                cause = f"{len(group)} job(s) in git and {len(found)} live have the same {by}"
                causes.update((job.id, f"{cause} (live ids: {', '.join(o.id for o in found)})") for job in group)
        taken = {id(other) for other in paired.values()} if waiting else set()
        pool[:] = [other for other in pool if id(other) not in taken]

    # A live id outranks a guess at a moved file: it is how an ambiguous pairing is settled.
    match(orphans, lambda job: job.id, lambda other: other.id, "id")
    match(orphans, lambda job: job.definition["name"], lambda other: other.name, "name")
    match(orphans, lambda job: _nameless(job.definition), lambda other: _nameless(other.definition), "definition")
    theirs = [other for other in foreign if other.belongs_to(take_over)]
    match(theirs, lambda job: job.id, lambda other: other.mark and other.mark.id, "id")
    foreign = [other for other in foreign if not other.belongs_to(take_over)] + theirs
    match(unmarked, lambda job: job.id, lambda other: other.id, "id")
    before_names = set(paired)
    match(unmarked, lambda job: job.definition["name"], lambda other: other.name, "name")
    names = Counter(job.definition["name"] for job in jobs)
    for job_id, other in paired.items():
        if other.repeated:
            causes[job_id] = f"several live jobs have the id {other.id}; remove the extra ones from the store"
        elif job_id not in before_names and names[other.name] > 1:
            causes[job_id] = f"several jobs in git have the name of live job {other.id}"
    if causes:
        raise AmbiguousPairing(causes, "in each job's file, set id to the live id that it stands for")
    _refuse_doubles([job for job in jobs if job.id not in paired], foreign)
    return Pairing(paired, copies, orphans, unmarked + foreign)


def _refuse_doubles(new: list[Job], foreign: list[LiveJob]) -> None:
    """A renamed project would otherwise create a second copy of every job."""
    by_id = _grouped(foreign, lambda other: other.mark and other.mark.id)
    owners = {
        job.id: other.mark.project
        for job in new
        for other in by_id.get(job.id, ())
        if other.mark
        and (other.name == job.definition["name"] or _nameless(other.definition) == _nameless(job.definition))
    }
    if owners:
        causes = {job_id: f"project {owner} already has this job on the target" for job_id, owner in owners.items()}
        hint = f"to move them here, use --take-over {next(iter(owners.values()))}; if they are different jobs, set id"
        raise AmbiguousPairing(causes, hint)

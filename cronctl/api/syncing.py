"""`sync`: the tip of a git branch, applied under the guards of `apply --yes`."""

import logging
import threading
from typing import NamedTuple

from cronctl.api import deploy
from cronctl.api.workspace import Workspace
from cronctl.delivery.base import Message
from cronctl.jobs import secrets
from cronctl.jobs.normal import fingerprint
from cronctl.jobs.problems import CronctlError, plural
from cronctl.jobs.tree import Json, get, put
from cronctl.project import git
from cronctl.project.config import FILE_NAME, Config, load_config
from cronctl.reconcile.sync_state import SyncState
from cronctl.system.files import short_path, state_folder

log = logging.getLogger("cronctl")


class Round(NamedTuple):
    commit: git.Commit | None
    done: list[str]
    troubles: dict[str, str]
    failed: bool = False
    held: bool = False
    """By a rollback."""


class Syncer:
    def __init__(self, workspace: Workspace, remote: str | None = None, branch: str | None = None) -> None:
        self._workspace = workspace
        config = self._good = workspace.config
        self._remote, self._branch = (
            remote or config.setting("sync", "remote"),
            branch or config.setting("sync", "branch"),
        )
        self._state_path = (
            state_folder() / "sync" / f"{fingerprint((str(config.home), config.env, workspace.overrides))}.json"
        )
        self._last: Round | None = None

    def once(self) -> Round:
        """Whatever goes wrong, the jobs that are live stay as they are."""
        state, home = SyncState(self._state_path), self._workspace.config.home
        commit = None
        try:
            commit = git.fetch(home, *secrets.expand([self._remote, self._branch], self._workspace.environ))
            with git.exported(home, commit) as export:
                result = self._apply(export, commit, state)
        except (CronctlError, OSError) as error:
            hint = f" ({error.hint})" if isinstance(error, CronctlError) and error.hint else ""
            what = f"commit {commit.sha[:7]} was not applied" if commit else "git could not be fetched"
            key = f"commit {commit.sha}" if commit else "fetch"
            result = Round(
                commit,
                [],
                {key: self._workspace.redact(f"{what}; the last good jobs go on. {error}{hint}")},
                failed=True,
            )
        state.alert(result.troubles, self._send, complete=not result.failed and not result.held)
        self._report(result)
        return result

    def _apply(self, export: git.Export, commit: git.Commit, state: SyncState) -> Round:
        own, root = self._workspace, export.root
        try:
            if not (root / FILE_NAME).exists():
                raise CronctlError(f"it has no {FILE_NAME}")
            with own.on(load_config(root, own.config.env, own.environ)._replace(home=own.config.home)) as workspace:
                workspace.say = lambda remark: None
                if export.hides_jobs(workspace.config.job_folders):
                    raise CronctlError(
                        "a jobs folder is in, or holds, a git submodule, whose jobs would count as deleted"
                    )
                if state.holds(last := workspace.records.last(), commit.sha):
                    return Round(commit, [], {}, held=True)
                proposal = deploy.plan(workspace)
                proposal.commit = commit
                missed = workspace.records.never_scheduled(proposal.plan)
                applied = deploy.apply(proposal)
        except CronctlError as error:
            raise CronctlError(str(error).replace(f"{short_path(root)}/", "")[:1500], error.hint) from None
        troubles = dict(state.surprises(applied, missed))
        state.synced(commit.sha, proposal.plan, last)
        if any(workspace.config.settings.get(key) != self._good.settings.get(key) for key in ("runtime", "target")):
            log.warning(
                "commit %s changes runtime or target, which serve reads only at its start: pull, then restart it",
                commit.sha[:7],
            )
        self._good = workspace.config
        return Round(
            commit, [f"{change.action} {change.id}" for change in applied.done], troubles, failed=bool(applied.held)
        )

    def _report(self, result: Round) -> None:
        """A quiet round after another says nothing."""
        last, self._last = self._last or Round(None, [], {}), result
        for key in result.troubles.keys() - last.troubles.keys():
            log.error("%s", result.troubles[key])
        if result.commit and result.done:
            log.info(
                "applied %s by %s, %s: %s",
                result.commit.sha[:7],
                result.commit.author,
                plural(len(result.done), "change"),
                ", ".join(result.done[:20]),
            )
        elif result.commit and result.held and not last.held:
            log.warning("holding after a rollback: nothing is applied until a commit follows %s", result.commit.sha[:7])
        elif result.commit and not result.failed and not result.held and (last.commit != result.commit or last.failed):
            log.info("up to date with %s", result.commit.sha[:7])

    def _send(self, text: str) -> bool:
        """Whether there is no use in trying again."""
        from cronctl.runtime.services import Services

        config, environ = self._through_gateway(self._good), self._workspace.environ
        try:
            services = Services(config, environ)
            route = (
                services.routes.alerts
                or _default_route(secrets.expand(config.settings.get("defaults") or {}, environ))
                or services.routes.main
            )
        except CronctlError as error:
            log.warning("the alert was not sent: %s", error)
            return False
        if route is None:
            return True
        about = {"ts": self._workspace.clock(), "project": config.name}
        failure = services.send(
            Message(fingerprint((about, text)), "alert", route, f"cronctl sync, {config.name}: {text}", about)
        )
        if failure:
            log.warning("the alert was not sent: %s", failure)
        return failure is None or failure.final

    def _through_gateway(self, config: Config) -> Config:
        """A project that deploys to a gateway has that gateway's channels, with no set-up."""
        with self._workspace.on(config) as workspace:
            workspace.say = lambda remark: None
            url = getattr(workspace.target, "url", None) if not get(config.settings, ("runtime", "agent")) else None
        agent = {"gateway": url, "allowInsecure": get(config.settings, ("target", "allowInsecure"))}
        return config._replace(settings=put(config.settings, ("runtime", "agent"), agent)) if url else config

    def watch(self, every: float, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.once()
            except (CronctlError, OSError) as error:  # its own state could not be read or written
                log.error("sync failed: %s", error)
            stop.wait(every)


def _default_route(defaults: Json) -> Json | None:
    routes = (defaults.get(key) for key in ("failureAlert", "delivery"))
    return next(
        (route for route in routes if isinstance(route, dict) and route.get("to") and route.get("mode") != "none"), None
    )

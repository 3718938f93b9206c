"""What a job inherits: the project's defaults and zone, then each `_defaults.yaml` on the way down to its folder."""

import os
from typing import NamedTuple

from cronctl.jobs.meaning import session_suits
from cronctl.jobs.problems import Fault, KeyPath, Problem
from cronctl.jobs.schema import defaults_schema, job_schema
from cronctl.jobs.tree import Json, get, leaves, merge, without
from cronctl.project.config import Config, check_defaults
from cronctl.project.discover import DEFAULTS_FILES
from cronctl.project.document import Document


class Inherited(NamedTuple):
    fields: Json
    documents: tuple[Document, ...]
    """The `_defaults.yaml` files, nearest first."""


class Defaults:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tops = [str(folder) for folder in config.job_folders]
        fields = config.settings.get("defaults") or {}
        self.templates = {path: value for path, value in leaves(fields) if isinstance(value, str) and "${env:" in value}
        if config.timezone:
            fields = merge({"schedule": {"tz": config.timezone}}, fields)
        self._project = Inherited(fields, ())
        self._folders: dict[str, Inherited] = {}
        self._suited: dict[tuple[str, str, str], Json] = {}
        self.problems: list[Problem] = []

    def under(self, job: Json, folder: str) -> Json:
        """`job`, whose kinds are stated, over the defaults that suit it."""
        return merge(self.suiting(job, folder), job)

    def suiting(self, job: Json, folder: str) -> Json:
        key = (folder, job["schedule"]["kind"], job["payload"]["kind"])
        if key not in self._suited:
            self._suited[key] = _suited(self._of(folder).fields, *key[1:])
        fields = self._suited[key]
        return _suited_delivery(fields, job) if "delivery" in fields else fields

    def locate(self, fault: Fault, document: Document) -> Problem:
        """Point at the file that the faulty value came from."""
        config = self._config
        places: list[tuple[Document, KeyPath]] = [(document, ())]
        places += [(other, ()) for other in self._of(os.path.dirname(document.path)).documents]
        if config.document:
            places += [(config.document, at) for at in (("environments", config.env or "", "defaults"), ("defaults",))]
        for place, at in places:
            if len(fault.path) > 1 and place.has((*at, *fault.path)):
                return place.problem(fault._replace(path=(*at, *fault.path)))
        return document.problem(fault)

    def _of(self, folder: str) -> Inherited:
        if folder not in self._folders:
            parent = os.path.dirname(folder)
            inside = parent != folder and any((parent + os.sep).startswith(top + os.sep) for top in self._tops)
            inherited = self._of(parent) if inside else self._project
            for name in DEFAULTS_FILES:
                if os.path.lexists(path := os.path.join(folder, name)):
                    document = Document(path, defaults_schema())
                    problems = document.problems or [document.problem(f) for f in check_defaults(document.data, ())]
                    self.problems += problems
                    if not problems:
                        inherited = Inherited(merge(inherited.fields, document.data), (document, *inherited.documents))
            self._folders[folder] = inherited
        return self._folders[folder]


def _suited(fields: Json, schedule_kind: str, payload_kind: str) -> Json:
    suited = {key: value for key, value in fields.items() if value is not None}
    for section, kind in (("schedule", schedule_kind), ("payload", payload_kind)):
        known = job_schema().fields[section].fields
        suited[section] = {key: value for key, value in suited.get(section, {}).items() if known[key].suits(kind)}
    if not session_suits(suited.get("sessionTarget", ""), payload_kind):
        suited.pop("sessionTarget", None)
    if payload_kind not in ("agentTurn", "script"):
        suited["payload"] = without(suited["payload"], "toolsAllow", "toolsAllowIsDefault")
    return suited if schedule_kind in ("cron", "every") else without(suited, "pacing", "trigger")


def _suited_delivery(fields: Json, job: Json) -> Json:
    """A chat recipient is no webhook URL, nor the reverse; and a job that delivers nothing needs neither."""
    inherited, own = fields["delivery"].get("mode"), get(job, ("delivery", "mode"))
    if own == "none" or (own and (own == "webhook") != (inherited == "webhook")):
        route = ("mode", "channel", "to", "threadId", "accountId", "bestEffort", "completionDestination")
        return {**fields, "delivery": without(fields["delivery"], *route)}
    return fields

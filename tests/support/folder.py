"""A project folder, used as a person would use it."""

import io
import json
import socket
import subprocess
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import yaml

from cronctl import api, cli
from cronctl.schedule.instants import parse_instant

REPOSITORY = Path(__file__).parents[2]
DATA = REPOSITORY / "tests" / "data"
DAILY = {"expr": "0 8 * * *", "tz": "UTC"}
TURN = {"message": "Say hello", "timeoutSeconds": 60}
QUIET = {"mode": "none"}


def at(text):
    return parse_instant(text, "UTC")


NOW = at("2027-01-04T00:00:00")


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def all(self):
        return self.out + self.err


def cronctl(*arguments, code=0):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        result = Result(cli.run(list(map(str, arguments))), out.getvalue(), err.getvalue())
    assert code is None or result.code == code, result.all
    return result


def cronctl_json(*arguments, code=0):
    document = json.loads(cronctl(*arguments, "--format", "json", code=code).out)
    assert document["formatVersion"] == 1
    return document


def planned(*arguments):
    changes = cronctl_json("plan", *arguments)["changes"]
    return {change["id"]: change["action"] + " drift" * change["drift"] for change in changes}


def applied(*arguments):
    cronctl("apply", "--yes", *arguments)
    assert planned() == {}


def runs_of(job):
    """Oldest first."""
    return cronctl_json("runs", "--id", job, "--limit", 10_000)["runs"][::-1]


def eventually(check, seconds=20, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def git(*arguments, cwd=None):
    return subprocess.run(
        ["git", *map(str, arguments)], cwd=cwd, check=True, capture_output=True, text=True
    ).stdout.strip()


def stored(job_id, **fields):
    """A job as a gateway would have written it."""
    job = {
        "id": job_id,
        "name": job_id,
        "enabled": True,
        "createdAtMs": NOW - 1000,
        "schedule": {"kind": "cron", **DAILY},
        "sessionTarget": "isolated",
        "wakeMode": "now",
        "payload": {"kind": "agentTurn", **TURN},
        "delivery": QUIET,
        "state": {},
    }
    return {key: value for key, value in (job | fields).items() if value is not None}


class Folder:
    def __init__(self, root):
        self.root = root
        self.base = {"project": "home", "target": {"store": ".cronctl/jobs.json"}}
        self.store = root / ".cronctl" / "jobs.json"

    def write(self, name, content):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        text = (
            content
            if isinstance(content, str | bytes)
            else yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        )
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def configure(self, **settings):
        self.write("cronctl.yaml", self.base | settings)

    def job(self, job_id, **fields):
        payload = fields.get("payload", TURN)
        job = {"schedule": DAILY, "payload": payload} | ({} if "text" in payload else {"delivery": QUIET}) | fields
        return self.write(f"jobs/{job_id}.yaml", {key: value for key, value in job.items() if value is not ...})

    def command(self, job_id, script, every="1h", **fields):
        return self.job(job_id, **{"schedule": {"every": every}, "payload": {"argv": ["sh", "-c", script]}} | fields)

    def remove(self, job_id):
        (self.root / "jobs" / f"{job_id}.yaml").unlink()

    def definition(self, job_id, **options):
        return api.load(self.root, **options).project.find(job_id).job.definition

    def set_live(self, *jobs):
        self.write(".cronctl/jobs.json", json.dumps({"version": 1, "jobs": list(jobs)}))

    def live(self):
        return {job.get("id"): job for job in json.loads(self.store.read_bytes())["jobs"]}

    def edit_live(self, job_id, **fields):
        self.set_live(*(job | fields if key == job_id else job for key, job in self.live().items()))

    def apply_at(self, now, **options):
        with api.load(self.root, clock=lambda: now) as workspace:
            return api.apply(api.plan(workspace), **options)

    def plan_at(self, now):
        return api.plan(api.load(self.root, clock=lambda: now))

    def commit(self, message="change"):
        if not (self.root / ".git").exists():
            git("init", "--quiet", "--initial-branch=main", cwd=self.root)
        git("add", "--all", cwd=self.root)
        git("commit", "--quiet", "--allow-empty", "--message", message, cwd=self.root)
        return git("rev-parse", "HEAD", cwd=self.root)

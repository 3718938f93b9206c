import hashlib
import json
import os
import random
import socket
import sqlite3
import time
from contextlib import closing

import psutil
import pytest

from cronctl.openclaw import history
from tests.support.folder import applied, cronctl, cronctl_json, eventually, planned, stored


def test_the_store_is_private_backed_up_and_untouched_when_nothing_changes(project):
    project.job("job")
    applied()
    first = project.store.read_bytes(), project.store.stat().st_ino
    assert project.store.stat().st_mode & 0o777 == 0o600
    assert (project.store.parent / ".gitignore").read_text() == "*\n"
    applied()
    assert (project.store.read_bytes(), project.store.stat().st_ino) == first
    project.job("job", enabled=False)
    applied()
    assert [path.read_bytes() for path in project.store.parent.glob("jobs.json.backups/*.json")] == [first[0]]


def test_a_symlink_is_followed(project):
    real = project.write("elsewhere/real.json", '{"version": 1, "jobs": []}')
    project.store.parent.mkdir()
    project.store.symlink_to(real)
    project.job("job")
    applied()
    assert project.store.is_symlink() and b"home/job" in real.read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        b'banner\n{"jobs": []}',
        b'{"version": 1, "jobs": [{"id"',
        b"",
        b'{"jobs": {}}',
        b'{"version": 2, "jobs": []}',
        b'{"name": "x"}',
        b'["\xb5"]',
        b"[" * 100_000,
    ],
    ids=range(8),
)
def test_a_store_that_does_not_parse_is_an_error_and_stays_untouched(project, content):
    project.write(".cronctl/jobs.json", content)
    project.job("job")
    assert "jobs.json:" in cronctl("apply", "--yes", code=1).err
    assert project.store.read_bytes() == content


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"// note\n{text[:-1]},}}".encode(),
    ],
)
def test_a_store_as_people_save_it(project, saved):
    project.write(
        ".cronctl/jobs.json",
        saved(json.dumps({"version": 1, "extra": "早", "jobs": [stored("job")]}, ensure_ascii=False)),
    )
    project.job("job")
    assert planned() == {"job": "adopt"}
    applied()
    assert json.loads(project.store.read_bytes())["extra"] == "早"


def test_a_bare_array_keeps_its_shape_and_gets_a_warning(project):
    project.write(".cronctl/jobs.json", json.dumps([stored("old"), 7]))
    project.job("job", payload={"text": "Hi"})
    assert "bare array" in cronctl("apply", "--yes").err
    assert [job if job == 7 else job["id"] for job in json.loads(project.store.read_bytes())] == ["old", 7, "job"]


def test_split_state_stays_in_its_own_file(project):
    side = project.write(
        ".cronctl/jobs-state.json",
        json.dumps({"version": 1, "jobs": {"job": {"scheduleIdentity": "old", "state": {"lastStatus": "error"}}}}),
    )
    project.set_live(stored("job"))
    project.job("job", schedule={"every": "1h"})
    project.job("new", payload={"text": "Hi"})
    applied("--overwrite-drift")
    entries = json.loads(side.read_bytes())["jobs"]
    assert [job["state"] for job in project.live().values()] == [{}, {}]
    assert entries["job"]["state"].keys() == {"lastStatus", "nextRunAtMs"} and "scheduleIdentity" not in entries["job"]
    project.remove("new")
    applied()
    assert list(json.loads(side.read_bytes())["jobs"]) == ["job"]


@pytest.fixture
def openclaw(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    project.configure(target={"store": "oc/cron/jobs.json"})
    project.job("job")
    return project


@pytest.mark.parametrize("era", ["old", "new"])
def test_a_running_gateway_is_refused_and_a_stale_lock_is_not(openclaw, tmp_path, era):
    config_hash = hashlib.sha1(bytes(openclaw.root / "oc/openclaw.json")).hexdigest()[:8]
    name = (
        f"../openclaw-{os.getuid()}/gateway.{config_hash}.lock"
        if era == "old"
        else f"oc/tmp/openclaw-{os.getuid()}/gateway.state.lock"
    )
    ticks = round((psutil.Process().create_time() - psutil.boot_time()) * os.sysconf("SC_CLK_TCK"))
    openclaw.write(name, json.dumps({"pid": os.getpid(), "startTime": ticks}))
    assert "stop the gateway, or use --gateway" in cronctl("apply", "--yes", code=1).err
    openclaw.write(
        name, json.dumps({"pid": os.getpid(), "startTime": ticks - 1000, "createdAt": "2020-01-01T00:00:00Z"})
    )
    applied()


def test_a_gateway_whose_lock_cannot_be_seen_is_found_by_its_port(openclaw):
    with socket.create_server(("127.0.0.1", 0)) as server:
        openclaw.write("oc/openclaw.json", f"{{gateway: {{port: {server.getsockname()[1]}}}}}")
        assert "gateway is running" in cronctl("apply", "--yes", code=1).err
    applied()


@pytest.mark.parametrize("sign", ["renamed", "table"])
def test_a_folder_that_has_moved_to_sqlite_is_refused(openclaw, sign):
    if sign == "renamed":
        openclaw.write("oc/cron/jobs.json.migrated", "{}")
    else:
        with closing(sqlite3.connect(openclaw.write("oc/state/openclaw.sqlite", ""))) as database:
            database.execute("CREATE TABLE cron_jobs (id)")
    for command in (["plan"], ["apply", "--yes"], ["serve"]):
        assert "SQLite" in cronctl(*command, code=1).err
    assert not (openclaw.root / "oc/cron/jobs.json").exists()


def test_applies_of_two_projects_at_once_lose_nothing(project, spawn):
    for name in "abcd":
        project.write(f"{name}/cronctl.yaml", {"project": name, "target": {"store": str(project.store)}})
        for number in range(30):
            project.write(f"{name}/jobs/{name}{number}.yaml", {"schedule": {"every": "1h"}, "payload": {"text": name}})
    assert [process.wait() for process in [spawn("apply", "--yes", "-C", name) for name in "abcda"]] == [0] * 5
    assert len(cronctl_json("list")["jobs"]) == 120


def test_a_kill_at_any_moment_of_the_write_leaves_a_whole_store(project, spawn):
    chance, lock = random.Random(1), project.store.with_name("jobs.json.write.lock")
    project.write(".cronctl/jobs.json.1.ab.tmp", json.dumps({"jobs": [stored("ghost")]}))
    for number in range(150):
        project.job(f"job-{number}", payload={"message": f"{number} " + "x" * 2000})
    applied()
    for number in range(10):
        project.configure(defaults={"description": f"round {number}"})
        lock.unlink(missing_ok=True)
        process = spawn("apply", "--yes")
        eventually(lambda process=process: lock.exists() or process.poll() is not None, pause=0.001)
        time.sleep(chance.uniform(0, 0.1))
        process.kill()
        process.wait()
        jobs = project.live().values()
        assert len(jobs) == 150 and len({job["description"].partition("[")[0] for job in jobs}) == 1
    project.configure()
    applied()
    assert not list(project.store.parent.glob(".*cronctl-tmp"))


def test_a_run_log_survives_a_torn_line_and_stays_bounded(tmp_path):
    path = history.log_path(tmp_path, "../outside")
    assert path.parent == tmp_path
    path.write_bytes(b'{"ts": 1}\n{"ts": 2, "sum')
    history.append(path, [{"ts": 3}])
    assert [run["ts"] for run in history.recent(path)] == [3, 1]
    for batch in range(12):
        history.append(path, [{"ts": batch * 1000 + number, "summary": "早" * 100} for number in range(1000)])
    times = [run["ts"] for run in history.recent(path)]
    assert (
        path.stat().st_size < 2_500_000 and len(times) >= 2000 and times == list(range(11_999, 11_999 - len(times), -1))
    )

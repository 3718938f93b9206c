"""The real process, on the real clock."""

import json
import os
import plistlib
import random
import resource
import signal
import socket
import time
from collections import Counter

import httpx
import psutil
import pytest

from cronctl.render.service import launchd_agent
from cronctl.schedule.instants import utc_time
from tests.support.folder import (
    REPOSITORY,
    TURN,
    applied,
    cronctl,
    cronctl_json,
    eventually,
    free_port,
    planned,
    runs_of,
)

KILL_ROUNDS = int(os.environ.get("CRONCTL_KILL_ROUNDS", "8"))


def lives(pid_file):
    pid = int(pid_file.read_text())
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def ran(project, script="true", **payload):
    project.job("job", payload={"argv": ["sh", "-c", script]} | payload)
    applied()
    return cronctl_json("run", "job", code=None)["run"]


def serving(spawn, *arguments):
    process = spawn("serve", *arguments)
    eventually(lambda: "serving" in process.log.read_text())
    return process


def test_serve_picks_up_an_apply_runs_it_and_keeps_state_and_history(project, spawn):
    port = free_port()
    process = serving(spawn, "--log-format", "json", "--metrics-port", port)
    project.command("tick", "echo 你好", every="300ms")
    project.job("agent", schedule={"every": "300ms"})
    project.job("once", schedule={"at": utc_time(int(time.time() + 2) * 1000)}, payload={"argv": ["true"]})
    applied()
    eventually(lambda: "once" not in project.live())
    assert runs_of("tick")[0]["summary"] == "你好" and runs_of("once")[0]["status"] == "ok"
    assert "no agent is configured" in runs_of("agent")[0]["error"]
    assert project.live()["tick"]["state"]["lastStatus"] == "ok" and planned() == {}
    assert httpx.get(f"http://127.0.0.1:{port}/healthz").text == "ok\n"
    assert 'cronctl_runs_total{job="once",status="ok"} 1.0' in httpx.get(f"http://127.0.0.1:{port}/metrics").text
    second = spawn("serve")
    assert second.wait() == 1 and f"process {process.pid}" in second.log.read_text()
    process.terminate()
    assert process.wait(10) == 0
    lines = [json.loads(line) for line in process.log.read_text().splitlines()]
    assert any(
        line.get("job") == "agent" and "cannot run" in line["message"] and "runtime.agent" in line["message"]
        for line in lines
    )


def test_the_examples_run_with_no_openclaw(project, stub, monkeypatch):
    for path in (REPOSITORY / "examples/jobs").iterdir():
        project.write(f"jobs/{path.name}", path.read_bytes())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", stub.url)
    channels = {name: f"json://{stub.host}/{name}/{{to}}" for name in ("whatsapp", "telegram")}
    project.configure(
        runtime={
            "agent": {"model": "anthropic/default"},
            "channels": channels,
            "main": {"channel": "telegram", "to": "me"},
        }
    )
    applied()
    for job in cronctl_json("list")["jobs"]:
        cronctl("run", job["id"])
    assert sorted(request.path for request in stub.to("/telegram") + stub.to("/whatsapp")) == [
        "/telegram/9876543210",
        *["/telegram/me"] * 2,
        *["/whatsapp/+1234567890"] * 2,
    ]
    assert stub.mentioning("執行每日報告腳本")[0].body["model"] == "claude-sonnet-4-5"


@pytest.mark.parametrize("with_serve", [True, False])
def test_a_manual_run_moves_no_slot_and_never_overlaps(project, spawn, with_serve):
    project.job(
        "once",
        schedule={"at": "2099-01-01T00:00:00Z"},
        payload={"argv": ["sh", "-c", "touch began; until [ -e go ]; do sleep 0.05; done"]},
    )
    applied()
    if with_serve:
        serving(spawn)
    first = spawn("run", "once")
    eventually((project.root / "began").exists)
    assert "already running" in cronctl("run", "once", code=1).err
    project.write("go", "")
    assert first.wait(20) == 0
    assert [run.get("manual") for run in runs_of("once")] == [True]
    assert cronctl_json("list")["jobs"][0]["nextRun"] == "2099-01-01T00:00:00Z"


def test_run_due_takes_the_slot_and_starts_nothing_else(project):
    for name in ("asked", "other"):
        project.command(name, "true")
    project.apply_at(int(time.time() - 4000) * 1000)
    assert cronctl_json("run", "asked", "--due")["run"]["attempt"] == 1
    assert cronctl_json("run", "asked", "--due")["ran"] is False and runs_of("other") == []


def test_a_timeout_ends_everything_that_the_command_started(project):
    script = "trap '' TERM; sleep 60 & echo $! > child; python3 -c 'import os, time; os.setsid(); time.sleep(60)' & echo $! > escaped; wait"
    assert "timed out after 0.5s" in ran(project, script, timeoutSeconds=0.5)["error"]
    assert not lives(project.root / "child") and not lives(project.root / "escaped")
    assert "runningAtMs" not in project.live()["job"]["state"]


def test_one_jobs_secret_is_not_anothers_and_ordinary_variables_stay(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "first-line\nsecond-line")
    project.job(
        "owner",
        payload={"argv": ["sh", "-c", 'echo "$K" >&2; exit 1'], "env": {"K": "${env:TOKEN}", "H": "${env:HOME}"}},
    )
    assert ran(project, "echo [$TOKEN] $HOME")["summary"] == f"[] {os.environ['HOME']}"
    assert "-line" not in cronctl("run", "owner", code=1).all + (project.root / ".cronctl/runs/owner.jsonl").read_text()


def test_a_webhook_that_hangs_holds_up_no_other(project, spawn, stub):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        for name, url in {"a": f"http://127.0.0.1:{deaf.getsockname()[1]}", "b": stub.url}.items():
            project.command(name, "echo hi", every="50ms", delivery={"mode": "webhook", "to": url})
        applied()
        serving(spawn)
        eventually(lambda: len(stub.requests) > 25)


def test_commands(project):
    assert (
        ran(project, "cat; pwd; echo $A", input="in\n", cwd="jobs", env={"A": "b"})["summary"]
        == f"in\n{project.root}/jobs\nb"
    )
    assert ran(project, "echo out; echo why >&2; exit 3")["error"] == "the command exited with code 3: why"
    assert "no output for 0.2s" in ran(project, "sleep 30", noOutputTimeoutSeconds=0.2)["error"]
    assert ran(project, "yes | head -c 50000000; echo end", outputMaxBytes=8)["summary"] == "…y\ny\nend"
    assert ran(project, "sleep 60 & echo $! > left", input="x" * 200_000)["status"] == "ok"
    eventually(lambda: not lives(project.root / "left"))
    assert "No such file" in ran(project, argv=["no-such-program"])["error"]
    assert ran(project, argv=["echo", "$HOME; `id`"])["summary"] == "$HOME; `id`"


def test_our_own_keys_reach_neither_commands_nor_logs(project, monkeypatch):
    secrets = {"ANTHROPIC_API_KEY": "first-secret", "OPENCLAW_GATEWAY_TOKEN": "second-secret", "BOT": "third-secret"}
    for name, value in (secrets | {"HARMLESS": "visible"}).items():
        monkeypatch.setenv(name, value)
    project.configure(runtime={"channels": {"telegram": "tgram://${env:BOT}/{to}"}})
    project.write("leak", " ".join(secrets.values()))
    ran(project, "echo [$ANTHROPIC_API_KEY$OPENCLAW_GATEWAY_TOKEN$BOT] $HARMLESS; cat leak")
    assert (
        json.loads((project.root / ".cronctl/runs/job.jsonl").read_text())["summary"]
        == "[] visible\n(hidden) (hidden) (hidden)"
    )


@pytest.mark.parametrize(
    "fields", [{"trigger": {"script": "x"}}, {"payload": {"script": "x"}}, {"payload": TURN | {"toolsAllow": ["read"]}}]
)
def test_what_cannot_be_honoured_does_not_run(project, fields):
    project.configure(runtime={"agent": {"command": ["touch", "ran"]}})
    project.job("job", **fields)
    applied()
    assert "cannot" in cronctl("run", "job", code=1).out and not (project.root / "ran").exists()


def test_each_agent_id_can_have_its_own_agent_and_the_main_session_can_be_read(project, spawn):
    project.configure(
        runtime={
            "heartbeat": "200ms",
            "agent": {"command": ["cat"]},
            "agents": {"Other": {"command": ["echo", "from other"]}},
        }
    )
    project.job("theirs", agentId="other")
    project.job("event", payload={"text": "Ping"}, wakeMode="next-heartbeat")
    applied()
    assert "from other" in cronctl("run", "theirs").out
    cronctl("run", "event")
    serving(spawn)
    eventually(lambda: "Scheduled event: Ping" in cronctl("runs", "--id", "main", "--full", code=None).out)


@pytest.mark.parametrize(("drain", "status"), [("20s", "ok"), ("100ms", "error")])
def test_sigterm_drains_and_then_interrupts(project, spawn, drain, status):
    project.configure(runtime={"drain": drain})
    project.command("job", "echo $$ > pid; sleep 1.5", every="100ms")
    applied()
    process = serving(spawn)
    eventually((project.root / "pid").exists)
    process.terminate()
    assert process.wait(20) == 0 and not lives(project.root / "pid")
    [run] = [run for run in runs_of("job") if "attempt" in run]
    assert (run["status"], run.get("interrupted", False)) == (status, status == "error")
    assert "runningAtMs" not in project.live()["job"]["state"]


def test_a_full_disk_pauses_the_work_and_not_the_daemon(project, spawn):
    project.command("job", "echo $CRONCTL_RUN_ID >> started", every="100ms")
    applied()
    process = serving(spawn)
    eventually(lambda: runs_of("job"))
    # Past this size no file can grow, which to the process is a full disk.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    eventually(lambda: "cannot write" in process.log.read_text() or process.log.stat().st_size >= 1000)
    time.sleep(0.5)
    during = (project.root / "started").read_text()
    time.sleep(1)
    assert (project.root / "started").read_text() == during and process.poll() is None
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: (project.root / "started").read_text() != during)
    process.terminate()
    assert process.wait(20) == 0
    assert set((project.root / "started").read_text().split()) <= {run["runId"] for run in runs_of("job")}


def test_kill_9_beside_applies(project, spawn):
    """A run that finds its lock held has overlapped an orphan."""
    chance, names = random.Random(3), ["quick", "slow", "long"]
    body = "exec 9>{0}.lock; flock -n 9 || echo {0} >> overlaps; echo $CRONCTL_RUN_ID >> started; sleep {1}"
    for name, seconds in zip(names, (0, 0.3, 30), strict=True):
        project.command(name, body.format(name, seconds), every="150ms")
    for number in range(KILL_ROUNDS):
        project.job("edited", enabled=False, description=f"round {number}")
        serve, apply = spawn("serve"), spawn("apply", "--yes")
        eventually(lambda serve=serve: number % 4 == 0 or "serving" in serve.log.read_text())  # noqa: B023
        time.sleep(chance.uniform(0, 0.6))
        serve.send_signal(signal.SIGKILL)
        assert (serve.wait(), apply.wait()) == (-signal.SIGKILL, 0)
        assert planned() == {}
    project.configure(paused=True)
    applied()
    last = serving(spawn)
    last.terminate()
    assert last.wait(20) == 0
    runs = [run for name in names for run in runs_of(name) if "attempt" in run]
    started = (project.root / "started").read_text().split()
    assert len(started) == len(set(started)) > KILL_ROUNDS and set(started) <= {run["runId"] for run in runs}
    assert set(Counter((run["jobId"], run["slotMs"], run["attempt"]) for run in runs).values()) == {1}
    assert all(run["status"] == "ok" or run.get("interrupted") for run in runs) and any(
        run.get("interrupted") for run in runs
    )
    assert not (project.root / "overlaps").exists()
    assert not [job for job in project.live().values() if "runningAtMs" in job["state"]]
    print(f"{KILL_ROUNDS} kills: {len(runs)} attempts, {sum('interrupted' in run for run in runs)} interrupted")


def test_service_units_keep_odd_paths_as_text(bare, tmp_path):
    bare.write('my "100%" $HOME/cronctl.yaml', {"project": "家\nExecStartPre=x"})
    unit = cronctl("serve", "--print-service", "--sync", "-C", 'my "100%" $HOME').out
    assert r'my \x22100%%\x22 $$HOME" "--sync"' in unit and "\nExecStartPre" not in unit
    assert (
        plistlib.loads(launchd_agent("n", ["a <b>"], tmp_path, "/bin", 45).encode())["ProgramArguments"][-1] == "a <b>"
    )

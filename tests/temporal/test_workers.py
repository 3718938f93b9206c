"""Against a real Temporal server. The contract suite in tests/targets covers plan and apply."""

import asyncio
import json
import os
import random
import time
from collections import Counter

import pytest
from temporalio.client import Client

from cronctl import api
from cronctl.schedule.slots import upcoming
from tests.support.folder import REPOSITORY, applied, cronctl, cronctl_json, eventually, planned, runs_of

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("temporal")]


@pytest.fixture
def server(use_temporal):
    return use_temporal()


def worker(spawn, **options):
    process = spawn("serve", **options)
    eventually(lambda: "serving" in process.log.read_text(), 60)
    return process


def histories(server, project):
    async def fetch():
        client = await Client.connect(server.address)
        listed = client.list_workflows(f"TaskQueue = '{project.base['target']['taskQueue']}'")
        return [history async for history in listed.map_histories()]

    return asyncio.run(fetch())


def test_every_slot_is_accounted_for_through_killed_workers_and_a_server_restart(server, project, spawn):
    chance, names = random.Random(5), ["a", "b", "c", "d"]
    for name, seconds in zip(names, (0, 0.5, 1.5, 2.5), strict=True):
        project.command(name, f"echo $CRONCTL_RUN_ID >> started; sleep {seconds}", every="2s")
    workers = [worker(spawn) for _ in range(3)]
    applied()
    for number in range(6):
        time.sleep(chance.uniform(3, 5))
        workers.pop(0).kill()
        if number == 3:
            server.kill()
            time.sleep(3)
            server.start()
        workers.append(spawn("serve"))
    recovered = time.time() * 1000
    eventually(
        lambda: all(
            any(run["status"] == "ok" and run["runAtMs"] > recovered for run in runs_of(name)) for name in names
        ),
        120,
        1,
    )
    with api.load(project.root) as workspace:
        live = {job.label: job for job in workspace.read()}
    project.configure(paused=True)
    applied()
    eventually(lambda: not [job for job in cronctl_json("status", code=None)["jobs"] if job["status"] == "running"])
    time.sleep(4)
    recorded = []
    for name, job in live.items():
        runs = runs_of(name)
        covered = [run["slotMs"] for run in runs if run.get("attempt") == 1]
        for span in (run["skipped"] for run in runs if "skipped" in run):
            covered += upcoming(job.slots(), span["fromMs"] - 1, span["count"])
        assert sorted(covered) == upcoming(job.slots(), job.created, len(covered)) and max(covered) > recovered - 2000
        recorded += runs
    started = (project.root / "started").read_text().split()
    assert len(started) == len(set(started)) and set(started) <= {run["runId"] for run in recorded}
    outcomes = Counter(
        run["skipped"]["reason"] if "skipped" in run else "interrupted" if run.get("interrupted") else run["status"]
        for run in recorded
    )
    assert outcomes["interrupted"] and not outcomes["error"]
    print(outcomes)


def test_an_edit_a_disable_and_a_delete_take_effect_before_the_next_slot(server, project, spawn):
    process = worker(spawn)
    for name in ("edited", "disabled", "deleted"):
        project.command(name, f"echo {name} >> ran", every="4s")
    applied()
    eventually(lambda: all(runs_of(name) for name in ("edited", "disabled", "deleted")), 30, 0.2)
    # With no worker up, the changes wait beside timers that have already fired, and must still come first.
    process.terminate()
    assert process.wait(30) == 0
    time.sleep(4)
    project.command("edited", "echo new >> ran", every="4s")
    project.command("disabled", "echo disabled >> ran", every="4s", enabled=False)
    project.remove("deleted")
    applied()
    project.write("ran", "")
    worker(spawn)
    eventually(lambda: (project.root / "ran").read_text().count("new") == 2, 30)
    assert (project.root / "ran").read_text() == "new\nnew\n" and planned() == {}


def test_conversations_and_replies_outlive_a_worker_and_secrets_stay_out_of_temporal(
    server, project, spawn, stub, tmp_path
):
    secrets = {
        "HOOK": f"{stub.url}/secret-path",
        "TO": "secret-recipient",
        "VALUE": "secret-value",
        "OPENAI_BASE_URL": f"{stub.url}/v1",
    }
    runtime = {"agent": {"model": "openai/one"}, "heartbeat": "1s", "channels": {"chat": f"json://{stub.host}/{{to}}"}}
    project.configure(runtime=runtime | {"main": {"channel": "chat", "to": "${env:TO}"}})
    project.job("queued", payload={"text": "FIRST"}, wakeMode="next-heartbeat")
    project.job("wake", payload={"text": "SECOND"})
    project.job(
        "hook",
        payload={"argv": ["sh", "-c", "echo got ${#A} $A"], "env": {"A": "${env:VALUE}"}},
        delivery={"mode": "webhook", "to": "${env:HOOK}"},
    )
    applied()
    kept = (path := project.root / "jobs/hook.yaml").read_bytes()
    project.job("hook")
    applied()
    cronctl("rollback", "--yes")
    path.write_bytes(kept)
    first = worker(spawn, env=os.environ | secrets)
    cronctl("run", "queued")
    eventually(lambda: stub.to("/secret-recipient"), 30)
    stub.scripted.append((503, {}, {}))
    assert cronctl_json("run", "hook")["run"]["deliveryStatus"] == "not-delivered"
    first.kill()
    worker(spawn, env=os.environ | secrets)
    cronctl("run", "wake")
    assert stub.mentioning("SECOND")[0] in stub.mentioning("FIRST") and len(runs_of("main")) == 1
    eventually(lambda: runs_of("hook")[0]["deliveryStatus"] == "delivered", 60, 1)
    assert [request.body["summary"] for request in stub.to("/secret-path")] == ["got 12 (hidden)"] * 2
    found = histories(server, project)
    everything = b"".join(event.SerializeToString() for history in found for event in history.events)
    assert b"${env:HOOK}" in everything and b"FIRST" in everything and b"secret-" not in everything


def test_a_run_that_waits_for_a_place_follows_an_edit_or_a_delete(server, project, spawn):
    project.configure(runtime={"concurrency": 1})
    project.command("holder", "touch held; until [ -e go ]; do sleep 0.1; done")
    applied()
    worker(spawn)
    spawn("run", "holder")
    eventually((project.root / "held").exists)
    slot = {"every": "1h", "anchorMs": int(time.time() + 2) * 1000}
    for name in ("edited", "deleted"):
        project.command(name, f"echo {name} >> ran", schedule=slot)
    applied()
    time.sleep(4)
    project.command("edited", "echo new >> ran", schedule=slot)
    project.remove("deleted")
    applied()
    project.write("go", "")
    assert eventually(lambda: runs_of("edited"))[0]["slotMs"] == slot["anchorMs"]
    assert (project.root / "ran").read_text() == "new\n"


def test_history_stays_bounded_and_runs_can_be_read_across_its_cuts(server, project, spawn):
    project.job("job", schedule={"every": "1h"}, payload={"argv": ["true"]})
    applied()
    worker(spawn)
    ids = [cronctl_json("run", "job")["run"]["runId"] for _ in range(60)]
    assert [run["runId"] for run in runs_of("job")] == ids and planned() == {}
    lengths = [len(history.events) for history in histories(server, project)]
    assert len(lengths) > 1 and max(lengths) < 400


def test_record_histories_for_the_replay_test(server, project, spawn):
    """Writes to tests/temporal/recorded when CRONCTL_RECORD names a new set; otherwise it only checks that it could."""
    project.configure(runtime={"agent": {"command": ["echo", "a reply"]}, "heartbeat": "1s"})
    project.job(
        "event",
        schedule={"every": "2s"},
        payload={"text": "Hi"},
        wakeMode="next-heartbeat",
        delivery={"mode": "webhook", "to": "http://127.0.0.1:9/", "bestEffort": True},
    )
    applied()
    worker(spawn)
    eventually(lambda: cronctl("runs", "--id", "main", code=None).code == 0, 30, 0.5)
    project.remove("event")
    applied("--allow-mass-delete")
    time.sleep(2)
    found = {history.workflow_id.split("/", 2)[2].partition("-")[0]: history for history in histories(server, project)}
    assert found.keys() == {"job/event", "job/@main", "session/main:main"}
    for number, history in enumerate(found.values() if "CRONCTL_RECORD" in os.environ else ()):
        text = json.dumps(history.to_json_dict(), separators=(",", ":")).replace(os.uname().nodename, "host")
        (REPOSITORY / f"tests/temporal/recorded/{os.environ['CRONCTL_RECORD']}-{number}.json").write_text(text + "\n")

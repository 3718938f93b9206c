"""Against real OpenClaw gateways."""

import json
import threading
from contextlib import contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.folder import TURN, applied, cronctl, cronctl_json, eventually, planned, runs_of
from tests.support.servers import NEW, OLD, TOKEN, OpenClaw

pytestmark = pytest.mark.integration


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in (OLD, NEW)])
def gateway(request, use_gateway):
    return use_gateway(request.param)


def raw_jobs(gateway):
    return {job["name"]: job for job in gateway.call("cron.list", includeDisabled=True)["jobs"]}


@contextmanager
def relay(gateway, intercept):
    """Between cronctl and the gateway. When `intercept(request)` is true, the connection is cut before its answer."""

    def handle(client):
        doomed = []
        with connect(gateway.url, proxy=None, max_size=None) as server, suppress(ConnectionClosed):

            def answers():
                with suppress(ConnectionClosed):
                    for frame in server:
                        client.close() if json.loads(frame).get("id") in doomed else client.send(frame)

            threading.Thread(target=answers, daemon=True).start()
            for frame in client:
                doomed += [json.loads(frame)["id"]] if intercept(json.loads(frame)) else []
                server.send(frame)

    with serve(handle, "127.0.0.1", 0) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{proxy.socket.getsockname()[1]}"


def test_jobs_from_openclaws_cli_are_adopted_unchanged_and_its_edits_survive(gateway, project):
    add = ("cron", "add", "--name")
    chat = ("--announce", "--channel", gateway.channel, "--to", gateway.to)
    gateway.cli(
        *add,
        "每日 Report",
        "--cron",
        "0 20 * * *",
        "--tz",
        "Asia/Taipei",
        "--session",
        "isolated",
        "--message",
        "摘要",
        *chat,
    )
    gateway.cli(*add, "Interval", "--every", "5h", "--session", "main", "--system-event", "Check", "--disabled")
    gateway.cli(
        *add, "Once", "--at", "2033-01-01T00:00:00Z", "--session", "isolated", "--message", "Hi", "--no-deliver"
    )
    before = raw_jobs(gateway)
    cronctl("import")
    assert planned() == {"每日-report": "adopt", "interval": "adopt", "once": "adopt"}
    applied()
    moving = ("description", "updatedAtMs", "configRevision")
    for name in ("每日 Report", "Interval", "Once"):
        was, now = (
            {key: value for key, value in jobs[name].items() if key not in moving}
            for jobs in (before, raw_jobs(gateway))
        )
        assert now == was

    gateway.cli("cron", "edit", before["Once"]["id"], "--message", "Edited live")
    assert planned() == {"once": "update drift"}
    assert "once" in cronctl("apply", "--yes", code=1).err
    assert raw_jobs(gateway)["Once"]["payload"]["message"] == "Edited live"
    cronctl("pull")
    assert planned() == {"once": "adopt"}


def test_a_cut_connection_says_what_was_done_and_a_second_apply_finishes(gateway, project):
    for number in range(5):
        project.job(f"job-{number}", payload={"message": f"Number {number}"})
    with relay(gateway, lambda request: request["params"].get("name") == "job-2") as url:
        assert "2 of 5 changes done: job-0, job-1" in cronctl("apply", "--yes", "--gateway", url, code=1).err
    assert planned() == {"job-3": "create", "job-4": "create"}
    applied()
    assert len(cronctl_json("list")["jobs"]) == 5


def test_a_cut_in_the_middle_of_clearing_a_field_is_not_drift(gateway, project):
    kept = TURN if gateway.release == OLD else {"argv": ["true"]}
    project.job("job", payload=kept | ({"model": "stub/two"} if gateway.release == OLD else {"cwd": "/"}))
    applied()
    project.job("job", payload=kept)
    with relay(gateway, lambda request: request["method"] == "cron.update") as url:
        cronctl("apply", "--yes", "--gateway", url, code=1)
    assert raw_jobs(gateway)["job"]["enabled"] is False
    assert planned() == {"job": "update"}
    applied()


def test_plan_reports_what_this_gateway_would_refuse(gateway, project):
    project.job("fine")
    project.job("far", schedule={"at": "2060-01-01T00:00:00Z"})
    if gateway.release == OLD:
        project.job("command", payload={"argv": ["true"]})
        project.job("session", sessionTarget="session:diary")
        project.job(
            "fields",
            payload=TURN | {"lightContext": True, "fallbacks": ["a/b"]},
            failureAlert=False,
            delivery={"accountId": "a"},
        )
        expected = [
            "kind command",
            "session:diary",
            "payload.lightContext",
            "payload.fallbacks",
            "failureAlert",
            "delivery.accountId",
        ]
    else:
        project.job("channel", delivery={"channel": "slack", "to": "x"})
        project.job("agent", agentId="nobody")
        project.job("argv", payload={"argv": ["echo", ""]})
        expected = ["no channel 'slack'", "no agent 'nobody'", "empty argument"]
    said = cronctl("apply", "--yes", code=1).err
    assert [text for text in [*expected, "ten years"] if text not in said] == []
    assert cronctl_json("list")["jobs"] == []


def test_a_pending_one_shot_is_never_used_up_by_run(gateway, project):
    project.job("once", schedule={"at": "2033-01-01T00:00:00Z"})
    applied()
    result = cronctl("run", "once", code=int(gateway.release == OLD))
    assert ("would use up" in result.err) == (gateway.release == OLD)
    assert cronctl_json("list")["jobs"][0]["nextRun"] == "2033-01-01T00:00:00Z"


def test_the_default_target_goes_through_a_running_gateway(gateway, bare, monkeypatch):
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(gateway.folder))
    monkeypatch.delenv("OPENCLAW_GATEWAY_TOKEN")
    (bare.root / "cronctl.yaml").unlink()
    cronctl("init")
    assert f"goes through {gateway.url}" in cronctl("apply", "--yes").err
    assert "[cronctl project/hello" in raw_jobs(gateway)["Hello"]["description"]
    bare.job("another")
    assert (
        f"--gateway {gateway.url}"
        in cronctl("apply", "--yes", "--store", gateway.folder / "cron/jobs.json", code=1).err
    )
    assert "would double them" in cronctl("serve", code=1).err


def test_a_wrong_token_is_named_and_not_shown(gateway, monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", "not-the-right-token")
    said = cronctl("list", code=1).err
    assert "did not accept the token" in said and "not-the-right-token" not in said


@pytest.mark.xdist_group(NEW)
def test_an_edit_during_the_apply_is_not_overwritten(use_gateway, project):
    gateway = use_gateway(NEW)
    project.job("job")
    applied()
    project.job("job", payload={"message": "From git"})

    def edit_first(request):
        if request["method"] == "cron.update":
            gateway.call(
                "cron.update", id=request["params"]["id"], patch={"payload": {"kind": "agentTurn", "message": "Live"}}
            )

    with relay(gateway, edit_first) as url:
        assert "edited live during the apply" in cronctl("apply", "--yes", "--gateway", url, code=1).err
    assert raw_jobs(gateway)["job"]["payload"]["message"] == "Live"


@pytest.mark.xdist_group(NEW)
def test_a_rate_limit_is_waited_out_and_openclaws_own_jobs_are_left_alone(use_gateway, project):
    gateway = use_gateway(NEW)
    own = eventually(lambda: {name for name, job in raw_jobs(gateway).items() if job.get("declarationKey")}, 90, 1)
    assert "Imported 0 jobs" in cronctl("import").out
    for number in range(33):
        project.job(f"job-{number}", payload={"message": f"Number {number}"})
    assert "rate limit" in cronctl("apply", "--yes").err
    assert planned() == {}
    assert own < raw_jobs(gateway).keys()


@pytest.mark.xdist_group(OLD)
def test_jobs_survive_the_upgrade_from_a_file_to_sqlite(project, stub, tmp_path, monkeypatch):
    folder = tmp_path / "openclaw"
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(folder))
    project.write("cronctl.yaml", {"project": "home"})
    project.job("often", schedule={"every": "3s"}, payload={"message": "OFTEN"}, runtime={"retries": 1})
    project.job("hourly", schedule={"expr": "0 * * * *"}, enabled=False)
    project.job("once", schedule={"at": "2033-01-01T08:00:00+08:00"}, payload={"text": "提醒\n"})
    project.job("chat", delivery={"channel": "Signal", "to": "+15550000002"}, description="A note")
    for number in range(230):
        project.job(
            f"many-{number}", schedule={"expr": f"{number % 60} 3 1 1 *"}, payload={"message": f"Number {number}"}
        )
    applied()
    with OpenClaw(OLD, folder, stub):
        eventually(lambda: runs_of("often"), 120, 1)
        assert planned() == {}
    assert "goes through" not in cronctl("plan").err
    assert planned() == {}
    new = OpenClaw(NEW, folder, stub)
    new.cli("doctor", "--fix", "--non-interactive")  # it will not start on the old release's credential files
    with new:
        assert len(cronctl_json("list")["jobs"]) == 234
        assert planned() == {}
        monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", TOKEN)
        assert planned("--gateway", new.url) == {}
    assert "SQLite" in cronctl("apply", "--yes", "--store", folder / "cron/jobs.json", code=1).err
    assert not (folder / "cron/jobs.json").exists()


@pytest.fixture
def through(gateway, project):
    """The gateway as the agent of a local scheduler. Gives a function that runs one job."""
    project.configure(target={"store": ".cronctl/jobs.json"}, runtime={"agent": {"gateway": gateway.url}})

    def run(**fields):
        project.job("job", **fields)
        applied()
        return cronctl_json("run", "job", code=None)["run"]

    return run


def test_an_isolated_turn_takes_its_model_and_is_announced_on_the_gateways_channel(gateway, through):
    run = through(
        payload={"message": "FIRST", "model": "stub/two"}, delivery={"channel": gateway.channel, "to": gateway.to}
    )
    assert (run["status"], run["summary"], run["model"], run["deliveryStatus"]) == (
        "ok",
        "reply from two",
        "two",
        "delivered",
    )
    assert run["usage"]["total_tokens"] == 14
    assert (
        len(gateway.stub.mentioning("reply from two", "/api/v1/rpc" if gateway.release == OLD else "/sendMessage")) == 1
    )
    through(payload={"message": "SECOND"})
    assert gateway.stub.mentioning("SECOND", "completions")[0] not in gateway.stub.mentioning("FIRST")


def test_main_session_events_join_one_conversation(gateway, through):
    assert through(payload={"text": "EARLIER"})["status"] == "ok"
    assert through(payload={"text": "LATER SAY=noted"})["summary"] == "noted"
    assert gateway.stub.mentioning("LATER", "completions")[-1] in gateway.stub.mentioning("EARLIER")


def test_misleading_statuses_come_out_right(gateway, through):
    chat = {"channel": gateway.channel, "to": gateway.to}
    failed = through(payload={"message": "FAIL=400"}, delivery=chat)
    assert (failed["status"], failed["deliveryStatus"]) == ("error", "not-requested")
    slow = through(payload={"message": "SLEEP=20", "timeoutSeconds": 3}, delivery=chat)
    assert slow["status"] == "error" and "timed out" in slow["error"]
    silent = through(payload={"message": "SAY=NO_REPLY"}, delivery=chat)
    assert (silent["status"], silent["deliveryStatus"], silent.get("deliveryError")) == ("ok", "not-delivered", None)
    sent = gateway.stub.to("/sendMessage") + gateway.stub.mentioning('"send"', "/api/v1/rpc")
    failing, recovered = (request.body.get("text") or request.body["params"]["message"] for request in sent)
    assert "has failed 2 times" in failing and "working again" in recovered
    assert (
        through(payload={"message": "Hi", "model": "stub/broken", "fallbacks": ["stub/two"]})["summary"]
        == "reply from two"
    )
    lost = through(delivery={"channel": "slack", "to": "x"})
    assert (lost["status"], lost["deliveryStatus"]) == ("ok", "not-delivered") and lost["deliveryError"]

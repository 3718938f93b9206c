import pytest

from tests.support.folder import TURN, applied, cronctl, git, planned

AGENT = {"kind": "agentTurn", **TURN, "model": "a/b"}
FILE = """\
# Why this job exists.
schedule:
  every: 1h   # hourly
payload:
  message: Say hello
  timeoutSeconds: 60
delivery: {channel: signal, to: "${env:PHONE}"}
"""


@pytest.fixture
def deployed(project, monkeypatch):
    monkeypatch.setenv("PHONE", "+15550001")
    project.configure(timezone="UTC", defaults={"payload": {"model": "a/b"}})
    project.write("jobs/job.yaml", FILE)
    applied()
    project.commit()
    return project


def changed_lines():
    return [line for line in git("diff", "--unified=0").splitlines()[4:] if not line.startswith("@@")]


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ({"payload": AGENT | {"message": "Say 你好"}}, ["-  message: Say hello", "+  message: Say 你好"]),
        ({"enabled": False}, ["+enabled: false"]),
        (
            {"schedule": {"kind": "every", "everyMs": 7_200_000, "anchorMs": 1}},
            ["-  every: 1h   # hourly", "+  every: 2h   # hourly"],
        ),
        (
            {"schedule": {"kind": "cron", "expr": "0 8 * * *"}},
            ["-  every: 1h   # hourly", '+  expr: "0 8 * * *"', "+  tz: null"],
        ),
        ({"payload": {"kind": "agentTurn", **TURN}}, ["+  model: null"]),
        ({"failureAlert": {"to": "+15550001"}}, ["+failureAlert:", "+  to: ${env:PHONE}"]),
    ],
)
def test_a_pull_changes_only_that_field_and_leaves_only_the_mark_to_apply(deployed, edit, lines):
    deployed.edit_live("job", **edit)
    cronctl("pull")
    assert changed_lines() == lines
    assert planned() == {"job": "adopt"}


def test_a_change_of_kind_is_pulled(deployed):
    deployed.edit_live(
        "job",
        sessionTarget="main",
        payload={"kind": "systemEvent", "text": "Hi"},
        schedule={"kind": "at", "at": "2099-01-01T00:00:00Z"},
    )
    cronctl("pull")
    assert planned() == {"job": "adopt"}


def test_a_prompt_goes_back_to_its_own_file(project):
    prompt = project.write("prompts/p.md", "Old\r\n")
    project.job("job", payload={"messageFile": "../prompts/p.md"})
    applied()
    project.edit_live("job", payload={"kind": "agentTurn", "message": "New\nlines"})
    cronctl("pull", "job")
    assert prompt.read_bytes() == b"New\r\nlines\r\n" and planned() == {"job": "adopt"}


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"delivery": {"mode": "announce", "channel": "signal", "to": "+15550002"}}, "change PHONE instead"),
        ({"payload": AGENT | {"message": "Call +15550001"}}, "must not go into git"),
    ],
)
def test_a_variables_value_is_never_written_out(deployed, edit, reason):
    deployed.edit_live("job", **edit)
    result = cronctl("pull", code=1)
    assert reason in result.err and "1555000" not in result.all and changed_lines() == []


def test_a_route_whose_recipient_is_a_variable_is_left_whole(deployed):
    deployed.edit_live("job", delivery={"mode": "webhook", "to": "https://example.com/abc"})
    assert "change PHONE instead" in cronctl("pull", code=1).err and changed_lines() == []


def test_a_new_secret_is_written_as_a_variable(deployed):
    deployed.edit_live("job", failureAlert={"mode": "webhook", "to": "https://example.com/abc"})
    result = cronctl("pull")
    assert "JOB_FAILUREALERT_WEBHOOK" in result.err
    assert "example.com" not in result.all + (deployed.root / "jobs/job.yaml").read_text()


def test_a_job_changed_on_both_sides_is_named_and_left(deployed):
    deployed.edit_live("job", enabled=False)
    deployed.write("jobs/job.yaml", FILE.replace("hello", "bye"))
    deployed.commit()
    assert "job: not pulled: it changed both" in cronctl("pull", code=1).err and changed_lines() == []


def test_a_field_that_the_environment_sets_is_named_and_left(deployed):
    deployed.configure(
        environments={"test": {"target": {"store": ".cronctl/jobs.json"}, "defaults": {"payload": {"model": "a/b"}}}},
        target={"store": "main.json"},
    )
    deployed.commit()
    deployed.edit_live("job", payload=AGENT | {"model": "c/d"})
    assert "payload.model is set by the environment test" in cronctl("pull", "--env", "test", code=1).err
    assert changed_lines() == []

import pytest

from cronctl.project.lint import CODES
from tests.support.folder import DAILY, REPOSITORY, TURN, applied, cronctl, cronctl_json

CASES = {
    "question-mark": {"schedule": DAILY | {"expr": "0 9 ? * MON"}},
    "no-recipient": {"delivery": {"channel": "telegram"}},
    "no-zone": {"schedule": {"expr": "0 13 * * *"}},
    "no-timeout": {"payload": {"message": "Hi"}},
    "clock-change": {"schedule": {"expr": "30 2 * * *", "tz": "America/New_York"}},
    "day-and-weekday": {"schedule": DAILY | {"expr": "0 9 13 * FRI"}},
    "skips-march-1": {"schedule": DAILY | {"expr": "0 9 */5 * *"}},
    "cut-by-comment": {"description": "CUT"},
    "frequent-turn": {"schedule": {"every": "5m"}},
    "timeout-over-interval": {"schedule": DAILY | {"expr": "0,20 9 * * *"}, "payload": TURN | {"timeoutSeconds": 1800}},
    "clone": {"schedule": DAILY | {"expr": "1 1 * * *"}},
    "secret": {"payload": TURN | {"message": "Use the key sk-" + "a1" * 15}},
    "env-not-expanded": {"payload": TURN | {"model": "${env:MODEL}"}},
    "read-only-key": {"state": {}},
    "unknown-lint-code": {"lint": {"ignore": ["no-zon"]}},
}


def codes(*arguments):
    return [problem["code"] for problem in cronctl_json("validate", *arguments, code=None)["problems"]]


@pytest.mark.parametrize("code", CODES)
def test_each_code_fires_is_documented_and_can_be_silenced(project, code):
    def write(**more):
        path = project.job("job", **CASES[code] | more)
        path.write_text(path.read_text().replace("CUT", "fix issue #12 now"))

    project.job("another", **CASES["clone"])
    write()
    assert codes() == [code]
    cronctl("validate", code=int(code == "question-mark"))
    cronctl("validate", "--strict", code=1)
    write(lint={"ignore": [code]})
    assert codes() == []
    assert f"`{code}`" in (REPOSITORY / "docs/lint.md").read_text("utf-8")


def test_harmless_lookalikes_are_not_flagged(project):
    project.job(
        "a",
        schedule={"expr": "0 9 * * ?", "tz": "America/New_York"},
        payload=TURN | {"message": "A task-list-for-the-whole-long-week #1"},
    )
    project.write(
        "jobs/b.yaml", "schedule: {every: 1m} # often\npayload:\n  argv: ['true'] # cheap\n  env: {TOKEN: '${env:T}'}\n"
    )
    assert codes() == []


def test_the_examples_pass_strictly():
    assert codes("-C", REPOSITORY / "examples", "--strict") == []


def test_plan_warns_about_the_jobs_that_it_changes(project):
    project.job("job", **CASES["no-recipient"])
    assert "[no-recipient]" in cronctl("apply", "--yes").err
    assert cronctl("plan").err == ""


@pytest.mark.parametrize(
    ("policy", "fields", "code"),
    [
        ({"required": ["payload.model"]}, {}, "policy-required"),
        (
            {"models": ["anthropic/*"]},
            {"payload": TURN | {"model": "anthropic/a", "fallbacks": ["openai/b"]}},
            "policy-model",
        ),
        ({"channels": ["telegram"]}, {"delivery": {"channel": "slack", "to": "x"}}, "policy-channel"),
        (
            {"minInterval": "1h"},
            {"schedule": DAILY | {"expr": "0,59 0,23 * * *"}, "payload": TURN | {"timeoutSeconds": 5}},
            "policy-interval",
        ),
        ({"maxRunsPer30Days": 40}, {}, "policy-runs"),
    ],
)
def test_policy_fails_validate_and_plan_and_cannot_be_silenced(project, policy, fields, code):
    project.configure(policy=policy)
    project.job("event", payload={"text": "Hi"})
    assert codes() == []
    project.job("job", **fields, lint={"ignore": [code, "unknown-lint-code", "frequent-turn"]})
    assert codes() == [code]
    assert f"[{code}]" in cronctl("plan", code=1).err


def test_the_token_cap_uses_history(project):
    project.job("job")
    applied()
    project.write(".cronctl/runs/job.jsonl", '{"status": "ok", "usage": {"total_tokens": 1000}}\n')
    project.configure(policy={"maxTokensPer30Days": 30_000})
    cronctl("plan")
    project.job("job", schedule=DAILY | {"expr": "0 8,20 * * *"})
    assert "60,000 agent tokens" in cronctl("apply", "--yes", code=1).err

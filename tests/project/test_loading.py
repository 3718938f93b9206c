import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.project import discover, yaml_in
from cronctl.project.yaml_out import dump
from tests.support.folder import DAILY, TURN, applied, cronctl, cronctl_json, planned, stored

GOOD = 'name: 早安\nenabled: true\nschedule:\n  expr: "0 8 * * *"\n  tz: Asia/Taipei\npayload:\n  message: |\n    One\n    Two\n'
WHEN, WHAT = 'schedule: {expr: "0 8 * * *"}\n', "payload: {message: Hi}\n"


def errors(*arguments):
    return [
        problem
        for problem in cronctl_json("validate", *arguments, code=1)["problems"]
        if problem["severity"] == "error"
    ]


@pytest.mark.parametrize(
    ("text", "place", "cause", "fix"),
    [
        (WHEN + "payload:\n  message: Hi\n  timeoutSeconds: soon\n", (4, 19), "must be a number", "longest a run"),
        (WHEN + "payload:\n  mesage: Hi\n", (3, 3), "unknown key 'payload.mesage'", "did you mean message?"),
        (WHEN + WHAT + "timezone: UTC\n", (3, 1), "unknown key", "schedule.tz"),
        (WHAT + "schedule:\n  expr: */5 * * * *\n", (3, 9), "starts with * must be quoted", 'write "*/5 * * * *"'),
        (WHAT + "schedule:\n  expr: * * * * *\n", (3, 9), "starts with * must be quoted", 'write "* * * * *"'),
        (WHAT + "schedule:\n  expr: @daily\n", (3, 9), "starts with @ must be quoted", 'write "@daily"'),
        (WHEN + WHAT + "delivery:\n  to: #general\n", (4, 6), "# starts a comment", 'write "#general"'),
        (WHEN + WHAT + "delivery: {to: ${env:TO}}\n", (3, 16), "must be quoted", '"${env:NAME}"'),
        (WHAT + 'schedule: {expr: "0 8 * * *", tz: Asia/Taipie}\n', (2, 35), "not a time zone", "Asia/Taipei"),
        (WHAT + 'schedule: {expr: "0 8 30 2 *"}\n', (2, 18), "never fires", "day and month"),
        (WHAT + "schedule: {at: 2030-02-30T08:00:00Z}\n", (2, 16), "not a real time", "write it like"),
        (WHAT + "schedule: {at: 2030-02-20T08:00}\n", (2, 16), "ambiguous", "add an offset"),
        (WHAT + "schedule: {every: 30}\n", (2, 19), "a duration", "30m"),
        (WHAT + "schedule: {every: 1M}\n", (2, 19), "not a duration", "1h30m"),
        (WHAT + 'schedule: {expr: "0 8 * * *", every: 1h}\n', (2, 31), "conflicts", "keep one"),
        (WHAT + 'schedule: "0 8 * * *"\n', (2, 11), "must be a mapping", "expr"),
        (WHAT + 'schedule: {cron: "0 8 * * *"}\n', (2, 12), "unknown key", "did you mean expr?"),
        (WHEN + WHAT + "sessionTarget: main\n", (3, 16), "main session cannot run", "sessionTarget: isolated"),
        (WHEN + "payload: {text: Hi, model: a/b}\n", (2, 21), "does not belong", "remove it"),
        (WHEN + "payload: {text: Hi}\ndelivery: {to: x}\n", (3, 1), "only to a webhook", "isolated"),
        (WHEN + WHAT + "delivery: {mode: webhook, to: x}\n", (3, 31), "http(s) URL", "https://"),
        (WHEN + WHAT + "delivery: {mode: silent}\n", (3, 18), "one of announce, webhook, none", "announce"),
        (WHEN + 'payload: {message: "  "}\n', (2, 20), "cannot be empty", "give message"),
        (WHEN + "payload: {messageFile: ../../outside.md}\n", (2, 24), "outside the project", "move"),
        (WHEN + "payload: {messageFile: missing.md}\n", (2, 24), "no file", "job file's folder"),
        (WHEN + WHAT + WHAT, (3, 1), "appears twice", "remove one"),
        (WHEN + WHAT + "---\n" + WHEN, (4, 1), "second YAML document", "one job"),
        (WHEN + "payload:\n\tmessage: Hi\n", (3, 1), "tab", "spaces"),
        (WHEN + "payload:\n  message: Note: this\n", (3, 16), "colon", "quote"),
        (WHEN + "name：早\n" + WHAT, (2, 5), "full-width colon", "ASCII colon"),
        (WHEN + "payload: !!python/object:os.system {}\n", (2, 10), "tags", "quote"),
        (WHEN, (1, 1), "has no payload", "add payload"),
        (f"```yaml\n{WHEN}{WHAT}```\n", (1, 1), "code fence", "remove"),
        ("name:\xa0Hi\n" + WHEN + WHAT, (1, 6), "no-break", "plain space"),
        pytest.param(
            WHAT + 'schedule: {at: "2' + " " * 500_000 + 'x"}', (2, 16), "not an ISO", "write", id="long time"
        ),
        ((WHEN + "payload: {message: 早安}\n").encode("big5"), (2, 20), "not UTF-8", "save it again"),
    ],
)
def test_bad_input_gets_its_place_cause_and_fix(project, text, place, cause, fix):
    project.write("outside.md", "inside")
    project.write("../outside.md", "outside")
    project.write("jobs/bad.yaml", text)
    [problem] = errors()
    assert (problem["file"], problem["line"], problem["column"]) == ("jobs/bad.yaml", *place)
    assert cause in problem["message"] and fix in problem["hint"]


def test_all_problems_come_in_one_pass_and_stop_the_plan(project):
    project.job("good")
    project.job("one", enabled="maybe", wakeMode="later")
    project.job("sub/good")
    assert [problem["code"] for problem in errors()] == ["wrong-type", "bad-value", "duplicate-id"]
    assert cronctl("apply", "--yes", code=1).err.count(": error: ") == 3
    assert not project.store.exists()


def test_an_error_shows_its_line_unless_that_could_be_a_secret(project):
    project.write("jobs/poll.yaml", WHAT + "schedule:\n  expr: */5 * * * *\n")
    project.write("jobs/hook.yaml", WHEN + WHAT + "delivery: {mode: webhok, to: 'https://x/s3cret'}\n")
    out = cronctl("validate", code=1).out
    assert '    3 |   expr: */5 * * * *\n                ^ write "*/5 * * * *"\n' in out
    assert "s3cret" not in out


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "x" * 1_000_001,
        "a: " + "[" * 100_000,
        "a: &a [x, x, x, x, x, x, x, x]\n"
        + "".join(f"{b}: &{b} [{f'*{a},' * 8}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
        "a: &a {x: y}\n"
        + "".join(f"{b}: &{b} {{<<: [{f'*{a},' * 9}]}}\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
        "a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 1000 + "]",
        "a: &a " + "[" * 20 + "]" * 20 + "\nb: " + "[" * 20 + "*a" + "]" * 20,
    ],
    ids=["size", "depth", "aliases", "merges", "long alias", "deep alias"],
)
def test_limits(project, text):
    project.write("jobs/big.yaml", text)
    assert [problem["code"] for problem in errors()] == ["limit"]


def test_a_project_checked_by_several_processes_gives_the_same_problems(project, monkeypatch):
    for name in ("a", "b", "c", "sub/a"):
        project.job(name)
    project.job("d", enabled="maybe")
    alone = cronctl_json("validate", code=1)["problems"]
    monkeypatch.setattr("cronctl.api.checks._WORTH_A_PROCESS", 1)
    assert cronctl_json("validate", code=1)["problems"] == alone and len(alone) == 4


def test_too_many_jobs(project, monkeypatch):
    monkeypatch.setattr(discover, "MOST_JOBS", 2)
    for name in "abc":
        project.job(name)
    assert "more than 2 job files" in cronctl("validate", code=1).err


@pytest.mark.parametrize(
    "variant",
    [
        GOOD.replace("\n", "\r\n"),
        "\ufeff" + GOOD,
        GOOD.encode("utf-16"),
        GOOD.encode("utf-16-be"),
        f"# note\n---\n{GOOD}...\n",
        f"{GOOD}---\n",
        GOOD.replace("true\n", "True  \n").replace("Taipei\n", "Taipei \n"),
        GOOD.replace("true", "yes").replace("Asia/Taipei", "asia/taipei").replace("0 8", "0  8"),
        GOOD.replace("schedule:\n", "schedule:\n  <<: &base {kind: cron, tz: UTC}\n"),
        GOOD.rstrip(),
    ],
)
def test_a_file_as_people_save_it_means_the_same(project, variant):
    project.write("jobs/job.yaml", GOOD)
    clean = project.definition("job")
    project.write("jobs/job.yaml", variant)
    assert project.definition("job") == clean


@pytest.mark.parametrize(
    "typed", ["+1234567890", "0123", "-100123:45", "off", "No", "1e3", "12345678901234567890", "2030-02-20"]
)
def test_text_stays_as_typed(project, typed):
    project.write(
        "jobs/job.yaml", f"{WHEN}name: {typed}\npayload:\n  argv: [echo, {typed}]\ndelivery:\n  to: {typed}\n"
    )
    job = project.definition("job")
    assert job["name"] == job["delivery"]["to"] == job["payload"]["argv"][1] == typed


def test_editor_leftovers_are_not_jobs(project):
    project.job("job")
    for name in (
        "job.yaml~",
        ".job.yaml.swp",
        ".#job.yaml",
        "#job.yaml#",
        "._job.yaml",
        "job.yaml.bak",
        "~$job.yaml",
        ".old/job.yaml",
    ):
        project.write(f"jobs/{name}", "[")
    assert planned() == {"job": "create"}


def test_a_job_pasted_from_a_store_is_valid_and_loses_its_mark(project):
    pasted = stored("abc", description="Note [cronctl other/x 0123]", state={"lastRunAtMs": 1})
    project.write("jobs/pasted.yaml", json.dumps(pasted, indent=2))
    assert {problem["code"] for problem in cronctl_json("validate")["problems"]} == {"read-only-key"}
    assert project.definition("abc")["description"] == "Note"


def test_defaults_go_only_where_they_suit_and_null_drops_them(project):
    chat = {"channel": "telegram", "to": "1"}
    project.configure(
        timezone="Asia/Tokyo",
        defaults={"payload": {"model": "a/b", "timeoutSeconds": 9}, "delivery": chat, "sessionTarget": "isolated"},
    )
    project.write("jobs/team/_defaults.yaml", {"agentId": "team", "payload": {"model": "c/d"}})
    project.job("team/deep/turn", schedule={"expr": "0 8 * * *"}, payload={"message": "Hi"}, delivery=...)
    project.job("event", schedule={"at": "2030-01-01T09:00"}, payload={"text": "Hi"})
    project.job("nulled", schedule={"expr": "0 8 * * *", "tz": None}, payload={"message": "Hi", "model": None})
    project.job(
        "hook", schedule={"every": "1h"}, payload={"argv": ["true"]}, delivery={"mode": "webhook", "to": "https://x"}
    )
    turn, event, nulled, hook = map(project.definition, ("turn", "event", "nulled", "hook"))
    assert (turn["agentId"], turn["payload"]["model"], turn["schedule"]["tz"], turn["delivery"]["to"]) == (
        "team",
        "c/d",
        "Asia/Tokyo",
        "1",
    )
    assert (event["payload"], event["schedule"]["at"]) == (
        {"kind": "systemEvent", "text": "Hi"},
        "2030-01-01T00:00:00.000Z",
    )
    assert "delivery" not in event and "model" not in nulled["payload"] and "tz" not in nulled["schedule"]
    assert (nulled["delivery"], hook["delivery"]) == ({"mode": "none"}, {"mode": "webhook", "to": "https://x"})
    assert hook["payload"] == {"kind": "command", "argv": ["true"], "timeoutSeconds": 9}


def test_a_bad_default_is_reported_once_where_it_is(project):
    project.write("jobs/_defaults.yaml", "schedule:\n  tz: Mars/Base\n")
    for name in "ab":
        project.job(name, schedule={"expr": "0 8 * * *"})
    assert [(problem["file"], problem["line"]) for problem in errors()] == [("jobs/_defaults.yaml", 2)]


def test_environments_override_and_need_their_own_target(project):
    project.job("job")
    staging = {"target": {"store": "staging/jobs.json"}, "paused": True, "defaults": {"payload": {"model": "c/d"}}}
    project.configure(defaults={"payload": {"model": "a/b", "thinking": "low"}}, environments={"staging": staging})
    job = project.definition("job", env="staging")
    assert (job["enabled"], job["payload"]["model"], job["payload"]["thinking"]) == (False, "c/d", "low")
    assert "did you mean staging?" in cronctl("plan", "--env", "stagin", code=1).err
    project.configure(environments={"staging": {"target": {"store": "x/../.cronctl/jobs.json"}}})
    assert [problem["code"] for problem in errors()] == ["shared-target"]


def test_a_prompt_file_is_read_whole_and_never_interpolated(project):
    project.write("prompts/p.md", "\ufeffUse ${env:HOME}\r\n{{ twice }}\r\n")
    project.job("job", payload={"messageFile": "../prompts/p.md"})
    applied()
    assert project.live()["job"]["payload"]["message"] == "Use ${env:HOME}\n{{ twice }}"


def test_a_symlink_cannot_bring_in_a_prompt_from_outside(project):
    (project.root / "link.md").symlink_to(project.write("../secret", "text"))
    project.job("job", payload={"messageFile": "../link.md"})
    assert "outside the project" in errors()[0]["message"]


def test_validate_needs_no_variable_and_shows_no_line_of_a_commands_environment(project):
    project.configure(timezone="${env:UNSET_ZONE}")
    project.write("jobs/job.yaml", WHEN + "payload:\n  argv: [a]\n  env:\n    PW: one\n    PW: hunter2\n")
    out = cronctl("validate", code=1).out
    assert "appears twice" in out and "hunter2" not in out


def test_a_misspelt_jobs_folder_is_not_silently_valid(project):
    project.configure(jobs=["jobs", "jbos"])
    project.job("job")
    assert "no folder jbos" in cronctl("validate", "--strict", code=1).out


def test_bare_paths_need_no_project(bare):
    bare.job("good")
    bare.job("bad", schedule={"expr": "61 * * * *"})
    assert "1 job valid" in cronctl("validate", "jobs/good.yaml").out
    assert [problem["file"] for problem in errors("jobs")] == ["jobs/bad.yaml"]


def test_chinese_names_work_in_a_locale_that_is_not_utf8(project):
    project.configure(jobs="我的 工作")
    project.write("我的 工作/提示.md", "你好")
    project.write("我的 工作/早安 簡報.yaml", {"schedule": DAILY, "payload": {"messageFile": "提示.md"}})
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-m", "cronctl", "apply", "--yes"], env=env, capture_output=True, check=True)
    assert "早安 簡報" in done.stdout.decode()
    assert planned() == {}


@given(
    st.text()
    | st.text("ab \n\t#:-'\"|>😀\u2028\x85", max_size=120)
    | st.sampled_from(["null", "~", "0912", "1e3", "y"])
)
def test_any_text_survives_being_written(text):
    assert yaml_in.typed(yaml_in.parse(dump({"a": {"b": text}, "c": [text]})), None) == {"a": {"b": text}, "c": [text]}


PIECES = [
    *"\n\n  :-[]{},#&*!|>?'\"\t%@\0",
    ": ",
    "<<",
    "&a ",
    "*a",
    "---",
    "null",
    "1",
    "schedule",
    "payload",
    "expr",
    "message",
    "id",
]


@given(st.integers(0, len(GOOD)), st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_damage_gives_a_job_or_a_placed_problem(project, position, damage):
    project.write("jobs/job.yaml", GOOD[:position] + damage + GOOD[position:])
    result = cronctl_json("validate", code=None)
    assert all(problem["line"] >= 1 and problem["message"] for problem in result["problems"])
    assert result["ok"] == (result["jobs"] == 1 and not [p for p in result["problems"] if p["severity"] == "error"])


def test_the_payload_kind_and_session_are_implied(project):
    project.write("jobs/short.yaml", {"schedule": {"every": "30m"}, "payload": TURN})
    assert project.definition("short") == {
        "name": "short",
        "enabled": True,
        "schedule": {"kind": "every", "everyMs": 1_800_000},
        "sessionTarget": "isolated",
        "wakeMode": "now",
        "payload": {"kind": "agentTurn", **TURN},
        "delivery": {"mode": "announce"},
    }

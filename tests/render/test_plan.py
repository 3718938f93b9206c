import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cronctl.render.plan import as_text
from cronctl.render.terminal import Paint
from cronctl.render.word_diff import word_diff
from tests.support.folder import DAILY, NOW, TURN, applied, cronctl, cronctl_json, git, stored

HOSTILE = "```\n````</details><img src=x> @octocat #1 [a](http://b) \x1b[2J\x9b31m\r\n::error::boom ##[error]\u202e"


def test_what_a_plan_looks_like(project):
    project.configure(timezone="Asia/Taipei")
    calendar = "Summarise today's calendar"
    project.job("morning-brief", schedule={"expr": "0 8 * * *"}, payload={"message": f"{calendar} and tasks."})
    for name in ("inbox-check", "old-digest", "same-a", "same-b"):
        project.job(name, payload={"message": name, "model": "a/old"})
    project.apply_at(NOW)
    project.edit_live("inbox-check", enabled=False)
    project.set_live(*project.live().values(), stored("agents-own"))
    project.remove("old-digest")
    project.job(
        "morning-brief", schedule={"expr": "30 7 * * 1-5"}, payload={"message": f"{calendar}, tasks and weather."}
    )
    project.job("weekly-review", schedule={"expr": "0 17 * * 5"}, payload={"text": "回顧這一週"})
    for name in ("same-a", "same-b"):
        project.job(name, payload={"message": name, "model": "a/new"})
    assert (
        as_text(project.plan_at(NOW + 1).summary, Paint())
        == """\
home → .cronctl/jobs.json

+ create  weekly-review  Fridays at 17:00 Asia/Taipei, first on Fri 8 Jan 17:00
    sessionTarget  main
    payload.text   回顧這一週
~ update  morning-brief
    schedule.expr    0 8 * * *  →  30 7 * * 1-5
    payload.message  Summarise today's calendar{+, tasks+} and [-tasks-]{+weather+}.
    runs             Daily at 08:00 Asia/Taipei  →  Weekdays at 07:30 Asia/Taipei
    next             Tue 5 Jan 07:30, was Tue 5 Jan 08:00
~ update  2 jobs
    jobs: same-a, same-b
    payload.model  a/old  →  a/new
! drift   inbox-check    edited live since the last apply
    enabled     false  →  true
    next        Mon 4 Jan 08:00, was never
    to keep it  cronctl pull inbox-check
- delete  old-digest     Daily at 08:00 UTC

  unmanaged: agents-own (not in git)

1 to create, 4 to update, 1 to delete (1 with drift); 1 unmanaged.
Agent runs per 30 days: 120 → 116."""
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("整理今天的行事曆", "整理明天的行事曆和天氣", "整理[-今-]{+明+}天的行事曆{+和天氣+}"),
        (
            "Send the old long report now",
            "Send the new short report now",
            "Send the [-old long-]{+new short+} report now",
        ),
        (
            "a " * 100 + "walk" + " z" * 100,
            "a " * 100 + "walking" + " z" * 100,
            "…" + "a " * 20 + "[-walk-]{+walking+}" + " z" * 20 + "…",
        ),
    ],
)
def test_word_diffs(before, after, expected):
    forms = {"=": "{}", "-": "[-{}-]", "+": "{{+{}+}}"}
    assert "".join(forms[sign].format(text) for sign, text in word_diff(before, after)) == expected


@given(st.text("ab 早安\n", max_size=40), st.text("ab 早安\n", max_size=40))
def test_a_word_diff_tells_both_sides_whole(before, after):
    pieces = list(word_diff(before, after))
    assert ["".join(text for sign, text in pieces if sign != other) for other in "+-"] == [before, after]


def test_a_long_list_shows_only_what_came_and_went(project):
    project.job("job", payload=TURN | {"toolsAllow": [*"abcdef"]})
    applied()
    project.job("job", payload=TURN | {"toolsAllow": [*"abdef"]})
    assert "payload.toolsAllow  [-c-]\n" in cronctl("plan").out


@pytest.fixture
def hostile(project):
    project.configure(currency="€", prices={"a/b": {"input": 1, "output": 1}})
    project.job("edited", name=HOSTILE, payload={"message": "Plain"})
    applied()
    project.set_live(
        *project.live().values(),
        stored("0" * 32, name=HOSTILE, state={"lastStatus": "error", "lastError": HOSTILE}),
        stored("bad", schedule={"kind": HOSTILE}),
    )
    run = {
        "jobId": "edited",
        "status": HOSTILE,
        "summary": HOSTILE,
        "error": HOSTILE,
        "provider": "a",
        "model": "b",
        "usage": {"total_tokens": 9},
    }
    project.write(".cronctl/runs/edited.jsonl", json.dumps(run) + "\n")
    project.job("edited", name=HOSTILE, payload={"message": f"Plain {HOSTILE}"})
    project.job("new", id="::error::`<i>@octocat", description=HOSTILE, payload={"argv": [HOSTILE]})
    return project


@pytest.mark.parametrize(
    "command",
    [
        ["plan"],
        ["plan", "--format", "json"],
        ["plan", "--format", "markdown"],
        ["list"],
        ["status"],
        ["runs"],
        ["runs", "--full"],
        ["import"],
        ["edit", "edited", "--disable"],
    ],
)
def test_users_text_cannot_steer_a_terminal_or_a_runner(hostile, command):
    shown = cronctl(*command, code=None).all
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^\s*::|##\[", shown, re.MULTILINE)


def test_json_keeps_users_text_exactly(hostile):
    assert {change["name"] for change in cronctl_json("plan")["changes"]} >= {HOSTILE}


def test_users_text_stays_inside_code_in_markdown(hostile):
    class Page(HTMLParser):
        def handle_starttag(self, tag, _):
            tags.append(tag)
            inside.append(tag)

        def handle_endtag(self, tag):
            assert inside.pop() == tag

        def handle_data(self, data):
            (code if "code" in inside else prose).append(data)

    tags, inside, code, prose = [], [], [], []
    Page().feed(MarkdownIt().render(cronctl("plan", "--format", "markdown").out))
    assert set(tags) <= {"h3", "p", "strong", "details", "summary", "pre", "code"} and not inside
    assert "</details><img src=x> @octocat" in "".join(code) and not re.search(r"@\w|#1|::", "".join(prose))


def test_annotations_are_one_line_each_on_the_right_line(project, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root.parent))
    project.write("jobs/a,b.yaml", 'schedule: {every: 1h}\npayload: {text: Hi}\n"50%\\n::error::x": 1\n')
    annotation, _ = cronctl("validate", "--format", "github", code=1).out.splitlines()
    assert annotation.startswith(
        "::error file=project/jobs/a%2Cb.yaml,line=3,col=1,title=unknown-key::unknown key '50%25"
    )


def test_markdown_fits_a_comment_says_what_it_left_out_and_hides_live_recipients(project):
    project.job("chat", delivery={"to": "in-git"})
    applied()
    project.edit_live("chat", delivery={"mode": "announce", "to": "only-live"})
    for number in range(100):
        project.job(f"job-{number}", payload={"message": "早" * (300 if number else 9000)})
    text = cronctl("plan", "--format", "markdown").out
    assert 40_000 < len(text.encode()) < 65_000 and "only-live" not in text and "in-git" in text
    left_out = int(re.search(r"Left out, to fit a comment: (\d+) more changes", text)[1])
    assert left_out + text.count("<summary>create") == 100 and "more characters left out" in text


def test_a_plan_against_a_revision_needs_no_target_and_no_secret(project):
    project.configure(target={"gateway": "${env:UNSET_URL}"})
    project.write("prompts/p.md", "Old words")
    project.job("kept", payload={"messageFile": "../prompts/p.md"}, delivery={"to": "${env:UNSET}"})
    project.job("gone", payload={"text": "Bye"})
    project.write(".gitattributes", "jobs/gone.yaml export-ignore\n")
    project.commit()
    project.remove("gone")
    project.write("prompts/p.md", "New words")
    project.job("new", schedule=DAILY | {"expr": "0 8,9 * * *"})
    status = git("status", "--porcelain")
    plan = cronctl_json("plan", "--base", "main")
    assert {change["id"]: change["action"] for change in plan["changes"]} == {
        "kept": "update",
        "new": "create",
        "gone": "delete",
    }
    assert plan["forecast"]["agentRuns"] == {"before": 60, "after": 90} and git("status", "--porcelain") == status
    assert "cannot find the revision" in cronctl("plan", "--base", "--output=x", code=1).err


def test_a_base_that_is_broken_or_has_no_project_still_gives_a_plan(bare):
    bare.commit()
    bare.configure()
    bare.write("jobs/job.yaml", "[")
    bare.commit()
    bare.job("job")
    assert "1 to create" in cronctl("plan", "--base", "HEAD~1").out
    assert "the base has 1 error" in cronctl("plan", "--base", "HEAD").err

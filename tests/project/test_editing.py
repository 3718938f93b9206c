import shlex
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.jobs.normal import one_shot_time
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import drop, put
from cronctl.project.document import Document
from cronctl.project.rewrite import rewritten
from tests.support.folder import NOW, TURN, applied, cronctl, cronctl_json, planned, runs_of, stored

FILE = """\
# Above.
name: 'Brief'   # quoted
schedule: {expr: "0 8 * * *",  tz: UTC}

payload:
    # Why.
    message: Hello  # short
    fallbacks:
      - a/b
    model: a/b
    timeoutSeconds: 60

# Between.
description: |
  Two
  lines

delivery: {mode: none}
# Below.
"""


@pytest.mark.parametrize(
    ("flags", "old", "new"),
    [
        ("--model c/d", "    model: a/b", "    model: c/d"),
        ("--name It's", "'Brief'", "'It''s'"),
        ("--cron '*/5 8 * * *'", '"0 8 * * *"', '"*/5 8 * * *"'),
        ("--exact", "tz: UTC}", "tz: UTC, staggerMs: 0}"),
        ("--every 2h", '{expr: "0 8 * * *",  tz: UTC}', "{every: 2h}"),
        ("--thinking off", "60\n", "60\n    thinking: 'off'\n"),
        ("--model ''", "    model: a/b\n", ""),
        ("--disable", "none}\n", "none}\nenabled: false\n"),
        ("--message 'One\nTwo'", "Hello  # short\n", "|-  # short\n      One\n      Two\n"),
        ("--description Short", "|\n  Two\n  lines\n", "Short\n"),
        ("--announce --to +123", "{mode: none}", '{mode: announce, to: "+123"}'),
    ],
)
@pytest.mark.parametrize(
    "saved", [lambda text: text.encode(), lambda text: text.replace("\n", "\r\n").encode("utf-16")]
)
def test_an_edit_touches_only_its_own_bytes(project, flags, old, new, saved):
    path = project.write("jobs/brief.yaml", saved(FILE))
    assert (
        "changed jobs/brief.yaml"
        in cronctl("edit", "brief", *(flags.split() if "It's" in flags else shlex.split(flags))).out
    )
    assert path.read_bytes() == saved(FILE.replace(old, new))


TEXT_FIELDS = [
    ("name",),
    ("description",),
    ("agentId",),
    ("payload", "model"),
    ("payload", "message"),
    ("schedule", "tz"),
    ("delivery", "to"),
    ("owner", "agentId"),
]


@given(
    st.lists(
        st.tuples(st.sampled_from(TEXT_FIELDS), st.none() | st.text("a1 \n#:,'\"{}-早😀", max_size=100)), max_size=4
    )
)
def test_any_edit_reads_back_and_keeps_the_comments(edits):
    document = Document("job.yaml", job_schema(), FILE)
    data = document.data
    for path, value in edits:
        data = drop(data, path) if value is None else put(data, path, value)
    text = rewritten(document, data)
    assert Document("job.yaml", job_schema(), text).data == data
    assert all(comment in text for comment in ("# Above.", "# Why.", "# Between.", "# Below."))


def test_the_command_lines_of_openclaw_cron_work(project):
    project.configure(runtime={"agent": {"command": ["cat"]}})
    add = 'add --name "Daily Report" --cron "0 20 * * *" --tz "Asia/Taipei" --session isolated --message "產生今日摘要" --announce --channel whatsapp --to "+1234567890"'
    cronctl(*shlex.split(add), "--apply")
    assert "daily-report" in cronctl("list").out
    assert "產生今日摘要" in cronctl("run", "daily-report").out
    assert "daily-report" in cronctl("runs", "--id", "daily-report").out
    cronctl("edit", "daily-report", "--message", "新的 prompt")
    cronctl("edit", "Daily Report", "--disable")
    job = project.definition("daily-report")
    assert (job["payload"]["message"], job["enabled"], job["delivery"]["to"]) == ("新的 prompt", False, "+1234567890")
    assert (
        (project.root / "jobs/daily-report.yaml")
        .read_text()
        .startswith("# yaml-language-server: $schema=../schemas/job.schema.json\n")
    )
    assert (project.root / "schemas/job.schema.json").exists()
    assert "already has this name" in cronctl(*shlex.split(add), code=1).err


def test_the_shown_change_hides_a_webhook(project):
    project.job("job", delivery={"mode": "webhook", "to": "https://example.com/first"})
    out = cronctl("edit", "job", "--to", "https://example.com/second").out
    assert "example.com" not in out and out.count("to: (hidden)") == 2


def test_the_shown_change_hides_a_commands_environment_however_it_is_spelled(project):
    project.write("jobs/job.yaml", 'schedule: {every: 1h}\npayload: {argv: [a], env: {PIN: "4821", K: "a\\"SECRET"}}\n')
    out = cronctl("edit", "job", "--timeout-seconds", 6).out
    assert "timeoutSeconds: 6" in out and "4821" not in out and "SECRET" not in out


def test_a_time_is_read_in_each_jobs_own_zone(project):
    project.write("jobs/_defaults.yaml", "schedule: {tz: Asia/Taipei}")
    project.job("a", schedule={"every": "1h"})
    project.job("b", schedule={"at": "2098-01-01T09:00", "tz": "Asia/Tokyo"})
    cronctl("edit", "a", "b", "--at", "2099-01-01T09:00")
    assert [project.definition(name)["schedule"]["at"][:16] for name in "ab"] == [
        "2099-01-01T01:00",
        "2099-01-01T00:00",
    ]


def test_an_edit_cannot_empty_a_prompt_file_or_break_a_cap(project):
    project.configure(policy={"maxRunsPer30Days": 40}, paused=False)
    prompt = project.write("p.md", "Old")
    project.job("a", payload={"messageFile": "../p.md"})
    cronctl("edit", "a", "--message", " ", code=1)
    assert "policy allows 40" in cronctl("edit", "a", "--every", "1h", code=1).err
    assert prompt.read_text() == "Old" and "expr" in project.definition("a")["schedule"]
    project.configure(paused=True)
    assert "no job matches" in cronctl("rm", "--where", "enabled=false", code=1).err


def test_a_delay_becomes_an_instant(project):
    before = time.time()
    cronctl(
        "add", "--name", "Tea", "--at", "20m", "--system-event", "Tea", "--keep-after-run", "--wake", "next-heartbeat"
    )
    job = project.definition("tea")
    assert before + 1200 <= one_shot_time(job) / 1000 <= time.time() + 1201
    assert (job["deleteAfterRun"], job["wakeMode"]) == (False, "next-heartbeat")


def test_changing_the_kind_drops_what_no_longer_suits(project):
    project.job(
        "job", sessionTarget="isolated", payload=TURN | {"kind": "agentTurn", "model": "a/b"}, delivery={"to": "1"}
    )
    cronctl("edit", "job", "--command", "echo hi", "--no-deliver", "--apply")
    assert project.live()["job"]["payload"] == {
        "kind": "command",
        "argv": ["sh", "-lc", "echo hi"],
        "timeoutSeconds": 60,
    }
    cronctl("run", "job")
    assert runs_of("job")[0]["summary"].endswith("hi")
    cronctl("edit", "job", "--system-event", "Hi")
    assert project.definition("job")["sessionTarget"] == "main"


@pytest.mark.parametrize(
    "flags",
    [
        ("--cron", "61 * * * *"),
        ("--model", "x/y"),
        ("--at", "2020-01-01T00:00Z"),
        ("--every", "1h", "--cron", "@daily"),
        (),
    ],
)
def test_an_edit_that_is_invalid_for_one_job_changes_none(project, flags):
    paths = [project.job("a"), project.job("b", payload={"text": "Hi"})]
    before = [path.read_bytes() for path in paths]
    cronctl("edit", "a", "b", *flags, code=1)
    assert [path.read_bytes() for path in paths] == before


def test_where_chooses_by_resolved_fields_and_apply_takes_just_those(project):
    project.configure(defaults={"payload": {"model": "old/one"}})
    for name, payload in {"a": TURN, "b": TURN | {"model": "old/two"}, "c": TURN | {"model": "other/x"}}.items():
        project.job(name, payload=payload)
    applied()
    project.job("pending")
    cronctl("edit", "a", "b", "c", "--where", "payload.model=old/*", "--model", "new/one", "--apply")
    assert [job["payload"]["model"] for job in project.live().values()] == ["new/one", "new/one", "other/x"]
    cronctl("rm", "--where", "payload.model=other/x", "--apply")
    assert (list(project.live()), planned()) == (["a", "b"], {"pending": "create"})
    cronctl("edit", "a", "--model", "")
    assert "model" not in project.definition("a")["payload"]
    assert "did you mean payload.model?" in cronctl("rm", "--where", "payload.modl=x", code=1).err


def test_a_message_goes_to_the_jobs_prompt_file_unless_others_share_it(project):
    prompt = project.write("prompts/p.md", "Old\n")
    project.job("a", payload={"messageFile": "../prompts/p.md"})
    cronctl("edit", "a", "--message", "New")
    assert prompt.read_text() == "New\n"
    project.job("b", payload={"messageFile": "../prompts/p.md"})
    assert "b also use" in cronctl("edit", "a", "--message", "Newer", code=1).err


def test_rm_past_keeps_a_reminder_that_is_still_waiting(project):
    for name, year in {"spent": 2020, "overdue": 2021, "coming": 2099}.items():
        project.job(name, schedule={"at": f"{year}-01-01T00:00:00Z"})
    project.set_live(stored("overdue", description="[cronctl home/overdue 00]", schedule={"kind": "at", "atMs": NOW}))
    assert [file["id"] for file in cronctl_json("rm", "--past")["files"]] == ["spent"]

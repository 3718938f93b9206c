import json
import os
import pty
import re
import shutil
import subprocess
import sys
import time

import pytest
from rich.cells import cell_len

from cronctl.schedule.durations import DAY, HOUR
from cronctl.system.processes import announce_holder
from tests.support.folder import DATA, TURN, applied, cronctl, cronctl_json, stored

NOW = int(time.time()) * 1000
MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"


def log(project, job_id, *runs):
    lines = [
        {"ts": at, "runAtMs": at, "jobId": job_id, "status": "ok", "durationMs": 1500} | fields for at, fields in runs
    ]
    project.write(f".cronctl/runs/{job_id}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def failed(error):
    return {"status": "error", "error": error}


def using(tokens):
    return {"usage": {"total_tokens": tokens}}


def statuses(code=1):
    return {job["id"]: job["cause"] or job["status"] for job in cronctl_json("status", code=code)["jobs"]}


def test_all_is_well_only_with_a_scheduler_and_no_drift(project):
    project.job("job")
    applied()
    assert "No scheduler is running" in cronctl("status", code=1).out
    announce_holder(project.store.with_name("jobs.json.serve.pid"))
    project.job("unapplied", payload={"text": "Hi"})
    out = cronctl("status").out
    assert "All is well" in out and "not applied yet: unapplied" in out
    project.edit_live("job", enabled=False)
    assert "Drift, edited live: job" in cronctl("status", code=1).out


def test_a_job_deleted_live_needs_attention(project):
    project.job("job")
    applied()
    project.set_live()
    assert cronctl_json("status", code=1)["drifted"] == ["job (deleted)"]


def test_a_live_copy_of_a_job_is_flagged(project):
    project.job("job")
    applied()
    project.set_live(stored("copy"), *project.live().values())
    assert "Not in git, and clone: copy." in cronctl("status", code=1).out


def test_troubles_are_told_apart(project):
    errors = {
        "quota": "HTTP 429: rate limit",
        "auth": "401 Unauthorized",
        "timeout": "job execution timed out",
        "other": "odd",
    }
    project.set_live(
        *(stored(name, state={"lastStatus": "error", "lastError": error}) for name, error in errors.items()),
        stored("undelivered"),
        stored("silent"),
        stored("skipping", payload={"kind": "agentTurn", "message": "No timeout"}),
        stored("overdue", state={"nextRunAtMs": NOW - HOUR}),
        stored("stuck", state={"runningAtMs": NOW - HOUR}),
        stored("running", state={"runningAtMs": NOW}),
        stored("stopped", enabled=False, state={"autoDisabled": {"reason": "x"}}),
        stored("off", enabled=False, state={"lastStatus": "error"}),
        stored("broken", payload=None),
    )
    log(project, "undelivered", (NOW, {"deliveryStatus": "not-delivered", "deliveryError": "chat not found"}))
    log(project, "silent", (NOW, {"deliveryStatus": "not-delivered"}))
    log(project, "skipping", *[(NOW, {"status": "skipped", "error": "bad payload"})] * 3)
    named = {"undelivered": "delivery", "silent": "ok", "skipping": "other", "off": "disabled"}
    assert statuses() == {name: named.get(name, name) for name in project.live()}
    assert "Not in git, and no-timeout: skipping" in cronctl("status", code=1).out


def test_the_commit_before_a_turn_for_the_worse_is_named(project):
    def deploy(at, subject, **messages):
        for name, message in messages.items():
            project.job(name, payload=TURN | {"message": message})
        sha = project.commit(subject)
        project.apply_at(at)
        return sha

    deploy(NOW - 9 * DAY, "First", breaks="a", grows="b", unlucky="c")
    sha = deploy(NOW - 5 * DAY, "Longer prompts", breaks="aa", grows="bb", unlucky="cc")
    deploy(NOW - 2 * DAY, "A fix that did not help", breaks="aaa")
    log(project, "breaks", (NOW - 6 * DAY, {}), (NOW - 4 * DAY, failed("no")), (NOW - DAY, failed("no")))
    log(project, "grows", (NOW - 6 * DAY, using(1000)), (NOW - 4 * DAY, using(2500)))
    log(project, "unlucky", (NOW - 4 * DAY, {}), (NOW - DAY, failed("no")))
    suspects = {job["id"]: job["suspect"] for job in cronctl_json("status", code=1)["jobs"]}
    assert (suspects["breaks"]["commit"]["sha"], suspects["grows"]["commit"]["sha"], suspects["unlucky"]) == (
        sha,
        sha,
        None,
    )
    out = " ".join(cronctl("status", code=1).out.split())
    assert (
        f'breaks began failing after commit {sha[:7]} "Longer prompts" by tester, which changed payload.message' in out
    )
    assert "grows went from 1,000 to 2,500 tokens a run" in out


@pytest.mark.parametrize("release", ["2026.2.19", "2026.5.28"])
def test_looking_at_a_real_store_needs_no_project_and_writes_nothing(bare, release):
    folder = shutil.copytree(DATA / "written-by-openclaw" / release, bare.root / "cron")
    before = {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}
    store = ("--store", folder / "jobs.json")
    assert cronctl_json("status", *store, code=1)["jobs"] and cronctl_json("list", *store)["jobs"]
    times = [run["ts"] for run in cronctl_json("runs", *store)["runs"]]
    assert len(times) == len(list(folder.glob("runs/*"))) and times == sorted(times, reverse=True)
    cronctl("report", "--out", "report.html", *store)
    assert {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))} == before


def test_log_lines_of_any_shape_are_survived(project):
    project.set_live(
        stored("job", state={"nextRunAtMs": "soon", "lastRunAtMs": 1e300, "lastError": {}, "runningAtMs": []})
    )
    project.write(
        ".cronctl/runs/job.jsonl",
        b'[1]\n\xff\n{"ts": "x", "usage": 3, "durationMs": -1, "status": null, "summary": {}}\n{"runAtMs": 1e99, "skipped": 1}\n{',
    )
    for command in (["runs"], ["runs", "--full"], ["list"], ["report"]):
        cronctl(*command)
    assert statuses() == {"job": "ok"}


@pytest.mark.parametrize(
    ("command", "column"), [("list", "(NEXT|[A-Z][a-z]{2} \\d)"), ("status", "(STATUS|ok)"), ("runs", "(STATUS|ok)")]
)
def test_tables_line_up_at_80_columns(project, command, column):
    names = ["plain", "每日簡報", "🎉 party 👨‍👩‍👧 ☀️", "很長的名字" * 20]
    project.set_live(*(stored(f"{number:032}", name=name) for number, name in enumerate(names)))
    for number in range(len(names)):
        log(project, f"{number:032}", (NOW, {"summary": "早安🎉" * 50}))
    lines = cronctl(command, code=None).out.splitlines()
    starts = [cell_len(line[: found.start()]) for line in lines if (found := re.search(f"  {column}", line))]
    assert len(starts) == len(names) + 1 and len(set(starts)) == 1 and max(map(cell_len, lines)) <= 80


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_only_for_a_terminal_that_wants_it(project, env, coloured):
    project.set_live(stored("job"))
    ours, theirs = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "cronctl", "status"],
        stdout=theirs,
        env=os.environ | {"TERM": "xterm"} | env,
        check=False,
    )
    assert (b"\x1b[" in os.read(ours, 9999)) == coloured and "\x1b" not in cronctl("status", code=1).out
    os.close(ours), os.close(theirs)


@pytest.mark.integration
def test_in_a_browser_markup_stays_text_and_nothing_is_fetched(project, stub, tmp_path):
    beacon = f'<img src="{stub.url}/beacon"><link rel=stylesheet href="{stub.url}/beacon">'
    project.set_live(stored("job", name=f'">{MARKUP}'))
    log(project, "job", (NOW - HOUR, using(5)), (NOW, failed(MARKUP + beacon)))
    cronctl("report", "--out", "report.html")
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    options = [
        "--headless",
        "--disable-gpu",
        f"--user-data-dir={tmp_path / 'profile'}",
        *quiet,
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = [browser, *options, "--dump-dom", (project.root / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    elements = re.sub(r'="[^"]*"', "", page)
    assert "<title>home · cronctl report</title>" in page and "<img" not in elements and "<script" not in elements
    assert elements.count("&lt;script&gt;") >= 10 and stub.requests == []

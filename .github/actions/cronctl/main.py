"""The action's steps: run cronctl, write the job summary, and keep one comment up to date."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx

ENV = os.environ
PAGE = 100


def cronctl(*arguments: str) -> "subprocess.CompletedProcess[str]":
    where = ["-C", ENV["INPUT_DIRECTORY"], *(["--env", ENV["INPUT_ENV"]] if ENV["INPUT_ENV"] else [])]
    # -I, or a pull request could supply a cronctl package of its own in the working folder.
    command = [sys.executable, "-I", "-m", "cronctl", *arguments, *where]
    env = {name: value for name, value in ENV.items() if name != "INPUT_TOKEN"}
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, encoding="utf-8", check=False)


def logged(*arguments: str) -> int:
    done = cronctl(*arguments)
    print(done.stdout, end="", flush=True)
    return done.returncode


def append(variable: str, text: str) -> None:
    with open(ENV[variable], "a", encoding="utf-8") as file:
        file.write(text + "\n")


def planned(*arguments: str) -> tuple[str, int]:
    done = cronctl("plan", "--format", "markdown", "--detailed-exitcode", *arguments)
    append("GITHUB_OUTPUT", f"changes={str(done.returncode == 2).lower()}")
    return done.stdout or "### cronctl plan\n\n**The plan failed.** The job's log says why.", done.returncode


def comment(text: str, *, only_to_update: bool) -> None:
    number = json.loads(Path(ENV["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request", {}).get("number")
    if not number or not ENV["INPUT_TOKEN"]:
        return
    which = hashlib.sha256(f"{ENV['INPUT_DIRECTORY']}\n{ENV['INPUT_ENV']}".encode()).hexdigest()[:12]
    marker = f"<!-- cronctl-plan {which} -->"
    headers = {"Authorization": f"Bearer {ENV['INPUT_TOKEN']}", "Accept": "application/vnd.github+json"}
    issues = f"/repos/{ENV['GITHUB_REPOSITORY']}/issues"
    with httpx.Client(base_url=ENV["GITHUB_API_URL"], headers=headers, timeout=30) as github:
        comments: list[dict[str, object]] = []
        url: str | None = f"{issues}/{number}/comments?per_page={PAGE}"
        me = github.get("/user").json().get("login")  # None for a workflow's or an app's token
        while url:
            page = github.get(url).raise_for_status()
            comments += [c for c in page.json() if (c["user"]["login"] == me if me else c["user"]["type"] == "Bot")]
            url = page.links.get("next", {}).get("url")
        ours = next((found["id"] for found in comments if str(found["body"]).startswith(marker)), None)
        body = {"body": f"{marker}\n{text}"}
        if ours:
            github.patch(f"{issues}/comments/{ours}", json=body).raise_for_status()
        elif not only_to_update:
            github.post(f"{issues}/{number}/comments", json=body).raise_for_status()


def plan() -> bool:
    if logged("validate", "--format", "github", *["--strict"] * (ENV["INPUT_STRICT"] == "true")):
        text, code = "### cronctl plan\n\n**Validation failed.** The problems are marked on the changed files.", 1
    else:
        text, code = planned("--base", ENV["INPUT_BASE"])
    append("GITHUB_STEP_SUMMARY", text)
    try:
        comment(text, only_to_update=code == 0)
    except httpx.HTTPError as error:
        cause = (
            f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        )
        print(f"::warning::No comment was made ({cause}), as is usual for a fork. The plan is in the job summary.")
    return code != 1


def apply() -> bool:
    text, code = planned()
    # The log gets only the outcome: the text plan shows live recipients, and a log may be public.
    worked = code == 0 or (code == 2 and cronctl("apply", "--yes").returncode == 0)
    outcome = "Applied." if worked else "Not all of it was applied. The job's log says why."
    append("GITHUB_STEP_SUMMARY", f"{text}\n\n**{outcome}**")
    print(outcome)
    return worked


def drift() -> bool:
    text, code = planned()
    append("GITHUB_STEP_SUMMARY", text)
    if code == 2:
        print("::error::The live jobs differ from git. The job summary shows how.")
    return code == 0


if __name__ == "__main__":
    command = {"plan": plan, "apply": apply, "drift": drift}.get(ENV["INPUT_COMMAND"])
    sys.exit(not command() if command else "command must be plan, apply or drift")

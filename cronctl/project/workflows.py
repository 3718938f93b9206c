"""The GitHub workflows that `init --github` writes."""

import json
import re
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import jinja2

from cronctl.jobs import secrets
from cronctl.jobs.problems import CronctlError
from cronctl.project import git, scaffold
from cronctl.project.load import Project

_TEMPLATES = Path(__file__).with_name("templates")


def write_workflows(project: Project) -> tuple[list[Path], list[str]]:
    """The files written, and what is left for a person to do."""
    config = project.config
    try:
        top = Path(git.git(config.root, "rev-parse", "--show-toplevel"))
        branch = config.setting("sync", "branch") or git.git(config.root, "branch", "--show-current") or "main"
    except git.GitError:
        top, branch = config.root.resolve(), "main"
    directory = config.root.resolve().relative_to(top).as_posix()
    if "${{" in directory + branch:
        raise CronctlError("GitHub would read the folder's or branch's name as an expression", "rename it")
    target = config.settings.get("target") or {}
    used = secrets.references([target, [list(job.templates.values()) for job in project.jobs]])
    own = ["TEMPORAL_API_KEY"] if "temporal" in target else ["OPENCLAW_GATEWAY_TOKEN", "CRONCTL_DEVICE_KEY"]
    names, action = sorted({*own, *used}), _installed_from()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        variable_start_string="<<",  # GitHub has the braces
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    written, todo = [], []
    reachable = bool(target.keys() & {"gateway", "temporal"})
    for name in ("plan", "apply", "drift"):
        path = top / ".github" / "workflows" / f"cronctl-{name}.yml"
        text = environment.get_template(f"{name}.yml.j2").render(
            directory=directory, branch=branch, secrets=names, action=action, reachable=reachable
        )
        if scaffold.create(path, text):
            written.append(path)
        else:
            todo.append(f"{path.name} already exists, and was left as it is")
    if action is None:
        todo.append(
            "set the repository variables CRONCTL_REPOSITORY (OWNER/NAME of cronctl) and CRONCTL_REF (a commit)"
        )
    if reachable:
        todo.append(
            f"make a GitHub environment named cronctl, limited to {branch}, with the secrets {', '.join(names)}"
        )
    else:
        todo.append(
            "GitHub cannot reach this target, so apply and drift stay off; use cronctl sync --watch on its host"
        )
    return written, todo


def _installed_from() -> str | None:
    """The action at the very commit that this cronctl was installed from, where that was on GitHub."""
    try:
        origin = json.loads(distribution("cronctl").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    found = re.search(r"github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin.get("url", ""))
    return (
        f"{found[1]}/.github/actions/cronctl@{origin['vcs_info']['commit_id']}"
        if found and "vcs_info" in origin
        else None
    )

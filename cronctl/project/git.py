"""The little that cronctl asks of git. Nothing here touches the working tree or the index."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs.problems import CronctlError

_TIMEOUT = 120


class GitError(CronctlError):
    pass


class Commit(NamedTuple):
    sha: str
    author: str
    subject: str
    dirty: bool = False
    """The files that were applied differ from the commit's."""


def git(folder: Path, *args: str, **env: str) -> str:
    quiet = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=quiet,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            check=False,
        )
    except FileNotFoundError:
        raise GitError("git is not installed", "install it, or put it on PATH") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} did not finish in {_TIMEOUT} seconds", "check the network") from None
    if done.returncode:
        said = re.sub(r"(?<=://)[^/@\s]+@", "", done.stderr.decode(errors="replace")).strip()
        raise GitError(f"git {args[0]} failed: {said.splitlines()[0] if said else done.returncode}")
    return os.fsdecode(done.stdout).strip()


def commit_at(folder: Path, revision: str) -> Commit:
    sha = git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    _, author, subject = git(folder, "log", "-1", "--no-show-signature", "--format=%x00%an%x00%s", sha, "--").split(
        "\0", 2
    )
    return Commit(sha, author, subject)


def working_commit(folder: Path) -> Commit | None:
    try:
        return commit_at(folder, "HEAD")._replace(dirty=bool(git(folder, "status", "--porcelain", "--", ".")))
    except GitError:
        return None


def fetch(folder: Path, remote: str, branch: str | None) -> Commit:
    """The branch's tip, wherever it has moved. It lands in a ref of our own, so the user's branches stay put."""
    if branch is None:
        try:
            current = git(folder, "symbolic-ref", "--short", "HEAD")
        except GitError as error:
            raise GitError(f"cannot tell which branch to follow: {error}", "set sync.branch in cronctl.yaml") from None
        branch = git(folder, "config", "--default", current, f"branch.{current}.merge").removeprefix("refs/heads/")
    ours = f"refs/cronctl/{branch}"
    git(
        folder,
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--refmap=",
        "--",
        remote,
        f"+refs/heads/{branch}:{ours}",
    )
    return commit_at(folder, ours)


class Export(NamedTuple):
    root: Path
    """The project's folder as the commit has it."""
    submodules: list[Path]
    """Empty folders, since their content is not in the commit."""

    def hides_jobs(self, job_folders: list[Path]) -> bool:
        pairs = product(self.submodules, job_folders)
        return any(module.is_relative_to(folder) or folder.is_relative_to(module) for module, folder in pairs)


@contextmanager
def exported(folder: Path, commit: Commit) -> Iterator[Export]:
    """`git archive` would obey export-ignore, and lose jobs."""
    top, inside = Path(git(folder, "rev-parse", "--show-toplevel")), git(folder, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory(prefix="cronctl-") as scratch:
        tree, index = Path(scratch).resolve() / "tree", f"{scratch}/index"
        git(top, "read-tree", "--no-sparse-checkout", commit.sha, GIT_INDEX_FILE=index)
        git(top, "checkout-index", "--all", f"--prefix={tree}/", GIT_INDEX_FILE=index)
        entries = git(top, "ls-tree", "-r", "-d", "-z", commit.sha).split("\0")
        yield Export(
            tree / inside, [tree / entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        )
